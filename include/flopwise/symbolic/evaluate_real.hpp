// A formula's value at sizes that may be fractions, and what its requirements mean there.
//
// The overloads for `RealBinding` are templates so that a braced list of integers, which fits both kinds of binding,
// chooses the plain function for `Binding`.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "flopwise/symbolic/evaluate.hpp"
#include "flopwise/symbolic/relaxation.hpp"

namespace flopwise {
namespace detail {

// A test that divides or rounds a floating-point value is left aside, since the relaxation drops that rounding. Any
// other is exact on whole numbers, and allows for the error of doubles on fractions.
inline bool holds_relaxed(algebra::Relation relation, const algebra::RealValue& a, const algebra::RealValue& b) {
  using algebra::Relation;
  if (a.unbound || b.unbound || a.rounded || b.rounded) return true;
  if (relation == Relation::divisible && (a.floating || b.floating)) return b.real > 0;
  if (a.exact && b.exact) return holds(relation, *a.exact, *b.exact);
  const bool same = std::abs(a.real - b.real) <= 1e-12 * std::max({std::abs(a.real), std::abs(b.real), 1.0});
  switch (relation) {
    case Relation::equal: return same;
    case Relation::unequal: return a.real != b.real;
    case Relation::at_least: return same || a.real > b.real;
    case Relation::broadcast: return same || a.real == 1 || b.real == 1;
    default: return false;
  }
}

// The error that `cost` gives, with each fraction left as its symbol. Those that the test reads are listed after it.
[[noreturn]] inline void fail_relaxed(const algebra::Condition& condition, std::span<const RealBinding> bindings) {
  std::vector<std::string> names;
  collect_symbols(condition.test.a, names);
  collect_symbols(condition.test.b, names);
  algebra::Substituter replace;
  std::string fractions;
  for (const RealBinding& binding : bindings) {
    if (const std::optional<Count> size = whole_size(binding))
      replace.bind(binding.name, *size);
    else if (std::erase(names, binding.name) != 0)
      fractions += (fractions.empty() ? " at " : ", ") + binding.name + " = " + shortest_digits(binding.value);
  }
  const std::string message = condition.substituted(replace).message();
  fail(fractions.empty() ? message : message + "; " + text_of(condition.test) + " does not hold" + fractions);
}

// The value of a formula, after the checks that `evaluate` makes.
inline double checked_real(const Expr& e, algebra::Relaxation& values, std::span<const RealBinding> bindings) {
  for (const algebra::Condition& condition : conditions_of(e)) {
    const algebra::RealValue a = values.read(condition.test.a);
    if (!holds_relaxed(condition.test.relation, a, values.read(condition.test.b))) fail_relaxed(condition, bindings);
  }
  const algebra::RealValue result = values.read(polynomial_of(e));
  if (result.unbound) fail_unbound(e, [&](const std::string& name) { return values.place(name) != 0; });
  return result.real;
}

inline std::vector<Binding> whole_bindings(std::span<const RealBinding> bindings) {
  std::vector<Binding> sizes;
  for (const RealBinding& binding : bindings) {
    const std::optional<Count> size = whole_size(binding);
    if (!size) fail_value(binding, "evaluate takes whole numbers: round it, or use evaluate_real");
    sizes.push_back({binding.name, *size});
  }
  return sizes;
}

}  // namespace detail

/// The value at sizes that may be fractions: `evaluate_real(macs, {{"width", 32.5}, {"side", 224}})`. NaN, an infinity,
/// a negative value and a missing symbol are errors.
///
/// A term whose symbols are all whole is exact. One that a fraction reaches is worked out as if every division came out
/// even. So `floor(w/2)` and `ceil(w/2)` are `w/2`, `w % 4` is 0, `gcd(w, 7)` is 7, and `make_divisible(w, 8)` is
/// `max(w, 8)`. The value is therefore continuous over fractions, but steps aside to the exact count at a whole number.
/// Take finite differences at fractions.
///
/// Bounds such as "w >= 1" still hold, but a floating-point value need not be divisible by anything. Clamp a width to
/// its bounds, and `evaluate` the rounded result, which checks everything.
template <class = void>
[[nodiscard]] double evaluate_real(const Expr& e, const std::vector<RealBinding>& bindings) {
  detail::algebra::Relaxation values(bindings);
  return detail::checked_real(e, values, bindings);
}

/// `evaluate` at real values that are whole, such as the rounded result of a search. A fraction is an error.
template <class = void>
[[nodiscard]] Count evaluate(const Expr& e, const std::vector<RealBinding>& bindings) {
  return evaluate(e, detail::whole_bindings(bindings));
}

/// The same for every field of a formula.
template <class = void>
[[nodiscard]] Cost evaluate(const Formula& formula, const std::vector<RealBinding>& bindings) {
  return evaluate(formula, detail::whole_bindings(bindings));
}

}  // namespace flopwise
