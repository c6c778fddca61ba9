// Counting a config that is given as JSON.
#pragma once

#include <gmock/gmock.h>

#include <flopwise/import/config.hpp>
#include <flopwise/import/hub.hpp>
#include <fstream>
#include <string>
#include <vector>

namespace configs {

using namespace flopwise;
using Json = nlohmann::json;

inline Graph traced(const Json& config, const ImportOptions& options = {}) {
  return import_hub_bytes(config.dump(), options);
}

inline ImportOptions step_of(const Json& shapes, const Json& cached) {
  ImportOptions options;
  for (const Json& shape : shapes) options.inputs.push_back({"", shape.get<std::vector<Dim>>()});
  if (cached != 0) options.dims["cached"] = cached.get<Dim>();
  return options;
}

// The peers' figures have no scan's own products.
inline Count macs_outside_scans(const Graph& graph) {
  Count macs = 0;
  for (const Node& node : graph.nodes())
    if (node.as<SelectiveScan<>>() == nullptr && node.as<LinearAttention<>>() == nullptr) macs += node.cost.macs;
  return macs;
}

inline Count cache_elements(const Graph& graph) {
  Count elements = 0;
  for (const GraphTensor& tensor : graph.tensors())
    if (tensor.role == Role::state) elements += tensor.spec.elements();
  return elements;
}

// Small random configs of each model type and head, with counts from transformers. See configs/make.py.
inline std::vector<Json> small_models() {
  std::ifstream file(FLOPWISE_TEST_DIR "/configs/counts.jsonl");
  std::vector<Json> rows;
  for (std::string line; std::getline(file, line);) rows.push_back(Json::parse(line));
  return rows;
}

}  // namespace configs
