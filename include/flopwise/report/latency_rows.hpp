#pragma once
// Sums the times of nodes into the rows of a view.

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "flopwise/latency/latency.hpp"
#include "flopwise/report/rows.hpp"

namespace flopwise::detail {

struct LatencyRow {
  std::string name{};
  std::string op{}, kernel{};  // if all its nodes share one
  std::size_t nodes = 0, depth = 0;
  double seconds = 0, flops = 0, bytes = 0;
  double seconds_at_peak = 0;     // of its FLOPs, if the nodes have peaks of their own
  double upstream_seconds = NAN;  // in the graph view: with all that feeds it
  Count output_bytes{}, weight_bytes{};
  bool complete = true;

  void add(const Graph& graph, NodeId id, const NodeLatency& time) {
    const Node& node = graph.nodes()[id];
    op = nodes == 0 || op == node.op_name() ? node.op_name() : "";
    kernel = nodes == 0 || kernel == time.kernel ? time.kernel : "";
    ++nodes;
    seconds += time.seconds;
    flops += time.flops;
    if (time.peak_flops > 0) seconds_at_peak += time.flops / time.peak_flops;
    bytes += time.bytes;
    weight_bytes += node.cost.weight_bytes;
    complete = complete && node.counted();
    if (time.kernel == "fused" || node.op.aliases()) return;
    for (const TensorId output : node.outputs) output_bytes += graph.tensor(output).bytes();
  }
};

inline bool is_timed(const Node& node) { return !node.setup && !node.folded(); }

inline LatencyRow latency_total(const Graph& graph, const Latency& latency) {
  LatencyRow total{"Total"};
  for (NodeId id = 0; id < graph.nodes().size(); ++id)
    if (is_timed(graph.nodes()[id])) total.add(graph, id, latency.nodes[id]);
  total.seconds += latency.unplaced_seconds;
  total.op = total.kernel = "";
  return total;
}

/// A row for each node that is `wanted`, in the order that they run.
template <class Wanted>
std::vector<LatencyRow> latency_by_node(const Graph& graph, const Latency& latency, Wanted wanted) {
  std::vector<LatencyRow> rows;
  for (NodeId id = 0; id < graph.nodes().size(); ++id)
    if (const Node& node = graph.nodes()[id]; is_timed(node) && wanted(node))
      rows.emplace_back(LatencyRow{node.name}).add(graph, id, latency.nodes[id]);
  return rows;
}

/// A row for each value of `key`, the slowest first.
template <class Key>
std::vector<LatencyRow> latency_by_key(const Graph& graph, const Latency& latency, Key key) {
  std::vector<LatencyRow> rows;
  std::map<std::string, std::size_t> places;
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    if (!is_timed(graph.nodes()[id])) continue;
    const auto [place, added] = places.try_emplace(key(graph.nodes()[id]), rows.size());
    if (added) rows.push_back({place->first});
    rows[place->second].add(graph, id, latency.nodes[id]);
  }
  std::stable_sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
  return rows;
}

/// Each scope before those inside it, down to `depth` levels, and then the nodes that are in none.
inline std::vector<LatencyRow> latency_by_scope(const Graph& graph, const Latency& latency, std::size_t depth) {
  const std::vector<Scope>& scopes = graph.scopes();
  std::vector<LatencyRow> sums{{"(no scope)"}};
  std::vector<std::vector<ScopeId>> children(scopes.size());
  for (ScopeId id = 1; id < scopes.size(); ++id) {
    sums.push_back({.name = scopes[id].path, .depth = sums[scopes[id].parent].depth + 1});
    children[scopes[id].parent].push_back(id);
  }
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    if (!is_timed(graph.nodes()[id])) continue;
    ScopeId scope = graph.nodes()[id].scope;
    do sums[scope].add(graph, id, latency.nodes[id]);
    while (scope != 0 && (scope = scopes[scope].parent) != 0);
  }
  std::vector<LatencyRow> rows;
  std::vector<ScopeId> pending{0};
  pending.insert(pending.end(), children[0].rbegin(), children[0].rend());
  while (!pending.empty()) {
    const ScopeId id = pending.back();
    pending.pop_back();
    if (sums[id].nodes == 0 || sums[id].depth > depth) continue;
    rows.push_back(sums[id]);
    if (id != 0) pending.insert(pending.end(), children[id].rbegin(), children[id].rend());
  }
  return rows;
}

inline std::vector<LatencyRow> latency_by_data_flow(const Graph& graph, const Latency& latency) {
  std::vector<Count> nanoseconds;
  for (const NodeLatency& node : latency.nodes)
    nanoseconds.emplace_back(std::llround(std::min(node.seconds * 1e9, 9e18)));
  nanoseconds = upstream_sums(graph, nanoseconds);
  std::vector<LatencyRow> rows = latency_by_node(graph, latency, [](const Node& /*node*/) { return true; });
  auto row = rows.begin();
  for (NodeId id = 0; id < graph.nodes().size(); ++id)
    if (is_timed(graph.nodes()[id])) (row++)->upstream_seconds = nanoseconds[id].to_double() / 1e9;
  return rows;
}

/// The weights view has the layers that own weights, since a weight by itself takes no time.
inline std::vector<LatencyRow> latency_rows(const Graph& graph, const Latency& latency, View view, std::size_t depth) {
  if (view == View::op)
    return latency_by_key(graph, latency, [](const Node& node) { return std::string(node.op_name()); });
  if (view == View::code) return latency_by_key(graph, latency, source_line_of);
  if (view == View::scope) return latency_by_scope(graph, latency, depth);
  if (view == View::graph) return latency_by_data_flow(graph, latency);
  return latency_by_node(graph, latency,
                         [&](const Node& node) { return view == View::layer || node.cost.weight_bytes > 0; });
}

}  // namespace flopwise::detail
