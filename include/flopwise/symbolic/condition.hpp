// The requirements that a formula keeps because they depend on its symbols.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/core/fault.hpp"
#include "flopwise/symbolic/printer.hpp"
#include "flopwise/symbolic/transform.hpp"

namespace flopwise::detail::algebra {

enum class Relation : std::uint8_t { equal, at_least, divisible, broadcast, unequal };

// `a` stands in the relation to `b`.
struct Test {
  Relation relation;
  Polynomial a;
  Polynomial b;

  friend bool operator==(const Test&, const Test&) = default;
};

inline bool holds(Relation relation, Count a, Count b) {
  switch (relation) {
    case Relation::equal: return a == b;
    case Relation::unequal: return a != b;
    case Relation::at_least: return a >= b;
    case Relation::divisible: return b > 0 && a % b == 0;
    default: return a == b || a == 1 || b == 1;
  }
}

// `p >= 0` in its plainest form: 4 ceil(s / 8) - 8 >= 0 becomes s >= 9.
inline Test not_negative(const Polynomial& p) {
  const Polynomial whole = p.numerator();
  const Polynomial varying = whole - whole.offset();
  const Count scale = std::max(common_factor(varying.terms()).coefficient, Count(1));
  Test test{Relation::at_least, varying.scaled(1, scale), ceil_div(-whole.offset(), scale)};
  const Atom* atom = test.a.lone_atom();
  if (atom == nullptr || atom->kind != Atom::Kind::quotient || !atom->right.constant()) return test;
  return not_negative(atom->left - test.b * atom->right);
}

// Simplifies a test, and gives its outcome if that is the same for all values of the symbols.
inline std::optional<bool> decide(Test& test) {
  const auto [relation, a, b] = test;
  if (a.constant() && b.constant()) return holds(relation, a.offset(), b.offset());
  const auto never_equal = [](const Polynomial& x, const Polynomial& y) {
    return never_negative(x - y - Count(1)) || never_negative(y - x - Count(1));
  };
  if (relation == Relation::at_least) {
    test = not_negative(a - b);
    if (never_negative(test.a - test.b)) return true;
    if (never_negative(test.b - test.a - Count(1))) return false;
  } else if (relation == Relation::divisible) {
    if (b.constant() && b.offset() < 1) return false;
    const Polynomial remainder = a - quotient(a, b) * b;
    if (remainder.zero()) return decide(test = {Relation::at_least, b, Count(1)});
    if (remainder.constant() && b.constant()) return false;
  } else if (relation == Relation::unequal) {
    if (a == b || never_equal(a, b)) return a != b;
    if (never_negative(a - b)) return decide(test = {Relation::at_least, a, b + Count(1)});
    if (never_negative(b - a)) return decide(test = {Relation::at_least, b, a + Count(1)});
  } else {
    const bool ones = relation == Relation::broadcast;
    if (a == b || (ones && (a.constant() == 1 || b.constant() == 1))) return true;
    if (never_equal(a, b) && (!ones || (never_equal(a, Count(1)) && never_equal(b, Count(1))))) return false;
  }
  return std::nullopt;
}

// Whether `test` holds wherever `known` does, as far as is plain to see.
inline bool implies(const Test& known, const Test& test) {
  if (known.relation != Relation::at_least || test.relation != Relation::at_least) return known == test;
  return known.a == test.a && known.b.offset() >= test.b.offset();
}

// Each term of an inequality goes to the side where it is positive.
inline std::string inequality_text(const Polynomial& difference, const Printer& print) {
  const Polynomial larger = positive_terms(difference);
  const Polynomial smaller = larger - difference;
  return larger.constant() ? print(smaller) + " <= " + print(larger) : print(larger) + " >= " + print(smaller);
}

inline std::string text_of(const Test& test, const Printer& print) {
  const std::string a = print(test.a);
  const std::string b = print(test.b);
  switch (test.relation) {
    case Relation::equal: return a + " = " + b;
    case Relation::at_least: return inequality_text(test.a - test.b, print);
    case Relation::unequal: return a + " != " + b;
    case Relation::divisible: return b + " divides " + a;
    default: return a + " broadcasts with " + b;
  }
}

inline std::string text_of(const Test& test) {
  return with_names(std::array{test.a, test.b}, false, [&](const Printer& print) { return text_of(test, print); });
}

// A test, with all that its error message needs.
struct Condition {
  Test test;
  const char* rule;
  std::array<Polynomial, 2> values;
  std::string layer{};
  std::vector<std::vector<Polynomial>> inputs{};

  [[nodiscard]] Condition substituted(Substituter& replace) const {
    Condition result{{test.relation, replace(test.a), replace(test.b)},
                     rule,
                     {replace(values[0]), replace(values[1])},
                     layer,
                     inputs};
    for (auto& shape : result.inputs)
      for (Polynomial& size : shape) size = replace(size);
    return result;
  }

  // The text that `cost` gives for the same sizes.
  [[nodiscard]] std::string message() const {
    return layer + ": " + fill_in(rule, std::array{text_of(values[0]), text_of(values[1])}) + inputs_text();
  }

  [[nodiscard]] std::string inputs_text() const {
    if (inputs.empty()) return "";
    constexpr std::size_t most = 3;
    std::string text = inputs.size() == 1 ? " (input " : " (inputs ";
    for (std::size_t i = 0; i < inputs.size() && i < most; ++i) text += (i == 0 ? "" : ", ") + shape_text(inputs[i]);
    return text + (inputs.size() > most ? ", ...)" : ")");
  }

 private:
  // Symbolic sizes need room around the x.
  static std::string shape_text(const std::vector<Polynomial>& shape) {
    const bool concrete = std::all_of(shape.begin(), shape.end(), [](const Polynomial& p) { return p.constant(); });
    std::string text;
    for (const Polynomial& size : shape) {
      if (!text.empty()) text += concrete ? "x" : " x ";
      text += size.terms().size() > 1 ? "(" + text_of(size) + ")" : text_of(size);
    }
    return text.empty() ? "scalar" : text;
  }
};

// In the order that the model met them, so that the first to break is the one that `cost` would report.
using Conditions = std::vector<Condition>;

// Adds a condition, unless an earlier one implies it. A product of sizes is positive if each of them is, and those
// are often known already.
inline void keep(Conditions& conditions, Condition condition) {
  const auto [relation, a, b] = condition.test;
  if (relation == Relation::at_least && b.constant() == 1 && a.terms().size() == 1 && never_negative(a) &&
      a.terms()[0].factors.size() > 1) {
    for (const AtomPtr& factor : a.terms()[0].factors) {
      condition.test = {relation, from_term(1, {factor}), b};
      if (!decide(condition.test).has_value()) keep(conditions, condition);
    }
    return;
  }
  for (const Condition& known : conditions)
    if (implies(known.test, condition.test)) return;
  conditions.push_back(std::move(condition));
}

}  // namespace flopwise::detail::algebra
