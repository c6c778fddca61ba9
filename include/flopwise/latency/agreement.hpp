#pragma once
// How well one series of times follows another.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "flopwise/core/error.hpp"

namespace flopwise {
namespace detail {

inline void require_pairs(std::span<const double> a, std::span<const double> b) {
  if (a.size() != b.size()) throw Error("the two series differ in length");
}

/// Equal values share the mean of their ranks.
inline std::vector<double> ranks_of(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::sort(sorted.begin(), sorted.end());
  std::vector<double> ranks;
  ranks.reserve(values.size());
  for (const double value : values) {
    const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), value);
    ranks.push_back(static_cast<double>((first - sorted.begin()) + (last - sorted.begin())) / 2);
  }
  return ranks;
}

/// Interpolates between neighbours; NaN of nothing.
inline double quantile_of(std::vector<double> values, double share) {
  if (values.empty()) return std::numeric_limits<double>::quiet_NaN();
  std::sort(values.begin(), values.end());
  const double at = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(at);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], at - static_cast<double>(below));
}

}  // namespace detail

/// Pearson's correlation. NaN if either series is constant.
inline double pearson(std::span<const double> a, std::span<const double> b) {
  detail::require_pairs(a, b);
  const auto count = static_cast<double>(a.size());
  const double mean_a = std::accumulate(a.begin(), a.end(), 0.0) / count;
  const double mean_b = std::accumulate(b.begin(), b.end(), 0.0) / count;
  double ab = 0, aa = 0, bb = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    ab += (a[i] - mean_a) * (b[i] - mean_b);
    aa += (a[i] - mean_a) * (a[i] - mean_a);
    bb += (b[i] - mean_b) * (b[i] - mean_b);
  }
  return aa > 0 && bb > 0 ? ab / std::sqrt(aa * bb) : std::numeric_limits<double>::quiet_NaN();
}

/// Spearman's rank correlation, with ties averaged.
inline double spearman(std::span<const double> a, std::span<const double> b) {
  return pearson(detail::ranks_of(a), detail::ranks_of(b));
}

/// Predictions against measurements. Errors are relative to the measurement: 0.1 is 10%.
struct Agreement {
  std::size_t count = 0;
  double within_10_percent = 0;  ///< the share of predictions
  double median_error = 0;
  double mean_error = 0;
  double worst_error = 0;
  double spearman = 0;
};

/// Compares predicted with measured times, which must be positive.
inline Agreement agreement(std::span<const double> predicted, std::span<const double> measured) {
  detail::require_pairs(predicted, measured);
  if (measured.empty()) throw Error("there are no measurements to compare with");
  std::vector<double> errors;
  for (std::size_t i = 0; i < measured.size(); ++i) {
    if (!(measured[i] > 0)) throw Error("a measured time is not positive");
    errors.push_back(std::abs(predicted[i] - measured[i]) / measured[i]);
  }
  const auto count = static_cast<double>(errors.size());
  const auto close = std::count_if(errors.begin(), errors.end(), [](double error) { return error <= 0.1; });
  return {.count = errors.size(),
          .within_10_percent = static_cast<double>(close) / count,
          .median_error = detail::quantile_of(errors, 0.5),
          .mean_error = std::accumulate(errors.begin(), errors.end(), 0.0) / count,
          .worst_error = *std::max_element(errors.begin(), errors.end()),
          .spearman = spearman(predicted, measured)};
}

}  // namespace flopwise
