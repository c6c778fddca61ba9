// The definition of `report_on`.
#pragma once

#include "flopwise/model/graph_arena.hpp"
#include "flopwise/report/dot.hpp"
#include "flopwise/report/entries.hpp"
#include "flopwise/report/exact_table.hpp"
#include "flopwise/report/html.hpp"
#include "flopwise/report/json.hpp"
#include "flopwise/report/step_plot.hpp"
#include "flopwise/report/table.hpp"

namespace flopwise::detail {

inline ReportContent report_content(std::shared_ptr<const Graph> graph, ReportOptions options, ReportRules rules,
                                    bool every_convention = false) {
  if (options.format == Format::svg && !options.train && !options.arena)
    fail("svg plots the memory of a training step or an arena, so it needs one");
  if (options.view == View::arena && !options.arena) fail("the arena view needs an arena, so name its planner");
  if (options.arena && options.train) fail("an arena is planned for inference, and not for a training step");
  NodeReadings readings;
  if (options.arena) {
    options.arena->in_place = options.arena->in_place || options.memory.in_place;
    readings.arena = std::make_shared<const GraphArena>(plan_arena(*graph, *options.arena));
  }
  readings.idle_params = graph->total().params - active_params(*graph);
  if (options.train) {
    readings.step = std::make_shared<const TrainingStep>(plan_step(*graph, *options.train, rules.run_rule));
    graph = {readings.step, &readings.step->graph};
    options.backward = true;
  }
  for (const Convention convention : all_conventions)
    if (convention == options.convention || every_convention || options.format == Format::html)
      readings.under(convention) = rules.count_as(convention, *graph).nodes;
  if (options.backward) {
    const BackwardPass pass = readings.step ? readings.step->backward : rules.backward_pass(*graph, {});
    for (const Backward& node : pass.nodes)
      readings.backward.push_back({backward_flops(options.convention, node), node.macs, node.saved_bytes});
    for (const NodeId id : pass.missing) readings.backward[id].flops.reset();
  }
  return {std::move(graph), std::move(options), std::move(readings)};
}

// `diff` and `compare_conventions` have no other formats.
inline void require_tabular(const ReportOptions& options) {
  if (options.format == Format::dot || options.format == Format::html || options.format == Format::svg)
    fail("a comparison is written as a table, JSON, CSV or Markdown");
  if (options.view == View::arena) fail("a comparison has no arena view");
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

class GraphReport final : public ReportBody {
 public:
  explicit GraphReport(ReportContent content) : content_(std::move(content)) {}

  [[nodiscard]] bool complete() const override { return content_.complete(); }
  [[nodiscard]] std::vector<std::string> notes() const override { return report_notes(content_); }

  [[nodiscard]] Statistics totals() const override {
    Statistics all;
    content_.for_each_total([&](const char* key, Figure figure) { all.add(key, figure.value); });
    for (const auto& [name, value] : content_.total().statistics)
      if (!all.find(name)) all.add(name, value);
    return all;
  }

  void write(std::ostream& out) const override {
    switch (content_.options().format) {
      case Format::table: write_table_report(out, content_); break;
      case Format::json: write_json_report(out, content_); break;
      case Format::csv: write_csv_report(out, content_); break;
      case Format::markdown: write_markdown_report(out, content_); break;
      case Format::dot: DotWriter(out, content_).write(); break;
      case Format::html: write_html_report(out, content_); break;
      case Format::svg:
        if (content_.step() != nullptr) return write_svg(out, *content_.step());
        out << plot::ArenaPlot(*content_.arena()).draw(content_.graph().name(), false);
        break;
    }
  }

 private:
  ReportContent content_;
};

template <class>
std::shared_ptr<const ReportBody> report_on(std::shared_ptr<const Graph> graph, const ReportOptions& options,
                                            ReportRules rules) {
  return std::make_shared<GraphReport>(report_content(std::move(graph), options, rules));
}

template <class>
void write_page(std::ostream& out, const Graph& graph, const ReportOptions& options, ReportRules rules,
                const PageExtras& extras) {
  write_html_report(out, report_content(borrowed(graph), options, rules, true), extras);
}

}  // namespace flopwise::detail
