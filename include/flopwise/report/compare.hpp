// Why the tools disagree on one model.
#pragma once

#include "flopwise/report/report.hpp"

namespace flopwise {

/// A graph's FLOPs by op under every convention, and in words where each differs from what is executed.
/// Of the options it reads `format` (a table, JSON, CSV or Markdown), `scope`, `exclude` and `per_sample`.
template <class... Custom>
[[nodiscard]] Comparison compare_conventions(const Graph& graph, const ReportOptions& options = {}) {
  return detail::conventions_of(graph, options, detail::report_rules<Custom...>);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/report/compare_inl.hpp"
#endif
