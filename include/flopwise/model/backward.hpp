// The cost of the backward pass, op by op and gradient by gradient.
#pragma once

#include <string>
#include <vector>

#include "flopwise/model/backward/contractions.hpp"
#include "flopwise/model/backward/movement.hpp"
#include "flopwise/model/backward/reductions.hpp"
#include "flopwise/model/backward/sampling.hpp"
#include "flopwise/model/backward/scans.hpp"
#include "flopwise/model/trace.hpp"

namespace flopwise {

/// Which gradients training needs beside those of the parameters.
struct BackwardOptions {
  bool input_gradients = false;  ///< Those of the model's inputs too.
};

/// The cost of a backward pass, or of a node's part in it. `params` counts the weights that get a gradient.
///
/// `saved_bytes` assumes that nothing is computed again, so attention keeps its probabilities and a scan the state of
/// every step. `training_step` follows fused kernels and checkpoints.
struct Backward : Cost {
  Count dense_macs{};   ///< `macs` with the pairs that attention masks counted too, as other tools count them.
  Count saved_bytes{};  ///< Activations kept from the forward pass; each tensor once.

  Backward& operator+=(const Backward& other) {
    Cost::operator+=(other);
    dense_macs += other.dense_macs;
    saved_bytes += other.saved_bytes;
    return *this;
  }
};

/// The backward pass of a graph.
struct BackwardPass {
  Backward total;
  std::vector<Backward> nodes;  ///< By `NodeId`.
  std::vector<NodeId> missing;  ///< Nodes that a gradient passes through, but that have no backward rule.

  [[nodiscard]] bool complete() const { return missing.empty(); }
};

namespace detail {

// Follows the gradient from the outputs to the tensors that need one.
template <class Deferred>
class GradientFlow {
  using Flags = Later<std::vector<bool>, Deferred>;

 public:
  // Every parameter is trained, unless `trained` says by tensor which are.
  GradientFlow(const BasicGraph<Deferred>& graph, const BackwardOptions& options, const Flags* trained = nullptr)
      : graph_(&graph),
        needs_(graph.tensors().size()),
        reached_(needs_.size()),
        saved_(needs_.size()),
        carried_(needs_.size()) {
    for (TensorId id = 0; id < needs_.size(); ++id) {
      const Role role = graph.tensor(id).role;
      needs_[id] = (trained != nullptr ? (*trained)[id] : role == Role::parameter) ||
                   (role == Role::input && options.input_gradients && continuous(id));
    }
    // What a loop carries needs a gradient if its next value does. Each further round follows that through one more
    // carried value, and real loops are done after two.
    constexpr int most_rounds = 16;
    for (int round = 0, found = 1; found > 0 && round < most_rounds; ++round) {
      spread_needs();
      found = 0;
      for (const CarriedValue& value : graph.carried()) {
        if (!needs_[value.next] || needs_[value.first]) continue;
        needs_[value.first] = carried_[value.first] = true;
        ++found;
      }
    }
    for (const Port& port : graph.outputs()) reached_[port.tensor] = needs_[port.tensor];
  }

  // Calls `rule(node's id, step)` for each node that the gradient passes through, last to first. It says whether the
  // node has a rule.
  template <class Rule>
  Later<BackwardPass, Deferred> run(Rule&& rule) {
    Later<BackwardPass, Deferred> pass;
    pass.nodes.resize(graph_->nodes().size());
    for (NodeId id = graph_->nodes().size(); id-- > 0;) {
      const Node& node = graph_->nodes()[id];
      if (!passes(node)) continue;
      auto one = step(node);
      if (!rule(id, one)) pass.missing.push_back(id);
      pass.nodes[id] = finish(node, one);
      pass.total += pass.nodes[id];
    }
    return pass;
  }

 private:
  void spread_needs() {
    for (const Node& node : graph_->nodes()) {
      const bool any = has_trained_source(node);
      for (const TensorId id : node.outputs) needs_[id] = carried_[id] || (any && !node.folded() && continuous(id));
    }
  }

  [[nodiscard]] bool passes(const Node& node) const {
    for (const TensorId id : node.outputs)
      if (reached_[id] && (!carried_[id] || has_trained_source(node))) return !node.setup && node.runs > 0;
    return false;
  }

  [[nodiscard]] BasicBackwardStep<Deferred> step(const Node& node) const {
    Flags wanted;
    node.for_each_source([&](TensorId id) { wanted.push_back(needs_[id]); });
    return {*graph_, node, std::move(wanted)};
  }

  // A node reads its outputs' gradients, what it kept and, for an input's gradient, its weights. It writes the
  // wanted gradients; one that a later node wrote already is added to.
  Backward finish(const Node& node, const BasicBackwardStep<Deferred>& step) {
    const Work<Count>& work = step.work;
    Cost once{work.macs, work.adds, work.multiplies, work.divides, work.compares, work.transcendentals};
    Backward result;
    once.bytes_read = result.saved_bytes = step.inner_bytes();
    for (const TensorId id : node.outputs) once.bytes_read += only_if(reached_[id], graph_->tensor(id).bytes());
    for (const TensorId id : step.kept()) {
      once.bytes_read += graph_->tensor(id).bytes();
      result.saved_bytes += save(graph_->tensor(id).storage);
    }
    for (const WeightSlot& slot : node.weights)
      once.bytes_read += only_if(step.wants(0), graph_->tensor(slot.tensor).bytes());
    Count accumulated;
    std::size_t source = 0;
    node.for_each_source([&](TensorId id) {
      if (!step.wanted()[source++]) return;
      const GraphTensor& tensor = graph_->tensor(id);
      const Count elements = tensor.known ? tensor.spec.elements() : 0;
      once.bytes_written += tensor.bytes();
      accumulated +=
          elements * (tensor.is_weight() ? node.runs - (reached_[id] ? 0 : 1) : only_if(reached_[id], node.runs));
      once.params += only_if(tensor.is_weight() && !reached_[id], elements);
      reached_[id] = true;
    });
    if (node.op.aliases()) once.bytes_read = once.bytes_written = 0;
    static_cast<Cost&>(result) = once.repeated(node.runs);
    result.adds += accumulated;
    result.dense_macs = result.macs + step.skipped_macs * node.runs;
    result.saved_bytes *= node.runs;
    return result;
  }

  [[nodiscard]] bool has_trained_source(const Node& node) const {
    bool any = false;
    node.for_each_source([&](TensorId id) { any = any || needs_[id]; });
    return any;
  }

  // Indices, masks and quantized values have no gradient. An integer type that only stands for the activations' does.
  [[nodiscard]] bool continuous(TensorId id) const {
    const GraphTensor& tensor = graph_->tensor(id);
    return !tensor.known || is_float(tensor.spec.type) || !tensor.spec.explicit_type;
  }

  Count save(TensorId id) {
    const GraphTensor& tensor = graph_->tensor(id);
    if (saved_[id] || (tensor.role != Role::activation && tensor.role != Role::input)) return 0;
    saved_[id] = true;
    return tensor.bytes();
  }

  const BasicGraph<Deferred>* graph_;
  Flags needs_;    // computed from something that is trained
  Flags reached_;  // has been given a gradient
  Flags saved_;
  Flags carried_;  // needs a gradient only for the later trips of a loop
};

template <class... Ops>
bool run_backward_rule(OpList<Ops...> ops, const Node& node, BackwardStep& step) {
  bool found = false;
  visit_op(ops, node, [&](const auto& op) {
    if constexpr (requires { backward_rule(op, step); }) {
      backward_rule(op, step);
      found = true;
    }
  });
  return found;
}

}  // namespace detail

/// The backward pass from all of a graph's outputs, whose own gradients are given. Only gradients that lead to a
/// parameter are charged. `Custom` lists the types of your own ops; see `BackwardStep`.
///
/// - A branch that reaches no output costs nothing. To start from one output, pass
///   `graph.pruned({graph.outputs()[0]})`.
/// - Indices and boolean masks get no gradient.
/// - A shared weight gets a gradient at every use, and the adds that sum them.
/// - A loop in a file is followed back through what it carries, on every trip.
/// - A recurrent layer is followed back through every step, but into its initial state only if that needs a gradient.
template <class... Custom>
[[nodiscard]] BackwardPass backward_pass(const Graph& graph, const BackwardOptions& options = {}) {
  detail::GradientFlow<detail::DeferredBy<Custom...>> flow(graph, options);
  return flow.run([&](NodeId id, auto& step) {
    return detail::run_backward_rule(OpList<Custom...>{} + BuiltinOps{}, graph.nodes()[id], step);
  });
}

/// The cost of a model's backward pass. An op without a backward rule is an error.
template <class... Custom, class Model, ModelInput... Inputs>
[[nodiscard]] Backward backward_cost(const BackwardOptions& options, Model&& model, const Inputs&... inputs) {
  const auto graph = trace(model, inputs...);
  const auto pass = backward_pass<Custom...>(graph, options);
  if (!pass.complete())
    detail::fail(graph.nodes()[pass.missing.back()].name +
                 ": the op has no backward rule; write backward_rule(op, step) and name its type, as in "
                 "backward_cost<MyOp>(...)");
  return pass.total;
}

/// `backward_cost` with the default options.
template <class... Custom, class Model, ModelInput First, ModelInput... Inputs>
[[nodiscard]] Backward backward_cost(Model&& model, const First& first, const Inputs&... inputs) {
  return backward_cost<Custom...>(BackwardOptions{}, model, first, inputs...);
}

}  // namespace flopwise
