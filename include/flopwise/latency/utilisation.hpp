#pragma once
// What a measured time says about a kernel.

#include <string>
#include <string_view>

#include "flopwise/latency/device.hpp"

namespace flopwise {

/// The side of the roofline that a kernel is on.
enum class Resource { compute, memory };

/// "compute" or "memory".
constexpr std::string_view to_string(Resource resource) { return resource == Resource::compute ? "compute" : "memory"; }

/// Achieved rates, and how they compare with a device's.
struct Utilisation {
  double flops_per_second = 0;
  double bytes_per_second = 0;
  double intensity = 0;  ///< FLOPs for each byte read or written; 0 if there are no bytes
  double share_of_peak = 0;
  double share_of_bandwidth = 0;  ///< above 1 when caches serve some of the bytes
  Resource limit = Resource::compute;
};

/// Turns a cost, the time that it took and a device into rates, shares of peak and the limiting resource.
constexpr Utilisation utilisation(const Cost& cost, double seconds, const Roofline& device) {
  detail::require_usable(device);
  detail::require_positive(seconds, "a measured time must be a number above zero");
  const double flops = cost.flops().to_double(), bytes = detail::bytes_moved(cost);
  const double compute = flops / seconds / device.peak_flops, memory = bytes / seconds / device.bandwidth;
  return {flops / seconds, bytes / seconds, bytes > 0 ? flops / bytes : 0,
          compute,         memory,          memory > compute ? Resource::memory : Resource::compute};
}

namespace detail {

// The counters that `flopwise correlate` reads.
inline constexpr const char* flops_counter = "FLOPs/iter";
inline constexpr const char* bytes_counter = "bytes/iter";

// Google Benchmark sums a counter over the threads, and then multiplies a rate by the iterations of them all. So one
// thread speaks for all, which is also right for a caller who sets counters on the first thread alone.
template <class State>
bool is_first_thread(const State& state) {
  if constexpr (requires { state.thread_index(); }) return state.thread_index() == 0;
  if constexpr (requires { state.thread_index == 0; }) return state.thread_index == 0;  // before version 1.6
  return true;
}

}  // namespace detail

/// Puts `FLOP/s`, `bytes/s`, `intensity` and the counts `FLOPs/iter` and `bytes/iter` on a Google Benchmark whose every
/// iteration, on every thread, does the work of `cost`. Call it on all threads or on the first. The rates are by the
/// same clock as the library's `items_per_second`.
/// `State` is `benchmark::State`; as a template, this header does not depend on that library.
template <class State>
void add_counters(State& state, const Cost& cost) {
  using Counter = typename decltype(state.counters)::mapped_type;
  if (!detail::is_first_thread(state)) return;
  const double flops = cost.flops().to_double(), bytes = detail::bytes_moved(cost);
  state.counters["FLOP/s"] = Counter(flops, Counter::kIsIterationInvariantRate);
  state.counters["bytes/s"] = Counter(bytes, Counter::kIsIterationInvariantRate);
  state.counters["intensity"] = Counter(bytes > 0 ? flops / bytes : 0);
  state.counters[detail::flops_counter] = Counter(flops);
  state.counters[detail::bytes_counter] = Counter(bytes);
}

/// The same, with `share_of_peak` and a label that names the limiting resource.
/// Google Benchmark prints the share with "/s" after it, as it does every counter that it divides by the time.
template <class State>
void add_counters(State& state, const Cost& cost, const Roofline& device) {
  using Counter = typename decltype(state.counters)::mapped_type;
  add_counters(state, cost);
  const Utilisation in_one_second = utilisation(cost, 1, device);
  if (!detail::is_first_thread(state)) return;
  state.counters["share_of_peak"] = Counter(in_one_second.share_of_peak, Counter::kIsIterationInvariantRate);
  state.SetLabel(std::string(to_string(in_one_second.limit)) + "-bound");
}

}  // namespace flopwise
