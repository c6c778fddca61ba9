// Unsigned 128-bit arithmetic in two words, for Count. 32-bit targets have no __int128.
#pragma once

#include <cstdint>

namespace flopwise::detail {

struct Words {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  friend constexpr bool operator==(const Words&, const Words&) = default;
};

constexpr bool below(Words a, Words b) { return a.high != b.high ? a.high < b.high : a.low < b.low; }

constexpr Words wrapping_sum(Words a, Words b) {
  const std::uint64_t low = a.low + b.low;
  return {a.high + b.high + (low < a.low ? 1U : 0U), low};
}

constexpr Words negated(Words a) { return wrapping_sum({~a.high, ~a.low}, {0, 1}); }

constexpr Words full_product(std::uint64_t a, std::uint64_t b) {
  constexpr std::uint64_t half = 0xffff'ffff;
  if ((a | b) <= half) return {0, a * b};
  const std::uint64_t lowest = (a & half) * (b & half);
  const std::uint64_t middle = (a >> 32) * (b & half) + (lowest >> 32);
  const std::uint64_t other = (a & half) * (b >> 32) + (middle & half);
  return {(a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32), a * b};
}

// False if the product needs more than 128 bits.
constexpr bool checked_product(Words a, Words b, Words& product) {
  if (a.high != 0 && b.high != 0) return false;
  const Words cross = a.high != 0 ? full_product(a.high, b.low) : full_product(a.low, b.high);
  product = full_product(a.low, b.low);
  product.high += cross.low;
  return cross.high == 0 && product.high >= cross.low;
}

struct Division {
  Words quotient;
  Words remainder;
};

// The divisor is neither zero nor above 2^127.
constexpr Division long_division(Words a, Words b) {
  if (a.high == 0 && b.high == 0) return {{0, a.low / b.low}, {0, a.low % b.low}};
  Division result;
  for (int bit = 127; bit >= 0; --bit) {
    const std::uint64_t next = (bit >= 64 ? a.high >> (bit - 64) : a.low >> bit) & 1U;
    result.remainder = wrapping_sum(result.remainder, result.remainder);
    result.remainder.low |= next;
    result.quotient = wrapping_sum(result.quotient, result.quotient);
    if (below(result.remainder, b)) continue;
    result.remainder = wrapping_sum(result.remainder, negated(b));
    result.quotient.low |= 1U;
  }
  return result;
}

}  // namespace flopwise::detail
