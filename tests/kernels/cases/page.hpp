// The formulas of the cases: their values, and the page that lists them.
#pragma once

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>
#include <string_view>

#include "cases.hpp"

namespace op_cases {

struct Column {
  const char* title;
  std::string Row::*formula;
  Count Cost::*count;
};

inline constexpr std::array<Column, 6> columns{{{"MACs", &Row::macs, &Cost::macs},
                                                {"Adds", &Row::adds, &Cost::adds},
                                                {"Multiplies", &Row::multiplies, &Cost::multiplies},
                                                {"Divides", &Row::divides, &Cost::divides},
                                                {"Compares", &Row::compares, &Cost::compares},
                                                {"Transcendentals", &Row::transcendentals, &Cost::transcendentals}}};

class FormulaReader {
 public:
  using Symbols = std::vector<std::pair<std::string, Dim>>;

  static Dim evaluate(std::string_view text, const Symbols& symbols) {
    FormulaReader reader(text, symbols);
    const Dim value = text.empty() ? 0 : reader.sum();
    if (reader.peek() != '\0') throw std::invalid_argument("cannot read the formula " + std::string(text));
    return value;
  }

 private:
  FormulaReader(std::string_view text, const Symbols& symbols) : rest_(text), symbols_(&symbols) {}

  static bool in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

  char peek() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.empty() ? '\0' : rest_.front();
  }
  bool take(char c) { return peek() == c && (rest_.remove_prefix(1), true); }

  Dim sum() {
    for (Dim value = product();;) {
      if (take('+'))
        value += product();
      else if (take('-'))
        value -= product();
      else
        return value;
    }
  }

  Dim product() {
    for (Dim value = factor();;) {
      if (take('/')) {
        const Dim divisor = factor();
        if (divisor == 0 || value % divisor != 0) throw std::invalid_argument("a division in a formula is not exact");
        value /= divisor;
      } else if (peek() == '(' || in_word(peek())) {
        value *= factor();
      } else {
        return value;
      }
    }
  }

  Dim factor() {
    if (take('(')) {
      const Dim value = sum();
      if (!take(')')) throw std::invalid_argument("a bracket in a formula is not closed");
      return value;
    }
    const std::string word(rest_.begin(), std::find_if_not(rest_.begin(), rest_.end(), in_word));
    rest_.remove_prefix(word.size());
    if (!word.empty() && std::isdigit(static_cast<unsigned char>(word[0])) != 0) return std::stoll(word);
    for (const auto& [name, value] : *symbols_)
      if (name == word) return value;
    throw std::invalid_argument("the sample has no symbol \"" + word + "\"");
  }

  std::string_view rest_;
  const Symbols* symbols_;
};

inline bool same_formulas(const Row& a, const Row& b) {
  return a.where == b.where &&
         std::all_of(columns.begin(), columns.end(), [&](const Column& c) { return a.*c.formula == b.*c.formula; });
}

// Ops with the same formulas share a row, empty columns are left out, and ops without arithmetic are a list.
inline std::string section_text(const std::vector<Row>& given) {
  std::vector<Row> rows;
  std::string without_arithmetic;
  for (const Row& row : given) {
    const auto twin =
        std::find_if(rows.begin(), rows.end(), [&](const Row& other) { return same_formulas(row, other); });
    if (same_formulas(row, Row{}))
      without_arithmetic += (without_arithmetic.empty() ? "" : "; ") + row.op;
    else if (twin != rows.end())
      twin->op += "; " + row.op;
    else
      rows.push_back(row);
  }
  std::vector<std::string> lines(rows.size() + 2, "|");
  const auto add_column = [&](const std::string& title, std::string Row::*field, const std::string& quote) {
    if (std::all_of(rows.begin(), rows.end(), [&](const Row& row) { return (row.*field).empty(); })) return;
    lines[0] += " " + title + " |";
    lines[1] += "---|";
    for (std::size_t i = 0; i < rows.size(); ++i)
      lines[i + 2] += (rows[i].*field).empty() ? " |" : " " + quote + rows[i].*field + quote + " |";
  };
  add_column("Op", &Row::op, "");
  for (const Column& column : columns) add_column(column.title, column.formula, "`");
  add_column("Where", &Row::where, "");
  std::string text;
  if (!rows.empty())
    for (const std::string& line : lines) text += (text.empty() ? "\n" : "") + line + "\n";
  return without_arithmetic.empty() ? text : text + "\nNo arithmetic: " + without_arithmetic + ".\n";
}

/// The part of docs/reference/ops.md below its introduction.
inline std::string tables_of(const Cases& cases) {
  std::string text;
  for (auto first = cases.list.begin(); first != cases.list.end();) {
    const std::string& section = first->section;
    std::vector<Row> rows;
    for (; first != cases.list.end() && first->section == section; ++first) rows.push_back(first->row);
    text += "\n## " + section + "\n" + section_text(rows);
  }
  return text;
}

}  // namespace op_cases
