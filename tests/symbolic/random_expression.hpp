// Random formulas with every kind of term.
#pragma once

#include <array>
#include <random>

#include "flopwise/symbolic.hpp"

namespace random_formulas {

using namespace flopwise;

// One random expression, as a formula and in integers.
template <class D>
D random_expression(std::mt19937& random, const std::array<D, 3>& leaves, int depth) {
  const Dim small = static_cast<Dim>(random() % 8) + 1;
  if (depth == 0) return small < 3 ? D(small) : leaves[random() % 3];
  const D x = random_expression(random, leaves, depth - 1);
  const D y = random_expression(random, leaves, static_cast<int>(random() % static_cast<unsigned>(depth)));
  switch (random() % 11) {
    case 0: return x + y * small;
    case 1: return x - y - small;
    case 2: return x * y;
    case 3: return floor_div(x + y, small);
    case 4: return ceil_div(y - x, small);
    case 5: return floor_div(x * (x + 1), small);
    case 6: return floor_div(x, maximum(y, D(1)));
    case 7: return ceil_div(x * y, maximum(y, D(0)) + small);
    case 8: return minimum(x, y);
    case 9: return maximum(x, y);
    default: return common_divisor(maximum(x, D(0)), small);
  }
}

}  // namespace random_formulas
