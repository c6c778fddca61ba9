// The terms that choose between values: minimum, maximum, broadcast and greatest common divisor.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "flopwise/symbolic/division.hpp"

namespace flopwise::detail::algebra {

// Whether `outer` is an atom of that kind with `inner` as an operand, so that applying it again changes nothing.
inline bool absorbs(Atom::Kind kind, const Polynomial& outer, const Polynomial& inner) {
  const Atom* atom = outer.lone_atom();
  return atom != nullptr && atom->kind == kind && (atom->left == inner || atom->right == inner);
}

// An atom whose operands may be swapped.
inline Polynomial symmetric(Atom::Kind kind, Polynomial a, Polynomial b) {
  if (absorbs(kind, a, b)) return a;
  if (absorbs(kind, b, a)) return b;
  if (std::is_gt(compare(a, b))) std::swap(a, b);
  const Count first = lower_bound_of(a).value_or(-1);
  const Count second = lower_bound_of(b).value_or(-1);
  const Count least = kind == Atom::Kind::maximum ? std::max(first, second) : std::min(first, second);
  return from_atom({.kind = kind, .left = a, .right = b, .least = least < 0 ? std::nullopt : std::optional(least)});
}

inline Polynomial positive_terms(const Polynomial& p) {
  std::vector<Term> terms;
  for (const Term& term : p.terms())
    if (term.coefficient > 0) terms.push_back(term);
  return Polynomial(std::move(terms), p.denominator());
}

// A minimum or maximum. What the sides share moves outside: max(2 a + 1, 2 b + 1) is 2 max(a, b) + 1.
inline Polynomial extremum(Atom::Kind kind, const Polynomial& a, const Polynomial& b) {
  const bool largest = kind == Atom::Kind::maximum;
  const Polynomial difference = a - b;
  if (never_negative(difference)) return largest ? a : b;
  if (never_negative(difference.scaled(-1))) return largest ? b : a;
  if (difference.denominator() != 1) return symmetric(kind, a, b);
  const Polynomial above = positive_terms(difference);
  const Count scale = common_factor(difference.terms()).coefficient;
  return a - above + symmetric(kind, above.scaled(1, scale), (above - difference).scaled(1, scale)).scaled(scale);
}

// The size that two axes broadcast to, given that they do. It is their maximum, except that 0 and 1 give 0.
inline Polynomial broadcast(const Polynomial& a, const Polynomial& b) {
  if (a == b || b.constant() == 1) return a;
  if (a.constant() == 1 || b.constant()) return b;
  return a.constant() ? a : symmetric(Atom::Kind::broadcast, a, b);
}

inline Polynomial common_divisor(const Polynomial& size, Count constant) {
  if (constant < 1) return size;
  const Polynomial rest = size.denominator() == 1 ? divide_coefficients(size, constant).remainder : size;
  if (const auto value = rest.constant()) return gcd(*value, constant);
  return from_atom({.kind = Atom::Kind::common_divisor, .left = rest, .right = constant, .least = 1});
}

// An atom other than a symbol, on other operands and simplified anew.
inline Polynomial rebuilt(Atom::Kind kind, const Polynomial& left, const Polynomial& right) {
  switch (kind) {
    case Atom::Kind::quotient: return quotient(left, right);
    case Atom::Kind::common_divisor: return common_divisor(left, right.offset());
    case Atom::Kind::broadcast: return broadcast(left, right);
    default: return extremum(kind, left, right);
  }
}

}  // namespace flopwise::detail::algebra
