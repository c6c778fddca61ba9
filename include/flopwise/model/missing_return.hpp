// What a layer gives if it returns nothing. Such a layer may be run for its effects, so it is an error only to use
// the result. Every use stops with one message, where `void` would give a different cascade of errors for each.
#pragma once

#include <type_traits>

#include "flopwise/model/handle.hpp"

namespace flopwise::detail {

template <class Layer, class H>
struct MissingReturn {
  H input;

  // It hands the input on, so that the callers still compile and add no errors of their own.
  [[nodiscard]] constexpr H output() const {
    static_assert(std::is_void_v<Layer>, "a model must return its output: a layer here has no return statement");
    return input;
  }

  constexpr operator H() const { return output(); }
  [[nodiscard]] constexpr auto shape() const { return output().shape(); }
};

template <class T>
inline constexpr bool is_missing_return = false;
template <class Layer, class H>
inline constexpr bool is_missing_return<MissingReturn<Layer, H>> = true;

template <class A, class B>
concept EitherIsMissing = is_missing_return<A> || is_missing_return<B>;

template <class A, class B>
constexpr auto missing_output(const A& a, const B& b) {
  if constexpr (is_missing_return<A>)
    return a.output();
  else
    return b.output();
}

template <class A, class B>
requires EitherIsMissing<A, B>
constexpr auto operator|(const A& a, const B& b) { return missing_output(a, b); }
template <class A, class B>
requires EitherIsMissing<A, B>
constexpr auto operator+(const A& a, const B& b) { return missing_output(a, b); }
template <class A, class B>
requires EitherIsMissing<A, B>
constexpr auto operator-(const A& a, const B& b) { return missing_output(a, b); }
template <class A, class B>
requires EitherIsMissing<A, B>
constexpr auto operator*(const A& a, const B& b) { return missing_output(a, b); }
template <class A, class B>
requires EitherIsMissing<A, B>
constexpr auto operator/(const A& a, const B& b) { return missing_output(a, b); }
template <class A, class B>
requires EitherIsMissing<A, B>
constexpr auto operator+=(const A& a, const B& b) { return missing_output(a, b); }
template <class A, class B>
requires EitherIsMissing<A, B>
constexpr auto operator*=(const A& a, const B& b) { return missing_output(a, b); }

}  // namespace flopwise::detail
