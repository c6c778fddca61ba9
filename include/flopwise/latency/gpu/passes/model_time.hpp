// A model's time on a GPU, op by op and without a graph.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "flopwise/latency/gpu/passes/forward.hpp"
#include "flopwise/latency/gpu/passes/revision.hpp"
#include "flopwise/model/measuring.hpp"

namespace flopwise::detail::gpu {

// Out of line, so that a model's code holds only the sizes of each op.
template <class Work>
[[gnu::noinline]] double forward_seconds(const Run& run, const Work& work) {
  Launcher launcher(run);
  forward(launcher, work);
  return launcher.seconds();
}

// The seconds of the convolutions and streams that one pass has met. Most networks repeat most of their layers.
class RecentWork {
 public:
  // Written out so that the slots are not zeroed first.
  RecentWork() {}  // NOLINT(modernize-use-equals-default)

  template <class Work>
  FLOPWISE_INLINE double seconds(const Run& run, const Work& work) {
    return forward_seconds(run, work);
  }

  [[gnu::noinline]] double seconds(const Run& run, const ConvolutionWork& work) {
    const Convolution& sizes = work.kernel;
    const int types = static_cast<int>(work.types.input) << 14 | static_cast<int>(work.types.other) << 2;
    const double form = types + (work.bias ? 1 : 0) + (work.transposed ? 2 : 0);
    return find(run, work,
                {sizes.channels, sizes.filters, sizes.input_positions, form, sizes.batch, sizes.groups, sizes.taps,
                 sizes.output_positions, sizes.stride});
  }

  [[gnu::noinline]] double seconds(const Run& run, const StreamWork& work) {
    const Stream& sizes = work.stream;
    const double form = -1 - (static_cast<int>(work.duty) * 32 + static_cast<int>(sizes.kind));
    return find(run, work,
                {sizes.bytes, sizes.columns, sizes.rows, form, sizes.element_bytes, sizes.taps, sizes.images,
                 work.input_bytes, work.output_bytes});
  }

 private:
  // All that the time depends on. The first four choose the slot.
  using Key = std::array<double, 9>;

  template <class Work>
  FLOPWISE_INLINE double find(const Run& run, const Work& work, const Key& key) {
    constexpr std::uint64_t mixer = 0x9e3779b97f4a7c15;
    const auto bits = [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { return std::bit_cast<std::uint64_t>(key[i]); };
    const std::size_t slot = (bits(0) ^ bits(1) >> 11U ^ bits(2) >> 22U ^ bits(3) >> 29U) * mixer >> 58U;
    if ((used_ >> slot & 1U) == 0 || keys_[slot] != key) {
      seconds_[slot] = forward_seconds(run, work);
      keys_[slot] = key;
      used_ |= std::uint64_t{1} << slot;
    }
    return seconds_[slot];
  }

  std::array<Key, 64> keys_;
  std::array<double, 64> seconds_;
  std::uint64_t used_ = 0;  // a bit for each slot
};

template <class T>
FLOPWISE_INLINE double seconds_of(const Run& run, const MeasuredOp<T>& seen, RecentWork* recent = nullptr) {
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
    const auto add = [&]<class Work>(const Work& work) FLOPWISE_INLINE_LAMBDA {
      if constexpr (std::is_same_v<Work, StreamWork>)
        if (is_free(run, work)) return;
      seconds += recent != nullptr ? recent->seconds(run, work) : forward_seconds(run, work);
    };
    if (has_elements(call)) describe<typename Kept<T>::Type>(seen.op, call, add);
    return seconds;
  }
}

// The time of an op that is seen without those around it.
template <class T>
FLOPWISE_INLINE PassTime time_alone(Run run, const MeasuredOp<T>& seen) {
  PassState state;
  run.state = &state;
  const double seconds = seconds_of(run, seen);
  return pass_time(seconds, state);
}

struct KernelSeconds {
  const Run* run;
  RecentWork* recent;

  template <class T>
  FLOPWISE_INLINE double term(const MeasuredOp<T>& op) const {
    return seconds_of(*run, op, recent);
  }
};

// Time follows from the ops alone, so equal blocks are priced once and multiplied.
class TimeTally : public Measuring<true, false, KernelSeconds> {
 public:
  TimeTally(Storage& storage, const Measures<KernelSeconds>& measures, std::size_t inputs, PassState& state)
      : Measuring(storage, measures, inputs, nullptr), state_(&state), model_inputs_(inputs) {}

  template <class T, class In, class InIds, class Out, class OutIds>
  FLOPWISE_STAGE void record(const T& op, const In& in, const InIds& in_ids, const Out& out, OutIds& out_ids) {
    if (!in_ids.empty()) {
      state_->reading = in_ids[0].number;
      state_->reads_input = in_ids[0].number < model_inputs_;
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
  PassState* state_;
  std::size_t model_inputs_;
};

template <class Model, class... Inputs>
double model_seconds(const Device& device, Model& model, const Inputs&... inputs) {
  Run run = run_on(device);
  return settled_seconds(run, [&]() FLOPWISE_INLINE_LAMBDA {
    RecentWork recent;
    const Measures measures{KernelSeconds{&run, &recent}};
    TimeTally::Storage storage;
    PassState state;
    run.state = &state;
    TimeTally recorder(storage, measures, sizeof...(Inputs), state);
    run_model(recorder, model, inputs...);
    const TimeTally::Mark total = recorder.total();
    return PricedPass{pass_time(total.seconds, state), total};
  });
}

// For a caller that seldom needs it, and must not inline a second copy of the model.
template <class Model, class... Inputs>
[[gnu::noinline]] double model_seconds_apart(const Device& device, Model& model, const Inputs&... inputs) {
  return model_seconds(device, model, inputs...);
}

}  // namespace flopwise::detail::gpu
