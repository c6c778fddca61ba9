#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <utility>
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

/// An axis counted from the front, given one that may count from the back.
inline std::size_t normal_axis(std::int64_t axis, std::size_t rank) {
  const auto axes = static_cast<std::int64_t>(rank);
  if (axis < -axes || axis >= axes)
    fail_import("axis " + std::to_string(axis) + " is out of range for " + std::to_string(rank) + " axes");
  return static_cast<std::size_t>(axis < 0 ? axis + axes : axis);
}

/// Rounds towards zero; what does not fit saturates, and NaN is 0.
inline std::int64_t truncated(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  return value <= -0x1p63 ? std::numeric_limits<std::int64_t>::min() : static_cast<std::int64_t>(value);
}

/// A row-major tensor whose values are known while importing: sizes, axes, and the arithmetic on them.
struct Constant {
  /// float32 is apart because its rounding decides sizes, as in `floor(height * scale)`.
  enum class Kind : std::uint8_t { boolean, integer, float32, float64 };

  Kind kind = Kind::integer;
  Dims shape{};
  std::vector<std::int64_t> integers{};  ///< The values of a boolean or integer constant.
  std::vector<double> reals{};           ///< The values of the other kinds.

  static Constant scalar(std::int64_t value) { return {Kind::integer, {}, {value}, {}}; }
  static Constant real(double value, Kind kind = Kind::float32) { return {kind, {}, {}, {value}}; }
  static Constant list(Dims values) {
    return {Kind::integer, {static_cast<std::int64_t>(values.size())}, std::move(values), {}};
  }

  [[nodiscard]] bool is_real() const { return kind == Kind::float32 || kind == Kind::float64; }
  [[nodiscard]] std::size_t size() const { return is_real() ? reals.size() : integers.size(); }
  [[nodiscard]] std::int64_t integer_at(std::size_t i) const { return is_real() ? truncated(reals[i]) : integers[i]; }
  [[nodiscard]] double real_at(std::size_t i) const { return is_real() ? reals[i] : static_cast<double>(integers[i]); }
  [[nodiscard]] Dims as_integers() const {
    Dims values(size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = integer_at(i);
    return values;
  }

  /// Appends a value, converted to this constant's kind.
  void push(std::int64_t value) {
    if (is_real()) return push(static_cast<double>(value));
    integers.push_back(kind == Kind::boolean ? std::int64_t{value != 0} : value);
  }
  void push(double value) {
    if (!is_real()) return integers.push_back(kind == Kind::boolean ? std::int64_t{value != 0} : truncated(value));
    reals.push_back(kind == Kind::float32 ? static_cast<double>(static_cast<float>(value)) : value);
  }
  void push(const Constant& from, std::size_t i) { from.is_real() ? push(from.reals[i]) : push(from.integers[i]); }

  bool operator==(const Constant&) const = default;
};

/// No folding function makes a constant larger than this, whatever `ImportLimits` allow.
inline constexpr std::int64_t largest_constant = std::int64_t{1} << 26;

/// A constant with room for its values, which the caller pushes.
inline Constant blank_constant(Constant::Kind kind, Dims shape) {
  const std::int64_t count = element_count(shape);
  if (count > largest_constant) fail_import("a constant of " + dims_text(shape) + " is too large to fold");
  Constant result{kind, std::move(shape), {}, {}};
  const auto room = static_cast<std::size_t>(count);
  result.is_real() ? result.reals.reserve(room) : result.integers.reserve(room);
  return result;
}

}  // namespace flopwise::detail
