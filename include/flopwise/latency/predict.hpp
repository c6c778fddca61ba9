#pragma once
// How long a forward pass will take, without running it.

#include "flopwise/latency/cpu/outlining.hpp"
#include "flopwise/latency/cpu/planner.hpp"
#include "flopwise/latency/latency.hpp"
#include "flopwise/latency/pricing.hpp"
#include "flopwise/latency/time_on.hpp"
#include "flopwise/model/trace.hpp"

namespace flopwise {

/// The time of each node and of the whole pass. On a data sheet it is a lower bound: each node takes its FLOPs at
/// the peak or, if that is longer, its weights, state and the model's inputs and outputs at the bandwidth.
inline Latency predict(const Graph& graph, const Device& device) {
  using namespace detail::cpu;
  using namespace detail::latency;
  Outline outline = outline_of(graph);
  Latency latency{.complete = outline.complete};
  const auto charge = [&](std::size_t layer, double seconds) {
    latency.nodes[layer].seconds += seconds;
    latency.seconds += seconds;
  };
  if (device.method == DeviceMethod::roofline) {
    for_each_compulsory_traffic(outline, [&](const Layer& layer, double bytes) {
      latency.nodes.push_back({.flops = layer.runs * layer.flops, .bytes = layer.runs * bytes});
    });
    price_roofline(outline, device.roofline, charge);
  } else {
    const Plan plan = Planner::make(std::move(outline));
    latency = blank_latency(plan);
    price_plan(plan, device, charge);
  }
  return latency;
}

/// `predict(trace(model, inputs...), device).seconds` without the graph, for a search loop. A broken rule throws.
/// See `TimeOn` for its speed.
template <class Model, ModelInput... Inputs>
[[nodiscard]] double predict_seconds(const Device& device, Model&& model, const Inputs&... inputs) {
  if constexpr (sizeof...(Inputs) > detail::most_measured_inputs)
    return predict(trace(model, inputs...), device).seconds;
  else
    return detail::latency::seconds_on(device, model, inputs...);
}

}  // namespace flopwise
