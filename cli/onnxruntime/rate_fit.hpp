// Fits rates, never negative, to the times of probes. A probe has few of the many terms, so the equations are sparse.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace flopwise::cli::ort {

struct TimedWork {
  std::vector<double> amounts;
  double seconds = 0;
  double trust = 1;  ///< Its weight in the fit.
};

/// Errors are relative, and those beyond 5% count in proportion instead of squared (Huber). The method is coordinate
/// descent, which needs no scaling of the terms and does not mind if some are collinear.
inline std::vector<double> fit_rates(std::span<const TimedWork> timings) {
  constexpr double outlier = 0.05, timer_floor = 2e-5;
  constexpr int reweightings = 6, sweeps = 150;
  struct Entry {
    std::size_t row;
    double amount;
  };
  std::vector<std::vector<Entry>> columns(timings[0].amounts.size());
  std::vector<double> errors, weights, rates(columns.size());
  for (const TimedWork& timing : timings) {
    const double scale = timing.seconds + timer_floor;
    for (std::size_t term = 0; term < columns.size(); ++term)
      if (timing.amounts[term] != 0 && timing.trust > 0)
        columns[term].push_back({errors.size(), timing.amounts[term] / scale});
    errors.push_back(timing.seconds / scale);
    weights.push_back(timing.trust);
  }
  const auto improve = [&](std::span<const Entry> column, double& rate) {
    double slope = 0, curvature = 0, *const error = errors.data();
    const double* const weight = weights.data();
    const Entry *const first = column.data(), *const end = first + column.size();
    for (const Entry* entry = first; entry != end; ++entry) {
      slope += weight[entry->row] * entry->amount * error[entry->row];
      curvature += weight[entry->row] * entry->amount * entry->amount;
    }
    const double step = curvature > 0 ? std::max(slope / curvature, -rate) : 0;
    rate += step;
    for (const Entry* entry = first; entry != end; ++entry) error[entry->row] -= step * entry->amount;
  };
  for (int round = 0; round < reweightings; ++round) {
    for (int sweep = 0; sweep < sweeps; ++sweep)
      for (std::size_t term = 0; term < columns.size(); ++term) improve(columns[term], rates[term]);
    for (std::size_t row = 0; row < timings.size(); ++row)
      weights[row] = timings[row].trust * outlier / std::max(outlier, std::abs(errors[row]));
  }
  return rates;
}

}  // namespace flopwise::cli::ort
