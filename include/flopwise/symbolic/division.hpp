// Floor division of polynomials. It takes out all that divides exactly and merges nested divisions, so that a side
// that five strides have halved is one term, not five inside each other.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "flopwise/symbolic/polynomial.hpp"

namespace flopwise::detail::algebra {

struct Divided {
  Polynomial quotient;
  Polynomial remainder;  // its coefficients are from 0 to the divisor - 1
};

// Divides each coefficient of the numerator by a positive constant.
inline Divided divide_coefficients(const Polynomial& p, Count divisor) {
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (const Term& term : p.terms()) {
    const Count times = floor_div(term.coefficient, divisor);
    whole.push_back({times, term.factors});
    rest.push_back({term.coefficient - times * divisor, term.factors});
  }
  return {Polynomial(std::move(whole)), Polynomial(std::move(rest))};
}

// Whether `p` is a multiple of `divisor` whatever its atoms are, as n^2 + n is of 2. By Newton's forward differences,
// that is so if it holds with each atom from 0 to its degree. A large grid is not tried.
inline bool always_multiple(const Polynomial& p, Count divisor) {
  Monomial powers;  // each atom to its degree
  for (const Term& term : p.terms())
    for (const AtomPtr& atom : without(term.factors, powers))
      powers.insert(std::upper_bound(powers.begin(), powers.end(), atom, precedes), atom);
  constexpr std::size_t largest_grid = 12;
  if (powers.size() > largest_grid) return false;
  // Each bit of `point` adds one to the atom at that place in `powers`.
  for (unsigned point = 1; point < 1U << powers.size(); ++point) {
    Count sum = 0;
    for (const Term& term : p.terms()) {
      Count product = term.coefficient;
      for (const AtomPtr& atom : term.factors) {
        unsigned value = 0;
        for (std::size_t i = 0; i < powers.size(); ++i)
          if (std::is_eq(compare(powers[i], atom))) value += point >> i & 1U;
        product = product * value % divisor;
      }
      sum += product;
    }
    if (sum % divisor != 0) return false;
  }
  return true;
}

inline Polynomial quotient(const Polynomial& p, Count divisor);

// floor((floor(a / m) + r) / d) is floor((a + m r) / (m d)), and -floor(a / m) is floor((m - 1 - a) / m).
inline std::optional<Polynomial> merged_quotient(const Polynomial& p, Count divisor) {
  for (const Term& term : p.terms()) {
    if (term.factors.size() != 1 || term.factors[0]->kind != Atom::Kind::quotient) continue;
    const Atom& inner = *term.factors[0];
    const std::optional<Count> by = inner.right.constant();
    if (!by || *by > Count(largest_dim) / divisor) continue;
    const Polynomial rest = (p - from_term(term.coefficient, term.factors)).scaled(*by);
    if (term.coefficient == 1) return quotient(rest + inner.left, *by * divisor);
    if (term.coefficient == divisor - 1)
      return from_term(1, term.factors) + quotient(rest + (*by - 1) - inner.left, *by * divisor);
  }
  return std::nullopt;
}

// floor(p / divisor). A divisor below 1 gives 0, as for Dim.
inline Polynomial quotient(const Polynomial& p, Count divisor) {
  if (divisor < 1) return {};
  divisor *= p.denominator();
  if (divisor == 1) return p;
  const auto [whole, rest] = divide_coefficients(p, divisor);
  if (rest.constant()) return whole;
  const Polynomial varying = rest - rest.offset();
  if (const Count common = gcd(divisor, common_factor(varying.terms()).coefficient); common > 1)
    return whole + quotient(varying.scaled(1, common) + rest.offset() / common, divisor / common);
  if (always_multiple(varying, divisor)) return whole + varying.scaled(1, divisor);
  if (const auto merged = merged_quotient(rest, divisor)) return whole + *merged;
  std::optional<Count> least = lower_bound_of(rest);
  if (least) *least /= divisor;
  return whole + from_atom({.kind = Atom::Kind::quotient, .left = rest, .right = divisor, .least = least});
}

// The polynomial that gives `p` when multiplied by `divisor`, which is not zero, if there is one.
inline std::optional<Polynomial> exact_quotient(Polynomial p, const Polynomial& divisor) {
  const Term& lead = divisor.terms().front();
  Polynomial result;
  while (!p.zero()) {
    const Term& top = p.terms().front();
    if (!without(lead.factors, top.factors).empty()) return std::nullopt;
    const Polynomial step = from_term(top.coefficient, without(top.factors, lead.factors))
                                .scaled(divisor.denominator(), lead.coefficient * p.denominator());
    result = result + step;
    p = p - step * divisor;
  }
  return result;
}

// floor(p / divisor). Common factors cancel, which takes the divisor to be positive: rules require that it is.
inline Polynomial quotient(const Polynomial& p, const Polynomial& divisor) {
  if (const auto by = divisor.constant()) return quotient(p, *by);
  if (const auto exact = exact_quotient(p, divisor)) return quotient(*exact, Count(1));
  Polynomial top = p.numerator().scaled(divisor.denominator());
  Polynomial bottom = divisor.numerator().scaled(p.denominator());
  const Term outer = common_factor(bottom.terms());
  const Polynomial inner = *exact_quotient(bottom, from_term(outer.coefficient, outer.factors));
  if (const auto reduced = exact_quotient(top, inner); reduced && never_negative(from_term(1, outer.factors))) {
    top = *reduced;
    bottom = from_term(outer.coefficient, outer.factors);
  }
  const Term shared = common_factor(std::vector{common_factor(top.terms()), outer});
  top = *exact_quotient(top, from_term(shared.coefficient, shared.factors));
  bottom = *exact_quotient(bottom, from_term(shared.coefficient, shared.factors));
  const std::optional<Count> least = never_negative(top) ? std::optional<Count>(0) : std::nullopt;
  return from_atom({.kind = Atom::Kind::quotient, .left = top, .right = bottom, .least = least});
}

// Whether a quotient is floor((n + d - 1) / d) for a shorter n, and so reads as ceil(n / d).
inline bool rounds_up(const Atom& atom) {
  return (atom.left - atom.right + Count(1)).terms().size() < atom.left.terms().size();
}

}  // namespace flopwise::detail::algebra
