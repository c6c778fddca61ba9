// The numbers that cost rules compute in: an integer that remembers an overflow instead of failing on it.
// A tally tries 64 bits first, and repeats only an op that overflowed in 128.
#pragma once

#include "flopwise/core/count.hpp"
#include "flopwise/core/dim.hpp"

namespace flopwise::detail {

FLOPWISE_INLINE constexpr bool sum_overflows(Dim a, Dim b, Dim& result) {
  return __builtin_add_overflow(a, b, &result);
}
FLOPWISE_INLINE constexpr bool difference_overflows(Dim a, Dim b, Dim& result) {
  return __builtin_sub_overflow(a, b, &result);
}
FLOPWISE_INLINE constexpr bool product_overflows(Dim a, Dim b, Dim& result) {
  return __builtin_mul_overflow(a, b, &result);
}

// In 64 bits, a size of 2^44 or more counts as an overflow. The optimiser can then prove most sums and small
// multiples of sizes safe, and drops their checks.
inline constexpr Dim small_sizes = (Dim{1} << 44) - 1;

template <class T>
struct Guarded {
  T value = 0;
  Dim overflow = 0;  // any bit set; wider than a bool so that combining needs no branch

  constexpr Guarded() = default;
  template <Integer I>
  FLOPWISE_INLINE constexpr Guarded(I size) : value(static_cast<Dim>(size)) {
    if constexpr (std::is_same_v<T, Dim>) {
      overflow = value & ~small_sizes;
      value &= small_sizes;
    }
  }
  FLOPWISE_INLINE constexpr Guarded(T result, Dim overflowed) : value(result), overflow(overflowed) {}

  FLOPWISE_INLINE friend constexpr Guarded operator+(Guarded a, Guarded b) {
    T result = 0;
    const Dim overflowed = sum_overflows(a.value, b.value, result);
    return {result, overflowed | a.overflow | b.overflow};
  }
  FLOPWISE_INLINE friend constexpr Guarded operator-(Guarded a, Guarded b) {
    T result = 0;
    const Dim overflowed = difference_overflows(a.value, b.value, result);
    return {result, overflowed | a.overflow | b.overflow};
  }
  FLOPWISE_INLINE friend constexpr Guarded operator*(Guarded a, Guarded b) {
    T result = 0;
    const Dim overflowed = product_overflows(a.value, b.value, result);
    return {result, overflowed | a.overflow | b.overflow};
  }
  FLOPWISE_INLINE constexpr Guarded& operator+=(Guarded other) { return *this = *this + other; }
  FLOPWISE_INLINE constexpr Guarded& operator-=(Guarded other) { return *this = *this - other; }
  FLOPWISE_INLINE constexpr Guarded& operator*=(Guarded other) { return *this = *this * other; }

  // The whole bytes that so many elements take, without a branch on their width.
  [[nodiscard]] FLOPWISE_INLINE constexpr Guarded bytes(int bits) const requires std::is_same_v<T, Dim> {
    constexpr Dim small = 4 * small_sizes + 3;
    return {((value & small) * (bits & 0x7c) + 7) >> 3, overflow | (value & ~small)};
  }

  FLOPWISE_INLINE friend constexpr Guarded floor_div(Guarded a, Dim b) {
    using flopwise::floor_div;
    return {floor_div(a.value, T(b)), a.overflow};
  }
  FLOPWISE_INLINE friend constexpr Guarded ceil_div(Guarded a, Dim b) {
    using flopwise::ceil_div;
    return {ceil_div(a.value, T(b)), a.overflow};
  }
};

using Narrow = Guarded<Dim>;
using Wide = Guarded<Count>;

}  // namespace flopwise::detail
