// The outputs that a user may ask of a traced model.
#pragma once

#include <optional>
#include <string>

#include "flopwise/model/graph.hpp"

namespace flopwise::detail {

// An output is named by its layer, or by a scope that ends in it.
inline std::optional<Port> named_output(const Graph& graph, const std::string& name) {
  const Node* chosen = graph.find(name);
  for (const Node& node : graph.nodes())
    if (node.name.starts_with(name + '/')) chosen = &node;
  if (chosen == nullptr || chosen->outputs.empty()) return std::nullopt;
  return Port{name, chosen->outputs[0]};
}

}  // namespace flopwise::detail
