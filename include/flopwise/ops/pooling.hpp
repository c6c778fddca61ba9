// Max and average pooling: sliding, adaptive and global.
//
// A reduction over n elements is n operations from its neutral element, as a dot product of length k is k MACs.
#pragma once

#include <cstdint>

#include "flopwise/ops/window.hpp"

namespace flopwise {

/// What a pool computes.
enum class Pooling : std::uint8_t { max, average };

/// A pool's stride: by default its window.
template <int Rank>
struct PoolStride {
  PerAxis<Rank> steps{};
  bool given = false;

  constexpr PoolStride() = default;
  template <detail::Integer... Ts>
  requires(sizeof...(Ts) == 1 || sizeof...(Ts) == Rank) FLOPWISE_INLINE constexpr PoolStride(Ts... each)
      : steps(each...), given(true) {}
  FLOPWISE_INLINE constexpr PoolStride(const PerAxis<Rank>& each) : steps(each), given(true) {}
};

/// Options of a sliding pool.
template <int Rank>
struct PoolOptions {
  PoolStride<Rank> stride{};  ///< By default it is the kernel.
  Padding<Rank> padding{};
  PerAxis<Rank> dilation = 1;
  bool ceil_mode = false;         ///< Keeps a last, partial window.
  bool count_include_pad = true;  ///< Whether an average divides by padded taps too. The count is the same.
  Layout layout = Layout::channels_first;
};

namespace detail {

template <class N>
FLOPWISE_INLINE constexpr void pool_work(Work<N>& work, Pooling kind, const N& taps, const N& outputs) {
  if (kind == Pooling::max) {
    work.compares = taps;
  } else {
    work.adds = taps;
    work.divides = outputs;
  }
}

}  // namespace detail

/// A sliding pool. Write `MaxPool2D(2)` or `AvgPool2D(3, {.stride = 2})`. It keeps the channels, and gives the sides
/// that `Conv` gives.
template <int Rank>
struct Pool {
  using Forwards = Pool;
  static constexpr bool pure = true;
  static constexpr int spatial_rank = Rank;

  Pooling kind;
  PerAxis<Rank> kernel;
  PoolOptions<Rank> options{};

  [[nodiscard]] constexpr const char* name() const {
    return kind == Pooling::max ? detail::by_rank<Rank>("MaxPool1D", "MaxPool2D", "MaxPool3D")
                                : detail::by_rank<Rank>("AvgPool1D", "AvgPool2D", "AvgPool3D");
  }

  template <class D>
  FLOPWISE_INLINE constexpr WindowAxis<D> window(Checker<D>& check, const TensorSpec<D>& x, int axis) const {
    const auto& o = options;
    const Dim stride = o.stride.given ? o.stride.steps[axis] : kernel[axis];
    return detail::slide(
        check, x.shape[spatial_axis(o.layout, axis)],
        {kernel[axis], stride, o.dilation[axis], o.padding.rule, o.padding.before[axis], o.padding.after[axis]},
        o.ceil_mode);
  }

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.rank(in[0], Rank + 2)) return Shape<D>::placeholder(Rank + 2);
    return detail::image_like(in[0], options.layout, detail::channels_of(in[0], options.layout),
                              detail::window_outputs<Rank>(*this, check, in[0]));
  }

  // One compare or add for each tap, those on padding included, and one divide for each average.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> /*in*/, Specs<D> out) const {
    N outputs(out[0].elements());
    detail::pool_work(work, kind, outputs * kernel.template product<N>(), outputs);
  }
};

/// Options of adaptive and global pools.
struct AdaptivePoolOptions {
  Layout layout = Layout::channels_first;
};

/// A pool to a fixed output size. Output `i` of `m` covers the inputs from `floor(i n / m)` to `ceil((i + 1) n / m)`.
/// Write `AdaptiveAvgPool2D(7)`.
template <int Rank>
struct AdaptivePool {
  using Forwards = AdaptivePool;
  static constexpr bool pure = true;
  static constexpr int spatial_rank = Rank;

  Pooling kind;
  PerAxis<Rank> size;
  AdaptivePoolOptions options{};

  [[nodiscard]] constexpr const char* name() const {
    return kind == Pooling::max ? detail::by_rank<Rank>("AdaptiveMaxPool1D", "AdaptiveMaxPool2D", "AdaptiveMaxPool3D")
                                : detail::by_rank<Rank>("AdaptiveAvgPool1D", "AdaptiveAvgPool2D", "AdaptiveAvgPool3D");
  }

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.rank(in[0], Rank + 2)) return Shape<D>::placeholder(Rank + 2);
    std::array<D, static_cast<std::size_t>(Rank)> sides{};
    for (int axis = 0; axis < Rank; ++axis) {
      check.that(size[axis] > 0, "the output size is {0}, but must be positive", size[axis]);
      check.positive(in[0].shape[spatial_axis(options.layout, axis)], "an axis of size {0} cannot be pooled");
      sides[static_cast<std::size_t>(axis)] = D(size[axis]);
    }
    return detail::image_like(in[0], options.layout, detail::channels_of(in[0], options.layout), sides);
  }

  // Along an axis, two windows overlap by one wherever their border is not whole: n + m - gcd(n, m) taps in all.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    N taps = N(in[0].shape[0]) * N(detail::channels_of(in[0], options.layout));
    for (int axis = 0; axis < Rank; ++axis) {
      const D side = in[0].shape[spatial_axis(options.layout, axis)];
      taps = taps * (N(side) + N(size[axis]) - N(common_divisor(side, size[axis])));
    }
    detail::pool_work(work, kind, taps, N(out[0].elements()));
  }
};

/// Options of a global pool.
struct GlobalPoolOptions {
  bool keep_dims = true;  ///< Keeps the spatial axes, at size 1. If false, the result is [batch, channels].
  Layout layout = Layout::channels_first;
};

/// A pool over all spatial axes, however many. Write `GlobalMaxPool{}` or `GlobalAvgPool({.keep_dims = false})`.
struct GlobalPool {
  using Forwards = GlobalPool;
  static constexpr bool pure = true;

  Pooling kind;
  GlobalPoolOptions options{};

  [[nodiscard]] constexpr const char* name() const { return kind == Pooling::max ? "GlobalMaxPool" : "GlobalAvgPool"; }

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const TensorSpec<D>& x = in[0];
    if (!check.rank_at_least(x, 3)) return {};
    const int first = spatial_axis(options.layout, 0);
    check.positive(x.shape.elements(first, first + x.rank() - 2), "an area of size {0} cannot be pooled");
    const D channels = detail::channels_of(x, options.layout);
    if (!options.keep_dims) return x.with(Shape<D>(x.shape[0], channels));
    const int kept = channel_axis(options.layout, x.rank());
    return x.with(Shape<D>::generate(x.rank(), [&](int axis) FLOPWISE_INLINE_LAMBDA {
      return axis == 0 ? x.shape[0] : axis == kept ? channels : D(1);
    }));
  }

  // One compare or add for each input element, and one divide for each average.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    detail::pool_work(work, kind, N(in[0].elements()), N(out[0].elements()));
  }
};

namespace detail {

// A pool whose kind is part of its type.
template <Pooling Kind, class Base, int Rank, class Options>
struct PoolOfKind : Base {
  FLOPWISE_INLINE constexpr explicit PoolOfKind(PerAxis<Rank> sizes, Options chosen = {}) : Base{Kind, sizes, chosen} {}
};
template <Pooling Kind, int Rank>
using SlidingPoolOfKind = PoolOfKind<Kind, Pool<Rank>, Rank, PoolOptions<Rank>>;
template <Pooling Kind, int Rank>
using AdaptivePoolOfKind = PoolOfKind<Kind, AdaptivePool<Rank>, Rank, AdaptivePoolOptions>;

template <Pooling Kind>
struct GlobalPoolOfKind : GlobalPool {
  FLOPWISE_INLINE constexpr GlobalPoolOfKind() : GlobalPool{Kind} {}
  FLOPWISE_INLINE constexpr explicit GlobalPoolOfKind(const GlobalPoolOptions& chosen) : GlobalPool{Kind, chosen} {}
};

}  // namespace detail

/// These take the kernel, and then `PoolOptions`. See `Pool`.
///@{
using MaxPool1D = detail::SlidingPoolOfKind<Pooling::max, 1>;
using MaxPool2D = detail::SlidingPoolOfKind<Pooling::max, 2>;
using MaxPool3D = detail::SlidingPoolOfKind<Pooling::max, 3>;
using AvgPool1D = detail::SlidingPoolOfKind<Pooling::average, 1>;
using AvgPool2D = detail::SlidingPoolOfKind<Pooling::average, 2>;
using AvgPool3D = detail::SlidingPoolOfKind<Pooling::average, 3>;
///@}

/// These take the sides of the output, and then `AdaptivePoolOptions`. See `AdaptivePool`.
///@{
using AdaptiveMaxPool1D = detail::AdaptivePoolOfKind<Pooling::max, 1>;
using AdaptiveMaxPool2D = detail::AdaptivePoolOfKind<Pooling::max, 2>;
using AdaptiveMaxPool3D = detail::AdaptivePoolOfKind<Pooling::max, 3>;
using AdaptiveAvgPool1D = detail::AdaptivePoolOfKind<Pooling::average, 1>;
using AdaptiveAvgPool2D = detail::AdaptivePoolOfKind<Pooling::average, 2>;
using AdaptiveAvgPool3D = detail::AdaptivePoolOfKind<Pooling::average, 3>;
///@}

using GlobalMaxPool = detail::GlobalPoolOfKind<Pooling::max>;      ///< See `GlobalPool`.
using GlobalAvgPool = detail::GlobalPoolOfKind<Pooling::average>;  ///< See `GlobalPool`.

}  // namespace flopwise
