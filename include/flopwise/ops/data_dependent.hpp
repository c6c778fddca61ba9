// Ops whose results do not follow from shapes and arithmetic alone, which model files use.
#pragma once

#include "flopwise/core/op.hpp"
#include "flopwise/ops/axes.hpp"

namespace flopwise {

/// Writes random numbers: uniform from 0 to 1, or standard normal. Drawing a number is not arithmetic. Like `Zeros`, it
/// has no input.
struct RandomFill : detail::NoArithmetic {
  static constexpr const char* name = "RandomFill";
  static constexpr Arity arity{0};

  Shape<> sizes;
  ElementType type;
  bool normal;

  constexpr explicit RandomFill(const Shape<>& given, ElementType element = ElementType::float32, bool gaussian = false)
      : sizes(given), type(element), normal(gaussian) {}

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& /*check*/, Specs<D> /*in*/) const {
    return {Shape<D>(sizes), type};
  }
};

/// The int64 coordinates of the first `count` elements that are not zero, as [rank, count]. If there are fewer, the
/// rest is zero.
struct NonZero {
  static constexpr const char* name = "NonZero";

  Size<Dim> count = 1;

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.at_least(in[0].elements(), D(count), "a tensor of {0} elements cannot have {1} that are not zero");
    return {Shape<D>(D(in[0].rank()), D(count)), ElementType::int64};
  }

  // Each element is compared with zero.
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.compares = N(in[0].elements());
  }
};

}  // namespace flopwise
