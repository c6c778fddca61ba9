// Ops on each element of one tensor: activations, math functions, dropout and casts.
#pragma once

#include "flopwise/ops/functions.hpp"
#include "flopwise/ops/input_sizes.hpp"
#include "flopwise/ops/layout.hpp"

namespace flopwise {

/// Applies a function to each element, and keeps the shape. Each function has a name of its own, such as `ReLU` or
/// `Exp`. `Unary` has their formulas, in which the constants `a` and `b` change values but no count.
///
/// To choose a function at run time, write `x | (smooth ? GELU{} : ReLU{})`, or keep it as
/// `Pointwise activation = GELU{};`. For a choice among other layers too, use a `std::variant`.
/// `Pointwise{Unary::leaky_relu}` has both constants at 0, whereas `LeakyReLU{}` has the usual slope.
struct Pointwise {
  using Forwards = Pointwise;
  static constexpr bool in_place = true;
  static constexpr bool pure = true;

  Unary function;
  double a = 0;
  double b = 0;

  [[nodiscard]] constexpr const char* name() const { return detail::facts(function).name; }

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& /*check*/, Specs<D> in) const {
    if (detail::facts(function).predicate) return {in[0].shape, ElementType::boolean};
    return in[0];
  }

  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    detail::facts(function).charge(work, N(in[0].elements()));
  }
};

namespace detail {

// The usual constants of a function.
constexpr Pointwise with_defaults(Unary function) {
  switch (function) {
    case Unary::clip: return {function, -1, 1};
    case Unary::leaky_relu: return {function, 0.01};
    case Unary::shrink: return {function, 0.5};
    case Unary::thresholded_relu:
    case Unary::scale:
    case Unary::divide_by:
    case Unary::power:
    case Unary::elu:
    case Unary::celu: return {function, 1};
    case Unary::selu: return {function, 1.6732632423543772, 1.0507009873554805};
    case Unary::hard_sigmoid:
    case Unary::hard_swish: return {function, 1.0 / 6, 0.5};
    default: return {function};
  }
}

// Two functions with the same shape rule.
template <Unary A, Unary B>
concept Interchangeable = facts(A)
.predicate == facts(B).predicate;

template <Unary Function>
struct Activation : Pointwise {
  static constexpr Pointwise usual = with_defaults(Function);

  FLOPWISE_INLINE constexpr Activation() : Pointwise{Function, usual.a, usual.b} {}
  FLOPWISE_INLINE constexpr explicit Activation(double first, double second = usual.b)
      : Pointwise{Function, first, second} {}

  // `flag ? ReLU{} : GELU{}` compiles only if one type converts to the other and not back. The value keeps its own
  // function and constants.
  template <Unary Other>
  requires(Other < Function && Interchangeable<Other, Function>)
      FLOPWISE_INLINE constexpr Activation(const Activation<Other>& other)
      : Pointwise(other) {}

  // After `auto activation = ReLU{};` another one can be assigned.
  template <Unary Other>
  requires Interchangeable<Other, Function> FLOPWISE_INLINE constexpr Activation& operator=(
      const Activation<Other>& other) {
    Pointwise::operator=(other);
    return *this;
  }

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    return Pointwise{Function}.shape(check, in);
  }

  // The function is nearly always that of the type, which the optimiser knows even where it cannot see the value. So
  // the first count assumes it. Any other function gives that count a bound past the limit of `Narrow`, and the op is
  // then counted again in another number type.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    if constexpr (std::is_same_v<N, Narrow>) {
      Pointwise{Function}.cost(work, in, out);
      Narrow doubt(function == Function ? 0 : Narrow::limit);
      work.macs = doubt - doubt;  // NOLINT(misc-redundant-expression): zero, with the bound of `doubt`
    } else {
      Pointwise::cost(work, in, out);
    }
  }
};

}  // namespace detail

/// The activations have PyTorch's constants unless others are given: `ReLU{}`, `LeakyReLU(0.1)`, `Clip(0, 1)`.
/// `Clip{}`, which is also `HardTanh`, keeps -1 to 1. `ThresholdedReLU{}` has the threshold 1. See `Pointwise`.
///@{
using ReLU = detail::Activation<Unary::relu>;
using ReLU6 = detail::Activation<Unary::relu6>;
using LeakyReLU = detail::Activation<Unary::leaky_relu>;
using Clip = detail::Activation<Unary::clip>;
using ELU = detail::Activation<Unary::elu>;
using SELU = detail::Activation<Unary::selu>;
using CELU = detail::Activation<Unary::celu>;
using GELU = detail::Activation<Unary::gelu>;
using GELUTanh = detail::Activation<Unary::gelu_tanh>;
using SiLU = detail::Activation<Unary::silu>;
using Mish = detail::Activation<Unary::mish>;
using Sigmoid = detail::Activation<Unary::sigmoid>;
using Tanh = detail::Activation<Unary::tanh>;
using Softplus = detail::Activation<Unary::softplus>;
using Softsign = detail::Activation<Unary::softsign>;
using HardSigmoid = detail::Activation<Unary::hard_sigmoid>;
using HardSwish = detail::Activation<Unary::hard_swish>;
using ThresholdedReLU = detail::Activation<Unary::thresholded_relu>;
using Shrink = detail::Activation<Unary::shrink>;
using HardTanh = Clip;
///@}

/// These do arithmetic with a constant: `Scale(0.5)`, `Power(3)`. Operators with a number, as in `x * 0.5`, apply them.
/// See `Pointwise`.
///@{
using Shift = detail::Activation<Unary::shift>;
using SubtractFrom = detail::Activation<Unary::subtract_from>;
using Scale = detail::Activation<Unary::scale>;
using DivideBy = detail::Activation<Unary::divide_by>;
using Power = detail::Activation<Unary::power>;
///@}

/// The other functions take no constant: `Exp{}`. `Not`, `IsNaN`, `IsInf` and `IsFinite` give a boolean tensor. See
/// `Pointwise`.
///@{
using Square = detail::Activation<Unary::square>;
using Reciprocal = detail::Activation<Unary::reciprocal>;
using Rsqrt = detail::Activation<Unary::rsqrt>;
using Negate = detail::Activation<Unary::negate>;
using Abs = detail::Activation<Unary::abs>;
using Sign = detail::Activation<Unary::sign>;
using Floor = detail::Activation<Unary::floor>;
using Ceil = detail::Activation<Unary::ceil>;
using Round = detail::Activation<Unary::round>;
using Sqrt = detail::Activation<Unary::sqrt>;
using Exp = detail::Activation<Unary::exp>;
using Expm1 = detail::Activation<Unary::expm1>;
using Log = detail::Activation<Unary::log>;
using Log1p = detail::Activation<Unary::log1p>;
using Erf = detail::Activation<Unary::erf>;
using Erfc = detail::Activation<Unary::erfc>;
using Sin = detail::Activation<Unary::sin>;
using Cos = detail::Activation<Unary::cos>;
using Tan = detail::Activation<Unary::tan>;
using Asin = detail::Activation<Unary::asin>;
using Acos = detail::Activation<Unary::acos>;
using Atan = detail::Activation<Unary::atan>;
using Sinh = detail::Activation<Unary::sinh>;
using Cosh = detail::Activation<Unary::cosh>;
using Asinh = detail::Activation<Unary::asinh>;
using Acosh = detail::Activation<Unary::acosh>;
using Atanh = detail::Activation<Unary::atanh>;
using BitwiseNot = detail::Activation<Unary::bitwise_not>;
using Not = detail::Activation<Unary::logical_not>;
using IsNaN = detail::Activation<Unary::is_nan>;
using IsInf = detail::Activation<Unary::is_inf>;
using IsFinite = detail::Activation<Unary::is_finite>;
///@}

/// A leaky ReLU whose slope is learned: one for all elements, or one for each channel.
struct PReLU {
  static constexpr const char* name = "PReLU";
  static constexpr bool in_place = true;
  static constexpr bool pure = true;

  detail::Flag per_channel = false;
  Layout layout = Layout::channels_first;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (per_channel) check.rank_at_least(in[0], 2);
    return in[0];
  }

  template <class D>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<D> in) const {
    own.param("weight", Shape<D>(per_channel ? detail::channels_of(in[0], layout) : D(1)));
  }

  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    detail::facts(Binary::leaky).charge(work, N(in[0].elements()));
  }
};

/// Dropout at inference, which is a view and costs nothing. See `TrainingDropout`.
struct Dropout {
  static constexpr const char* name = "Dropout";
  static constexpr bool aliases = true;

  double rate = 0.5;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.that(rate >= 0 && rate <= 1, "the dropout rate must be from 0 to 1");
    return in[0];
  }

  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& /*work*/, Specs<D> /*in*/, Specs<D> /*out*/) const {}
};

/// Dropout in training. `rate` is the share of the elements that it drops.
struct TrainingDropout {
  static constexpr const char* name = "TrainingDropout";
  static constexpr bool in_place = true;
  static constexpr bool pure = true;

  double rate = 0.5;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    return Dropout{rate}.shape(check, in);
  }

  // Each element compares a random number with the rate, and is scaled. Drawing the number is not arithmetic.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.compares = work.multiplies = N(in[0].elements());
  }
};

/// Converts to another element type, which stays with the tensors computed from it. No arithmetic.
struct Cast {
  static constexpr const char* name = "Cast";

  ElementType type = ElementType::float32;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& /*check*/, Specs<D> in) const {
    return {in[0].shape, type};
  }

  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& /*work*/, Specs<D> /*in*/, Specs<D> /*out*/) const {}
};

}  // namespace flopwise
