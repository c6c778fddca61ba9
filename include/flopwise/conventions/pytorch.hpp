// torch.utils.flop_counter.FlopCounterMode: two FLOPs for each MAC of a contraction, and nothing else.
//
// Its defects are left out: it counts matrix-vector and dot products, fused attention and recurrent layers here.
#pragma once

#include "flopwise/conventions/reading.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail {

// The MACs that a framework which masks after multiplying performs.
inline Count dense_macs(const Graph& graph, const Node& node) {
  const auto* attention = node.as<Attention<>>();
  if (attention == nullptr) return node.cost.macs;
  return attention->unmasked_macs<Count, Dim>(graph.specs(node.inputs)) * node.runs;
}

// torch.einsum squeezes labels of size 1, and multiplies elementwise if none is left to sum over.
inline Count pytorch_einsum_macs(const Einsum& op, Specs<Dim> in) {
  const EinsumPlan<Dim> plan = op.plan(in);
  Count macs;
  for (const auto& step : plan.steps)
    if (plan.elements<Count>(step.contracted()) != 1) macs += plan.macs<Count>(step);
  return macs;
}

inline Reading pytorch_reading(const Graph& graph, const Node& node) {
  const auto* einsum = node.as<Einsum>();
  const Count macs =
      einsum != nullptr ? pytorch_einsum_macs(*einsum, graph.specs(node.inputs)) * node.runs : dense_macs(graph, node);
  if (macs == 0) return {0, "skips every op that is not a convolution or matrix product"};
  if (macs != node.cost.macs) return {macs * 2, "counts masked pairs too, but not the softmax"};
  const bool biased = !node.weights.empty() && std::string_view(node.weights[0].name) == "weight";
  return {macs * 2, biased ? "leaves out the bias" : "counts only the matrix products"};
}

}  // namespace flopwise::detail
