// The symbolic dimension type, and its arithmetic.
#pragma once

#include <compare>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "flopwise/symbolic/condition.hpp"

namespace flopwise {

class Expr;

namespace detail {

// The parts of an Expr, for the library's own functions.
struct ExprParts {
  algebra::Polynomial value;
  std::shared_ptr<const algebra::Conditions> conditions{};

  static const ExprParts& of(const Expr& e);
  [[nodiscard]] Expr whole() &&;

  // A result of two operands keeps the requirements of both.
  [[nodiscard]] ExprParts joined(const ExprParts& other, algebra::Polynomial result) const {
    if (!conditions || !other.conditions || conditions == other.conditions)
      return {std::move(result), conditions ? conditions : other.conditions};
    algebra::Conditions both = *conditions;
    for (const algebra::Condition& condition : *other.conditions) algebra::keep(both, condition);
    return {std::move(result), std::make_shared<const algebra::Conditions>(std::move(both))};
  }
};

}  // namespace detail

/// A size or count as a formula: a polynomial with exact coefficients over symbols, rounded quotients, minima and
/// maxima. It is kept in a canonical form, is cheap to copy, and may be read from several threads.
///
/// Nested divisions merge, so five strides of 2 give `ceil(s/32)`. Rarer identities are not found:
/// `floor(n/2) + ceil(n/2)` stays as it is, and still evaluates exactly. The text may also have `gcd`, from adaptive
/// pools, and `broadcast`, of two sizes that may differ.
///
/// One that comes from `formula` also carries the model's requirements on its symbols, as does all that is computed
/// from it.
class Expr {
 public:
  Expr() = default;
  template <detail::Integer T>
  Expr(T value) : parts_{Count(value)} {}
  Expr(Count value) : parts_{value} {}

  /// The value, if this is a whole constant.
  [[nodiscard]] std::optional<Count> constant() const { return value().constant(); }

  friend Expr operator+(const Expr& a, const Expr& b) { return a.with(b, a.value() + b.value()); }
  friend Expr operator-(const Expr& a, const Expr& b) { return a.with(b, a.value() - b.value()); }
  friend Expr operator*(const Expr& a, const Expr& b) { return a.with(b, a.value() * b.value()); }
  /// Rounds down, which for sizes is what integer division does.
  friend Expr operator/(const Expr& a, const Expr& b) {
    if (b.constant().value_or(1) < 1) detail::fail("a formula is divided by " + to_string(*b.constant()));
    return a.with(b, quotient(a.value(), b.value()));
  }
  friend Expr operator%(const Expr& a, const Expr& b) { return a - a / b * b; }
  Expr operator-() const { return Expr{} - *this; }
  Expr& operator+=(const Expr& other) { return *this = *this + other; }
  Expr& operator-=(const Expr& other) { return *this = *this - other; }
  Expr& operator*=(const Expr& other) { return *this = *this * other; }
  Expr& operator/=(const Expr& other) { return *this = *this / other; }
  Expr& operator%=(const Expr& other) { return *this = *this % other; }

  /// Sides that are identical or differ by a constant compare as numbers do. Any other comparison is an error, so that
  /// a model's `if (channels == width)` cannot silently take one branch for all sizes. See `identical`.
  friend std::strong_ordering operator<=>(const Expr& a, const Expr& b) {
    const auto difference = (a.value() - b.value()).numerator().constant();
    if (!difference)
      detail::fail("cannot compare " + text_of(a.value()) + " with " + text_of(b.value()) +
                   ": the answer depends on the symbols. Give them values, or use identical(), minimum() or maximum()");
    return *difference <=> 0;
  }
  friend bool operator==(const Expr& a, const Expr& b) { return std::is_eq(a <=> b); }

 private:
  friend struct detail::ExprParts;

  [[nodiscard]] const detail::algebra::Polynomial& value() const { return parts_.value; }
  [[nodiscard]] Expr with(const Expr& other, detail::algebra::Polynomial result) const {
    return parts_.joined(other.parts_, std::move(result)).whole();
  }

  detail::ExprParts parts_;
};

namespace detail {

inline const ExprParts& ExprParts::of(const Expr& e) { return e.parts_; }

inline Expr ExprParts::whole() && {
  Expr e;
  e.parts_ = std::move(*this);
  return e;
}

inline const algebra::Polynomial& polynomial_of(const Expr& e) { return ExprParts::of(e).value; }

inline Expr combined(algebra::Atom::Kind kind, const Expr& a, const Expr& b) {
  return ExprParts::of(a).joined(ExprParts::of(b), rebuilt(kind, polynomial_of(a), polynomial_of(b))).whole();
}

// Keeps the overloads below out of the way of calls on integers, which convert to Expr too.
template <class A, class B>
concept EitherIsExpr = std::is_same_v<A, Expr> || std::is_same_v<B, Expr>;

}  // namespace detail

/// An unknown size: a whole number that is not negative. Symbols of one name are the same symbol. A name is made of
/// ASCII letters, digits and underscores, and does not start with a digit.
inline Expr symbol(std::string_view name) {
  constexpr std::string_view allowed = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  if (name.empty() || name.find_first_not_of(allowed) != std::string_view::npos || name.front() <= '9')
    detail::fail("\"" + std::string(name) +
                 "\" cannot name a symbol: use letters, digits and underscores, and do not start with a digit");
  return detail::ExprParts{detail::algebra::from_atom({.name = std::string(name), .least = 0})}.whole();
}

/// Whether two formulas have the same canonical form. Unlike `==`, it is never an error. Requirements are ignored.
inline bool identical(const Expr& a, const Expr& b) { return detail::polynomial_of(a) == detail::polynomial_of(b); }

/// `a / b` rounded down. Factors that cancel take `b` to be positive.
template <class A, class B>
requires detail::EitherIsExpr<A, B> Expr floor_div(const A& a, const B& b) {
  return detail::combined(detail::algebra::Atom::Kind::quotient, a, b);
}

/// `a / b` rounded up.
template <class A, class B>
requires detail::EitherIsExpr<A, B> Expr ceil_div(const A& a, const B& b) {
  const Expr top(a);
  const Expr bottom(b);
  const Expr down = floor_div(top, bottom);
  return identical(down * bottom, top) ? down : floor_div(top + bottom - 1, bottom);
}

/// The smaller of two sizes.
template <class A, class B>
requires detail::EitherIsExpr<A, B> Expr minimum(const A& a, const B& b) {
  return detail::combined(detail::algebra::Atom::Kind::minimum, a, b);
}

/// The larger of two sizes.
template <class A, class B>
requires detail::EitherIsExpr<A, B> Expr maximum(const A& a, const B& b) {
  return detail::combined(detail::algebra::Atom::Kind::maximum, a, b);
}

/// The greatest common divisor of a size and a positive constant.
template <class A>
requires std::is_same_v<A, Expr> Expr common_divisor(const A& size, Dim constant) {
  return detail::combined(detail::algebra::Atom::Kind::common_divisor, size, constant);
}

/// The formula as text, such as "B*(147*w*ceil(S/2)^2 + 1000)". If that would double in length from layer to
/// layer, repeated terms are named after it: "t2^2 where t1 = ceil(S/2), t2 = broadcast(t1, 2*ceil(t1/2))".
template <class E>
requires std::is_same_v<E, Expr> std::string to_string(const E& e) { return text_of(detail::polynomial_of(e)); }

/// The formula as LaTeX, for math mode.
inline std::string to_latex(const Expr& e) { return text_of(detail::polynomial_of(e), true); }

/// Writes what `to_string` gives.
template <class Traits, class E>
requires std::is_same_v<E, Expr> std::basic_ostream<char, Traits>
&operator<<(std::basic_ostream<char, Traits>& out, const E& e) { return out << to_string(e); }

}  // namespace flopwise
