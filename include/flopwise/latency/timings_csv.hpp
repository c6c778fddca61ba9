#pragma once
// Reads the user's own measurements: a model, its input shape and a time on each row.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/core/error.hpp"
#include "flopwise/latency/timing_headings.hpp"
#include "flopwise/text/csv.hpp"

namespace flopwise {

/// One row of a table of measured times.
struct TimingRow {
  std::size_t line = 0;             ///< in the file, from 1
  std::string model;                ///< a zoo name or a path, as written
  std::vector<std::string> inputs;  ///< each as `[NAME=]1x3x224x224`; none for the model's own
  std::optional<long long> batch;   ///< if the table has such a column
  double seconds = 0;               ///< of one pass over the whole batch, unless `per_sample`
  /// The table is per sample and this row gives no batch: multiply `seconds` by that of the model's own input.
  bool per_sample = false;
};

/// A table of measured times.
struct TimingTable {
  std::vector<TimingRow> rows{};
  std::vector<std::string> notes{};  ///< which columns are ignored, and what was assumed
};

namespace detail::csv {

[[noreturn]] inline void refuse(const Row& row, const std::string& cause) {
  throw Error("row " + std::to_string(row.line) + ": " + cause);
}

inline std::string quoted_cell(const std::string& cell) { return "'" + abridged(cell) + "'"; }

struct Header {
  std::vector<std::size_t> model, shape, batch, time;  // the columns that could be each
  TimeHeading heading;                                 // of the first time
};

inline Header read_header(const Row& row) {
  constexpr std::size_t longest_heading = 1000;
  Header header;
  std::vector<std::size_t> names;
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    if (row.cells[i].empty() || row.cells[i].size() > longest_heading) continue;
    const std::vector<std::string> words = words_of(row.cells[i]);
    if (const TimeHeading heading = read_time_heading(words); heading.kind != TimeHeading::Kind::none) {
      if (heading.kind > header.heading.kind) {
        header.heading = heading;
        header.time.clear();
      }
      if (heading.kind == header.heading.kind) header.time.push_back(i);
    } else if (mentions(words, shape_words)) {
      header.shape.push_back(i);
    } else if (mentions(words, " batch batchsize bs ")) {
      header.batch.push_back(i);
    } else if (mentions(words, model_words)) {
      header.model.push_back(i);
    } else if (mentions(words, " name file path ")) {
      names.push_back(i);
    }
  }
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
  for (std::size_t at = 0, word_end = 0; at < text.size();) {
    if (word_end <= at) word_end = std::min(text.find_first_of(" ,;+=[]()", at), text.size());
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
      refuse(row, "the input shape " + quoted_cell(cell) + " is not like 1x3x224x224");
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
    refuse(*unclear, "the time " + quoted_cell(cell_at(*unclear, header.time)) +
                         " could have decimals or thousands; write one time with more or fewer than three decimals");
  return usual;
}

[[noreturn]] inline void refuse_heading(const Row& titles, const Header& header) {
  refuse(titles, "cannot read the heading " + quoted_cell(cell_at(titles, header.time)) + ": " +
                     header.heading.problem + "; write one such as 'time (ms)', 'us per image' or 'img/s'");
}

/// The seconds in the unit of a cell, which may repeat its heading's or name another time. It is 0 for anything else.
inline double unit_of_suffix(const std::string& suffix, const TimeHeading& heading) {
  std::vector<std::string> words = words_of(suffix);
  std::erase(words, "in");
  if (heading.kind != TimeHeading::Kind::rate) return words.size() == 1 ? seconds_in(words[0]) : 0;
  const TimeHeading own = read_time_heading(words);
  return own.kind == heading.kind && own.per_sample == heading.per_sample ? own.unit : 0;
}

inline bool lacks_unit(const std::string& cell) {
  const std::string suffix = split_unit(cell).second;
  return suffix.empty() || suffix == ".";
}

inline double read_seconds(const Row& row, const std::string& cell, char mark, const TimeHeading& heading) {
  constexpr std::size_t longest_time = 100;
  if (cell.empty()) refuse(row, "the time is missing");
  const bool is_rate = heading.kind == TimeHeading::Kind::rate;
  const std::string subject = (is_rate ? "the rate " : "the time ") + quoted_cell(cell);
  if (cell.size() > longest_time) refuse(row, subject + " is not a number");
  const auto [number, suffix] = split_unit(cell);
  const char own = decimal_mark_of(number);
  std::istringstream in(without_grouping(number, own == '.' || own == ',' ? own : mark));
  in.imbue(std::locale::classic());
  double value = 0;
  const double unit = !lacks_unit(cell) ? unit_of_suffix(suffix, heading) : heading.unit > 0 ? heading.unit : 1e-3;
  if (!(in >> value) || !in.eof() || unit == 0) refuse(row, subject + " is not a number");
  if (!(value > 0)) refuse(row, subject + " is not above zero");
  const double seconds = is_rate ? unit / value : value * unit;
  if (!(seconds >= 1e-12 && seconds <= 1e9)) refuse(row, subject + " is out of range");
  return seconds;
}

/// The batch column, or else the leading axis of the first input.
inline std::optional<double> samples_of(const TimingRow& timing) {
  if (timing.batch) return static_cast<double>(*timing.batch);
  if (timing.inputs.empty()) return std::nullopt;
  const std::string& input = timing.inputs[0];
  const std::size_t start = input.find('=') + 1;  // 0 without a name
  long long size = 0;
  if (std::from_chars(input.data() + start, input.data() + input.size(), size).ec != std::errc{} || size == 0)
    return std::nullopt;
  return static_cast<double>(size);
}

inline TimingRow read_timing(const Row& row, const Row& titles, const Header& header, char mark) {
  if (row.open_quote) refuse(row, "a quote is never closed");
  if (row.cells.size() > titles.cells.size())
    refuse(row, "it has " + std::to_string(row.cells.size()) + " cells and the header has " +
                    std::to_string(titles.cells.size()) + "; put quotes around a value that holds the separator");
  TimingRow timing{row.line, cell_at(row, header.model), read_shapes(row, cell_at(row, header.shape)), {}, 0};
  if (timing.model.empty()) refuse(row, "the model is missing");
  if (const std::string batch = cell_at(row, header.batch); !batch.empty()) {
    if (batch.size() > 9 || batch.find_first_not_of("0123456789") != std::string::npos || std::stoll(batch) == 0)
      refuse(row, "the batch size " + quoted_cell(batch) + " is not a whole number above zero");
    timing.batch = std::stoll(batch);
  }
  timing.seconds = read_seconds(row, cell_at(row, header.time), mark, header.heading);
  if (header.heading.per_sample) {
    const std::optional<double> samples = samples_of(timing);
    timing.seconds *= samples.value_or(1);
    timing.per_sample = !samples;
  }
  return timing;
}

/// Names the columns that are not read, or is empty if all are.
inline std::string ignored_columns(const Row& titles, const Header& header, const std::vector<Row>& rows) {
  constexpr std::size_t most_named = 30;
  std::vector<bool> ignored(titles.cells.size());
  for (std::size_t i = 0; i < ignored.size(); ++i) ignored[i] = !titles.cells[i].empty();
  for (const Row& row : rows)
    for (std::size_t i = 0; i < row.cells.size(); ++i) ignored[i] = ignored[i] || !row.cells[i].empty();
  for (const auto* column : {&header.model, &header.shape, &header.batch, &header.time})
    if (!column->empty()) ignored[column->front()] = false;
  std::string names;
  std::size_t count = 0;
  for (std::size_t i = 0; i < ignored.size(); ++i)
    if (ignored[i] && ++count <= most_named)
      names += (count > 1 ? ", " : "") +
               (titles.cells[i].empty() ? "number " + std::to_string(i + 1) : quoted_cell(titles.cells[i]));
  if (count > most_named) names += " and " + std::to_string(count - most_named) + " more";
  return count == 0 ? "" : count == 1 ? "the column " + names + " is ignored" : "the columns " + names + " are ignored";
}

inline TimingTable read_body(const Row& titles, std::vector<Row> rows, char delimiter) {
  const Header header = read_header(titles);
  if (header.heading.kind == TimeHeading::Kind::unreadable) refuse_heading(titles, header);
  for (const auto* column : {&header.model, &header.shape, &header.batch, &header.time})
    if (column->size() > 1)
      refuse(titles, "the columns " + quoted_cell(titles.cells[(*column)[0]]) + " and " +
                         quoted_cell(titles.cells[(*column)[1]]) +
                         " seem to hold the same thing; keep one, or rename the other");
  std::erase_if(rows, [&](const Row& row) {
    return !row.open_quote && (row.cells == titles.cells || row.cells[0].starts_with('#'));
  });
  const char mark = decimal_mark(rows, header, delimiter);
  TimingTable table;
  for (const Row& row : rows) table.rows.push_back(read_timing(row, titles, header, mark));

  const std::string title = quoted_cell(cell_at(titles, header.time));
  const auto is_bare = [&](const Row& row) { return lacks_unit(cell_at(row, header.time)); };
  if (header.heading.unit == 0 && std::any_of(rows.begin(), rows.end(), is_bare)) {
    if (!header.heading.problem.empty()) refuse_heading(titles, header);
    table.notes.push_back("the heading " + title + " names no unit, so its plain numbers are read as milliseconds");
  }
  if (header.heading.per_sample)
    table.notes.push_back(title + " is read per sample, so a pass takes that time for each of its batch");
  if (std::string note = ignored_columns(titles, header, rows); !note.empty()) table.notes.push_back(std::move(note));
  return table;
}

}  // namespace detail::csv

/// Reads a table with columns for the model, the input shape (optional) and the time, in any order and letter case.
/// The time may be per pass or per sample, or a rate such as img/s. A unit that cannot be read is refused; with none,
/// times are milliseconds, and a note says so. Throws an `Error` that names the row.
inline TimingTable parse_timing_table(std::string_view file_contents) {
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

/// The rows of `parse_timing_table`, without its notes.
inline std::vector<TimingRow> parse_timings(std::string_view file_contents) {
  return parse_timing_table(file_contents).rows;
}

}  // namespace flopwise
