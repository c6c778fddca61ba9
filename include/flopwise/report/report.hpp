#pragma once

#include <memory>
#include <ostream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/conventions.hpp"
#include "flopwise/model/backward.hpp"
#include "flopwise/report/dot.hpp"
#include "flopwise/report/exact_table.hpp"
#include "flopwise/report/html.hpp"
#include "flopwise/report/json.hpp"
#include "flopwise/report/table.hpp"

namespace flopwise {

/// What `report` returns. Write it to a stream with `<<`, or take it with `to_string`.
class Report {
 public:
  explicit Report(detail::ReportContent content) : content_(std::move(content)) {}

  /// False if a node lacks a count, a rule of the convention, or a backward rule that is needed.
  /// The totals are then lower bounds.
  [[nodiscard]] bool complete() const { return content_.total().complete(); }

  /// The totals under their JSON keys, such as "flops" and "peak_activation_bytes", and the ops' own statistics.
  [[nodiscard]] Statistics totals() const {
    Statistics all;
    content_.for_each_total([&](const char* key, detail::Figure figure) { all.add(key, figure.value); });
    for (const auto& [name, value] : content_.total().statistics)
      if (!all.find(name)) all.add(name, value);
    return all;
  }

  /// What a reader of the counts should know. Every format but CSV includes them.
  [[nodiscard]] std::vector<std::string> notes() const { return detail::report_notes(content_); }

  friend std::ostream& operator<<(std::ostream& out, const Report& report) {
    const detail::ReportContent& content = report.content_;
    switch (content.options().format) {
      case Format::table: detail::write_table_report(out, content); break;
      case Format::json: detail::write_json_report(out, content); break;
      case Format::csv: detail::write_csv_report(out, content); break;
      case Format::markdown: detail::write_markdown_report(out, content); break;
      case Format::dot: detail::DotWriter(out, content).write(); break;
      case Format::html: detail::write_html_report(out, content); break;
    }
    return out;
  }

 private:
  detail::ReportContent content_;
};

/// The whole text of a report.
inline std::string to_string(const Report& report) {
  std::ostringstream out;
  out << report;
  return std::move(out).str();
}

namespace detail {

template <class... Custom>
ReportContent report_content(std::shared_ptr<const Graph> graph, const ReportOptions& options,
                             bool every_convention = false) {
  NodeReadings readings;
  for (const Convention convention : all_conventions)
    if (convention == options.convention || every_convention || options.format == Format::html)
      readings.under(convention) = count_as<Custom...>(convention, *graph).nodes;
  if (options.backward) {
    const BackwardPass pass = backward_pass<Custom...>(*graph);
    for (const Backward& node : pass.nodes)
      readings.backward.push_back({backward_flops(options.convention, node), node.macs, node.saved_bytes});
    for (const NodeId id : pass.missing) readings.backward[id].flops.reset();
  }
  return {std::move(graph), options, std::move(readings)};
}

// A pointer that owns nothing.
inline std::shared_ptr<const Graph> borrowed(const Graph& graph) { return {std::shared_ptr<const Graph>(), &graph}; }

}  // namespace detail

/// A report on a graph, which must outlive it: `std::cout << report(graph, {.view = View::scope})`.
/// `Custom` names your own ops, if they have convention or backward rules. A filter that is malformed or leaves no
/// node throws `Error`.
template <class... Custom>
[[nodiscard]] Report report(const Graph& graph, const ReportOptions& options = {}) {
  return Report(detail::report_content<Custom...>(detail::borrowed(graph), options));
}

/// A report that keeps its graph: `report(trace(model, shape))`.
template <class... Custom>
[[nodiscard]] Report report(Graph&& graph, const ReportOptions& options = {}) {
  return Report(detail::report_content<Custom...>(std::make_shared<const Graph>(std::move(graph)), options));
}

}  // namespace flopwise
