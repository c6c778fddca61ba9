// Convolution, pooling, padding and resizing layers, in one to three dimensions.
#pragma once

#include <string>

#include "flopwise/import/keras/activations.hpp"
#include "flopwise/import/lower/window_steps.hpp"

namespace flopwise::detail::keras {

// The digit in a class name such as "Conv2DTranspose". An operation has none, and goes by its input.
inline std::size_t spatial_rank(const LayerCall& call) {
  const std::size_t digit = call.kind.find_first_of("123");
  if (digit != std::string::npos) return static_cast<std::size_t>(call.kind[digit] - '0');
  return std::clamp<std::size_t>(call.input().rank(), 3, 5) - 2;
}

// An option with one number for all spatial axes, or one for each.
inline Dims each_axis(const LayerCall& call, const char* key, Dim otherwise) {
  Dims sizes = sizes_of(call.option(key));
  if (sizes.size() <= 1) return Dims(spatial_rank(call), sizes.empty() ? otherwise : sizes[0]);
  if (sizes.size() != spatial_rank(call)) fail_import(in_quotes(key) + " has the wrong number of sizes");
  return sizes;
}

// Without strides, it moves by `usual_stride` if that is given.
inline Sliding sliding(const LayerCall& call, const Dims& kernel, const Dims& usual_stride = {}) {
  const std::string padding = plain_name(text_of(call.option("padding")));
  if (padding != "valid" && padding != "same" && padding != "causal")
    fail_import("the padding " + in_quotes(padding) + " is not known");
  Sliding window = Sliding::over(kernel, call.layout());
  window.rule = padding == "same" ? same : padding == "causal" ? causal : valid;
  const bool usual = !usual_stride.empty() && sizes_of(call.option("strides")).empty();
  window.stride = usual ? usual_stride : each_axis(call, "strides", 1);
  window.dilation = each_axis(call, "dilation_rate", 1);
  return window;
}

inline Sliding kernel_window(const LayerCall& call) { return sliding(call, each_axis(call, "kernel_size", 1)); }

inline Values convolution_layer(LayerCall& call) {
  const AnyOp op =
      convolution_op(kernel_window(call), call.size("filters"), call.size("groups", 1), call.flag("use_bias", true));
  return {activate(call, call.apply(op, call.float_input()))};
}

// A separable convolution has its bias on the pointwise part.
inline Values depthwise(LayerCall& call) {
  const bool separable = call.kind.starts_with("Separable"), bias = call.flag("use_bias", true);
  const AnyOp op = depthwise_op(kernel_window(call), call.size("depth_multiplier", 1), bias && !separable);
  Value y = call.apply(op, call.float_input());
  const Sliding point = Sliding::over(Dims(spatial_rank(call), 1), call.layout());
  if (separable) y = call.apply(convolution_op(point, call.size("filters"), 1, bias), y);
  return {activate(call, y)};
}

// Without an output padding, "valid" fills the last stride. With one, "same" crops half a window from each end.
inline Values transposed(LayerCall& call) {
  Sliding window = kernel_window(call);
  Dims extra = each_axis(call, "output_padding", 0);
  const bool given = !call.option("output_padding").is_null();
  for (std::size_t axis = 0; axis < extra.size(); ++axis) {
    if (!given && window.rule == valid) extra[axis] = maximum(window.stride[axis] - window.span(axis), 0);
    if (given && window.rule == same) window.before[axis] = window.after[axis] = window.span(axis) / 2;
  }
  if (given) window.rule = PaddingRule::given;
  const AnyOp op = transposed_op(window, call.size("filters"), extra, 1, call.flag("use_bias", true));
  return {activate(call, call.apply(op, call.float_input()))};
}

inline Pooling pooling_kind(const LayerCall& call) {
  return plain_name(call.kind).find("max") == std::string::npos ? Pooling::average : Pooling::max;
}

inline Values pool_layer(LayerCall& call) {
  const Dims size = each_axis(call, "pool_size", 2);
  // Only QKeras gives a pool an activation.
  return {activate(call, pool(pooling_kind(call), call.input(), sliding(call, size, size), false))};
}

inline Values adaptive_pool(LayerCall& call) {
  const Dims size = each_axis(call, "output_size", 1);
  const auto make = [&]<int Rank>() {
    return AdaptivePool<Rank>{pooling_kind(call), per_axis<Rank>(size), {call.layout()}};
  };
  return {call.apply(with_rank(size.size(), make), call.input())};
}

inline Values global_pool(LayerCall& call) {
  const GlobalPool op{pooling_kind(call), {call.flag("keepdims", false), call.layout()}};
  return {activate(call, call.apply(op, call.input()))};
}

inline std::size_t spatial_position(const LayerCall& call, const Value& x, std::size_t index) {
  return normal_axis(spatial_axis(call.layout(), static_cast<int>(index)), x.rank());
}

// The amounts are one number, one for each axis, or a pair for each axis; in one dimension, a pair.
inline Values pad_or_crop(LayerCall& call) {
  const Value x = call.input();
  const bool crop = call.kind.starts_with("Cropping");
  const Json& amounts = call.option(crop ? "cropping" : "padding");
  Dims before(x.rank()), after(x.rank());
  std::vector<AxisRange> kept = whole_ranges(x);
  for (std::size_t index = 0; index < spatial_rank(call); ++index) {
    const Dims ends = sizes_of(spatial_rank(call) > 1 && amounts.is_array() ? amounts.at(index) : amounts);
    const std::size_t axis = spatial_position(call, x, index);
    before[axis] = ends.at(0);
    after[axis] = ends.back();
    kept[axis] = {before[axis], kept[axis].count - before[axis] - after[axis], 1};
  }
  return {crop ? slice(x, kept) : pad(x, before, after, PadMode::constant, 0)};
}

inline ResizeOptions resize_options(const LayerCall& call) {
  const std::string name = text_of(call.any_of({"interpolation", "method"}));
  if (!name.empty() && name != "nearest" && name != "bilinear" && name != "bicubic")
    call.leave_out(unknown_key("interpolation", Json(name)));
  if (call.flag("antialias", false)) call.leave_out(unknown_key("antialias", true));
  // TensorFlow's cubic has another coefficient than ours.
  if (name == "bicubic") call.lowering.site().stands_in = true;
  const Interpolation mode = name == "bilinear"  ? Interpolation::linear
                             : name == "bicubic" ? Interpolation::cubic
                                                 : Interpolation::nearest;
  return {.mode = mode, .layout = call.layout()};
}

inline Values upsampling(LayerCall& call) {
  const Dims times = each_axis(call, "size", 2);
  Factors factors(1);
  factors.count = static_cast<int>(times.size());
  for (std::size_t axis = 0; axis < times.size(); ++axis) factors.each[axis] = times[axis];
  return {call.apply(Upsample(factors, resize_options(call)), call.input())};
}

// An image smaller than the crop is resized instead.
inline Values fixed_size(LayerCall& call) {
  const Value x = call.input();
  const Dims sides{call.size("height"), call.size("width")};
  std::vector<AxisRange> crop = whole_ranges(x);
  ResizeOptions options = resize_options(call);
  bool fits = call.kind != "Resizing";
  for (std::size_t index = 0; index < 2 && fits; ++index) {
    AxisRange& range = crop[spatial_position(call, x, index)];
    fits = range.count >= sides[index];
    range = {divide_down(range.count - sides[index], 2), sides[index], 1};
  }
  if (fits) return {slice(x, crop)};
  if (call.kind != "Resizing") options.mode = Interpolation::linear;
  return {call.apply(Resize<>(shape_from(sides), options), x)};
}

// Cropping or padding to the aspect ratio moves elements, and leaves the result's size as it is.
inline constexpr const char* aspect_ratio_keys =
    "crop_to_aspect_ratio pad_to_aspect_ratio fill_mode fill_value bounding_box_format";

inline void add_spatial_layers(Rules& layers) {
  constexpr auto of_convolution = "filters kernel_size strides padding activation use_bias";
  const Keys convolution{"filters kernel_size strides padding data_format dilation_rate groups activation use_bias",
                         "rank lora_rank=0 lora_alpha", of_convolution};
  const Keys transposition{
      "filters kernel_size strides padding output_padding data_format dilation_rate activation use_bias",
      "rank groups=1", of_convolution};
  const Keys separation{
      "filters depth_multiplier kernel_size strides padding data_format dilation_rate activation use_bias",
      "rank groups=1", "kernel_size depth_multiplier strides padding"};
  for (const std::string d : {"1D", "2D", "3D"}) {
    layers["Conv" + d] = {convolution_layer, convolution};
    layers["Conv" + d + "Transpose"] = {transposed, transposition};
    layers["DepthwiseConv" + d] = layers["SeparableConv" + d] = {depthwise, separation};
    layers["MaxPooling" + d] = layers["AveragePooling" + d] = {
        pool_layer, {"pool_size strides padding data_format", {}, "pool_size strides padding"}};
    layers["AdaptiveMaxPooling" + d] = layers["AdaptiveAveragePooling" + d] = {
        adaptive_pool, {"output_size data_format", {}, "output_size data_format"}};
    layers["GlobalMaxPooling" + d] = layers["GlobalAveragePooling" + d] = {
        global_pool, {"data_format keepdims", {}, d == "1D" ? "" : "data_format", "inputs mask"}};
    layers["ZeroPadding" + d] = {pad_or_crop, {"padding data_format", {}, "padding"}};
    layers["Cropping" + d] = {pad_or_crop, {"cropping data_format", {}, "cropping"}};
    layers["UpSampling" + d] = {upsampling, {"size data_format interpolation", {}, "size"}};
  }
  layers["Resizing"] = layers["CenterCrop"] = layers["RandomCrop"] = {
      fixed_size,
      {"height width data_format interpolation antialias", aspect_ratio_keys, "height width", "data training"}};
}

}  // namespace flopwise::detail::keras
