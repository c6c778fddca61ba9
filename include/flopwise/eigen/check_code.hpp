// Proving a description against the code that really runs.
#pragma once

#include <type_traits>
#include <utility>

#include "flopwise/eigen/code_check_report.hpp"
#include "flopwise/eigen/tracking/matching.hpp"

namespace flopwise {

/// Runs `code()`, which computes one step of a network with the scalar `Tracked`, and compares its arithmetic with the
/// model's on inputs of these shapes: exactly, and region by scope. Make the code's weights and state before the call.
///
/// A path that is both a scope and a `Region` is a part. Any other scope or region counts towards the nearest part
/// around it, so either side may be the more detailed. These steps depend only on how a sum is written, and are left
/// out on both sides:
///
/// - multiplying a sum of products by a literal `int` 1 or -1, as Eigen does;
/// - adding to a literal zero, so that a sum of k terms has k - 1 additions;
/// - comparing with a constant of 10^9 or more in size, which stands for infinity.
///
/// The check has these limits:
///
/// - It compares counts, not shapes, values, parameters or bytes. Two mistakes within a part can cancel.
/// - It sees only arithmetic on `Tracked`, and only in the calling thread. OpenMP's parallel regions stay in that
///   thread meanwhile. Such arithmetic in another thread is an error, unless that thread is in a check of its own.
/// - In a part that differs, the sum of `macs` and `multiplies` is exact, but the line between them may not be.
/// - A zero from `memset` or from a `float` variable may be a bias or the start of a sum, so the check fails if
///   products are added to one. Write `S(0)`, and clear a bias with `setZero()`.
/// - The zero that `x > 0 ? x : 0` or `select` gives looks like a literal, so adding it may go uncounted. `std::max`
///   and `cwiseMax` are exact.
///
/// Correct code also differs if it computes a function in another way than the op. `Unary` has the formulas of
/// activations. The ops also do the following:
///
/// - Attention multiplies its scores by a scale, but a softmax and a mean divide.
/// - A layer norm subtracts the mean once, and multiplies by `1 / sqrt(variance + epsilon)`.
/// - A GRU blends as `n + z * (h - n)`.
/// - A selective scan computes `step * x` once for each channel.
/// - A maximum starts from minus infinity.
/// - A scale is applied once to each result, whereas Eigen applies that of `s * (a * b)` to each block of a long sum.
///
/// `options.memory_limit` bounds the memory of one node of the model, at 24 bytes an element.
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
