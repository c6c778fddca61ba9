// The definitions of what sweep_report.hpp declares.
#pragma once

#include <algorithm>
#include <cstddef>
#include <ostream>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/report/figures.hpp"
#include "flopwise/report/notes.hpp"
#include "flopwise/report/sweep.hpp"
#include "flopwise/report/text_table.hpp"
#include "flopwise/text/json_writer.hpp"

namespace flopwise::detail {

template <class>
std::vector<std::string> sweep_notes(const Sweep& sweep) {
  std::unordered_map<std::string, std::size_t> counts;
  for (const SweepPoint& point : sweep.points)
    for (const std::string& note : point.notes) ++counts[note];
  std::vector<std::string> notes;
  for (const SweepPoint& point : sweep.points)
    for (const std::string& note : point.notes) {
      const std::size_t count = std::exchange(counts[note], 0);
      if (count == 0) continue;
      const std::string others = count == 1 ? "" : " and " + counted_noun(count - 1, "other point");
      notes.push_back(count >= sweep.points.size() ? note : "At " + sweep.label(point) + others + ": " + note);
    }
  return notes;
}

struct SweepColumn {
  const char* key;
  const char* title;
  bool bytes = false;
};

inline bool is_ever_above_zero(const Sweep& sweep, const char* key) {
  return std::any_of(sweep.points.begin(), sweep.points.end(),
                     [&](const SweepPoint& point) { return point.totals.find(key).value_or(0) > 0; });
}

inline SweepColumn state_column(const Sweep& sweep) {
  return {"state_bytes", state_label(std::ranges::any_of(sweep.points, &SweepPoint::has_variables)), true};
}

// The totals that people are shown.
inline std::vector<SweepColumn> sweep_columns(const Sweep& sweep) {
  std::vector<SweepColumn> columns{{"flops", "FLOPs"}};
  const auto add_if_any = [&](const SweepColumn& column) {
    if (is_ever_above_zero(sweep, column.key)) columns.push_back(column);
  };
  add_if_any({"backward_flops", "Backward FLOPs"});
  add_if_any({"step_flops", "Step FLOPs"});
  columns.push_back({"macs", "MACs"});
  add_if_any({"integer_macs", "Integer MACs"});
  columns.push_back({"params", "Params"});
  columns.push_back({"weight_bytes", "Weights", true});
  add_if_any(state_column(sweep));
  columns.push_back({"peak_activation_bytes", "Peak activations", true});
  add_if_any({"arena_bytes", "Arena", true});
  add_if_any({"saved_activation_bytes", "Kept for backward", true});
  columns.push_back({"memory_bytes", "Total memory", true});
  return columns;
}

inline Figure sweep_figure(const SweepPoint& point, std::string_view key) {
  const bool exact = key == "peak_activation_bytes"                  ? point.peak_complete
                     : key == "memory_bytes" || key == "arena_bytes" ? point.peak_complete && point.complete
                                                                     : point.complete;
  const Count value = point.totals.find(key).value_or(0);
  return {value, exact ? Known::exactly : value == 0 ? Known::not_at_all : known_with_gaps(point.worst_case)};
}

inline std::vector<TableColumn> axis_columns(const Sweep& sweep) {
  std::vector<TableColumn> columns;
  for (const SweepAxis& axis : sweep.axes) columns.push_back({axis.name});
  return columns;
}

inline Cells size_cells(const SweepPoint& point) {
  Cells cells;
  for (const Dim size : point.sizes) cells.push_back(std::to_string(size));
  return cells;
}

inline TextTable sweep_table(const Sweep& sweep, bool exact) {
  const std::vector<SweepColumn> totals = sweep_columns(sweep);
  std::vector<TableColumn> columns = axis_columns(sweep);
  for (const SweepColumn& total : totals)
    columns.push_back({total.title + std::string(exact && total.bytes ? " (bytes)" : "")});
  TextTable table(std::move(columns));
  for (const SweepPoint& point : sweep.points) {
    Cells cells = size_cells(point);
    for (const SweepColumn& total : totals)
      cells.push_back(sweep_figure(point, total.key)
                          .shown(exact         ? with_commas
                                 : total.bytes ? readable_bytes
                                               : readable_count));
    table.add_row(std::move(cells));
  }
  return table;
}

inline std::string sweep_basis(const Sweep& sweep) {
  return "FLOPs by the " + std::string(name_of(sweep.convention)) + " convention" +
         (sweep.per_sample ? ", counts per sample" : "");
}

inline std::vector<std::string> sweep_remarks(const Sweep& sweep) {
  std::vector<std::string> remarks;
  for (const std::string& note : readable_notes(sweep_notes<void>(sweep))) remarks.push_back("Note: " + note);
  if (!sweep.complete())
    remarks.push_back(std::string("Incomplete: totals with ") + (sweep.worst_case() ? "~" : ">=") + " are " +
                      totals_with_gaps(sweep.worst_case()) + ". A report at one size lists the uncounted nodes.");
  return remarks;
}

template <class>
void write_sweep_table(std::ostream& out, const Sweep& sweep) {
  out << printable(sweep.model) << ": " << sweep_basis(sweep) << "\n\n";
  sweep_table(sweep, false).write_aligned(out);
  const std::vector<std::string> remarks = sweep_remarks(sweep);
  if (!remarks.empty()) out << '\n';
  for (const std::string& remark : remarks) out << printable(remark) << '\n';
}

template <class>
void write_sweep_markdown(std::ostream& out, const Sweep& sweep) {
  out << "## " << markdown_text(sweep.model) << "\n\n" << sweep_basis(sweep) << ".\n\n";
  sweep_table(sweep, true).write_markdown(out);
  for (const std::string& remark : sweep_remarks(sweep)) out << '\n' << markdown_text(remark) << '\n';
}

template <class>
void write_sweep_csv(std::ostream& out, const Sweep& sweep) {
  Statistics keys;  // of all points
  for (const SweepPoint& point : sweep.points)
    for (const auto& total : point.totals) keys.add(total.name, 0);
  std::vector<TableColumn> columns = axis_columns(sweep);
  for (const auto& key : keys) columns.push_back({key.name});
  columns.push_back({"complete"});
  write_csv_header(out, columns);
  for (const SweepPoint& point : sweep.points) {
    Cells cells = size_cells(point);
    for (const auto& key : keys)
      cells.push_back(point.totals.find(key.name) ? csv_digits(sweep_figure(point, key.name)) : "");
    cells.emplace_back(point.complete ? "true" : "false");
    write_csv_row(out, columns, cells);
  }
}

template <class>
void write_sweep_json(std::ostream& out, const Sweep& sweep) {
  JsonWriter json(out);
  const auto write_point = [&](const SweepPoint& point) {
    json.key("sizes").object([&] {
      for (std::size_t i = 0; i < sweep.axes.size(); ++i) json.key(sweep.axes[i].name).integer(point.sizes.at(i));
    });
    json.key("complete").boolean(point.complete);
    if (point.worst_case) json.key("worst_case").boolean(true);
    json.key("totals").object([&] {
      for (const auto& total : point.totals) json.key(total.name).integer(total.value);
    });
    json.key("notes").texts(point.notes);
  };
  json.object([&] {
    json.key("format_version").integer(json_format_version);
    json.key("model").text(sweep.model);
    json.key("convention").text(name_of(sweep.convention));
    json.key("complete").boolean(sweep.complete());
    json.key("per_sample").boolean(sweep.per_sample);
    json.key("axes").object([&] {
      for (const SweepAxis& axis : sweep.axes) json.key(axis.name).integers(axis.sizes);
    });
    json.key("points").array([&] {
      for (const SweepPoint& point : sweep.points) json.object([&] { write_point(point); });
    });
  });
}

}  // namespace flopwise::detail
