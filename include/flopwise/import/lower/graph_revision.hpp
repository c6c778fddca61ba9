// Changes to a finished graph that leave its ops as they are.
#pragma once

#include <vector>

#include "flopwise/model/graph.hpp"

namespace flopwise::detail {

/// Write access to the roles of a graph's tensors and the scopes of its nodes, without copying either.
struct GraphRevision {
  Graph& graph;

  [[nodiscard]] GraphTensor& tensor(TensorId id) const { return graph.tensors_[id]; }
  [[nodiscard]] std::vector<Scope>& scopes() const { return graph.scopes_; }
  void move_to_scope(NodeId node, ScopeId scope) const { graph.nodes_[node].scope = scope; }
  void set_traffic(NodeId node, const Cost& moved) const {
    graph.nodes_[node].cost.bytes_read = moved.bytes_read;
    graph.nodes_[node].cost.bytes_written = moved.bytes_written;
  }

  /// Charges each weight and state to its first user, by the role that it now has.
  void charge_again() const {
    for (GraphTensor& entry : graph.tensors_) entry.owner = no_id;
    for (NodeId id = 0; id < graph.nodes_.size(); ++id) graph.charge_sources(graph.nodes_[id], id);
  }
};

}  // namespace flopwise::detail
