// What front ends share whose `Call` gives a node's inputs by position, as `call[i]`.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "flopwise/import/lower/math_steps.hpp"

namespace flopwise::detail::steps {

/// The values of input `i`, which are required to be `count` if that is given.
template <class Call>
Lengths input_lengths(const Call& call, std::size_t i, std::optional<std::size_t> count) {
  const Constant& values = known_values(call[i]);
  if (count && values.size() != *count)
    fail_import("input " + std::to_string(i) + " has " + std::to_string(values.size()) + " values but needs " +
                std::to_string(*count));
  return values.as_lengths();
}

/// The rule of an op that is one function of its first input.
template <Unary Function, class Call>
Values of_one(const Call& call) {
  constexpr Pointwise usual = with_defaults(Function);
  return {unary(Function, call[0], usual.a, usual.b)};
}

/// The rule of an op that is one function of its first two inputs.
template <Binary Function, class Call>
Values of_two(const Call& call) {
  return {binary(Function, call[0], call[1])};
}

}  // namespace flopwise::detail::steps
