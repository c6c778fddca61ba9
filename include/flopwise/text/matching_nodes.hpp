// The scopes and nodes of a graph that a user's pattern picks.
#pragma once

#include <vector>

#include "flopwise/model/graph.hpp"
#include "flopwise/text/pattern.hpp"

namespace flopwise::detail {

inline std::vector<bool> scopes_matching(const Graph& graph, const NamePattern& pattern) {
  std::vector<bool> matching(graph.scopes().size());
  for (ScopeId id = 1; id < matching.size(); ++id) matching[id] = pattern.found_in(graph.scopes()[id].path);
  return matching;
}

// For each scope, the outermost chosen one that it lies in, or `no_id`.
inline std::vector<ScopeId> outermost(const Graph& graph, const std::vector<bool>& chosen) {
  std::vector<ScopeId> outer(chosen.size(), no_id);
  for (ScopeId id = 1; id < outer.size(); ++id) {
    const ScopeId above = outer[graph.scopes()[id].parent];
    outer[id] = above != no_id || !chosen[id] ? above : id;
  }
  return outer;
}

// The nodes whose name, or one of whose scopes, has a match.
inline std::vector<bool> nodes_matching(const Graph& graph, const NamePattern& pattern) {
  const std::vector<ScopeId> outer = outermost(graph, scopes_matching(graph, pattern));
  std::vector<bool> matching;
  for (const Node& node : graph.nodes()) matching.push_back(outer[node.scope] != no_id || pattern.found_in(node.name));
  return matching;
}

}  // namespace flopwise::detail
