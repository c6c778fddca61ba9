// The functions that PyTorch's symbolic sizes are made of, under their names in SymPy and in Python.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/lower/constant.hpp"
#include "flopwise/import/lower/value.hpp"

namespace flopwise::detail::aten::pt2 {

/// An integer, which may stand for a truth, or a real number.
class Number {
 public:
  Number(Length integer) : integer_(integer) {}
  explicit Number(Shadows::Real real) : real_(real) {}

  [[nodiscard]] bool is_real() const { return real_.has_value(); }
  [[nodiscard]] Shadows::Real real() const {
    return real_.value_or(Shadows::Real{static_cast<double>(integer_.sample()), integer_.shadow()});
  }
  [[nodiscard]] double fixed_real() const {
    fix(real().shadow);
    return real().sample;
  }
  /// A real number is rounded towards zero.
  [[nodiscard]] Length integer() const {
    if (!real_) return integer_;
    const Length down = rounded(false);
    return down >= 0 ? down : rounded(true);
  }
  [[nodiscard]] Length rounded(bool up) const {
    if (!real_) return integer_;
    const auto [sample, shadow] = *real_;
    return {truncated(up ? std::ceil(sample) : std::floor(sample)),
            shadow != nullptr ? shadow->owner.round(*shadow, up) : nullptr};
  }
  [[nodiscard]] bool holds() const { return real_ ? fixed_real() != 0 : integer_ != 0; }

  /// About how many terms its formula has once it is multiplied out, but for a constant one.
  [[nodiscard]] double terms() const { return real().shadow == nullptr ? 0 : terms_; }
  [[nodiscard]] Number with_terms(double terms) const {
    Number same = *this;
    same.terms_ = terms;
    return same;
  }
  [[nodiscard]] Number fixed() const {
    return real_ ? Number(Shadows::Real{fixed_real(), nullptr}) : Length(integer_.fixed());
  }

 private:
  double terms_ = 1;
  Length integer_;
  std::optional<Shadows::Real> real_;
};

using Numbers = std::vector<Number>;

inline Number real_number(double value) { return Number(Shadows::Real{value, nullptr}); }
inline Number truth_number(bool holds) { return Length(holds ? 1 : 0); }

inline Number real_result(double sample, Shadows::Operation operation, const Number& a, const Number& b) {
  const Shadow* any = a.real().shadow != nullptr ? a.real().shadow : b.real().shadow;
  return Number(Shadows::Real{sample, any != nullptr ? any->owner.combine(operation, a.real(), b.real()) : nullptr});
}

inline Number sum_of(const Number& a, const Number& b) {
  if (!a.is_real() && !b.is_real()) return a.integer() + b.integer();
  return real_result(a.real().sample + b.real().sample, Shadows::Operation::add, a, b);
}
inline Number product_of(const Number& a, const Number& b) {
  if (!a.is_real() && !b.is_real()) return a.integer() * b.integer();
  return real_result(a.real().sample * b.real().sample, Shadows::Operation::multiply, a, b);
}
inline Number negated(const Number& a) { return product_of(Length(-1), a); }
inline Number ratio_of(const Number& a, const Number& b) {
  if (b.real().sample == 0) fail_import("a size is divided by 0");
  return real_result(a.real().sample / b.real().sample, Shadows::Operation::divide, a, b);
}
inline Number floor_quotient(const Number& a, const Number& b) {
  if (a.is_real() || b.is_real()) return ratio_of(a, b).rounded(false);
  return b.integer().sample() < 0 ? divide_down(-a.integer(), -b.integer()) : divide_down(a.integer(), b.integer());
}
inline Number remainder_of(const Number& a, const Number& b) {
  return sum_of(a, negated(product_of(floor_quotient(a, b), b)));
}
inline Number least_of(const Number& a, const Number& b) {
  if (!a.is_real() && !b.is_real()) return smaller(a.integer(), b.integer());
  return real_result(std::min(a.real().sample, b.real().sample), Shadows::Operation::minimum, a, b);
}
inline Number greatest_of(const Number& a, const Number& b) {
  if (!a.is_real() && !b.is_real()) return larger(a.integer(), b.integer());
  return real_result(std::max(a.real().sample, b.real().sample), Shadows::Operation::maximum, a, b);
}
inline Number power_of(const Number& base, const Number& exponent) {
  if (base.is_real() || exponent.is_real() || exponent.integer().sample() < 0)
    return real_number(std::pow(base.fixed_real(), exponent.fixed_real()));
  const std::int64_t times = exponent.integer().fixed();
  if (times > 63) fail_import("a size is raised to the power " + std::to_string(times));
  Length power = 1;
  for (std::int64_t i = 0; i < times; ++i) power *= base.integer();
  return power;
}
inline bool are_equal(const Number& a, const Number& b) {
  return a.is_real() || b.is_real() ? a.fixed_real() == b.fixed_real() : a.integer() == b.integer();
}
inline bool is_at_least(const Number& a, const Number& b) {
  return a.is_real() || b.is_real() ? a.fixed_real() >= b.fixed_real() : a.integer() >= b.integer();
}

struct Function {
  std::size_t operands;  ///< 0 for one of two that is applied along a list of any length.
  Number (*apply)(const Numbers& x);
};

inline const std::map<std::string_view, Function>& functions() {
  static const auto table = [] {
    std::map<std::string_view, Function> all;
    const auto add = [&](std::initializer_list<std::string_view> names, std::size_t operands,
                         Number (*apply)(const Numbers&)) {
      for (const std::string_view name : names) all.emplace(name, Function{operands, apply});
    };
    using X = const Numbers&;
    add({"Add", "+"}, 0, [](X x) { return sum_of(x[0], x[1]); });
    add({"Mul", "*"}, 0, [](X x) { return product_of(x[0], x[1]); });
    add({"Min", "min", "torch.sym_min"}, 0, [](X x) { return least_of(x[0], x[1]); });
    add({"Max", "max", "torch.sym_max"}, 0, [](X x) { return greatest_of(x[0], x[1]); });
    add({"And", "and", "&"}, 0, [](X x) { return truth_number(x[0].holds() && x[1].holds()); });
    add({"Or", "or", "|"}, 0, [](X x) { return truth_number(x[0].holds() || x[1].holds()); });
    add({"-"}, 2, [](X x) { return sum_of(x[0], negated(x[1])); });
    add({"FloorDiv", "CleanDiv", "//"}, 2, [](X x) { return floor_quotient(x[0], x[1]); });
    add({"CeilDiv"}, 2, [](X x) { return negated(floor_quotient(negated(x[0]), x[1])); });
    add({"Mod", "PythonMod", "%"}, 2, [](X x) { return remainder_of(x[0], x[1]); });
    add({"ModularIndexing"}, 3, [](X x) { return remainder_of(floor_quotient(x[0], x[1]), x[2]); });
    add({"Rational", "IntTrueDiv", "FloatTrueDiv", "TrueDiv", "/"}, 2, [](X x) { return ratio_of(x[0], x[1]); });
    add({"Pow", "PowByNatural", "FloatPow", "**"}, 2, [](X x) { return power_of(x[0], x[1]); });
    add({"OpaqueUnaryFn_sqrt", "sqrt", "math.sqrt"}, 1, [](X x) { return real_number(std::sqrt(x[0].fixed_real())); });
    add({"OpaqueUnaryFn_log2", "math.log2"}, 1, [](X x) { return real_number(std::log2(x[0].fixed_real())); });
    add({"Abs", "abs"}, 1, [](X x) { return greatest_of(x[0], negated(x[0])); });
    add({"Integer", "Symbol", "Identity"}, 1, [](X x) { return x[0]; });
    add({"Float", "ToFloat", "float", "torch.sym_float"}, 1, [](X x) { return Number(x[0].real()); });
    add({"TruncToInt", "int", "math.trunc"}, 1, [](X x) { return Number(x[0].integer()); });
    add({"TruncToFloat"}, 1, [](X x) { return Number(Number(x[0].integer()).real()); });
    add({"FloorToInt", "floor", "math.floor"}, 1, [](X x) { return Number(x[0].rounded(false)); });
    add({"CeilToInt", "ceiling", "math.ceil"}, 1, [](X x) { return Number(x[0].rounded(true)); });
    add({"RoundToInt", "round"}, 1, [](X x) { return Number(truncated(std::nearbyint(x[0].fixed_real()))); });
    add({"Equality", "Eq", "=="}, 2, [](X x) { return truth_number(are_equal(x[0], x[1])); });
    add({"Unequality", "Ne", "!="}, 2, [](X x) { return truth_number(!are_equal(x[0], x[1])); });
    add({"GreaterThan", ">="}, 2, [](X x) { return truth_number(is_at_least(x[0], x[1])); });
    add({"LessThan", "<="}, 2, [](X x) { return truth_number(is_at_least(x[1], x[0])); });
    add({"StrictGreaterThan", ">"}, 2, [](X x) { return truth_number(!is_at_least(x[1], x[0])); });
    add({"StrictLessThan", "<"}, 2, [](X x) { return truth_number(!is_at_least(x[0], x[1])); });
    add({"Not", "not"}, 1, [](X x) { return truth_number(!x[0].holds()); });
    add({"Where"}, 3, [](X x) { return x[0].holds() ? x[1] : x[2]; });
    return all;
  }();
  return table;
}

/// A short product of sums can have any number of terms. Past a limit its operands are fixed, so there is no formula.
inline Number apply_within_limit(std::string_view name, const Function& function, Numbers operands) {
  constexpr double most_terms = 4096;
  double terms = 0;
  for (const Number& operand : operands) terms += operand.terms();
  if (name == "Mul" || name == "*" || name == "%" || name.ends_with("Mod"))
    terms += operands[0].terms() * operands[1].terms();
  if (name.starts_with("Pow") || name == "**") terms = std::pow(terms + 1, std::abs(operands[1].real().sample));
  if (terms > most_terms)
    for (Number& operand : operands) operand = operand.fixed();
  return function.apply(operands).with_terms(terms);
}

/// Throws `Uncountable` for a function that is not in the table.
inline Number apply_function(std::string_view name, const Numbers& operands) {
  const auto found = functions().find(name);
  if (found == functions().end())
    throw Uncountable("a size is given by the function " + in_quotes(name) + ", which is not known");
  const Function& function = found->second;
  if (operands.empty() || (function.operands != 0 && function.operands != operands.size()))
    refuse_file("the function " + in_quotes(name) + " in a size has " + std::to_string(operands.size()) + " operands");
  if (function.operands != 0) return apply_within_limit(name, function, operands);
  Number all = operands[0];
  for (std::size_t i = 1; i < operands.size(); ++i) all = apply_within_limit(name, function, {all, operands[i]});
  return all;
}

}  // namespace flopwise::detail::aten::pt2
