#pragma once
// A scatter plot on logarithmic axes, as one SVG file that needs nothing else.

#include <algorithm>
#include <array>
#include <cmath>
#include <locale>
#include <sstream>
#include <string>
#include <vector>

#include "flopwise/text/escape.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise {

/// A point of a plot. Points of one `series` share a colour; `label` is its tooltip.
struct PlotPoint {
  double x = 0, y = 0;
  std::string series{};
  std::string label{};
};

/// The words around a plot. A unit follows the SI prefix of each tick.
struct PlotTitles {
  std::string title{}, subtitle{};
  std::string x{}, x_unit{};
  std::string y{}, y_unit{};
};

namespace detail::plot {

struct Axis {
  std::string title;
  std::string unit;  // after the SI prefix of each tick
};

/// y = min(slope * x, ceiling)
struct Guide {
  double slope = 1;
  double ceiling = INFINITY;
  bool dashed = false;
};

struct Figure {
  std::string title, subtitle;
  Axis x, y;
  std::vector<PlotPoint> points;
  std::vector<Guide> guides{};
  std::vector<PlotPoint> also_show{};  // corners that must be in view
};

/// Maps values to pixels, by their logarithm.
struct Scale {
  double from = 0, to = 0;  // pixels
  double low = INFINITY, high = -INFINITY;

  void include(double value) {
    low = std::min(low, std::log10(value) - 0.15);
    high = std::max(high, std::log10(value) + 0.15);
  }
  [[nodiscard]] double operator()(double value) const {
    return from + (std::log10(value) - low) / (high - low) * (to - from);
  }
  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    const int stride = 1 + static_cast<int>((high - low) / 8);
    for (auto power = static_cast<int>(std::floor(low)); power <= high; power += stride)
      for (const double digit : {1.0, 2.0, 5.0})
        if (const double at = power + std::log10(digit); at >= low && at <= high && (digit == 1 || high - low < 2.7))
          values.push_back(std::pow(10, at));
    return values;
  }
};

inline constexpr double left = 96, right = 620, top = 68, bottom = 448;

inline bool drawable(const PlotPoint& p) { return p.x > 0 && p.y > 0 && std::isfinite(p.x) && std::isfinite(p.y); }

inline void write_text(std::ostream& out, double x, double y, const char* style, const std::string& text) {
  out << "<text x=\"" << x << "\" y=\"" << y << "\" " << style << '>' << xml_text(text) << "</text>\n";
}

// Lines across a plot at round numbers of bytes, up to `most`. `y` gives the height of each.
template <class Height>
void draw_byte_grid(std::ostream& out, double most, double from, double to, Height y) {
  const double spacing = std::max(1.0, std::exp2(std::ceil(std::log2(most / 8))));
  for (int line = 0; line * spacing <= most; ++line) {
    out << R"(<path stroke="#8b949e" opacity="0.3" d="M)" << from << ' ' << y(line * spacing) << 'H' << to << "\"/>\n";
    write_text(
        out, from - 8, y(line * spacing) + 4, "text-anchor=\"end\"",
        line == 0 ? "0" : in_units(line * spacing, 1024, {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"}));
  }
}

inline void write_axes(std::ostream& out, const Figure& figure, const Scale& x, const Scale& y) {
  for (const double tick : x.ticks()) {
    out << "<path stroke=\"#e3e6ea\" d=\"M" << x(tick) << ' ' << top << 'V' << bottom << "\"/>\n";
    write_text(out, x(tick), bottom + 18, "text-anchor=\"middle\"", with_prefix(tick, figure.x.unit));
  }
  for (const double tick : y.ticks()) {
    out << "<path stroke=\"#e3e6ea\" d=\"M" << left << ' ' << y(tick) << 'H' << right << "\"/>\n";
    write_text(out, left - 8, y(tick) + 4, "text-anchor=\"end\"", with_prefix(tick, figure.y.unit));
  }
  out << "<path fill=\"none\" stroke=\"#8b949e\" d=\"M" << left << ' ' << top << 'V' << bottom << 'H' << right
      << "\"/>\n";
  write_text(out, (left + right) / 2, bottom + 42, R"(text-anchor="middle" font-size="13")", figure.x.title);
  write_text(out, -(top + bottom) / 2, 28, R"svg(text-anchor="middle" font-size="13" transform="rotate(-90)")svg",
             figure.y.title);
}

inline void write_guide(std::ostream& out, const Guide& guide, const Scale& x, const Scale& y) {
  const double first = std::max(std::pow(10, x.low), std::pow(10, y.low) / guide.slope);
  const double last = std::pow(10, x.high);
  const double corner = std::min(last, std::min(guide.ceiling, std::pow(10, y.high)) / guide.slope);
  if (!(first <= corner)) return;
  out << "<path fill=\"none\" stroke=\"#57606a\" " << (guide.dashed ? "stroke-dasharray=\"4 4\" " : "") << "d=\"M"
      << x(first) << ' ' << y(first * guide.slope) << 'L' << x(corner) << ' ' << y(corner * guide.slope);
  if (std::isfinite(guide.ceiling)) out << 'H' << x(last);
  out << "\"/>\n";
}

/// Okabe and Ito's colours, which most colour-blind readers can tell apart.
inline constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

inline const char* series_colour(std::size_t series) { return colours[series % colours.size()]; }

/// A dot; or, once the colours have run out, a ring.
inline void write_marker(std::ostream& out, double x, double y, std::size_t series, const std::string& tooltip) {
  const char* colour = series_colour(series);
  out << "<circle cx=\"" << x << "\" cy=\"" << y << R"(" r="3.5" stroke=")" << colour << "\" fill=\"" << colour
      << "\" fill-opacity=\"" << (series / colours.size() % 2 == 0 ? "0.6" : "0") << "\"><title>" << xml_text(tooltip)
      << "</title></circle>\n";
}

inline void write_points(std::ostream& out, const Figure& figure, const Scale& x, const Scale& y) {
  constexpr std::size_t legend_rows = 19;
  std::vector<std::string> series;
  for (const PlotPoint& point : figure.points) {
    if (!drawable(point)) continue;
    const auto index = static_cast<std::size_t>(std::find(series.begin(), series.end(), point.series) - series.begin());
    if (index == series.size()) series.push_back(point.series);
    write_marker(out, x(point.x), y(point.y), index,
                 (point.label.empty() ? "" : point.label + ": ") + with_prefix(point.x, figure.x.unit) + ", " +
                     with_prefix(point.y, figure.y.unit));
  }
  for (std::size_t i = 0; i < std::min(series.size(), legend_rows); ++i) {
    if (series[i].empty()) continue;
    const double row = top + 8 + 20 * static_cast<double>(i);
    write_marker(out, right + 22, row, i, series[i]);
    write_text(out, right + 34, row + 4, "", series[i]);
  }
}

inline std::string draw(const Figure& figure) {
  Scale x{left, right}, y{bottom, top};
  for (const auto* points : {&figure.points, &figure.also_show})
    for (const PlotPoint& point : *points)
      if (drawable(point)) {
        x.include(point.x);
        y.include(point.y);
      }
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out.precision(4);
  out << R"(<svg xmlns="http://www.w3.org/2000/svg" width="800" height="504" viewBox="0 0 800 504" role="img" )"
      << R"(font-family="system-ui, sans-serif" font-size="12" fill="#24292f">)"
      << "\n<title>" << xml_text(figure.title) << "</title>\n<rect width=\"800\" height=\"504\" fill=\"#fff\"/>\n";
  write_text(out, left, 28, R"(font-size="16" font-weight="600")", figure.title);
  write_text(out, left, 48, "fill=\"#57606a\"", figure.subtitle);
  if (x.low < x.high) {
    write_axes(out, figure, x, y);
    for (const Guide& guide : figure.guides) write_guide(out, guide, x, y);
    write_points(out, figure, x, y);
  } else {
    write_text(out, left, top + 20, "", "Nothing to plot: no point has two values above zero.");
  }
  out << "</svg>\n";
  return out.str();
}

}  // namespace detail::plot

/// Any points on logarithmic axes, as an SVG document. A point with a value that is not above zero is left out.
inline std::string scatter_svg(const std::vector<PlotPoint>& points, const PlotTitles& titles) {
  return detail::plot::draw(
      {titles.title, titles.subtitle, {titles.x, titles.x_unit}, {titles.y, titles.y_unit}, points});
}

}  // namespace flopwise
