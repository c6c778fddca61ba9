// Ops on each element of one tensor: activations, math functions, dropout and casts.
#pragma once

#include "flopwise/ops/functions.hpp"
#include "flopwise/ops/layout.hpp"

namespace flopwise {

/// Applies a function to each element: `Pointwise{Unary::exp}`. The common activations have names of their own.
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
    case Unary::elu:
    case Unary::celu: return {function, 1};
    case Unary::selu: return {function, 1.6732632423543772, 1.0507009873554805};
    case Unary::hard_sigmoid:
    case Unary::hard_swish: return {function, 1.0 / 6, 0.5};
    default: return {function};
  }
}

template <Unary Function>
struct Activation : Pointwise {
  static constexpr Pointwise usual = with_defaults(Function);

  FLOPWISE_INLINE constexpr Activation() : Pointwise{Function, usual.a, usual.b} {}
  FLOPWISE_INLINE constexpr explicit Activation(double first, double second = usual.b)
      : Pointwise{Function, first, second} {}

  // The function is known from the type, even where the optimiser cannot see the value.
  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    return Pointwise{Function}.shape(check, in);
  }
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    Pointwise{Function}.cost(work, in, out);
  }
};

}  // namespace detail

/// Activations, with PyTorch's constants unless given: `ReLU{}`, `LeakyReLU(0.1)`, `Clip(0, 1)`. See `Unary`.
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
using HardTanh = Clip;
///@}

/// A leaky ReLU whose slope is learned: one for all elements, or one for each channel.
struct PReLU {
  static constexpr const char* name = "PReLU";
  static constexpr bool in_place = true;
  static constexpr bool pure = true;

  bool per_channel = false;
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

/// Dropout at inference, which does nothing. See `TrainingDropout`.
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

/// Dropout in training.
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
