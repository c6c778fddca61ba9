// The aligned table, for a terminal: a few columns in readable units.
#pragma once

#include <algorithm>
#include <ostream>
#include <string>
#include <vector>

#include "flopwise/report/summary.hpp"

namespace flopwise::detail {

// Receives the columns of a row one by one, so that each title stands beside the code of its cell.
struct RowCells {
  std::vector<TableColumn> columns;
  Cells cells;

  void text(const std::string& title, std::string cell) {
    columns.push_back({title, CellKind::text});
    cells.push_back(std::move(cell));
  }
  void number(const std::string& title, std::string cell) {
    columns.push_back({title, CellKind::number});
    cells.push_back(std::move(cell));
  }
};

inline const char* name_title(View view) {
  constexpr std::array titles{"Op", "Scope", "Layer", "Source line", "Layer", "Weight", "Block"};
  return titles[static_cast<std::size_t>(view)];
}

inline std::string share_text(Figure part, Count whole) {
  return part.known == Known::not_at_all ? "?" : percent(part.value, whole);
}

// "1x64 +2" for three tensors, so that one split does not widen a whole column.
inline std::string first_shape_text(const Graph& graph, std::span<const TensorId> tensors) {
  if (tensors.size() < 2) return shapes_text(graph, tensors);
  return shapes_text(graph, tensors.first(1)) + " +" + std::to_string(tensors.size() - 1);
}

// The row of the totals is the one that has no first node.
inline RowCells readable_weight_cells(const ReportContent& content, const ReportRow& row) {
  const Cost& cost = row.figures.cost;
  const GraphTensor* weight = row.first == no_id ? nullptr : &content.graph().tensor(row.weight);
  RowCells line;
  line.text("Weight", row.name);
  line.text("Shape", weight ? to_string(weight->spec.shape) : "");
  line.text("Type", weight ? std::string(weight->type_name()) : "");
  line.number("Uses", weight ? with_commas(row.figures.nodes) : "");
  line.number("Params", row.figures.of_cost(cost.params).shown(readable_count));
  line.number("Buffers", row.figures.of_cost(cost.buffers).shown(readable_count));
  line.number("Bytes", row.figures.of_cost(cost.weight_bytes).shown(readable_bytes));
  line.number("Share", percent(cost.weight_bytes, content.total().cost.weight_bytes));
  return line;
}

inline RowCells readable_cells(const ReportContent& content, const ReportRow& row) {
  const View view = content.options().view;
  if (view == View::weights) return readable_weight_cells(content, row);
  const Figures& figures = row.figures;
  const Figures& total = content.total();
  const bool is_total = row.first == no_id;
  const bool indented = view == View::scope && !is_total;
  RowCells line;
  line.text(name_title(view),
            indented ? std::string(2 * (row.depth - 1), ' ') + row.name.substr(row.own_name_at) : row.name);
  if (lists_nodes(view)) line.text("Op", is_total ? "" : std::string(content.node(row.first).op_name()));
  if (!groups_nodes(view))
    line.text("Output", is_total ? "" : first_shape_text(content.graph(), row_outputs(content, view, row)));
  if (!lists_nodes(view)) line.number("Nodes", with_commas(figures.nodes));
  line.number("FLOPs", figures.forward().shown(readable_count));
  line.number("Share", share_text(figures.forward(), total.flops));
  if (view == View::graph) line.number("With upstream", is_total ? "" : row.running_flops.shown(readable_count));
  if (view == View::graph || groups_nodes(view))
    line.number("Cumulative", is_total ? "" : share_text(row.running_flops, total.flops));
  if (content.options().backward) line.number("Backward FLOPs", figures.backward().shown(readable_count));
  line.number("MACs", figures.of_cost(figures.cost.macs).shown(readable_count));
  line.number("Params", figures.of_cost(figures.cost.params).shown(readable_count));
  if (view == View::graph) return line;
  if (total.cost.state_bytes != 0)
    line.number(content.state_label(), figures.of_cost(figures.cost.state_bytes).shown(readable_bytes));
  line.number("Bytes moved", figures.traffic().shown(readable_bytes));
  line.number("FLOPs/byte", figures.intensity() ? three_digits(*figures.intensity()) : "-");
  return line;
}

// The shown rows of the view and then the totals, with the cells that `cells_of(content, row)` gives.
inline TextTable view_table(const ReportContent& content,
                            RowCells (*cells_of)(const ReportContent&, const ReportRow&)) {
  if (content.options().view == View::arena) return arena_table(*content.arena(), content.options().format);
  RowCells total = cells_of(content, {.name = "Total", .figures = content.total()});
  TextTable table(std::move(total.columns));
  std::size_t hidden = 0;
  for (const ReportRow& row : all_rows(content, content.options().view)) {
    if (!is_hidden(content, row))
      table.add_row(cells_of(content, row).cells);
    else if (content.options().view != View::scope || row.depth == 1)  // others are inside a row that is shown
      ++hidden;
  }
  if (hidden > 0) table.add_row({'(' + counted_noun(hidden, "hidden row") + ')'});
  table.add_rule();
  table.add_row(std::move(total.cells));
  return table;
}

inline void write_table_report(std::ostream& out, const ReportContent& content) {
  out << printable(content.graph().name() + ": " + signature_text(content.graph())) << "\n\n";
  view_table(content, readable_cells).write_aligned(out);
  out << '\n';
  TextTable summary({{"", CellKind::text}, {""}, {""}, {"", CellKind::text}});
  for (const SummaryLine& line : summary_lines(content))
    summary.add_row({line.label, line.readable, line.exact, line.remark});
  summary.write_aligned(out);

  // On a terminal the end is what stays in sight.
  const std::vector<std::string> notes = readable_notes(report_notes(content));
  if (!notes.empty()) out << '\n';
  for (const std::string& note : notes) out << "Note: " << printable(note) << '\n';
  if (content.total().complete()) return;
  out << "\nIncomplete: " << incomplete_headline(content) << ".\n";
  gap_table(content).write_aligned(out);
}

}  // namespace flopwise::detail
