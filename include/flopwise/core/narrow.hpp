// The number that cost rules compute in first: 64 bits, with one test for a whole op in place of one for each step.
#pragma once

#include <cstdint>

#include "flopwise/core/overflow.hpp"

namespace flopwise::detail {

// If `bound()` is below `limit`, then `value()` is exact, not negative, and at most `most_terms * bound()`.
// Otherwise it means nothing, and the op is counted again in 128 bits.
//
// A sum keeps the bitwise or of its terms as its bound, so the sums of one op, and of the ops after it on the same
// tensor, share their bounds and cost no test of their own. How many terms it has is a constant once a rule is inlined.
class Narrow {
  using Word = std::uint64_t;

 public:
  static constexpr Word limit = Word{1} << 54;
  static constexpr int most_terms = 256;

  constexpr Narrow() = default;
  template <Integer I>
  FLOPWISE_INLINE constexpr Narrow(I size) : value_(static_cast<Word>(static_cast<Dim>(size))), terms_(1) {}

  [[nodiscard]] FLOPWISE_INLINE constexpr Word value() const { return value_; }
  [[nodiscard]] FLOPWISE_INLINE constexpr Word bound() const { return terms_ == 1 ? guard_ | value_ : guard_; }

  FLOPWISE_INLINE friend constexpr Narrow operator+(Narrow a, Narrow b) {
    const int terms = a.terms_ + b.terms_;
    return {a.value_ + b.value_, a.bound() | b.bound(), terms > most_terms ? 1 : terms};
  }
  FLOPWISE_INLINE friend constexpr Narrow operator-(Narrow a, Narrow b) {
    return {a.value_ - b.value_, a.bound() | b.bound(), 1};
  }
  // An overflow leaves a value past the limit, and so does any later product but one with zero.
  FLOPWISE_INLINE friend constexpr Narrow operator*(Narrow a, Narrow b) {
    Dim product = 0;
    if (product_overflows(static_cast<Dim>(a.value_), static_cast<Dim>(b.value_), product)) [[unlikely]]
      product = largest_dim;
    return {static_cast<Word>(product), a.guard_ | b.guard_, 1};
  }
  FLOPWISE_INLINE constexpr Narrow& operator+=(Narrow other) { return *this = *this + other; }
  FLOPWISE_INLINE constexpr Narrow& operator-=(Narrow other) { return *this = *this - other; }
  FLOPWISE_INLINE constexpr Narrow& operator*=(Narrow other) { return *this = *this * other; }

  FLOPWISE_INLINE friend constexpr Narrow floor_div(Narrow a, Dim b) {
    return {static_cast<Word>(flopwise::floor_div(static_cast<Dim>(a.value_), b)), a.bound(), 1};
  }
  FLOPWISE_INLINE friend constexpr Narrow ceil_div(Narrow a, Dim b) {
    return {static_cast<Word>(flopwise::ceil_div(static_cast<Dim>(a.value_), b)), a.bound(), 1};
  }

  // The whole bytes that so many elements take: a sum of at most eight of them.
  [[nodiscard]] FLOPWISE_INLINE constexpr Narrow bytes(int bits) const {
    Word whole = value_ * static_cast<Word>(bits / 8);
    if (bits < 8) [[unlikely]]
      whole = (value_ + 1) / 2;
    return {whole, guard_ | value_, 8};
  }

 private:
  FLOPWISE_INLINE constexpr Narrow(Word value, Word guard, int terms) : value_(value), guard_(guard), terms_(terms) {}

  Word value_ = 0;
  Word guard_ = 0;
  int terms_ = 0;
};

}  // namespace flopwise::detail
