// Sizes, and the arithmetic on them that rules may use. None of it traps, whatever the operands.
#pragma once

#include <cstdint>
#include <type_traits>

#include "flopwise/core/inlining.hpp"

namespace flopwise {

/// The length of one axis.
using Dim = std::int64_t;

namespace detail {

inline constexpr Dim largest_dim = INT64_MAX;

// A Dim that any integer type converts to, even inside braces, and no floating-point type does.
// An unsigned value past 2^63 turns negative, which every rule refuses.
struct Whole {
  Dim value = 0;

  constexpr Whole() = default;
  template <class T>
  requires std::is_integral_v<T> FLOPWISE_INLINE constexpr Whole(T size) : value(static_cast<Dim>(size)) {}
  FLOPWISE_INLINE constexpr operator Dim() const { return value; }
};

template <class T>
concept Integer = std::is_integral_v<T> || std::is_same_v<T, Whole>;

// The one type among Ts that is not an integer, or else Dim.
template <class... Ts>
struct CommonDim {
  using Type = Dim;
};
template <class T, class... Rest>
struct CommonDim<T, Rest...> {
  using Type = std::conditional_t<Integer<T> || std::is_floating_point_v<T>, typename CommonDim<Rest...>::Type, T>;
};

}  // namespace detail

/// The dimension type that holds sizes of the given types: `Expr` if one of them is, else `Dim`.
template <class... Ts>
using DimOf = typename detail::CommonDim<std::remove_cvref_t<Ts>...>::Type;

/// How an op takes and stores a size. `Size<Dim>` takes any integer, and `Size<Expr>` takes a symbol too. `D` is never
/// deduced from it.
template <class D>
using Size = std::conditional_t<std::is_same_v<D, Dim>, detail::Whole, D>;

/// The smaller of two sizes.
FLOPWISE_INLINE constexpr Dim minimum(Dim a, Dim b) { return b < a ? b : a; }

/// The larger of two sizes.
FLOPWISE_INLINE constexpr Dim maximum(Dim a, Dim b) { return a < b ? b : a; }

/// `a / b` rounded down. A divisor below 1 gives 0: the rule has refused it already.
FLOPWISE_INLINE constexpr Dim floor_div(Dim a, Dim b) {
  if (b <= 1) return b == 1 ? a : 0;
  const auto divisor = static_cast<std::uint64_t>(b);
  if (a >= 0) return static_cast<Dim>(static_cast<std::uint64_t>(a) / divisor);
  return ~static_cast<Dim>(static_cast<std::uint64_t>(~a) / divisor);
}

/// `a / b` rounded up. A divisor below 1 gives 0.
FLOPWISE_INLINE constexpr Dim ceil_div(Dim a, Dim b) {
  if (b <= 1) return b == 1 ? a : 0;
  return a > 0 ? floor_div(a - 1, b) + 1 : a / b;
}

/// The greatest common divisor of a size that is not negative and a positive constant.
constexpr Dim common_divisor(Dim size, Dim constant) {
  while (constant > 0) {
    const Dim rest = size % constant;
    size = constant;
    constant = rest;
  }
  return size;
}

/// The multiple of `divisor` nearest to `size`, at least `divisor` and at least 90% of `size`: how MobileNets
/// round their widths.
template <class T>
constexpr DimOf<T> make_divisible(const T& size, Dim divisor = 8) {
  using D = DimOf<T>;
  const D exact = Size<D>(size);
  const D nearest = floor_div(exact + divisor / 2, divisor);
  const D floor = ceil_div(exact - floor_div(exact, 10), divisor);
  return maximum(maximum(nearest, floor), D(1)) * divisor;
}

}  // namespace flopwise
