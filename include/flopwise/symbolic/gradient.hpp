// A formula's value with all its partial derivatives, from one pass forward and one back.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/symbolic/evaluate_real.hpp"

namespace flopwise {

/// What `gradient` returns.
struct Gradient {
  double value = 0;
  /// The partial derivative by each symbol that was given a value. It is 0 for one that the formula lacks.
  std::map<std::string, double, std::less<>> partials;

  /// One of `partials`. A name that was not given a value is an error.
  [[nodiscard]] double operator[](std::string_view name) const {
    const auto found = partials.find(name);
    if (found == partials.end()) detail::fail("the symbol " + std::string(name) + " has no value, and so no slope");
    return found->second;
  }
};

namespace detail::algebra {

// The chain rule over the nodes of a relaxation that has read the polynomial.
class ChainRule {
 public:
  explicit ChainRule(Relaxation& values) : values_(&values) {}

  // The slope of `p` by each node. A node has its whole weight before it hands that on, so each is visited once.
  std::vector<double> weights(const Polynomial& p) {
    const auto nodes = values_->nodes();
    std::vector<double> all(nodes.size());
    const auto add = [&](std::size_t place, double share) { all[place] += share; };
    spread(p, 1, add);
    for (std::size_t at = nodes.size() - 1; nodes[at].atom != nullptr; --at) {
      if (all[at] == 0) continue;
      if (nodes[at].tied) {
        for (const auto& [place, rise] : slopes_of(at)) add(place, all[at] * rise);
      } else {
        spread(nodes[at].atom->left, all[at] * nodes[at].by_left, add);
        spread(nodes[at].atom->right, all[at] * nodes[at].by_right, add);
      }
    }
    return all;
  }

 private:
  using Slopes = std::map<std::size_t, double>;  // by the places of symbols

  // Calls `take` with the place of each factor of each term, and `weight` times the slope of `p` by that factor.
  template <class Take>
  void spread(const Polynomial& p, double weight, Take take) {
    if (weight == 0) return;
    const auto nodes = values_->nodes();
    std::vector<std::pair<std::size_t, double>> factors;  // each with the product of those before it
    for (const Term& term : p.terms()) {
      double before = term.coefficient.to_double();
      for (const AtomPtr& atom : term.factors) {
        factors.emplace_back(values_->place(*atom), before);
        before *= nodes[factors.back().first].value.real;
      }
      for (double after = weight / p.denominator().to_double(); !factors.empty(); factors.pop_back()) {
        take(factors.back().first, factors.back().second * after);
        after *= nodes[factors.back().first].value.real;
      }
    }
  }

  void add_slopes(Slopes& sum, const Polynomial& p, double weight) {
    spread(p, weight, [&](std::size_t factor, double share) {
      for (const auto& [place, rise] : slopes_of(factor)) sum[place] += share * rise;
    });
  }

  // At a tie each symbol has the slope of the side that is taken once that symbol grows. No one weight for each side
  // gives that, so below a tie the slopes by the symbols are carried forward instead, once for each node.
  const Slopes& slopes_of(std::size_t at) {
    if (const auto known = slopes_.find(at); known != slopes_.end()) return known->second;
    const Relaxation::Node& node = values_->nodes()[at];
    Slopes result;
    if (node.atom == nullptr) {
      result[at] = 1;
    } else if (!node.tied) {
      add_slopes(result, node.atom->left, node.by_left);
      add_slopes(result, node.atom->right, node.by_right);
    } else {
      Slopes right;
      add_slopes(result, node.atom->left, 1);
      add_slopes(right, node.atom->right, 1);
      for (const auto& entry : right) result.try_emplace(entry.first, 0.0);
      for (auto& [place, rise] : result)
        rise = node.atom->kind == Atom::Kind::minimum ? std::min(rise, right[place]) : std::max(rise, right[place]);
    }
    return slopes_[at] = std::move(result);
  }

  Relaxation* values_;
  std::unordered_map<std::size_t, Slopes> slopes_;
};

}  // namespace detail::algebra

/// What `evaluate_real` gives, with the partial derivative by every symbol: `gradient(macs, {{"w", 32.5}})["w"]`.
///
/// Rounding is looked through, as by `derivative`, so a whole value has a slope too. Where the sides of a minimum or
/// maximum are equal, each symbol has the slope that holds as it grows. Unlike `derivative`, it does not round down a
/// share that is divided by a symbol.
///
/// The time is linear in the size of the formula, however many symbols it has. Only the terms inside a tie are visited
/// once for each symbol in them.
template <class = void>
[[nodiscard]] Gradient gradient(const Expr& e, const std::vector<RealBinding>& bindings) {
  detail::algebra::Relaxation values(bindings);
  Gradient result{.value = detail::checked_real(e, values, bindings), .partials = {}};
  const std::vector<double> weights = detail::algebra::ChainRule(values).weights(detail::polynomial_of(e));
  for (const RealBinding& binding : bindings) {
    const double partial = weights[values.place(binding.name)];
    if (!std::isfinite(partial)) detail::fail("the slope by " + binding.name + " does not fit in a double");
    result.partials.emplace(binding.name, partial);
  }
  return result;
}

/// `gradient` at whole sizes.
[[nodiscard]] inline Gradient gradient(const Expr& e, const std::vector<Binding>& bindings) {
  return gradient(e, std::vector<RealBinding>(bindings.begin(), bindings.end()));
}

}  // namespace flopwise
