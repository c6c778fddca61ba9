#pragma once
// Fits the prices of ops to whole-model times, and sizes the error band on timings that are held out.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "flopwise/eigen/calibration/cross_validation.hpp"
#include "flopwise/latency/fitting/price_fit.hpp"

namespace flopwise::detail::calibration {

struct TimedModels {
  std::vector<latency::TermAmounts> amounts;
  std::vector<double> seconds;
};

// How many deviations a band needs to hold nine new timings in ten, given the errors of held-out ones in deviations.
// A new error is below the k-th of n with the chance k / (n + 1). No band is narrower than a normal distribution's.
inline double band_deviations(std::vector<double> errors) {
  constexpr double normal = 1.645;
  std::sort(errors.begin(), errors.end());
  const std::size_t count = errors.size(), rank = (9 * (count + 1) + 9) / 10;
  // Fewer than nine have no such rank, so the band is widened for those that are missing.
  const double widening = rank > count ? std::sqrt(9 / static_cast<double>(count)) : 1;
  return widening * std::max(normal, errors[std::min(rank, count) - 1]);
}

// The one price of a FLOP that suits the models outside a fold best.
inline double price_of_a_flop(const std::vector<double>& flops, const std::vector<double>& seconds,
                              const std::vector<std::size_t>& folds, std::size_t skipped) {
  std::vector<Observation> observations;
  for (std::size_t i = 0; i < flops.size(); ++i)
    observations.push_back({{{flops[i]}}, {seconds[i]}, flops[i], folds[i]});
  return fit_rates(observations, {}, skipped)[0];
}

// Each model has a fold. Those are numbered from 0, and there are two or more.
inline Calibration fit_by_op(std::string name, const TimedModels& models, const std::vector<std::size_t>& folds) {
  using namespace latency;
  const PricePrior prior(models.amounts);
  const std::size_t count = folds.size(), fold_count = *std::max_element(folds.begin(), folds.end()) + 1;
  std::vector<TimedAmounts> rows;
  std::vector<double> flops(count), baseline(count), errors(count);
  for (std::size_t i = 0; i < count; ++i) {
    rows.push_back({prior.of_the_terms(models.amounts[i]), models.seconds[i]});
    for (auto term = static_cast<std::size_t>(OpAmount::flop); term < pass_term; term += op_amounts)
      flops[i] += models.amounts[i][term];
  }
  Calibration result{{}, {}, {}, models.seconds, std::vector<double>(count)};
  for (std::size_t fold = 0; fold < fold_count; ++fold) {
    std::vector<TimedAmounts> kept;
    for (std::size_t i = 0; i < count; ++i)
      if (folds[i] != fold) kept.push_back(rows[i]);
    const PriceFit fit(prior, std::move(kept));
    const double per_flop = price_of_a_flop(flops, models.seconds, folds, fold);
    for (std::size_t i = 0; i < count; ++i) {
      if (folds[i] != fold) continue;
      baseline[i] = per_flop * flops[i];
      result.predicted[i] = fit.seconds(rows[i].amounts);
      errors[i] = std::abs(std::log(result.predicted[i] / rows[i].seconds)) / fit.deviation(rows[i].amounts);
    }
  }
  const PriceFit fit(prior, std::move(rows));
  result.device = {.name = std::move(name),
                   .method = DeviceMethod::timings,
                   .rates = fit.rates(),
                   .uncertainty = fit.uncertainty(band_deviations(std::move(errors)))};
  result.cross_validated = agreement(result.predicted, result.measured);
  result.flops_alone = agreement(baseline, result.measured);
  return result;
}

}  // namespace flopwise::detail::calibration
