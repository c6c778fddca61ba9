#pragma once
// Runs a graph's forward pass on the fast kernels, and times it.

#include "flopwise/eigen/calibration/peaks.hpp"
#include "flopwise/eigen/engine/prepare.hpp"
#include "flopwise/latency/agreement.hpp"
#include "flopwise/latency/latency.hpp"

namespace flopwise {

/// Options of `measure_latency`.
struct TimingOptions {
  double seconds = 1;      ///< repeats go on for this long
  int least_repeats = 5;   ///< and are at least this many
  int warm_up = 1;         ///< passes before those, which are not timed
  double max_bytes = 8e9;  ///< a model that needs more memory is refused
};

/// A measured forward pass. `seconds`, of the whole and of each node, sums each kernel's fastest run: what the pass
/// takes when nothing disturbs it. The distance from there to `median_pass` shows how busy the machine was.
struct Measurement : Latency {
  std::size_t repeats = 0;
  double fastest_pass = 0;
  double median_pass = 0;
  Dim activation_bytes = 0;  ///< the buffer that all activations share
};

/// Times the forward pass in float32 on the calling thread, with made-up inputs and, unless the graph has its own,
/// weights. Pass `fast_kernels()`, and as `Custom` any op types of your own.
template <class... Custom>
Measurement measure_latency(const Graph& graph, const FastKernels& kernels, const TimingOptions& options = {}) {
  using namespace detail::cpu;
  using namespace detail::cpu::engine;
  constexpr std::size_t most_repeats = 100'000;
  const Pass pass = prepare_pass<Custom...>(graph, kernels, options.max_bytes);
  for (int i = 0; i < options.warm_up; ++i) Laps{}.add(pass);
  Laps laps;
  const double end = wall_seconds() + options.seconds;
  do {
    laps.add(pass);
  } while (std::ssize(laps.passes) < options.least_repeats ||
           (wall_seconds() < end && laps.passes.size() < most_repeats));

  Measurement result{blank_latency(pass.plan()), laps.passes.size(), detail::quantile_of(laps.passes, 0),
                     detail::quantile_of(laps.passes, 0.5), pass.arena_bytes()};
  // The body of a loop runs once here, and stands for all its turns.
  for (std::size_t i = 0; i < laps.fastest.size(); ++i) {
    const Layer& layer = pass.plan().layer(pass.plan().steps[i]);
    result.nodes[layer.node].seconds += layer.runs * laps.fastest[i];
    result.seconds += layer.runs * laps.fastest[i];
  }
  const double further_turns = result.seconds - laps.seconds();
  result.fastest_pass += further_turns;
  result.median_pass += further_turns;
  return result;
}

}  // namespace flopwise
