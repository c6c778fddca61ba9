// Where the devices exchange results.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "flopwise/model/parallel/regions.hpp"

namespace flopwise::detail::parallel {

// The nodes after which partial sums are added up. Two sums that the model adds to each other before anything else
// reads them, as it does those of routed and shared experts, need one all-reduce after that addition.
inline std::set<NodeId> summing_points(const GraphEdit& edit, const Region& split) {
  std::set<NodeId> points;
  std::map<TensorId, NodeId> postponable;
  for (NodeId id = 0; id < edit.nodes.size(); ++id) {
    const Node& node = edit.nodes[id];
    std::vector<NodeId> earlier;
    for (const TensorId input : node.inputs)
      if (const auto found = postponable.find(input); found != postponable.end() && edit.is_read_once(input))
        earlier.push_back(found->second);
    const auto share = split.shares.find(id);
    const bool merges = earlier.size() == 2 && applies(node, Binary::add);
    if (merges)
      for (const NodeId point : earlier) points.erase(point);
    if (merges || (share != split.shares.end() && share->second.partial)) {
      points.insert(id);
      postponable[node.outputs[0]] = id;
    } else if (earlier.size() == 1 &&
               (is_view(node) || applies(node, Binary::add) || applies(node, Binary::multiply))) {
      postponable[node.outputs[0]] = earlier[0];
    }
  }
  return points;
}

inline void record_all_reduce(Node& node, Count calls, Count bytes) {
  node.statistics.add("all_reduces", calls * node.runs);
  node.statistics.add("all_reduce_bytes", bytes * node.runs);
}

// Adds the statistics to a graph that has one device's sizes.
inline void record_collectives(GraphEdit& edit, const Region& split, const std::vector<NodeId>& logits, Dim devices) {
  // Products of one input are one product in an engine, as Mamba's step sizes, B and C are.
  std::set<TensorId> projected;
  for (const NodeId id : summing_points(edit, split)) {
    Node& node = edit.nodes[id];
    const std::optional<std::size_t> input = projected_input(edit, node);
    const bool first = !input || projected.insert(node.inputs[*input]).second;
    record_all_reduce(node, first ? 1 : 0, edit.tensors[node.outputs[0]].bytes());
  }
  // A norm exchanges its sum of squares, and a layer norm its sum too, in float32.
  for (const auto& [id, share] : split.shares) {
    if (!share.normalizes) continue;
    Node& node = edit.nodes[id];
    const auto* centred = node.as<LayerNorm>();
    const Shape<>& x = edit.spec(node.inputs[0]).shape;
    const Dim sets = x.elements(0, x.rank() - (centred != nullptr ? centred->axes : node.as<RMSNorm>()->axes));
    record_all_reduce(node, 1, Count(sets) * (centred != nullptr ? 8 : 4));
  }
  for (const NodeId id : logits) {
    Node& node = edit.nodes[id];
    node.statistics.add("all_gathers", node.runs);
    node.statistics.add("all_gather_bytes", edit.tensors[node.outputs[0]].bytes() * devices * node.runs);
  }
}

}  // namespace flopwise::detail::parallel
