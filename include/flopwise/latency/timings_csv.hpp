#pragma once
// Reads the user's own measurements: a model, its input shape and a time on each row.

#include <cmath>
#include <initializer_list>
#include <locale>
#include <optional>
#include <sstream>

#include "flopwise/core/error.hpp"
#include "flopwise/text/csv.hpp"

namespace flopwise {

/// One row of a table of measured times.
struct TimingRow {
  std::size_t line = 0;             ///< in the file, from 1
  std::string model;                ///< a zoo name or a path, as written
  std::vector<std::string> inputs;  ///< each as `[NAME=]1x3x224x224`; none for the model's own
  std::optional<long long> batch;   ///< if the table has such a column
  double seconds = 0;
};

namespace detail::csv {

[[noreturn]] inline void refuse(const Row& row, const std::string& cause) {
  throw Error("row " + std::to_string(row.line) + ": " + cause);
}

inline std::vector<std::string> words_of(const std::string& cell) {
  std::string text = in_lower_case(cell);
  for (const char* micro : {"\xC2\xB5", "\xCE\xBC"}) replace_all(text, micro, "u");
  std::vector<std::string> words(1);
  for (const char c : text) {
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

inline bool mentions(const std::string& cell, std::initializer_list<std::string_view> wanted) {
  const std::vector<std::string> words = words_of(cell);
  return std::find_first_of(words.begin(), words.end(), wanted.begin(), wanted.end()) != words.end();
}

/// The seconds in the unit that a heading or a suffix names, or 0.
inline double unit_in(const std::string& text) {
  if (mentions(text, {"per", "images", "samples", "tokens", "inferences"}) && !mentions(text, {"ms", "milliseconds"}))
    return 0;  // a rate
  if (mentions(text, {"ms", "msec", "millis", "millisecond", "milliseconds", "latencyms", "timems"})) return 1e-3;
  if (mentions(text, {"us", "usec", "microsecond", "microseconds"})) return 1e-6;
  if (mentions(text, {"ns", "nanosecond", "nanoseconds"})) return 1e-9;
  return mentions(text, {"s", "sec", "secs", "second", "seconds"}) ? 1 : 0;
}

struct Header {
  std::vector<std::size_t> model, shape, batch, time;  // the columns that could be each
};

inline Header read_header(const Row& row) {
  Header header;
  std::vector<std::size_t> names, unitless;
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    const std::string& cell = row.cells[i];
    if (unit_in(cell) > 0) {
      header.time.push_back(i);
    } else if (mentions(cell, {"time", "latency", "duration", "runtime"})) {
      unitless.push_back(i);
    } else if (mentions(cell, {"input", "inputs", "shape", "shapes", "inputshape"})) {
      header.shape.push_back(i);
    } else if (mentions(cell, {"batch", "batchsize"})) {
      header.batch.push_back(i);
    } else if (mentions(cell, {"model", "network", "modelname"})) {
      header.model.push_back(i);
    } else if (mentions(cell, {"name", "file", "path"})) {
      names.push_back(i);
    }
  }
  if (header.time.empty()) header.time = unitless;
  if (header.model.empty()) header.model = names;
  return header;
}

inline std::string cell_at(const Row& row, const std::vector<std::size_t>& column) {
  return !column.empty() && column[0] < row.cells.size() ? row.cells[column[0]] : "";
}

/// Reads 1x3x224x224, [1, 3, 224, 224] and the like. Several are named, bracketed or joined by `;` or `+`.
inline std::vector<std::string> read_shapes(const Row& row, const std::string& cell) {
  std::string text = cell;
  replace_all(text, "\xC3\x97", "x");
  std::vector<std::string> shapes;
  bool open = false;  // the last shape takes more axes
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t word_end = std::min(text.find_first_of(" ,;+=[]()", at), text.size());
    const std::size_t digits_end = std::min(text.find_first_not_of("0123456789", at), text.size());
    if (word_end > at && word_end < text.size() && text[word_end] == '=') {
      shapes.push_back(text.substr(at, word_end + 1 - at));
      open = true;
      at = word_end + 1;
    } else if (digits_end > at) {
      if (!open) shapes.emplace_back();
      if (open && shapes.back().back() != '=') shapes.back() += 'x';
      shapes.back() += text.substr(at, digits_end - at);
      open = true;
      at = digits_end;
    } else if (std::string_view("xX*, [(])+;").find(text[at]) != std::string_view::npos) {
      open = open && std::string_view("])+;").find(text[at]) == std::string_view::npos;
      ++at;
    } else {
      refuse(row, "the input shape '" + cell + "' is not like 1x3x224x224");
    }
  }
  return shapes;
}

/// A time's number, and the unit after it if there is one.
inline std::pair<std::string, std::string> split_unit(const std::string& cell) {
  const std::size_t last = cell.find_last_of("0123456789");
  if (last == std::string::npos) return {cell, ""};
  return {cell.substr(0, last + 1), trimmed(cell.substr(last + 1))};
}

/// The whole column decides, since a number such as 1,234 reads both ways.
inline char decimal_mark(const std::vector<Row>& rows, const Header& header, char delimiter) {
  const Row* unclear = nullptr;
  for (const Row& row : rows) {
    const char mark = decimal_mark_of(split_unit(cell_at(row, header.time)).first);
    if (mark == '.' || mark == ',') return mark;
    if (mark == '?' && unclear == nullptr) unclear = &row;
  }
  const char usual = delimiter == ';' ? ',' : '.';
  if (unclear != nullptr && cell_at(*unclear, header.time).find(usual) == std::string::npos)
    refuse(*unclear, "the time '" + cell_at(*unclear, header.time) +
                         "' could have decimals or thousands; write one time with more or fewer than three decimals");
  return usual;
}

inline double read_seconds(const Row& row, const std::string& cell, char mark, double column_unit) {
  if (cell.empty()) refuse(row, "the time is missing");
  const auto [number, suffix] = split_unit(cell);
  const char own = decimal_mark_of(number);
  std::istringstream in(without_grouping(number, own == '.' || own == ',' ? own : mark));
  in.imbue(std::locale::classic());
  double value = 0;
  const double unit = suffix.empty() || suffix == "." ? column_unit
                      : words_of(suffix).size() == 1  ? unit_in(suffix)
                                                      : 0;
  if (!(in >> value) || !in.eof() || unit == 0) refuse(row, "the time '" + cell + "' is not a number");
  if (!(value * unit >= 1e-12 && value * unit <= 1e9))
    refuse(row, "the time '" + cell + (value > 0 ? "' is out of range" : "' is not above zero"));
  return value * unit;
}

inline std::vector<TimingRow> read_body(const Row& titles, std::vector<Row> rows, char delimiter) {
  const Header header = read_header(titles);
  for (const auto* column : {&header.model, &header.shape, &header.batch, &header.time})
    if (column->size() > 1)
      refuse(titles, "the columns '" + titles.cells[(*column)[0]] + "' and '" + titles.cells[(*column)[1]] +
                         "' seem to hold the same thing; keep one, or rename the other");
  std::erase_if(rows, [&](const Row& row) {
    return !row.open_quote && (row.cells == titles.cells || row.cells[0].starts_with('#'));
  });
  const char mark = decimal_mark(rows, header, delimiter);
  const double unit = unit_in(cell_at(titles, header.time));
  std::vector<TimingRow> timings;
  for (const Row& row : rows) {
    if (row.open_quote) refuse(row, "a quote is never closed");
    if (row.cells.size() > titles.cells.size())
      refuse(row, "it has " + std::to_string(row.cells.size()) + " cells and the header has " +
                      std::to_string(titles.cells.size()) + "; put quotes around a value that holds the separator");
    TimingRow timing{row.line, cell_at(row, header.model), read_shapes(row, cell_at(row, header.shape)), {}, 0};
    if (timing.model.empty()) refuse(row, "the model is missing");
    if (const std::string batch = cell_at(row, header.batch); !batch.empty()) {
      if (batch.size() > 9 || batch.find_first_not_of("0123456789") != std::string::npos || std::stoll(batch) == 0)
        refuse(row, "the batch size '" + batch + "' is not a whole number above zero");
      timing.batch = std::stoll(batch);
    }
    timing.seconds = read_seconds(row, cell_at(row, header.time), mark, unit > 0 ? unit : 1e-3);
    timings.push_back(std::move(timing));
  }
  return timings;
}

}  // namespace detail::csv

/// Reads a table with columns for the model, the input shape (optional) and the time, in any order and letter case.
/// Times are milliseconds unless the heading or the cell names another unit. Throws an `Error` that names the row.
inline std::vector<TimingRow> parse_timings(std::string_view file_contents) {
  using namespace detail::csv;
  const std::string text = plain_text(file_contents);
  // A title may mention a model and a time too, so the header is the row that names the most columns.
  int best = 0;
  char best_delimiter = ',';
  std::size_t best_row = 0;
  for (const char delimiter : {',', ';', '\t', '|'}) {
    const std::vector<Row> rows = split_rows(text, delimiter);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Header header = read_header(rows[i]);
      const int score = header.model.empty() || header.time.empty() ? 0 : header.shape.empty() ? 1 : 2;
      if (score <= best) continue;
      best = score;
      best_delimiter = delimiter;
      best_row = i;
    }
  }
  if (best == 0) throw Error("no header row names a model and a time; expected one like: model,input,milliseconds");
  const std::vector<Row> rows = split_rows(text, best_delimiter);
  const auto titles = rows.begin() + static_cast<std::ptrdiff_t>(best_row);
  return read_body(*titles, {titles + 1, rows.end()}, best_delimiter);
}

}  // namespace flopwise
