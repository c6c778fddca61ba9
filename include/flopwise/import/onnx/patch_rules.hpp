// Ops on the patches under a sliding window: DeformConv and Col2Im.
#pragma once

#include <vector>

#include "flopwise/import/onnx/sampling_rules.hpp"
#include "flopwise/import/onnx/window_rules.hpp"

namespace flopwise::detail::onnx {

/// For each spatial axis, where each tap of each window lies on it: taps x windows, both flattened.
inline std::vector<Value> tap_positions(const Value& x, const Sliding& window, const Lengths& windows) {
  const auto coordinate = [&](const Lengths& sizes, std::size_t axis, Dim step) {
    const Value line = iota(x, sizes[axis]);
    return reshape(expand(along_axis(line * whole(line, step), static_cast<Dim>(axis), sizes.size()), sizes),
                   {sizes.elements()});
  };
  std::vector<Value> positions;
  for (std::size_t axis = 0; axis < windows.size(); ++axis) {
    const Value taps = unsqueeze(coordinate(window.kernel, axis, window.dilation[axis]), {1});
    positions.push_back(taps + coordinate(windows, axis, window.stride[axis]) - whole(taps, window.before[axis]));
  }
  return positions;
}

/// Samples each tap at its offset, and multiplies by the filter as a convolution would.
inline void lower_deform_conv(OnnxNode& node) {
  const Value &x = node.input(0), &filter = node.input(1);
  const Lengths sizes = spatial_lengths(x), windows = spatial_lengths(node.input(2));
  const Sliding window = stated_window(node, spatial_dims(filter), sizes.size());
  const Dim groups = node.integer("group", 1), offset_groups = node.integer("offset_group", 1);
  if (windows.size() != sizes.size() || groups < 1 || offset_groups < 1)
    fail_import("the offsets or groups do not fit the input");
  const Dim taps = element_count(window.kernel);
  const Length images = x.length(0) * offset_groups, places = windows.elements(), points = taps * places;
  const Value offsets = reshape(node.input(2), {images, taps, std::ssize(sizes), places});
  std::vector<std::vector<Tap>> axes;
  for (const Value& regular : tap_positions(x, window, windows)) {
    const Value at = pick(offsets, 2, std::ssize(axes)) + cast(regular, x.type());
    axes.push_back(zero_outside(taps_at(reshape(at, {images, points}), Interpolation::linear), sizes[axes.size()]));
  }
  Lengths shape = x.lengths();
  shape[0] = images;
  shape[1] = divide_down(shape[1], offset_groups);
  Value patches = sample(reshape(x, shape), axes);
  if (node.has_input(4)) patches = patches * reshape(node.input(4), {images, 1, points});
  const Dim depth = product(filter.dim(1), taps);
  const Value rows = reshape(filter, {groups, filter.dim(0) / groups, depth});
  shape = windows;
  shape.insert(shape.begin(), {x.length(0), filter.dim(0)});
  const Value y = reshape(matmul(rows, reshape(patches, {x.length(0), groups, depth, places})), shape);
  node.output(node.has_input(3) ? y + along_axis(node.input(3), 1, y.rank()) : y);
}

/// Adds each patch into a padded image, and crops that.
inline void lower_col2im(OnnxNode& node) {
  const Value& x = node.input(0);
  const Lengths image = input_lengths(node, 1);
  const Sliding window = stated_window(node, node.input_integers(2), image.size());
  const Dim taps = element_count(window.kernel), channels = floor_div(x.dim(1), taps);
  if (image.empty()) fail_import("the image has no axes");
  Lengths windows, padded{x.length(0), channels};
  std::vector<AxisRange> kept{{0, x.length(0), 1}, {0, channels, 1}};
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    padded.push_back(image[axis] + window.before[axis] + window.after[axis]);
    windows.push_back(divide_down(padded.back() - span_of(window, axis, 1).to_int64(), window.stride[axis]) + 1);
    kept.push_back({window.before[axis], image[axis], 1});
  }
  const std::vector<Value> positions =
      tap_positions(x, {window.kernel, window.stride, window.dilation, Dims(image.size()), {}}, windows);
  Value flat = positions[0];
  for (std::size_t axis = 1; axis < positions.size(); ++axis)
    flat = flat * whole(flat, padded[axis + 2]) + positions[axis];
  const Lengths columns{x.length(0), channels, flat.element_length()};
  const Value blank = expand(like(x, 0), {x.length(0), channels, padded.part(2).elements()});
  const Value sums = scatter_elements(blank, expand(reshape(flat, {flat.element_length()}), columns),
                                      reshape(x, columns), 2, Binary::add);
  node.output(slice(reshape(sums, padded), kept));
}

inline constexpr Rule patch_rules[] = {{"DeformConv", lower_deform_conv}, {"Col2Im", lower_col2im}};

}  // namespace flopwise::detail::onnx
