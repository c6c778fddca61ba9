// Deformable convolution: a convolution whose taps are moved by offsets that are data.
#pragma once

#include "flopwise/ops/conv.hpp"
#include "flopwise/ops/sampling.hpp"

namespace flopwise {

/// Options of a deformable convolution with `Rank` spatial axes.
template <int Rank, class D = Dim>
struct DeformConvOptions {
  PerAxis<Rank> stride = 1;
  Padding<Rank> padding{};
  PerAxis<Rank> dilation = 1;
  Size<D> groups = 1;
  Size<D> offset_groups = 1;  ///< The input channels form so many groups, each with its own offsets and mask.
  bool bias = true;
};

/// A convolution that reads each tap by linear interpolation, at an offset from its usual place, with the channels
/// first. It has the weights of `Conv`. Write `call(DeformConv2D(64, 3), x, offsets)`. The offsets are batch x
/// (offset groups, taps, axes) x output sides. A third input is a mask of batch x (offset groups, taps) x output sides,
/// which each tap is multiplied by.
template <int Rank, class D = Dim>
struct DeformConv {
  using Forwards = DeformConv;
  static constexpr const char* name = detail::by_rank<Rank>("DeformConv1D", "DeformConv2D", "DeformConv3D");
  static constexpr Arity arity{2, 3};
  static constexpr int spatial_rank = Rank;

  Size<D> filters;
  PerAxis<Rank> kernel;
  DeformConvOptions<Rank, D> options;

  constexpr DeformConv(Size<D> count, PerAxis<Rank> size, DeformConvOptions<Rank, D> chosen = {})
      : filters(count), kernel(size), options(chosen) {}

  /// The convolution that this is when all offsets are zero.
  [[nodiscard]] constexpr Conv<Rank, D> plain() const {
    return {filters, kernel, {options.stride, options.padding, options.dilation, options.groups, options.bias}};
  }

  template <class E>
  constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    TensorSpec<E> y = plain().shape(check, in);
    if (!check.ok()) return y;
    E taps(options.offset_groups);
    check.positive(taps, "the number of offset groups is {0}, but must be positive");
    check.divisible(in[0].shape[1], taps, "{0} input channels are not divisible by {1} offset groups");
    for (int axis = 0; axis < Rank; ++axis) taps = check.product(taps, E(kernel[axis]));
    for (std::size_t i = 1; i < in.size() && check.rank(in[i], Rank + 2); ++i) {
      const Shape<E>& given = in[i].shape;
      check.equal(given[0], y.shape[0], "the batch sizes {0} and {1} differ");
      check.equal(given[1], i == 1 ? check.product(taps, E(Rank)) : taps,
                  i == 1 ? "the offsets have {0} channels but need {1}" : "the mask has {0} channels but needs {1}");
      for (int axis = 2; axis < Rank + 2; ++axis)
        check.equal(given[axis], y.shape[axis], "the offsets or the mask have a side of {0} where the output has {1}");
    }
    return y;
  }

  template <class E>
  constexpr void weights(auto& own, Specs<E> in) const {
    plain().weights(own, in);
  }

  // The taps are interpolated and masked, and then contracted as in any convolution.
  template <class N, class E>
  constexpr void cost(Work<N>& work, Specs<E> in, Specs<E> out) const {
    plain().cost(work, in, out);
    const N values = sampled_values<N>(in[0].shape, out[0].shape);
    locate(work, in[1].shape, out[0].shape);
    detail::Stencil{Interpolation::linear, Rank}.blend(work, values);
    if (in.size() > 2) work.multiplies += values;
  }

  /// The taps of all windows, on all input channels.
  template <class N, class E>
  [[nodiscard]] constexpr N sampled_values(const Shape<E>& x, const Shape<E>& y) const {
    return N(x.elements(0, 2)) * kernel.template product<N>() * N(y.elements(2, Rank + 2));
  }

  /// The work that the channels of an offset group share. Each offset is added to its tap's place, which gives the
  /// weights.
  template <class N, class E>
  constexpr void locate(Work<N>& work, const Shape<E>& offsets, const Shape<E>& y) const {
    const detail::Stencil stencil{Interpolation::linear, Rank};
    work.adds += N(offsets.elements());
    stencil.weigh_coordinates(work, N(offsets.elements()));
    stencil.weigh_neighbours(work, sampled_values<N>(Shape<E>(y[0], E(options.offset_groups)), y));
  }
};

/// `DeformConv` in 1D.
template <class D = Dim>
struct DeformConv1D : DeformConv<1, D> {
  using DeformConv<1, D>::DeformConv;
};
template <class T>
DeformConv1D(T, PerAxis<1>, DeformConvOptions<1, DimOf<T>> = {}) -> DeformConv1D<DimOf<T>>;

/// `DeformConv` in 2D.
template <class D = Dim>
struct DeformConv2D : DeformConv<2, D> {
  using DeformConv<2, D>::DeformConv;
};
template <class T>
DeformConv2D(T, PerAxis<2>, DeformConvOptions<2, DimOf<T>> = {}) -> DeformConv2D<DimOf<T>>;

/// `DeformConv` in 3D.
template <class D = Dim>
struct DeformConv3D : DeformConv<3, D> {
  using DeformConv<3, D>::DeformConv;
};
template <class T>
DeformConv3D(T, PerAxis<3>, DeformConvOptions<3, DimOf<T>> = {}) -> DeformConv3D<DimOf<T>>;

}  // namespace flopwise
