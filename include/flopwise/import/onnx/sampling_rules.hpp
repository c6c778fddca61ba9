// Ops that read a tensor between its elements, each as the gathers and arithmetic that it takes.
#pragma once

#include <cmath>
#include <utility>
#include <vector>

#include "flopwise/import/onnx/layout_rules.hpp"
#include "flopwise/ops/resize.hpp"

namespace flopwise::detail::onnx {

/// An element that a sample reads along one axis, and its share; no weight is all of it.
struct Tap {
  Value index, weight;
};

inline Value clamped(const Value& x, double low, double high) {
  return binary(Binary::minimum, binary(Binary::maximum, x, like(x, low)), like(x, high));
}
inline Value weighted(const Value& x, const Value& weight) { return !x ? weight : weight ? x * weight : x; }

/// Folds `x` back and forth into `low` to `high`.
inline Value reflected(const Value& x, double low, double high) {
  if (high <= low) return clamped(x, low, low);
  return like(x, high) -
         unary(Unary::abs, shifted(binary(Binary::modulo, shifted(x, -low), like(x, 2 * (high - low))), low - high));
}

inline std::vector<Tap> taps_at(const Value& position, Interpolation mode) {
  if (mode == Interpolation::nearest) return {{unary(Unary::round, position), {}}};
  const Value below = unary(Unary::floor, position), t = position - below, u = like(t, 1) - t;
  if (mode == Interpolation::linear) return {{below, u}, {shifted(below, 1), t}};
  constexpr double a = -0.75;  // Keys' cubic kernel, as in PyTorch
  const auto inner = [](const Value& d) { return shifted(shifted(scaled(d, a + 2), -(a + 3)) * d * d, 1); };
  const auto outer = [](const Value& d, const Value& rest) { return scaled(d * rest * rest, a); };
  return {{shifted(below, -1), outer(t, u)},
          {below, inner(t)},
          {shifted(below, 1), inner(u)},
          {shifted(below, 2), outer(u, t)}};
}

/// Makes the taps that lie outside an axis of `size` read zero.
inline std::vector<Tap> zero_outside(std::vector<Tap> taps, Length size) {
  for (Tap& tap : taps) {
    const Value inside = clamped(tap.index, 0, static_cast<double>(size.sample() - 1));
    tap = {inside, weighted(tap.weight, cast(binary(Binary::equal, inside, tap.index), inside.type()))};
  }
  return taps;
}

/// Samples `x`, of batch, channels and spatial axes, at taps of shape batch x points. Gives batch x channels x points.
inline Value sample(const Value& x, const std::vector<std::vector<Tap>>& axes) {
  std::vector<Tap> corners{{}};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    std::vector<Tap> next;
    for (const Tap& tap : axes[axis]) {
      const Value index = cast(tap.index, ElementType::int64);
      for (const Tap& corner : corners)
        next.push_back({corner.index ? corner.index * whole(index, x.lengths()[axis + 2]) + index : index,
                        weighted(corner.weight, tap.weight)});
    }
    corners = std::move(next);
  }
  const Value flat = reshape(x, {x.length(0), x.length(1), x.lengths().part(2).elements()});
  Value sum;
  for (const Tap& corner : corners) {
    const Value read = gather_elements(flat, expand(unsqueeze(corner.index, {1}), {x.length(0), x.length(1), 1}), 2);
    const Value term = corner.weight ? read * unsqueeze(corner.weight, {1}) : read;
    sum = sum ? sum + term : term;
  }
  return sum;
}

inline void lower_grid_sample(OnnxNode& node) {
  const Value &x = node.input(0), &grid = node.input(1);
  const Dim spatial = grid.dim(-1);
  if (spatial < 1 || spatial > 3 || std::cmp_not_equal(x.rank(), spatial + 2) || grid.rank() != x.rank())
    fail_import("the grid does not fit an input of 1 to 3 spatial axes");
  constexpr Interpolation modes[] = {Interpolation::linear, Interpolation::linear, Interpolation::nearest,
                                     Interpolation::cubic, Interpolation::cubic};
  const Interpolation mode = modes[choice(node, "mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})];
  const std::size_t padding = choice(node, "padding_mode", {"zeros", "border", "reflection"});
  const double margin = node.flag("align_corners") ? 0 : 0.5;
  Lengths shape = grid.lengths().part(0, grid.rank() - 1);
  const Value points = reshape(grid, {shape[0], shape.part(1).elements(), spatial});
  std::vector<std::vector<Tap>> axes;
  for (Dim axis = 0; axis < spatial; ++axis) {
    // On a very short axis some of the steps below change nothing, and are left out.
    const Length size = x.length(axis + 2);
    const auto last = static_cast<double>((size >= 4 ? size.sample() : size.fixed()) - 1);
    const auto confined = [&](const Value& at) {
      return clamped(padding == 2 ? reflected(at, -margin, last + margin) : at, 0, last);
    };
    const Value position = shifted(scaled(pick(points, 2, spatial - 1 - axis), last / 2 + margin), last / 2);
    std::vector<Tap> taps = taps_at(padding == 0 || mode == Interpolation::cubic ? position : confined(position), mode);
    for (Tap& tap : taps) tap.index = padding == 0 ? tap.index : confined(tap.index);
    axes.push_back(padding == 0 ? zero_outside(taps, size) : taps);
  }
  shape.insert(shape.begin() + 1, x.length(1));
  const Value samples = sample(x, axes);
  // The last step bears a mark, for the conventions that price the op as a whole.
  static const flopwise::Attribute mark{"grid_sample"};
  x.lowering().site().mark = &mark;
  node.output(reshape(samples, shape));
}

inline void lower_affine_grid(OnnxNode& node) {
  const Value& theta = node.input(0);
  const Lengths size = input_lengths(node, 1);
  if (size.size() != 4 && size.size() != 5) fail_import("the size must have 4 or 5 entries");
  Lengths shape = size.part(2);
  const bool corners = node.flag("align_corners");
  std::vector<Value> coordinates;
  for (Dim axis = std::ssize(shape); axis-- > 0;) {
    const Length side = shape[static_cast<std::size_t>(axis)];
    const Dim count = side >= 4 ? side.sample() : side.fixed();
    const double step = 2 / static_cast<double>(corners && count > 1 ? count - 1 : count);
    const Value line = shifted(scaled(cast(iota(theta, side), theta.type()), step), corners ? -1 : step / 2 - 1);
    coordinates.push_back(expand(along_axis(line, axis, shape.size()), shape));
  }
  coordinates.push_back(expand(like(theta, 1), shape));
  const Value points =
      matmul(reshape(stack(coordinates, -1), {shape.elements(), std::ssize(coordinates)}), theta, false, true);
  shape.insert(shape.begin(), size[0]);
  shape.push_back(std::ssize(coordinates) - 1);
  node.output(reshape(points, shape));
}

/// Each output averages, or takes the largest of, `sampling_ratio` squared bilinear samples.
inline void lower_roi_align(OnnxNode& node) {
  const Value &x = node.input(0), &boxes = node.input(1);
  const Dim ratio = node.integer("sampling_ratio", 0);
  const Length rois = boxes.length(0);
  const Dims bins{node.integer("output_height", 1), node.integer("output_width", 1)};
  if (x.rank() != 4) fail_import("the input must have four axes");
  if (ratio <= 0 || node.text("mode", "avg") != "avg")
    throw Uncountable(ratio <= 0 ? "the number of samples depends on data" : "only mode 'avg' is supported",
                      {spec_of({rois.fixed(), x.dim(1), bins[0], bins[1]}, x.type())});
  const bool centres = node.opset() >= 16 && node.text("coordinate_transformation_mode", "half_pixel") == "half_pixel";
  const Value corners = shifted(scaled(boxes, node.real("spatial_scale", 1)), centres ? -0.5 : 0);
  const Lengths grid{rois, product(bins[0], ratio), product(bins[1], ratio)};
  const auto spread = [&](const Value& values, Dim axis) {
    return reshape(expand(unsqueeze(values, {2 - axis}), grid), {1, grid.elements()});
  };
  std::vector<std::vector<Tap>> axes(2);
  for (const Dim axis : {0, 1}) {
    const Dim count = grid[static_cast<std::size_t>(axis) + 1].fixed();
    const Length side = x.length(axis + 2);
    const auto size = static_cast<double>(side >= 2 ? side.sample() : side.fixed());
    const Value start = narrow(corners, 1, 1 - axis, 1), extent = narrow(corners, 1, 3 - axis, 1) - start;
    const Value steps = scaled(shifted(cast(iota(x, count), x.type()), 0.5), 1 / static_cast<double>(count));
    const Value at = start + (centres ? extent : binary(Binary::maximum, extent, like(x, 1))) * steps;
    const Value near = cast(binary(Binary::equal, clamped(at, -1, size), at), x.type());
    for (const Tap& tap : taps_at(clamped(at, 0, size - 1), Interpolation::linear)) {
      Value index = clamped(tap.index, 0, size - 1);
      // The images of the batch lie one below the other.
      if (axis == 0) index = index + scaled(unsqueeze(cast(node.input(2), x.type()), {1}), size);
      axes[static_cast<std::size_t>(axis)].push_back({spread(index, axis), spread(tap.weight * near, axis)});
    }
  }
  const Value images = reshape(permute(x, {1, 0, 2, 3}), {1, x.length(1), x.length(0) * x.length(2), x.length(3)});
  const Value samples = reshape(sample(images, axes), {x.length(1), rois, bins[0], ratio, bins[1], ratio});
  node.output(permute(reduce(Reduction::mean, samples, {3, 5}, false), {1, 0, 2, 3}));
}

inline constexpr Rule sampling_rules[] = {
    {"GridSample", lower_grid_sample},
    {"com.microsoft.GridSample", lower_grid_sample},
    {"AffineGrid", lower_affine_grid},
    {"RoiAlign", lower_roi_align},
};

}  // namespace flopwise::detail::onnx
