// Proving a description against the code that really runs.
#pragma once

#include <type_traits>
#include <utility>

#include "flopwise/eigen/code_check_report.hpp"
#include "flopwise/eigen/tracking/matching.hpp"

namespace flopwise {

/// Runs `code()`, which computes one step of a network with the scalar `Tracked`, and compares its arithmetic with the
/// model's on inputs of these shapes: exactly, and region by scope. Make the code's weights and state before the call.
template <class Code, class Model, ModelInput... Inputs>
[[nodiscard]] CodeCheck check_code(const ValidateOptions& options, Code&& code, Model&& model,
                                   const Inputs&... inputs) {
  detail::KernelRecorder<detail::DeferredBy<Model>> recorder;
  detail::run_model(recorder, model, inputs...);
  const auto finders = std::move(recorder.finders);
  const Graph graph = std::move(recorder).finish();
  const auto scopes =
      detail::observe_description(graph, options, [&](NodeId id) { return finders[id](graph.nodes()[id]); });
  return detail::PartMatcher(scopes, detail::observe_regions(code)).result();
}

/// `check_code` with the default options.
template <class Code, class Model, ModelInput First, ModelInput... Inputs>
[[nodiscard]] CodeCheck check_code(Code&& code, Model&& model, const First& first, const Inputs&... inputs) {
  return check_code(ValidateOptions{}, code, model, first, inputs...);
}

/// `check_code` against a graph, such as that of the file which the code was ported from. `Custom` lists the op types
/// that are not the library's. This compiles every kernel.
template <class... Custom, class Code>
[[nodiscard]] CodeCheck check_code(Code&& code, const Graph& graph, const ValidateOptions& options = {}) {
  const auto scopes = detail::observe_description(graph, options, [&](NodeId id) {
    const Node& node = graph.nodes()[id];
    return detail::with_rescaling(find_kernel<Tracked>(OpList<Custom...>{} + BuiltinOps{}, node), node);
  });
  return detail::PartMatcher(scopes, detail::observe_regions(code)).result();
}

}  // namespace flopwise
