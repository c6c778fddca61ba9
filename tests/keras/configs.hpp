// Builds small Keras configs, in the form that Keras 3 writes or that Keras 2 wrote.
#pragma once

#include <flopwise/import/keras.hpp>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace keras_configs {

using Json = nlohmann::json;
using Sizes = std::vector<flopwise::Dim>;

inline Json json(const char* text) { return Json::parse(text); }

// An output of a layer, with the shape that the config records for it.
inline Json tensor(const std::string& layer, const Json& shape = {}, int call = 0, int output = 0) {
  return {{"class_name", "__keras_tensor__"}, {"config", {{"shape", shape}, {"keras_history", {layer, call, output}}}}};
}

inline Json layer(const std::string& kind, const std::string& name, const char* settings = "{}") {
  Json config = json(settings);
  config["name"] = name;
  return {{"module", "keras.layers"}, {"class_name", kind}, {"config", config}};
}

inline Json called(Json entry, const std::vector<Json>& args, const Json& kwargs = Json::object()) {
  entry["inbound_nodes"].push_back({{"args", args}, {"kwargs", kwargs}});
  return entry;
}

// A negative size is open.
inline Json input(const std::string& name, const Sizes& shape) {
  Json entry = layer("InputLayer", name, R"({"sparse": false})");
  entry["config"]["batch_shape"] = shape;
  return entry;
}

inline Json sequential(const std::vector<Json>& layers) {
  return {{"class_name", "Sequential"}, {"config", {{"name", "stack"}, {"layers", layers}}}};
}

// Its inputs are its input layers, and its outputs the first `outputs` results of the last layer's last call.
inline Json functional(const std::vector<Json>& layers, int outputs = 1) {
  Json config{{"name", "model"}, {"layers", layers}};
  for (const Json& entry : layers)
    if (entry["class_name"] == "InputLayer") config["input_layers"].push_back({entry["config"]["name"], 0, 0});
  const Json& last = layers.back();
  const auto call = last["inbound_nodes"].size() - (last["config"].contains("layers") ? 0 : 1);
  for (int i = 0; i < outputs; ++i) config["output_layers"].push_back({last["config"]["name"], call, i});
  return {{"class_name", "Functional"}, {"config", config}};
}

inline Json operation(const std::string& kind, const char* settings = "{}") {
  Json entry = layer(kind, "op", settings);
  entry["module"] = "keras.src.ops.numpy";
  return entry;
}

// A function of TensorFlow on the layer "x", as Keras 2 saves it.
inline Json tensorflow_call(const std::string& path, const char* kwargs) {
  return {{"class_name", "TFOpLambda"},
          {"config", {{"name", "op"}, {"dtype", "float32"}, {"function", path}}},
          {"inbound_nodes", Json::array({Json::array({"x", 0, 0, json(kwargs)})})}};
}

inline flopwise::Graph graph_of(const Json& model, const flopwise::ImportOptions& options = {}) {
  return flopwise::import_keras_json(model.dump(), options);
}

inline flopwise::Graph on_input(const Sizes& shape, const Json& entry) {
  return graph_of(sequential({input("x", shape), entry}));
}

inline Sizes output_sizes(const flopwise::Graph& graph, std::size_t index = 0) {
  const flopwise::Shape<>& shape = graph.tensor(graph.outputs().at(index).tensor).spec.shape;
  return {shape.begin(), shape.end()};
}

// The reason for the first uncounted node; empty if there is none.
inline std::string first_reason(const flopwise::Graph& graph) {
  return graph.uncounted().empty() ? "" : graph.uncounted()[0]->uncounted;
}

}  // namespace keras_configs
