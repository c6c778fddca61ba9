// When an executor holds each tensor.
#pragma once

#include <algorithm>
#include <vector>

#include "flopwise/model/graph.hpp"

namespace flopwise::detail {

// Folded nodes are constants, and setup nodes are no part of a step.
inline bool is_executed(const Node& node) { return !node.setup && !node.folded(); }

// Whether a tensor is made anew by each run, rather than loaded.
inline bool is_transient(const Graph& graph, TensorId id) {
  const GraphTensor& tensor = graph.tensor(id);
  return tensor.producer == no_id ? tensor.role == Role::input : is_executed(graph.nodes()[tensor.producer]);
}

// For each step, the tensors that nothing needs after it. Step 0 takes the inputs, and step i + 1 runs node i.
inline std::vector<std::vector<TensorId>> last_uses(const Graph& graph, bool keep_weights) {
  std::vector<std::size_t> last(graph.tensors().size(), no_id);
  for (const Port& port : graph.inputs()) last[port.tensor] = 0;
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    if (!is_executed(node)) continue;
    node.for_each_source([&](TensorId source) { last[source] = id + 1; });
    for (const TensorId output : node.outputs) last[output] = id + 1;
  }
  for (const Port& port : graph.outputs()) last[port.tensor] = no_id;

  std::vector<std::vector<TensorId>> steps(graph.nodes().size() + 1);
  for (TensorId id = 0; id < last.size(); ++id) {
    const bool kept = !is_transient(graph, id) && (keep_weights || graph.tensor(id).role == Role::state);
    if (last[id] != no_id && !kept) steps[last[id]].push_back(id);
  }
  return steps;
}

// The most bytes that a graph's tensors take at once, at `element_bytes` each. Values from a file pass through
// doubles as they are loaded. What kernels need for their own work is not known beforehand.
inline Count memory_needed(const Graph& graph, const std::vector<std::vector<TensorId>>& released,
                           std::size_t element_bytes) {
  std::vector<char> held(graph.tensors().size());
  std::vector<std::size_t> views(graph.tensors().size());
  Count alive;
  Count peak;
  const auto elements = [&](TensorId id) {
    return Count(graph.tensor(id).known ? graph.tensor(id).spec.elements() : 0);
  };
  const auto take = [&](TensorId id) {
    if (std::exchange(held[id], 1) != 0 || views[graph.tensor(id).storage]++ > 0) return;
    alive += elements(id) * element_bytes;
    peak = std::max(peak, alive + (graph.tensor(id).data ? elements(id) * sizeof(double) : 0));
  };
  for (const Port& port : graph.inputs()) take(port.tensor);
  for (std::size_t step = 0; step < released.size(); ++step) {
    if (step > 0 && is_executed(graph.nodes()[step - 1])) {
      graph.nodes()[step - 1].for_each_source(take);
      for (const TensorId id : graph.nodes()[step - 1].outputs) take(id);
    }
    for (const TensorId id : released[step])
      if (--views[graph.tensor(id).storage] == 0) alive -= elements(id) * element_bytes;
  }
  for (const Port& port : graph.outputs()) take(port.tensor);
  return peak;
}

}  // namespace flopwise::detail
