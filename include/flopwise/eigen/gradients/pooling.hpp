// Gradients of pools, at any rank.
#pragma once

#include <type_traits>
#include <vector>

#include "flopwise/eigen/gradients/call.hpp"
#include "flopwise/eigen/kernels/pooling.hpp"

namespace flopwise::detail {

// The windows on one channel, in the order of the outputs. A tap that is not on the input has a negative offset.
struct PoolWindows {
  struct Window {
    std::vector<Dim> offsets{};
    Dim divisor = 0;
  };
  Layout layout;
  std::vector<Window> windows{};
};

template <int Rank>
PoolWindows windows_of(const Pool<Rank>& op, const Shape<>& x) {
  const PoolOptions<Rank>& o = op.options;
  const PerAxis<Rank>& stride = o.stride.given ? o.stride.steps : op.kernel;
  std::vector<WindowAxis<Dim>> axes;
  for (int i = 0; i < Rank; ++i)
    axes.push_back(
        place_windows(x[spatial_axis(o.layout, i)],
                      {op.kernel[i], stride[i], o.dilation[i], o.padding.rule, o.padding.before[i], o.padding.after[i]},
                      o.ceil_mode));
  const Taps taps(axes);
  PoolWindows pool{o.layout};
  for (Dim index = 0; index < taps.windows(); ++index) {
    PoolWindows::Window window{taps.offsets(index, 1)};
    for (const Dim offset : window.offsets)
      window.divisor += offset >= 0 || (o.count_include_pad && offset == Taps::on_padding) ? 1 : 0;
    pool.windows.push_back(window);
  }
  return pool;
}

inline PoolWindows adaptive_windows(const Shape<>& x, Layout layout, const Shape<>& sides) {
  const Shape<> input = axes_between(x, spatial_axis(layout, 0), spatial_axis(layout, sides.rank()));
  PoolWindows pool{layout};
  for (Cursor at(sides); at; ++at) {
    const auto start = [&](int axis) { return at[axis] * input[axis] / sides[axis]; };
    const auto length = [&](int axis) { return ceil_div((at[axis] + 1) * input[axis], sides[axis]) - start(axis); };
    PoolWindows::Window window;
    for (Cursor tap(Shape<>::generate(sides.rank(), length)); tap; ++tap, ++window.divisor)
      window.offsets.push_back(offset_in(input, [&](int axis) { return start(axis) + tap[axis]; }));
    pool.windows.push_back(window);
  }
  return pool;
}

template <int Rank>
PoolWindows windows_of(const AdaptivePool<Rank>& op, const Shape<>& x) {
  return adaptive_windows(x, op.options.layout, Shape<>(op.size.values));
}

inline PoolWindows windows_of(const GlobalPool& op, const Shape<>& x) {
  return adaptive_windows(x, op.options.layout, Shape<>::generate(x.rank() - 2, [](int) { return Dim{1}; }));
}

template <class T>
concept Pools = std::is_same_v<decltype(T::kind), Pooling>;

// A maximum keeps the offset of the tap that it took.
template <Pools T, class S>
void keep_for_gradients(const T& op, GradientCall<S>& call) {
  if (op.kind != Pooling::max) return;
  const PoolWindows pool = windows_of(op, call.source(0).shape());
  const NdArray<S> x = to_channels_first(call.source(0), pool.layout);
  const Dim area = x.shape().elements(2, x.rank());
  S* taken = call.kept.emplace_back(call.output_gradient.shape()).data();
  for (Dim plane = 0; plane < x.size(0) * x.size(1); ++plane)
    for (const PoolWindows::Window& window : pool.windows) {
      Dim best = -1;
      for (const Dim offset : window.offsets)
        if (offset >= 0 && (best < 0 || x[plane * area + offset] > x[plane * area + best])) best = offset;
      *taken++ = static_cast<S>(static_cast<double>(best));
    }
}

template <class S>
void pool_gradient(Pooling kind, const PoolWindows& pool, GradientCall<S>& call) {
  const NdArray<S> g = to_channels_first(call.output_gradient, pool.layout);
  NdArray<S> result = to_channels_first(call.gradient(0), pool.layout);
  const Dim area = result.shape().elements(2, result.rank());
  S padding(0);  // The gradient of the padding, which is dropped.
  Dim output = 0;
  for (Dim plane = 0; plane < result.size(0) * result.size(1); ++plane) {
    const auto tap = [&](Dim offset) -> S& { return offset < 0 ? padding : result[plane * area + offset]; };
    for (const PoolWindows::Window& window : pool.windows) {
      if (kind == Pooling::max) {
        tap(static_cast<Dim>(call.kept[0][output])) += g[output];
      } else {
        const S share = g[output] / static_cast<S>(window.divisor);
        for (const Dim offset : window.offsets) tap(offset) += share;
      }
      ++output;
    }
  }
  call.gradients[0] = from_channels_first(result, pool.layout);
}

template <Pools T, class S>
void gradient_kernel(const T& op, GradientCall<S>& call) {
  pool_gradient(op.kind, windows_of(op, call.source(0).shape()), call);
}

}  // namespace flopwise::detail
