#pragma once
// A measured or predicted forward pass as a table, JSON, CSV, Markdown, a Chrome trace, a plot or an HTML page.

#include <ostream>

#include "flopwise/latency/utilisation.hpp"
#include "flopwise/report/latency_entries.hpp"
#include "flopwise/report/page_entries.hpp"
#include "flopwise/report/plots.hpp"
#include "flopwise/report/report.hpp"

namespace flopwise {

/// Writes the times of a graph's nodes. It refers to the graph and the times, which must outlive it.
/// FLOPs and bytes are as executed: those of a fused node are in the row of the node that took it in.
class LatencyReport {
 public:
  LatencyReport(const Graph& graph, const Latency& latency, LatencyReportOptions options = {})
      : graph_(graph), latency_(latency), options_(std::move(options)) {
    if (latency.nodes.size() != graph.nodes().size()) detail::fail("these times belong to another graph");
  }

  /// Aligned text, between a headline and the notes.
  void write_table(std::ostream& out) const { write(out, As::table); }
  /// The same in Markdown.
  void write_markdown(std::ostream& out) const { write(out, As::markdown); }
  /// The rows of the view, with the keys of JSON as columns. What is not known is empty.
  void write_csv(std::ostream& out) const { write(out, As::csv); }
  /// `totals`, `by_op`, `layers`, and the `rows` of any other view. What is not known is null.
  void write_json(std::ostream& out) const { write(out, As::json); }
  /// Chrome's trace format, which Perfetto opens: a slice for each node that takes time, end to end.
  void write_trace(std::ostream& out) const { write(out, As::trace); }
  /// Each node's FLOPs against its time.
  void write_flops_time_svg(std::ostream& out) const { write(out, As::flops_time_svg); }
  /// Each node under the roofline, which the options must have.
  void write_roofline_svg(std::ostream& out) const { write(out, As::roofline_svg); }
  /// The page of `Format::html`, with the time of each layer and, if the options have one, the roofline.
  /// `Custom` names your own ops, as for `report`.
  template <class... Custom>
  void write_html(std::ostream& out) const {
    detail::write_page(out, graph_, {}, detail::report_rules<Custom...>,
                       {.times = detail::PageTimes{graph_, latency_, options_}});
  }

 private:
  using As = detail::LatencyFormat;

  void write(std::ostream& out, As format) const { detail::write_latency(out, format, graph_, latency_, options_); }

  const Graph& graph_;
  const Latency& latency_;
  LatencyReportOptions options_;
};

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/report/latency_report_inl.hpp"
#endif
