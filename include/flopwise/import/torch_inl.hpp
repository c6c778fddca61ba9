// The definitions of what torch.hpp declares.
#pragma once

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/torch/interpreter.hpp"
#include "flopwise/import/torch/pt2/importer.hpp"

namespace flopwise::detail::aten {

template <class>
Graph graph_of_trace(const Trace& trace, const ImportOptions& options) {
  if (!options.inputs.empty() || options.batch || !options.dims.empty() || options.symbols != nullptr)
    fail_import("a captured run has the sizes of its example inputs; give other inputs for other sizes");
  if (!options.values.empty()) fail_import("a captured run has the values of its example inputs");
  if (!options.signature.empty()) fail_import("--signature is for SavedModels; a PyTorch model has none");
  return lower_trace(trace, options);
}

template <class>
bool has_mapping(std::string_view op) {
  return find_rule(op) != nullptr;
}

template <class>
Graph graph_of_file(const std::filesystem::path& path, const ImportOptions& options) {
  const MappedFile file(path);
  const ModelFormat format = model_format(file.bytes());
  if (format != ModelFormat::torch_archive && format != ModelFormat::torch_json)
    fail_import("the file is no exported PyTorch program; import_model reads the other formats");
  Graph graph = format == ModelFormat::torch_json ? pt2::import_program(file.bytes(), nullptr, options)
                                                  : pt2::import_archive(pt2::Archive(path), options);
  graph.set_name(path.stem().string());
  return graph;
}

}  // namespace flopwise::detail::aten
