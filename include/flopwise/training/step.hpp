#pragma once

#include "flopwise/training/entry.hpp"

namespace flopwise {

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
