// Ops without inputs. Applied to a tensor, they take only its model from it.
#pragma once

#include "flopwise/ops/axes.hpp"

namespace flopwise {

/// Writes a tensor of zeros, or of another `value`. It has no input: in `x | Zeros(shape)`, `x` only tells which model
/// it belongs to.
template <class D = Dim>
struct Zeros : detail::NoArithmetic {
  using Forwards = Zeros;
  static constexpr const char* name = "Zeros";
  static constexpr Arity arity{0};

  Shape<D> sizes;
  double value = 0;

  FLOPWISE_INLINE constexpr explicit Zeros(const Shape<D>& given, double fill = 0) : sizes(given), value(fill) {}

  template <class E>
  FLOPWISE_INLINE constexpr TensorSpec<E> shape(Checker<E>& /*check*/, Specs<E> /*in*/) const {
    return detail::converted<E>(sizes);
  }
};

/// A weight as a tensor, which is no activation and is read by the ops that it feeds. See `parameter`.
template <class D = Dim>
struct Parameter : detail::NoArithmetic {
  static constexpr const char* name = "Parameter";
  static constexpr Arity arity{0};
  static constexpr bool aliases = true;

  Shape<D> sizes;

  FLOPWISE_INLINE constexpr explicit Parameter(const Shape<D>& given) : sizes(given) {}

  template <class E>
  FLOPWISE_INLINE constexpr TensorSpec<E> shape(Checker<E>& /*check*/, Specs<E> /*in*/) const {
    return detail::converted<E>(sizes);
  }

  template <class E>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<E> /*in*/) const {
    own.param("weight", detail::converted<E>(sizes));
  }
};

/// As `Parameter`, for a stored tensor that is not trained. See `buffer`.
template <class D = Dim>
struct Buffer : detail::NoArithmetic {
  static constexpr const char* name = "Buffer";
  static constexpr Arity arity{0};
  static constexpr bool aliases = true;

  Shape<D> sizes;

  FLOPWISE_INLINE constexpr explicit Buffer(const Shape<D>& given) : sizes(given) {}

  template <class E>
  FLOPWISE_INLINE constexpr TensorSpec<E> shape(Checker<E>& /*check*/, Specs<E> /*in*/) const {
    return detail::converted<E>(sizes);
  }

  template <class E>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<E> /*in*/) const {
    own.buffer("values", detail::converted<E>(sizes));
  }
};

}  // namespace flopwise
