#pragma once
// The work that the fitted devices of file format 1 price: that of an unknown engine which fuses as most do.

#include "flopwise/latency/cpu/plan.hpp"

namespace flopwise::detail::latency {

/// Work of an engine whose kernels are unknown: coarse, since it is fitted on a few whole-model times.
enum class GenericTerm : std::size_t {
  flop,
  inference,
  layer,
  convolution_mac,
  projection_mac,
  depthwise_mac,
  attention_mac,
  misaligned_mac,
  weight_byte,
  contraction_byte,
  depthwise_byte,
  pool_byte,
  moved_byte,
  curve_value,
  normalized_value,
};

inline constexpr std::array generic_term_names{
    "flop",           "inference",     "layer",          "convolution_mac", "projection_mac",
    "depthwise_mac",  "attention_mac", "misaligned_mac", "weight_byte",     "contraction_byte",
    "depthwise_byte", "pool_byte",     "moved_byte",     "curve_value",     "normalized_value"};
static_assert(generic_term_names.size() == static_cast<std::size_t>(GenericTerm::normalized_value) + 1);

template <class Add>
void count_generic_step(const cpu::Plan& plan, const cpu::Step& step, Add add) {
  const cpu::Layer& layer = plan.layer(step);
  const auto size = [](const cpu::StridedView& view) { return static_cast<double>(view.shape.elements()); };
  double written = 0, bytes = 0;
  for (const std::size_t view : step.out) written += size(plan.views[view]);
  plan.for_each_read(step, [&](const cpu::StridedView& view) { bytes += sizeof(float) * size(view); });
  bytes += sizeof(float) * written;
  add(GenericTerm::layer, 1);
  if (step.then.curve != cpu::Curve::clamp) add(GenericTerm::curve_value, written);
  switch (step.kernel) {
    case cpu::Kernel::convolution:
    case cpu::Kernel::projection:
    case cpu::Kernel::transposed:
      add(step.kernel == cpu::Kernel::projection ? GenericTerm::projection_mac : GenericTerm::convolution_mac,
          layer.macs);
      if (step.width / layer.groups % 16 != 0) add(GenericTerm::misaligned_mac, layer.macs);
      add(GenericTerm::weight_byte, sizeof(float) * layer.macs / static_cast<double>(step.rows));
      return add(GenericTerm::contraction_byte, bytes);
    case cpu::Kernel::matmul:
    case cpu::Kernel::attention: return add(GenericTerm::attention_mac, layer.macs);
    case cpu::Kernel::depthwise:
      add(GenericTerm::depthwise_mac, layer.macs);
      return add(GenericTerm::depthwise_byte, bytes);
    case cpu::Kernel::pool:
    case cpu::Kernel::mean: return add(GenericTerm::pool_byte, bytes);
    case cpu::Kernel::normalize:
    case cpu::Kernel::group_norm:
    case cpu::Kernel::softmax: return add(GenericTerm::normalized_value, written);
    case cpu::Kernel::reference:
      if (layer.convolves) add(GenericTerm::convolution_mac, layer.macs);
      return add(GenericTerm::moved_byte, layer.bytes);
    default: return add(GenericTerm::moved_byte, bytes);
  }
}

/// Calls `sink(layer index, term, amount)`. Every FLOP has a price, so a kind of layer that the timings never showed
/// is still not free.
template <class Sink>
void count_generic_work(const cpu::Plan& plan, Sink sink) {
  for (std::size_t layer = 0; layer < plan.outline.layers.size(); ++layer) {
    const std::size_t step = plan.step_of[layer];
    sink(step == cpu::none ? layer : plan.steps[step].layer, GenericTerm::flop, plan.outline.layers[layer].flops);
  }
  for (const cpu::Step& step : plan.steps)
    count_generic_step(plan, step, [&](GenericTerm term, double amount) { sink(step.layer, term, amount); });
  if (!plan.steps.empty()) sink(plan.steps[0].layer, GenericTerm::inference, 1.0);
}

}  // namespace flopwise::detail::latency
