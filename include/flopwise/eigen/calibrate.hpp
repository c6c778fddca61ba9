#pragma once
// Measures this machine: times the fast kernels in random networks, and fits a price to each kind of work.

#include <algorithm>
#include <functional>
#include <vector>

#include "flopwise/eigen/calibration/cross_validation.hpp"
#include "flopwise/eigen/calibration/peaks.hpp"
#include "flopwise/eigen/calibration/probes.hpp"
#include "flopwise/eigen/engine/prepare.hpp"

namespace flopwise {

/// Options of `calibrate`.
struct CalibrationOptions {
  double seconds = 45;                     ///< wall-clock time to spend measuring; less gives a rougher profile
  std::function<void(double)> progress{};  ///< called often with the share that is done, and last with 1
};

namespace detail::calibration {

using Visits = std::vector<cpu::engine::Laps>;

/// Each step's lower quartile over the visits. A disturbed visit is slower than that. The very fastest caught the
/// processor at its best moment of the whole calibration, which the one second of a measurement seldom does.
inline std::vector<double> calm_seconds(const Visits& visits) {
  std::vector<double> seconds;
  for (std::size_t step = 0; step < visits[0].fastest.size(); ++step) {
    std::vector<double> times;
    for (const cpu::engine::Laps& visit : visits) times.push_back(visit.fastest[step]);
    seconds.push_back(quantile_of(times, 0.25));
  }
  return seconds;
}

inline double median_over_fastest(const Visits& visits) {
  std::vector<double> passes;
  for (const cpu::engine::Laps& visit : visits) passes.insert(passes.end(), visit.passes.begin(), visit.passes.end());
  return quantile_of(passes, 0.5) / std::max(quantile_of(passes, 0), 1e-9);
}

inline Observation observe(const cpu::Plan& plan, VectorUnit unit, const Visits& visits, std::size_t fold) {
  Observation seen{std::vector(plan.steps.size(), std::vector<double>(cpu::kernel_terms)), calm_seconds(visits), 0,
                   fold};
  cpu::KernelWork(plan, unit, [&](std::size_t step, cpu::Term term, double amount) {
    seen.work[step][static_cast<std::size_t>(term)] += amount;
  }).count();
  for (const cpu::Layer& layer : plan.outline.layers) seen.flops += layer.flops;
  return seen;
}

}  // namespace detail::calibration

/// Measures one thread of this machine running `kernels`, for `predict`. A template only so that the kernels
/// are compiled where it is called: leave `Custom` empty.
template <class... Custom>
Calibration calibrate(const FastKernels& kernels, const CalibrationOptions& options = {}) {
  using namespace detail::calibration;
  using namespace detail::cpu;
  using namespace detail::cpu::engine;
  detail::require_positive(options.seconds, "the time for calibration must be a number above zero");
  // Each network is visited in every round, so a disturbance of some seconds spoils only one of its visits.
  constexpr double rounds = 7, full_budget = 45, full_speed = 5e10;
  constexpr std::size_t fewest_networks = 12, folds = 4;
  constexpr int passes = 3;
  const double start = wall_seconds();
  const auto done = [&] { return (wall_seconds() - start) / options.seconds; };
  const double haste = std::min(1.0, 3 * options.seconds / full_budget);
  const Roofline roofline = measure_roofline(kernels, std::min(1.0, options.seconds));
  const double scale = std::clamp(haste * std::min(1.0, roofline.peak_flops / full_speed), 0.002, 1.0);

  std::vector<Graph> networks;
  std::vector<Visits> visits;
  FloatPool memory;  // reused, or a quarter of the time would go on fresh pages
  const auto visit = [&](std::size_t index) {
    Pass pass = prepare_pass<Custom...>(networks[index], kernels, INFINITY, std::move(memory));
    Laps& laps = visits[index].emplace_back();
    for (int i = 0; i < passes; ++i) laps.add(pass);
    memory = std::move(pass).recycle();
    if (options.progress) options.progress(std::min(done(), 0.99));
  };
  while (networks.size() < fewest_networks || done() < 1 / rounds) {
    networks.push_back(probe_network(static_cast<std::uint32_t>(networks.size()), scale));
    visits.emplace_back();
    visit(networks.size() - 1);
  }
  for (std::size_t turn = 0; done() < 1; ++turn) visit(turn % networks.size());

  std::vector<Observation> observations;
  for (std::size_t i = 0; i < networks.size(); ++i)  // five in a row share a fold, so that each has every size
    observations.push_back(observe(Planner::make(outline_of(networks[i])), kernels.unit, visits[i], i / 5 % folds));
  Calibration result = cross_validate(
      {std::string("flopwise ") + kernels.name + " kernels, one thread", roofline, DeviceMethod::kernels, kernels.unit},
      observations, {.floor = 2e-5});
  std::vector<double> ratios;
  for (const Visits& timed : visits) ratios.push_back(median_over_fastest(timed));
  result.median_over_fastest = detail::quantile_of(ratios, 0.5);
  if (options.progress) options.progress(1);
  return result;
}

}  // namespace flopwise
