// A model's totals at several sizes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/model/arena_needs.hpp"
#include "flopwise/report/report.hpp"
#include "flopwise/report/state_label.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise {

/// A size to vary, such as the batch, and the values that it takes.
struct SweepAxis {
  std::string name{};
  std::vector<Dim> sizes{};
};

/// The model at one size of each axis.
struct SweepPoint {
  std::vector<Dim> sizes{};          ///< In the order of the axes.
  Statistics totals{};               ///< As `Report::totals`.
  bool complete = true;              ///< If not, the totals lack some nodes.
  bool peak_complete = true;         ///< Filters may leave an uncounted node out of the sums, but not out of the peak.
  std::vector<std::string> notes{};  ///< As `Report::notes`.
  bool worst_case = false;           ///< As `Graph::assumes_worst_case`.
  bool arena_too_small = false;      ///< As `GraphArena::too_small`.
  bool has_variables = false;        ///< Some of the state is stored variables, and not a cache.
};

/// What `sweep` returns. "flopwise/report/sweep_report.hpp" writes it.
struct Sweep {
  std::string model{};
  Convention convention = Convention::executed;
  bool per_sample = false;
  std::vector<SweepAxis> axes{};
  std::vector<SweepPoint> points{};  ///< Every combination of sizes. The last axis changes fastest.

  /// False if the totals of some point lack some nodes.
  [[nodiscard]] bool complete() const {
    return std::all_of(points.begin(), points.end(), [](const SweepPoint& point) { return point.complete; });
  }

  /// Whether some point took what depends on data at its dearest.
  [[nodiscard]] bool worst_case() const {
    return std::any_of(points.begin(), points.end(), [](const SweepPoint& point) { return point.worst_case; });
  }

  /// A point's sizes, as "batch=8 tokens=128".
  [[nodiscard]] std::string label(const SweepPoint& point) const {
    std::string text;
    for (std::size_t i = 0; i < axes.size(); ++i)
      text += (i > 0 ? " " : "") + axes[i].name + '=' + std::to_string(point.sizes.at(i));
    return text;
  }
};

namespace detail {

inline constexpr std::size_t most_sweep_points = 1000;  // each is a whole trace or import

inline std::size_t count_sweep_points(const std::vector<SweepAxis>& axes) {
  if (axes.empty()) fail("a sweep needs an axis");
  std::set<std::string> names;
  std::size_t points = 1;
  for (const SweepAxis& axis : axes) {
    if (axis.sizes.empty()) fail("the axis \"" + axis.name + "\" of the sweep has no sizes");
    if (!names.insert(axis.name).second) fail("the sweep has two axes called \"" + axis.name + '"');
    if (axis.sizes.size() > most_sweep_points / points)
      fail("the sweep has more combinations of sizes than the limit of " + with_commas(most_sweep_points));
    points *= axis.sizes.size();
  }
  return points;
}

inline SweepPoint sweep_point(std::vector<Dim> sizes, const Graph& graph, const Report& counted) {
  return {.sizes = std::move(sizes),
          .totals = counted.totals(),
          .complete = counted.complete(),
          .peak_complete = graph.total().complete,
          .notes = counted.notes(),
          .worst_case = graph.assumes_worst_case(),
          .arena_too_small = graph.arena_needs() && graph.arena_needs()->too_small,
          .has_variables = reads_variables(graph)};
}

inline std::vector<Dim> sizes_of_point(const std::vector<SweepAxis>& axes, std::size_t index) {
  std::vector<Dim> sizes(axes.size());
  for (std::size_t i = axes.size(); i-- > 0; index /= axes[i].sizes.size())
    sizes[i] = axes[i].sizes[index % axes[i].sizes.size()];
  return sizes;
}

}  // namespace detail

/// The totals of `graph_at(sizes)` for every combination of the axes' sizes, which it gets as a `std::vector<Dim>`.
/// Only one graph is held at a time. `options` and `Custom` are those of `report`; the view and the format play no
/// part. An `Error` at some point is thrown again with that point's sizes. There may be up to 1,000 points.
template <class... Custom, class GraphAt>
[[nodiscard]] Sweep sweep(std::vector<SweepAxis> axes, GraphAt&& graph_at, ReportOptions options = {}) {
  const std::size_t count = detail::count_sweep_points(axes);
  options.format = Format::table;
  Sweep result{.convention = options.convention, .per_sample = options.per_sample, .axes = std::move(axes)};
  for (std::size_t index = 0; index < count; ++index) {
    SweepPoint point{.sizes = detail::sizes_of_point(result.axes, index)};
    try {
      const Graph graph = graph_at(std::as_const(point.sizes));
      point = detail::sweep_point(point.sizes, graph, report<Custom...>(graph, options));
      result.model = graph.name();
    } catch (const Error& error) {
      detail::fail("at " + result.label(point) + ": " + error.what());
    }
    result.points.push_back(std::move(point));
  }
  return result;
}

}  // namespace flopwise
