#pragma once
// The work of a graph's nodes, as `work_of` gives it for the ops of a model.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "flopwise/latency/op_work.hpp"
#include "flopwise/model/graph.hpp"
#include "flopwise/model/rescaling.hpp"

namespace flopwise::detail::latency {

inline bool takes_time(const Node& node) { return node.op && !node.setup && node.counted() && node.runs != 0; }

// By the rule of `operand_types`.
inline OperandTypes operand_types_of(const Graph& graph, const Node& node) {
  const std::vector<TensorSpec<>> in = graph.specs(node.inputs);
  // The scales and zero points that a quantized op took over are no factors of its products.
  const auto* rescaling = node.as<Rescaling>();
  WeightList declared;
  (rescaling != nullptr ? rescaling->op : node.op).rules().weights(declared, in);
  // The first weight that is no bias shows the type of them all.
  std::optional<ElementType> weights, biases, state;
  for (std::size_t slot = std::min(declared.list.size(), node.weights.size()); slot-- > 0;) {
    const DeclaredWeight& own = declared.list[slot];
    if (own.shape.elements() == 0) continue;
    (own.role == Role::state ? state
     : own.is_bias           ? biases
                             : weights) = graph.tensor(node.weights[slot].tensor).spec.type;
  }
  Precision types;
  types.weights = weights.value_or(biases.value_or(types.weights));
  types.state = state.value_or(types.state);
  if (!node.outputs.empty()) types.activations = graph.tensor(node.outputs[0]).spec.type;
  const bool has_weights = (weights || biases) && !node.op.macs_without_weights();
  return operand_types(in, types, has_weights, state.has_value());
}

inline ElementType arithmetic_type(const Graph& graph, const Node& node) {
  return operand_types_of(graph, node).arithmetic();
}

// Of one run of a node that takes time.
inline OpWork work_of(const Graph& graph, const Node& node) {
  OpWork work = plain_work(node.cost, arithmetic_type(graph, node), node.op.aliases());
  for (double* total : {&work.flops, &work.read, &work.written}) *total /= node.runs.to_double();
  visit_op(KindedOps{}, node, [&](const auto& op) { set_kind(work, op, graph.specs(node.inputs)); });
  return work;
}

// How much a pass has of each of the `op_terms`.
using TermAmounts = std::vector<double>;

inline void add_terms(TermAmounts& amounts, const OpWork& work, double runs) {
  for (std::size_t i = 0; i < op_amounts; ++i)
    amounts[work.first_term() + i] += runs * work.amount(static_cast<OpAmount>(i));
}

// Refuses a graph that no time can be put down to.
inline TermAmounts terms_of(const Graph& graph) {
  if (!graph.uncounted().empty()) throw Error("the model has layers that cannot be counted");
  TermAmounts amounts(op_terms);
  for (const Node& node : graph.nodes())
    if (takes_time(node)) add_terms(amounts, work_of(graph, node), node.runs.to_double());
  if (*std::max_element(amounts.begin(), amounts.end()) == 0) throw Error("the model does no work");
  amounts[pass_term] = 1;
  return amounts;
}

// Such as "8-bit depthwise".
inline std::string kind_name_of(std::size_t term) {
  const OpTerm parts(term);
  return std::string(op_precision_names[parts.precision]) + ' ' + op_kind_names[static_cast<std::size_t>(parts.kind)];
}

// Such as "8-bit depthwise flop".
inline std::string term_name_of(std::size_t term) {
  if (term == pass_term) return "pass";
  return kind_name_of(term) + ' ' + op_amount_names[static_cast<std::size_t>(OpTerm(term).amount)];
}

}  // namespace flopwise::detail::latency
