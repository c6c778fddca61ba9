#pragma once

#include <memory>
#include <ostream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/report/entries.hpp"

namespace flopwise {

/// What `report` returns. Write it to a stream with `<<`, or take it with `to_string`.
class Report {
 public:
  explicit Report(std::shared_ptr<const detail::ReportBody> body) : body_(std::move(body)) {}

  /// False if a node lacks a count, a rule of the convention, or a backward rule that is needed, or if the arena
  /// may need more.
  /// The totals are then lower bounds, unless the graph `assumes_worst_case`.
  [[nodiscard]] bool complete() const { return body_->complete(); }

  /// The totals under their JSON keys, such as "flops" and "peak_activation_bytes", and the ops' own statistics.
  [[nodiscard]] Statistics totals() const { return body_->totals(); }

  /// What a reader of the counts should know. Every format but CSV includes them.
  [[nodiscard]] std::vector<std::string> notes() const { return body_->notes(); }

  friend std::ostream& operator<<(std::ostream& out, const Report& report) {
    report.body_->write(out);
    return out;
  }

 private:
  std::shared_ptr<const detail::ReportBody> body_;
};

/// The whole text of a report.
inline std::string to_string(const Report& report) {
  std::ostringstream out;
  out << report;
  return std::move(out).str();
}

/// A report on a graph, which must outlive it: `std::cout << report(graph, {.view = View::scope})`.
/// `Custom` names your own ops, if they have convention or backward rules. A filter that is malformed or leaves no
/// node throws `Error`.
template <class... Custom>
[[nodiscard]] Report report(const Graph& graph, const ReportOptions& options = {}) {
  return Report(detail::report_on(detail::borrowed(graph), options, detail::report_rules<Custom...>));
}

/// A report that keeps its graph: `report(trace(model, shape))`.
template <class... Custom>
[[nodiscard]] Report report(Graph&& graph, const ReportOptions& options = {}) {
  return Report(
      detail::report_on(std::make_shared<const Graph>(std::move(graph)), options, detail::report_rules<Custom...>));
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/report/report_inl.hpp"
#endif
