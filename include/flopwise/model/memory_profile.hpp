// Activation memory over the run of a graph.
#pragma once

#include <vector>

#include "flopwise/model/graph.hpp"
#include "flopwise/model/liveness.hpp"

namespace flopwise {

/// The bytes of activations alive at each node, by the rules of `peak_memory`.
struct MemoryProfile {
  Count peak;
  NodeId peak_node = no_id;  ///< The first node at the peak; none if the inputs alone make it.
  std::vector<Count> alive;  ///< While each node runs. A node that allocates nothing repeats the figure before it.
};

namespace detail {

// Which results take memory of their own, how much and for how long: the rules of `peak_memory`.
template <class Deferred = void>
struct SharingRules {
  const BasicGraph<Deferred>& graph;

  [[nodiscard]] static bool allocates(const Node& node) { return !node.op.aliases(); }
  [[nodiscard]] TensorId host(TensorId id) const { return graph.tensor(id).host != no_id ? graph.tensor(id).host : id; }
  [[nodiscard]] TensorId held_until(TensorId id) const { return graph.tensor(id).held_until; }
  [[nodiscard]] Count bytes(TensorId id) const {
    return graph.tensor(id).is_activation() ? graph.tensor(id).bytes() : 0;
  }
};

// A graph's nodes, replayed on the analysis of lifetimes.
template <class Deferred = void>
struct GraphLives {
  using Lives = Liveness<Later<Wide, Deferred>>;
  Lives lives;
  std::vector<typename Lives::Id> ids;                // for each tensor of the graph, the one that it lies in
  std::vector<Later<TensorId, Deferred>> tensors;     // for each of `lives`, the graph's
  std::vector<Later<std::size_t, Deferred>> moments;  // how many of `lives` exist after each node

  template <class Rules>
  void run(const BasicGraph<Deferred>& graph, const Rules& rules, const MemoryOptions& options) {
    ids.assign(graph.tensors().size(), Lives::none);
    std::size_t left = graph.inputs().size();
    for (const Port& port : graph.inputs()) allocate(rules, port.tensor, --left);
    for (const Node& node : graph.nodes()) {
      if (is_executed(node)) step(rules, node, options);
      moments.push_back(lives.size());
    }
    for (const Port& port : graph.outputs()) lives.keep(ids[port.tensor]);
    for (TensorId id = 0; id < ids.size(); ++id) {
      const TensorId last = rules.held_until(id);
      const NodeId until = last != no_id ? graph.tensor(last).producer : no_id;
      if (until != no_id && moments[until] > 0)
        lives.use_until(ids[id], static_cast<typename Lives::Id>(moments[until] - 1));
    }
  }

 private:
  // A host's memory is allocated with the first tensor that lies in it. The others only mark a moment.
  template <class Rules>
  void allocate(const Rules& rules, TensorId id, std::size_t later) {
    const TensorId host = rules.host(id);
    const bool first = ids[host] == Lives::none;
    const auto moment = lives.allocate({first ? rules.bytes(host) : 0, false}, later);
    tensors.push_back(host);
    if (first) ids[host] = moment;
    ids[id] = ids[host];
    if (!first) lives.use(ids[host]);
  }

  template <class Rules>
  void step(const Rules& rules, const Node& node, const MemoryOptions& options) {
    std::size_t left = node.outputs.size();
    for (const TensorId id : node.outputs) {
      if (rules.allocates(node))
        allocate(rules, id, --left);
      else
        ids[id] = ids[node.inputs.empty() ? node.weights.at(0).tensor : node.inputs[0]];
    }
    node.for_each_source([&](TensorId id) { lives.use(ids[id]); });
    if (options.in_place && node.op.in_place())
      lives.may_overwrite(ids[node.inputs[0]], node.inputs.size() > 1 ? ids[node.inputs[1]] : Lives::none);
  }
};

}  // namespace detail

/// Follows a graph's activations from node to node. Tensors of unknown shape take nothing, nor do a cache and what is
/// prepared from weights.
template <class Deferred>
MemoryProfile memory_profile(const BasicGraph<Deferred>& graph, const MemoryOptions& options = {}) {
  detail::GraphLives<Deferred> replay;
  replay.run(graph, detail::SharingRules<Deferred>{graph}, options);
  const auto& moments = replay.moments;
  std::vector<detail::Later<Count, Deferred>> alive{0};
  if (!replay.lives.sweep([&](std::size_t, Count bytes) { alive.push_back(bytes); }))
    detail::fail("a count does not fit in 128 bits");
  detail::Later<MemoryProfile, Deferred> profile;
  profile.peak = alive[graph.inputs().size()];
  for (NodeId id = 0; id < moments.size(); ++id) {
    profile.alive.push_back(alive[moments[id]]);
    if (profile.alive.back() <= profile.peak) continue;
    profile.peak = profile.alive.back();
    profile.peak_node = id;
  }
  return profile;
}

}  // namespace flopwise
