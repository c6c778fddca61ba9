// Writes the ops on images: convolutions, pools, patches, resizing and sampling.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "flopwise/export/call.hpp"
#include "flopwise/ops/conv.hpp"
#include "flopwise/ops/deform_conv.hpp"
#include "flopwise/ops/patches.hpp"
#include "flopwise/ops/pooling.hpp"
#include "flopwise/ops/resize.hpp"
#include "flopwise/ops/sampling.hpp"

namespace flopwise::detail::onnx_export {

/// A window along each spatial axis, with its padding as numbers.
struct Windows {
  std::vector<WindowAxis<Dim>> axes;

  template <int Rank, class T>
  static Windows of(const T& op, const TensorSpec<>& x) {
    Windows windows;
    for (int axis = 0; axis < Rank; ++axis) windows.axes.push_back(window_of(op, x, axis));
    return windows;
  }

  [[nodiscard]] Dims each(Dim WindowAxis<Dim>::*field) const {
    Dims values;
    for (const WindowAxis<Dim>& axis : axes) values.push_back(axis.*field);
    return values;
  }
  [[nodiscard]] int rank() const { return static_cast<int>(axes.size()) + 2; }
  [[nodiscard]] Dims spatial() const { return counting(2, rank()); }
  [[nodiscard]] Dims kernel() const { return each(&WindowAxis<Dim>::kernel); }
  [[nodiscard]] Dims pads() const { return each(&WindowAxis<Dim>::before) + each(&WindowAxis<Dim>::after); }
  [[nodiscard]] Settings placing(bool padded = true) const {
    Settings settings{{"strides", each(&WindowAxis<Dim>::stride)}, {"dilations", each(&WindowAxis<Dim>::dilation)}};
    if (padded) settings.emplace_back("pads", pads());
    return settings;
  }
  [[nodiscard]] Settings settings(bool padded = true) const {
    Settings all = placing(padded);
    all.emplace_back("kernel_shape", kernel());
    return all;
  }
};

/// How far so many windows reach, from the first tap to the last.
inline Dim reach(const WindowAxis<Dim>& axis, Dim windows) {
  return (windows - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
}

inline void convolve(Call& call, const Windows& windows, Dim groups, Layout layout) {
  Settings settings = windows.settings();
  settings.emplace_back("group", groups);
  call.give_in_layout(
      call.file.op("Conv", {call.channels_first(layout), call.weight("weight"), call.weight("bias")}, settings),
      layout);
}

inline void convolve_transposed(Call& call, const Windows& windows, Dim groups, Layout layout) {
  Builder& file = call.file;
  Dims extra;
  bool fits = true;  // ONNX's output_padding must be below the stride
  for (const WindowAxis<Dim>& axis : windows.axes) {
    extra.push_back(axis.output + axis.before + axis.after - reach(axis, axis.input));
    fits = fits && extra.back() < axis.stride;
  }
  Settings settings = windows.settings(fits);
  settings.emplace_back("group", groups);
  if (fits) settings.emplace_back("output_padding", extra);
  const Name bias = call.weight("bias");
  Name y = file.op("ConvTranspose", {call.channels_first(layout), call.weight("weight"), fits ? bias : ""}, settings);
  if (!fits) {
    y = file.pad(y, windows.rank(), windows.spatial(), Dims(extra.size()) + extra);
    for (Dim at = 2; const WindowAxis<Dim>& axis : windows.axes)
      y = file.slice(y, at++, axis.before, axis.before + axis.output);
    if (!bias.empty()) y = file.op("Add", {y, file.unsqueeze(bias, counting(1, std::ssize(extra) + 1))});
  }
  call.give_in_layout(y, layout);
}

template <int Rank>
void write(const Conv<Rank>& op, Call& call) {
  convolve(call, Windows::of<Rank>(op, call.spec()), op.options.groups, op.options.layout);
}
template <int Rank>
void write(const DepthwiseConv<Rank>& op, Call& call) {
  convolve(call, Windows::of<Rank>(op, call.spec()), channels_of(call.spec(), op.options.layout), op.options.layout);
}
template <int Rank>
void write(const ConvTranspose<Rank>& op, Call& call) {
  convolve_transposed(call, Windows::of<Rank>(op, call.spec()), op.options.groups, op.options.layout);
}

inline void convolve_deformed(Call& call, Windows windows, Dim groups, Dim offset_groups) {
  Builder& file = call.file;
  // Runtimes lack one axis, so a line is read as an image of one row, from which no offset leads away.
  const bool line = windows.axes.size() == 1;
  const auto image = [&](const Name& x) { return line ? file.unsqueeze(x, {2}) : x; };
  Name offsets = image(call.real(1));
  if (line) {
    windows.axes.insert(windows.axes.begin(), {.input = 1, .output = 1});
    const Value& given = call.in(1);
    offsets = file.reshape(file.pad(offsets, 4, {2}, {1, 0}), {given.dim(0), 2 * given.dim(1), 1, given.dim(2)});
  }
  Settings settings = windows.settings();
  settings.emplace_back("group", groups);
  settings.emplace_back("offset_group", offset_groups);
  const Name mask = call.inputs.size() > 2 ? image(call.real(2)) : "";
  const Name y = file.op(
      "DeformConv", {image(call.real()), image(call.weight("weight")), offsets, call.weight("bias"), mask}, settings);
  call.give(line ? file.squeeze(y, {2}) : y);
}

template <int Rank>
void write(const DeformConv<Rank>& op, Call& call) {
  convolve_deformed(call, Windows::of<Rank>(op.plain(), call.spec()), op.options.groups, op.options.offset_groups);
}

inline bool has_window_of_padding(const WindowAxis<Dim>& axis) {
  for (Dim place = 0; place < axis.output; ++place) {
    const Dim start = place * axis.stride - axis.before, tap = start < 0 ? ceil_div(-start, axis.dilation) : 0;
    if (tap >= axis.kernel || start + tap * axis.dilation >= axis.input) return true;
  }
  return false;
}

/// Runtimes disagree on `ceil_mode`, so a last, partial window is written as more padding.
inline void pool(Call& call, Pooling kind, const Windows& given, bool count_padding, Layout layout) {
  Builder& file = call.file;
  if ((kind == Pooling::max || !count_padding) && std::ranges::any_of(given.axes, has_window_of_padding))
    throw Unwritable("one of its windows holds only padding, which runtimes do not agree on");
  Windows windows = given;
  bool native = true;  // runtimes want padding below the window's size
  Dims counted_sides{1, 1}, uncounted_before, uncounted_after;
  for (WindowAxis<Dim>& axis : windows.axes) {
    const Dim needed = reach(axis, axis.output) - axis.before - axis.input;
    const Dim counted_after = count_padding ? std::clamp<Dim>(needed, 0, axis.after) : 0;
    if (kind == Pooling::average && count_padding && needed > axis.after) native = false;
    if (needed > axis.after || axis.after - needed >= axis.stride) axis.after = std::max<Dim>(needed, 0);
    native = native && std::max(axis.before, axis.after) < axis.kernel;
    counted_sides.push_back(axis.input + (count_padding ? axis.before : 0) + counted_after);
    uncounted_before.push_back(count_padding ? 0 : axis.before);
    uncounted_after.push_back(axis.after - counted_after);
  }
  const Name x = call.channels_first(layout);
  Settings settings = windows.settings(native);
  if (kind == Pooling::max) {
    const Name padded =
        native ? x : file.pad(x, windows.rank(), windows.spatial(), windows.pads(), file.number(-HUGE_VAL));
    return call.give_in_layout(file.op("MaxPool", {padded}, settings), layout);
  }
  settings.emplace_back("count_include_pad", count_padding || !native);
  if (native) return call.give_in_layout(file.op("AveragePool", {x}, settings), layout);
  // The same pool over ones gives the share of each window that counts.
  const Name counted =
      file.pad(file.filled(counted_sides, 1), windows.rank(), windows.spatial(), uncounted_before + uncounted_after);
  const Name sums = file.op("AveragePool", {file.pad(x, windows.rank(), windows.spatial(), windows.pads())}, settings);
  call.give_in_layout(file.op("Div", {sums, file.op("AveragePool", {counted}, settings)}), layout);
}

template <int Rank>
void write(const Pool<Rank>& op, Call& call) {
  pool(call, op.kind, Windows::of<Rank>(op, call.spec()), op.options.count_include_pad, op.options.layout);
}

inline const char* global_pool(Pooling kind) { return kind == Pooling::max ? "GlobalMaxPool" : "GlobalAveragePool"; }

inline void pool_adaptively(Call& call, Pooling kind, Layout layout) {
  Builder& file = call.file;
  const Dims from = channels_first(call.in().dims, layout), to = channels_first(call.out(), layout);
  const Dims sides = part_of(to, 2, call.out_rank());
  Name y = call.channels_first(layout);
  if (product_of(sides) == 1) return call.give_in_layout(file.op(global_pool(kind), {y}), layout);
  Dims kernel;
  for (std::size_t axis = 2; axis < from.size(); ++axis) {
    const Dim n = from[axis], m = to[axis], at = static_cast<Dim>(axis);
    kernel.push_back(n % m == 0 ? n / m : 1);
    if (n % m == 0) continue;
    Names bins;
    for (Dim i = 0; i < m; ++i)
      bins.push_back(file.reduce(kind == Pooling::max ? "ReduceMax" : "ReduceMean",
                                 file.slice(y, at, i * n / m, ceil_div((i + 1) * n, m)), {at}, true));
    y = file.concat(bins, at);
  }
  if (product_of(kernel) > 1)
    y = file.op(kind == Pooling::max ? "MaxPool" : "AveragePool", {y}, {{"kernel_shape", kernel}, {"strides", kernel}});
  call.give_in_layout(y, layout);
}

template <int Rank>
void write(const AdaptivePool<Rank>& op, Call& call) {
  pool_adaptively(call, op.kind, op.options.layout);
}

inline void write(const GlobalPool& op, Call& call) {
  const Name y = call.file.op(global_pool(op.kind), {call.channels_first(op.options.layout)});
  if (op.options.keep_dims) return call.give_in_layout(y, op.options.layout);
  call.give(call.file.op("Flatten", {y}));
}

inline void unfold(Call& call, const Windows& windows, Layout layout) {
  Builder& file = call.file;
  Name y = file.pad(call.channels_first(layout), windows.rank(), windows.spatial(), windows.pads());
  Dims taps, places;
  for (Dim at = 2; const WindowAxis<Dim>& axis : windows.axes) {
    Dims positions;
    for (Dim tap = 0; tap < axis.kernel; ++tap)
      for (Dim place = 0; place < axis.output; ++place) positions.push_back(place * axis.stride + tap * axis.dilation);
    y = file.op("Gather", {y, file.integers(positions, {axis.kernel, axis.output})}, {{"axis", at}});
    taps.push_back(at++);
    places.push_back(at++);
  }
  const Dims order = layout == Layout::channels_first ? Dims{0, 1} + taps + places : Dims{0} + places + taps + Dims{1};
  call.give(file.reshape(file.transpose(y, order), call.out()));
}

template <int Rank>
void write(const Unfold<Rank>& op, Call& call) {
  unfold(call, Windows::of<Rank>(op, call.spec()), op.options.layout);
}

/// Adds each element of the patches to its place in an image of these sizes. onnxruntime's `Col2Im` misplaces some in
/// a volume.
inline Name scatter_patches(Builder& file, const Name& patches, const Windows& windows, const Dims& image) {
  Dims padded = part_of(image, 0, 2), places{0};
  for (const WindowAxis<Dim>& axis : windows.axes) padded.push_back(axis.before + axis.input + axis.after);
  for (const bool taps : {true, false}) {
    for (int at = 2; const WindowAxis<Dim>& axis : windows.axes) {
      const Dim step = (taps ? axis.dilation : axis.stride) * product_of(part_of(padded, ++at, windows.rank()));
      for (const Dim outer : std::exchange(places, {}))
        for (Dim i = 0; i < (taps ? axis.kernel : axis.output); ++i) places.push_back(outer + i * step);
    }
  }
  const Dims lines{image[0] * image[1], std::ssize(places)};
  const Name zeros = file.filled({lines[0], product_of(part_of(padded, 2, windows.rank()))}, 0);
  Name y = file.op("ScatterElements", {zeros, file.expand(file.integers(places), lines), file.reshape(patches, lines)},
                   {{"axis", 1}, {"reduction", "add"}});
  y = file.reshape(y, padded);
  for (Dim at = 2; const WindowAxis<Dim>& axis : windows.axes)
    y = file.slice(y, at++, axis.before, axis.before + axis.input);
  return y;
}

inline void fold(Call& call, Windows windows, Layout layout) {
  Builder& file = call.file;
  const Value& x = call.in();
  Name patches = call.real();
  if (layout == Layout::channels_last) {
    patches = file.reshape(patches, {x.dim(0), x.dim(1), product_of(windows.kernel()), call.out().back()});
    patches = file.reshape(file.transpose(patches, {0, 3, 2, 1}), {x.dim(0), x.dim(2), x.dim(1)});
  }
  if (windows.axes.size() > 2)
    return call.give_in_layout(scatter_patches(file, patches, windows, channels_first(call.out(), layout)), layout);
  const bool line = windows.axes.size() == 1;  // Col2Im needs two axes
  if (line) windows.axes.push_back({.input = 1, .output = 1});
  const Name y = file.op(
      "Col2Im", {patches, file.integers(windows.each(&WindowAxis<Dim>::input)), file.integers(windows.kernel())},
      windows.placing());
  call.give_in_layout(line ? file.squeeze(y, {3}) : y, layout);
}

template <int Rank>
void write(const Fold<Rank>& op, Call& call) {
  const TensorSpec<>& image = call.graph.tensor(call.node.outputs[0]).spec;
  fold(call, Windows::of<Rank>(Unfold<Rank>(op.kernel, op.options), image), op.options.layout);
}

/// The input that each of `m` outputs takes from `n`, in whole numbers so that a tie is exact.
inline Dims nearest_positions(const ResizeOptions& options, Dim n, Dim m) {
  Dims positions = counting(0, m);
  for (Dim& i : positions) {
    const bool centred = options.alignment == Alignment::half_pixel,
               corners = options.alignment == Alignment::align_corners;
    const Dim top = centred ? (2 * i + 1) * n - m : i * (corners ? n - 1 : n);
    const Dim bottom = centred ? 2 * m : corners ? std::max<Dim>(m - 1, 1) : m;
    const std::array rounded{floor_div(2 * top + bottom, 2 * bottom), -floor_div(bottom - 2 * top, 2 * bottom),
                             floor_div(top, bottom), -floor_div(-top, bottom)};
    i = std::clamp<Dim>(rounded[static_cast<std::size_t>(options.rounding)], 0, n - 1);
  }
  return positions;
}

inline void resize(Call& call, const ResizeOptions& options) {
  Builder& file = call.file;
  const int rank = call.in().rank();
  const Dims from = channels_first(call.in().dims, options.layout);
  const Dims to = channels_first(call.out(), options.layout);
  Name y = call.channels_first(options.layout);
  // With every size, as onnxruntime overlooks `axes` when it moves a transpose past the op.
  const auto resized = [&](const Name& x, const Dims& sizes, const Settings& settings) {
    return file.op("Resize", {x, "", "", file.shape(sizes)}, settings);
  };
  if (options.mode == Interpolation::nearest) {
    // Runtimes find positions in floating point, and may round a tie either way. Only plain repeating has none.
    Dims repeated = part_of(from, 2, rank);
    for (int axis = 2; axis < rank; ++axis) {
      const Dim n = from[static_cast<std::size_t>(axis)], m = to[static_cast<std::size_t>(axis)];
      const Dims positions = nearest_positions(options, n, m);
      if (m % n != 0 || positions != nearest_positions({}, n, m)) y = file.gather(y, axis, positions);
      repeated[static_cast<std::size_t>(axis - 2)] = m % n != 0 || positions != nearest_positions({}, n, m) ? m : n;
    }
    if (repeated != part_of(to, 2, rank)) y = resized(y, to, {});
    return call.give_in_layout(y, options.layout);
  }
  constexpr std::array alignments{"half_pixel", "align_corners", "asymmetric"};
  const Settings settings{{"mode", options.mode == Interpolation::linear ? "linear" : "cubic"},
                          {"coordinate_transformation_mode", alignments[static_cast<std::size_t>(options.alignment)]}};
  if (options.mode == Interpolation::linear ? rank == 4 || rank == 5
                                            : rank == 4 && options.layout == Layout::channels_first)
    return call.give_in_layout(resized(y, to, settings), options.layout);
  // Runtimes lack the other forms, so each axis in turn is moved to the end and resized as the rows of a matrix.
  for (int axis = 2; axis < rank; ++axis) {
    const Dims others = part_of(to, 0, axis) + part_of(from, axis + 1, rank);
    const auto at = static_cast<std::size_t>(axis);
    y = file.reshape(file.move_axis(y, rank, axis, rank - 1), {product_of(others), from[at]});
    y = file.reshape(resized(y, {product_of(others), to[at]}, settings), others + Dims{to[at]});
    y = file.move_axis(y, rank, rank - 1, axis);
  }
  call.give_in_layout(y, options.layout);
}

inline void write(const Resize<>& op, Call& call) { resize(call, op.options); }
inline void write(const Upsample& op, Call& call) { resize(call, op.options); }

inline void write(const GridSample& op, Call& call) {
  Builder& file = call.file;
  constexpr std::array modes{"nearest", "linear", "cubic"}, paddings{"zeros", "border", "reflection"};
  const Settings settings{{"mode", modes[static_cast<std::size_t>(op.mode)]},
                          {"padding_mode", paddings[static_cast<std::size_t>(op.padding)]},
                          {"align_corners", op.align_corners}};
  if (call.in().rank() > 3) return call.give(file.op("GridSample", {call.real(0), call.real(1)}, settings));
  // Runtimes lack one axis, so a line is read as an image of one row.
  const Name grid = file.pad(file.unsqueeze(call.real(1), {1}), 4, {3}, {0, 1});
  call.give(file.squeeze(file.op("GridSample", {file.unsqueeze(call.real(0), {2}), grid}, settings), {2}));
}

inline void write(const RoIAlign& op, Call& call) {
  Builder& file = call.file;
  Name boxes = call.real(1), images;
  if (call.inputs.size() > 2) {
    images = call.indices(2);
  } else {
    const Names parts = file.split(boxes, 1, {1, 4});
    images = file.cast(file.squeeze(parts[0], {1}), real_type, ElementType::int64);
    boxes = parts[1];
  }
  call.give(file.op("RoiAlign", {call.real(), boxes, images},
                    {{"output_height", op.size[0]},
                     {"output_width", op.size[1]},
                     {"sampling_ratio", op.sampling_ratio},
                     {"spatial_scale", op.options.spatial_scale},
                     {"coordinate_transformation_mode", op.options.aligned ? "half_pixel" : "output_half_pixel"}}));
}

}  // namespace flopwise::detail::onnx_export
