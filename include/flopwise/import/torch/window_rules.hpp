// Convolutions, pools, patches and resizing.
#pragma once

#include <algorithm>
#include <vector>

#include "flopwise/import/lower/window_steps.hpp"
#include "flopwise/import/torch/call.hpp"
#include "flopwise/ops/resize.hpp"

namespace flopwise::detail::aten {

/// The number in the name of an op such as `max_pool2d`.
inline std::size_t spatial_axes(const Call& call) { return call.named("3d") ? 3 : call.named("2d") ? 2 : 1; }

/// PyTorch takes a single sample without a batch axis.
inline Value as_batch(const Value& x, std::size_t axes) { return x.rank() == axes + 1 ? unsqueeze(x, {0}) : x; }
inline TensorSpec<> as_batch(const TensorSpec<>& x, std::size_t axes) {
  const Dims sizes(x.shape.begin(), x.shape.end());
  return sizes.size() == axes + 1 ? spec_of(joined({{1}, sizes}), x.type) : x;
}

inline Sliding window_of(const Call& call, const Dims& kernel, const Dims& usual_stride = {1}) {
  Sliding window = Sliding::over(kernel);
  window.stride = call.per_axis("stride", kernel.size(), usual_stride);
  window.dilation = call.per_axis("dilation", kernel.size(), {1});
  window.before = window.after = call.per_axis("padding", kernel.size(), {0});
  if (call.text("padding") == "same") window.rule = PaddingRule::same;
  window.ceil = call.flag("ceil_mode");
  return window;
}

inline AnyOp convolution_of(const Call& call, bool bias) {
  const Dims filter = call.traced("weight").shape.fixed();
  if (filter.size() < 3) fail_import("its weight has no spatial axis");
  const Sliding window = window_of(call, part(filter, 2));
  const Dim groups = call.integer("groups", 1);
  if (!call.named("transpose") && !call.flag("transposed")) return convolution_op(window, filter[0], groups, bias);
  const Dims extra = call.per_axis("output_padding", window.kernel.size(), {0});
  return transposed_op(window, product(filter[1], groups), extra, groups, bias);
}

inline void lower_convolution(Call& call) {
  const AnyOp op = convolution_of(call, call.has("bias"));
  const Value x = as_batch(call.tensor(), call.traced("weight").shape.size() - 2), filter = call.tensor("weight");
  call.result(apply_layer(op, x, {filter, call.optional("bias")}));
}

inline Pooling pooling_of(const Call& call) { return call.named("max") ? Pooling::max : Pooling::average; }

inline AnyOp pool_of(const Call& call) {
  const Dims kernel = call.per_axis("kernel_size", spatial_axes(call), {});
  return pool_op(pooling_of(call), window_of(call, kernel, kernel), call.flag("count_include_pad", true));
}

inline void lower_pool(Call& call) {
  if (call.has("divisor_override")) call.lowering().site().stands_in = true;
  call.result(call.apply(pool_of(call), {as_batch(call.tensor(), spatial_axes(call))}));
}

/// `shape` is that of the result.
inline AnyOp adaptive_pool_of(const Call& call, const Lengths& shape) {
  const Dims sides = shape.part(shape.size() - std::min(shape.size(), spatial_axes(call))).fixed();
  if (element_count(sides) == 1) return GlobalPool{pooling_of(call)};
  return with_rank(sides.size(), [&]<int Rank>() {
    return AdaptivePool<Rank>{pooling_of(call), per_axis<Rank>(sides)};
  });
}

inline void lower_adaptive_pool(Call& call) {
  call.result(call.apply(adaptive_pool_of(call, call.shape()), {as_batch(call.tensor(), spatial_axes(call))}));
}

inline Sliding patches_of(const Call& call) { return window_of(call, call.per_axis("kernel_size", 2, {})); }
inline void lower_unfold(Call& call) { call.result(unfold(as_batch(call.tensor(), 2), patches_of(call))); }
inline void lower_fold(Call& call) {
  call.result(fold_into(call.shape().part(call.rank() - 2), as_batch(call.tensor(), 1), patches_of(call)));
}

/// `shape` is that of the result.
inline Resize<> resize_of(const Call& call, const Lengths& shape) {
  ResizeOptions options{.mode = call.named("nearest") ? Interpolation::nearest
                                : call.named("cubic") ? Interpolation::cubic
                                                      : Interpolation::linear};
  if (call.flag("align_corners")) options.alignment = Alignment::align_corners;
  if (call.named("nearest") && !call.named("exact"))
    options = {Interpolation::nearest, Alignment::asymmetric, NearestRounding::down};
  return Resize<>(sample_shape(shape.part(2)), options);
}

/// PyTorch places its samples by the factor that it is given, even where the rounded size has another ratio.
inline bool has_inexact_factor(const Call& call) {
  std::vector<double> factors;
  for (const Argument& item : call.argument("scale_factors").items) factors.push_back(item.real);
  for (const Key key : {"scales_d", "scales_h", "scales_w|scales"})
    if (call.has(key)) factors.push_back(call.real(key));
  const Dims from = call.traced(0).shape.samples(), to = call.shape().samples();
  for (std::size_t back = 1; back <= std::min({factors.size(), from.size(), to.size()}); ++back)
    if (static_cast<double>(from[from.size() - back]) * factors[factors.size() - back] !=
        static_cast<double>(to[to.size() - back]))
      return true;
  return false;
}

/// An antialiasing filter widens as it shrinks an image, so that every input element is read as if none were lost.
inline void lower_resize(Call& call) {
  const Value x = call.tensor();
  Lengths shape = call.shape();
  if (has_inexact_factor(call)) call.lowering().site().stands_in = true;
  if (!call.named("_aa")) return call.result(call.apply_sized(resize_of(call, shape), {x}, shape));
  call.lowering().note("a resize with antialiasing is counted as a plain one to the larger size of each axis");
  for (std::size_t axis = 2; axis < shape.size(); ++axis) shape[axis] = larger(shape[axis], x.lengths().at(axis));
  call.result(picked(call.apply_sized(resize_of(call, shape), {stand_in(x)}, shape), call.shape()));
}

inline constexpr Rule window_rules[] = {
    {"conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution _convolution "
     "_convolution_mode convolution_overrideable cudnn_convolution cudnn_convolution_transpose mkldnn_convolution "
     "miopen_convolution _slow_conv2d_forward",
     lower_convolution},
    {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices "
     "avg_pool1d avg_pool2d avg_pool3d",
     lower_pool},
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d "
     "adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d",
     lower_adaptive_pool},
    {"im2col", lower_unfold},
    {"col2im", lower_fold},
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d "
     "_upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d "
     "_upsample_bilinear2d_aa _upsample_bicubic2d_aa",
     lower_resize},
};

}  // namespace flopwise::detail::aten
