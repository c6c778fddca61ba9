// The one treatment of a branch whose condition depends on data.
#pragma once

#include <algorithm>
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

/// Runs `work` in a trial, which keeps the error if a node does not fit its inputs.
inline void try_out(Lowering::Trial& trial, const std::function<void()>& work) {
  try {
    work();
  } catch (const Refusal&) {
    throw;
  } catch (const Error& error) {
    trial.misfits.push_back(error.message());
  }
}

/// Tries each branch, and gives the one to count: the dearest of those with the fewest misfits, or the first of equals.
/// One that cannot be counted in full may be the dearest, so it is the one to show. The report states the choice.
inline std::size_t dearest_branch(const Value& selector, const std::vector<std::string>& labels,
                                  const std::function<void(std::size_t)>& lower_branch) {
  Lowering& lowering = selector.lowering();
  const std::string node = in_quotes(lowering.site().name);
  lowering.miss_values(selector.facts().foreseen);
  std::vector<std::tuple<std::ptrdiff_t, bool, Count>> prices;
  std::vector<std::string> causes;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    Lowering::Trial trial(lowering);
    try_out(trial, [&] { lower_branch(i); });
    const Total total = trial.total();
    prices.emplace_back(-std::ssize(trial.misfits), !total.complete, total.flops());
    causes.push_back(trial.misfits.empty() ? "" : trial.misfits.front());
  }
  const auto best = static_cast<std::size_t>(std::max_element(prices.begin(), prices.end()) - prices.begin());
  for (std::size_t i = 0; i < labels.size(); ++i)
    if (std::get<0>(prices[i]) < std::get<0>(prices[best]))
      lowering.note("a branch of " + node + " (" + labels[i] + ") was ruled out: " + causes[i]);
  lowering.note_guess("the condition of " + node + " depends on data; the dearer branch (" + labels[best] +
                      ") was counted");
  return best;
}

}  // namespace flopwise::detail
