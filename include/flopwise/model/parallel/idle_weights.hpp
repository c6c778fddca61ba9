// Weights that are in memory but do not run, as an encoder's while its decoder takes a step.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/model/parallel/plan.hpp"

namespace flopwise::detail::parallel {

// Into how many equal parts each axis of a weight is cut: 1 if it is whole, and 0 if the parts are not equal.
inline std::vector<Dim> parts_by_axis(const Shape<>& shape, const Cuts& cuts) {
  std::vector<Dim> parts;
  for (int axis = 0; axis < shape.rank(); ++axis) parts.push_back(cuts[axis] ? cuts[axis].parts : 1);
  return parts;
}

// No data flows through such a weight. It is cut as the running weights of its rank in scopes of its name are, such as
// "query" or "down", if those are all cut alike. Gives whether any was.
inline bool cut_idle_weights(const GraphEdit& edit, const std::vector<Scope>& scopes, Plan& plan) {
  const auto kind_of = [&](const Node& node, TensorId id) {
    return std::pair(scopes[node.scope].name, edit.spec(id).rank());
  };
  std::map<std::pair<std::string, int>, std::vector<Dim>> running;
  std::vector<const Node*> idle;
  for (NodeId id = 0; id < edit.nodes.size(); ++id) {
    const Node& node = edit.nodes[id];
    if (!edit.is_live(id) || node.scope == 0 || plan.ops.contains(id)) continue;
    if (node.as<Parameter<>>() != nullptr) {
      if (!plan.regions.is_read(node.outputs[0])) idle.push_back(&node);
      continue;
    }
    for (const WeightSlot& slot : node.weights) {
      const std::vector<Dim> parts = parts_by_axis(edit.spec(slot.tensor).shape, plan.regions.cuts(slot.tensor));
      std::vector<Dim>& agreed = running.try_emplace(kind_of(node, slot.tensor), parts).first->second;
      if (agreed != parts) agreed.clear();
    }
  }
  for (const Node* node : idle) {
    const TensorId id = node->outputs[0];
    int axis = 0;
    for (const Dim parts : running[kind_of(*node, id)]) {
      if (parts > 1) plan.regions.cut(id, axis, even_cut(edit.spec(id).shape[axis], parts));
      ++axis;
    }
  }
  const Region& region = plan.regions.spread();
  if (!region.uneven.empty()) fail(region.uneven);
  const bool any = !region.cuts.empty();
  plan.regions.keep();
  return any;
}

}  // namespace flopwise::detail::parallel
