// Ops that sample an image between its elements, and torchvision's ops on boxes.
#pragma once

#include "flopwise/import/torch/window_rules.hpp"
#include "flopwise/ops/sampling.hpp"

namespace flopwise::detail::aten {

inline GridSample grid_sample_of(const Call& call) {
  constexpr Interpolation modes[] = {Interpolation::linear, Interpolation::nearest, Interpolation::cubic};
  constexpr GridPadding paddings[] = {GridPadding::zeros, GridPadding::border, GridPadding::reflection};
  return {modes[normal_axis(call.integer("interpolation_mode"), 3)],
          paddings[normal_axis(call.integer("padding_mode"), 3)], call.flag("align_corners")};
}

inline void lower_grid_sample(Call& call) {
  call.result(call.apply(grid_sample_of(call), {call.tensor(0), call.tensor(1)}));
}

/// The matrices multiply a fixed grid of points, each with a last coordinate of 1.
inline void lower_affine_grid(Call& call) {
  const Value matrices = call.tensor();
  const Lengths points{call.shape().part(1, call.rank() - 1).elements(), matrices.length(-1)};
  call.result(matmul(unforeseen(call.lowering(), points, call.type()), matrices, false, true));
}

inline RoIAlign roi_align_of(const Call& call) {
  const Dim ratio = call.integer("sampling_ratio");
  if (ratio <= 0) throw Uncountable("the number of samples depends on data; give a sampling_ratio");
  return {{call.integer("pooled_height"), call.integer("pooled_width")},
          ratio,
          {call.real("spatial_scale"), call.flag("aligned")}};
}

inline void lower_roi_align(Call& call) {
  call.result(call.apply(roi_align_of(call), {call.tensor(0), call.tensor("rois")}));
}

inline Sliding deformed_window(const Call& call) {
  Sliding window = Sliding::over(part(call.traced("weight").shape.fixed(), 2));
  if (window.kernel.size() != 2) fail_import("its weight must have four axes");
  window.stride = {call.integer("stride_h"), call.integer("stride_w")};
  window.dilation = {call.integer("dilation_h"), call.integer("dilation_w")};
  window.before = window.after = {call.integer("pad_h"), call.integer("pad_w")};
  return window;
}

inline void lower_deformed_convolution(Call& call) {
  const Value filter = call.tensor("weight");
  Values sources{call.tensor(0), call.tensor("offset")};
  if (call.flag("use_mask")) sources.push_back(call.tensor("mask"));
  call.result(deformed_convolution(sources, filter, call.tensor("bias"), deformed_window(call), call.integer("groups"),
                                   call.integer("offset_groups")));
}

/// Every pair of boxes has its overlap worked out, as the kernel for GPUs does. That for CPUs skips the boxes that are
/// suppressed, so its work depends on data, and is at most this.
inline void lower_non_max_suppression(Call& call) {
  const Value boxes = stand_in(call.tensor(0));
  const Length count = boxes.length(0), pairs = divide_down(count * (count - 1), 2);
  call.lowering().note("non-max suppression is counted as if it compared every pair of boxes");
  const Value corners = picked(boxes, {pairs, 2}), areas = rearranged({boxes, call.tensor(1)}, {pairs});
  const Value starts = binary(Binary::maximum, corners, corners);
  const Value sides = unary(Unary::relu, binary(Binary::minimum, corners, corners) - starts);
  const Value width = pick(sides, 1, 0), overlap = width * pick(sides, 1, 1), both = areas + areas;
  call.result(picked(overlap / (both - overlap) > call.real("iou_threshold"), call.shape()));
}

inline constexpr Rule vision_rules[] = {
    {"grid_sampler grid_sampler_2d grid_sampler_3d", lower_grid_sample},
    {"affine_grid_generator", lower_affine_grid},
    {"torchvision.roi_align", lower_roi_align},
    {"torchvision.deform_conv2d", lower_deformed_convolution},
    {"torchvision.nms", lower_non_max_suppression},
};

}  // namespace flopwise::detail::aten
