// Conversion between real values and narrow types, by a scale and a zero point.
#pragma once

#include <limits>

#include "flopwise/core/op.hpp"

namespace flopwise {

/// Where the scale and zero point of `Quantize` and `Dequantize` come from. They are these constants, unless the op
/// is given a tensor of scales, and optionally one of zero points, as further inputs. Such a tensor has one element,
/// or one for each position along `axis`, or with `block` the input's shape with that axis divided into blocks.
struct Quantization {
  double scale = 1;
  double zero_point = 0;  ///< Any but 0 costs an add for each element.
  int axis = 1;
  Dim block = 0;

  /// Whether a zero point is added or subtracted.
  template <class D>
  [[nodiscard]] constexpr bool shifts(Specs<D> in) const {
    return in.size() == 1 ? zero_point != 0 : in.size() > 2;
  }

  /// Requires that the tensors of scales and zero points suit the input.
  template <class D>
  constexpr void require(Checker<D>& check, Specs<D> in) const {
    if (!check.that(block >= 0, "the block size cannot be {0}", block) || in.size() == 1) return;
    const Shape<D>& x = in[0].shape;
    const Shape<D>& scales = in[1].shape;
    if (in.size() > 2) check.equal(scales.elements(), in[2].elements(), "there are {0} scales but {1} zero points");
    if (block > 0) {
      if (!check.axis(axis, x.rank()) || !check.rank(in[1], x.rank())) return;
      const Shape<D> blocks = x.with(axis, ceil_div(x[axis], block));
      for (int i = 0; i < x.rank(); ++i) check.equal(scales[i], blocks[i], "the scales have size {0} but need {1}");
    } else if (check.that(scales.rank() <= 1, "scales with {0} axes need a block size", scales.rank())) {
      const D positions = axis >= -x.rank() && axis < x.rank() ? x[axis] : D(1);
      check.equal(check.broadcast(positions, scales.elements()), positions, "there are {0} scales for {1} positions");
    }
  }
};

/// Computes `clamp(round(x / scale) + zero_point)` in a narrow type. A contraction of two integer operands that follows
/// has the statistic "integer_macs".
struct Quantize {
  static constexpr const char* name = "Quantize";
  static constexpr Arity arity{1, 3};

  ElementType type = ElementType::int8;
  Quantization quantization{};
  /// Bounds within those of the type, for a grid of fewer bits. They change values only, never counts.
  double lowest = -std::numeric_limits<double>::infinity(), highest = std::numeric_limits<double>::infinity();

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.that(type != ElementType::boolean, "nothing can be quantized to bool");
    quantization.require(check, in);
    return {in[0].shape, type};
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    const N n(in[0].elements());
    work = {.adds = quantization.shifts(in) ? n : N(0), .divides = n, .compares = n + n};
  }
};

/// Computes `(x - zero_point) * scale`, in the type of the scales or else that of the activations.
struct Dequantize {
  static constexpr const char* name = "Dequantize";
  static constexpr Arity arity{1, 3};

  Quantization quantization{};

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    quantization.require(check, in);
    return in.size() > 1 ? in[1].with(in[0].shape) : TensorSpec<D>(in[0].shape);
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    const N n(in[0].elements());
    work = {.adds = quantization.shifts(in) ? n : N(0), .multiplies = n};
  }
};

}  // namespace flopwise
