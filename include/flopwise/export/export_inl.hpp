// The definitions of what export.hpp declares.
#pragma once

#include <sstream>
#include <utility>
#include <vector>

#include "flopwise/export/destinations.hpp"
#include "flopwise/export/model_file.hpp"
#include "flopwise/import/io/replace_file.hpp"

namespace flopwise::detail::onnx_export {

template <class>
ExportSummary write_model(const Graph& graph, const ExportOptions& options, const Destinations& to) {
  ModelFile file(graph, options, to.data_name);
  if (file.has_external_data() && !to.data)
    fail("cannot export " + graph.name() +
         ": its weights need a file of their own; write it to a file, or leave them out");
  // Neither is kept until both are written.
  to.model([&](std::ostream& out) {
    file.write_model(out);
    if (file.has_external_data() && out.flush()) to.data([&](std::ostream& data) { file.write_data(data); });
  });
  return file.summary();
}

template <class>
ExportSummary write_files(const Graph& graph, const std::filesystem::path& path, const ExportOptions& options) {
  const std::filesystem::path data = data_path_of(path);
  const auto into = [](const std::filesystem::path& file) {
    return [file](const Filler& fill) { replace_file(file, "cannot write " + file.string(), fill); };
  };
  return write_model<void>(graph, options, {into(path), into(data), data.filename().string()});
}

template <class>
ExportedBytes write_bytes(const Graph& graph, const ExportOptions& options) {
  std::ostringstream out;
  out.exceptions(std::ios::badbit);  // or a lack of memory would cut the model short
  ExportSummary summary = write_model<void>(graph, options, {[&](const Filler& fill) { fill(out); }});
  return {std::move(out).str(), std::move(summary)};
}

template <class>
Graph seeded_graph(const Graph& graph, std::uint64_t seed) {
  const StoredValues stored(graph, seed);
  std::vector<GraphTensor> tensors = graph.tensors();
  for (TensorId id = 0; id < tensors.size(); ++id)
    if (GraphTensor& tensor = tensors[id]; tensor.is_weight() && tensor.producer == no_id)
      tensor.data = SharedRef<TensorData>::make<OwnOrSeeded>(OwnOrSeeded::Source{tensor.data, stored.seeded(id)});
  return graph.rewritten(graph.nodes(), std::move(tensors), graph.outputs());
}

}  // namespace flopwise::detail::onnx_export
