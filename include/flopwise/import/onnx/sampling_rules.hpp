// Ops that read a tensor between its elements, and the grid that they often read it on.
#pragma once

#include <vector>

#include "flopwise/import/onnx/layout_rules.hpp"
#include "flopwise/ops/sampling.hpp"

namespace flopwise::detail::onnx {

inline void lower_grid_sample(OnnxNode& node) {
  using enum Interpolation;
  constexpr Interpolation modes[] = {linear, linear, nearest, cubic, cubic};
  constexpr GridPadding paddings[] = {GridPadding::zeros, GridPadding::border, GridPadding::reflection};
  const GridSample op{modes[choice(node, "mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})],
                      paddings[choice(node, "padding_mode", {"zeros", "border", "reflection"})],
                      node.flag("align_corners")};
  node.output(node.input(0).lowering().apply(op, {node.input(0), node.input(1)}));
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

inline void lower_roi_align(OnnxNode& node) {
  const Value &x = node.input(0), &boxes = node.input(1);
  const Dim ratio = node.integer("sampling_ratio", 0);
  const Dims bins{node.integer("output_height", 1), node.integer("output_width", 1)};
  if (x.rank() != 4) fail_import("the input must have four axes");
  if (ratio <= 0 || node.text("mode", "avg") != "avg")
    throw Uncountable(ratio <= 0 ? "the number of samples depends on data" : "only mode 'avg' is supported",
                      {spec_of({boxes.dim(0), x.dim(1), bins[0], bins[1]}, x.type())});
  const bool centres = node.opset() >= 16 && node.text("coordinate_transformation_mode", "half_pixel") == "half_pixel";
  const RoIAlign op({bins[0], bins[1]}, ratio, {node.real("spatial_scale", 1), centres});
  node.output(x.lowering().apply(op, {x, boxes, node.input(2)}));
}

inline constexpr Rule sampling_rules[] = {
    {"GridSample", lower_grid_sample},
    {"com.microsoft.GridSample", lower_grid_sample},
    {"AffineGrid", lower_affine_grid},
    {"RoiAlign", lower_roi_align},
};

}  // namespace flopwise::detail::onnx
