// Sizes that may depend on symbols. An import for a formula runs at sample sizes like any other, and each number that
// follows from a symbol carries its formula along as a shadow. In a plain import there are no shadows.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "flopwise/import/io/failure.hpp"

namespace flopwise::detail {

/// The number of elements of a shape. Refuses negative sizes and overflow.
inline std::int64_t element_count(std::span<const std::int64_t> shape) {
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) fail_import("a tensor has the negative size " + std::to_string(size));
    empty = empty || size == 0;
    if (size > 0 && __builtin_mul_overflow(count, size, &count))
      fail_import("a tensor of " + dims_text(shape) + " has more than 2^63 elements");
  }
  return empty ? 0 : count;
}

class Length;
class Shadows;

/// The formula behind a number. Equal formulas are one object.
struct Shadow {
  Shadows& owner;
};

/// The algebra on shadows. Only an import for a formula has one, so the importers compile none of it.
class Shadows {
 public:
  enum class Operation : std::uint8_t { add, subtract, multiply, floor_divide, minimum, maximum, divide };
  enum class Comparison : std::uint8_t { equal, at_least, divisible };
  /// A real number, with its shadow if it has one.
  struct Real {
    double sample;
    const Shadow* shadow;
  };

  Shadows() = default;
  Shadows(const Shadows&) = delete;
  Shadows& operator=(const Shadows&) = delete;

  /// Null if the result is the same at all sizes. At least one operand has a shadow.
  virtual const Shadow* combine(Operation operation, const Length& a, const Length& b) = 0;
  /// The same for real numbers. Where floating-point rounding could make a formula wrong, it fixes the operands.
  virtual const Shadow* combine(Operation operation, Real a, Real b) = 0;
  virtual const Shadow* round(const Shadow& real, bool up) = 0;
  /// Limits the formula to the sizes at which the comparison comes out as it did at the sample.
  virtual void assume(Comparison comparison, const Length& a, const Length& b, bool outcome) = 0;
  /// The same for a comparison that the model needs to hold. If it does not, another sample is looked for.
  virtual void require(Comparison comparison, const Length& a, const Length& b, bool outcome) = 0;
  /// Limits the formula to the sizes at which this has its sample's value.
  virtual void fix(const Shadow& shadow) = 0;

 protected:
  ~Shadows() = default;
};

inline void fix(const Shadow* shadow) {
  if (shadow != nullptr) shadow->owner.fix(*shadow);
}

/// A size or an index. Arithmetic on it is checked and passes the shadow on. A comparison gives the sample's answer,
/// and limits the formula to the sizes that give the same. So whatever is done with it, a formula is right or refused.
class Length {
 public:
  Length() = default;
  template <std::integral T>
  Length(T number) : sample_(static_cast<std::int64_t>(number)) {}
  Length(std::int64_t number, const Shadow* shadow) : sample_(number), shadow_(shadow) {}

  /// The number, for a use that the count depends on. If it follows from a symbol, there will be no formula.
  [[nodiscard]] std::int64_t fixed() const {
    fix(shadow_);
    return sample_;
  }
  /// The number, for a use that the count does not depend on: a message, or values that only the executor reads.
  [[nodiscard]] std::int64_t sample() const { return sample_; }
  [[nodiscard]] const Shadow* shadow() const { return shadow_; }
  [[nodiscard]] bool varies() const { return shadow_ != nullptr; }

  /// Whether they are equal at all sizes. It limits no formula.
  friend bool identical(Length a, Length b) { return a.sample_ == b.sample_ && a.shadow_ == b.shadow_; }

  friend Length operator+(Length a, Length b) {
    std::int64_t sum = 0;
    if (__builtin_add_overflow(a.sample_, b.sample_, &sum)) fail_import("a size is past 2^63");
    return combined(sum, Shadows::Operation::add, a, b);
  }
  friend Length operator-(Length a, Length b) {
    std::int64_t rest = 0;
    if (__builtin_sub_overflow(a.sample_, b.sample_, &rest)) fail_import("a size is past 2^63");
    return combined(rest, Shadows::Operation::subtract, a, b);
  }
  friend Length operator*(Length a, Length b) {
    std::int64_t times = 0;
    if (__builtin_mul_overflow(a.sample_, b.sample_, &times)) fail_import("a size is past 2^63");
    return combined(times, Shadows::Operation::multiply, a, b);
  }
  Length operator-() const { return 0 - *this; }
  Length& operator+=(Length other) { return *this = *this + other; }
  Length& operator-=(Length other) { return *this = *this - other; }
  Length& operator*=(Length other) { return *this = *this * other; }

  /// Rounds down. The divisor must be positive.
  friend Length divide_down(Length a, Length b) {
    if (b < 1) fail_import("a size is divided by " + std::to_string(b.sample_));
    return combined(a.sample_ / b.sample_ - (a.sample_ % b.sample_ < 0 ? 1 : 0), Shadows::Operation::floor_divide, a,
                    b);
  }
  friend Length divide_up(Length a, Length b) { return divide_down(a - 1, b) + 1; }
  /// Unlike a comparison, these hold at all sizes.
  friend Length smaller(Length a, Length b) {
    return combined(std::min(a.sample_, b.sample_), Shadows::Operation::minimum, a, b);
  }
  friend Length larger(Length a, Length b) {
    return combined(std::max(a.sample_, b.sample_), Shadows::Operation::maximum, a, b);
  }

  friend bool operator==(Length a, Length b) {
    return assumed(a.sample_ == b.sample_, Shadows::Comparison::equal, a, b);
  }
  friend bool operator>=(Length a, Length b) {
    return assumed(a.sample_ >= b.sample_, Shadows::Comparison::at_least, a, b);
  }
  friend bool operator<=(Length a, Length b) { return b >= a; }
  friend bool operator<(Length a, Length b) { return !(a >= b); }
  friend bool operator>(Length a, Length b) { return !(b >= a); }

  /// Comparisons without which the node fails. They steer the choice of the sample.
  friend bool require_equal(Length a, Length b) {
    return required(a.sample_ == b.sample_, Shadows::Comparison::equal, a, b);
  }
  friend bool require_at_least(Length a, Length b) {
    return required(a.sample_ >= b.sample_, Shadows::Comparison::at_least, a, b);
  }
  friend bool require_divisible(Length a, Length b) {
    return required(b.sample_ > 0 && a.sample_ % b.sample_ == 0, Shadows::Comparison::divisible, a, b);
  }

  /// A number with the shadow of an operation on two others, for arithmetic that has its own rule for overflow.
  static Length combined(std::int64_t number, Shadows::Operation operation, Length a, Length b) {
    Shadows* algebra = algebra_of(a, b);
    return {number, algebra != nullptr ? algebra->combine(operation, a, b) : nullptr};
  }

 private:
  static Shadows* algebra_of(Length a, Length b) {
    return a.varies() ? &a.shadow_->owner : b.varies() ? &b.shadow_->owner : nullptr;
  }
  static bool assumed(bool outcome, Shadows::Comparison comparison, Length a, Length b) {
    if (Shadows* algebra = algebra_of(a, b)) algebra->assume(comparison, a, b, outcome);
    return outcome;
  }
  static bool required(bool outcome, Shadows::Comparison comparison, Length a, Length b) {
    if (Shadows* algebra = algebra_of(a, b)) algebra->require(comparison, a, b, outcome);
    return outcome;
  }

  std::int64_t sample_ = 0;
  const Shadow* shadow_ = nullptr;
};

/// A shape, or another list of sizes.
struct Lengths : std::vector<Length> {
  using std::vector<Length>::vector;
  Lengths() = default;
  Lengths(const Dims& numbers) : std::vector<Length>(numbers.begin(), numbers.end()) {}

  [[nodiscard]] Dims fixed() const {
    for (const Length& each : *this) fix(each.shadow());
    return samples();
  }
  [[nodiscard]] Dims samples() const {
    Dims numbers(size());
    std::transform(begin(), end(), numbers.begin(), [](Length each) { return each.sample(); });
    return numbers;
  }
  [[nodiscard]] bool vary() const {
    return std::any_of(begin(), end(), [](Length each) { return each.varies(); });
  }

  /// The product. Refuses negative sizes and overflow.
  [[nodiscard]] Length elements() const {
    const std::int64_t count = element_count(samples());
    if (!vary()) return count;
    Length times = 1;
    for (const Length& each : *this) times *= each;
    return times;
  }

  /// `list[first:last]`, within its size.
  [[nodiscard]] Lengths part(std::size_t first, std::size_t last = SIZE_MAX) const {
    last = std::min(last, size());
    return Lengths(begin() + static_cast<std::ptrdiff_t>(std::min(first, last)),
                   begin() + static_cast<std::ptrdiff_t>(last));
  }

  friend bool identical(const Lengths& a, const Lengths& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](Length x, Length y) { return identical(x, y); });
  }
  /// Lists that differ in a plain number differ at all sizes, whatever their other entries are.
  friend bool operator==(const Lengths& a, const Lengths& b) {
    const auto may_match = [](Length x, Length y) { return x.varies() || y.varies() || x == y; };
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), may_match) && std::equal(a.begin(), a.end(), b.begin());
  }
};

inline Lengths chained(std::initializer_list<Lengths> parts) {
  Lengths all;
  for (const Lengths& each : parts) all.insert(all.end(), each.begin(), each.end());
  return all;
}

inline std::string lengths_text(const Lengths& lengths) { return dims_text(lengths.samples()); }

/// Whether two shapes are equal, for a node that fails if they are not.
inline bool require_same(const Lengths& a, const Lengths& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](Length x, Length y) { return require_equal(x, y); });
}

inline Length divide_exactly(Length a, Length b) {
  if (!require_divisible(a, b))
    fail_import(std::to_string(a.sample()) + " is not divisible by " + std::to_string(b.sample()));
  return divide_down(a, b);
}

/// The size that two axes broadcast to, given that they do. One that varies is taken to be 1 only where that is the
/// sample's way of fitting.
inline Length broadcast_length(Length a, Length b) {
  if (identical(b, 1)) return a;
  if (identical(a, 1)) return b;
  if (a.sample() != b.sample() && a.sample() == 1 && a == 1) return b;
  if (a.sample() != b.sample() && b.sample() == 1 && b == 1) return a;
  require_equal(a, b);
  return b.varies() ? a : b;
}

}  // namespace flopwise::detail
