// Kernels of pools, at any rank.
#pragma once

#include "flopwise/eigen/kernels/taps.hpp"
#include "flopwise/ops/pooling.hpp"

namespace flopwise {
namespace detail {

// Pools one window in every channel of x into that position of y. A tap on padding is the neutral element.
template <class S>
void pool_window(Pooling kind, const std::vector<Dim>& offsets, Dim divisor, const NdArray<S>& x, NdArray<S>& y,
                 Dim window) {
  const Dim planes = x.size(0) * x.size(1);
  const auto from = x.matrix(planes, x.shape().elements(2, x.rank()));
  const auto to = y.matrix(planes, y.shape().elements(2, y.rank()));
  const S neutral = kind == Pooling::max ? -infinity<S> : S(0);
  for (Dim plane = 0; plane < planes; ++plane) {
    S result = neutral;
    for (const Dim offset : offsets) {
      const S value = offset < 0 ? neutral : from(plane, offset);
      result = kind == Pooling::max ? std::max(result, value) : result + value;
    }
    to(plane, window) = kind == Pooling::max ? result : result / static_cast<S>(divisor);
  }
}

template <class S>
NdArray<S> pool_sliding(Pooling kind, const NdArray<S>& x, const Taps& taps, bool count_padding) {
  NdArray<S> y(joined({x.size(0), x.size(1)}, taps.windowed_sides()));
  if (y.size() == 0) return y;
  const Lease scratch = taps.lease_offsets(1);
  for (Dim window = 0; window < taps.windows(); ++window) {
    const std::vector<Dim> offsets = taps.offsets(window, 1);
    Dim divisor = 0;
    for (const Dim offset : offsets) divisor += offset >= 0 || (count_padding && offset == Taps::on_padding) ? 1 : 0;
    pool_window(kind, offsets, divisor, x, y, window);
  }
  return y;
}

template <class S>
NdArray<S> pool_adaptive(Pooling kind, const NdArray<S>& x, const Shape<>& sides) {
  const Shape<> input = axes_between(x.shape(), 2, x.rank());
  NdArray<S> y(joined({x.size(0), x.size(1)}, sides));
  for (Cursor window(sides); window && y.size() > 0; ++window) {
    const auto start = [&](int axis) { return window[axis] * input[axis] / sides[axis]; };
    const auto length = [&](int axis) { return ceil_div((window[axis] + 1) * input[axis], sides[axis]) - start(axis); };
    std::vector<Dim> offsets;
    for (Cursor tap(Shape<>::generate(sides.rank(), length)); tap; ++tap)
      offsets.push_back(offset_in(input, [&](int axis) { return start(axis) + tap[axis]; }));
    pool_window(kind, offsets, std::ssize(offsets), x, y, window.flat());
  }
  return y;
}

}  // namespace detail

template <int Rank, class S>
void kernel(const Pool<Rank>& op, KernelCall<S>& call) {
  const PoolOptions<Rank>& o = op.options;
  const NdArray<S> x = detail::to_channels_first(call.input(), o.layout);
  const PerAxis<Rank>& stride = o.stride.given ? o.stride.steps : op.kernel;
  std::vector<WindowAxis<Dim>> axes;
  for (int i = 0; i < Rank; ++i)
    axes.push_back(detail::place_windows(
        x.size(2 + i),
        {op.kernel[i], stride[i], o.dilation[i], o.padding.rule, o.padding.before[i], o.padding.after[i]},
        o.ceil_mode));
  call.output(
      detail::from_channels_first(detail::pool_sliding(op.kind, x, detail::Taps(axes), o.count_include_pad), o.layout));
}

template <int Rank, class S>
void kernel(const AdaptivePool<Rank>& op, KernelCall<S>& call) {
  const NdArray<S> x = detail::to_channels_first(call.input(), op.options.layout);
  call.output(
      detail::from_channels_first(detail::pool_adaptive(op.kind, x, Shape<>(op.size.values)), op.options.layout));
}

template <class S>
void kernel(const GlobalPool& op, KernelCall<S>& call) {
  const NdArray<S> x = detail::to_channels_first(call.input(), op.options.layout);
  const NdArray<S> y = detail::pool_adaptive(op.kind, x, Shape<>::generate(x.rank() - 2, [](int) { return Dim{1}; }));
  call.output(op.options.keep_dims ? detail::from_channels_first(y, op.options.layout)
                                   : y.view(Shape<>(x.size(0), x.size(1))));
}

}  // namespace flopwise
