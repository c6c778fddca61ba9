// The patches under a sliding window, as the columns of a matrix.
#pragma once

#include "flopwise/ops/axes.hpp"
#include "flopwise/ops/window.hpp"

namespace flopwise {

/// Options of `Unfold` and `Fold`.
template <int Rank>
struct PatchOptions {
  PerAxis<Rank> stride = 1;
  Padding<Rank> padding{};
  PerAxis<Rank> dilation = 1;
  /// The patches are batch x (channels, taps) x windows, or with the channels last, batch x windows x (taps, channels).
  Layout layout = Layout::channels_first;
};

namespace detail {

template <int Rank>
constexpr Window patch_window(const PerAxis<Rank>& kernel, const PatchOptions<Rank>& o, int axis) {
  return {kernel[axis],   o.stride[axis],         o.dilation[axis],
          o.padding.rule, o.padding.before[axis], o.padding.after[axis]};
}

template <class D>
struct PatchCounts {
  D taps, windows;
};

// The windows on an image whose spatial axis i has the size `side_of(i)`.
template <int Rank, class D, class SideOf>
constexpr PatchCounts<D> count_patches(Checker<D>& check, const PerAxis<Rank>& kernel, const PatchOptions<Rank>& o,
                                       SideOf side_of) {
  PatchCounts<D> counts{D(1), D(1)};
  for (int i = 0; i < Rank && check.ok(); ++i) {
    const D along = slide(check, D(side_of(i)), patch_window(kernel, o, i), false).output;
    counts.windows = check.product(counts.windows, along);
    counts.taps = check.product(counts.taps, D(kernel[i]));
  }
  return counts;
}

}  // namespace detail

/// Copies out the patch under each window, with zeros on padding: `Unfold(3)` on images, and `Unfold<1>(3)` or
/// `Unfold<3>(3)` with other numbers of spatial axes.
template <int Rank = 2>
struct Unfold : detail::NoArithmetic {
  static constexpr const char* name = "Unfold";
  static_assert(Rank >= 1 && Rank <= 3, "spatial ops have 1 to 3 spatial axes");

  PerAxis<Rank> kernel;
  PatchOptions<Rank> options;

  constexpr explicit Unfold(PerAxis<Rank> size, PatchOptions<Rank> chosen = {}) : kernel(size), options(chosen) {}

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.rank(in[0], Rank + 2)) return {};
    const auto side_of = [&](int axis) { return in[0].shape[spatial_axis(options.layout, axis)]; };
    const auto [taps, windows] = detail::count_patches(check, kernel, options, side_of);
    const D depth = check.product(detail::channels_of(in[0], options.layout), taps);
    return detail::image_like(in[0], options.layout, depth, std::array<D, 1>{windows});
  }

  /// For `window_of`.
  template <class D>
  constexpr WindowAxis<D> window(Checker<D>& check, const TensorSpec<D>& x, int axis) const {
    const D side = x.shape[spatial_axis(options.layout, axis)];
    return detail::slide(check, side, detail::patch_window(kernel, options, axis), false);
  }
};

Unfold(PerAxis<2>, PatchOptions<2> = {})->Unfold<2>;

/// Adds the patches that `Unfold` gives into an image with these sides: `Fold(Shape{32, 32}, 3)`, and
/// `Fold<1>(Shape{32}, 3)` or `Fold<3>` with other numbers of spatial axes. Patches that overlap add up.
template <int Rank = 2, class D = Dim>
struct Fold {
  static constexpr const char* name = "Fold";
  static_assert(Rank >= 1 && Rank <= 3, "spatial ops have 1 to 3 spatial axes");

  Shape<D> sides;
  PerAxis<Rank> kernel;
  PatchOptions<Rank> options;

  constexpr Fold(const Shape<D>& image, PerAxis<Rank> size, PatchOptions<Rank> chosen = {})
      : sides(image), kernel(size), options(chosen) {}

  template <class E>
  constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    const Shape<E> image = detail::converted<E>(sides);
    if (!check.that(image.rank() == Rank, "{0} sides are given for {1} spatial axes", image.rank(), Rank) ||
        !check.possible(image) || !check.rank(in[0], 3))
      return {};
    const auto [taps, windows] = detail::count_patches(check, kernel, options, [&](int axis) { return image[axis]; });
    if (!check.ok()) return {};
    const E depth = detail::channels_of(in[0], options.layout);
    check.divisible(depth, taps, "a patch of {0} elements is not divisible by the {1} taps of the window");
    check.equal(in[0].shape[spatial_axis(options.layout, 0)], windows,
                "there are {0} patches, but the image has {1} windows");
    std::array<E, static_cast<std::size_t>(Rank)> each{};
    for (std::size_t axis = 0; axis < each.size(); ++axis) each[axis] = image[axis];
    return detail::image_like(in[0], options.layout, E(floor_div(depth, taps)), each);
  }

  // Each element of each patch is added once, even if it falls on padding.
  template <class N, class E>
  constexpr void cost(Work<N>& work, Specs<E> in, Specs<E> /*out*/) const {
    work.adds = N(in[0].elements());
  }
};

template <class D>
Fold(Shape<D>, PerAxis<2>, PatchOptions<2> = {}) -> Fold<2, D>;

}  // namespace flopwise
