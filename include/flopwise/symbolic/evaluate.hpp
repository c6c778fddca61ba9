// What to do with a formula: evaluate it, substitute in it, differentiate it, and ask what it depends on.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "flopwise/core/cost.hpp"
#include "flopwise/symbolic/expr.hpp"

namespace flopwise {

/// A model's cost with a formula in each field. See `formula`.
using Formula = BasicCost<Expr>;

/// A replacement for a symbol: `{"width", 8 * k}`.
struct Substitution {
  std::string name;
  Expr value;
};

namespace detail {

inline std::span<const algebra::Condition> conditions_of(const Expr& e) {
  const auto& conditions = ExprParts::of(e).conditions;
  return conditions ? *conditions : std::span<const algebra::Condition>{};
}

// The tests of a formula's requirements, without those that a later one implies.
inline std::vector<algebra::Test> plainest_tests(const Expr& e) {
  const auto conditions = conditions_of(e);
  std::vector<algebra::Test> tests;
  for (auto at = conditions.begin(); at != conditions.end(); ++at)
    if (std::none_of(at + 1, conditions.end(), [&](const auto& later) { return implies(later.test, at->test); }))
      tests.push_back(at->test);
  return tests;
}

// Names the symbols of a formula that have no value.
template <class IsBound>
[[noreturn]] void fail_unbound(const Expr& e, IsBound is_bound) {
  std::vector<std::string> names;
  collect_symbols(polynomial_of(e), names);
  std::erase_if(names, is_bound);
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
  fail(names.size() == 1 ? "the symbol " + list + " has no value" : "the symbols " + list + " have no value");
}

// Checks the requirements whose symbols are all bound, and that those of the formula itself are.
inline algebra::Evaluator checked_evaluator(const Expr& e, std::span<const Binding> bindings) {
  algebra::Evaluator values(bindings);
  for (const algebra::Condition& condition : conditions_of(e)) {
    const std::optional<Count> a = values.value(condition.test.a);
    const std::optional<Count> b = values.value(condition.test.b);
    if (!a || !b || holds(condition.test.relation, *a, *b)) continue;
    algebra::Substituter replace;
    for (const Binding& binding : bindings) replace.bind(binding.name, binding.value);
    fail(condition.substituted(replace).message());
  }
  if (values.numerator(polynomial_of(e))) return values;
  fail_unbound(e, [&](const std::string& name) { return values.find(name).has_value(); });
}

}  // namespace detail

/// The exact value at these sizes: `evaluate(macs, {{"batch", 1}, {"width", 64}})`. A symbol without a value is an
/// error that names it. Sizes that the model refuses are the error that `cost` would give; a requirement on a symbol
/// that is neither given nor needed is left aside.
[[nodiscard]] inline Count evaluate(const Expr& e, const std::vector<Binding>& bindings = {}) {
  return *detail::checked_evaluator(e, bindings).value(detail::polynomial_of(e));
}

/// Every field of a formula at these sizes.
[[nodiscard]] inline Cost evaluate(const Formula& formula, const std::vector<Binding>& bindings = {}) {
  Cost cost;
  Cost::for_each_field([&](const char*, Count& value, const Expr& e) { value = evaluate(e, bindings); }, cost, formula);
  return cost;
}

/// `evaluate` as a double, for a derivative, which may be a fraction. See `RealBinding` for fractional sizes.
[[nodiscard]] inline double evaluate_real(const Expr& e, const std::vector<Binding>& bindings = {}) {
  const auto& p = detail::polynomial_of(e);
  return detail::checked_evaluator(e, bindings).numerator(p)->to_double() / p.denominator().to_double();
}

/// Replaces symbols, all at once, by numbers or other formulas. A requirement that this breaks is an error now.
[[nodiscard]] inline Expr substitute(const Expr& e, const std::vector<Substitution>& substitutions) {
  namespace algebra = detail::algebra;
  algebra::Substituter replace;
  algebra::Conditions open;
  const auto keep_if_open = [&](algebra::Condition condition) {
    const std::optional<bool> outcome = decide(condition.test);
    if (outcome == false) detail::fail(condition.message());
    if (!outcome) keep(open, std::move(condition));
  };
  for (const auto& [name, value] : substitutions) {
    const algebra::Polynomial& p = detail::polynomial_of(value);
    replace.bind(name, p);
    for (const algebra::Condition& condition : detail::conditions_of(value)) keep(open, condition);
    // The formula was simplified for a symbol that is not negative.
    keep_if_open({{algebra::Relation::at_least, p, {}}, "is given {0}, but a size is not negative", {p, {}}, name});
  }
  for (const algebra::Condition& condition : detail::conditions_of(e)) keep_if_open(condition.substituted(replace));
  return detail::ExprParts{replace(detail::polynomial_of(e)), std::make_shared<const algebra::Conditions>(open)}
      .whole();
}

/// `substitute` in every field of a formula.
[[nodiscard]] inline Formula substitute(Formula formula, const std::vector<Substitution>& substitutions) {
  Formula::for_each_field([&](const char*, Expr& e) { e = substitute(e, substitutions); }, formula);
  return formula;
}

/// The derivative by a symbol: the marginal cost of a channel, a token or a pixel.
///
/// Rounding is looked through: `floor(s/2)` and `ceil(s/2)` have the slope 1/2, so the result may be a fraction, for
/// `evaluate_real`. A share that is divided by a symbol is rounded down. A minimum or maximum has the slope of the side
/// that it takes, and a greatest common divisor has none. At a tie, a fixed side is taken unless the form shows which
/// grows faster. The sides are told apart only at whole values, so use `gradient` at fractions.
///
/// For the exact cost of 8 more channels, write `substitute(e, {{"w", w + 8}}) - e`.
[[nodiscard]] inline Expr derivative(const Expr& e, const Expr& by) {
  const detail::algebra::Atom* atom = detail::polynomial_of(by).lone_atom();
  if (atom == nullptr || atom->kind != detail::algebra::Atom::Kind::symbol)
    detail::fail("a derivative is taken by a symbol, which " + to_string(by) + " is not");
  const auto& parts = detail::ExprParts::of(e);
  return detail::ExprParts{slope(parts.value, atom->name, Count(1)), parts.conditions}.whole();
}

/// The names of the symbols that a formula's value depends on, sorted.
[[nodiscard]] inline std::vector<std::string> symbols(const Expr& e) {
  std::vector<std::string> names;
  collect_symbols(detail::polynomial_of(e), names);
  std::sort(names.begin(), names.end());
  return names;
}

/// What a formula requires of its symbols, as text: "S >= 33", "4 divides width".
[[nodiscard]] inline std::vector<std::string> requirements(const Expr& e) {
  std::vector<std::string> texts;
  for (const detail::algebra::Test& test : detail::plainest_tests(e)) texts.push_back(text_of(test));
  return texts;
}

}  // namespace flopwise
