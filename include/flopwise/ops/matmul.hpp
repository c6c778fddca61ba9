// Matrix products.
#pragma once

#include "flopwise/ops/elementwise.hpp"
#include "flopwise/ops/input_sizes.hpp"

namespace flopwise {

/// The product of two tensors, as in NumPy: the last two axes multiply and the others broadcast. A vector is a row
/// on the left and a column on the right; it is not transposed, and its axis is left out of the result.
struct MatMul {
  static constexpr const char* name = "MatMul";
  static constexpr Arity arity{2};

  bool transpose_a = false;  ///< Swaps the last two axes of the first input.
  bool transpose_b = false;  ///< Swaps those of the second.

  /// The length of the dot products, as the left operand has it.
  template <class D>
  [[nodiscard]] FLOPWISE_INLINE constexpr D depth(const Shape<D>& a) const {
    return transpose_a && a.rank() > 1 ? a[-2] : a[-1];
  }

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.rank_at_least(in[0], 1) || !check.rank_at_least(in[1], 1)) return {};
    const Shape<D>& a = in[0].shape;
    const Shape<D>& b = in[1].shape;
    check.equal(depth(a), transpose_b || b.rank() == 1 ? b[-1] : b[-2], "the inner sizes {0} and {1} differ");
    const auto batch = [](const Shape<D>& x) FLOPWISE_INLINE_LAMBDA {
      return Shape<D>::generate(x.rank() < 2 ? 0 : x.rank() - 2,
                                [&](int axis) FLOPWISE_INLINE_LAMBDA { return x[axis]; });
    };
    Shape<D> sizes = detail::broadcast_shapes(check, batch(a), batch(b));
    if (a.rank() > 1) sizes.push_back(transpose_a ? a[-1] : a[-2]);
    if (b.rank() > 1) sizes.push_back(transpose_b ? b[-2] : b[-1]);
    return in[0].with(sizes);
  }

  // Each output element is one dot product.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    work.macs = N(out[0].elements()) * N(depth(in[0].shape));
  }
};

/// Options of `Linear`.
struct LinearOptions {
  bool bias = true;
};

/// A fully connected layer, from [..., inputs] to [..., units]: `Linear(1000)`. Its weight is [units, inputs].
template <class D = Dim>
struct Linear {
  using Forwards = Linear;
  static constexpr const char* name = "Linear";
  static constexpr bool pure = true;

  Size<D> units;
  LinearOptions options;

  FLOPWISE_INLINE constexpr explicit Linear(Size<D> count, LinearOptions chosen = {}) : units(count), options(chosen) {}

  // PyTorch's arguments, refused with the cure.
  template <class In, class Out, class Bias = LinearOptions>
  requires(!std::is_convertible_v<Out, LinearOptions>) constexpr Linear(In, Out, Bias = {}) : Linear(1) {
    static_assert(detail::never<Out>,
                  "layers take no input size: write Linear(units) or Linear(units, {.bias = false})");
  }

  template <class E>
  FLOPWISE_INLINE constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    if (!check.rank_at_least(in[0], 1)) return {};
    check.positive(E(units), "the number of units is {0}, but must be positive");
    return in[0].with(in[0].shape.with(-1, E(units)));
  }

  template <class E>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<E> in) const {
    own.param("weight", Shape<E>(E(units), in[0].shape[-1]));
    if (options.bias) own.bias("bias", Shape<E>(E(units)));
  }

  // Each output element is one dot product, plus its bias.
  template <class N, class E>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<E> in, Specs<E> out) const {
    work.macs = N(out[0].elements()) * N(in[0].shape[-1]);
    if (options.bias) work.adds = N(out[0].elements());
  }
};

template <class T>
Linear(T, LinearOptions = {}) -> Linear<DimOf<T>>;

}  // namespace flopwise
