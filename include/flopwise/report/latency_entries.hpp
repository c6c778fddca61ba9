// The options of a latency report, and what it calls. latency_report_inl.hpp defines that.
#pragma once

#include <ostream>

#include "flopwise/latency/device.hpp"
#include "flopwise/latency/latency.hpp"
#include "flopwise/report/options.hpp"

namespace flopwise {

/// The options of a `LatencyReport`.
struct LatencyReportOptions {
  View view = View::op;
  std::optional<std::size_t> depth{};  ///< Of the scope view.
  Roofline roofline{};                 ///< Decides what bounds each row; without it, that is left out.
  std::string basis = "measured";      ///< What kind of time it is, such as "predicted" or "lower bound".
  std::string device{};
  std::vector<std::string> notes{};
  std::vector<std::pair<std::string, double>> more_totals{};  ///< Further keys of `totals` in JSON.
  std::string passes = "inferences";                          ///< What the first line counts a second.
  std::string summary{};                                      ///< A line below the first.
  std::string engine{};                                       ///< The key `engine` in JSON.
};

namespace detail {

enum class LatencyFormat : std::uint8_t { table, markdown, csv, json, trace, flops_time_svg, roofline_svg };

template <class = void>
void write_latency(std::ostream& out, LatencyFormat format, const Graph& graph, const Latency& latency,
                   const LatencyReportOptions& options);

}  // namespace detail
}  // namespace flopwise
