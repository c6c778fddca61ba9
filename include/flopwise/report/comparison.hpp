// What `diff` and `compare_conventions` share.
#pragma once

#include <ostream>
#include <string>

#include "flopwise/report/options.hpp"
#include "flopwise/report/text_table.hpp"

namespace flopwise {

/// Counts side by side, as text in the format that was asked for.
struct Comparison {
  std::string text;
  bool complete = true;  ///< False if a count on either side is not known.

  friend std::ostream& operator<<(std::ostream& out, const Comparison& comparison) { return out << comparison.text; }
};

namespace detail {

inline void require_tabular(Format format) {
  if (format == Format::dot || format == Format::html)
    fail("a comparison is written as a table, JSON, CSV or Markdown");
}

// Lines and tables for people, on a terminal or in Markdown, where each is a paragraph.
class Prose {
 public:
  Prose(std::ostream& out, Format format) : out_(out), markdown_(format == Format::markdown) {}

  void line(const std::string& text) { out_ << (markdown_ ? markdown_text(text) + '\n' : printable(text)) << '\n'; }
  void gap() { out_ << (markdown_ ? "" : "\n"); }
  void table(const TextTable& rows) {
    if (!markdown_) return rows.write_aligned(out_);
    rows.write_markdown(out_);
    out_ << '\n';
  }

 private:
  std::ostream& out_;
  bool markdown_;
};

}  // namespace detail
}  // namespace flopwise
