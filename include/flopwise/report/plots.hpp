#pragma once
// Three pictures of time. Each is the text of an SVG file that needs nothing else. Axes are logarithmic, so a point
// with a zero in it is left out.

#include "flopwise/latency/agreement.hpp"
#include "flopwise/latency/device.hpp"
#include "flopwise/report/scatter.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise {
namespace detail::plot {

inline std::string correlation_text(double value) {
  return std::isfinite(value) ? with_decimals(value, 3) : "undefined";
}

inline std::pair<std::vector<double>, std::vector<double>> coordinates(const std::vector<PlotPoint>& points) {
  std::vector<double> x, y;
  for (const PlotPoint& point : points) {
    if (!drawable(point)) continue;
    x.push_back(point.x);
    y.push_back(point.y);
  }
  return {x, y};
}

}  // namespace detail::plot

/// Points are (FLOPs, seconds). The line is the median rate, and the subtitle gives the correlations.
inline std::string flops_time_svg(const std::vector<PlotPoint>& points,
                                  const std::string& title = "FLOPs against time") {
  using namespace detail::plot;
  Figure figure{title, "", {"FLOPs", ""}, {"Time", "s"}, points};
  const auto [flops, seconds] = coordinates(points);
  std::vector<double> slopes;
  for (std::size_t i = 0; i < flops.size(); ++i) slopes.push_back(seconds[i] / flops[i]);
  if (slopes.size() > 1) {
    figure.guides = {{.slope = detail::quantile_of(slopes, 0.5), .dashed = true}};
    figure.subtitle = "Pearson " + correlation_text(pearson(flops, seconds)) + ", Spearman " +
                      correlation_text(spearman(flops, seconds)) + ". The line is the median rate, " +
                      detail::with_prefix(1 / figure.guides[0].slope, "FLOP/s") + ".";
  }
  return draw(figure);
}

/// Points are (measured seconds, predicted seconds). The dashed lines are 10% off.
inline std::string predicted_measured_svg(const std::vector<PlotPoint>& points,
                                          const std::string& title = "Predicted against measured time") {
  using namespace detail::plot;
  Figure figure{title, "", {"Measured", "s"}, {"Predicted", "s"}, points};
  figure.guides = {{.slope = 1}, {.slope = 0.9, .dashed = true}, {.slope = 1.1, .dashed = true}};
  for (const PlotPoint& point : points) figure.also_show.push_back({point.y, point.x});
  if (const auto [measured, predicted] = coordinates(points); !measured.empty()) {
    const Agreement found = agreement(predicted, measured);
    figure.subtitle = detail::with_decimals(100 * found.within_10_percent, 0) + "% of " + std::to_string(found.count) +
                      " within 10% (dashed). Median error " + detail::with_decimals(100 * found.median_error, 1) +
                      "%, Spearman " + correlation_text(found.spearman) + ".";
  }
  return draw(figure);
}

/// Points are (FLOPs per byte, FLOP/s), under the device's roof.
inline std::string roofline_svg(const std::vector<PlotPoint>& points, const Roofline& device,
                                const std::string& title = "Roofline") {
  using namespace detail::plot;
  detail::require_usable(device);
  const double ridge = device.peak_flops / device.bandwidth;
  return draw({title,
               "Peak " + detail::with_prefix(device.peak_flops, "FLOP/s") + ", memory " +
                   detail::with_prefix(device.bandwidth, "B/s") + ". A point above the slope was served by a cache.",
               {"Intensity (FLOPs per byte)", ""},
               {"Achieved FLOP/s", ""},
               points,
               {{device.bandwidth, device.peak_flops}},
               {{ridge / 4, device.peak_flops / 4}, {ridge * 4, device.peak_flops}}});
}

}  // namespace flopwise
