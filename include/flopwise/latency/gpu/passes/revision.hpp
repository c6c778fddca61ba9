// What only a whole forward pass shows, and the second pricing that takes it into account.
#pragma once

#include "flopwise/latency/gpu/passes/launcher.hpp"

namespace flopwise::detail::gpu {

// A pass this short leaves in L2 the weights that fit. A longer one pushes them out with its activations.
inline constexpr double short_pass_seconds = 2e-4;

// The time of some ops, with the facts about them that may change it.
struct PassTime {
  double seconds = 0;
  bool launched = false;   // They have a kernel, into which cheap ops can be fused.
  bool quantizes = false;  // Some of their products run in float8 on wider activations.

  FLOPWISE_INLINE constexpr PassTime& operator+=(double more) {
    seconds += more;
    return *this;
  }
  FLOPWISE_INLINE constexpr PassTime& operator+=(const PassTime& more) {
    launched = launched || more.launched;
    quantizes = quantizes || more.quantizes;
    return *this += more.seconds;
  }
  friend constexpr bool operator==(const PassTime&, const PassTime&) = default;
};

constexpr PassTime pass_time(double seconds, const PassState& state) {
  return {seconds, state.launched, state.units > 0};
}

// Whether `revise` leaves a pass as it is, whatever its weights are.
constexpr bool is_settled(const PassTime& time) {
  return time.seconds >= short_pass_seconds && time.launched && !time.quantizes;
}

struct PricedPass {
  PassTime time;
  Cost total;
};

// Whether the pass has to be priced again, under the run as this has changed it.
inline bool revise(Run& run, const PricedPass& pass) {
  if (is_settled(pass.time)) return false;
  const GpuSheet& sheet = run.device->gpu->sheet;
  const double weights = pass.total.weight_bytes.to_double(), caches = pass.total.state_bytes.to_double();
  const bool stays = pass.time.seconds < short_pass_seconds && weights_stay_in_l2(sheet, weights);
  run.has_host = pass.time.launched || run.engine != Execution::fused;
  run.resident = stays && weights > 0;
  run.cache_resident = stays && weights + caches <= sheet.l2_bytes;
  run.quantizes = pass.time.quantizes;
  return !run.has_host || run.resident || run.cache_resident || run.quantizes;
}

// The seconds of the `PricedPass` that `price()` gives under `run`, from a second call if the first revises the run.
// The call is written once, because it may inline a whole model.
template <class Price>
FLOPWISE_INLINE double settled_seconds(Run& run, Price price) {
  for (bool first = true;; first = false) {
    const PricedPass pass = price();
    if (!first || !revise(run, pass)) return pass.time.seconds;
  }
}

}  // namespace flopwise::detail::gpu
