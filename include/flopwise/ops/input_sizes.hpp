// Catches PyTorch's habit of giving a layer the size of its input, which here comes from the input itself.
#pragma once

#include <type_traits>

#include "flopwise/core/dim.hpp"

namespace flopwise::detail {

// False, but only once the template that asks is used.
template <class...>
inline constexpr bool never = false;

template <class T>
concept IntegerButNotBool = Integer<T> && !std::is_same_v<T, bool>;

// It is not constexpr, so a constant expression that calls it stops the compiler with this name.
inline void layers_take_no_number_of_channels_so_write_empty_braces() {}

// A bool that is the first field of an op. An aggregate takes its fields from parentheses too, and there any number
// converts to a plain bool, so `BatchNorm(16)` would be a BatchNorm in training.
struct Flag {
  bool value = false;

  constexpr Flag() = default;
  template <class T>
  requires(std::is_convertible_v<const T&, bool> && !IntegerButNotBool<T>) FLOPWISE_INLINE constexpr Flag(const T& on)
      : value(on) {}

  // Braces accept a constant 0 or 1 for a bool, so these stay legal. The warning is for `BatchNorm(1)`.
  template <IntegerButNotBool T>
  [[deprecated(
      "layers take no number of channels: write BatchNorm{}, and true or false for an option")]] consteval Flag(T number)
      : value(number != 0) {
    if (number != 0 && number != 1) layers_take_no_number_of_channels_so_write_empty_braces();
  }

  constexpr Flag& operator=(bool on) {
    value = on;
    return *this;
  }
  FLOPWISE_INLINE constexpr operator bool() const { return value; }
};

}  // namespace flopwise::detail
