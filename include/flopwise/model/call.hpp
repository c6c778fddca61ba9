// Applying layers to tensor handles.
#pragma once

#include <type_traits>

#include "flopwise/model/handle.hpp"
#include "flopwise/model/missing_return.hpp"

namespace flopwise {
namespace detail {

// A handle, or the first of a range.
template <class R>
constexpr Handle<R> first_handle(const Handle<R>& x) {
  return x;
}
template <HandleRange Range>
constexpr auto first_handle(Range& handles) {
  using H = std::remove_cvref_t<decltype(*std::begin(handles))>;
  return std::begin(handles) == std::end(handles) ? H{} : H(*std::begin(handles));
}

template <class T>
using FirstHandle = decltype(first_handle(std::declval<T&>()));

// Stops the compiler with what to write in place of something that is no layer.
template <class T>
constexpr void refuse_layer() {
  if constexpr (std::is_enum_v<T> || requires(const T& erased) { erased.rules(); })
    static_assert(std::is_void_v<T>,
                  "this is no layer: to choose at run time, hold an activation in a Pointwise, and any other layers in "
                  "a std::variant");
  else
    static_assert(std::is_void_v<T>,
                  "a model takes one generic argument for each input; an op has a name and const shape and cost rules");
}

}  // namespace detail

/// Applies a layer to one or more tensors, or to a range of them. A layer is one of:
///
/// - an op;
/// - a model: a generic function from handles to handles;
/// - a `std::variant` of layers;
/// - a range of layers, applied in order: a list built at run time.
template <class Layer, class First, class... Rest>
requires(TensorHandle<First> || HandleRange<First>) FLOPWISE_INLINE_MODEL
    constexpr auto call(Layer&& layer, First&& first, const Rest&... rest) {
  using T = std::remove_cvref_t<Layer>;
  if constexpr ((detail::is_missing_return<Rest> || ...)) {
    return call(layer, first, detail::FirstHandle<First>(rest)...);
  } else if constexpr (Op<T> && TensorHandle<First>) {
    return detail::apply_to_handles(layer, first, rest...);
  } else if constexpr (Op<T>) {
    static_assert(sizeof...(Rest) == 0, "an op takes either handles or one range of them");
    return detail::apply_to_range(layer, first);
  } else if constexpr (requires { layer.valueless_by_exception(); }) {
    return visit([&](auto& chosen) { return call(chosen, first, rest...); }, layer);
  } else if constexpr (requires { std::begin(layer); }) {
    static_assert(sizeof...(Rest) == 0, "a list of layers takes one tensor");
    auto x = first;
    for (auto&& step : layer) x = call(step, x);
    return x;
  } else if constexpr (!requires { layer(std::remove_cvref_t<First>(first), Rest(rest)...); }) {
    detail::refuse_layer<T>();
    return detail::first_handle(first);
  } else if constexpr (std::is_void_v<decltype(layer(std::remove_cvref_t<First>(first), Rest(rest)...))>) {
    layer(std::remove_cvref_t<First>(first), Rest(rest)...);
    return detail::MissingReturn<T, detail::FirstHandle<First>>{detail::first_handle(first)};
  } else {
    return layer(std::remove_cvref_t<First>(first), Rest(rest)...);
  }
}

/// Refuses to go on from a layer that returned nothing. Not part of the interface.
template <class Layer, class Earlier, class H, class... Rest>
constexpr H call(Layer&& /*layer*/, const detail::MissingReturn<Earlier, H>& first, const Rest&... /*rest*/) {
  return first.output();
}

namespace detail {

/// `x | layer` is `call(layer, x)`.
template <class R, class Layer>
FLOPWISE_INLINE constexpr auto operator|(const Handle<R>& x, Layer&& layer) {
  return call(layer, x);
}

struct Requirement {
  static constexpr Arity arity{0};
  const char* name;
  bool holds;
  Violation violation;

  template <class D>
  FLOPWISE_INLINE constexpr std::array<TensorSpec<D>, 0> shape(Checker<D>& check, Specs<D> /*in*/) const {
    check.that(holds, violation.rule, violation.values[0], violation.values[1], violation.values[2]);
    return {};
  }
};

}  // namespace detail

/// Lets a model refuse its own configuration the way an op does, so that `try_cost` returns it as a value.
/// `rule` is a string literal in which `{0}` and `{1}` stand for the values. Returns `holds`.
template <TensorHandle X>
FLOPWISE_INLINE constexpr bool require(const X& x, bool holds, const char* rule, Dim a = 0, Dim b = 0) {
  detail::enforce(x.recorder(), detail::Requirement{"model", holds, {rule, {a, b, 0}}},
                  std::array<TensorSpec<typename X::Dimension>, 0>{});
  return holds;
}

}  // namespace flopwise
