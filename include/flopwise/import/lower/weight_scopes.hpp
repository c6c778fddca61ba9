// Gives a node that has lost its scope the one that the name of its weight tells.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/lower/data_flow.hpp"
#include "flopwise/import/lower/graph_revision.hpp"
#include "flopwise/import/lower/weight_facts.hpp"

namespace flopwise::detail {

/// Finds scopes by the dotted paths of modules. The scope `encoder/layers.0` is the module `encoder.layers.0`.
class ModuleScopes {
 public:
  explicit ModuleScopes(std::vector<Scope>& scopes) : scopes_(scopes) {
    for (ScopeId id = 1; id < scopes.size(); ++id) {
      std::string module = scopes[id].path;
      std::ranges::replace(module, '/', '.');
      ids_.emplace(std::move(module), id);
    }
  }

  /// Below the innermost scope that exists, each further part of the path becomes one.
  ScopeId scope_of(const std::string& module) {
    ScopeId scope = 0;
    std::size_t known = module.size();
    for (; known != std::string::npos && known > 0; known = module.rfind('.', known - 1))
      if (const auto found = ids_.find(module.substr(0, known)); found != ids_.end()) {
        scope = found->second;
        break;
      }
    for (std::size_t start = scope == 0 ? 0 : known + 1; start < module.size();) {
      const std::size_t end = std::min(module.find('.', start), module.size());
      const std::string name = module.substr(start, end - start);
      scopes_.push_back({name, scope == 0 ? name : scopes_[scope].path + '/' + name, scope});
      scope = ids_[module.substr(0, end)] = scopes_.size() - 1;
      start = end + 1;
    }
    return scope;
  }

 private:
  std::vector<Scope>& scopes_;
  std::unordered_map<std::string, ScopeId> ids_;
};

/// Numbers the scopes in the order of their first nodes, which is the order in which reports list them.
inline void order_scopes(Graph& graph) {
  const GraphRevision revision{graph};
  const std::vector<Scope> old = std::exchange(revision.scopes(), {Scope{}});
  std::vector<ScopeId> renumbered(old.size(), no_id);
  renumbered.at(0) = 0;
  const auto enter = [&](ScopeId scope) {
    std::vector<ScopeId> missing;
    for (ScopeId id = scope; renumbered[id] == no_id; id = old[id].parent) missing.push_back(id);
    for (; !missing.empty(); missing.pop_back()) {
      const Scope& entry = old[missing.back()];
      renumbered[missing.back()] = revision.scopes().size();
      revision.scopes().push_back({entry.name, entry.path, renumbered[entry.parent]});
    }
    return renumbered[scope];
  };
  for (NodeId id = 0; id < graph.nodes().size(); ++id) revision.move_to_scope(id, enter(graph.nodes()[id].scope));
  for (ScopeId id = 0; id < old.size(); ++id) enter(id);
}

/// A node that is in no scope, and whose name is no path, goes to the module of the first weight that it reads,
/// directly or as prepared at load. The other steps of the same node of the file go with it.
inline void recover_scopes(Graph& graph, const DataFlow& flow, const WeightFacts& facts) {
  const auto is_lost = [](const Node& node) { return node.scope == 0 && node.name.find('/') == std::string::npos; };
  const std::vector<Node>& nodes = graph.nodes();
  if (facts.module_of == nullptr || std::ranges::none_of(nodes, is_lost)) return;
  std::vector<std::string_view> modules(graph.tensors().size());
  for (TensorId id = 0; id < modules.size(); ++id)
    if (graph.tensor(id).is_weight()) modules[id] = facts.module_of(graph.tensor(id).name);
  if (std::ranges::all_of(modules, &std::string_view::empty)) return;

  const GraphRevision revision{graph};
  ModuleScopes scopes(revision.scopes());
  for (NodeId first = 0, end = 0; first < nodes.size(); first = end) {
    const std::string later_step = nodes[first].name + '#';
    std::string_view module;
    for (; end == first || (end < nodes.size() && nodes[end].name.starts_with(later_step)); ++end) {
      nodes[end].for_each_source([&](TensorId id) { module = module.empty() ? modules[id] : module; });
      for (const TensorId id : nodes[end].outputs)
        if (!flow[id].varies && flow[id].from_weights) modules[id] = module;
    }
    if (module.empty() || !is_lost(nodes[first])) continue;
    const ScopeId scope = scopes.scope_of(std::string(module));
    for (NodeId id = first; id < end; ++id) revision.move_to_scope(id, scope);
  }
  order_scopes(graph);
}

}  // namespace flopwise::detail
