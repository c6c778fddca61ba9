// Writes a graph anew, node by node, with further nodes among its own. Every tensor keeps its id.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "flopwise/model/graph_edit.hpp"

namespace flopwise::detail::training {

class Rewriter {
 public:
  explicit Rewriter(const Graph& graph) : graph_(graph), edit_(graph) {}

  // The reference lasts until the next tensor is added.
  [[nodiscard]] GraphTensor& tensor(TensorId id) { return edit_.tensors[id]; }

  TensorId add_tensor(std::string name, const TensorSpec<>& spec, Role role = Role::activation) {
    edit_.tensors.push_back({.name = std::move(name), .spec = spec, .role = role, .storage = edit_.tensors.size()});
    return edit_.tensors.size() - 1;
  }

  void keep(Node node) { nodes_.push_back(std::move(node)); }

  // For a node whose tensors have other types now.
  void keep_retyped(Node node) {
    edit_.recount_bytes(node);
    keep(std::move(node));
  }

  // Gives a node another op with the same results. Of its weights and state it keeps those that the op declares.
  void keep_as(Node node, const AnyOp& op) {
    WeightList declared;
    op.rules().weights(declared, edit_.specs(node.inputs));
    std::erase_if(node.weights, [&](const WeightSlot& slot) {
      for (const DeclaredWeight& weight : declared.list)
        if (std::string_view(weight.name) == slot.name) return false;
      return true;
    });
    node.op = op;
    edit_.recount(node);
    keep(std::move(node));
  }

  // Adds a node of one result in the scope of `beside`. Its weights are new parameters of `weight_type`. The result is
  // a new tensor, unless an existing one is given for it.
  TensorId add(const Node& beside, std::string name, const AnyOp& op, std::vector<TensorId> inputs,
               ElementType weight_type = ElementType::float32, TensorId result = no_id) {
    const std::vector<TensorSpec<>> in = edit_.specs(inputs);
    Node node{.name = std::move(name), .op = op, .inputs = std::move(inputs), .scope = beside.scope};
    node.where = beside.where;
    node.runs = beside.runs;
    Checker<Dim> check;
    const std::vector<TensorSpec<>> out = op.rules().infer(check, in, {});
    if (!check.ok() || !out[0].shape.possible()) fail(node.name + " cannot take an input of " + to_string(in[0].shape));
    WeightList declared;
    op.rules().weights(declared, in);
    for (const DeclaredWeight& weight : declared.list)
      node.weights.push_back({weight.name, weight.shape,
                              add_tensor(node.name + '.' + weight.name, {weight.shape, weight_type}, weight.role)});
    node.outputs = {result != no_id ? result : add_tensor(node.name, out[0])};
    edit_.recount(node);
    keep(std::move(node));
    return nodes_.back().outputs[0];
  }

  [[nodiscard]] Graph finish(std::vector<Port> outputs) && {
    return graph_.rewritten(std::move(nodes_), std::move(edit_.tensors), std::move(outputs));
  }

 private:
  const Graph& graph_;
  GraphEdit edit_;
  std::vector<Node> nodes_;
};

}  // namespace flopwise::detail::training
