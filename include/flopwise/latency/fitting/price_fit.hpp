#pragma once
// The likeliest prices, given some timings and the prior. It works on logarithms: of prices, so that none is negative
// or zero, and of times, so that errors are relative.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "flopwise/latency/agreement.hpp"
#include "flopwise/latency/fitted_prediction.hpp"
#include "flopwise/latency/fitting/price_prior.hpp"

namespace flopwise::detail::latency {

struct TimedAmounts {
  std::vector<double> amounts;  // of the prior's terms
  double seconds = 0;
};

// Errors follow Student's t, so that a disturbed timing counts for little. Gauss-Newton steps alternate with estimates
// of the errors' scale. The curvature at the end says how well the prices are known.
class PriceFit {
 public:
  // The prior must outlive the fit.
  PriceFit(const PricePrior& prior, std::vector<TimedAmounts> rows)
      : prior_(prior), rows_(std::move(rows)), shifts_(prior.terms.size()), trust_(rows_.size(), 1) {
    log_speed_ = quantile_of(errors_at(prices_at(shifts_)), 0.5);
    prices_ = prices_at(shifts_);
    errors_ = errors_at(prices_);
    constexpr int most_steps = 20;
    constexpr double settled = 0.03;
    for (int steps = 0; steps < most_steps; ++steps) {
      const double moved = step();
      const double variance = std::exchange(variance_, estimate_variance());
      for (std::size_t i = 0; i < rows_.size(); ++i)
        trust_[i] = (tails + 1) / (tails + errors_[i] * errors_[i] / variance_);
      if (moved < settled && std::abs(std::log(variance_ / variance)) < settled) break;
    }
  }

  [[nodiscard]] double seconds(const std::vector<double>& amounts) const {
    return dot_of(amounts.data(), prices_.data(), prices_.size());
  }

  // The scale of the error in the logarithm of `seconds(amounts)`.
  [[nodiscard]] double deviation(const std::vector<double>& amounts) const {
    return std::sqrt(variance_ + spread_of(spread_.values, shares_at(amounts, prices_)));
  }

  // Of all terms. One that was not timed has its likeliest price, given the others.
  [[nodiscard]] std::vector<double> rates() const {
    const std::vector<double> pull = prior_.root.squared_times(shifts_);
    std::vector<double> all(op_terms);
    for (std::size_t term = 0; term < op_terms; ++term) {
      double shift = log_speed_;
      for (std::size_t i = 0; i < pull.size(); ++i) shift += price_covariance(term, prior_.terms[i]) * pull[i];
      all[term] = usual_price(term) * std::exp(shift);
    }
    return all;
  }

  // For a band of that many deviations either way.
  [[nodiscard]] FitUncertainty uncertainty(double deviations) const {
    FitUncertainty known{deviations * std::sqrt(variance_), rows_[0].seconds, 0, prior_.terms, spread_.values};
    for (const TimedAmounts& row : rows_) {
      known.fastest = std::min(known.fastest, row.seconds);
      known.slowest = std::max(known.slowest, row.seconds);
    }
    // Five decimals keep the device file small.
    for (double& value : known.spread) value = std::round(deviations * value * 1e5) / 1e5;
    return known;
  }

 private:
  static constexpr double tails = 3;  // degrees of freedom

  [[nodiscard]] std::vector<double> prices_at(std::vector<double> shifts) const {
    for (std::size_t i = 0; i < shifts.size(); ++i) shifts[i] = prior_.usual[i] * std::exp(log_speed_ + shifts[i]);
    return shifts;
  }

  [[nodiscard]] std::vector<double> errors_at(const std::vector<double>& prices) const {
    std::vector<double> errors;
    errors.reserve(rows_.size());
    for (const TimedAmounts& row : rows_)
      errors.push_back(std::log(row.seconds / dot_of(row.amounts.data(), prices.data(), prices.size())));
    return errors;
  }

  [[nodiscard]] double squared_sum(const std::vector<double>& errors) const {
    double sum = 0;
    for (std::size_t i = 0; i < errors.size(); ++i) sum += trust_[i] * errors[i] * errors[i];
    return sum;
  }

  [[nodiscard]] double loss(const std::vector<double>& shifts, const std::vector<double>& errors) const {
    return squared_sum(errors) / variance_ + spread_of(prior_.root.values, shifts);
  }

  // Gives the length of the step, in deviations of the prices.
  double step() {
    const std::size_t count = shifts_.size();
    LowerTriangle curvature = prior_.precision;
    std::vector<double> slope = prior_.root.squared_times(shifts_);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const std::vector<double> shares = shares_at(rows_[i].amounts, prices_);
      curvature.add_square(shares.data(), trust_[i] / variance_, count);
      add_multiple(slope.data(), -errors_[i] * trust_[i] / variance_, shares.data(), count);
    }
    spread_ = curvature.inverse_root();
    const std::vector<double> direction = spread_.squared_times(slope);
    const double before = loss(shifts_, errors_);
    constexpr int halvings = 10;
    for (int tries = 0; tries < halvings; ++tries) {
      const double length = std::ldexp(1, -tries);
      std::vector<double> shifts = shifts_;
      add_multiple(shifts.data(), -length, direction.data(), count);
      std::vector<double> prices = prices_at(shifts), errors = errors_at(prices);
      if (!(loss(shifts, errors) <= before)) continue;
      shifts_ = std::move(shifts);
      prices_ = std::move(prices);
      errors_ = std::move(errors);
      return length * std::sqrt(std::abs(dot_of(direction.data(), slope.data(), count)));
    }
    return 0;
  }

  // The prices use up some of the timings. Two imagined errors of 2% keep a perfect fit from claiming certainty.
  [[nodiscard]] double estimate_variance() const {
    constexpr double imagined = 2, imagined_error = 0.02;
    double used = 0;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const std::vector<double> error = spread_.times(shares_at(rows_[i].amounts, prices_));
      used += std::min(1.0, trust_[i] / variance_ * dot_of(error.data(), error.data(), error.size()));
    }
    return (squared_sum(errors_) + imagined * imagined_error * imagined_error) /
           (static_cast<double>(rows_.size()) - used + imagined);
  }

  const PricePrior& prior_;
  std::vector<TimedAmounts> rows_;
  double log_speed_ = 0;        // of the usual prices
  std::vector<double> shifts_;  // of the prices' logarithms from there
  std::vector<double> prices_, errors_, trust_;
  double variance_ = 0.01;
  LowerTriangle spread_;  // R'R is the covariance of the shifts
};

}  // namespace flopwise::detail::latency
