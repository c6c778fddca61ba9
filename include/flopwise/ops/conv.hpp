// Convolution: plain, grouped, depthwise and transposed, with one rule for every rank.
#pragma once

#include "flopwise/ops/input_sizes.hpp"
#include "flopwise/ops/window.hpp"

namespace flopwise {

/// Options of a convolution with `Rank` spatial axes.
template <int Rank, class D = Dim>
struct ConvOptions {
  PerAxis<Rank> stride = 1;
  Padding<Rank> padding{};
  PerAxis<Rank> dilation = 1;  ///< The distance between taps.
  Size<D> groups = 1;          ///< It must divide the channels and the filters.
  bool bias = true;
  Layout layout = Layout::channels_first;
};

/// Options of a transposed convolution. Its padding crops the output; with `same`, each side becomes `side * stride`.
template <int Rank, class D = Dim>
struct ConvTransposeOptions {
  PerAxis<Rank> stride = 1;
  Padding<Rank> padding{};
  PerAxis<Rank> output_padding = 0;  ///< Added at the end. It must be below the stride or the dilation.
  PerAxis<Rank> dilation = 1;
  Size<D> groups = 1;
  bool bias = true;
  Layout layout = Layout::channels_first;
};

/// Options of a depthwise convolution, which has `multiplier` filters for each input channel.
template <int Rank>
struct DepthwiseOptions {
  PerAxis<Rank> stride = 1;
  Padding<Rank> padding{};
  PerAxis<Rank> dilation = 1;
  Size<Dim> multiplier = 1;
  bool bias = true;
  Layout layout = Layout::channels_first;
};

/// How a convolution's channels connect: each group's filters see that group's input channels.
template <class D>
struct ConvChannels {
  D groups;
  D inputs_per_group;
  D filters_per_group;
  D filters;
};

namespace detail {

// The rules of all convolutions. `Self` has `kernel`, `options`, `channels(check, x)` and `window(check, x, axis)`.
template <class Self, int Rank, bool Transposed>
struct ConvRules {
  static constexpr bool pure = true;
  static constexpr int spatial_rank = Rank;
  static constexpr bool transposed = Transposed;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.rank(in[0], Rank + 2)) return Shape<D>::placeholder(Rank + 2);
    const D filters = self().channels(check, in[0]).filters;
    if (!check.ok()) return Shape<D>::placeholder(Rank + 2);
    auto sides = window_outputs<Rank>(self(), check, in[0]);
    if (!check.ok()) return Shape<D>::placeholder(Rank + 2);
    return image_like(in[0], self().options.layout, filters, sides);
  }

  // PyTorch's layouts: filters x inputs per group x window, or transposed, inputs x filters per group x window.
  template <class D>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<D> in) const {
    ConvChannels<D> c = connections(in[0]);
    const D first = Transposed ? channels_of(in[0], self().options.layout) : c.filters;
    const D second = Transposed ? c.filters_per_group : c.inputs_per_group;
    own.param("weight", filter_shape(first, second, std::make_index_sequence<static_cast<std::size_t>(Rank)>{}));
    if (self().options.bias) own.bias("bias", Shape<D>(c.filters));
  }

  // Each output element is a dot product over its window and its group's channels, taps on padding included.
  // Transposed, each input element is instead spread over a window and its group's filters.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    ConvChannels<D> c = connections(in[0]);
    N taps = self().kernel.template product<N>();
    if constexpr (Transposed)
      work.macs = N(in[0].elements()) * N(c.filters_per_group) * taps;
    else
      work.macs = N(out[0].elements()) * N(c.inputs_per_group) * taps;
    if (self().options.bias) work.adds = N(out[0].elements());
  }

  /// The groups and filters on an input that the op accepts.
  template <class D>
  [[nodiscard]] FLOPWISE_INLINE constexpr ConvChannels<D> connections(const TensorSpec<D>& x) const {
    Checker<D> unheard;
    return self().channels(unheard, x);
  }

  template <class D>
  FLOPWISE_INLINE constexpr WindowAxis<D> window(Checker<D>& check, const TensorSpec<D>& x, int axis) const {
    const auto& o = self().options;
    Window along{self().kernel[axis], o.stride[axis],         o.dilation[axis],
                 o.padding.rule,      o.padding.before[axis], o.padding.after[axis]};
    const D input = x.shape[spatial_axis(o.layout, axis)];
    if constexpr (Transposed)
      return spread_out(check, input, along, o.output_padding[axis]);
    else
      return slide(check, input, along, false);
  }

  template <class D>
  FLOPWISE_INLINE constexpr ConvChannels<D> channels(Checker<D>& check, const TensorSpec<D>& x) const {
    const D inputs = channels_of(x, self().options.layout);
    if constexpr (requires(const Self& op) { op.options.multiplier; }) {
      const D each(self().options.multiplier);
      check.positive(each, "the channel multiplier is {0}, but must be positive");
      return {inputs, D(1), each, check.product(inputs, each)};
    } else {
      const D filters(self().filters);
      const D groups(self().options.groups);
      check.positive(filters, "the number of filters is {0}, but must be positive");
      check.positive(groups, "the number of groups is {0}, but must be positive");
      check.divisible(inputs, groups, "{0} input channels are not divisible by {1} groups");
      check.divisible(filters, groups, "{0} filters are not divisible by {1} groups");
      return {groups, floor_div(inputs, groups), floor_div(filters, groups), filters};
    }
  }

 private:
  [[nodiscard]] FLOPWISE_INLINE constexpr const Self& self() const { return static_cast<const Self&>(*this); }

  template <class D, std::size_t... Axis>
  [[nodiscard]] FLOPWISE_INLINE constexpr Shape<D> filter_shape(const D& first, const D& second,
                                                                std::index_sequence<Axis...> /*axes*/) const {
    return Shape<D>(first, second, self().kernel.values[Axis]...);
  }
};

}  // namespace detail

/// A convolution with `filters` output channels, on a batch with `Rank` spatial axes. Write `Conv2D(64, 3)`, or
/// `Conv2D(64, {3, 1}, {.stride = 2})`.
///
/// Each side of the output is `(side + padding - window) / stride + 1`, rounded down, with the padding of both ends and
/// the dilated window. The weight is [filters, channels / groups, kernel...], and the bias has one element for each
/// filter.
template <int Rank, class D = Dim>
struct Conv : detail::ConvRules<Conv<Rank, D>, Rank, false> {
  using Forwards = Conv;
  static constexpr const char* name = detail::by_rank<Rank>("Conv1D", "Conv2D", "Conv3D");

  Size<D> filters;
  PerAxis<Rank> kernel;
  ConvOptions<Rank, D> options;

  FLOPWISE_INLINE constexpr Conv(Size<D> count, PerAxis<Rank> size, ConvOptions<Rank, D> chosen = {})
      : filters(count), kernel(size), options(chosen) {}

  // PyTorch's arguments, refused with the cure.
  template <class In, class Out, detail::Integer Kernel, class Next = ConvOptions<Rank>, class... Rest>
  constexpr Conv(In, Out, Kernel, Next = {}, Rest...) : Conv(1, 1) {
    static_assert(detail::never<Kernel>,
                  "layers take no input size: give filters and kernel, as in Conv2D(16, 3, {.stride = 2})");
  }
};

/// A transposed convolution. Write `ConvTranspose2D(64, 2, {.stride = 2})`.
///
/// Each side of the output is `(side - 1) * stride + window + output_padding - padding`, with the padding of both ends
/// and the dilated window. The weight is [channels, filters / groups, kernel...].
template <int Rank, class D = Dim>
struct ConvTranspose : detail::ConvRules<ConvTranspose<Rank, D>, Rank, true> {
  using Forwards = ConvTranspose;
  static constexpr const char* name = detail::by_rank<Rank>("ConvTranspose1D", "ConvTranspose2D", "ConvTranspose3D");

  Size<D> filters;
  PerAxis<Rank> kernel;
  ConvTransposeOptions<Rank, D> options;

  FLOPWISE_INLINE constexpr ConvTranspose(Size<D> count, PerAxis<Rank> size, ConvTransposeOptions<Rank, D> chosen = {})
      : filters(count), kernel(size), options(chosen) {}

  // PyTorch's arguments, refused with the cure.
  template <class In, class Out, detail::Integer Kernel, class Next = ConvTransposeOptions<Rank>, class... Rest>
  constexpr ConvTranspose(In, Out, Kernel, Next = {}, Rest...) : ConvTranspose(1, 1) {
    static_assert(detail::never<Kernel>,
                  "layers take no input size: give filters and kernel, as in ConvTranspose2D(16, 3, {.stride = 2})");
  }
};

/// A convolution with one group for each input channel, however many there are. Write `DepthwiseConv2D(3)`. It gives
/// `channels * multiplier` channels, with the sides that `Conv` gives. The weight is
/// [channels * multiplier, 1, kernel...].
template <int Rank>
struct DepthwiseConv : detail::ConvRules<DepthwiseConv<Rank>, Rank, false> {
  using Forwards = DepthwiseConv;
  static constexpr const char* name = detail::by_rank<Rank>("DepthwiseConv1D", "DepthwiseConv2D", "DepthwiseConv3D");

  PerAxis<Rank> kernel;
  DepthwiseOptions<Rank> options;

  FLOPWISE_INLINE constexpr explicit DepthwiseConv(PerAxis<Rank> size, DepthwiseOptions<Rank> chosen = {})
      : kernel(size), options(chosen) {}
};

using DepthwiseConv1D = DepthwiseConv<1>;  ///< See `DepthwiseConv`.
using DepthwiseConv2D = DepthwiseConv<2>;  ///< See `DepthwiseConv`.
using DepthwiseConv3D = DepthwiseConv<3>;  ///< See `DepthwiseConv`.

// These are classes, not aliases, because Clang 14 deduces no template arguments through an alias. The second guide
// of each leads PyTorch's arguments to the constructor that refuses them.

/// `Conv` in 1D.
template <class D = Dim>
struct Conv1D : Conv<1, D> {
  using Conv<1, D>::Conv;
};
template <class T>
Conv1D(T, PerAxis<1>, ConvOptions<1, DimOf<T>> = {}) -> Conv1D<DimOf<T>>;
template <class In, class Out, detail::Integer Kernel, class Next = ConvOptions<1>, class... Rest>
Conv1D(In, Out, Kernel, Next = {}, Rest...) -> Conv1D<>;

/// `Conv` in 2D.
template <class D = Dim>
struct Conv2D : Conv<2, D> {
  using Conv<2, D>::Conv;
};
template <class T>
Conv2D(T, PerAxis<2>, ConvOptions<2, DimOf<T>> = {}) -> Conv2D<DimOf<T>>;
template <class In, class Out, detail::Integer Kernel, class Next = ConvOptions<2>, class... Rest>
Conv2D(In, Out, Kernel, Next = {}, Rest...) -> Conv2D<>;

/// `Conv` in 3D.
template <class D = Dim>
struct Conv3D : Conv<3, D> {
  using Conv<3, D>::Conv;
};
template <class T>
Conv3D(T, PerAxis<3>, ConvOptions<3, DimOf<T>> = {}) -> Conv3D<DimOf<T>>;
template <class In, class Out, detail::Integer Kernel, class Next = ConvOptions<3>, class... Rest>
Conv3D(In, Out, Kernel, Next = {}, Rest...) -> Conv3D<>;

/// `ConvTranspose` in 1D.
template <class D = Dim>
struct ConvTranspose1D : ConvTranspose<1, D> {
  using ConvTranspose<1, D>::ConvTranspose;
};
template <class T>
ConvTranspose1D(T, PerAxis<1>, ConvTransposeOptions<1, DimOf<T>> = {}) -> ConvTranspose1D<DimOf<T>>;
template <class In, class Out, detail::Integer Kernel, class Next = ConvTransposeOptions<1>, class... Rest>
ConvTranspose1D(In, Out, Kernel, Next = {}, Rest...) -> ConvTranspose1D<>;

/// `ConvTranspose` in 2D.
template <class D = Dim>
struct ConvTranspose2D : ConvTranspose<2, D> {
  using ConvTranspose<2, D>::ConvTranspose;
};
template <class T>
ConvTranspose2D(T, PerAxis<2>, ConvTransposeOptions<2, DimOf<T>> = {}) -> ConvTranspose2D<DimOf<T>>;
template <class In, class Out, detail::Integer Kernel, class Next = ConvTransposeOptions<2>, class... Rest>
ConvTranspose2D(In, Out, Kernel, Next = {}, Rest...) -> ConvTranspose2D<>;

/// `ConvTranspose` in 3D.
template <class D = Dim>
struct ConvTranspose3D : ConvTranspose<3, D> {
  using ConvTranspose<3, D>::ConvTranspose;
};
template <class T>
ConvTranspose3D(T, PerAxis<3>, ConvTransposeOptions<3, DimOf<T>> = {}) -> ConvTranspose3D<DimOf<T>>;
template <class In, class Out, detail::Integer Kernel, class Next = ConvTransposeOptions<3>, class... Rest>
ConvTranspose3D(In, Out, Kernel, Next = {}, Rest...) -> ConvTranspose3D<>;

}  // namespace flopwise
