// Shadows as polynomials, and the conditions under which an import at the sample holds for other sizes.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "flopwise/import/formula/samples.hpp"
#include "flopwise/import/lower/length.hpp"
#include "flopwise/import/lower/site.hpp"

namespace flopwise::detail {

/// The rule of a condition that stands for a size which a mapping read as a plain number.
inline constexpr const char* fixing_rule = "the count needs to know {0}, and was made for {1}";

/// Drops each upper limit on a product of sizes that a limit on a longer product implies, its other sizes being
/// positive.
inline algebra::Conditions without_implied_limits(algebra::Conditions conditions) {
  using namespace algebra;
  const auto limited = [](const Test& test) {
    const bool is_limit = test.relation == Relation::at_least && test.a.terms().size() == 1 && test.b.constant();
    return is_limit && test.a.terms()[0].coefficient == -1 ? &test.a.terms()[0].factors : nullptr;
  };
  const Conditions all = conditions;
  const auto is_positive = [&](const AtomPtr& size) {
    const Test positive{Relation::at_least, from_term(1, {size}), Count(1)};
    return std::ranges::any_of(all, [&](const Condition& known) { return implies(known.test, positive); });
  };
  std::erase_if(conditions, [&](const Condition& each) {
    const Monomial* own = limited(each.test);
    return own != nullptr && std::ranges::any_of(all, [&](const Condition& other) {
             const Monomial* longer = limited(other.test);
             return longer != nullptr && longer->size() > own->size() && without(*own, *longer).empty() &&
                    other.test.b.offset() >= each.test.b.offset() &&
                    std::ranges::all_of(without(*longer, *own), is_positive);
           });
  });
  return conditions;
}

class ShadowAlgebra final : public Shadows {
  using Polynomial = algebra::Polynomial;
  using Relation = algebra::Relation;

 public:
  explicit ShadowAlgebra(Sample sample) : sample_(std::move(sample)) {}
  ShadowAlgebra(const ShadowAlgebra&) = delete;
  ShadowAlgebra& operator=(const ShadowAlgebra&) = delete;
  ~ShadowAlgebra() = default;

  /// Forgets the conditions. Those that follow are placed at `site`.
  void begin(const Site& site) {
    site_ = &site;
    conditions_.clear();
    unmet_.reset();
  }

  void divert_comparisons(Lengths* margins) { margins_ = margins; }

  [[nodiscard]] const Sample& sample() const { return sample_; }
  [[nodiscard]] const algebra::Conditions& conditions() const { return conditions_; }
  /// The last requirement that the sample did not meet.
  [[nodiscard]] const std::optional<algebra::Condition>& unmet() const { return unmet_; }
  /// The conditions that led to it, and then itself.
  [[nodiscard]] algebra::Conditions way_to_unmet() const {
    algebra::Conditions way(conditions_.begin(), conditions_.begin() + before_unmet_);
    if (unmet_) way.push_back(*unmet_);
    return way;
  }
  [[nodiscard]] bool used_reals() const { return used_reals_; }

  static Polynomial formula_of(const Length& length) {
    return length.varies() ? formula_of(*length.shadow()) : Polynomial(Count(length.sample()));
  }
  Length length_of(const Polynomial& p) {
    return {p.constant() ? p.offset().to_int64() : value_at(p, sample_).to_int64(), interned(p)};
  }

  [[nodiscard]] algebra::Condition placed(algebra::Test test, const char* rule) const {
    const std::array values{test.a, test.b};
    return {std::move(test), rule, values, place()};
  }
  [[nodiscard]] std::string place() const {
    const std::string op = in_quotes(site_->source_op);
    return "node " + in_quotes(site_->name) + " (" + op.substr(1, op.size() - 2) + ")";
  }

  void keep(algebra::Condition condition) {
    if (decide(condition.test) != true) algebra::keep(conditions_, std::move(condition));
  }

  /// Keeps a requirement that the sample meets. Of one that it does not, the opposite is kept: the import goes on only
  /// if the node was in a branch, which is then ruled out for such sizes.
  bool require(algebra::Condition condition) {
    algebra::Evaluator values(sample_);
    const bool met = holds_at(condition.test, values);
    const auto [relation, a, b] = condition.test;
    const bool differ_by_one = met && values.value(a) != values.value(b);
    // Sizes that broadcast are taken to be equal, which keeps formulas short, unless the sample has a 1 there.
    if (relation == Relation::broadcast && !differ_by_one) condition.test.relation = Relation::equal;
    if (met) return keep(std::move(condition)), true;
    before_unmet_ = std::ssize(conditions_);
    keep(placed(opposite(condition.test), other_sizes));
    for (const Polynomial& side : {a, b})
      if (relation == Relation::broadcast) keep(placed({Relation::unequal, side, Count(1)}, other_sizes));
    unmet_ = std::move(condition);
    return false;
  }

  void require(Comparison comparison, const Length& a, const Length& b, bool /*outcome*/) override {
    require(placed(test_of(comparison, a, b), "the sizes {0} and {1} do not fit"));
  }

  void assume(Comparison comparison, const Length& a, const Length& b, bool outcome) override {
    // No axis comes near such a number, which files write for "to the end".
    constexpr Dim endless = Dim{1} << 61;
    for (const Length& side : {a, b})
      if (!side.varies() && (side.sample() > endless || side.sample() < -endless)) return;
    algebra::Test test = outcome ? test_of(comparison, a, b) : opposite(test_of(comparison, a, b));
    if (algebra::Test plain = test; decide(plain) == true) return;
    // A size that is not 1 is taken to be more, which reads better and gives up only the empty tensor.
    const bool is_plural = test.relation == Relation::unequal && std::min(a.sample(), b.sample()) == 1 &&
                           !(a.sample() == 1 ? a : b).varies();
    if (is_plural) test = {Relation::at_least, formula_of(a.varies() ? a : b), Count(2)};
    if (margins_ == nullptr) return keep(placed(std::move(test), other_sizes));
    if (test.relation == Relation::at_least) margins_->push_back(length_of(test.a - test.b));
  }

  void fix(const Shadow& shadow) override {
    const Polynomial whole = formula_of(shadow).numerator();
    keep(placed({Relation::equal, whole, value_at(whole, sample_)}, fixing_rule));
  }

  const Shadow* combine(Operation operation, const Length& a, const Length& b) override {
    return interned(combined(operation, formula_of(a), formula_of(b)));
  }

  /// Sums and products of short binary fractions are exact in floating point. A quotient need not be, but is near
  /// enough to be rounded to a whole number.
  const Shadow* combine(Operation operation, Real a, Real b) override {
    used_reals_ = true;
    const std::optional<Polynomial> x = exact_formula(a), y = exact_formula(b);
    const bool divides = operation == Operation::divide || operation == Operation::floor_divide;
    const bool chooses = operation == Operation::minimum || operation == Operation::maximum;
    if (x && y && !divides && (!chooses || x->denominator() * y->denominator() == 1))
      return interned(combined(operation, *x, *y));
    if (const auto ratio = x && y && divides && b.sample != 0 ? exact_quotient(*x, *y) : std::nullopt) {
      keep(placed({Relation::unequal, y->numerator(), {}}, other_sizes));
      if (operation == Operation::floor_divide) return interned(quotient(*ratio, Count(1)));
      const bool is_binary_fraction = Count(Dim{1} << 20) % ratio->denominator() == 0;
      return interned(*ratio, !is_binary_fraction);
    }
    detail::fix(a.shadow);
    detail::fix(b.shadow);
    return nullptr;
  }

  const Shadow* round(const Shadow& real, bool up) override {
    const Polynomial& p = formula_of(real);
    return interned(quotient(p.numerator() + (up ? p.denominator() - 1 : Count(0)), p.denominator()));
  }

 private:
  struct Entry : Shadow {
    Polynomial formula;
    bool inexact;
  };
  struct InOrder {
    bool operator()(const std::pair<Polynomial, bool>& a, const std::pair<Polynomial, bool>& b) const {
      return a.second != b.second ? b.second : std::is_lt(compare(a.first, b.first));
    }
  };
  static constexpr const char* other_sizes = "the formula is for sizes at which {0} and {1} compare otherwise";

  static const Polynomial& formula_of(const Shadow& shadow) { return static_cast<const Entry&>(shadow).formula; }

  const Shadow* interned(const Polynomial& p, bool inexact = false) {
    if (p.numerator().constant()) return nullptr;
    return &entries_.try_emplace({p, inexact}, Entry{{*this}, p, inexact}).first->second;
  }

  static Polynomial combined(Operation operation, const Polynomial& a, const Polynomial& b) {
    switch (operation) {
      case Operation::add: return a + b;
      case Operation::subtract: return a - b;
      case Operation::multiply: return a * b;
      case Operation::minimum: return extremum(algebra::Atom::Kind::minimum, a, b);
      case Operation::maximum: return extremum(algebra::Atom::Kind::maximum, a, b);
      default: return quotient(a, b);
    }
  }

  static std::optional<Polynomial> exact_formula(Real real) {
    if (real.shadow != nullptr) {
      const auto& entry = static_cast<const Entry&>(*real.shadow);
      return entry.inexact ? std::nullopt : std::optional(entry.formula);
    }
    constexpr Dim finest = 1024;
    const double units = real.sample * finest;
    if (!(std::abs(real.sample) <= 0x1p24) || units != std::floor(units)) return std::nullopt;
    return Polynomial(Count(static_cast<Dim>(units))).scaled(1, finest);
  }

  static algebra::Test test_of(Comparison comparison, const Length& a, const Length& b) {
    const Relation relation = comparison == Comparison::equal      ? Relation::equal
                              : comparison == Comparison::at_least ? Relation::at_least
                                                                   : Relation::divisible;
    return {relation, formula_of(a), formula_of(b)};
  }

  static algebra::Test opposite(const algebra::Test& test) {
    const auto& [relation, a, b] = test;
    if (relation == Relation::at_least) return {relation, b, a + Count(1)};
    if (relation == Relation::divisible) return {Relation::unequal, a, quotient(a, b) * b};
    return {Relation::unequal, a, b};
  }

  Sample sample_;
  const Site* site_ = nullptr;
  Lengths* margins_ = nullptr;
  std::map<std::pair<Polynomial, bool>, Entry, InOrder> entries_;
  algebra::Conditions conditions_;
  std::optional<algebra::Condition> unmet_;
  std::ptrdiff_t before_unmet_ = 0;
  bool used_reals_ = false;
};

}  // namespace flopwise::detail
