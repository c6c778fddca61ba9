// Where the bytes of an export go.
#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string>

namespace flopwise::detail::onnx_export {

using Filler = std::function<void(std::ostream&)>;

/// Calls the filler on a stream. It keeps what was written only if that call returns and the stream is good, and throws
/// if the stream is not.
using Destination = std::function<void(const Filler&)>;

/// Without `data`, a model that needs external data is refused.
struct Destinations {
  Destination model{};
  Destination data{};
  std::string data_name{};  ///< By which the model refers to its external data.
};

inline std::filesystem::path data_path_of(std::filesystem::path model) { return model += ".data"; }

}  // namespace flopwise::detail::onnx_export
