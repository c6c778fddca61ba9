#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/io/failure.hpp"
#include "flopwise/import/lower/length.hpp"

namespace flopwise::detail {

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
  /// Of the first values, up to the last that follows from a symbol. Whoever reads the lists above passes these by.
  std::vector<const Shadow*> shadows{};

  static Constant scalar(std::int64_t value) { return {Kind::integer, {}, {value}, {}}; }
  static Constant real(double value, Kind kind = Kind::float32) { return {kind, {}, {}, {value}}; }
  static Constant list(Dims values) {
    return {Kind::integer, {static_cast<std::int64_t>(values.size())}, std::move(values), {}};
  }

  static Constant scalar_of(Length value) {
    Constant one;
    one.push(value);
    return one;
  }
  static Constant list_of(const Lengths& values) {
    Constant all{Kind::integer, {std::ssize(values)}};
    for (const Length& value : values) all.push(value);
    return all;
  }

  [[nodiscard]] bool is_real() const { return kind == Kind::float32 || kind == Kind::float64; }
  [[nodiscard]] std::size_t size() const { return is_real() ? reals.size() : integers.size(); }
  [[nodiscard]] const Shadow* shadow_at(std::size_t i) const { return i < shadows.size() ? shadows[i] : nullptr; }
  [[nodiscard]] Shadows::Real shadowed_at(std::size_t i) const {
    return {is_real() ? reals[i] : static_cast<double>(integers[i]), shadow_at(i)};
  }
  /// A real number is rounded towards zero.
  [[nodiscard]] Length length_at(std::size_t i) const {
    const Shadow* shadow = shadow_at(i);
    if (!is_real()) return {integers[i], shadow};
    if (shadow == nullptr) return truncated(reals[i]);
    const Length down(truncated(std::floor(reals[i])), shadow->owner.round(*shadow, false));
    return down >= 0 ? down : Length(truncated(reals[i]), shadow->owner.round(*shadow, true));
  }
  [[nodiscard]] Lengths as_lengths() const {
    Lengths values(size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = length_at(i);
    return values;
  }

  /// These read plain numbers, and so fix what they read.
  [[nodiscard]] std::int64_t integer_at(std::size_t i) const { return length_at(i).fixed(); }
  [[nodiscard]] double real_at(std::size_t i) const {
    fix(shadow_at(i));
    return shadowed_at(i).sample;
  }
  [[nodiscard]] std::vector<double> as_reals() const {
    std::vector<double> values(size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = real_at(i);
    return values;
  }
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
  void push(Length value) {
    if (kind == Kind::boolean) return push(std::int64_t{value != 0});
    push(value.sample());
    set_shadow(size() - 1, value.shadow());
  }
  void push(const Constant& from, std::size_t i) {
    if (from.shadow_at(i) == nullptr) return from.is_real() ? push(from.reals[i]) : push(from.integers[i]);
    if (from.is_real() && kind == Kind::boolean) return push(from.real_at(i));
    if (!from.is_real() || !is_real()) return push(from.length_at(i));
    push(from.reals[i]);
    set_shadow(size() - 1, from.shadows[i]);
  }

  void set_shadow(std::size_t i, const Shadow* shadow) {
    if (shadow == shadow_at(i)) return;
    shadows.resize(std::max(shadows.size(), i + 1));
    shadows[i] = shadow;
    while (!shadows.empty() && shadows.back() == nullptr) shadows.pop_back();
  }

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
