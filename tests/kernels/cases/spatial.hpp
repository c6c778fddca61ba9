// The cases of the ops that rearrange, cut patches and sample.
#pragma once

#include "cases.hpp"

namespace op_cases {

// Some of the axes of a tensor of that rank, each counted from either end.
inline Axes draw_some_axes(Draw& d, int rank) {
  Axes axes;
  for (int axis = 0; axis < rank; ++axis)
    if (d.flag()) axes.push_back(d.flag() ? axis : axis - rank);
  return axes;
}

inline Sample draw_block_shuffle(Draw& d, bool to_space) {
  const Dim side = d.size(1, 3);
  const BlockShuffleOptions options{d.one_of({BlockOrder::block_first, BlockOrder::channel_first}), d.layout()};
  Shape<> x = d.shape(3, 5);
  for (const int axis : {-3, -2, -1}) {
    const bool channels = axis == (options.layout == Layout::channels_first ? -3 : -1);
    if (channels == to_space) x = x.with(axis, x[axis] * (channels ? side * side : side));
  }
  return {BlockShuffle{side, to_space, options}, {x}};
}

inline void add_rearranging_cases(Cases& cases) {
  cases.section = "Rearranging";
  cases.add({.op = "Squeeze"}, [](Draw& d) {
    Shape<> x = d.shape(1, 4);
    const Axes axes = draw_some_axes(d, x.rank());
    for (int i = 0; i < axes.size(); ++i) x = x.with(static_cast<int>(axes[i]), 1);
    return Sample{Squeeze(axes), {x}};
  });
  cases.add({.op = "Unsqueeze"}, [](Draw& d) {
    const int rank = d.number(1, 5);
    const Axes axes = draw_some_axes(d, rank);
    return Sample{Unsqueeze(axes), {d.shape(rank - axes.size(), rank - axes.size())}};
  });
  cases.add({.op = "Stack"}, [](Draw& d) {
    const Shape<> x = d.shape(0, 3);
    return Sample{Stack{d.axis(x.rank() + 1)}, std::vector<TensorSpec<>>(static_cast<std::size_t>(d.size()), x)};
  });
  cases.add({.op = "Roll"}, [](Draw& d) {
    const Shape<> x = d.shape(1, 4);
    const Axes axes = draw_some_axes(d, x.rank());
    Roll<> op;
    for (int i = 0; i < axes.size(); ++i) op = op.also(static_cast<int>(axes[i]), d.size(-9, 9));
    return Sample{op, {x}};
  });
  cases.add({.op = "SpaceToDepth; PixelUnshuffle"}, [](Draw& d) { return draw_block_shuffle(d, false); });
  cases.add({.op = "DepthToSpace; PixelShuffle"}, [](Draw& d) { return draw_block_shuffle(d, true); });
  cases.add({.op = "Buffer"}, [](Draw& d) { return Sample{Buffer<>(d.shape(0, 3)), {}}; });
}

// A window, and an image with room for a drawn number of them along each axis.
template <int Rank>
struct DrawnPatches {
  explicit DrawnPatches(Draw& d) {
    options.layout = d.layout();
    for (int i = 0; i < Rank; ++i) {
      kernel[i] = d.size(1, Rank == 3 ? 2 : 3);
      options.stride[i] = d.size(1, 3);
      options.dilation[i] = d.size(1, 2);
      options.padding.before[i] = d.size(0, 1);
      options.padding.after[i] = d.size(0, 1);
      windows.push_back(d.size(1, 3));
      sides.push_back((windows[i] - 1) * options.stride[i] + (kernel[i] - 1) * options.dilation[i] +
                      d.size(1, options.stride[i]) - options.padding.before[i] - options.padding.after[i]);
    }
  }

  static Shape<> batch_of(Dim batch, Dim channels, const Shape<>& each, Layout layout = Layout::channels_first) {
    Shape<> shape(batch);
    if (layout == Layout::channels_first) shape.push_back(channels);
    for (const Dim side : each) shape.push_back(side);
    if (layout == Layout::channels_last) shape.push_back(channels);
    return shape;
  }

  [[nodiscard]] Dim taps() const { return kernel.template product<Dim>(); }
  [[nodiscard]] bool fits() const { return sides.possible(); }

  PerAxis<Rank> kernel;
  PatchOptions<Rank> options;
  Shape<> sides, windows;
};

// Calls `draw` with a window of 1 to 3 axes.
template <class DrawOp>
Sample draw_with_patches(Draw& d, DrawOp draw) {
  const auto of_rank = [&]<int Rank>() {
    DrawnPatches<Rank> patches(d);
    while (!patches.fits()) patches = DrawnPatches<Rank>(d);
    return draw(patches);
  };
  const int rank = d.number(1, 3);
  if (rank == 1) return of_rank.template operator()<1>();
  return rank == 2 ? of_rank.template operator()<2>() : of_rank.template operator()<3>();
}

inline void add_patch_cases(Cases& cases) {
  cases.section = "Patches";
  cases.add({.op = "Unfold"}, [](Draw& d) {
    return draw_with_patches(d, [&]<int Rank>(DrawnPatches<Rank> p) {
      if (d.flag()) p.options.padding = d.one_of({same, same_lower, causal});
      const Dim batch = d.size(0, 2), channels = d.size(1, 3);
      return Sample{Unfold<Rank>(p.kernel, p.options), {p.batch_of(batch, channels, p.sides, p.options.layout)}};
    });
  });
  cases.add({.op = "Fold", .adds = "x"}, [](Draw& d) {
    return draw_with_patches(d, [&]<int Rank>(const DrawnPatches<Rank>& p) {
      const Dim batch = d.size(0, 2), channels = d.size(1, 3);
      return Sample{Fold<Rank>(p.sides, p.kernel, p.options),
                    {p.batch_of(batch, channels * p.taps(), Shape<>(p.windows.elements()), p.options.layout)}};
    });
  });
}

inline Sample draw_grid_sample(Draw& d, Interpolation mode) {
  const int axes = d.number(1, 3);
  const Shape<> x = d.shape(axes + 2, axes + 2);
  Shape<> grid = d.shape(axes + 1, axes + 1).with(0, x[0]);
  const Dim points = grid.elements();
  grid.push_back(axes);
  const GridSample op{mode, d.one_of({GridPadding::zeros, GridPadding::border, GridPadding::reflection}), d.flag()};
  return {
      op, {x, grid}, {{"p", points}, {"d", axes}, {"k", Dim{1} << (mode == Interpolation::cubic ? 2 * axes : axes)}}};
}

inline Sample draw_roi_align(Draw& d) {
  const Dim boxes = d.size(0, 3), height = d.size(1, 3), width = d.size(1, 3), ratio = d.size(1, 3);
  const RoIAlign op({height, width}, ratio, {.spatial_scale = d.one_of({1.0, 0.25, 4.0}), .aligned = d.flag()});
  Sample sample{op, {d.shape(4, 4)}};
  if (d.flag())
    sample.inputs.emplace_back(Shape<>(boxes, 5));
  else
    sample.inputs.insert(sample.inputs.end(), {Shape<>(boxes, 4), {Shape<>(boxes), ElementType::int64}});
  sample.symbols = {{"b", boxes}, {"h", height}, {"w", width}, {"r", ratio}, {"aligned", op.options.aligned}};
  return sample;
}

inline Sample draw_deform_conv(Draw& d) {
  return draw_with_patches(d, [&]<int Rank>(const DrawnPatches<Rank>& p) {
    const Dim batch = d.size(0, 2), groups = d.size(1, 2), offset_groups = d.size(1, 2);
    const Dim channels = 2 * d.size(1, 2), filters = groups * d.size(1, 2), taps = offset_groups * p.taps();
    const bool bias = d.flag(), mask = d.flag();
    const auto& o = p.options;
    Sample sample{DeformConv<Rank>(filters, p.kernel, {o.stride, o.padding, o.dilation, groups, offset_groups, bias}),
                  {p.batch_of(batch, channels, p.sides), p.batch_of(batch, taps * Rank, p.windows)}};
    if (mask) sample.inputs.emplace_back(p.batch_of(batch, taps, p.windows));
    const Dim points = batch * p.windows.elements() * p.taps();
    sample.symbols = {{"t", p.taps()},
                      {"c", channels / groups},
                      {"p", points * offset_groups},
                      {"v", points * channels},
                      {"d", Rank},
                      {"k", 1 << Rank},
                      {"bias", bias},
                      {"mask", mask}};
    return sample;
  });
}

inline void add_sampling_cases(Cases& cases) {
  cases.section = "Sampling";
  cases.add({.op = "GridSample, nearest",
             .adds = "p d",
             .multiplies = "p d",
             .where = "`p`: the points of the grid, in the whole batch; `d`: spatial axes"},
            [](Draw& d) { return draw_grid_sample(d, Interpolation::nearest); });
  cases.add({.op = "GridSample, linear",
             .adds = "k y + 3 p d",
             .multiplies = "k y + p (d + k (d - 1))",
             .where = "`k`: the 2^d neighbours of a point"},
            [](Draw& d) { return draw_grid_sample(d, Interpolation::linear); });
  cases.add({.op = "GridSample, cubic",
             .adds = "k y + 7 p d",
             .multiplies = "k y + p (13 d + k (d - 1))",
             .where = "`k`: the 4^d neighbours of a point"},
            [](Draw& d) { return draw_grid_sample(d, Interpolation::cubic); });
  cases.add({.op = "RoIAlign",
             .adds = "4 r r y + b (2 + 4 aligned + 3 r (h + w))",
             .multiplies = "4 r r y + b (4 + r (h + w) + 4 r r h w)",
             .divides = "y + 2 b",
             .compares = "2 b (1 - aligned)",
             .where = "`b`: boxes; `h`, `w`: the output size; `r`: the sampling ratio"},
            draw_roi_align);
  cases.add(
      {.op = "DeformConv1D; DeformConv2D; DeformConv3D",
       .macs = "y c t",
       .adds = "k v + 3 p d + bias y",
       .multiplies = "(k + mask) v + p k (d - 1)",
       .where = "`c`: input channels in a group; `t`: taps in a window; `v`: the taps of all windows on all input "
                "channels; `p`: the same on all offset groups; `k`: 2^d"},
      draw_deform_conv);
}

inline void add_spatial_cases(Cases& cases) {
  add_rearranging_cases(cases);
  add_patch_cases(cases);
  add_sampling_cases(cases);
}

}  // namespace op_cases
