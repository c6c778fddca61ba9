// Proving counts by executing them.
#pragma once

#include <functional>
#include <string>

#include "flopwise/eigen/executor.hpp"
#include "flopwise/eigen/validation.hpp"
#include "flopwise/model/trace.hpp"

namespace flopwise {

/// Options of `validate`.
struct ValidateOptions {
  std::uint64_t seed = 0;                            ///< For the inputs and weights that have no values.
  Count memory_limit = default_memory_limit;         ///< In bytes. Each element takes 8.
  std::function<void(const NodeCheck&)> progress{};  ///< Called after each node.
};

namespace detail {

inline NodeCheck judge(const Node& node, const NodeRun& run) {
  NodeCheck check{
      run.node,    node.name,     std::string(node.op_name()), Verdict::not_validated, node.cost, run.operations,
      run.problem, node.counted()};
  if (!run.has_kernel) return check;
  const bool finished = run.problem.empty() || !run.shapes.empty();
  for (const auto& [kind, predicted, executed] : check.kinds())
    if (finished && predicted != executed)
      check.problem += (check.problem.empty() ? "" : "; ") + std::string(kind) + ": predicted " + to_string(predicted) +
                       ", executed " + to_string(executed);
  check.verdict = check.problem.empty() ? Verdict::agrees : finished ? Verdict::differs : Verdict::not_validated;
  return check;
}

// A template, so that only those who validate compile the kernels.
template <class S>
Validation run_validation(Executor<S>& executor, const ValidateOptions& options) {
  Validation result;
  executor.run({}, [&](const NodeRun& run) {
    result.nodes.push_back(judge(executor.graph().nodes()[run.node], run));
    if (options.progress) options.progress(result.nodes.back());
  });
  result.peak_activation_bytes = executor.peak_activation_bytes();
  return result;
}

}  // namespace detail

/// Runs a graph on the counting scalar, and compares each node's operations and output shapes with its rules, exactly.
/// `Custom` lists the op types that are not the library's: `validate<MyOp>(graph)`. A graph that needs more memory
/// than the limit throws `MemoryLimitError` before anything is allocated.
template <class... Custom>
[[nodiscard]] Validation validate(const Graph& graph, const ValidateOptions& options = {}) {
  Executor<detail::Later<Counted, detail::DeferredBy<Custom...>>> executor(
      graph, {.seed = options.seed, .memory_limit = options.memory_limit, .keep_weights = false, .keep_going = true},
      OpList<Custom...>{});
  return detail::run_validation(executor, options);
}

/// Validates a model, or a single op, on inputs of these shapes.
template <class... Custom, class Model, ModelInput... Inputs>
[[nodiscard]] Validation validate(const ValidateOptions& options, Model&& model, const Inputs&... inputs) {
  return validate<Custom...>(trace(model, inputs...), options);
}

/// `validate` with the default options.
template <class... Custom, class Model, ModelInput First, ModelInput... Inputs>
[[nodiscard]] Validation validate(Model&& model, const First& first, const Inputs&... inputs) {
  return validate<Custom...>(trace(model, first, inputs...));
}

}  // namespace flopwise
