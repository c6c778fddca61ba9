// The kernels of a backward pass that a framework really ran, priced by the library's backward rules.
#pragma once

#include <utility>
#include <vector>

#include "flopwise/import/lower/lowering.hpp"
#include "flopwise/model/backward.hpp"
#include "flopwise/model/given_work.hpp"

namespace flopwise::detail::steps {

/// A use of an op in the forward pass, and which of its gradients one kernel computes.
struct Differentiated {
  AnyOp op;
  std::vector<TensorSpec<>> inputs;
  std::vector<bool> wanted_inputs{true};  ///< Those past its end are not wanted.
  bool wants_weights = false;
  bool wants_biases = false;
};

/// The kernel's op, without its results. `label` is a string literal.
template <class Deferred = void>
GivenWork gradient_work(const char* label, const Differentiated& forward) {
  BasicGraphBuilder<Deferred> builder;
  std::vector<TensorId> inputs;
  for (const TensorSpec<>& spec : forward.inputs) inputs.push_back(builder.add_input({}, spec));
  const auto added = builder.add(forward.op, inputs, {.name = label});
  if (!added) fail_import(added.error().reason());
  const Node& node = builder.graph().nodes()[*added];

  std::vector<bool> wanted = forward.wanted_inputs;
  wanted.resize(inputs.size());
  WeightList declared;
  forward.op.rules().weights(declared, forward.inputs);
  for (const DeclaredWeight& weight : declared.list)
    wanted.push_back(weight.role == Role::parameter && (weight.is_bias ? forward.wants_biases : forward.wants_weights));
  BasicBackwardStep<Deferred> step(builder.graph(), node, std::move(wanted));
  if (!run_backward_rule(Later<BuiltinOps, Deferred>{}, node, step))
    throw Uncountable("the op that it is the gradient of has no backward rule");
  return {label, step.work, step.work.macs + step.skipped_macs};
}

}  // namespace flopwise::detail::steps
