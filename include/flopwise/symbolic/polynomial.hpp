// Polynomials with exact coefficients, in a canonical form, over symbols and rounding terms.
#pragma once

#include <algorithm>
#include <atomic>
#include <compare>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/core/count.hpp"

namespace flopwise::detail::algebra {

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

// A product of atoms in ascending order; a power repeats its atom.
using Monomial = std::vector<AtomPtr>;

struct Term {
  Count coefficient;
  Monomial factors;
};

inline Count magnitude(Count n) { return n < 0 ? -n : n; }

inline Count gcd(Count a, Count b) {
  while (b != 0) a = std::exchange(b, a % b);
  return magnitude(a);
}

// A sum of terms over one positive denominator, in lowest terms. Terms are distinct, not zero, and in graded
// lexicographic order, so the constant is last. It is immutable: copies share their terms, also between threads.
class Polynomial {
 public:
  Polynomial() = default;
  Polynomial(Count constant) {
    if (constant != 0) terms_ = std::make_shared<const std::vector<Term>>(1, Term{constant, {}});
  }
  explicit Polynomial(std::vector<Term> terms, Count denominator = 1);

  [[nodiscard]] std::span<const Term> terms() const { return terms_ ? *terms_ : std::span<const Term>{}; }
  [[nodiscard]] Count denominator() const { return denominator_; }
  [[nodiscard]] bool zero() const { return terms_ == nullptr; }

  // The numerator's constant term.
  [[nodiscard]] Count offset() const {
    return zero() || !terms_->back().factors.empty() ? 0 : terms_->back().coefficient;
  }

  // The value, if it is a whole constant.
  [[nodiscard]] std::optional<Count> constant() const {
    if (denominator_ != 1 || (!zero() && !terms_->front().factors.empty())) return std::nullopt;
    return offset();
  }

  // The atom, if this is nothing but one.
  [[nodiscard]] const Atom* lone_atom() const {
    if (terms().size() != 1 || denominator_ != 1) return nullptr;
    const Term& term = terms_->front();
    return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
  }

  // This times `top / bottom`, exactly.
  [[nodiscard]] Polynomial scaled(Count top, Count bottom = 1) const {
    if (top == bottom) return *this;
    std::vector<Term> result(terms().begin(), terms().end());
    for (Term& term : result) term.coefficient *= bottom < 0 ? -top : top;
    return Polynomial(std::move(result), denominator_ * magnitude(bottom));
  }

  [[nodiscard]] Polynomial numerator() const { return scaled(denominator_); }

 private:
  std::shared_ptr<const std::vector<Term>> terms_;
  Count denominator_ = 1;
};

// Remembers that atoms were found equal. Without it, comparing two that were built apart would walk each shared operand
// once for every path to it, which doubles with each layer. Threads may race: any number that is stored is true.
class Likeness {
 public:
  Likeness() = default;
  Likeness(const Likeness& /*other*/) {}
  Likeness& operator=(const Likeness&) = delete;

  [[nodiscard]] bool known(const Likeness& other) const {
    const std::size_t own = number_.load();
    return own != 0 && own == other.number_.load();
  }
  void note(const Likeness& other) const {
    static std::atomic<std::size_t> last{0};
    const std::size_t own = number_.load(), others = other.number_.load();
    number_ = other.number_ = own == 0 && others == 0 ? ++last : std::max(own, others);
  }

 private:
  mutable std::atomic<std::size_t> number_{0};
};

// What a polynomial cannot take apart. Every atom is an integer.
struct Atom {
  enum class Kind : std::uint8_t { symbol, quotient, minimum, maximum, common_divisor, broadcast };

  Kind kind = Kind::symbol;
  std::string name{};  // of a symbol
  Polynomial left{};
  Polynomial right{};
  std::optional<Count> least{};  // a lower bound, if one that is not negative is known
  Likeness likeness{};
};

inline std::strong_ordering compare(const Polynomial& a, const Polynomial& b);

inline std::strong_ordering compare(const AtomPtr& a, const AtomPtr& b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (a->kind == Atom::Kind::symbol) return a->name.compare(b->name) <=> 0;
  if (a->likeness.known(b->likeness)) return std::strong_ordering::equal;
  auto order = compare(a->right, b->right);
  if (std::is_eq(order)) order = compare(a->left, b->left);
  if (std::is_eq(order)) a->likeness.note(b->likeness);
  return order;
}

inline bool precedes(const AtomPtr& a, const AtomPtr& b) { return std::is_lt(compare(a, b)); }

inline std::strong_ordering compare(const Monomial& a, const Monomial& b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  for (std::size_t i = 0; i < a.size(); ++i)
    if (const auto order = compare(a[i], b[i]); std::is_neq(order)) return order;
  return std::strong_ordering::equal;
}

// An order on structure, not on value.
inline std::strong_ordering compare(const Polynomial& a, const Polynomial& b) {
  const auto first = a.terms();
  const auto second = b.terms();
  for (std::size_t i = 0; first.data() != second.data() && i < first.size() && i < second.size(); ++i) {
    if (const auto order = compare(first[i].factors, second[i].factors); std::is_neq(order)) return order;
    if (first[i].coefficient != second[i].coefficient) return first[i].coefficient <=> second[i].coefficient;
  }
  return first.size() != second.size() ? first.size() <=> second.size() : a.denominator() <=> b.denominator();
}

inline bool operator==(const Polynomial& a, const Polynomial& b) { return std::is_eq(compare(a, b)); }

inline Polynomial::Polynomial(std::vector<Term> terms, Count denominator) {
  const auto in_order = [](const Term& a, const Term& b) { return std::is_lt(compare(a.factors, b.factors)); };
  if (!std::is_sorted(terms.begin(), terms.end(), in_order)) std::sort(terms.begin(), terms.end(), in_order);
  std::vector<Term> distinct;
  distinct.reserve(terms.size());
  for (Term& term : terms) {
    if (distinct.empty() || in_order(distinct.back(), term))
      distinct.push_back(std::move(term));
    else
      distinct.back().coefficient += term.coefficient;
    if (distinct.back().coefficient == 0) distinct.pop_back();
  }
  if (distinct.empty()) return;
  Count common = denominator;
  for (const Term& term : distinct) common = common == 1 ? common : gcd(common, term.coefficient);
  if (common != 1)
    for (Term& term : distinct) term.coefficient /= common;
  denominator_ = denominator / common;
  terms_ = std::make_shared<const std::vector<Term>>(std::move(distinct));
}

inline Polynomial from_term(Count coefficient, Monomial factors) {
  return Polynomial(std::vector<Term>{{coefficient, std::move(factors)}});
}

inline Polynomial from_atom(Atom atom) { return from_term(1, {std::make_shared<const Atom>(std::move(atom))}); }

inline Polynomial operator+(const Polynomial& a, const Polynomial& b) {
  if (a.zero() || b.zero()) return a.zero() ? b : a;
  const Count denominator = a.denominator() / gcd(a.denominator(), b.denominator()) * b.denominator();
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  const Polynomial first = a.scaled(denominator);
  const Polynomial second = b.scaled(denominator);
  std::merge(first.terms().begin(), first.terms().end(), second.terms().begin(), second.terms().end(),
             std::back_inserter(terms),
             [](const Term& x, const Term& y) { return std::is_lt(compare(x.factors, y.factors)); });
  return Polynomial(std::move(terms), denominator);
}

inline Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + b.scaled(-1); }

inline Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  if (const auto factor = b.constant()) return a.scaled(*factor);
  if (const auto factor = a.constant()) return b.scaled(*factor);
  std::vector<Term> terms;
  for (const Term& x : a.terms()) {
    for (const Term& y : b.terms()) {
      terms.push_back({x.coefficient * y.coefficient, {}});
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(terms.back().factors), precedes);
    }
  }
  return Polynomial(std::move(terms), a.denominator() * b.denominator());
}

// The factors of `a` that are left once those of `b` are taken out.
inline Monomial without(const Monomial& a, const Monomial& b) {
  Monomial rest;
  std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(rest), precedes);
  return rest;
}

// The largest term that divides all of these. Its coefficient is positive, or 0 if there are none.
inline Term common_factor(std::span<const Term> terms) {
  Term common{0, terms.empty() ? Monomial{} : terms.front().factors};
  for (const Term& term : terms) {
    common.coefficient = gcd(common.coefficient, term.coefficient);
    common.factors = without(common.factors, without(common.factors, term.factors));
  }
  return common;
}

// A lower bound, if one is plain to see: symbols are not negative, and so are most other atoms.
inline std::optional<Count> lower_bound_of(const Polynomial& p) {
  Count sum = 0;
  for (const Term& term : p.terms()) {
    Count product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      if (term.coefficient < 0 || !atom->least) return std::nullopt;
      product *= *atom->least;
    }
    sum += product;
  }
  return floor_div(sum, p.denominator());
}

inline bool never_negative(const Polynomial& p) { return lower_bound_of(p).value_or(-1) >= 0; }

}  // namespace flopwise::detail::algebra
