// A loop as a front end describes it, and how the results of its trips are joined.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "flopwise/import/lower/layout_steps.hpp"

namespace flopwise::detail {

/// A result that each trip gives, and how they are joined: along a new axis, in order or not.
struct Stacking {
  Dim axis = 0;
  bool reversed = false;
};

/// Both functions may be called many times, most of them in trials.
struct Loop {
  /// The condition on the carried values. Without one, only `limit` ends the loop.
  std::function<Value(const Values& carried)> test;
  /// Lowers the body, after `test`, for the trip of that number. It gives the next carried values, and then one for
  /// each of `stacked`. Given a mask over the carried values, only the marked ones need be right.
  std::function<Values(const Values& carried, const Value& trip, const std::vector<bool>* wanted)> advance;
  Value limit{};  ///< The most trips, if the loop has such an input.
  std::vector<Stacking> stacked{};
  Dim unrolled_trips = 0;  ///< A loop this short is unrolled even if its trips are alike, so that it can be executed.
};

/// Joins what the trips gave. If fewer trips were lowered than run, the first stands for all.
inline Value stack_trips(Lowering& lowering, Values parts, Stacking how, Length trips) {
  if (parts.empty())
    return lowering.uncounted("a loop without trips has no shape for what it stacks", {}, {std::nullopt})[0];
  for (const Value& part : parts)
    if (!part.known()) return part;
  if (how.reversed) std::ranges::reverse(parts);
  if (parts.size() == trips) return steps::stack(parts, how.axis);
  const Value one = steps::unsqueeze(opaque(parts[0]), {how.axis});
  Lengths shape = one.lengths();
  shape[normal_axis(how.axis, shape.size())] = trips;
  return steps::expand(one, shape);
}

}  // namespace flopwise::detail
