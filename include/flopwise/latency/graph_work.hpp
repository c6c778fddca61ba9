#pragma once
// The work of a graph's nodes, as `work_of` gives it for the ops of a model.

#include <string>
#include <vector>

#include "flopwise/latency/op_work.hpp"
#include "flopwise/model/graph.hpp"
#include "flopwise/model/rescaling.hpp"

namespace flopwise::detail::latency {

inline bool takes_time(const Node& node) { return node.op && !node.setup && node.counted() && node.runs != 0; }

// The type that a node's arithmetic runs in, by the rule of `operand_types`.
inline ElementType arithmetic_type(const Graph& graph, const Node& node) {
  // The scales and zero points that a quantized op took over are no factors of its products.
  const auto* rescaling = node.as<Rescaling>();
  const std::size_t own = node.weights.size() - (rescaling != nullptr ? rescaling->terms.size() : 0);
  Precision types;
  bool has_weights = false, has_state = false;
  for (std::size_t slot = own; slot-- > 0;) {
    if (node.weights[slot].shape.elements() == 0) continue;
    const GraphTensor& tensor = graph.tensor(node.weights[slot].tensor);
    (tensor.role == Role::state ? types.state : types.weights) = tensor.spec.type;
    (tensor.role == Role::state ? has_state : has_weights) = true;
  }
  if (!node.outputs.empty()) types.activations = graph.tensor(node.outputs[0]).spec.type;
  return operand_types(graph.specs(node.inputs), types, has_weights, has_state).arithmetic();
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

}  // namespace flopwise::detail::latency
