// Everyday ways to combine tensors.
#pragma once

#include <type_traits>

#include "flopwise/model/call.hpp"
#include "flopwise/ops/elementwise.hpp"
#include "flopwise/ops/join.hpp"
#include "flopwise/ops/pointwise.hpp"
#include "flopwise/ops/source.hpp"

namespace flopwise {
namespace detail {

template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator+(const Handle<R>& a, const Handle<R>& b) {
  return call(Add{}, a, b);
}
template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator-(const Handle<R>& a, const Handle<R>& b) {
  return call(Subtract{}, a, b);
}
template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator*(const Handle<R>& a, const Handle<R>& b) {
  return call(Multiply{}, a, b);
}
template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator/(const Handle<R>& a, const Handle<R>& b) {
  return call(Divide{}, a, b);
}

template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator+(const Handle<R>& x, double term) {
  return call(Pointwise{Unary::shift, term}, x);
}
template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator+(double term, const Handle<R>& x) {
  return x + term;
}
template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator-(const Handle<R>& x, double term) {
  return x + -term;
}
template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator-(double term, const Handle<R>& x) {
  return call(Pointwise{Unary::subtract_from, term}, x);
}
template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator*(const Handle<R>& x, double factor) {
  return call(Pointwise{Unary::scale, factor}, x);
}
template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator*(double factor, const Handle<R>& x) {
  return x * factor;
}
template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator/(const Handle<R>& x, double divisor) {
  return call(Pointwise{Unary::divide_by, divisor}, x);
}
template <class R>
FLOPWISE_INLINE constexpr Handle<R> operator-(const Handle<R>& x) {
  return call(Pointwise{Unary::negate}, x);
}

template <class R>
FLOPWISE_INLINE constexpr Handle<R>& operator+=(Handle<R>& a, const Handle<R>& b) {
  return a = a + b;
}
template <class R>
FLOPWISE_INLINE constexpr Handle<R>& operator*=(Handle<R>& a, const Handle<R>& b) {
  return a = a * b;
}

}  // namespace detail

/// The sum of one or more tensors, as one op. A single tensor is its own sum.
template <HandleRange Range>
constexpr auto sum(Range&& tensors) {
  auto second = std::begin(tensors);
  if (second != std::end(tensors) && ++second == std::end(tensors)) return *std::begin(tensors);
  return call(Add{}, tensors);
}

/// One or more tensors joined along an axis, by default the channels.
template <HandleRange Range>
constexpr auto concat(Range&& tensors, int axis = 1) {
  return call(Concat{axis}, tensors);
}

/// A stored tensor that is not trained, such as a window or a table of positions. As a `parameter`, it counts once,
/// feeds any op and is no activation; but it is among the `buffers`, and gets no gradient. `x` is any tensor of the
/// model.
template <TensorHandle X, class D>
FLOPWISE_INLINE constexpr X buffer(const X& x, const Shape<D>& shape) {
  return call(Buffer<D>{shape}, x);
}

/// Zeros in the shape of the input. They do not depend on it, so pruning cuts off the work that feeds only them.
struct ZerosLike {
  template <TensorHandle X>
  FLOPWISE_INLINE constexpr X operator()(const X& x) const {
    return call(Zeros<typename X::Dimension>{x.shape()}, x);
  }
};

}  // namespace flopwise
