// The entry point of training.
#pragma once

#include "flopwise/training/options.hpp"
#include "flopwise/training/result.hpp"

namespace flopwise {
namespace detail {

// Runs a node's backward rule, and says whether it has one. This is all that depends on a user's own ops.
using RuleRunner = bool (*)(const Node&, BackwardStep&);

template <class... Custom>
bool run_rule_of(const Node& node, BackwardStep& step) {
  return run_backward_rule(OpList<Custom...>{} + BuiltinOps{}, node, step);
}

#ifdef FLOPWISE_COMPILED
extern template bool run_rule_of<>(const Node&, BackwardStep&);
#endif

template <class = void>
TrainingStep plan_step(const Graph& graph, const TrainingOptions& options, RuleRunner run_rule);

}  // namespace detail

/// One step of training a model, after the first has made the optimizer's state:
/// `training_step(trace(model, shape), {.optimizer = Optimizer::momentum}).peak().total()`.
/// A model that ends in no loss gets a cross-entropy. `Custom` lists the types of your own ops, as for
/// `backward_pass`. Throws `Error` if a pattern matches nothing, or if nothing is left to train.
template <class... Custom>
[[nodiscard]] TrainingStep training_step(const Graph& graph, const TrainingOptions& options = {}) {
  return detail::plan_step(graph, options, &detail::run_rule_of<Custom...>);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/training/step_inl.hpp"
#endif
