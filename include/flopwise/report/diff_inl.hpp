// The definition of `diff_of`.
#pragma once

#include <optional>
#include <ostream>
#include <sstream>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/report/report_inl.hpp"

namespace flopwise::detail {

// A count in both models. The change is known only if both are known exactly.
struct FigurePair {
  std::string key;
  Figure before{};
  Figure after{};

  [[nodiscard]] Figure change() const {
    const bool known = before.known == Known::exactly && after.known == Known::exactly;
    return known ? Figure{after.value - before.value} : Figure{0, Known::not_at_all};
  }
  [[nodiscard]] std::string change_text(std::string (*spell)(Count)) const {
    return (change().value > 0 ? "+" : "") + change().shown(spell);
  }
};

// A row that only one model has, or whose op, shapes or counts differ.
struct ChangedRow {
  std::string name;
  const char* status;
  std::string before;  // the op and output shapes, where the view has them
  std::string after;
  std::vector<FigurePair> figures{};

  [[nodiscard]] const FigurePair& figure(std::string_view key) const {
    return *std::find_if(figures.begin(), figures.end(), [&](const FigurePair& pair) { return pair.key == key; });
  }
};

// `list_before(visit)` and `list_after(visit)` give the same keys in the same order.
template <class Before, class After>
std::vector<FigurePair> paired_figures(Before list_before, After list_after) {
  std::vector<FigurePair> pairs;
  list_before([&](const char* key, Figure figure) { pairs.push_back({key, figure}); });
  std::size_t next = 0;
  list_after([&](const char* /*key*/, Figure figure) { pairs[next++].after = figure; });
  return pairs;
}

// Either row may be null. None if nothing differs, or the options hide both.
inline std::optional<ChangedRow> changed_row(const ReportContent& a, const ReportRow* before, const ReportContent& b,
                                             const ReportRow* after) {
  if ((!before || is_hidden(a, *before)) && (!after || is_hidden(b, *after))) return std::nullopt;
  const View view = a.options().view;
  const auto describe = [&](const ReportContent& content, const ReportRow* row) -> std::string {
    if (row == nullptr) return "";
    if (groups_nodes(view)) return counted_noun(row->figures.nodes, "node");
    return (lists_nodes(view) ? std::string(content.node(row->first).op_name()) + ' ' : "") +
           shapes_text(content.graph(), row_outputs(content, view, *row));
  };
  const auto list = [&](const ReportRow* row) {
    return [&a, row](auto visit) { (row ? row->figures : Figures{}).for_each_figure(a.options().backward, visit); };
  };
  ChangedRow row{(before ? before : after)->name,
                 !before  ? "added"
                 : !after ? "removed"
                          : "changed",
                 describe(a, before), describe(b, after), paired_figures(list(before), list(after))};
  bool differs = !before || !after || row.before != row.after;
  for (const FigurePair& pair : row.figures) differs = differs || pair.before != pair.after;
  return differs ? std::optional(std::move(row)) : std::nullopt;
}

// Rows are matched by name, and rows of the same name in their order.
inline std::vector<ChangedRow> changed_rows(const ReportContent& a, const ReportContent& b) {
  const ReportRows before = all_rows(a, a.options().view);
  const ReportRows after = all_rows(b, b.options().view);
  std::unordered_map<std::string, std::vector<std::size_t>> unmatched;  // the last first
  for (std::size_t i = before.size(); i-- > 0;) unmatched[before[i].name].push_back(i);
  std::vector<bool> matched(before.size());
  std::vector<ChangedRow> changes;
  const auto compare = [&](const ReportRow* old_row, const ReportRow* new_row) {
    if (auto row = changed_row(a, old_row, b, new_row)) changes.push_back(std::move(*row));
  };
  for (const ReportRow& row : after) {
    std::vector<std::size_t>& namesakes = unmatched[row.name];
    compare(namesakes.empty() ? nullptr : &before[namesakes.back()], &row);
    if (namesakes.empty()) continue;
    matched[namesakes.back()] = true;
    namesakes.pop_back();
  }
  for (std::size_t i = 0; i < before.size(); ++i)
    if (!matched[i]) compare(&before[i], nullptr);
  return changes;
}

class DiffWriter {
 public:
  DiffWriter(std::ostream& out, const ReportContent& before, const ReportContent& after)
      : out_(out),
        before_(before),
        after_(after),
        rows_(changed_rows(before, after)),
        totals_(paired_figures([&](auto visit) { before.for_each_total(visit); },
                               [&](auto visit) { after.for_each_total(visit); })) {}

  void write() {
    if (options().format == Format::json) return write_json();
    options().format == Format::csv ? write_csv() : write_for_people();
  }

 private:
  [[nodiscard]] const ReportOptions& options() const { return before_.options(); }

  void write_for_people() {
    Prose prose(out_, options().format);
    prose.line("Before: " + before_.graph().name() + ", " + signature_text(before_.graph()));
    prose.line("After:  " + after_.graph().name() + ", " + signature_text(after_.graph()));
    prose.gap();
    if (!rows_.empty()) {
      prose.table(rows_table());
      prose.gap();
    }
    prose.table(totals_table());
    prose.gap();
    const std::string view(name_of(options().view));
    prose.line("Rows that differ in the " + view + " view: " + with_commas(rows_.size()) +
               ". FLOPs: " + convention_meaning(options().convention) + '.');
    for (const ReportContent* side : {&before_, &after_}) {
      for (const std::string& note : readable_notes(report_notes(*side)))
        prose.line("Note on " + side->graph().name() + ": " + note);
      if (!side->total().complete())
        prose.line("Incomplete: in " + side->graph().name() + ", " + incomplete_headline(*side) + '.');
    }
  }

  [[nodiscard]] TextTable totals_table() const {
    TextTable table({{"Total", CellKind::text}, {"Before"}, {"After"}, {"Change"}, {"Exactly"}, {"Relative"}});
    for (const FigurePair& pair : totals_) {
      if (pair.before == Figure{} && pair.after == Figure{}) continue;
      const auto spell = pair.key.find("bytes") == std::string::npos ? readable_count : readable_bytes;
      table.add_row({pair.key, pair.before.shown(spell), pair.after.shown(spell), pair.change_text(spell),
                     pair.change_text(with_commas),
                     (pair.change().value > 0 && pair.before.value != 0 ? "+" : "") +
                         share_text(pair.change(), pair.before.value)});
    }
    return table;
  }

  [[nodiscard]] TextTable rows_table() const {
    constexpr CellKind text = CellKind::text;
    TextTable table({{name_title(options().view), text},
                     {"Status", text},
                     {"Before", text},
                     {"After", text},
                     {"FLOPs change"},
                     {"MACs change"},
                     {"Params change"}});
    for (const ChangedRow& row : rows_)
      table.add_row({row.name, row.status, row.before, row.after, row.figure("flops").change_text(readable_count),
                     row.figure("macs").change_text(readable_count), row.figure("params").change_text(readable_count)});
    return table;
  }

  void write_csv() {
    constexpr CellKind text = CellKind::text;
    std::vector<TableColumn> columns{{"name", text}, {"status", text}, {"before", text}, {"after", text}};
    Figures{}.for_each_figure(options().backward, [&](const std::string& key, Figure /*figure*/) {
      for (const char* suffix : {"_before", "_after", "_change"}) columns.push_back({key + suffix});
    });
    write_csv_header(out_, columns);
    for (const ChangedRow& row : rows_) {
      Cells cells{row.name, row.status, row.before, row.after};
      for (const FigurePair& pair : row.figures)
        for (const Figure& figure : {pair.before, pair.after, pair.change()}) cells.push_back(csv_digits(figure));
      write_csv_row(out_, columns, cells);
    }
  }

  void write_json() {
    JsonWriter json(out_);
    const auto write_changes = [&](const std::vector<FigurePair>& pairs) {
      json.key("change").object([&] {
        for (const FigurePair& pair : pairs) write_figure(json.key(pair.key), pair.change());
      });
    };
    const auto write_row = [&](const ChangedRow& row) {
      json.key("name").text(row.name);
      json.key("status").text(row.status);
      json.key("before").text(row.before);
      json.key("after").text(row.after);
      write_changes(row.figures);
    };
    json.object([&] {
      json.key("format_version").integer(json_format_version);
      json.key("view").text(name_of(options().view));
      json.key("complete").boolean(before_.total().complete() && after_.total().complete());
      json.key("before").object([&] { write_json_overview(json, before_); });
      json.key("after").object([&] { write_json_overview(json, after_); });
      write_changes(totals_);
      json.key("rows").array([&] {
        for (const ChangedRow& row : rows_) json.object([&] { write_row(row); });
      });
    });
  }

  std::ostream& out_;
  const ReportContent& before_;
  const ReportContent& after_;
  std::vector<ChangedRow> rows_;
  std::vector<FigurePair> totals_;
};

template <class>
Comparison diff_of(const Graph& before, const Graph& after, const ReportOptions& options, ReportRules rules) {
  require_tabular(options);
  const ReportContent a = report_content(borrowed(before), options, rules);
  const ReportContent b = report_content(borrowed(after), options, rules);
  std::ostringstream out;
  DiffWriter(out, a, b).write();
  return {std::move(out).str(), a.total().complete() && b.total().complete()};
}

}  // namespace flopwise::detail
