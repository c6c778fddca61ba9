#pragma once
// What measured times say beside their counts: rates, correlations, and the distance from a roofline.

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "flopwise/latency/agreement.hpp"
#include "flopwise/latency/device.hpp"
#include "flopwise/latency/measurements.hpp"
#include "flopwise/latency/utilisation.hpp"

namespace flopwise::detail {

// NaN for a time that was too short for the tool's clock.
inline double rate_of(double amount, double seconds) {
  return seconds > 0 ? amount / seconds : std::numeric_limits<double>::quiet_NaN();
}

// A row under its roof.
struct RatedTime : CountedTime {
  double least_seconds = 0;  // of one call, at the roofline
  Resource limit = Resource::compute;

  [[nodiscard]] double flops_per_second() const { return rate_of(flops.to_double(), seconds); }
  [[nodiscard]] double bytes_per_second() const { return rate_of(bytes.to_double(), seconds); }
  [[nodiscard]] double share_of_roof() const { return rate_of(least_seconds, seconds); }
  // What a pass would gain if the row ran at the roofline.
  [[nodiscard]] double lost_seconds() const { return calls * std::max(0.0, seconds - least_seconds); }
};

// Of the time of one call with some amount. Both are NaN for fewer than three rows, which always lie on a line.
struct Coefficients {
  double pearson = std::numeric_limits<double>::quiet_NaN();
  double spearman = std::numeric_limits<double>::quiet_NaN();
};

struct Correlation {
  Measurements measured{};        // Its counted times have become the rows.
  std::vector<RatedTime> rows{};  // the most lost time first
  Device device{};                // without a name if its roofline is the best rates among the rows
  double seconds = 0, counted_seconds = 0;
  double flops = 0, bytes = 0;  // of all rows and their calls
  Coefficients with_flops{}, with_bytes{}, with_roofline{};
};

inline Device best_rates_seen(const std::vector<CountedTime>& rows) {
  Device best;
  for (const CountedTime& row : rows) {
    if (!(row.seconds > 0)) continue;
    best.roofline.peak_flops = std::max(best.roofline.peak_flops, row.flops.to_double() / row.seconds);
    best.roofline.bandwidth = std::max(best.roofline.bandwidth, row.bytes.to_double() / row.seconds);
  }
  return best;
}

inline double peak_of(const CountedTime& row, const Device& device) {
  if (row.tf32 && device.gpu && device.gpu->sheet.tf32 > 0) return device.gpu->sheet.tf32;
  return row.type ? peak_flops_of(device, *row.type) : device.roofline.peak_flops;
}

inline RatedTime under_roof(CountedTime row, const Device& device) {
  const double peak = peak_of(row, device);
  const double compute = peak > 0 ? row.flops.to_double() / peak : 0;
  const double memory = device.roofline.bandwidth > 0 ? row.bytes.to_double() / device.roofline.bandwidth : 0;
  return {std::move(row), std::max(compute, memory), memory > compute ? Resource::memory : Resource::compute};
}

inline Coefficients coefficients(const std::vector<RatedTime>& rows, double (*amount_of)(const RatedTime&)) {
  std::vector<double> amounts, seconds;
  for (const RatedTime& row : rows) {
    amounts.push_back(amount_of(row));
    seconds.push_back(row.seconds);
  }
  return rows.size() < 3 ? Coefficients{} : Coefficients{pearson(amounts, seconds), spearman(amounts, seconds)};
}

inline Correlation correlate(Measurements measured, const std::optional<Device>& device) {
  Correlation found{.device = device ? *device : best_rates_seen(measured.counted),
                    .seconds = measured.seconds(),
                    .counted_seconds = measured.counted_seconds()};
  for (CountedTime& row : std::exchange(measured.counted, {})) {
    found.flops += row.calls * row.flops.to_double();
    found.bytes += row.calls * row.bytes.to_double();
    found.rows.push_back(under_roof(std::move(row), found.device));
  }
  std::ranges::stable_sort(found.rows, {}, [](const RatedTime& row) { return -row.lost_seconds(); });
  found.with_flops = coefficients(found.rows, [](const RatedTime& row) { return row.flops.to_double(); });
  found.with_bytes = coefficients(found.rows, [](const RatedTime& row) { return row.bytes.to_double(); });
  found.with_roofline = coefficients(found.rows, [](const RatedTime& row) { return row.least_seconds; });
  found.measured = std::move(measured);
  return found;
}

}  // namespace flopwise::detail
