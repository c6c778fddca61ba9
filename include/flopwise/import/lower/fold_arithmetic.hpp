#pragma once
// Folding of arithmetic. Integers wrap as they do in a runtime; division by zero is refused.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "flopwise/import/lower/constant.hpp"
#include "flopwise/import/lower/fold_layout.hpp"
#include "flopwise/ops/functions.hpp"

namespace flopwise::detail::fold {

inline Constant cast(const Constant& x, Constant::Kind kind) {
  Constant result = blank_constant(kind, x.shape);
  for (std::size_t i = 0; i < x.size(); ++i) result.push(x, i);
  return result;
}

/// Nothing for a function that is not folded.
inline std::optional<double> apply(Unary function, double x) {
  switch (function) {
    case Unary::negate: return -x;
    case Unary::abs: return std::abs(x);
    case Unary::sign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case Unary::floor: return std::floor(x);
    case Unary::ceil: return std::ceil(x);
    case Unary::round: return std::nearbyint(x);
    case Unary::sqrt: return std::sqrt(x);
    case Unary::reciprocal: return 1 / x;
    case Unary::exp: return std::exp(x);
    case Unary::log: return std::log(x);
    case Unary::logical_not: return x == 0 ? 1 : 0;
    default: return std::nullopt;
  }
}
inline bool can_fold(Unary function) { return apply(function, 1.0).has_value(); }

inline std::int64_t apply(Unary function, std::int64_t x) {
  const auto negated = static_cast<std::int64_t>(0 - static_cast<std::uint64_t>(x));
  switch (function) {
    case Unary::negate: return negated;
    case Unary::abs: return x < 0 ? negated : x;
    case Unary::floor:
    case Unary::ceil:
    case Unary::round: return x;
    default: return truncated(apply(function, static_cast<double>(x)).value());
  }
}

template <class Number>
bool holds(Binary relation, Number a, Number b) {
  switch (relation) {
    case Binary::equal: return a == b;
    case Binary::not_equal: return a != b;
    case Binary::less: return a < b;
    case Binary::less_equal: return a <= b;
    case Binary::greater: return a > b;
    case Binary::greater_equal: return a >= b;
    case Binary::logical_and: return a != 0 && b != 0;
    case Binary::logical_or: return a != 0 || b != 0;
    default: return (a != 0) != (b != 0);
  }
}

/// The predicates are folded, and the plain arithmetic that is listed up to `pow`.
inline bool can_fold(Binary function) { return function <= Binary::pow || facts(function).predicate; }

inline double apply(Binary function, double a, double b) {
  switch (function) {
    case Binary::add: return a + b;
    case Binary::subtract: return a - b;
    case Binary::multiply: return a * b;
    case Binary::divide: return a / b;
    case Binary::floor_divide: return std::floor(a / b);
    case Binary::remainder: return std::fmod(a, b);
    case Binary::modulo: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Binary::pow: return std::pow(a, b);
    case Binary::minimum: return std::min(a, b);
    case Binary::maximum: return std::max(a, b);
    default: return holds(function, a, b) ? 1 : 0;
  }
}

inline std::int64_t divide(Binary function, std::int64_t a, std::int64_t b) {
  if (b == 0) fail_import("a constant is divided by zero");
  const std::int64_t quotient = b == -1 ? apply(Unary::negate, a) : a / b, rest = b == -1 ? 0 : a % b;
  const bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
  switch (function) {
    case Binary::divide: return quotient;
    case Binary::floor_divide: return rounded_up ? quotient - 1 : quotient;
    case Binary::remainder: return rest;
    default: return rounded_up ? rest + b : rest;
  }
}

inline std::int64_t apply(Binary function, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a), y = static_cast<std::uint64_t>(b);
  switch (function) {
    case Binary::add: return static_cast<std::int64_t>(x + y);
    case Binary::subtract: return static_cast<std::int64_t>(x - y);
    case Binary::multiply: return static_cast<std::int64_t>(x * y);
    case Binary::divide:
    case Binary::floor_divide:
    case Binary::remainder:
    case Binary::modulo: return divide(function, a, b);
    case Binary::pow: return truncated(std::pow(static_cast<double>(a), static_cast<double>(b)));
    case Binary::minimum: return std::min(a, b);
    case Binary::maximum: return std::max(a, b);
    default: return holds(function, a, b) ? 1 : 0;
  }
}

/// Integer arithmetic that passes shadows on.
inline Length apply(Binary function, Length a, Length b) {
  using Operation = Shadows::Operation;
  if (!a.varies() && !b.varies()) return apply(function, a.sample(), b.sample());
  const auto with = [&](Operation operation) {
    return Length::combined(apply(function, a.sample(), b.sample()), operation, a, b);
  };
  const auto rounded_down = [&] { return b >= 1 ? divide_down(a, b) : divide_down(-a, -b); };
  const auto towards_zero = [&] { return (a >= 0) == (b >= 1) ? rounded_down() : -apply(Binary::floor_divide, -a, b); };
  switch (function) {
    case Binary::add: return with(Operation::add);
    case Binary::subtract: return with(Operation::subtract);
    case Binary::multiply: return with(Operation::multiply);
    case Binary::minimum: return with(Operation::minimum);
    case Binary::maximum: return with(Operation::maximum);
    case Binary::divide: return towards_zero();
    case Binary::floor_divide: return rounded_down();
    case Binary::remainder: return a - towards_zero() * b;
    case Binary::modulo: return a - rounded_down() * b;
    case Binary::pow: return identical(b, 2) ? a * a : apply(function, a.fixed(), b.fixed());
    default: return holds(function, a, b) ? 1 : 0;
  }
}

/// Appends real arithmetic on two values, with its shadow.
inline void push_applied(Constant& to, Binary function, Shadows::Real a, Shadows::Real b) {
  using Operation = Shadows::Operation;
  to.push(apply(function, a.sample, b.sample));
  if (a.shadow == nullptr && b.shadow == nullptr) return;
  Shadows& algebra = (a.shadow != nullptr ? a.shadow : b.shadow)->owner;
  constexpr std::pair<Binary, Operation> followed[] = {{Binary::add, Operation::add},
                                                       {Binary::subtract, Operation::subtract},
                                                       {Binary::multiply, Operation::multiply},
                                                       {Binary::divide, Operation::divide},
                                                       {Binary::minimum, Operation::minimum},
                                                       {Binary::maximum, Operation::maximum},
                                                       {Binary::floor_divide, Operation::floor_divide}};
  for (const auto& [binary, operation] : followed)
    if (binary == function && to.is_real()) return to.set_shadow(to.size() - 1, algebra.combine(operation, a, b));
  fix(a.shadow);
  fix(b.shadow);
}

inline void push_applied(Constant& to, Unary function, const Constant& x, std::size_t i) {
  const Shadow* shadow = x.shadow_at(i);
  const bool rounds = function == Unary::floor || function == Unary::ceil;
  if (shadow != nullptr && !x.is_real() && (rounds || function == Unary::round)) return to.push(x, i);
  if (shadow != nullptr && !x.is_real() && (function == Unary::negate || function == Unary::abs))
    return to.push(function == Unary::abs && x.length_at(i) >= 0 ? x.length_at(i) : -x.length_at(i));
  if (!x.is_real()) return to.push(apply(function, x.integer_at(i)));
  if (shadow != nullptr && function == Unary::negate)
    return push_applied(to, Binary::subtract, {0, nullptr}, x.shadowed_at(i));
  to.push(apply(function, rounds ? x.reals[i] : x.real_at(i)).value());
  if (shadow != nullptr && rounds) to.set_shadow(i, shadow->owner.round(*shadow, function == Unary::ceil));
}

inline Constant unary(Unary function, const Constant& x) {
  Constant result = blank_constant(x.kind, x.shape);
  for (std::size_t i = 0; i < x.size(); ++i) push_applied(result, function, x, i);
  return result;
}

/// Broadcasts. Arithmetic has the kind of `a`.
inline Constant binary(Binary function, const Constant& a, const Constant& b) {
  const Dims shape = broadcast_dims(a.shape, b.shape);
  const Constant x = expand(a, shape), y = expand(b, shape);
  Constant result = blank_constant(facts(function).predicate ? Constant::Kind::boolean : a.kind, shape);
  for (std::size_t i = 0; i < x.size(); ++i)
    if (a.is_real() || b.is_real())
      push_applied(result, function, x.shadowed_at(i), y.shadowed_at(i));
    else
      result.push(apply(function, x.length_at(i), y.length_at(i)));
  return result;
}

inline Constant where(const Constant& condition, const Constant& a, const Constant& b) {
  const Dims shape = broadcast_dims(condition.shape, broadcast_dims(a.shape, b.shape));
  const Constant test = expand(condition, shape), x = expand(a, shape), y = expand(b, shape);
  Constant result = blank_constant(a.kind, shape);
  for (std::size_t i = 0; i < test.size(); ++i) result.push(test.real_at(i) != 0 ? x : y, i);
  return result;
}

/// Combines the elements along `axes` with `add`, `multiply`, `minimum`, `maximum`, `logical_and` or `logical_or`.
inline Constant reduce(Binary function, const Constant& x, const Dims& axes, bool keep_axes) {
  std::vector<bool> reduced(x.shape.size());
  for (const std::int64_t axis : axes) reduced[normal_axis(axis, reduced.size())] = true;
  Dims order, last, shape;
  for (std::size_t axis = 0; axis < reduced.size(); ++axis) {
    (reduced[axis] ? last : order).push_back(static_cast<std::int64_t>(axis));
    if (keep_axes || !reduced[axis]) shape.push_back(reduced[axis] ? 1 : x.shape[axis]);
  }
  order.insert(order.end(), last.begin(), last.end());
  const Constant rows = permute(x, order);
  Constant result = blank_constant(x.kind, shape);
  const auto count = static_cast<std::size_t>(element_count(shape)), length = count == 0 ? 0 : x.size() / count;
  const auto combine = [&](auto value_at, std::size_t row) {
    auto total = (rows.*value_at)(row * length);
    for (std::size_t i = 1; i < length; ++i) total = apply(function, total, (rows.*value_at)(row * length + i));
    result.push(total);
  };
  for (std::size_t row = 0; row < count; ++row)
    if (length > 0)
      x.is_real() ? combine(&Constant::real_at, row) : combine(&Constant::length_at, row);
    else if (function == Binary::minimum || function == Binary::maximum)
      result.push(function == Binary::minimum ? HUGE_VAL : -HUGE_VAL);
    else
      result.push(std::int64_t{function == Binary::multiply || function == Binary::logical_and});
  return result;
}

/// The sums of a list up to each element.
inline Constant running_sum(const Constant& x, bool exclusive, bool reverse) {
  Constant result = blank_constant(x.kind, x.shape);
  const auto sum_up = [&](auto values) {
    if (reverse) std::ranges::reverse(values);
    typename decltype(values)::value_type total = 0;
    for (auto& value : values) {
      const auto before = std::exchange(total, apply(Binary::add, total, value));
      value = exclusive ? before : total;
    }
    if (reverse) std::ranges::reverse(values);
    for (const auto value : values) result.push(value);
  };
  x.is_real() ? sum_up(x.as_reals()) : sum_up(x.as_lengths());
  return result;
}

/// The number of values from `start` up to, and without, `limit`. All three are single values. A real span is
/// divided in `precision`: 1 / 0.01f is 100 in float32, as TensorFlow has it, and more in float64, as ONNX Runtime
/// does.
inline Length range_length(const Constant& start, const Constant& limit, const Constant& step,
                           Constant::Kind precision) {
  if (start.size() != 1 || limit.size() != 1 || step.size() != 1) fail_import("a range takes three single values");
  if (step.real_at(0) == 0) fail_import("a range has a step of 0");
  Length count;
  if (start.is_real()) {
    const Constant span = cast(binary(Binary::subtract, limit, start), precision);
    count = unary(Unary::ceil, binary(Binary::divide, span, step)).length_at(0);
  } else {
    const Length span = limit.length_at(0) - start.length_at(0), stride = step.integer_at(0);
    count = stride > 0 ? divide_up(span, stride) : divide_up(-span, -stride);
  }
  return count >= 0 ? count : 0;
}

inline Constant range(const Constant& start, const Constant& step, std::int64_t length) {
  Constant result = blank_constant(start.kind, {length});
  for (std::int64_t i = 0; i < length; ++i)
    if (start.is_real())
      result.push(start.real_at(0) + static_cast<double>(i) * step.real_at(0));
    else
      result.push(apply(Binary::add, start.length_at(0), Length(apply(Binary::multiply, i, step.integer_at(0)))));
  return result;
}

}  // namespace flopwise::detail::fold
