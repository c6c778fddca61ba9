#pragma once
// The time on a device, as a measure.

#include "flopwise/latency/cpu/outlining.hpp"
#include "flopwise/latency/cpu/planner.hpp"
#include "flopwise/latency/gpu/passes/model_time.hpp"
#include "flopwise/latency/onnxruntime/prediction.hpp"
#include "flopwise/latency/op_prices.hpp"
#include "flopwise/latency/pricing.hpp"
#include "flopwise/model/measuring.hpp"
#include "flopwise/model/trace.hpp"

namespace flopwise {
namespace detail::latency {

template <class Model, class... Inputs>
[[gnu::noinline]] double planned_seconds(const Device& device, Model& model, const Inputs&... inputs) {
  if (device.method == DeviceMethod::onnxruntime)
    return onnxruntime::predict_graph(trace(model, inputs...), device).seconds;
  cpu::OutlineRecorder recorder;
  run_model(recorder, model, inputs...);
  double total = 0;
  price_plan(plan_for(std::move(recorder.outline), device), device,
             [&](std::size_t /*layer*/, double seconds) { total += seconds; });
  return total;
}

template <class Model, class... Inputs>
double seconds_on(const Device& device, Model& model, const Inputs&... inputs);

}  // namespace detail::latency

/// The measure of predicted seconds, as `predict` gives them. A data sheet and a device that `DeviceFit` made are
/// priced op by op, and so is a GPU. One from `calibrate`, or fitted by version 0.1.0, needs a plan of the whole model:
/// that takes a second pass, which is many times slower, allocates, and looks no block up.
class TimeOn final {
 public:
  /// A data sheet with one peak. This one works in constant expressions.
  constexpr explicit TimeOn(const Roofline& sheet) : sheet_(sheet) {}

  /// The device must outlive the measure and stay as it is.
  explicit TimeOn(const Device& device) {
    if (device.method == DeviceMethod::roofline) {
      sheet_ = detail::latency::SheetPrices(device);
    } else if (device.method == DeviceMethod::gpu) {
      way_ = Way::by_kernel;
      run_ = detail::gpu::run_on(device);
    } else if (detail::latency::priced_by_op(device)) {
      way_ = Way::by_op;
      prices_ = detail::latency::OpPrices(device);
    } else {
      way_ = Way::by_plan;
      planned_ = &device;
    }
  }
  explicit TimeOn(const Device&&) = delete;

  /// The rules of the measure, for `assess`. Not part of the interface.
  using Sum = detail::gpu::PassTime;
  template <class T>
  FLOPWISE_INLINE constexpr Sum term(const MeasuredOp<T>& op) const {
    return way_ == Way::by_kernel ? detail::gpu::time_alone(run_, op) : Sum{way_ == Way::by_op ? prices_(op) : 0};
  }
  [[nodiscard]] FLOPWISE_INLINE constexpr bool charges_compulsory() const { return way_ == Way::by_sheet; }
  [[nodiscard]] FLOPWISE_INLINE constexpr double compulsory(const detail::CompulsoryWork& work) const {
    return sheet_(work);
  }
  [[nodiscard]] FLOPWISE_INLINE constexpr double result(const Sum& sum) const {
    return way_ == Way::by_op ? sum.seconds + prices_.once() : sum.seconds;
  }
  template <class Model, class... Inputs>
  [[nodiscard]] FLOPWISE_INLINE constexpr double whole(const Sum& sum, Model& model, const Inputs&... inputs) const {
    if (way_ == Way::by_plan) return detail::latency::planned_seconds(*planned_, model, inputs...);
    if (way_ == Way::by_kernel && !detail::gpu::is_settled(sum))
      return detail::gpu::model_seconds_apart(*run_.device, model, inputs...);
    return result(sum);
  }

 private:
  enum class Way { by_sheet, by_op, by_kernel, by_plan };

  Way way_ = Way::by_sheet;
  detail::latency::SheetPrices sheet_;
  detail::latency::OpPrices prices_;
  detail::gpu::Run run_;
  const Device* planned_ = nullptr;

  template <class Model, class... Inputs>
  friend double detail::latency::seconds_on(const Device& device, Model& model, const Inputs&... inputs);
};

// The time alone, with no account of memory.
template <class Model, class... Inputs>
FLOPWISE_FLATTEN double detail::latency::seconds_on(const Device& device, Model& model, const Inputs&... inputs) {
  if (device.method == DeviceMethod::gpu) return gpu::model_seconds(device, model, inputs...);
  const Measures measures{TimeOn(device)};
  const TimeOn& time = get<0>(measures.list);
  if (time.way_ == TimeOn::Way::by_plan) return planned_seconds(device, model, inputs...);
  using Recorder = Measuring<true, false, TimeOn>;
  typename Recorder::Storage storage;
  Recorder recorder(storage, measures, sizeof...(Inputs), nullptr);
  run_model(recorder, model, inputs...);
  return time.whole(get<0>(recorder.finish()), model, inputs...);
}

}  // namespace flopwise
