// Limits on a model, and the largest value of a knob that keeps within them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "flopwise/model/counting.hpp"
#include "flopwise/model/peak_memory.hpp"

namespace flopwise {

/// Limits that a model must keep all at once. One that is not set does not apply; reaching a limit is within it.
struct Budget {
  std::optional<Count> flops{};
  std::optional<Count> macs{};
  std::optional<Count> params{};
  std::optional<Count> weight_bytes{};  ///< What flash must hold.
  std::optional<Count> peak_memory{};   ///< Bytes of activations; see `peak_memory`.
  MemoryOptions memory{};
};

/// How a model stands against a budget.
struct BudgetCheck {
  Cost cost{};
  std::optional<Count> peak_memory{};  ///< Measured only if it has a limit and the other limits are kept.
  std::string_view exceeded{};         ///< The name of the first `Budget` field that is passed; empty if none is.

  [[nodiscard]] constexpr bool fits() const { return exceeded.empty(); }
};

/// Holds a model against a budget. A model that breaks a rule gives the error as a value, as in `try_cost`.
template <class Model, ModelInput... Inputs>
constexpr Result<BudgetCheck> check_budget(const Budget& budget, Model&& model, const Inputs&... inputs) {
  const Result<Cost> counted = try_cost(model, inputs...);
  if (!counted) return counted.error();
  BudgetCheck check{*counted};
  const auto hold = [&](std::string_view name, const std::optional<Count>& limit, Count used) {
    if (check.fits() && limit && used > *limit) check.exceeded = name;
  };
  hold("flops", budget.flops, check.cost.flops());
  hold("macs", budget.macs, check.cost.macs);
  hold("params", budget.params, check.cost.params);
  hold("weight_bytes", budget.weight_bytes, check.cost.weight_bytes);
  if (!check.fits() || !budget.peak_memory) return check;
  const Result<Count> peak = try_peak_memory(budget.memory, model, inputs...);
  if (!peak) return peak.error();
  check.peak_memory = std::optional(*peak);
  hold("peak_memory", budget.peak_memory, *peak);
  return check;
}

/// The values `low`, `low + step` and so on up to `high`, of a width, a resolution or a batch size.
struct Knob {
  Dim low = 1;
  Dim high = Dim{1} << 20;
  Dim step = 1;
  Dim longest_gap = 4096;  ///< The most values in a row that the model may refuse below one that it accepts.
};

/// The largest value of a knob that fits, or none if even the smallest does not. `check(value)` returns the result
/// of `check_budget`, or a bool for limits of your own.
///
/// It bisects, so cost must not fall as the knob grows. Values that the model refuses, such as a width that its groups
/// do not divide, are passed over. If it accepts none, that is an error with the model's reason.
template <class Check>
[[nodiscard]] constexpr std::optional<Dim> largest_within(const Knob& knob, Check&& check) {
  if (knob.low < 0 || knob.high < knob.low || knob.step < 1 || knob.longest_gap < 0)
    detail::fail("a knob needs 0 <= low <= high, a positive step and a gap that is not negative");
  std::optional<Fault> refusal;
  const auto fits = [&](Dim value) -> std::optional<bool> {
    const auto result = check(value);
    if constexpr (std::is_same_v<decltype(result), const bool>) {
      return result;
    } else {
      if (result) return result->fits();
      refusal = std::optional(result.error());
      return std::nullopt;
    }
  };
  std::optional<Dim> best;
  bool accepted = false;
  // The answer, if it is not `best`, is a position from `first` to `last`.
  for (Dim first = 0, last = (knob.high - knob.low) / knob.step; first <= last;) {
    const Dim middle = first + (last - first) / 2;
    Dim at = middle;
    std::optional<bool> outcome = fits(knob.low + at * knob.step);
    while (!outcome && at < last && at - middle < knob.longest_gap) outcome = fits(knob.low + ++at * knob.step);
    accepted = accepted || outcome.has_value();
    if (outcome.value_or(false)) {
      best = std::optional(knob.low + at * knob.step);
      if (at == last) break;
      first = at + 1;
    } else {
      last = middle - 1;
    }
  }
  if (!accepted) detail::fail("the model accepts no value of the knob: " + refusal->message());
  return best;
}

}  // namespace flopwise
