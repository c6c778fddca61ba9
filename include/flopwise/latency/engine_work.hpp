#pragma once
// Counts the work of an engine whose kernels are unknown, supposing only that it fuses as most do.

#include "flopwise/latency/plan.hpp"
#include "flopwise/latency/terms.hpp"

namespace flopwise::detail::fast {

template <class Add>
void count_engine_step(const Plan& plan, const Step& step, Add add) {
  const Layer& layer = plan.layer(step);
  const auto size = [](const StridedView& view) { return static_cast<double>(view.shape.elements()); };
  double written = 0, bytes = 0;
  for (const std::size_t view : step.out) written += size(plan.views[view]);
  plan.for_each_read(step, [&](const StridedView& view) { bytes += sizeof(float) * size(view); });
  bytes += sizeof(float) * written;
  add(EngineTerm::layer, 1);
  if (step.then.curve != Curve::clamp) add(EngineTerm::curve_value, written);
  switch (step.kernel) {
    case Kernel::convolution:
    case Kernel::projection:
    case Kernel::transposed:
      add(step.kernel == Kernel::projection ? EngineTerm::projection_mac : EngineTerm::convolution_mac, layer.macs);
      if (step.width / layer.groups % 16 != 0) add(EngineTerm::misaligned_mac, layer.macs);
      add(EngineTerm::weight_byte, sizeof(float) * layer.macs / static_cast<double>(step.rows));
      return add(EngineTerm::contraction_byte, bytes);
    case Kernel::matmul:
    case Kernel::attention: return add(EngineTerm::attention_mac, layer.macs);
    case Kernel::depthwise: add(EngineTerm::depthwise_mac, layer.macs); return add(EngineTerm::depthwise_byte, bytes);
    case Kernel::pool:
    case Kernel::mean: return add(EngineTerm::pool_byte, bytes);
    case Kernel::normalize:
    case Kernel::group_norm:
    case Kernel::softmax: return add(EngineTerm::normalized_value, written);
    case Kernel::reference: return add(EngineTerm::moved_byte, layer.bytes);
    default: return add(EngineTerm::moved_byte, bytes);
  }
}

/// Calls `sink(layer index, term, amount)`. Every FLOP has a price, so a kind of layer that the timings never showed
/// is still not free.
template <class Sink>
void count_engine_work(const Plan& plan, Sink sink) {
  for (std::size_t layer = 0; layer < plan.outline.layers.size(); ++layer) {
    const std::size_t step = plan.step_of[layer];
    sink(step == none ? layer : plan.steps[step].layer, EngineTerm::flop, plan.outline.layers[layer].flops);
  }
  for (const Step& step : plan.steps)
    count_engine_step(plan, step, [&](EngineTerm term, double amount) { sink(step.layer, term, amount); });
  if (!plan.steps.empty()) sink(plan.steps[0].layer, EngineTerm::inference, 1.0);
}

}  // namespace flopwise::detail::fast
