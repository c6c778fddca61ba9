// Shares out the time of a whole pass among a graph's nodes, by onnxruntime's profile.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/export/node_name.hpp"
#include "flopwise/latency/latency.hpp"
#include "flopwise/latency/measurements.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::cli::ort {

/// A `NodeLatency` does not own the name of its kernel.
inline std::string_view lasting_name(const std::string& name) {
  static std::mutex guard;
  static std::set<std::string> names;
  const std::lock_guard lock(guard);
  return *names.insert(name).first;
}

/// For each node of an export that was imported again, the node of the graph that it was written for, or `no_id`. It
/// has that node's name, and perhaps a suffix.
inline std::vector<NodeId> originals_of(const Graph& exported, const Graph& graph) {
  std::map<std::string, NodeId, std::less<>> by_name;
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    if (!detail::is_executed(node)) continue;
    // A name that several nodes have says nothing.
    if (const auto [entry, added] = by_name.try_emplace(detail::onnx_export::scoped_name(graph, node), id); !added)
      entry->second = no_id;
  }
  std::vector<NodeId> originals;
  for (const Node& node : exported.nodes()) {
    std::string_view name = node.name;
    while (!by_name.contains(name) && name.find_last_of("_#") != std::string_view::npos)
      name = name.substr(0, name.find_last_of("_#"));
    originals.push_back(by_name.contains(name) ? by_name.find(name)->second : no_id);
  }
  return originals;
}

/// `profile` is of the graph itself, or else of its export with these `originals`. The engine's changes of layout are
/// spread over the layers. Time that belongs to no known layer is left out of them.
inline void share_out(const detail::Measurements& profile, const std::vector<NodeId>& originals, const Graph& graph,
                      Latency& latency) {
  if (!(profile.counted_seconds() > 0)) throw Error("its kernels are too short for the profile's clock");
  const double scale = latency.seconds * (1 - profile.unmatched_share()) / profile.counted_seconds();
  const auto original = [&](NodeId id) { return originals.empty() ? id : originals[id]; };
  std::vector<NodeId> hosts(graph.nodes().size(), no_id);
  double placed = 0;
  for (const detail::CountedTime& row : profile.counted) {
    const NodeId host = original(row.nodes[0]);
    if (host == no_id) continue;
    NodeLatency& own = latency.nodes[host];
    if (own.kernel.empty()) own.kernel = lasting_name(row.op);
    own.seconds += scale * row.total_seconds();
    own.bytes += row.calls * row.bytes.to_double();
    placed += scale * row.total_seconds();
    for (const NodeId member : row.nodes)
      if (original(member) != no_id) hosts[original(member)] = host;
  }
  for (NodeId id = 0; id < hosts.size(); ++id) {
    if (hosts[id] == no_id || !latency.nodes[id].kernel.empty()) continue;
    latency.nodes[hosts[id]].flops += std::exchange(latency.nodes[id].flops, 0);
    if (!graph.nodes()[id].op.aliases()) latency.nodes[id].kernel = "fused";
  }
  const auto percent = [](double share) { return detail::with_decimals(100 * share, 1) + '%'; };
  latency.notes.push_back("A layer's time is its share in onnxruntime's profile. Changes of layout and views, " +
                          percent(profile.overhead.seconds() / profile.seconds()) + " of that, are spread over all.");
  constexpr double worth_a_note = 0.001;
  latency.unplaced_seconds = latency.seconds - placed;
  if (latency.unplaced_seconds < worth_a_note * latency.seconds) return;
  latency.notes.push_back(percent(1 - placed / latency.seconds) +
                          " of the time is in kernels that match no layer, and so only in the total.");
}

}  // namespace flopwise::cli::ort
