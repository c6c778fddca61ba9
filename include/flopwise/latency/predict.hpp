#pragma once
// How long a forward pass will take, without running it.

#include "flopwise/latency/cpu/outlining.hpp"
#include "flopwise/latency/cpu/planner.hpp"
#include "flopwise/latency/fitted_prediction.hpp"
#include "flopwise/latency/gpu/passes/graph_time.hpp"
#include "flopwise/latency/gpu/passes/step_time.hpp"
#include "flopwise/latency/latency.hpp"
#include "flopwise/latency/onnxruntime/prediction.hpp"
#include "flopwise/latency/pricing.hpp"
#include "flopwise/latency/sheet_prediction.hpp"
#include "flopwise/latency/time_on.hpp"
#include "flopwise/model/trace.hpp"

namespace flopwise {

/// The time of each node and of the whole pass. On a data sheet it is a lower bound: each node takes its FLOPs at
/// the peak of its element type or, if that is longer, its weights, state and the model's inputs and outputs at the
/// bandwidth. On a device from `DeviceFit` it has an error band. On a GPU it is the time of the kernels, without the
/// host's.
inline Latency predict(const Graph& graph, const Device& device) {
  using namespace detail::latency;
  if (device.method == DeviceMethod::roofline) return predict_on_sheet(graph, device);
  if (device.method == DeviceMethod::onnxruntime) return detail::onnxruntime::predict_graph(graph, device);
  if (device.method == DeviceMethod::gpu) return detail::gpu::predict_on_gpu(graph, device);
  if (priced_by_op(device)) return predict_by_op(graph, device);
  const detail::cpu::Plan plan = plan_for(detail::cpu::outline_of(graph), device);
  Latency latency = detail::cpu::blank_latency(plan);
  price_plan(plan, device, [&](std::size_t layer, double seconds) {
    latency.nodes[layer].seconds += seconds;
    latency.seconds += seconds;
    if (latency.nodes[layer].kernel == "reference") latency.guessed_seconds += seconds;
  });
  if (latency.guessed_seconds > 0 && device.rates.size() == detail::cpu::version_1_kernel_terms)
    latency.notes.emplace_back(
        "The device was calibrated by flopwise 0.1.0, which had fewer fast kernels; calibrate again.");
  return latency;
}

/// The time of a training step on a GPU, by the nodes of `step.graph`. The engine is that of the step's options.
/// Throws `Error` for another kind of device.
inline Latency predict(const TrainingStep& step, const Device& device) {
  if (device.method != DeviceMethod::gpu) detail::fail("a training step's time can be predicted only for a GPU");
  return detail::gpu::StepTime(step, device).predict();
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
