// Polynomials at real values. A term is exact if its operands are whole. One that a fraction reaches is relaxed: it
// is worked out as if every division came out even.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "flopwise/symbolic/real_binding.hpp"

namespace flopwise::detail::algebra {

// The value of an atom or a polynomial, and what it follows from.
struct RealValue {
  double real = 0;
  std::optional<Count> exact{};  // absent if a fraction reaches it
  bool unbound = false;          // it needs a symbol without a value, so the numbers mean nothing
  bool floating = false;         // it follows from a value that was not given as an integer
  bool rounded = false;          // it has such a value inside a quotient or a common divisor

  void follow(const RealValue& operand) {
    unbound = unbound || operand.unbound;
    floating = floating || operand.floating;
    rounded = rounded || operand.rounded;
  }
};

// Works out values, each atom once, and keeps them with their slopes for a gradient.
class Relaxation {
 public:
  struct Node {
    const Atom* atom = nullptr;  // null for a symbol
    RealValue value{};
    double by_left = 0;  // the slopes by the atom's operands
    double by_right = 0;
    bool tied = false;  // it chooses between equal sides, so its slope depends on the direction
  };

  // The bindings must outlive this.
  explicit Relaxation(std::span<const RealBinding> bindings) {
    nodes_.push_back({.value = {.unbound = true}});
    for (const RealBinding& binding : bindings) {
      const RealValue given{.real = binding.value, .exact = whole_size(binding), .floating = !binding.integer()};
      const auto [at, added] = symbols_.try_emplace(binding.name, nodes_.size());
      if (added) nodes_.push_back({.value = given});
      const RealValue& first = nodes_[at->second].value;
      if (first.real != given.real || first.exact != given.exact)
        fail("the symbol " + binding.name + " is given two values");
    }
  }

  // The symbols come first, and each atom comes after those that it is made of.
  [[nodiscard]] std::span<const Node> nodes() const { return nodes_; }

  // The place of a symbol among the nodes. All those without a value share the place 0.
  [[nodiscard]] std::size_t place(std::string_view name) const {
    const auto found = symbols_.find(name);
    return found == symbols_.end() ? 0 : found->second;
  }

  // The place of an atom among the nodes, where it is added if it is new.
  std::size_t place(const Atom& atom) {
    if (const auto known = places_.find(&atom); known != places_.end()) return known->second;
    if (atom.kind == Atom::Kind::symbol) return places_[&atom] = place(atom.name);
    const RealValue left = read(atom.left);
    const RealValue right = read(atom.right);
    nodes_.push_back(node_of(atom, left, right));
    return places_[&atom] = nodes_.size() - 1;
  }

  RealValue read(const Polynomial& p) {
    RealValue sum;
    bool whole = true;
    for (const Term& term : p.terms()) {
      double product = term.coefficient.to_double();
      for (const AtomPtr& atom : term.factors) {
        const RealValue& factor = value_of(*atom);
        sum.follow(factor);
        whole = whole && factor.exact.has_value();
        product *= factor.real;
      }
      sum.real += product;
    }
    if (whole) {
      const Count top = exact_numerator(p);
      sum.real = top.to_double();
      if (p.denominator() == 1)
        sum.exact = top;
      else if (top % p.denominator() == 0)
        sum.exact = top / p.denominator();
    }
    sum.real /= p.denominator().to_double();
    if (!sum.unbound && !std::isfinite(sum.real)) fail("a value does not fit in a double");
    return sum;
  }

 private:
  const RealValue& value_of(const Atom& atom) {
    const std::size_t at = place(atom);
    return nodes_[at].value;
  }

  Count exact_numerator(const Polynomial& p) {
    Count sum = 0;
    for (const Term& term : p.terms()) {
      Count product = term.coefficient;
      for (const AtomPtr& atom : term.factors) product *= *value_of(*atom).exact;
      sum += product;
    }
    return sum;
  }

  static Node node_of(const Atom& atom, const RealValue& left, const RealValue& right) {
    Node node{.atom = &atom};
    RealValue& result = node.value;
    result.follow(left);
    result.follow(right);
    if (result.unbound) return node;
    if (left.exact && right.exact) {
      result.exact = exact_value(atom.kind, *left.exact, *right.exact);
      result.real = result.exact->to_double();
    }
    if (atom.kind == Atom::Kind::quotient) {
      result.rounded = result.floating;
      divide(node, left, right);
    } else if (atom.kind == Atom::Kind::common_divisor) {
      result.rounded = result.floating;
      if (!result.exact) result.real = right.real;
    } else {
      choose(node, left, right);
    }
    return node;
  }

  // Rounding up or to the nearest is stored as rounding down after adding something, which goes with the rounding.
  // Under a constant divisor that is the numerator's constant, so the line passes through the exact values at the
  // divisor's multiples.
  static void divide(Node& node, const RealValue& top, const RealValue& bottom) {
    if (bottom.real <= 0) return;
    const Atom& atom = *node.atom;
    RealValue& result = node.value;
    node.by_left = 1 / bottom.real;
    if (!result.exact && atom.right.constant()) {
      result.real = (top.real - atom.left.offset().to_double()) / bottom.real;
    } else if (!result.exact && rounds_up(atom)) {
      result.real = (top.real - bottom.real + 1) / bottom.real;
      node.by_right = -(result.real + 1) / bottom.real;
    } else {
      if (!result.exact) result.real = top.real / bottom.real;
      node.by_right = -result.real / bottom.real;
    }
  }

  // A broadcast is a maximum, except that a fraction below 1 stays itself beside an axis of 1.
  static void choose(Node& node, const RealValue& left, const RealValue& right) {
    const Atom::Kind kind = node.atom->kind;
    const bool exact = node.value.exact.has_value();
    const bool larger = exact ? *left.exact > *right.exact : left.real > right.real;
    bool takes_left = larger != (kind == Atom::Kind::minimum);
    if (kind == Atom::Kind::broadcast && !exact && (left.exact == 1 || right.exact == 1)) takes_left = right.exact == 1;
    node.tied = exact ? left.exact == right.exact : left.real == right.real;
    (takes_left ? node.by_left : node.by_right) = 1;
    if (!exact) node.value.real = takes_left ? left.real : right.real;
  }

  std::vector<Node> nodes_;
  std::unordered_map<std::string_view, std::size_t> symbols_;
  std::unordered_map<const Atom*, std::size_t> places_;
};

}  // namespace flopwise::detail::algebra
