// The one treatment of a branch whose condition depends on data.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "flopwise/import/lower/lowering.hpp"

namespace flopwise::detail {

/// A condition's value, if it is known, for code that does not act on it.
inline std::optional<bool> peek_truth(const Value& condition) {
  if (!condition.has_values()) return std::nullopt;
  const Constant& values = condition.facts().values->get();
  if (values.size() != 1) fail_import("a condition must be a single value");
  return values.real_at(0) != 0;
}

/// A condition's value, if it is known.
inline std::optional<bool> truth(const Value& condition) {
  condition.lowering().decide();
  return peek_truth(condition);
}

/// Runs `work` in a trial. Gives the error's text if its ops do not fit their inputs.
inline std::optional<std::string> misfit_of(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Refusal&) {
    throw;
  } catch (const Error& error) {
    return error.message();
  }
}

/// Tries each branch, and gives the one to count: the dearest of those that fit their inputs, or the first of equals.
/// One that cannot be counted in full may be the dearest, so it is the one to show. The report states the choice.
inline std::size_t dearest_branch(const Value& selector, const std::vector<std::string>& labels,
                                  const std::function<void(std::size_t)>& lower_branch) {
  Lowering& lowering = selector.lowering();
  const std::string node = in_quotes(lowering.site().name);
  if (selector.facts().foreseen) lowering.miss_counter();
  std::size_t best = 0;
  std::tuple<bool, bool, Count> most;
  std::string misfits;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const Lowering::Trial trial(lowering);
    const std::optional<std::string> misfit = misfit_of([&] { lower_branch(i); });
    if (misfit && misfits.empty()) misfits = "a branch of " + node + " (" + labels[i] + ") was ruled out: " + *misfit;
    const Total total = trial.total();
    const std::tuple price(!misfit, !total.complete, total.flops());
    if (i > 0 && price <= most) continue;
    best = i;
    most = price;
  }
  if (!misfits.empty() && std::get<0>(most)) lowering.note(misfits);
  lowering.note_guess("the condition of " + node + " depends on data; the dearer branch (" + labels[best] +
                      ") was counted");
  return best;
}

}  // namespace flopwise::detail
