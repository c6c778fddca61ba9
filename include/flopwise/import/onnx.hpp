// Counts ONNX files. Needs protozero.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "flopwise/flopwise.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/onnx/mapping.hpp"
#include "flopwise/import/options.hpp"

namespace flopwise {
namespace detail::onnx {

// External weights are looked for in `folder`. Bytes in memory have no `file`.
template <class = void>
Graph graph_of(std::string_view bytes, const std::shared_ptr<const MappedFile>& file,
               const std::filesystem::path& folder, const ImportOptions& options, const OnnxMappings& mappings);

}  // namespace detail::onnx

/// The graph of an ONNX file, made of the library's ops. Weights are not read; the graph keeps the file mapped, so that
/// the executor can read them. Throws `Error` for a bad file or options. Nodes that cannot be counted are no error: the
/// graph lists them.
///
/// The executor reproduces the file's values, but not those of a loop of more than 16 trips, of NCHWc convolutions, or
/// of all of QONNX's rounding modes and formats.
inline Graph import_onnx(const std::filesystem::path& path, const ImportOptions& options = {},
                         const OnnxMappings& mappings = {}) {
  const auto file = std::make_shared<const detail::MappedFile>(path);
  Graph graph =
      detail::onnx::graph_of(file->bytes(), file, std::filesystem::absolute(path).parent_path(), options, mappings);
  graph.set_name(path.stem().string());
  return graph;
}

/// The same for a model in memory, such as `std::as_bytes(std::span(text))`. The bytes are not copied: they must
/// outlive any reading of the graph's weights and constants.
inline Graph import_onnx(std::span<const std::byte> bytes, const ImportOptions& options = {},
                         const OnnxMappings& mappings = {}) {
  return detail::onnx::graph_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, {}, {}, options, mappings);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/import/onnx_inl.hpp"
#endif
