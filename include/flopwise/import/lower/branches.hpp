// The one treatment of a branch whose condition depends on data.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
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

/// What each of the branches of a node would come to.
class BranchTrials {
 public:
  BranchTrials(const Value& selector, const std::vector<std::string>& labels,
               const std::function<void(std::size_t)>& lower_branch)
      : selector_(selector), labels_(labels) {
    for (std::size_t i = 0; i < labels.size(); ++i) {
      Lowering::Trial trial(selector.lowering());
      try_out(trial, [&] { lower_branch(i); });
      outcomes_.push_back(trial.outcome());
    }
  }

  [[nodiscard]] const std::vector<TrialOutcome>& outcomes() const { return outcomes_; }

  /// The one to count: the dearest of those with the fewest misfits, or the first of equals. One that cannot be counted
  /// in full may be the dearest, so it is the one to show. The report states the choice.
  [[nodiscard]] std::size_t choose() const {
    const auto price = [](const TrialOutcome& branch) {
      return std::tuple(-std::ssize(branch.misfits), !branch.complete, branch.flops);
    };
    const auto best = static_cast<std::size_t>(std::ranges::max_element(outcomes_, {}, price) - outcomes_.begin());
    for (std::size_t i = 0; i < outcomes_.size(); ++i) stays_dearer(best, i);
    if (selector_.lowering().trial() == nullptr) state(best);
    return best;
  }

 private:
  /// Limits a formula to the sizes at which the choice is the same.
  void stays_dearer(std::size_t best, std::size_t other) const {
    const TrialOutcome &a = outcomes_[best], &b = outcomes_[other];
    const Length further = a.further_flops - b.further_flops;
    if (further.varies() && a.misfits.size() == b.misfits.size() && a.complete == b.complete)
      static_cast<void>(further + (a.flops - b.flops).to_int64() >= (other < best ? 1 : 0));
  }

  void state(std::size_t best) const {
    Lowering& lowering = selector_.lowering();
    const std::string node = in_quotes(lowering.site().name);
    std::size_t fitting = 0;
    for (std::size_t i = 0; i < labels_.size(); ++i) {
      if (outcomes_[i].misfits.size() == outcomes_[best].misfits.size())
        ++fitting;
      else
        lowering.note("a branch of " + node + " (" + labels_[i] + ") was ruled out: " + outcomes_[i].misfits.front());
    }
    if (fitting == 1 && labels_.size() > 1) return;
    const std::string flags = value_flags(lowering.graph(), {Lowering::entered(selector_)});
    lowering.note_guess(
        "the condition of " + node +
        (selector_.facts().foreseen ? " differs between trips that are too many to follow" : " depends on data") +
        (flags.empty() ? "" : " (give it with " + flags + ")") + "; the dearer branch (" + labels_[best] +
        ") was counted");
  }

  const Value& selector_;
  const std::vector<std::string>& labels_;
  std::vector<TrialOutcome> outcomes_;
};

/// Tries each branch, and gives the one that the caller is to lower. Prefer `take_branch` where branches have results.
inline std::size_t dearest_branch(const Value& selector, const std::vector<std::string>& labels,
                                  const std::function<void(std::size_t)>& lower_branch) {
  selector.lowering().miss_values(selector.facts().foreseen);
  return BranchTrials(selector, labels, lower_branch).choose();
}

inline bool same_shapes(const Values& a, const Values& b) {
  return std::ranges::equal(a, b, [](const Value& x, const Value& y) {
    return is_tensor(x) && is_tensor(y) ? x.lengths() == y.lengths() : x && y && &x.facts() == &y.facts();
  });
}

/// Counts the dearest branch, and gives its results with their values forgotten. In a trial no branch is lowered twice.
inline Values take_branch(const Value& selector, const std::vector<std::string>& labels,
                          const std::function<Values(std::size_t)>& lower_branch) {
  Lowering& lowering = selector.lowering();
  Lowering::Trial* const outer = lowering.trial();
  const std::string node = lowering.site().name;
  std::vector<std::optional<Values>> tried(labels.size());
  const BranchTrials trials(selector, labels, [&](std::size_t i) { tried[i] = lower_branch(i); });
  const std::size_t best = trials.choose();
  if (outer != nullptr && !tried[best]) fail_import(trials.outcomes()[best].misfits.front());
  Values results = outer != nullptr ? tried[best].value_or(Values{}) : lower_branch(best);

  const auto is_larger = [](const Value& x, const Value& y) {
    return is_tensor(x) && is_tensor(y) && element_count(x.facts().dims) > element_count(y.facts().dims);
  };
  for (const std::optional<Values>& other : tried)
    for (std::size_t i = 0; outer == nullptr && other && i < std::min(other->size(), results.size()); ++i)
      if (is_larger((*other)[i], results[i]))
        lowering.note("a cheaper branch of " + in_quotes(node) + " has a larger result, so what follows may cost more");

  // Where each group of a loop's trips will take its own branch, nothing is missed but the values of the results.
  const auto is_alike = [&](const std::optional<Values>& other) { return other && same_shapes(*other, results); };
  const bool settled = outer != nullptr && outer->course != nullptr && outer->course->is_settled(selector) &&
                       std::ranges::all_of(tried, is_alike);
  if (!settled) lowering.miss_values(selector.facts().foreseen);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto tells = [i](const std::optional<Values>& branch) { return branch && is_predictable((*branch)[i]); };
    results[i] = opaque(results[i], settled && std::ranges::any_of(tried, tells));
  }
  if (outer == nullptr) return results;
  outer->absorb(trials.outcomes()[best]);
  for (const TrialOutcome& branch : trials.outcomes())
    if (branch.missed_counter) lowering.miss_values(true);
  return results;
}

}  // namespace flopwise::detail
