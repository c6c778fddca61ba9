#pragma once

#include <cstdint>
#include <functional>

#include "flopwise/eigen/counted.hpp"

namespace flopwise::detail {

// What some code did, less the multiplications by one and the additions to zero that start a sum of products.
struct Observed {
  Operations operations{};
  std::uint64_t macs = 0;           // among the multiplications
  std::uint64_t from_zero = 0;      // additions to a literal zero, among the additions
  std::uint64_t maybe_picked = 0;   // those of them whose zero may have been picked by a comparison
  std::uint64_t unclear = 0;        // additions of products to a zero that is either a bias or the start of their sum
  std::uint64_t from_infinity = 0;  // comparisons with a huge constant, among the comparisons

  template <class Combine>
  [[nodiscard]] Observed combined(const Observed& other, Combine combine) const {
    const Operations& a = operations;
    const Operations& b = other.operations;
    return {{combine(a.adds, b.adds), combine(a.multiplies, b.multiplies), combine(a.divides, b.divides),
             combine(a.compares, b.compares), combine(a.transcendentals, b.transcendentals)},
            combine(macs, other.macs),
            combine(from_zero, other.from_zero),
            combine(maybe_picked, other.maybe_picked),
            combine(unclear, other.unclear),
            combine(from_infinity, other.from_infinity)};
  }
  Observed operator+(const Observed& other) const { return combined(other, std::plus<>{}); }
  Observed operator-(const Observed& other) const { return combined(other, std::minus<>{}); }
  Observed& operator+=(const Observed& other) { return *this = *this + other; }
};

}  // namespace flopwise::detail
