// What training needs to recognise in any graph: its weights, its repeated blocks and the projections of its attention.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/model/graph_edit.hpp"
#include "flopwise/text/matching_nodes.hpp"

namespace flopwise::detail::training {

// Which tensors follow from the model's inputs, and not from stored ones alone.
inline std::vector<bool> follows_inputs(const Graph& graph) {
  std::vector<bool> follows(graph.tensors().size());
  for (TensorId id = 0; id < follows.size(); ++id) follows[id] = graph.tensor(id).role == Role::input;
  for (const Node& node : graph.nodes()) {
    const bool any = is_executed(node) && std::ranges::any_of(node.inputs, [&](TensorId id) { return follows[id]; });
    for (const TensorId id : node.outputs) follows[id] = any;
  }
  return follows;
}

// A block is a numbered scope with at least two products. Blocks are of one family if they lie equally deep and their
// names differ only in the number. The repeated ones are the families that have two blocks with the same ops and
// shapes, which tells a ResNet's blocks from its stages. A model without such twins has all its blocks.
inline std::vector<bool> repeated_blocks(const Graph& graph) {
  const std::vector<Scope>& scopes = graph.scopes();
  std::vector<std::size_t> products(scopes.size()), contents(scopes.size()), depths(scopes.size());
  for (const Node& node : graph.nodes()) {
    if (node.cost.macs == 0 || node.setup) continue;
    ++products[node.scope];
    const std::string shape = to_string(graph.tensor(node.outputs.at(0)).spec.shape);
    contents[node.scope] += std::hash<std::string>{}(std::string(node.op_name()) + shape);
  }
  for (ScopeId id = scopes.size(); id-- > 1;) {
    products[scopes[id].parent] += products[id];
    contents[scopes[id].parent] += contents[id];
  }
  using Family = std::pair<std::size_t, std::string_view>;
  std::vector<std::pair<ScopeId, Family>> blocks;
  std::map<Family, std::set<std::pair<ScopeId, std::size_t>>> seen;
  std::set<Family> repeated;
  for (ScopeId id = 1; id < scopes.size(); ++id) {
    depths[id] = depths[scopes[id].parent] + 1;
    const std::string_view name = scopes[id].name;
    const std::size_t stem = name.find_last_not_of("0123456789") + 1;
    if (stem == name.size() || products[id] < 2) continue;
    const Family& family = blocks.emplace_back(id, Family{depths[id], name.substr(0, stem)}).second;
    if (!seen[family].emplace(scopes[id].parent, contents[id]).second) repeated.insert(family);
  }
  std::vector<bool> chosen(scopes.size());
  for (const auto& [id, family] : blocks) chosen[id] = repeated.empty() || repeated.contains(family);
  return chosen;
}

// Nodes that run one after another.
struct NodeRange {
  NodeId first = no_id;
  NodeId last = 0;
};

// Each call of an outermost chosen scope, in order, from its first to its last node that works on activations. A file
// may put unnamed nodes between those, and may prepare the scope's weights much earlier. A call ends where another
// chosen scope begins, or where its own first weight is read again, as when a shared block runs twice in a row.
inline std::vector<NodeRange> ranges_of(const Graph& graph, const std::vector<bool>& chosen) {
  const std::vector<ScopeId> outer = outermost(graph, chosen);
  const std::vector<bool> follows = follows_inputs(graph);
  std::vector<NodeRange> ranges;
  ScopeId current = no_id;
  TensorId first_weight = no_id;
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    const ScopeId scope = outer[node.scope];
    if (scope == no_id || node.outputs.empty() || !follows[node.outputs[0]]) continue;
    TensorId weight = no_id;
    node.for_each_source([&](TensorId source) {
      const GraphTensor& stored = graph.tensor(graph.tensor(source).storage);
      if (weight == no_id && stored.role == Role::parameter) weight = stored.storage;
    });
    if (scope != current || (weight != no_id && weight == first_weight)) {
      ranges.push_back({id, id});
      current = scope;
      first_weight = no_id;
    }
    if (first_weight == no_id) first_weight = weight;
    ranges.back().last = id;
  }
  return ranges;
}

// Whether a low-rank adapter can stand beside the node: it multiplies activations by a stored matrix along their last
// axis.
inline bool takes_adapter(const Graph& graph, const Node& node, const std::vector<bool>& follows) {
  if (node.setup || node.inputs.empty() || !follows[node.inputs[0]]) return false;
  if (node.as<Linear<>>() != nullptr) return true;
  const auto* product = node.as<MatMul>();
  return product != nullptr && !product->transpose_a && !follows[node.inputs[1]] &&
         graph.tensor(node.inputs[1]).spec.rank() == 2;
}

// Whether the node is attention, or one of its two products where a file spells it out.
inline bool attends(const Node& node, const std::vector<bool>& follows) {
  return is_one_of(OpList<Attention<>, LinearAttention<>>{}, node) ||
         (is_one_of(OpList<MatMul, Einsum>{}, node) && node.inputs.size() == 2 && follows[node.inputs[0]] &&
          follows[node.inputs[1]]);
}

// The projections that lead to attention, or follow it, with no other product between them.
inline std::vector<bool> attention_projections(const Graph& graph) {
  const std::vector<bool> follows = follows_inputs(graph);
  const std::vector<Node>& nodes = graph.nodes();
  const auto stops = [](const Node& node) { return node.cost.macs != 0 && node.as<CausalConv1D>() == nullptr; };
  std::vector<bool> chosen(nodes.size()), before(follows.size()), after(follows.size());
  for (NodeId id = nodes.size(); id-- > 0;) {
    const bool leads = std::ranges::any_of(nodes[id].outputs, [&](TensorId out) { return before[out]; });
    chosen[id] = leads && takes_adapter(graph, nodes[id], follows);
    if (attends(nodes[id], follows) || (leads && is_executed(nodes[id]) && !stops(nodes[id])))
      for (const TensorId in : nodes[id].inputs) before[in] = true;
  }
  for (NodeId id = 0; id < nodes.size(); ++id) {
    const bool trails = std::ranges::any_of(nodes[id].inputs, [&](TensorId in) { return after[in]; });
    chosen[id] = chosen[id] || (trails && takes_adapter(graph, nodes[id], follows));
    if (attends(nodes[id], follows) || (trails && is_executed(nodes[id]) && !stops(nodes[id])))
      for (const TensorId out : nodes[id].outputs) after[out] = true;
  }
  return chosen;
}

// The outputs that the model ends in. Others only show what it computes further with, such as a cache or hidden states.
inline std::vector<Port> final_outputs(const Graph& graph) {
  const std::vector<Node>& nodes = graph.nodes();
  const std::vector<bool> follows = follows_inputs(graph);
  const auto computes = [](const Node& node) { return node.cost.flops() != 0; };
  std::vector<bool> inner(follows.size());
  const auto is_inner = [&](TensorId id) { return follows[id] && inner[id]; };
  for (NodeId id = nodes.size(); id-- > 0;) {
    if (!is_executed(nodes[id]) || nodes[id].outputs.empty()) continue;
    // What leads only to indices or masks, as the scores before an argmax do, is still an end.
    const bool goes_on = computes(nodes[id]) && is_float(graph.tensor(nodes[id].outputs[0]).spec.type);
    if (goes_on || std::ranges::any_of(nodes[id].outputs, is_inner))
      for (const TensorId source : nodes[id].inputs) inner[source] = true;
  }
  for (const Node& node : nodes)
    if (node.op && !computes(node) && !node.inputs.empty() && std::ranges::all_of(node.inputs, is_inner))
      for (const TensorId result : node.outputs) inner[result] = true;
  std::vector<Port> ends = graph.outputs();
  std::erase_if(ends, [&](const Port& port) { return is_inner(port.tensor); });
  const auto is_real = [&](const Port& port) { return is_float(graph.tensor(port.tensor).spec.type); };
  return std::ranges::any_of(ends, is_real) ? ends : graph.outputs();
}

// Whether the model predicts each token from those before it, and from nothing else.
inline bool is_causal_language_model(const Graph& graph) {
  bool causal = false;
  for (const Node& node : graph.nodes()) {
    const auto* attention = node.as<Attention<>>();
    if (attention != nullptr && attention->options.causal == Causal::none) return false;
    causal = causal || attention != nullptr || is_one_of(OpList<SelectiveScan<>, LinearAttention<>>{}, node);
  }
  return causal;
}

}  // namespace flopwise::detail::training
