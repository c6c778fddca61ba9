// The definitions of what hub.hpp declares.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "flopwise/import/hub/config.hpp"
#include "flopwise/import/hub/stored/files.hpp"
#include "flopwise/import/hub/stored/gguf_config.hpp"
#include "flopwise/import/hub/stored/quantization.hpp"
#include "flopwise/import/hub/stored/stored_graph.hpp"

namespace flopwise::detail::hub {

inline Graph graph_of_config(const nlohmann::json& config, const ImportOptions& options) {
  const HubModel model = read_config(config);
  Graph graph = trace_model(model, options);
  const nlohmann::json& quantization = quantization_of(config);
  if (quantization.is_null()) return graph;
  // No quantized model is published with its other weights in float32.
  if (!model.type) graph.add_note("The config is quantized but has no dtype, so the element type is bfloat16.");
  return with_quantization(graph, quantization, model.type.value_or(ElementType::bfloat16));
}

inline Graph graph_without_model(const Checkpoint& checkpoint, const char* format, const std::string& reason,
                                 const ImportOptions& options) {
  if (checkpoint.tensors.empty()) fail_import(std::string("the ") + format + " file has no tensors");
  if (!options.inputs.empty() || options.batch || !options.dims.empty() || !options.outputs.empty() ||
      !options.values.empty() || options.last_token || options.symbols != nullptr)
    fail_import("there are no sizes to set or to solve for: " + reason);
  return graph_of_weights(checkpoint, format, reason);
}

inline Graph graph_of_safetensors(const Checkpoint& checkpoint, const ImportOptions& options) {
  return graph_without_model(checkpoint, "safetensors",
                             "safetensors files have no graph; count the folder that also has the config.json",
                             options);
}

inline Graph graph_of_gguf(GgufFile file, const ImportOptions& options) {
  if (file.tensors.empty()) fail_import("the GGUF file has no tensors; it may hold only a vocabulary");
  if (!file.has_all_data)
    file.notes.emplace_back("The file ends before its weights do, so the sizes are its header's.");
  const nlohmann::json& given = json_member(file.metadata, "general.architecture");
  const std::string name = given.is_string() ? given.get<std::string>() : "";
  const bool adapter = json_member(file.metadata, "general.type") == "adapter";
  const GgufArchitecture* architecture = adapter ? nullptr : find_architecture(name);
  if (architecture == nullptr) {
    const std::string cause = adapter        ? "the GGUF file is an adapter, not a model"
                              : name.empty() ? "the GGUF file names no architecture"
                                             : "the GGUF architecture " + in_quotes(name) + " is not known";
    return graph_without_model(file, "GGUF", cause + "; count the live model with flopwise.count in Python", options);
  }
  HubModel model = read_config(gguf_config(file, *architecture));
  // The notes speak of a config that the user never wrote. The tensors check what it assumes.
  model.notes.clear();
  // The converter drops BERT's pooler, even before a classifier. Other layers in that place it calls "cls".
  if (model.encoder && std::ranges::count(file.tensors, "cls.weight", &StoredTensor::name) == 0) {
    model.encoder->head.pooler.reset();
    model.encoder->head.transform.reset();
  }
  Graph graph = trace_model(model, options);
  graph.add_note("Unless you give their types, activations and the cache are float16, as llama.cpp's cache is.");
  const bool predicts = json_member(file.metadata, (name + ".nextn_predict_layers").c_str()) > 0;
  return with_stored_weights(graph, file, {0, predicts, options.outputs.empty(), ElementType::float16});
}

inline Graph graph_of_folder(const std::filesystem::path& folder, const ImportOptions& options) {
  if (std::error_code ignored; !std::filesystem::exists(folder / "config.json", ignored)) {
    if (const auto checkpoint = read_safetensors_folder(folder)) return graph_of_safetensors(*checkpoint, options);
    const std::vector<std::string> sets = weight_sets(folder, ".gguf");
    if (sets.empty()) fail_import("the folder has no config.json, and no model in a safetensors or GGUF file");
    return graph_of_gguf(read_gguf(only_set(folder, sets)), options);
  }
  const nlohmann::json config = parse_config(MappedFile(folder / "config.json").bytes());
  const std::optional<Checkpoint> checkpoint = read_safetensors_folder(folder);
  if (!checkpoint) {
    const std::vector<std::string> sets = weight_sets(folder, ".gguf");
    if (sets.size() == 1) return graph_of_gguf(read_gguf(folder / sets[0]), options);
    Graph graph = graph_of_config(config, options);
    graph.add_note(sets.empty() ? "The folder has no safetensors weights, so their bytes follow from the config."
                                : "The folder has several GGUF files, so the bytes follow from the config. Name one.");
    return graph;
  }
  const HubModel model = read_config(config);
  Graph graph = trace_model(model, options);
  const std::optional<ElementType> type = model.type ? std::nullopt : computing_type(*checkpoint);
  if (type) graph.add_note("The element type is that of the stored weights, " + std::string(name_of(*type)) + '.');
  const bool predicts = json_member(config, "num_nextn_predict_layers") > 0;
  return with_stored_weights(graph, *checkpoint,
                             {packed_bits(quantization_of(config)), predicts, options.outputs.empty(), type});
}

template <class>
Graph graph_of_bytes(std::string_view bytes, const ImportOptions& options) {
  switch (model_format(bytes)) {
    case ModelFormat::hub_config:
    case ModelFormat::keras_json: return graph_of_config(parse_config(bytes), options);
    case ModelFormat::safetensors: return graph_of_safetensors({safetensors_table(bytes)}, options);
    case ModelFormat::gguf: {
      GgufFile file = GgufReader(bytes).read();
      if (json_member(file.metadata, "split.count") > 1) fail_import("a split GGUF file must be read by its path");
      return graph_of_gguf(std::move(file), options);
    }
    case ModelFormat::safetensors_index: fail_import("a safetensors index must be read by its path");
    default: fail_import("the file is no config, safetensors or GGUF file; import_model reads the other formats");
  }
}

template <class>
Graph graph_of_path(const std::filesystem::path& path, const ImportOptions& options) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) return graph_of_folder(path, options);
  const MappedFile file(path);
  const ModelFormat format = format_of_file(path, file.bytes());
  if (format == ModelFormat::gguf) return graph_of_gguf(read_gguf(path), options);
  if (format == ModelFormat::safetensors_index) return graph_of_safetensors(read_safetensors_index(path), options);
  if (format != ModelFormat::safetensors) return graph_of_bytes<void>(file.bytes(), options);
  Graph graph = graph_of_safetensors({safetensors_table(file.bytes())}, options);
  if (const auto shard = shard_name(path); shard && shard->count > 1)
    graph.add_note("This is only shard " + std::to_string(shard->number) + " of " + std::to_string(shard->count) +
                   "; the folder or its index gives them all.");
  return graph;
}

}  // namespace flopwise::detail::hub
