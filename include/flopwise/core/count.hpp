#pragma once

#include <compare>
#include <cstdint>
#include <iosfwd>
#include <string>

#include "flopwise/core/dim.hpp"
#include "flopwise/core/error.hpp"
#include "flopwise/core/int128.hpp"

namespace flopwise {

/// An exact signed 128-bit integer. A result that does not fit is an error; nothing wraps.
class Count {
 public:
  constexpr Count() = default;

  template <class T>
  requires(std::is_integral_v<T> && sizeof(T) <= sizeof(std::uint64_t)) constexpr Count(T value)
      : words_{0, static_cast<std::uint64_t>(+value)} {
    if constexpr (std::is_signed_v<T>) words_.high = value < 0 ? ~std::uint64_t{0} : 0;
  }
  constexpr Count(detail::Whole value) : Count(value.value) {}

  /// Whether `to_int64()` would succeed.
  [[nodiscard]] constexpr bool fits_int64() const { return *this == Count(static_cast<Dim>(words_.low)); }

  /// The same value in 64 bits, or an error.
  [[nodiscard]] constexpr std::int64_t to_int64() const {
    if (!fits_int64()) detail::fail("a count does not fit in 64 bits");
    return static_cast<std::int64_t>(words_.low);
  }

  /// The nearest double.
  [[nodiscard]] constexpr double to_double() const {
    detail::Words size = magnitude();
    double scale = negative() ? -1 : 1;
    // Bits that are shifted out stick to the lowest one, so that the value is rounded once only.
    for (; size.high != 0; size.high >>= 1, scale *= 2) size.low = size.high << 63 | size.low >> 1 | (size.low & 1U);
    return static_cast<double>(size.low) * scale;
  }

  constexpr explicit operator std::int64_t() const { return to_int64(); }
  constexpr explicit operator double() const { return to_double(); }

  friend constexpr bool operator==(const Count&, const Count&) = default;
  friend constexpr std::strong_ordering operator<=>(const Count& a, const Count& b) {
    if (a.words_.high == b.words_.high) return a.words_.low <=> b.words_.low;
    return static_cast<Dim>(a.words_.high) <=> static_cast<Dim>(b.words_.high);
  }

  // Stores `a + b` and tells whether it overflowed, instead of failing.
  friend constexpr bool sum_overflows(Count a, Count b, Count& result) {
    result.words_ = detail::wrapping_sum(a.words_, b.words_);
    return a.negative() == b.negative() && result.negative() != a.negative();
  }

  // Stores `a - b` and tells whether it overflowed, instead of failing.
  friend constexpr bool difference_overflows(Count a, Count b, Count& result) {
    result.words_ = detail::wrapping_sum(a.words_, detail::negated(b.words_));
    return a.negative() != b.negative() && result.negative() != a.negative();
  }

  // Stores `a * b` and tells whether it overflowed, instead of failing.
  friend constexpr bool product_overflows(Count a, Count b, Count& result) {
    detail::Words size;
    return !detail::checked_product(a.magnitude(), b.magnitude(), size) ||
           !result.assign(size, a.negative() != b.negative());
  }

  friend constexpr Count operator+(Count a, Count b) {
    if (sum_overflows(a, b, a)) detail::fail("a count does not fit in 128 bits");
    return a;
  }
  friend constexpr Count operator-(Count a, Count b) {
    if (difference_overflows(a, b, a)) detail::fail("a count does not fit in 128 bits");
    return a;
  }
  friend constexpr Count operator*(Count a, Count b) {
    if (product_overflows(a, b, a)) detail::fail("a count does not fit in 128 bits");
    return a;
  }
  /// Rounds toward zero, as built-in integers do.
  friend constexpr Count operator/(Count a, Count b) {
    if (!a.assign(a.divide(b).quotient, a.negative() != b.negative())) detail::fail("a count does not fit in 128 bits");
    return a;
  }
  friend constexpr Count operator%(Count a, Count b) {
    a.assign(a.divide(b).remainder, a.negative());
    return a;
  }
  constexpr Count operator-() const { return Count{} - *this; }
  constexpr Count& operator+=(Count other) { return *this = *this + other; }
  constexpr Count& operator-=(Count other) { return *this = *this - other; }
  constexpr Count& operator*=(Count other) { return *this = *this * other; }
  constexpr Count& operator/=(Count other) { return *this = *this / other; }
  constexpr Count& operator%=(Count other) { return *this = *this % other; }

  /// `a / b` rounded down. A divisor below 1 gives 0, as for `Dim`.
  friend constexpr Count floor_div(Count a, Count b) { return b < 1 ? 0 : a / b - (a % b < 0 ? 1 : 0); }
  /// `a / b` rounded up. A divisor below 1 gives 0, as for `Dim`.
  friend constexpr Count ceil_div(Count a, Count b) { return b < 1 ? 0 : a / b + (a % b > 0 ? 1 : 0); }

 private:
  [[nodiscard]] constexpr bool negative() const { return words_.high >> 63 != 0; }
  [[nodiscard]] constexpr detail::Words magnitude() const { return negative() ? detail::negated(words_) : words_; }

  [[nodiscard]] constexpr detail::Division divide(Count divisor) const {
    if (divisor == 0) detail::fail("a count is divided by zero");
    return detail::long_division(magnitude(), divisor.magnitude());
  }

  // False if the value does not fit.
  constexpr bool assign(detail::Words size, bool minus) {
    words_ = minus ? detail::negated(size) : size;
    return negative() == minus || size == detail::Words{};
  }

  detail::Words words_;
};

/// All decimal digits of a count.
inline std::string to_string(Count count) {
  if (count.fits_int64()) return std::to_string(count.to_int64());
  constexpr Dim group = 1'000'000'000'000'000'000;
  const Dim rest = (count % group).to_int64();
  return to_string(count / group) + std::to_string(group + (rest < 0 ? -rest : rest)).substr(1);
}

/// Writes what `to_string` gives.
template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, Count count) {
  return out << to_string(count);
}

}  // namespace flopwise
