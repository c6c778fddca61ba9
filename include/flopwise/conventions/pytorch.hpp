// torch.utils.flop_counter.FlopCounterMode: two FLOPs for each MAC of a contraction, and nothing else.
//
// Its defects are left out: it counts matrix-vector and dot products, fused attention, recurrent layers, scans and
// deformable convolutions here.
#pragma once

#include "flopwise/conventions/reading.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail {

// The gated delta rule as transformers runs it on a padded sequence. For each head, a chunk has three products of
// chunk x chunk x key size, two of chunk x chunk x value size, and three with the state. One step of a stream runs as
// the recurrence.
inline Count chunked_macs(const LinearAttention<>& op, Specs<Dim> in, Count recurrence) {
  const LinearAttentionSizes<Dim> s = op.sizes(in);
  const Dim chunk = op.options.chunk;
  if (chunk == 0 || (op.options.streaming && s.steps == 1)) return recurrence;
  const Count each_step =
      (Count(s.key_size) * 3 + Count(s.value_size) * 2) * chunk + Count(s.key_size) * s.value_size * 3;
  return Count(s.batch) * s.result_heads * ceil_div(s.steps, chunk) * chunk * each_step;
}

// The MACs that a framework performs which masks after multiplying, and pads what it then drops.
inline Count dense_macs(const Graph& graph, const Node& node) {
  if (const auto* op = node.as<Attention<>>())
    return op->unmasked_macs<Count, Dim>(graph.specs(node.inputs)) * node.runs;
  if (const auto* op = node.as<CausalConv1D>())
    return node.cost.macs + op->dropped_outputs(graph.tensor(node.inputs[0]).spec.shape) * op->kernel * node.runs;
  if (const auto* op = node.as<LinearAttention<>>(); op != nullptr && node.runs != 0)
    return chunked_macs(*op, graph.specs(node.inputs), node.cost.macs / node.runs) * node.runs;
  return node.cost.macs;
}

inline const char* why_pytorch_has_other_macs(const Node& node) {
  if (node.as<CausalConv1D>() != nullptr) return "counts the outputs that padding both ends adds, but no bias";
  if (node.as<LinearAttention<>>() != nullptr) return "counts only the matrix products, of the chunked form";
  return "counts masked pairs too, but not the softmax";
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
  if (macs != node.cost.macs) return {macs * 2, why_pytorch_has_other_macs(node)};
  if (visit_op(OpList<DeformConv<1>, DeformConv<2>, DeformConv<3>>{}, node, [](const auto& /*op*/) {}))
    return {macs * 2, "leaves out the sampling and the bias"};
  const bool biased = !node.weights.empty() && std::string_view(node.weights[0].name) == "weight";
  return {macs * 2, biased ? "leaves out the bias" : "counts only the matrix products"};
}

}  // namespace flopwise::detail
