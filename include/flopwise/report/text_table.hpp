// Rows of cells, written as an aligned table, or as Markdown, CSV or HTML.
#pragma once

#include <algorithm>
#include <cstddef>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/text/csv.hpp"

namespace flopwise::detail {

// Text is aligned left, and numbers right.
enum class CellKind { text, number };

struct TableColumn {
  std::string title;
  CellKind kind = CellKind::number;
};

using Cells = std::vector<std::string>;

inline void write_csv_header(std::ostream& out, const std::vector<TableColumn>& columns) {
  for (std::size_t i = 0; i < columns.size(); ++i) out << (i > 0 ? "," : "") << csv::field_of(columns[i].title);
  out << '\n';
}

// The cells of number columns are written as they are.
inline void write_csv_row(std::ostream& out, const std::vector<TableColumn>& columns, const Cells& cells) {
  std::string line;
  for (std::size_t i = 0; i < columns.size(); ++i)
    line.append(i > 0 ? "," : "").append(columns[i].kind == CellKind::text ? csv::field_of(cells.at(i)) : cells.at(i));
  out << line << '\n';
}

// Cells are given raw; each way of writing escapes them.
class TextTable {
 public:
  explicit TextTable(std::vector<TableColumn> columns) : columns_(std::move(columns)) {}

  // Cells that are left out at the end are empty.
  void add_row(Cells cells) {
    cells.resize(columns_.size());
    rows_.push_back(std::move(cells));
  }

  // A line under the rows so far, as above a total. Only the aligned table shows it.
  void add_rule() { rows_.emplace_back(); }

  // If no column has a title, there is no header.
  void write_aligned(std::ostream& out) const {
    const std::vector<std::size_t> widths = column_widths();
    Cells rule;
    for (const std::size_t width : widths) rule.emplace_back(width, '-');
    if (titles() != Cells(columns_.size())) {
      write_padded(out, titles(), widths);
      write_padded(out, rule, widths);
    }
    for (const Cells& row : rows_) write_padded(out, row.empty() ? rule : row, widths);
  }

  void write_markdown(std::ostream& out) const {
    write_piped(out, titles());
    for (const TableColumn& column : columns_) out << (column.kind == CellKind::text ? "|:--" : "|--:");
    out << "|\n";
    for (const Cells& row : rows_)
      if (!row.empty()) write_piped(out, row);
  }

  void write_csv(std::ostream& out) const {
    write_csv_header(out, columns_);
    for (const Cells& row : rows_)
      if (!row.empty()) write_csv_row(out, columns_, row);
  }

  void write_html(std::ostream& out) const {
    out << "<table>\n";
    write_tagged(out, titles(), "th");
    for (const Cells& row : rows_)
      if (!row.empty()) write_tagged(out, row, "td");
    out << "</table>\n";
  }

 private:
  // A longer cell pushes its own row out, rather than padding all the others.
  static constexpr std::size_t widest_column = 100;

  [[nodiscard]] Cells titles() const {
    Cells cells;
    for (const TableColumn& column : columns_) cells.push_back(column.title);
    return cells;
  }

  [[nodiscard]] std::vector<std::size_t> column_widths() const {
    std::vector<std::size_t> widths(columns_.size());
    const auto widen = [&](const Cells& row) {
      for (std::size_t i = 0; i < row.size(); ++i)
        widths[i] = std::max(widths[i], std::min(display_width(printable(row[i])), widest_column));
    };
    widen(titles());
    for (const Cells& row : rows_) widen(row);
    return widths;
  }

  void write_padded(std::ostream& out, const Cells& row, const std::vector<std::size_t>& widths) const {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::size_t padding = widths[i] - std::min(widths[i], display_width(cell));
      const std::size_t before = columns_[i].kind == CellKind::text ? 0 : padding;
      line.append(before, ' ').append(cell).append(padding - before + 2, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out << line << '\n';
  }

  static void write_piped(std::ostream& out, const Cells& row) {
    for (const std::string& cell : row) out << "| " << markdown_text(cell) << ' ';
    out << "|\n";
  }

  void write_tagged(std::ostream& out, const Cells& row, const char* tag) const {
    out << "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i)
      out << '<' << tag << (columns_[i].kind == CellKind::text ? ">" : " class=\"number\">") << xml_text(row[i]) << "</"
          << tag << '>';
    out << "</tr>\n";
  }

  std::vector<TableColumn> columns_;
  std::vector<Cells> rows_;
};

}  // namespace flopwise::detail
