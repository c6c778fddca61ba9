#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace flopwise::detail {

/// An axis as a file declares it. A negative size is open; ONNX also names such axes.
struct DeclaredAxis {
  std::int64_t size = -1;
  std::string name{};
  /// For a named axis: the size that it has if nothing sets it. The front end states that assumption.
  std::optional<std::int64_t> example{};
};

/// An input as a file declares it. Without `axes`, even its rank is open.
struct DeclaredInput {
  std::string name;
  std::optional<std::vector<DeclaredAxis>> axes{};
};

}  // namespace flopwise::detail
