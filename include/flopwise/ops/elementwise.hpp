// Ops that combine tensors element by element, with NumPy's broadcasting: shapes align at their last axes.
#pragma once

#include "flopwise/ops/functions.hpp"

namespace flopwise {
namespace detail {

template <class D>
[[gnu::noinline]] constexpr Shape<D> broadcast_unequal(Checker<D>& check, const Shape<D>& a, const Shape<D>& b) {
  const int rank = a.rank() < b.rank() ? b.rank() : a.rank();
  return Shape<D>::generate(rank, [&](int axis) {
    const int back = axis - rank;
    return check.broadcast(back < -a.rank() ? D(1) : a[back], back < -b.rank() ? D(1) : b[back]);
  });
}

template <class D>
FLOPWISE_INLINE constexpr Shape<D> broadcast_shapes(Checker<D>& check, const Shape<D>& a, const Shape<D>& b) {
  if constexpr (std::is_same_v<D, Dim>) {
    if (a == b) [[likely]]
      return a;
    // Inline, so that what the optimiser knows of these sizes it also knows of the result.
    if (a.rank() == b.rank())
      return Shape<D>::generate(a.rank(),
                                [&](int axis) FLOPWISE_INLINE_LAMBDA { return check.broadcast(a[axis], b[axis]); });
    Checker<D> copy = check;
    Shape<D> shape = broadcast_unequal(copy, detached(a), detached(b));
    check = copy;
    // Saying the rank again lets it stay a constant.
    return Shape<D>::generate(a.rank() < b.rank() ? b.rank() : a.rank(),
                              [&](int axis) FLOPWISE_INLINE_LAMBDA { return shape.begin()[axis]; });
  } else {
    return broadcast_unequal(check, a, b);
  }
}

template <class D>
FLOPWISE_INLINE constexpr Shape<D> broadcast_all(Checker<D>& check, Specs<D> in) {
  Shape<D> shape = broadcast_shapes(check, in[0].shape, in[1].shape);
  for (std::size_t i = 2; i < in.size(); ++i) shape = broadcast_shapes(check, shape, in[i].shape);
  return shape;
}

}  // namespace detail

/// Combines two tensors, or more from left to right, and broadcasts them as NumPy does. Comparisons and logical
/// functions give a boolean tensor. Operators on two tensors, as in `a + b`, apply it. `Binary` has the formulas.
struct Elementwise {
  using Forwards = Elementwise;
  static constexpr Arity arity{2, any_number};
  static constexpr bool in_place = true;
  static constexpr bool pure = true;

  Binary function;

  [[nodiscard]] constexpr const char* name() const { return detail::facts(function).name; }

  // A mask times a tensor is of the tensor's type, whichever comes first.
  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    Shape<D> sizes = detail::broadcast_all(check, in);
    if (detail::facts(function).predicate) return {sizes, ElementType::boolean};
    TensorSpec<D> first = in[0].with(sizes);
    TensorSpec<D> second = in[1].with(sizes);
    if (first.type == ElementType::boolean) first = second;
    return first;
  }

  // The function runs once for each output element and each input after the first.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    detail::facts(function).charge(work, N(out[0].elements()) * N(static_cast<Dim>(in.size()) - 1));
  }
};

namespace detail {

template <Binary Function>
struct Combination : Elementwise {
  FLOPWISE_INLINE constexpr Combination() : Elementwise{Function} {}
};

}  // namespace detail

/// Each function has a name of its own: `call(Less{}, a, b)`. `Elementwise{Binary::leaky}` is a `PReLU` whose slopes
/// are a second input. See `Elementwise`.
///@{
using Add = detail::Combination<Binary::add>;
using Subtract = detail::Combination<Binary::subtract>;
using Multiply = detail::Combination<Binary::multiply>;
using Divide = detail::Combination<Binary::divide>;
using Maximum = detail::Combination<Binary::maximum>;
using Minimum = detail::Combination<Binary::minimum>;
using FloorDivide = detail::Combination<Binary::floor_divide>;
using Modulo = detail::Combination<Binary::modulo>;
using Remainder = detail::Combination<Binary::remainder>;
using Pow = detail::Combination<Binary::pow>;
using Atan2 = detail::Combination<Binary::atan2>;
using SquaredDifference = detail::Combination<Binary::squared_difference>;
using BitwiseAnd = detail::Combination<Binary::bitwise_and>;
using BitwiseOr = detail::Combination<Binary::bitwise_or>;
using BitwiseXor = detail::Combination<Binary::bitwise_xor>;
using ShiftLeft = detail::Combination<Binary::shift_left>;
using ShiftRight = detail::Combination<Binary::shift_right>;
using Equal = detail::Combination<Binary::equal>;
using NotEqual = detail::Combination<Binary::not_equal>;
using Less = detail::Combination<Binary::less>;
using LessEqual = detail::Combination<Binary::less_equal>;
using Greater = detail::Combination<Binary::greater>;
using GreaterEqual = detail::Combination<Binary::greater_equal>;
using And = detail::Combination<Binary::logical_and>;
using Or = detail::Combination<Binary::logical_or>;
using Xor = detail::Combination<Binary::logical_xor>;
///@}

/// Takes a condition and two tensors, and broadcasts all three. It picks from the first tensor where the condition
/// holds, and has no arithmetic.
struct Where {
  static constexpr const char* name = "Where";
  static constexpr Arity arity{3};

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    return in[1].with(detail::broadcast_all(check, in));
  }

  template <class N, class D>
  constexpr void cost(Work<N>& /*work*/, Specs<D> /*in*/, Specs<D> /*out*/) const {}
};

}  // namespace flopwise
