#pragma once

#include <optional>
#include <utility>

#include "flopwise/core/checker.hpp"
#include "flopwise/symbolic/expr.hpp"

namespace flopwise {
namespace detail {

// What one run of a shape rule on symbols found.
struct Findings {
  Violation violation;
  std::optional<algebra::Condition> broken;  // the violation, if it is about sizes
  algebra::Conditions open;
};

}  // namespace detail

/// The requirements of `Checker<Dim>` on symbolic sizes. One that depends on the symbols counts as holding.
template <>
class Checker<Expr> : public detail::StructureChecker {
  using Relation = detail::algebra::Relation;

 public:
  Checker() = default;
  explicit Checker(detail::Findings& findings) : StructureChecker(findings.violation, false), findings_(&findings) {}

  bool equal(const Expr& a, const Expr& b, const char* rule) { return test(Relation::equal, a, b, rule); }
  bool at_least(const Expr& a, const Expr& b, const char* rule) { return test(Relation::at_least, a, b, rule); }
  bool positive(const Expr& a, const char* rule) { return at_least(a, 1, rule); }
  bool divisible(const Expr& a, const Expr& b, const char* rule) { return test(Relation::divisible, a, b, rule); }

  static Expr sum(const Expr& a, const Expr& b) { return a + b; }
  static Expr product(const Expr& a, const Expr& b) { return a * b; }

  Expr broadcast(const Expr& a, const Expr& b) {
    test(Relation::broadcast, a, b, "sizes {0} and {1} do not broadcast");
    return detail::combined(detail::algebra::Atom::Kind::broadcast, a, b);
  }

  bool possible(const Shape<Expr>& shape) {
    bool all = that(!shape.overfull(), detail::rank_rule);
    for (const Expr& size : shape) all = at_least(size, 0, "a tensor has a negative size") && all;
    return all;
  }

 private:
  bool test(Relation relation, const Expr& left, const Expr& right, const char* rule) {
    const auto& a = detail::polynomial_of(left);
    const auto& b = detail::polynomial_of(right);
    if (relation == Relation::at_least && b.zero() && never_negative(a)) return true;
    detail::algebra::Condition condition{{relation, a, b}, rule, {a, b}};
    const std::optional<bool> outcome = decide(condition.test);
    if (findings_ != nullptr && ok() && outcome != true) {
      if (outcome.has_value())
        findings_->broken = std::move(condition);
      else
        findings_->open.push_back(std::move(condition));
    }
    return that(outcome.value_or(true), rule);
  }

  detail::Findings* findings_ = nullptr;
};

}  // namespace flopwise
