// The picture of a training step's memory, for an SVG file or the HTML page.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <locale>
#include <sstream>
#include <string>
#include <vector>

#include "flopwise/report/scatter.hpp"
#include "flopwise/text/strings.hpp"
#include "flopwise/training/result.hpp"

namespace flopwise::detail {

// "backward of block3/mlp/up/Linear"
inline std::string moment_text(const TrainingStep& step, const StepMoment& moment) {
  if (moment.node == no_id) return "the update";
  return phase_names[static_cast<std::size_t>(moment.phase)] + (" of " + step.graph.nodes()[moment.node].name);
}

namespace plot {

class StepPlot {
 public:
  explicit StepPlot(const TrainingStep& step) : step_(step), peak_(std::max(step.peak().total().to_double(), 1.0)) {
    out_.imbue(std::locale::classic());
    out_.precision(5);
    // Moments that share a pixel show their highest.
    const std::size_t stride = 1 + step.moments.size() / 1000;
    for (std::size_t at = 0; at < step.moments.size(); ++at) {
      if (at % stride == 0) columns_.push_back({at, step.moments[at].memory});
      if (step.moments[at].memory.total() > columns_.back().memory.total())
        columns_.back().memory = step.moments[at].memory;
    }
  }

  // In a page the picture has no title or background, and takes the page's ink.
  [[nodiscard]] std::string draw(bool in_page) && {
    const std::string title = step_.graph.name() + ": memory over a training step";
    out_ << (in_page ? R"(<svg id="step" fill="currentColor" )"
                     : R"(<svg xmlns="http://www.w3.org/2000/svg" width="800" height="504" fill="#24292f" )")
         << R"(viewBox="0 )" << (in_page ? "30 800 450" : "0 800 504")
         << R"(" role="img" font-family="system-ui, sans-serif" font-size="12">)"
         << "\n<title>" << xml_text(title) << "</title>\n";
    if (!in_page) {
      out_ << "<rect width=\"800\" height=\"504\" fill=\"#fff\"/>\n";
      write_text(out_, left, 28, R"(font-size="16" font-weight="600")", title);
    }
    write_text(out_, left, 48, "opacity=\"0.75\"",
               (step_.complete() ? "Peak " : "Incomplete. Peak of what is known: ") +
                   readable_bytes(step_.peak().total()) + ", in the " +
                   abridged(moment_text(step_, step_.moments[step_.peak_moment]), 70));
    draw_byte_grid(out_, peak_, left, right, [&](double bytes) { return y(bytes); });
    for (std::size_t part = memory_parts.size(); part-- > 0;) draw_part(part);
    draw_phases();
    out_ << "<circle r=\"4\" cx=\"" << (x(step_.peak_moment) + x(step_.peak_moment + 1)) / 2 << "\" cy=\"" << y(peak_)
         << "\"/>\n</svg>\n";
    return std::move(out_).str();
  }

 private:
  struct Column {
    std::size_t first;
    StepMemory memory;
  };

  [[nodiscard]] double x(std::size_t moment) const {
    return left + (right - left) * static_cast<double>(moment) / static_cast<double>(step_.moments.size());
  }
  [[nodiscard]] double y(double bytes) const { return bottom - (bottom - top) * bytes / peak_; }

  // Each part is drawn with all below it, and those then cover their share.
  void draw_part(std::size_t part) {
    out_ << "<path fill=\"" << series_colour(part) << "\" d=\"M" << left << ' ' << bottom;
    for (const Column& column : columns_) {
      Count bytes;
      for (std::size_t below = 0; below <= part; ++below) bytes += column.memory.*memory_parts[below].bytes;
      out_ << 'H' << x(column.first) << 'V' << y(bytes.to_double());
    }
    const double row = top + 38 * static_cast<double>(memory_parts.size() - 1 - part);
    out_ << 'H' << right << 'V' << bottom << 'Z' << 'M' << right + 16 << ' ' << row << "h12v12h-12z\"/>\n";
    write_text(out_, right + 34, row + 10, "", memory_parts[part].label);
    write_text(out_, right + 34, row + 25, "opacity=\"0.75\"",
               readable_bytes(step_.peak().*memory_parts[part].bytes) + " at the peak");
  }

  void draw_phases() {
    const auto forward = std::ranges::count(step_.moments, StepPhase::forward, &StepMoment::phase);
    const double turn = x(static_cast<std::size_t>(forward));
    out_ << R"(<path stroke="#8b949e" d="M)" << turn << ' ' << bottom << "v22\"/>\n";
    write_text(out_, (left + turn) / 2, bottom + 18, "text-anchor=\"middle\"", "Forward");
    write_text(out_, (turn + right) / 2, bottom + 18, "text-anchor=\"middle\"", "Backward, then the update");
  }

  const TrainingStep& step_;
  double peak_;
  std::vector<Column> columns_;
  std::ostringstream out_;
};

}  // namespace plot
}  // namespace flopwise::detail
