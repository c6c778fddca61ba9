// CSV and Markdown, whose rows carry shapes and every count in full.
#pragma once

#include <ostream>
#include <string>

#include "flopwise/report/table.hpp"

namespace flopwise::detail {

// The row of the totals is the one that has no first node.
inline RowCells exact_cells(const ReportContent& content, const ReportRow& row) {
  const View view = content.options().view;
  const bool csv = content.options().format == Format::csv;
  const bool is_total = row.first == no_id;
  RowCells line;
  const auto add_figure = [&](const std::string& key, Figure figure) {
    line.number(key, csv ? csv_digits(figure) : figure.shown(with_commas));
  };
  const auto add_share = [&](const char* key, Figure part) {
    const Count whole = content.total().flops;
    const bool defined = part.if_any() && whole != 0;
    line.number(key, !csv      ? share_text(part, whole)
                     : defined ? with_decimals(part.value.to_double() / whole.to_double(), 6)
                               : "");
  };
  const auto shapes = [&](auto tensors_of) {
    return is_total ? "" : shapes_text(content.graph(), tensors_of(content, view, row));
  };

  line.text(view == View::op ? "op" : "name", row.name);
  if (lists_nodes(view)) line.text("op", is_total ? "" : std::string(content.node(row.first).op_name()));
  if (view == View::weights) {
    line.text("shape", shapes(row_outputs));
    line.text("type", is_total ? "" : std::string(content.graph().tensor(row.weight).type_name()));
    line.number("uses", is_total ? "" : std::to_string(row.figures.nodes));
    row.figures.for_each_figure(false, [&](const char* key, Figure figure) {
      if (is_weight_field(key)) add_figure(key, figure);
    });
    return line;
  }
  if (view == View::scope) line.number("depth", is_total ? "" : std::to_string(row.depth));
  if (!groups_nodes(view)) {
    line.text("input_shapes", shapes(row_inputs));
    line.text("output_shapes", shapes(row_outputs));
  }
  add_figure("nodes", {row.figures.nodes});
  add_share("share", row.figures.forward());
  const Figure running = is_total ? row.figures.forward() : row.running_flops;
  if (groups_nodes(view)) add_share("cumulative_share", running);
  if (view == View::graph) add_figure("upstream_flops", running);
  row.figures.for_each_figure(content.options().backward, add_figure);
  for (const auto& statistic : content.total().statistics) {
    if (const auto value = row.figures.statistics.find(statistic.name))
      add_figure(statistic.name, row.figures.of_cost(*value));
    else
      line.number(statistic.name, "");
  }
  if (csv) line.text("complete", row.figures.complete() ? "true" : "false");
  return line;
}

// There is no row of totals, so that a column can be summed.
inline void write_csv_report(std::ostream& out, const ReportContent& content) {
  if (content.options().view == View::arena) return arena_table(*content.arena(), Format::csv).write_csv(out);
  const std::vector<TableColumn> columns = exact_cells(content, {}).columns;
  write_csv_header(out, columns);
  for (const ReportRow& row : shown_rows(content, content.options().view))
    write_csv_row(out, columns, exact_cells(content, row).cells);
}

inline void write_markdown_report(std::ostream& out, const ReportContent& content) {
  out << "## " << markdown_text(content.graph().name())
      << "\n\nShapes: " << markdown_text(signature_text(content.graph())) << "\n\n";
  if (!content.total().complete()) {
    out << "**Incomplete:** " << incomplete_headline(content) << ".\n\n";
    gap_table(content).write_markdown(out);
    out << '\n';
  }
  TextTable summary({{"Total", CellKind::text}, {"About"}, {"Exactly"}, {"Remark", CellKind::text}});
  for (const SummaryLine& line : summary_lines(content))
    summary.add_row({line.label, line.readable, line.exact, line.remark});
  summary.write_markdown(out);
  for (const std::string& note : readable_notes(report_notes(content)))
    out << "\nNote: " << markdown_text(note) << '\n';
  out << '\n';
  view_table(content, exact_cells).write_markdown(out);
}

}  // namespace flopwise::detail
