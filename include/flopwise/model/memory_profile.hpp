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

/// Follows a graph's activations from node to node. Tensors of unknown shape take nothing, nor do a cache and what is
/// prepared from weights.
template <class Deferred>
MemoryProfile memory_profile(const BasicGraph<Deferred>& graph, const MemoryOptions& options = {}) {
  using Lives = detail::Liveness<detail::Later<detail::Wide, Deferred>>;
  Lives lives;
  std::vector<typename Lives::Id> ids(graph.tensors().size(), Lives::none);
  const auto id_of = [&](TensorId id) { return ids[graph.tensor(id).storage]; };
  const auto allocate = [&](TensorId id, std::size_t later) {
    // A host's memory is allocated with the first tensor that lies in it. The others only mark a moment.
    const TensorId host = graph.tensor(id).host != no_id ? graph.tensor(id).host : id;
    const GraphTensor& tensor = graph.tensor(host);
    const bool first = ids[host] == Lives::none;
    const auto moment = lives.allocate({first && tensor.is_activation() ? tensor.bytes() : 0, false}, later);
    if (first) ids[host] = moment;
    ids[id] = ids[host];
    if (!first) lives.use(ids[host]);
  };
  std::size_t left = graph.inputs().size();
  for (const Port& port : graph.inputs()) allocate(port.tensor, --left);

  std::vector<std::size_t> moments;  // how many tensors exist after each node
  for (const Node& node : graph.nodes()) {
    const bool runs = detail::is_executed(node);
    left = runs && !node.op.aliases() ? node.outputs.size() : 0;
    for (std::size_t i = 0; left > 0; ++i) allocate(node.outputs[i], --left);
    if (runs) node.for_each_source([&](TensorId id) { lives.use(id_of(id)); });
    if (runs && options.in_place && node.op.in_place())
      lives.may_overwrite(id_of(node.inputs[0]), node.inputs.size() > 1 ? id_of(node.inputs[1]) : Lives::none);
    moments.push_back(lives.size());
  }
  for (const Port& port : graph.outputs()) lives.keep(id_of(port.tensor));
  for (TensorId id = 0; id < ids.size(); ++id) {
    const TensorId last = graph.tensor(id).held_until;
    const NodeId until = last != no_id ? graph.tensor(last).producer : no_id;
    if (until != no_id && moments[until] > 0)
      lives.use_until(ids[id], static_cast<typename Lives::Id>(moments[until] - 1));
  }

  std::vector<detail::Later<Count, Deferred>> alive{0};
  if (!lives.sweep([&](std::size_t, Count bytes) { alive.push_back(bytes); }))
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
