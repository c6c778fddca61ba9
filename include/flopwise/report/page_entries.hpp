// What an HTML page shows beside a report's counts, and what writes it. report_inl.hpp defines that.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "flopwise/report/entries.hpp"
#include "flopwise/report/latency_entries.hpp"

namespace flopwise::detail {

// The graph that was timed need not be the one that is counted: an engine may have fused it.
struct PageTimes {
  const Graph& graph;
  const Latency& latency;
  const LatencyReportOptions& options;
};

struct PageExtras {
  std::string title{};                  // by default the graph's name
  std::string subtitle{};               // before the inputs and outputs
  std::optional<PageTimes> times{};     // of the whole graph and batch, so the report must have no filter
  std::vector<std::string> excesses{};  // by how much each budget is missed
};

template <class = void>
void write_page(std::ostream& out, const Graph& graph, const ReportOptions& options, ReportRules rules,
                const PageExtras& extras);

}  // namespace flopwise::detail
