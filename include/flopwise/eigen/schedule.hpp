// When an executor holds each tensor.
#pragma once

#include <algorithm>
#include <vector>

#include "flopwise/eigen/meter.hpp"
#include "flopwise/model/graph.hpp"
#include "flopwise/model/liveness.hpp"

namespace flopwise::detail {

// Whether a tensor is made anew by each run, rather than loaded.
inline bool is_transient(const Graph& graph, TensorId id) {
  const GraphTensor& tensor = graph.tensor(id);
  return tensor.producer == no_id ? tensor.role == Role::input : is_executed(graph.nodes()[tensor.producer]);
}

// An empty tensor takes no memory, but kernels still walk and tabulate its other axes. So that a limit on memory bounds
// that work too, such a tensor must fit as if each empty axis held one element.
inline void refuse_vast_empty_tensors(const Graph& graph, std::size_t element_bytes, double limit) {
  for (const GraphTensor& tensor : graph.tensors()) {
    if (!tensor.known || tensor.spec.elements() != 0) continue;
    auto bytes = static_cast<double>(element_bytes);
    for (const Dim size : tensor.spec.shape) bytes *= static_cast<double>(std::max<Dim>(size, 1));
    if (bytes > limit)
      throw MemoryLimitError("\"" + tensor.name + "\" is empty, but the other axes of its shape, " +
                             to_string(tensor.spec.shape) + ", are too large for the memory limit");
  }
}

struct Schedule {
  // For each step, the tensors whose memory nothing needs after it. Step 0 takes the inputs; step i + 1 runs node i.
  std::vector<std::vector<TensorId>> released;
  // The most bytes that the tensors take at once. What kernels need for their own work is not known beforehand.
  Count peak;
};

// A weight is loaded at its first use. Values from a file pass through doubles as they are loaded.
inline Schedule schedule_of(const Graph& graph, bool keep_weights, std::size_t element_bytes) {
  using Lives = Liveness<Wide>;
  Lives lives;
  std::vector<Lives::Id> ids(graph.tensors().size(), Lives::none);  // a view has that of its storage
  std::vector<std::size_t> step_at;                                 // for each moment
  const auto take = [&](TensorId id) {
    const GraphTensor& tensor = graph.tensor(id);
    if (ids[tensor.storage] == Lives::none) {
      const Count elements = tensor.known ? tensor.spec.elements() : 0;
      ids[tensor.storage] = lives.allocate({elements * element_bytes, false}, 0);
      if (tensor.data) lives.allocate({elements * sizeof(double), false}, 0);
    }
    ids[id] = ids[tensor.storage];
  };
  const auto run = [&](std::size_t step, const std::vector<TensorId>& touched) {
    for (const TensorId id : touched) take(id);
    lives.allocate(0, 0);  // so that a step which allocates nothing has a moment too
    for (const TensorId id : touched) lives.use(ids[id]);
    step_at.resize(lives.size(), step);
  };

  std::vector<TensorId> touched;
  for (const Port& port : graph.inputs()) touched.push_back(port.tensor);
  run(0, touched);
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    touched.clear();
    node.for_each_source([&](TensorId source) { touched.push_back(source); });
    touched.insert(touched.end(), node.outputs.begin(), node.outputs.end());
    if (is_executed(node)) run(id + 1, touched);
  }

  Schedule schedule{std::vector<std::vector<TensorId>>(graph.nodes().size() + 1), 0};
  std::vector<char> is_output(ids.size());
  for (const Port& port : graph.outputs()) is_output[port.tensor] = 1;
  std::vector<TensorId> kept;
  for (TensorId id = 0; id < ids.size(); ++id) {
    const bool stays = !is_transient(graph, id) && (keep_weights || graph.tensor(id).role == Role::state);
    if (is_output[id] != 0 || (stays && ids[id] != Lives::none))
      kept.push_back(id);
    else if (ids[id] != Lives::none)
      schedule.released[step_at[lives.last_moment(ids[id])]].push_back(id);
  }
  run(schedule.released.size(), kept);
  lives.sweep([&](std::size_t, Count alive) { schedule.peak = std::max(schedule.peak, alive); });
  return schedule;
}

}  // namespace flopwise::detail
