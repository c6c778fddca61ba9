#pragma once

#include "flopwise/core/count.hpp"

namespace flopwise {

/// The arithmetic of an op, which its cost rule fills in. `N` is a number type: it adds, subtracts and multiplies
/// with sizes, and `floor_div` and `ceil_div` divide it by a constant.
template <class N>
struct Work {
  N macs{};
  N adds{};
  N multiplies{};
  N divides{};
  N compares{};
  N transcendentals{};
};

/// What a model costs, as counts that add up. `N` is `Count` in a `Cost`, and `Expr` in a `Formula`.
template <class N>
struct BasicCost {
  N macs{};             ///< Multiply-accumulates of contractions alone: no bias, padded taps included.
  N adds{};             ///< Additions and subtractions outside contractions, bias included.
  N multiplies{};       ///< Multiplications outside contractions.
  N divides{};          ///< Divisions and remainders.
  N compares{};         ///< Comparisons, minima and maxima.
  N transcendentals{};  ///< exp, log, tanh, erf, sqrt and their like, one each.
  N params{};           ///< Trainable weight elements; a shared weight once.
  N buffers{};          ///< Weight elements that are not trained.
  N bytes_read{};       ///< Inputs, weights and state, at every use.
  N bytes_written{};    ///< Outputs and state.
  N weight_bytes{};     ///< What `params` and `buffers` take to store.
  N state_bytes{};      ///< What persists between calls: caches, recurrent state, history.

  /// Every operation that the reference kernels execute; a MAC is two.
  [[nodiscard]] constexpr N flops() const {
    return macs + macs + adds + multiplies + divides + compares + transcendentals;
  }

  /// Calls `visit(name, field of each cost...)` for every field, in order.
  template <class Visit, class... Costs>
  FLOPWISE_INLINE static constexpr void for_each_field(Visit&& visit, Costs&... costs) {
    visit("macs", costs.macs...);
    visit("adds", costs.adds...);
    visit("multiplies", costs.multiplies...);
    visit("divides", costs.divides...);
    visit("compares", costs.compares...);
    visit("transcendentals", costs.transcendentals...);
    visit("params", costs.params...);
    visit("buffers", costs.buffers...);
    visit("bytes_read", costs.bytes_read...);
    visit("bytes_written", costs.bytes_written...);
    visit("weight_bytes", costs.weight_bytes...);
    visit("state_bytes", costs.state_bytes...);
  }

  constexpr BasicCost& operator+=(const BasicCost& other) {
    for_each_field([](const char*, N& sum, const N& term) { sum = sum + term; }, *this, other);
    return *this;
  }
  constexpr BasicCost& operator-=(const BasicCost& other) {
    for_each_field([](const char*, N& rest, const N& term) { rest = rest - term; }, *this, other);
    return *this;
  }
  friend constexpr BasicCost operator+(BasicCost a, const BasicCost& b) { return a += b; }
  friend constexpr BasicCost operator-(BasicCost a, const BasicCost& b) { return a -= b; }
  friend bool operator==(const BasicCost&, const BasicCost&) = default;

  /// The cost of running `times` times: arithmetic and traffic grow, weights and state do not.
  [[nodiscard]] constexpr BasicCost repeated(const N& times) const {
    BasicCost cost = *this;
    for (N* field : {&cost.macs, &cost.adds, &cost.multiplies, &cost.divides, &cost.compares, &cost.transcendentals,
                     &cost.bytes_read, &cost.bytes_written})
      *field = *field * times;
    return cost;
  }
};

/// The counts in exact integers.
using Cost = BasicCost<Count>;

}  // namespace flopwise
