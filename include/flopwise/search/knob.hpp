// The largest value of a knob that keeps within limits.
#pragma once

#include <optional>
#include <string>
#include <type_traits>

#include "flopwise/core/result.hpp"

namespace flopwise {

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
