// Walks over a polynomial: its symbols, its value, substitution and the derivative.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "flopwise/symbolic/selection.hpp"

namespace flopwise {

/// A value for a symbol: `{"width", 64}`.
struct Binding {
  std::string name;
  Count value;
};

namespace detail::algebra {

inline void collect_symbols(const Polynomial& p, std::vector<std::string>& names,
                            std::unordered_set<const Atom*>& seen) {
  for (const Term& term : p.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (!seen.insert(atom.get()).second) continue;
      collect_symbols(atom->left, names, seen);
      collect_symbols(atom->right, names, seen);
      if (atom->kind == Atom::Kind::symbol && std::find(names.begin(), names.end(), atom->name) == names.end())
        names.push_back(atom->name);
    }
  }
}

// Adds the symbols that `names` lacks.
inline void collect_symbols(const Polynomial& p, std::vector<std::string>& names) {
  std::unordered_set<const Atom*> seen;
  collect_symbols(p, names, seen);
}

// The value of an atom other than a symbol, from those of its operands.
inline Count exact_value(Atom::Kind kind, Count left, Count right) {
  switch (kind) {
    case Atom::Kind::quotient: return floor_div(left, right);
    case Atom::Kind::minimum: return std::min(left, right);
    case Atom::Kind::maximum: return std::max(left, right);
    case Atom::Kind::common_divisor: return gcd(left, right);
    default: return left == 1 ? right : left;
  }
}

// Works out values, each atom once. A value is absent if it needs a symbol that is not bound.
class Evaluator {
 public:
  explicit Evaluator(std::span<const Binding> bindings) : bindings_(bindings) {
    for (const Binding& binding : bindings) {
      if (binding.value < 0)
        fail("the symbol " + binding.name + " is given " + to_string(binding.value) + ", but a size is not negative");
      if (find(binding.name) != binding.value) fail("the symbol " + binding.name + " is given two values");
    }
  }

  [[nodiscard]] std::optional<Count> find(const std::string& name) const {
    for (const Binding& binding : bindings_)
      if (binding.name == name) return binding.value;
    return std::nullopt;
  }

  std::optional<Count> numerator(const Polynomial& p) {
    Count sum = 0;
    for (const Term& term : p.terms()) {
      Count product = term.coefficient;
      for (const AtomPtr& atom : term.factors) {
        const std::optional<Count> factor = value(*atom);
        if (!factor) return std::nullopt;
        product *= *factor;
      }
      sum += product;
    }
    return sum;
  }

  std::optional<Count> value(const Polynomial& p) {
    const std::optional<Count> top = numerator(p);
    if (!top || p.denominator() == 1) return top;
    if (*top % p.denominator() != 0)
      fail("the value " + to_string(*top) + "/" + to_string(p.denominator()) + " is not whole: use evaluate_real");
    return *top / p.denominator();
  }

 private:
  std::optional<Count> value(const Atom& atom) {
    if (atom.kind == Atom::Kind::symbol) return find(atom.name);
    if (const auto known = values_.find(&atom); known != values_.end()) return known->second;
    const std::optional<Count> left = value(atom.left);
    const std::optional<Count> right = value(atom.right);
    return values_[&atom] = left && right ? std::optional(exact_value(atom.kind, *left, *right)) : std::nullopt;
  }

  std::span<const Binding> bindings_;
  std::unordered_map<const Atom*, std::optional<Count>> values_;
};

// Replaces symbols, all at once, and simplifies.
class Substituter {
 public:
  void bind(const std::string& name, const Polynomial& value) {
    if (const auto bound = value.constant(); bound && *bound < 0)
      fail("the symbol " + name + " is given " + to_string(*bound) + ", but a size is not negative");
    if (values_.try_emplace(name, value).first->second != value) fail("the symbol " + name + " is given two values");
  }

  Polynomial operator()(const Polynomial& p) {
    Polynomial sum;
    for (const Term& term : p.terms()) {
      Polynomial product = term.coefficient;
      for (const AtomPtr& atom : term.factors) product = product * replaced(atom);
      sum = sum + product;
    }
    return sum.scaled(1, p.denominator());
  }

 private:
  Polynomial replaced(const AtomPtr& atom) {
    if (atom->kind == Atom::Kind::symbol) {
      const auto bound = values_.find(atom->name);
      return bound == values_.end() ? from_term(1, {atom}) : bound->second;
    }
    if (const auto known = done_.find(atom); known != done_.end()) return known->second;
    const Polynomial result = rebuilt(atom->kind, (*this)(atom->left), (*this)(atom->right));
    return done_[atom] = result;
  }

  std::unordered_map<std::string, Polynomial> values_;
  std::unordered_map<AtomPtr, Polynomial> done_;
};

inline Polynomial slope(const Polynomial& p, const std::string& name, const Polynomial& weight);

// The slope of the side that a minimum, maximum or broadcast takes. At a tie it is that of the side taken next.
inline Polynomial slope_of_choice(const Atom& atom, const std::string& name, const Polynomial& weight) {
  Polynomial left = slope(atom.left, name, weight);
  const Polynomial right = slope(atom.right, name, weight);
  if (left == right) return left;
  const Count sign = atom.kind == Atom::Kind::minimum ? -1 : 1;
  const Polynomial lead = (atom.left - atom.right).scaled(sign);
  const bool gaining = never_negative(slope(lead, name, Count(1)));
  const Polynomial margin = lead.numerator() + Count(gaining ? 1 : 0);
  const Polynomial takes_left = extremum(Atom::Kind::minimum, extremum(Atom::Kind::maximum, margin, {}), Count(1));
  return right + (left - right) * takes_left;
}

inline Polynomial slope(const AtomPtr& atom, const std::string& name, const Polynomial& weight) {
  if (atom->kind == Atom::Kind::symbol) return atom->name == name ? weight : Polynomial{};
  if (atom->kind == Atom::Kind::common_divisor) return {};
  if (atom->kind != Atom::Kind::quotient) return slope_of_choice(*atom, name, weight);
  const Polynomial top = slope(atom->left, name, weight);
  if (const auto divisor = atom->right.constant()) return top.scaled(1, *divisor);
  return quotient(top - slope(atom->right, name, weight * from_term(1, {atom})), atom->right);
}

// `weight` times the derivative of `p`. The chain rule's outer factors come along as the weight so that a symbolic
// divisor divides the whole product, which rounds least.
inline Polynomial slope(const Polynomial& p, const std::string& name, const Polynomial& weight) {
  Polynomial sum;
  for (const Term& term : p.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (atom->kind == Atom::Kind::symbol && atom->name != name) continue;
      sum = sum + slope(atom, name, weight * from_term(term.coefficient, without(term.factors, {atom})));
    }
  }
  return sum.scaled(1, p.denominator());
}

}  // namespace detail::algebra
}  // namespace flopwise
