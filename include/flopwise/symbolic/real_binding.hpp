// A symbol's value that may be a fraction.
#pragma once

#include <cmath>
#include <concepts>
#include <optional>
#include <string>
#include <utility>

#include "flopwise/symbolic/transform.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise {

/// A value for a symbol that may be a fraction: `{"width", 32.5}` or `{"side", 224}`.
///
/// An integer is a size that the model must accept. A floating-point number is a point of a search, which need not be
/// divisible by anything, so that a descent does not fail when it happens to land on a whole number.
class RealBinding {
 public:
  std::string name;
  double value = 0;

  RealBinding() = default;
  template <std::floating_point T>
  RealBinding(std::string symbol_name, T real) : name(std::move(symbol_name)), value(static_cast<double>(real)) {}
  RealBinding(std::string symbol_name, Count size)
      : name(std::move(symbol_name)), value(size.to_double()), given_(size) {}
  RealBinding(const Binding& binding) : RealBinding(binding.name, binding.value) {}

  /// The integer that this was made from, unless `value` has changed since. It is exact beyond 2^53 too.
  [[nodiscard]] std::optional<Count> integer() const {
    return given_ && given_->to_double() == value ? given_ : std::nullopt;
  }

 private:
  std::optional<Count> given_;
};

namespace detail {

[[noreturn]] inline void fail_value(const RealBinding& binding, const char* rule) {
  const std::optional<Count> integer = binding.integer();
  fail("the symbol " + binding.name + " is given " + (integer ? to_string(*integer) : shortest_digits(binding.value)) +
       ", but " + rule);
}

// The value as a whole number, or nothing for a fraction. One that cannot be a size is an error.
inline std::optional<Count> whole_size(const RealBinding& binding) {
  if (!std::isfinite(binding.value)) fail_value(binding, "a size is a finite number");
  if (binding.value < 0) fail_value(binding, "a size is not negative");
  if (const std::optional<Count> integer = binding.integer()) return integer;
  if (binding.value >= 0x1p63) fail_value(binding, "a size is below 2^63");
  if (std::floor(binding.value) != binding.value) return std::nullopt;
  return Count(static_cast<Dim>(binding.value));
}

}  // namespace detail
}  // namespace flopwise
