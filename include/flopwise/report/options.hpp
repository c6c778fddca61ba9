// What a report shows, and in which format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/conventions/reading.hpp"
#include "flopwise/model/arena_block.hpp"
#include "flopwise/model/liveness.hpp"
#include "flopwise/report/fit.hpp"
#include "flopwise/training/options.hpp"

namespace flopwise {

/// What a report has a row for.
enum class View : std::uint8_t {
  op,       ///< Each kind of op, the dearest first.
  scope,    ///< Each scope, as a tree.
  layer,    ///< Each node, in the order in which they run.
  code,     ///< Each source line that opens a scope, the dearest first.
  graph,    ///< Each node, with the FLOPs of all that feeds it.
  weights,  ///< Each parameter and buffer.
  arena,    ///< Each block of the arena, with its offset. It needs `ReportOptions::arena`.
};

/// How a report is written.
enum class Format : std::uint8_t {
  table,     ///< Aligned text with readable units.
  json,      ///< Totals, ops and layers, and the rows of the view.
  csv,       ///< The rows of the view alone.
  markdown,  ///< Totals and rows, with exact counts.
  dot,       ///< The graph for Graphviz, clustered by scope and shaded by FLOPs.
  html,      ///< One self-contained page.
  svg,       ///< The memory over a training step, or the arena. It needs `train` or `arena`.
};

/// The order of rows. Counts sort with the largest first.
enum class SortBy : std::uint8_t { order, flops, macs, params, bytes, name };

/// The options of `report`.
struct ReportOptions {
  View view = View::op;
  Format format = Format::table;
  Convention convention = Convention::executed;  ///< What the FLOPs follow. MACs never do.
  bool backward = false;                         ///< Also count the backward pass.
  bool per_sample = false;                       ///< Divide all but weights by the first input's leading axis.
  std::string scope{};                           ///< Count only nodes whose name or scope has a match of this regex.
  std::string exclude{};                         ///< Leave out nodes whose name, scope or op has a match of this one.
  std::optional<std::size_t> depth{};            ///< Hide rows inside more scopes than this. Totals keep them.
  Count min_flops{};                             ///< Hide rows with fewer FLOPs. Totals keep them.
  std::optional<SortBy> sort{};                  ///< By default the view's own order.
  MemoryOptions memory{};                        ///< For the peak of activations.
  std::optional<TrainingOptions> train{};        ///< Report a whole training step. This implies `backward`.
  std::optional<MemoryFit> fit{};                ///< What `largest_fitting` found, to be shown with the totals.
  std::optional<ArenaOptions> arena{};           ///< Plan an arena, which takes the peak's place in the total memory.
};

namespace detail {

// In the order of the enumerators.
inline constexpr std::array view_names{"op", "scope", "layer", "code", "graph", "weights", "arena"};
inline constexpr std::array planner_names{"best", "tflite-micro"};
inline constexpr std::array format_names{"table", "json", "csv", "markdown", "dot", "html", "svg"};
inline constexpr std::array sort_names{"order", "flops", "macs", "params", "bytes", "name"};

}  // namespace detail

/// The view's name, as `--view` takes it.
constexpr std::string_view name_of(View view) { return detail::view_names[static_cast<std::size_t>(view)]; }

/// The planner's name, as `--arena` takes it.
constexpr std::string_view name_of(ArenaPlanner planner) {
  return detail::planner_names[static_cast<std::size_t>(planner)];
}

}  // namespace flopwise
