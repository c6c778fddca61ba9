#pragma once
// From an outline to its compulsory traffic, and from a plan to seconds.

#include "flopwise/latency/cpu/kernel_work.hpp"
#include "flopwise/latency/cpu/planner.hpp"
#include "flopwise/latency/cpu/version_1.hpp"
#include "flopwise/latency/device.hpp"
#include "flopwise/latency/generic_work.hpp"
#include "flopwise/latency/op_prices.hpp"

namespace flopwise::detail::latency {

/// An engine may fuse layers or keep activations in a cache, so a bound that holds charges only the traffic that none
/// avoids: weights, state, and the model's inputs and outputs. Calls `visit(layer, bytes)`.
template <class Visit>
void for_each_compulsory_traffic(const cpu::Outline& outline, Visit visit) {
  std::vector<bool> crosses(outline.values.size()), stored;
  for (const cpu::OutlineValue& value : outline.values) stored.push_back(value.fixed);
  for (const auto* ends : {&outline.inputs, &outline.outputs})
    for (const std::size_t value : *ends) crosses[value] = true;
  for (const cpu::Layer& layer : outline.layers) {
    if (layer.kind == cpu::LayerKind::constant || (layer.kind == cpu::LayerKind::reshape && stored[layer.in[0]]))
      for (const std::size_t value : layer.out) stored[value] = true;
    double bytes = layer.bytes;
    for (const auto* values : {&layer.out, &layer.in})
      for (const std::size_t value : *values) {
        if (!crosses[value] && !stored[value]) bytes -= outline.values[value].bytes;
        crosses[value] = false;
      }
    visit(layer, std::max(bytes, 0.0));
  }
}

/// The plan that the device's rates were fitted on.
inline cpu::Plan plan_for(cpu::Outline outline, const Device& device) {
  const bool current = device.method == DeviceMethod::kernels && device.rates.size() == cpu::kernel_terms;
  return cpu::Planner::make(current ? std::move(outline) : cpu::as_in_version_1(std::move(outline)));
}

/// Calls `charge(layer index, seconds)`.
template <class Charge>
void price_plan(const cpu::Plan& plan, const Device& device, Charge charge) {
  const bool kernels = device.method == DeviceMethod::kernels;
  const std::size_t rates = device.rates.size();
  const bool whole =
      kernels ? rates == cpu::kernel_terms || rates == cpu::version_1_kernel_terms : rates == generic_term_names.size();
  if (!whole || device.unit.lanes < 1 || device.unit.panel_vectors < 1) fail(foreign_rates);
  const auto priced = [&](std::size_t layer, auto term, double amount) {
    charge(layer, plan.outline.layers[layer].runs * amount * device.rates[static_cast<std::size_t>(term)]);
  };
  if (!kernels) return count_generic_work(plan, priced);
  cpu::KernelWork(plan, device.unit, [&](std::size_t step, cpu::Term term, double amount) {
    // In a file of version 1, the other rates include what later terms tell apart.
    if (static_cast<std::size_t>(term) < rates) priced(plan.steps[step].layer, term, amount);
  }).count();
}

}  // namespace flopwise::detail::latency
