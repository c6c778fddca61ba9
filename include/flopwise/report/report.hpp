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
  explicit Report(detail::Survey survey) : survey_(std::move(survey)) {}

  /// False if a node lacks a count, a rule of the convention, or a backward rule that is needed.
  /// The totals are then lower bounds.
  [[nodiscard]] bool complete() const { return survey_.total().complete(); }

  /// The totals under their JSON keys, such as "flops" and "peak_activation_bytes", and the ops' own statistics.
  [[nodiscard]] Statistics totals() const {
    Statistics all;
    survey_.for_each_total([&](const char* key, detail::Figure figure) { all.add(key, figure.value); });
    for (const auto& [name, value] : survey_.total().statistics)
      if (!all.find(name)) all.add(name, value);
    return all;
  }

  /// What a reader of the counts should know. Every format but CSV includes them.
  [[nodiscard]] std::vector<std::string> notes() const { return detail::report_notes(survey_); }

  friend std::ostream& operator<<(std::ostream& out, const Report& report) {
    const detail::Survey& survey = report.survey_;
    switch (survey.options().format) {
      case Format::table: detail::write_table_report(out, survey); break;
      case Format::json: detail::write_json_report(out, survey); break;
      case Format::csv: detail::write_csv_report(out, survey); break;
      case Format::markdown: detail::write_markdown_report(out, survey); break;
      case Format::dot: detail::DotWriter(out, survey).write(); break;
      case Format::html: detail::write_html_report(out, survey); break;
    }
    return out;
  }

 private:
  detail::Survey survey_;
};

/// The whole text of a report.
inline std::string to_string(const Report& report) {
  std::ostringstream out;
  out << report;
  return std::move(out).str();
}

namespace detail {

template <class... Custom>
Survey survey_of(std::shared_ptr<const Graph> graph, const ReportOptions& options, bool every_convention = false) {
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
  return Report(detail::survey_of<Custom...>(detail::borrowed(graph), options));
}

/// A report that keeps its graph: `report(trace(model, shape))`.
template <class... Custom>
[[nodiscard]] Report report(Graph&& graph, const ReportOptions& options = {}) {
  return Report(detail::survey_of<Custom...>(std::make_shared<const Graph>(std::move(graph)), options));
}

}  // namespace flopwise
