// A model's time on a GPU, op by op and without a graph.
#pragma once

#include <cstddef>

#include "flopwise/latency/gpu/passes/forward.hpp"
#include "flopwise/model/measuring.hpp"

namespace flopwise::detail::gpu {

// Out of line, so that a model's code holds only the sizes of each op.
template <class Work>
[[gnu::noinline]] double forward_seconds(const Run& run, const Work& work) {
  Launcher launcher(run);
  forward(launcher, work);
  return launcher.seconds();
}

template <class T>
FLOPWISE_INLINE double seconds_of(const Run& run, const MeasuredOp<T>& seen) {
  if constexpr (aliases<T>) {
    return 0;
  } else {
    const latency::OpWork counted = latency::plain_work(seen.cost, seen.types.arithmetic(), false);
    const Call call{seen.in,
                    seen.out,
                    seen.types,
                    element_bytes(seen.types.other),
                    counted.read,
                    counted.written,
                    latency::as_real(seen.cost.macs),
                    counted.flops};
    double seconds = 0;
    if (has_elements(call))
      describe<typename Kept<T>::Type>(
          seen.op, call, [&](const auto& work) FLOPWISE_INLINE_LAMBDA { seconds += forward_seconds(run, work); });
    return seconds;
  }
}

struct KernelSeconds {
  const Run* run;

  template <class T>
  FLOPWISE_INLINE double term(const MeasuredOp<T>& op) const {
    return seconds_of(*run, op);
  }
};

// Time follows from the ops alone, so equal blocks are priced once and multiplied.
class TimeTally : public Measuring<true, false, KernelSeconds> {
 public:
  TimeTally(Storage& storage, const Measures<KernelSeconds>& measures, std::size_t inputs, MergedProducts& merged)
      : Measuring(storage, measures, inputs, nullptr), merged_(&merged), model_inputs_(inputs) {}

  template <class T, class In, class InIds, class Out, class OutIds>
  FLOPWISE_STAGE void record(const T& op, const In& in, const InIds& in_ids, const Out& out, OutIds& out_ids) {
    if (!in_ids.empty()) {
      merged_->reading = in_ids[0].number;
      merged_->reads_input = in_ids[0].number < model_inputs_;
    }
    Measuring::record(op, in, in_ids, out, out_ids);
  }

  struct Mark : Cost {
    double seconds = 0;
  };

  [[nodiscard]] FLOPWISE_INLINE Mark total() { return {Measuring::total(), get<0>(finish())}; }

  bool repeat_since(const Mark& before, Dim times) {
    if (!Tally::repeat_since(before, times)) return false;
    add_sums({(get<0>(finish()) - before.seconds) * as_double(times)});
    return true;
  }

 private:
  MergedProducts* merged_;
  std::size_t model_inputs_;
};

template <class Model, class... Inputs>
[[gnu::noinline]] double model_seconds(const Device& device, Model& model, const Inputs&... inputs) {
  Run run = run_on(device);
  const Measures measures{KernelSeconds{&run}};
  for (bool first = true;; first = false) {
    TimeTally::Storage storage;
    MergedProducts merged;
    run.merged = &merged;
    TimeTally recorder(storage, measures, sizeof...(Inputs), merged);
    run_model(recorder, model, inputs...);
    const TimeTally::Mark total = recorder.total();
    if (!first || !revise(run, total.seconds, (total.weight_bytes + total.state_bytes).to_double(), merged))
      return total.seconds;
  }
}

}  // namespace flopwise::detail::gpu
