#pragma once

#include <optional>
#include <utility>

#include "flopwise/core/error.hpp"
#include "flopwise/core/fault.hpp"

namespace flopwise {

/// A value, or the reason why there is none. `E` has a `message()`.
template <class T, class E = Fault>
class [[nodiscard]] Result {
 public:
  constexpr Result(T value) : value_(std::move(value)) {}
  constexpr Result(const E& error) : error_(error) {}

  [[nodiscard]] constexpr bool has_value() const { return value_.has_value(); }
  constexpr explicit operator bool() const { return has_value(); }

  /// The value. Without one, the error is thrown as an `Error`.
  [[nodiscard]] constexpr const T& value() const& {
    if (!value_) detail::fail(error_->message());
    return *value_;
  }
  [[nodiscard]] constexpr T value() && {
    if (!value_) detail::fail(error_->message());
    return std::move(*value_);
  }
  constexpr const T& operator*() const& { return value(); }
  constexpr T operator*() && { return std::move(*this).value(); }
  constexpr const T* operator->() const { return &value(); }

  /// Why there is no value.
  [[nodiscard]] constexpr const E& error() const {
    if (!error_) detail::fail("error() was called on a result that has a value");
    return *error_;
  }

 private:
  std::optional<T> value_;
  std::optional<E> error_;
};

}  // namespace flopwise
