#pragma once
// Fits rates to observed times, and tests the fit on what it did not see.

#include <numeric>
#include "flopwise/eigen/calibration/least_squares.hpp"
#include "flopwise/latency/agreement.hpp"
#include "flopwise/latency/device.hpp"

namespace flopwise {

/// A fitted device, and how well it predicts networks that were left out of the fit.
struct Calibration {
  Device device;
  Agreement cross_validated;
  Agreement flops_alone;                    ///< the same test for the best constant FLOP/s
  std::vector<double> measured, predicted;  ///< seconds of each network, predicted by a fit that did not see it
  double median_over_fastest = 1;           ///< of a typical network's whole passes; above 1 on a busy machine
};

namespace detail::calibration {

/// One network's times and the work behind each, a row of terms for each time.
struct Observation {
  std::vector<std::vector<double>> work;
  std::vector<double> seconds;
  double flops = 0;
  std::size_t fold = 0;
};

struct FitRule {
  double floor = 0;  // errors are relative to the time plus this, so that tiny steps do not rule the fit
  double ridge = 0;
};

inline std::vector<double> fit_rates(const std::vector<Observation>& observations, FitRule rule, std::size_t skipped) {
  TimeEquations equations(observations[0].work[0].size());
  for (const Observation& seen : observations)
    for (std::size_t i = 0; seen.fold != skipped && i < seen.seconds.size(); ++i)
      equations.add(seen.work[i], seen.seconds[i], seen.seconds[i] + rule.floor);
  constexpr double outlier = 0.1;
  return equations.solve(outlier, rule.ridge);
}

/// Needs observations in two folds or more, numbered from 0.
inline Calibration cross_validate(Device device, const std::vector<Observation>& observations, FitRule rule) {
  std::vector<Observation> by_flops;
  std::size_t folds = 0;
  Calibration result;
  for (const Observation& seen : observations) {
    result.measured.push_back(std::accumulate(seen.seconds.begin(), seen.seconds.end(), 0.0));
    by_flops.push_back({{{seen.flops}}, {result.measured.back()}, seen.flops, seen.fold});
    folds = std::max(folds, seen.fold + 1);
  }
  result.predicted.resize(observations.size());
  std::vector<double> baseline(observations.size());
  for (std::size_t fold = 0; fold < folds; ++fold) {
    const std::vector<double> rates = fit_rates(observations, rule, fold);
    const double per_flop = fit_rates(by_flops, {}, fold)[0];
    for (std::size_t i = 0; i < observations.size(); ++i) {
      if (observations[i].fold != fold) continue;
      baseline[i] = per_flop * observations[i].flops;
      for (const std::vector<double>& row : observations[i].work)
        result.predicted[i] += std::inner_product(row.begin(), row.end(), rates.begin(), 0.0);
    }
  }
  device.rates = fit_rates(observations, rule, folds);  // no observation is in this fold
  result.device = std::move(device);
  result.cross_validated = agreement(result.predicted, result.measured);
  result.flops_alone = agreement(baseline, result.measured);
  return result;
}

}  // namespace detail::calibration
}  // namespace flopwise
