// Arithmetic on sizes that tells whether it overflowed. After an overflow, the result means nothing.
#pragma once

#include <cstdint>
#include <type_traits>

#include "flopwise/core/dim.hpp"

namespace flopwise::detail {

// nvcc cannot evaluate the compiler's built-in functions in a constant expression, so there they are spelled out.

FLOPWISE_INLINE constexpr bool sum_overflows(Dim a, Dim b, Dim& result) {
#ifdef __NVCC__
  if (std::is_constant_evaluated()) {
    result = static_cast<Dim>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
    return (result < a) != (b < 0);
  }
#endif
  return __builtin_add_overflow(a, b, &result);
}

FLOPWISE_INLINE constexpr bool difference_overflows(Dim a, Dim b, Dim& result) {
#ifdef __NVCC__
  if (std::is_constant_evaluated()) {
    result = static_cast<Dim>(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
    return (result > a) != (b < 0);
  }
#endif
  return __builtin_sub_overflow(a, b, &result);
}

FLOPWISE_INLINE constexpr bool product_overflows(Dim a, Dim b, Dim& result) {
#ifdef __NVCC__
  if (std::is_constant_evaluated()) {
    result = static_cast<Dim>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
    return a == -1 ? b == INT64_MIN : a != 0 && result / a != b;
  }
#endif
  return __builtin_mul_overflow(a, b, &result);
}

}  // namespace flopwise::detail
