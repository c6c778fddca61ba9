// Sums over all that feeds each node of a graph.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "flopwise/model/graph.hpp"

namespace flopwise::detail {

// For each node, the nodes that produce what it reads; one may be there twice.
inline std::vector<std::vector<NodeId>> feeders_of_nodes(const Graph& graph) {
  std::vector<std::vector<NodeId>> feeders(graph.nodes().size());
  for (NodeId id = 0; id < feeders.size(); ++id)
    graph.nodes()[id].for_each_source([&](TensorId source) {
      if (const NodeId producer = graph.tensor(source).producer; producer != no_id) feeders[id].push_back(producer);
    });
  return feeders;
}

// The nodes, each after its feeders, with every branch in one piece.
inline std::vector<NodeId> depth_first_order(const std::vector<std::vector<NodeId>>& feeders) {
  std::vector<NodeId> order;
  std::vector<bool> seen(feeders.size());
  std::vector<std::pair<NodeId, std::size_t>> path;  // a node, and its next feeder
  const auto enter = [&](NodeId id) {
    if (!seen[id]) path.emplace_back(id, 0);
    seen[id] = true;
  };
  for (NodeId last = feeders.size(); last-- > 0;) {
    for (enter(last); !path.empty();) {
      auto& [id, next] = path.back();
      if (next < feeders[id].size()) {
        enter(feeders[id][next++]);
      } else {
        order.push_back(id);
        path.pop_back();
      }
    }
  }
  return order;
}

// Positions from `first` up to, but without, `second`.
using Stretch = std::pair<std::size_t, std::size_t>;

inline std::vector<Stretch> merged_stretches(std::vector<Stretch> stretches) {
  std::sort(stretches.begin(), stretches.end());
  std::vector<Stretch> merged;
  for (const Stretch& stretch : stretches) {
    if (merged.empty() || merged.back().second < stretch.first) merged.push_back(stretch);
    merged.back().second = std::max(merged.back().second, stretch.second);
  }
  return merged;
}

// For each node, the sum of `values` over itself and all that it depends on, each once however many paths lead there.
// In depth-first order those nodes make a few stretches, and one in a chain of blocks, so the time is about linear.
inline std::vector<Count> upstream_sums(const Graph& graph, const std::vector<Count>& values) {
  const auto feeders = feeders_of_nodes(graph);
  std::vector<std::size_t> readers_left(feeders.size());
  for (const auto& list : feeders)
    for (const NodeId feeder : list) ++readers_left[feeder];

  std::vector<Count> before{0};  // the sum up to each position
  std::vector<std::vector<Stretch>> upstream(feeders.size());
  std::vector<Count> sums(feeders.size());
  for (const NodeId id : depth_first_order(feeders)) {
    std::vector<Stretch> stretches{{before.size() - 1, before.size()}};
    before.push_back(before.back() + values[id]);
    for (const NodeId feeder : feeders[id]) {
      stretches.insert(stretches.end(), upstream[feeder].begin(), upstream[feeder].end());
      if (--readers_left[feeder] == 0) upstream[feeder] = std::vector<Stretch>();
    }
    stretches = merged_stretches(std::move(stretches));
    for (const auto& [first, end] : stretches) sums[id] += before[end] - before[first];
    if (readers_left[id] > 0) upstream[id] = std::move(stretches);
  }
  return sums;
}

}  // namespace flopwise::detail
