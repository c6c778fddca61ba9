// What `training_step` and the reports call. step_inl.hpp defines it.
#pragma once

#include "flopwise/training/options.hpp"
#include "flopwise/training/result.hpp"

namespace flopwise::detail {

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

}  // namespace flopwise::detail
