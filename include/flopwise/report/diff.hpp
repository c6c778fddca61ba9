// What changed between two models.
#pragma once

#include "flopwise/report/report.hpp"

namespace flopwise {

/// The totals of two graphs side by side, and the rows of the view that differ. `options` and `Custom` are those of
/// `report`; the format is a table, JSON, CSV or Markdown.
template <class... Custom>
[[nodiscard]] Comparison diff(const Graph& before, const Graph& after, const ReportOptions& options = {}) {
  return detail::diff_of(before, after, options, detail::report_rules<Custom...>);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/report/diff_inl.hpp"
#endif
