// The definition of what onnx.hpp declares.
#pragma once

#include "flopwise/import/io/format.hpp"
#include "flopwise/import/onnx/importer.hpp"
#include "flopwise/import/onnx/rules.hpp"

namespace flopwise::detail::onnx {

template <class>
Graph graph_of(std::string_view bytes, const std::shared_ptr<const MappedFile>& file,
               const std::filesystem::path& folder, const ImportOptions& options, const OnnxMappings& mappings) {
  if (model_format(bytes) != ModelFormat::onnx)
    fail_import("the file is not ONNX, but looks like a TensorFlow, TensorFlow Lite, Keras or PyTorch model");
  if (!options.signature.empty())
    fail_import("--signature is for SavedModels and TensorFlow Lite files; an ONNX file has none");
  const FileModel model = read_model(bytes, options.limits, file.get());
  const auto storage = std::make_shared<const Storage>(Storage{file, folder});
  Graph graph = with_batch_checked(options, [&](const ImportOptions& chosen, BatchCheck& batch) {
    Findings findings;
    return import_graph({model, chosen, mappings, rule_table(), storage, batch, findings});
  });
  if (const auto opset = model.opsets.find(""); opset != model.opsets.end() && opset->second > newest_opset)
    graph.add_note("the file has opset " + std::to_string(opset->second) + "; its ops were read as in opset " +
                   std::to_string(newest_opset));
  return graph;
}

}  // namespace flopwise::detail::onnx
