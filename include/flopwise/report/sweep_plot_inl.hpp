// The definition of `draw_sweep`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <locale>
#include <map>
#include <ostream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/report/scatter.hpp"
#include "flopwise/report/sweep_report.hpp"
#include "flopwise/report/sweep_report_inl.hpp"

namespace flopwise::detail::plot {

// Maps values to pixels: by their logarithm if they span a wide range above zero, and otherwise evenly from zero.
class Ruler {
 public:
  Ruler(const std::vector<double>& values, double from, double to, bool may_be_logarithmic) : logarithms_{from, to} {
    const auto [least, most] = std::minmax_element(values.begin(), values.end());
    logarithmic_ = may_be_logarithmic && *least > 0 && *most >= 8 * *least;
    end_ = std::max(*most, 1.0) * 1.06;
    if (logarithmic_)
      for (const double value : {*least, *most}) logarithms_.include(value);
  }

  [[nodiscard]] bool logarithmic() const { return logarithmic_; }
  [[nodiscard]] const char* remark() const { return logarithmic_ ? " (log scale)" : ""; }

  [[nodiscard]] double operator()(double value) const {
    return logarithmic_ ? logarithms_(value) : logarithms_.from + value / end_ * (logarithms_.to - logarithms_.from);
  }

  [[nodiscard]] std::vector<double> ticks() const {
    if (logarithmic_) return logarithms_.ticks();
    const double decade = std::pow(10, std::floor(std::log10(end_)));
    const double step = std::max(1.0, end_ > 6 * decade ? 2 * decade : end_ > 3 * decade ? decade : decade / 2);
    std::vector<double> values;
    for (int i = 0; i * step <= end_; ++i) values.push_back(i * step);
    return values;
  }

 private:
  Scale logarithms_;
  bool logarithmic_ = false;
  double end_ = 1;
};

// The points that differ only along the horizontal axis, from left to right.
struct SweepLine {
  std::string label;
  std::vector<const SweepPoint*> points{};
};

inline std::vector<SweepLine> sweep_lines(const Sweep& sweep, std::size_t across) {
  std::vector<SweepLine> lines;
  std::map<std::string, std::size_t> positions;
  for (const SweepPoint& point : sweep.points) {
    std::string label;
    for (std::size_t i = 0; i < sweep.axes.size(); ++i)
      if (i != across) label += (label.empty() ? "" : " ") + sweep.axes[i].name + '=' + std::to_string(point.sizes[i]);
    const auto [entry, added] = positions.try_emplace(label, lines.size());
    if (added) lines.push_back({label});
    lines[entry->second].points.push_back(&point);
  }
  for (SweepLine& line : lines)
    std::stable_sort(line.points.begin(), line.points.end(),
                     [&](const SweepPoint* a, const SweepPoint* b) { return a->sizes[across] < b->sizes[across]; });
  return lines;
}

class SweepPlot {
 public:
  SweepPlot(std::ostream& out, const Sweep& sweep) : out_(out), sweep_(sweep) {
    for (std::size_t i = 0; i < sweep.axes.size(); ++i)
      if (sweep.axes[i].sizes.size() >= sweep.axes[across_].sizes.size()) across_ = i;
    lines_ = sweep_lines(sweep, across_);
  }

  void write() {
    std::vector<SweepColumn> panels{{"flops", "FLOPs"}, {"peak_activation_bytes", "Peak activations", true}};
    if (is_ever_above_zero(sweep_, "state_bytes")) panels.push_back(state_column(sweep_));
    if (is_ever_above_zero(sweep_, "step_flops"))
      panels = {{"step_flops", "Step FLOPs"}, {"memory_bytes", "Total memory", true}};
    const std::vector<std::string> remarks = sweep_remarks(sweep_);
    const double panels_end = panel_width * static_cast<double>(panels.size());
    const double width = panels_end + (lines_.size() > 1 ? 200 : 20);
    const double height = panel_bottom + 60 + 18 * static_cast<double>(remarks.size());
    out_ << R"(<svg xmlns="http://www.w3.org/2000/svg" width=")" << width << "\" height=\"" << height
         << "\" viewBox=\"0 0 " << width << ' ' << height
         << R"(" role="img" font-family="system-ui, sans-serif" font-size="12" fill="#24292f">)"
         << "\n<title>" << xml_text(sweep_.model) << "</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n";
    write_text(out_, margin, 28, R"(font-size="16" font-weight="600")", sweep_.model);
    write_text(out_, margin, 48, grey, sweep_basis(sweep_));
    for (std::size_t i = 0; i < panels.size(); ++i) write_panel(panels[i], panel_width * static_cast<double>(i));
    if (lines_.size() > 1) write_legend(panels_end + 12);
    const auto letters = static_cast<std::size_t>((width - margin) / 6.6);
    for (std::size_t i = 0; i < remarks.size(); ++i)
      write_text(out_, margin, panel_bottom + 66 + 18 * static_cast<double>(i), grey, abridged(remarks[i], letters));
    out_ << "</svg>\n";
  }

 private:
  static constexpr double panel_width = 400, margin = 72, panel_top = 92, panel_bottom = 372;
  static constexpr const char* grey = "fill=\"#57606a\"";

  [[nodiscard]] double size_of(const SweepPoint& point) const { return static_cast<double>(point.sizes[across_]); }

  void write_panel(const SweepColumn& total, double start) {
    const auto value_of = [&](const SweepPoint& point) { return sweep_figure(point, total.key).value.to_double(); };
    std::vector<double> sizes, values;
    for (const SweepPoint& point : sweep_.points) {
      sizes.push_back(size_of(point));
      values.push_back(value_of(point));
    }
    const double from = start + margin, to = start + panel_width - 16;
    // Linear growth looks straight only if both rulers are of one kind.
    const Ruler x(sizes, from, to, true), y(values, panel_bottom, panel_top, x.logarithmic());
    write_text(out_, from, panel_top - 12, R"(font-size="13" font-weight="600")",
               total.title + std::string(y.remark()));
    write_text(out_, (from + to) / 2, panel_bottom + 40, R"(text-anchor="middle" font-size="13")",
               sweep_.axes[across_].name + x.remark());
    write_size_ticks(x);
    for (const double tick : y.ticks()) {
      out_ << "<path stroke=\"#e3e6ea\" d=\"M" << from << ' ' << y(tick) << 'H' << to << "\"/>\n";
      write_text(out_, from - 8, y(tick) + 4, "text-anchor=\"end\"", with_prefix(tick, total.bytes ? "B" : ""));
    }
    out_ << "<path fill=\"none\" stroke=\"#8b949e\" d=\"M" << from << ' ' << panel_top << 'V' << panel_bottom << 'H'
         << to << "\"/>\n";
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      out_ << R"(<polyline fill="none" stroke-width="1.5" stroke=")" << series_colour(i) << "\" points=\"";
      for (const SweepPoint* point : lines_[i].points) out_ << x(size_of(*point)) << ',' << y(value_of(*point)) << ' ';
      out_ << "\"/>\n";
      for (const SweepPoint* point : lines_[i].points)
        write_marker(out_, x(size_of(*point)), y(value_of(*point)), i,
                     sweep_.label(*point) + ": " + sweep_figure(*point, total.key).shown(with_commas));
    }
  }

  // The swept sizes are the ticks, as far as their labels have room.
  void write_size_ticks(const Ruler& x) {
    double taken = 0;
    for (const SweepPoint* point : lines_.front().points) {
      const std::string label = std::to_string(point->sizes[across_]);
      const double at = x(size_of(*point)), half = 4 * static_cast<double>(label.size()) + 3;
      if (at - half < taken) continue;
      taken = at + half;
      out_ << "<path stroke=\"#e3e6ea\" d=\"M" << at << ' ' << panel_top << 'V' << panel_bottom << "\"/>\n";
      write_text(out_, at, panel_bottom + 18, "text-anchor=\"middle\"", label);
    }
  }

  void write_legend(double x) {
    constexpr std::size_t distinct_markers = 14;
    double row = panel_top + 4;
    for (std::size_t i = 0; i < std::min(lines_.size(), distinct_markers); ++i, row += 20) {
      write_marker(out_, x, row, i, lines_[i].label);
      write_text(out_, x + 12, row + 4, "", lines_[i].label);
    }
    if (lines_.size() > distinct_markers)
      write_text(out_, x + 12, row + 4, grey, "and " + with_commas(lines_.size() - distinct_markers) + " more");
  }

  std::ostream& out_;
  const Sweep& sweep_;
  std::size_t across_ = 0;  // the horizontal axis
  std::vector<SweepLine> lines_;
};

template <class>
void draw_sweep(std::ostream& out, const Sweep& sweep) {
  if (sweep.axes.empty() || sweep.points.empty()) fail("the sweep has no points to plot");
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(5);
  SweepPlot(text, sweep).write();
  out << text.str();
}

}  // namespace flopwise::detail::plot
