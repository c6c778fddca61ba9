// Kernels of convolutions, at any rank.
#pragma once

#include "flopwise/eigen/kernels/taps.hpp"
#include "flopwise/ops/conv.hpp"

namespace flopwise {
namespace detail {

// Each group's filters times its patches, which are the inputs under each window, zero on padding.
template <class S>
NdArray<S> convolve(const NdArray<S>& x, const NdArray<S>& weight, Dim groups, const Taps& taps) {
  constexpr Dim tile = 64;  // windows at a time, which bounds the memory for patches
  NdArray<S> y(joined({x.size(0), weight.size(0)}, taps.windowed_sides()));
  if (y.size() == 0) return y;
  const Dim filters = weight.size(0) / groups;
  const Dim channels = weight.size(1);
  const Dim size = taps.per_window();
  const Lease scratch = taps.lease_offsets(minimum(tile, taps.windows()));
  NdArray<S> patches(Shape<>(minimum(tile, taps.windows()), channels, size));
  for (Dim first = 0; first < taps.windows(); first += tile) {
    const Dim count = minimum(tile, taps.windows() - first);
    const std::vector<Dim> offsets = taps.offsets(first, count);
    for (Dim part = 0; part < x.size(0) * groups; ++part) {
      const auto image = x.matrix(channels, taps.tapped_sides().elements(), part);
      S* patch = patches.data();
      for (const Dim* window = offsets.data(); window != offsets.data() + count * size; window += size)
        for (Dim channel = 0; channel < channels; ++channel)
          for (Dim tap = 0; tap < size; ++tap) *patch++ = window[tap] < 0 ? S(0) : image(channel, window[tap]);
      contract(y.matrix(filters, taps.windows(), part).block(0, first, filters, count),
               weight.matrix(filters, channels * size, part % groups),
               patches.matrix(count, channels * size).transposed());
    }
  }
  return y;
}

// One tap of all windows falls on distinct outputs. Those are taken out, added to, and put back unless cropped.
template <class S>
NdArray<S> convolve_transposed(const NdArray<S>& x, const NdArray<S>& weight, Dim groups, const Taps& taps) {
  const Dim channels = weight.size(0) / groups;
  const Dim filters = weight.size(1);
  const Dim size = taps.per_window();
  NdArray<S> y(joined({x.size(0), filters * groups}, taps.tapped_sides()));
  if (x.size() == 0) return y;
  NdArray<S> scratch(Shape<>(filters, taps.windows()));
  const MatrixView<S> sums = scratch.matrix(filters, taps.windows());
  for (Dim part = 0; part < x.size(0) * groups; ++part) {
    const MatrixView<S> image = y.matrix(filters, taps.tapped_sides().elements(), part);
    for (Dim tap = 0; tap < size; ++tap) {
      const auto for_each_uncropped = [&](const auto& visit) {
        for (Dim window = 0; window < taps.windows(); ++window)
          if (const Dim at = taps.offset(window, tap); at >= 0)
            for (Dim filter = 0; filter < filters; ++filter) visit(sums(filter, window), image(filter, at));
      };
      const S* group = weight.matrix(channels, filters * size, part % groups).data;
      for_each_uncropped([](S& sum, const S& output) { sum = output; });
      contract(sums, {group + tap, filters, channels, size, filters * size}, x.matrix(channels, taps.windows(), part));
      for_each_uncropped([](const S& sum, S& output) { output = sum; });
    }
  }
  return y;
}

// A convolution's options without its rank.
struct ConvPlan {
  std::vector<WindowAxis<Dim>> axes{};
  Layout layout{};
  bool transposed = false;
};

template <class T>
ConvPlan plan_of(const T& op, const Shape<>& input) {
  const auto& o = op.options;
  ConvPlan plan{{}, o.layout, T::transposed};
  for (int i = 0; i < T::spatial_rank; ++i) {
    const Window window{op.kernel[i],   o.stride[i],         o.dilation[i],
                        o.padding.rule, o.padding.before[i], o.padding.after[i]};
    const Dim side = input[spatial_axis(o.layout, i)];
    if constexpr (T::transposed)
      plan.axes.push_back(spread_windows(side, window, o.output_padding[i]));
    else
      plan.axes.push_back(place_windows(side, window));
  }
  return plan;
}

template <class S>
void run_convolution(const ConvPlan& plan, Dim groups, KernelCall<S>& call) {
  const NdArray<S> x = to_channels_first(call.input(), plan.layout);
  const NdArray<S>& weight = call.weight("weight");
  const Taps taps(plan.axes, plan.transposed);
  NdArray<S> y = plan.transposed ? convolve_transposed(x, weight, groups, taps) : convolve(x, weight, groups, taps);
  if (NdArray<S>* bias = call.find_weight("bias"))
    for (Dim position = 0; position < y.lines(1); ++position) y.line(1, position) += bias->array();
  call.output(from_channels_first(y, plan.layout));
}

}  // namespace detail

template <int Rank, class S>
void kernel(const Conv<Rank>& op, KernelCall<S>& call) {
  detail::run_convolution(detail::plan_of(op, call.input().shape()), op.options.groups, call);
}

template <int Rank, class S>
void kernel(const ConvTranspose<Rank>& op, KernelCall<S>& call) {
  detail::run_convolution(detail::plan_of(op, call.input().shape()), op.options.groups, call);
}

template <int Rank, class S>
void kernel(const DepthwiseConv<Rank>& op, KernelCall<S>& call) {
  const Dim channels = call.input().size(channel_axis(op.options.layout, Rank + 2));
  detail::run_convolution(detail::plan_of(op, call.input().shape()), channels, call);
}

}  // namespace flopwise
