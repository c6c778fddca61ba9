// An integer that remembers an overflow instead of failing on it.
#pragma once

#include "flopwise/core/count.hpp"
#include "flopwise/core/overflow.hpp"

namespace flopwise::detail {

template <class T>
struct Guarded {
  T value = 0;
  Dim overflow = 0;  // any bit set; wider than a bool so that combining needs no branch

  constexpr Guarded() = default;
  template <Integer I>
  FLOPWISE_INLINE constexpr Guarded(I size) : value(static_cast<Dim>(size)) {}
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

  FLOPWISE_INLINE friend constexpr Guarded floor_div(Guarded a, Dim b) {
    using flopwise::floor_div;
    return {floor_div(a.value, T(b)), a.overflow};
  }
  FLOPWISE_INLINE friend constexpr Guarded ceil_div(Guarded a, Dim b) {
    using flopwise::ceil_div;
    return {ceil_div(a.value, T(b)), a.overflow};
  }
};

using Wide = Guarded<Count>;

}  // namespace flopwise::detail
