#pragma once
// From a graph to a pass that can run.

#include "flopwise/eigen/engine/pass.hpp"
#include "flopwise/eigen/kernels.hpp"
#include "flopwise/eigen/schedule.hpp"
#include "flopwise/latency/cpu/outlining.hpp"
#include "flopwise/latency/cpu/planner.hpp"

namespace flopwise::detail::cpu::engine {

/// Evenly spread between -limit and limit. Quicker than a good generator, which timing does not need.
inline std::vector<float> noise(std::size_t count, float limit, std::size_t seed = 0) {
  std::vector<float> values(count);
  auto state = static_cast<std::uint32_t>(seed * 2654435761U + 1);
  for (float& value : values) {
    state = state * 1664525U + 1013904223U;
    value = limit * 0x1p-31F * static_cast<float>(static_cast<std::int32_t>(state));
  }
  return values;
}

/// A tensor's values from its file, or else made-up ones that keep activations near 1. State and made-up integers
/// are 0, which is an index into anything.
inline std::vector<float> values_for_timing(const Graph& graph, TensorId id) {
  const GraphTensor& view = graph.tensor(id);
  const GraphTensor& tensor = view.data ? view : graph.tensor(view.storage);
  const auto count = static_cast<std::size_t>(view.known ? view.spec.elements() : 1);
  if (tensor.data) {
    std::vector<double> exact(count);
    if (tensor.data->read(exact)) return {exact.begin(), exact.end()};
  }
  if (tensor.role == Role::state || !is_float(tensor.spec.type)) return std::vector<float>(count);
  if (!(tensor.is_weight() || tensor.prepared) || count == 0) return noise(count, 1, view.storage);
  if (tensor.spec.rank() > 1)
    return noise(count, std::sqrt(3 / static_cast<float>(tensor.spec.shape.elements(1, max_rank))), view.storage);
  std::vector<float> values = noise(count, 0.25F, view.storage);
  for (float& value : values) value += 0.5F;  // it may be a variance
  return values;
}

/// Copies into and out of the reference kernel's own arrays.
inline Job reference_kernel(const Graph& graph, const Node& node, const NodeKernel<float>& found,
                            std::vector<ReferenceInput> in, std::vector<float*> out) {
  if (!found.run) fail(node.name + ": " + std::string(node.op_name()) + " has no kernel, so it cannot be run");
  const auto call = std::make_shared<KernelCall<float>>();
  call->wrap_indices = true;
  for (const WeightSlot& slot : node.weights) {
    call->weights.emplace_back(graph.tensor(slot.tensor).spec.with(slot.shape), values_for_timing(graph, slot.tensor));
    call->weight_names.emplace_back(slot.name);
  }
  if (found.prepare) found.prepare(node, *call);
  for (const TensorId id : node.inputs) call->inputs.emplace_back(graph.tensor(id).spec);
  const auto take = [call, in = std::move(in)](bool fixed) {
    for (std::size_t i = 0; i < in.size(); ++i)
      if (in[i].fixed == fixed) std::copy_n(in[i].data, call->inputs[i].size(), call->inputs[i].data());
  };
  take(true);
  for (const TensorId id : node.outputs) call->output_types.push_back(graph.tensor(id).spec.type);
  return [&graph, &node, call, take, run = found.run, out = std::move(out)] {
    take(false);
    run(node, *call);
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (i >= call->outputs.size() || call->outputs[i].shape() != graph.tensor(node.outputs[i]).spec.shape)
        fail(node.name + ": the kernel's outputs differ from those of the shape rule");
      std::copy(call->outputs[i].begin(), call->outputs[i].end(), out[i]);
    }
    call->outputs.clear();
  };
}

/// The graph must outlive the pass.
template <class... Custom>
Pass prepare_pass(const Graph& graph, const FastKernels& kernels, double max_bytes = INFINITY, FloatPool memory = {}) {
  refuse_vast_empty_tensors(graph, sizeof(float), max_bytes);
  const Sources sources{[&](TensorId id) { return values_for_timing(graph, id); },
                        [&](NodeId node, std::string_view name) {
                          for (const WeightSlot& slot : graph.nodes()[node].weights)
                            if (slot.name == name) return values_for_timing(graph, slot.tensor);
                          return std::vector<float>{};
                        },
                        [&](NodeId node, std::vector<ReferenceInput> in, std::vector<float*> out) {
                          const Node& chosen = graph.nodes()[node];
                          return reference_kernel(graph, chosen,
                                                  find_kernel<float>(OpList<Custom...>{} + BuiltinOps{}, chosen),
                                                  std::move(in), std::move(out));
                        }};
  return {Planner::make(outline_of(graph)), kernels, sources, max_bytes, std::move(memory)};
}

}  // namespace flopwise::detail::cpu::engine
