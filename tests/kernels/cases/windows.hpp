// The cases of contractions and pools.
#pragma once

#include <numeric>

#include "cases.hpp"

namespace op_cases {

template <int Rank>
PerAxis<Rank> per_axis(Draw& d, Dim low, Dim high) {
  PerAxis<Rank> values;
  for (Dim& value : values.values) value = d.size(low, high);
  return values;
}

inline Shape<> image(Draw& d, int spatial_rank, Dim channels, Layout layout) {
  Shape<> shape(d.size(0, 30) == 0 ? 0 : d.size(1, 2));
  if (layout == Layout::channels_first) shape.push_back(channels);
  for (int i = 0; i < spatial_rank; ++i) shape.push_back(d.size(1, spatial_rank == 1 ? 9 : spatial_rank == 2 ? 5 : 3));
  if (layout == Layout::channels_last) shape.push_back(channels);
  return shape;
}

// Draws the options that all windows have, and gives the window.
template <int Rank, class Options>
PerAxis<Rank> draw_window(Draw& d, Options& options) {
  options.stride = per_axis<Rank>(d, 1, 3);
  options.dilation = per_axis<Rank>(d, 1, 2);
  options.padding = d.one_of({valid, valid, valid, same, same_lower, causal});
  if (options.padding.rule == PaddingRule::given) {
    options.padding.before = per_axis<Rank>(d, 0, Rank == 3 ? 1 : 2);
    options.padding.after = per_axis<Rank>(d, 0, Rank == 3 ? 1 : 2);
  }
  options.layout = d.layout();
  return per_axis<Rank>(d, 1, Rank == 3 ? 2 : 3);
}

template <class T>
Sample convolution(Draw& d) {
  constexpr int rank = T::spatial_rank;
  decltype(T::options) options;
  const PerAxis<rank> window = draw_window<rank>(d, options);
  options.bias = d.flag();
  const Dim groups = d.size(1, 3);
  const Dim filters = d.size(1, 2);
  const Dim channels = d.size(1, 2);
  const Shape<> input = image(d, rank, channels * groups, options.layout);
  Sample sample{
      {}, {input}, {{"k", window.template product<Dim>()}, {"c", channels}, {"f", filters}, {"bias", options.bias}}};
  if constexpr (T::transposed) options.output_padding = d.flag() ? per_axis<rank>(d, 0, 1) : 0;
  if constexpr (requires { options.multiplier; }) {
    options.multiplier = filters;
    sample.op = T(window, options);
  } else {
    options.groups = groups;
    sample.op = T(filters * groups, window, options);
  }
  return sample;
}

template <int Rank>
Sample sliding_pool(Draw& d, Pooling kind) {
  Pool<Rank> op{kind, 1};
  op.kernel = draw_window<Rank>(d, op.options);
  op.options.stride.given = d.flag();
  op.options.ceil_mode = d.flag();
  op.options.count_include_pad = d.flag();
  return {op, {image(d, Rank, d.size(1, 3), op.options.layout)}, {{"k", op.kernel.template product<Dim>()}}};
}

template <int Rank>
Sample adaptive_pool(Draw& d, Pooling kind) {
  const AdaptivePool<Rank> op{kind, per_axis<Rank>(d, 1, Rank == 1 ? 7 : 4), {d.layout()}};
  const Dim channels = d.size(1, 3);
  const Shape<> input = image(d, Rank, channels, op.options.layout);
  Dim taps = input[0] * channels;
  for (int i = 0; i < Rank; ++i) {
    const Dim side = input[spatial_axis(op.options.layout, i)];
    taps *= side + op.size[i] - std::gcd(side, op.size[i]);
  }
  return {op, {input}, {{"t", taps}}};
}

// A shape that broadcasts to the given one.
inline Shape<> narrowed(Draw& d, const Shape<>& full) {
  const int rank = d.flag() ? full.rank() : d.number(0, full.rank());
  return Shape<>::generate(rank, [&](int axis) { return d.size(0, 3) == 0 ? 1 : full[axis - rank]; });
}

inline Sample matrix_product(Draw& d) {
  const MatMul op{d.flag(), d.flag()};
  const Shape<> batch = d.shape(0, 2);
  const Dim depth = d.size(0, 5);
  const auto operand = [&](bool depth_last) {
    if (d.size(0, 5) == 0) return Shape<>(depth);
    Shape<> shape = narrowed(d, batch);
    shape.push_back(depth_last ? d.size() : depth);
    shape.push_back(depth_last ? depth : d.size());
    return shape;
  };
  return {op, {operand(!op.transpose_a), operand(op.transpose_b)}, {{"k", depth}}};
}

inline void add_contraction_cases(Cases& cases) {
  cases.section = "Convolutions and matrix products";
  cases.add({.op = "Conv1D, Conv2D, Conv3D",
             .macs = "y c k",
             .adds = "bias y",
             .where = "`c`: input channels per group; `k`: taps in the window, those on padding included"},
            [](Draw& d) {
              return d.one_of<Sample (*)(Draw&)>({convolution<Conv<1>>, convolution<Conv<2>>, convolution<Conv<3>>})(d);
            });
  cases.add({.op = "DepthwiseConv1D, 2D, 3D", .macs = "y k", .adds = "bias y", .where = "`k`: taps in the window"},
            [](Draw& d) {
              return d.one_of<Sample (*)(Draw&)>(
                  {convolution<DepthwiseConv<1>>, convolution<DepthwiseConv<2>>, convolution<DepthwiseConv<3>>})(d);
            });
  cases.add({.op = "ConvTranspose1D, 2D, 3D",
             .macs = "x f k",
             .adds = "bias y",
             .where = "`f`: filters per group; `k`: taps in the window, cropped ones included"},
            [](Draw& d) {
              return d.one_of<Sample (*)(Draw&)>(
                  {convolution<ConvTranspose<1>>, convolution<ConvTranspose<2>>, convolution<ConvTranspose<3>>})(d);
            });
  cases.add({.op = "MatMul", .macs = "y k", .where = "`k`: the inner size"}, matrix_product);
  cases.add({.op = "Linear", .macs = "y k", .adds = "bias y", .where = "`k`: the input's last size"}, [](Draw& d) {
    const Shape<> input = d.shape(1, 3);
    const bool bias = d.flag();
    return Sample{Linear(d.size(), {.bias = bias}), {input}, {{"k", input[-1]}, {"bias", bias}}};
  });
}

inline void add_pooling_cases(Cases& cases) {
  cases.section = "Pools";
  const auto sliding = [](Pooling kind) {
    return [kind](Draw& d) {
      return d.one_of<Sample (*)(Draw&, Pooling)>({sliding_pool<1>, sliding_pool<2>, sliding_pool<3>})(d, kind);
    };
  };
  const auto adaptive = [](Pooling kind) {
    return [kind](Draw& d) {
      return d.one_of<Sample (*)(Draw&, Pooling)>({adaptive_pool<1>, adaptive_pool<2>, adaptive_pool<3>})(d, kind);
    };
  };
  const auto global = [](Pooling kind) {
    return [kind](Draw& d) { return Sample{GlobalPool{kind, {d.flag(), d.layout()}}, {d.shape(3, 5)}}; };
  };
  const std::string window = "`k`: taps in the window, those on padding included";
  const std::string taps = "`t`: batch × channels × (n + m − gcd(n, m)) for each axis pooled from n to m";
  cases.add({.op = "MaxPool1D, 2D, 3D", .compares = "y k", .where = window}, sliding(Pooling::max));
  cases.add({.op = "AvgPool1D, 2D, 3D", .adds = "y k", .divides = "y", .where = window}, sliding(Pooling::average));
  cases.add({.op = "AdaptiveMaxPool1D, 2D, 3D", .compares = "t", .where = taps}, adaptive(Pooling::max));
  cases.add({.op = "AdaptiveAvgPool1D, 2D, 3D", .adds = "t", .divides = "y", .where = taps},
            adaptive(Pooling::average));
  cases.add({.op = "GlobalMaxPool", .compares = "x"}, global(Pooling::max));
  cases.add({.op = "GlobalAvgPool", .adds = "x", .divides = "y"}, global(Pooling::average));
}

}  // namespace op_cases
