// fvcore's FlopCountAnalysis: one for each MAC, and fixed prices for some normalizations, pools, resizes and samplings.
//
// Its defects are left out: it counts every convolution, attention and recurrent layer here, with broadcast batch axes,
// and einsum contractions exactly.
#pragma once

#include "flopwise/conventions/pytorch.hpp"

namespace flopwise::detail {

// The price of each input element, or 0 for another op.
inline int fvcore_norm_price(const Node& node) {
  const auto with_statistics = [](bool scale) { return scale ? 5 : 4; };
  if (const auto* op = node.as<BatchNorm>())
    return op->uses_batch_statistics() ? with_statistics(op->scale) : op->scale ? 2 : 1;
  if (const auto* op = node.as<LayerNorm>()) return with_statistics(op->scale);
  if (const auto* op = node.as<InstanceNorm>()) return with_statistics(op->scale);
  if (const auto* op = node.as<GroupNorm<>>()) return with_statistics(op->options.scale);
  return 0;
}

// The price of each output element of a 2-D resize, or 0.
inline int fvcore_resize_price(const Node& node) {
  const ResizeOptions* options = nullptr;
  if (const auto* op = node.as<Resize<>>()) options = &op->options;
  if (const auto* op = node.as<Upsample>()) options = &op->options;
  if (options == nullptr || options->mode == Interpolation::cubic) return 0;
  return options->mode == Interpolation::linear ? 4 : 1;
}

inline Reading fvcore_reading(const Graph& graph, const Node& node) {
  if (const Count macs = dense_macs(graph, node); macs != 0)
    return {macs, macs == node.cost.macs              ? "counts a MAC as one, and no bias or other arithmetic"
                  : node.as<Attention<>>() != nullptr ? "counts a MAC as one, masked pairs too, but not the softmax"
                                                      : "counts a MAC as one, in the padded form that PyTorch runs"};
  if (node.as<Einsum>() != nullptr)
    return {node.cost.multiplies / 2 + node.cost.adds, "halves NumPy's estimate, also where nothing is summed"};
  if (node.as<GridSample>() != nullptr)
    return {node.runs * graph.tensor(node.outputs[0]).spec.elements() * 4, "counts four for each sampled element"};
  const Reading skipped{0, "skips the ops that it has no handler for"};
  if (node.inputs.empty()) return skipped;
  const TensorSpec<>& x = graph.tensor(node.inputs[0]).spec;
  const Count inputs = node.runs * x.elements();
  if (const int price = fvcore_norm_price(node); price != 0)
    return {inputs * price, "has a fixed price for each normalized element"};
  if (x.rank() != 4) return skipped;
  const auto* adaptive = node.as<AdaptivePool<2>>();
  const auto* global = node.as<GlobalPool>();
  if ((adaptive != nullptr && adaptive->kind == Pooling::average) ||
      (global != nullptr && global->kind == Pooling::average))
    return {inputs, "counts one for each pooled element"};
  if (const int price = fvcore_resize_price(node); price != 0)
    return {node.runs * graph.tensor(node.outputs[0]).spec.elements() * price,
            "has a fixed price for each resized element"};
  return skipped;
}

}  // namespace flopwise::detail
