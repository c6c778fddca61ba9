// Draws an arena: each block at its offset, over the moments at which it is alive.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <locale>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "flopwise/report/arena_text.hpp"
#include "flopwise/report/scatter.hpp"

namespace flopwise::detail::plot {

class ArenaPlot {
 public:
  explicit ArenaPlot(const GraphArena& arena)
      : arena_(arena), height_(static_cast<double>(std::max({arena.bytes, arena.tflite_micro_bytes, Dim{1}}))) {
    out_.imbue(std::locale::classic());
    out_.precision(5);
    for (const ArenaBlock& block : arena.blocks) {
      first_ = std::min(first_, block.first);
      last_ = std::max(last_, block.last);
    }
  }

  // In a page the picture has no title or background, and takes the page's ink.
  [[nodiscard]] std::string draw(const std::string& model, bool in_page) && {
    const std::string title = model + ": the arena, as planned by " + std::string(name_of(arena_.options.planner));
    out_ << (in_page ? R"(<svg id="arena" fill="currentColor" viewBox="0 44 1200 350")"
                     : R"(<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="400" fill="#24292f" )"
                       R"(viewBox="0 0 1200 400")")
         << R"( role="img" aria-label=")" << xml_text(title)
         << R"(" font-family="system-ui, sans-serif" font-size="12">)" << '\n';
    if (!in_page) {
      out_ << "<rect width=\"1200\" height=\"400\" fill=\"#fff\"/>\n";
      write_text(out_, left_edge, 28, R"(font-size="16" font-weight="600")", title);
    }
    draw_byte_grid(out_, height_, left_edge, right_edge, [&](double bytes) { return y(bytes); });
    const std::size_t left_out = draw_blocks();
    draw_levels();
    write_text(out_, left_edge, floor + 18, "", abridged(moment_name(arena_, first_), 40));
    write_text(out_, right_edge, floor + 18, "text-anchor=\"end\"", abridged(moment_name(arena_, last_), 40));
    write_text(out_, (left_edge + right_edge) / 2, floor + 18, R"(text-anchor="middle" opacity="0.75")",
               std::string("Offset against time. Tensors are blue") +
                   (std::ranges::any_of(arena_.blocks, &ArenaBlock::scratch) ? ", and scratch is orange." : ".") +
                   (left_out > 0 ? " The smallest " + with_commas(left_out) + " are not drawn." : ""));
    out_ << "</svg>\n";
    return std::move(out_).str();
  }

 private:
  static constexpr double left_edge = 76, right_edge = 1010, ceiling = 60, floor = 366;
  static constexpr std::size_t most_drawn = 2000;

  [[nodiscard]] double x(Dim moment) const {
    return left_edge +
           (right_edge - left_edge) * static_cast<double>(moment - first_) / static_cast<double>(last_ + 1 - first_);
  }
  [[nodiscard]] double y(double bytes) const { return floor - (floor - ceiling) * bytes / height_; }

  // Gives the number of blocks that it leaves out.
  std::size_t draw_blocks() {
    std::vector<std::size_t> order(arena_.blocks.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    const auto area = [&](std::size_t at) {
      const ArenaBlock& block = arena_.blocks[at];
      return static_cast<double>(block.bytes) * static_cast<double>(block.last + 1 - block.first);
    };
    std::sort(order.begin(), order.end(),
              [&](std::size_t a, std::size_t b) { return area(a) > area(b) || (area(a) == area(b) && a < b); });
    order.resize(std::min(order.size(), most_drawn));
    out_ << "<g fill-opacity=\"0.45\" stroke-width=\"0.6\">\n";
    for (const std::size_t at : order) {
      const ArenaBlock& block = arena_.blocks[at];
      const char* colour = block.scratch ? "#e8830c" : "#3b7ddd";
      const double upper = y(static_cast<double>(block.offset + block.bytes));
      out_ << "<rect fill=\"" << colour << "\" stroke=\"" << colour << "\" x=\"" << x(block.first) << "\" y=\"" << upper
           << "\" width=\"" << x(block.last + 1) - x(block.first) << "\" height=\""
           << y(static_cast<double>(block.offset)) - upper << "\"><title>"
           << xml_text(abridged(arena_.labels[at].name) + ": " + with_commas(block.bytes) + " bytes at " +
                       with_commas(block.offset) + ", from " + abridged(moment_name(arena_, block.first)) + " to " +
                       abridged(moment_name(arena_, block.last)))
           << "</title></rect>\n";
    }
    out_ << "</g>\n";
    return arena_.blocks.size() - order.size();
  }

  // From the highest level down. A label moves down to keep clear of the one above it.
  void draw_levels() {
    double free_from = 0;
    const auto level = [&](Dim bytes, const char* label, const char* dashes) {
      const double at = y(static_cast<double>(bytes));
      out_ << R"(<path stroke="#8b949e" stroke-dasharray=")" << dashes << "\" d=\"M" << left_edge << ' ' << at << 'H'
           << right_edge + 6 << "\"/>\n";
      free_from = std::max(free_from + 16, at + 4);
      write_text(out_, right_edge + 10, free_from, "", label + readable_bytes(bytes));
    };
    if (arena_.tflite_micro_bytes > arena_.bytes) level(arena_.tflite_micro_bytes, "Micro's plan: ", "2 3");
    level(arena_.bytes, arena_.complete ? "Arena: " : "Arena, incomplete: ", "none");
    level(arena_.lower_bound, "Lower bound: ", "6 4");
  }

  const GraphArena& arena_;
  double height_;
  Dim first_ = 0, last_ = 0;
  std::ostringstream out_;
};

}  // namespace flopwise::detail::plot
