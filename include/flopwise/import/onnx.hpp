// Counts ONNX files. Needs protozero.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/onnx/importer.hpp"
#include "flopwise/import/onnx/rules.hpp"

namespace flopwise {
namespace detail::onnx {

inline Graph import_bytes(std::string_view bytes, Storage storage, const ImportOptions& options,
                          const OnnxMappings& mappings) {
  if (model_format(bytes) != ModelFormat::onnx)
    fail_import("the file is not ONNX, but looks like a TensorFlow or Keras model");
  if (!options.signature.empty()) fail_import("--signature is for SavedModels; an ONNX file has none");
  const FileModel model = read_model(bytes, options.limits, storage.owner.get());
  Graph graph = import_graph({model, options, mappings, rule_table(), std::move(storage)});
  if (const auto opset = model.opsets.find(""); opset != model.opsets.end() && opset->second > newest_opset)
    graph.add_note("the file has opset " + std::to_string(opset->second) + "; its ops were read as in opset " +
                   std::to_string(newest_opset));
  return graph;
}

}  // namespace detail::onnx

/// The graph of an ONNX file, made of the library's ops. Weights are not read; the graph keeps the file mapped, so that
/// the executor can read them. Throws `Error` for a bad file or options. Nodes that cannot be counted are no error: the
/// graph lists them.
inline Graph import_onnx(const std::filesystem::path& path, const ImportOptions& options = {},
                         const OnnxMappings& mappings = {}) {
  const auto file = std::make_shared<const detail::MappedFile>(path);
  Graph graph = detail::onnx::import_bytes(file->bytes(), {file, std::filesystem::absolute(path).parent_path()},
                                           options, mappings);
  graph.set_name(path.stem().string());
  return graph;
}

/// The same for a model in memory, such as `std::as_bytes(std::span(text))`. The bytes are not copied: they must
/// outlive any reading of the graph's weights and constants.
inline Graph import_onnx(std::span<const std::byte> bytes, const ImportOptions& options = {},
                         const OnnxMappings& mappings = {}) {
  return detail::onnx::import_bytes({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, {}, options, mappings);
}

}  // namespace flopwise
