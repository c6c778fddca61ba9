// Kernels that copy out the patches under a window, and add them back.
#pragma once

#include <vector>

#include "flopwise/eigen/kernels/taps.hpp"
#include "flopwise/ops/patches.hpp"

namespace flopwise {
namespace detail {

template <int Rank>
Taps taps_on(const Shape<>& sides, const PerAxis<Rank>& size, const PatchOptions<Rank>& o) {
  std::vector<WindowAxis<Dim>> axes;
  axes.reserve(Rank);
  for (int i = 0; i < Rank; ++i) axes.push_back(place_windows(sides[i], patch_window(size, o, i)));
  return Taps(std::move(axes));
}

// Calls `visit(in the patches, in the image)` with the two offsets of each element of each patch. The image has its
// channels first, and an offset in it is negative on padding.
template <class Visit>
void for_each_patch_element(const Taps& taps, Dim batch, Dim channels, Layout layout, Visit visit) {
  const Dim windows = taps.windows(), size = taps.per_window(), pixels = taps.tapped_sides().elements();
  if (batch == 0 || channels == 0) return;
  for (Cursor at(Shape<>(batch, windows, size)); at; ++at) {
    const Dim pixel = taps.offset(at[1], at[2]);
    for (Dim channel = 0; channel < channels; ++channel) {
      const Dim plane = at[0] * channels + channel;
      visit(
          layout == Layout::channels_first ? (plane * size + at[2]) * windows + at[1] : at.flat() * channels + channel,
          pixel < 0 ? pixel : plane * pixels + pixel);
    }
  }
}

template <class S>
void unfold_patches(const Taps& taps, Layout layout, KernelCall<S>& call) {
  const NdArray<S> x = to_channels_first(call.input(), layout);
  const Dim depth = x.size(1) * taps.per_window();
  NdArray<S>& y = call.output(layout == Layout::channels_first ? Shape<>(x.size(0), depth, taps.windows())
                                                               : Shape<>(x.size(0), taps.windows(), depth));
  for_each_patch_element(taps, x.size(0), x.size(1), layout,
                         [&](Dim element, Dim pixel) { y[element] = pixel < 0 ? S(0) : x[pixel]; });
}

template <class S>
void fold_patches(const Taps& taps, Layout layout, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  NdArray<S> y(joined({x.size(0), x.size(channel_axis(layout, 3)) / taps.per_window()}, taps.tapped_sides()));
  S padding(0);
  for_each_patch_element(taps, y.size(0), y.size(1), layout,
                         [&](Dim element, Dim pixel) { (pixel < 0 ? padding : y[pixel]) += x[element]; });
  call.output(from_channels_first(y, layout));
}

}  // namespace detail

template <int Rank, class S>
void kernel(const Unfold<Rank>& op, KernelCall<S>& call) {
  const int first = spatial_axis(op.options.layout, 0);
  const Shape<> sides = detail::axes_between(call.input().shape(), first, first + Rank);
  detail::unfold_patches(detail::taps_on(sides, op.kernel, op.options), op.options.layout, call);
}

template <int Rank, class S>
void kernel(const Fold<Rank>& op, KernelCall<S>& call) {
  detail::fold_patches(detail::taps_on(op.sides, op.kernel, op.options), op.options.layout, call);
}

}  // namespace flopwise
