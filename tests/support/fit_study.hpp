// Fits devices to a few of the published timings, and scores them on others.
#pragma once

#include <cmath>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "flopwise/eigen/fit.hpp"
#include "support/timed_spaces.hpp"

namespace support::timed {

using Rows = std::vector<std::size_t>;

/// `count` different numbers below `total`, the same with every standard library.
inline Rows draw_rows(std::mt19937& random, std::size_t count, std::size_t total) {
  Rows rows(total);
  std::iota(rows.begin(), rows.end(), std::size_t{0});
  for (std::size_t i = 0; i < count; ++i) std::swap(rows[i], rows[i + random() % (total - i)]);
  rows.resize(count);
  return rows;
}

/// The mean of some fits' scores.
struct Scores {
  double count = 0, spearman = 0, within_10_percent = 0;
  double covered = 0;    ///< the share of the times that are in their band
  double log_width = 0;  ///< the median logarithm of a band's top over its prediction

  void add(const Scores& more) {
    count += more.count;
    for (const auto field : {&Scores::spearman, &Scores::within_10_percent, &Scores::covered, &Scores::log_width})
      this->*field += (more.*field - this->*field) * more.count / count;
  }
};

/// Some networks of a table. Each is counted once, as `DeviceFit::add` and `predict` count it.
class Sample {
 public:
  Sample(const Table& table, Rows rows, Spelling spelling = {}) : table_(table), rows_(std::move(rows)) {
    for (const std::size_t row : rows_) amounts_.push_back(detail::latency::terms_of(table.graph(row, spelling)));
  }

  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] double seconds(std::size_t column, std::size_t member) const {
    return table_.seconds[column][rows_[member]];
  }

  /// What `DeviceFit` gives for these members.
  [[nodiscard]] Device fit(std::size_t column, std::span<const std::size_t> members) const {
    detail::calibration::TimedModels models;
    Rows folds;
    for (const std::size_t member : members) {
      models.amounts.push_back(amounts_[member]);
      models.seconds.push_back(seconds(column, member));
      folds.push_back(folds.size() % 10);
    }
    return detail::calibration::fit_by_op("fitted on timings", models, folds).device;
  }

  [[nodiscard]] detail::latency::TermSeconds predict(std::size_t member, const Device& device) const {
    return {amounts_[member], device};
  }

  [[nodiscard]] Scores score(const Device& device, std::size_t column, std::span<const std::size_t> members) const {
    std::vector<double> predicted, measured, widths;
    double covered = 0;
    for (const std::size_t member : members) {
      const auto time = predict(member, device);
      const ErrorBand band = time.band();
      predicted.push_back(time.total());
      measured.push_back(seconds(column, member));
      widths.push_back(std::log(band.high / time.total()));
      covered += band.holds(measured.back()) ? 1 : 0;
    }
    const Agreement found = agreement(predicted, measured);
    return {1, found.spearman, found.within_10_percent, covered / static_cast<double>(members.size()),
            detail::quantile_of(widths, 0.5)};
  }

  /// The rates of `fit`, without the ten further fits that size its band.
  [[nodiscard]] std::vector<double> rates(std::size_t column, std::span<const std::size_t> timed) const {
    std::vector<detail::latency::TermAmounts> models;
    for (const std::size_t member : timed) models.push_back(amounts_[member]);
    const detail::latency::PricePrior prior(models);
    std::vector<detail::latency::TimedAmounts> rows;
    for (const std::size_t member : timed)
      rows.push_back({prior.of_the_terms(amounts_[member]), seconds(column, member)});
    return detail::latency::PriceFit(prior, std::move(rows)).rates();
  }

  /// The scores of those rates, which have no band.
  [[nodiscard]] Scores score_prices(std::size_t column, std::span<const std::size_t> timed,
                                    std::span<const std::size_t> held_out) const {
    const std::vector<double> prices = rates(column, timed);
    std::vector<double> predicted, measured;
    for (const std::size_t member : held_out) {
      predicted.push_back(detail::latency::dot_of(amounts_[member].data(), prices.data(), prices.size()));
      measured.push_back(seconds(column, member));
    }
    const Agreement found = agreement(predicted, measured);
    return {1, found.spearman, found.within_10_percent};
  }

  /// Fits on `timings` random members and scores on `held_out` others, `draws` times.
  [[nodiscard]] Scores study(std::size_t column, std::size_t timings, std::size_t held_out, int draws,
                             std::mt19937& random) const {
    Scores mean;
    for (int draw = 0; draw < draws; ++draw) {
      const Rows members = draw_rows(random, timings + held_out, size());
      mean.add(score(fit(column, std::span(members).first(timings)), column, std::span(members).last(held_out)));
    }
    return mean;
  }

 private:
  const Table& table_;
  Rows rows_;
  std::vector<detail::latency::TermAmounts> amounts_;
};

}  // namespace support::timed
