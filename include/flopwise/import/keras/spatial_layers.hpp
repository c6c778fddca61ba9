// Convolution, pooling, padding and resizing layers, in one to three dimensions.
#pragma once

#include "flopwise/import/keras/activations.hpp"

namespace flopwise::detail::keras {

template <int Rank>
PerAxis<Rank> per_axis(const LayerCall& call, const char* key, PerAxis<Rank> otherwise = 1) {
  const Dims sizes = sizes_of(call.option(key));
  if (sizes.size() > 1 && sizes.size() != Rank) fail_import(in_quotes(key) + " has the wrong number of sizes");
  for (int axis = 0; axis < Rank && !sizes.empty(); ++axis)
    otherwise[axis] = sizes[static_cast<std::size_t>(axis) % sizes.size()];
  return otherwise;
}

inline PaddingRule padding_rule(const LayerCall& call) {
  const std::string name = plain_name(text_of(call.option("padding")));
  if (name != "valid" && name != "same" && name != "causal")
    fail_import("the padding " + in_quotes(name) + " is not known");
  return name == "same" ? same : name == "causal" ? causal : valid;
}

template <int Rank>
Conv<Rank> convolution_op(const LayerCall& call, Dim filters) {
  return {filters,
          per_axis<Rank>(call, "kernel_size"),
          {per_axis<Rank>(call, "strides"), padding_rule(call), per_axis<Rank>(call, "dilation_rate"),
           call.size("groups", 1), call.flag("use_bias", true), call.layout()}};
}

template <int Rank>
Tensors convolution(LayerCall& call) {
  return {activate(call, call.apply(convolution_op<Rank>(call, call.size("filters")), call.as_float(call.input())))};
}

// A separable convolution has its bias on the pointwise part.
template <int Rank>
Tensors depthwise(LayerCall& call) {
  const bool separable = call.kind.starts_with("Separable");
  const Conv<Rank> plain = convolution_op<Rank>(call, 1);
  const auto& o = plain.options;
  const DepthwiseConv<Rank> op(plain.kernel, {o.stride, o.padding, o.dilation, call.size("depth_multiplier", 1),
                                              o.bias && !separable, o.layout});
  TensorId y = call.apply(op, call.as_float(call.input()));
  if (separable) y = call.apply(Conv<Rank>(call.size("filters"), 1, {.bias = o.bias, .layout = o.layout}), y);
  return {activate(call, y)};
}

// Without an output padding, "valid" fills the last stride. With one, "same" crops half a window from each end.
template <int Rank>
Tensors transposed(LayerCall& call) {
  const Conv<Rank> plain = convolution_op<Rank>(call, 1);
  const auto& o = plain.options;
  ConvTranspose<Rank> op(
      call.size("filters"), plain.kernel,
      {o.stride, o.padding, per_axis<Rank>(call, "output_padding", 0), o.dilation, 1, o.bias, o.layout});
  const bool given = !call.option("output_padding").is_null();
  for (int axis = 0; axis < Rank; ++axis) {
    const Dim span = (plain.kernel[axis] - 1) * o.dilation[axis] + 1;
    if (!given && o.padding.rule == valid) op.options.output_padding[axis] = maximum(o.stride[axis] - span, 0);
    if (given && o.padding.rule == same) op.options.padding.before[axis] = op.options.padding.after[axis] = span / 2;
  }
  if (given) op.options.padding.rule = PaddingRule::given;
  return {activate(call, call.apply(op, call.as_float(call.input())))};
}

inline Pooling pooling_kind(const LayerCall& call) {
  return call.kind.find("Max") == std::string::npos ? Pooling::average : Pooling::max;
}

template <int Rank>
Tensors pool(LayerCall& call) {
  const PerAxis<Rank> window = per_axis<Rank>(call, "pool_size", 2);
  const PoolOptions<Rank> options{
      per_axis<Rank>(call, "strides", window), padding_rule(call), 1, false, false, call.layout()};
  return {call.apply(Pool<Rank>{pooling_kind(call), window, options}, call.input())};
}

template <int Rank>
Tensors adaptive_pool(LayerCall& call) {
  return {call.apply(AdaptivePool<Rank>{pooling_kind(call), per_axis<Rank>(call, "output_size"), {call.layout()}},
                     call.input())};
}

inline Tensors global_pool(LayerCall& call) {
  return {call.apply(GlobalPool{pooling_kind(call), {call.flag("keepdims", false), call.layout()}}, call.input())};
}

// The amounts are one number, one for each axis, or a pair for each axis; in one dimension, a pair.
template <int Rank>
Tensors pad_or_crop(LayerCall& call) {
  const bool crop = call.kind.starts_with("Cropping");
  const Json& amounts = call.option(crop ? "cropping" : "padding");
  Pad<> pad;
  Slice<> slice;
  for (int index = 0; index < Rank; ++index) {
    const Dims ends = sizes_of(Rank > 1 && amounts.is_array() ? amounts.at(static_cast<std::size_t>(index)) : amounts);
    const int axis = spatial_axis(call.layout(), index);
    pad = pad.also(axis, ends.at(0), ends.at(ends.size() - 1));
    slice = slice.also(axis, ends.at(0), call.shape(call.input())[axis] - ends.at(ends.size() - 1));
  }
  return {crop ? call.apply(slice, call.input()) : call.apply(pad, call.input())};
}

inline ResizeOptions resize_options(const LayerCall& call) {
  const std::string name = text_of(call.option({"interpolation", "method"}));
  if (!name.empty() && name != "nearest" && name != "bilinear" && name != "bicubic")
    throw Unsupported{"the interpolation " + in_quotes(name) + " has no mapping"};
  const Interpolation mode = name == "bilinear"  ? Interpolation::linear
                             : name == "bicubic" ? Interpolation::cubic
                                                 : Interpolation::nearest;
  return {.mode = mode, .layout = call.layout()};
}

template <int Rank>
Tensors upsampling(LayerCall& call) {
  Factors factors(1);
  factors.count = Rank;
  const PerAxis<Rank> times = per_axis<Rank>(call, "size", 2);
  for (int axis = 0; axis < Rank; ++axis) factors.each[static_cast<std::size_t>(axis)] = times[axis];
  return {call.apply(Upsample(factors, resize_options(call)), call.input())};
}

// An image smaller than the crop is resized instead.
inline Tensors fixed_size(LayerCall& call) {
  const Shape<> sides{call.size("height"), call.size("width")};
  Slice<> crop;
  bool fits = call.kind != "Resizing";
  for (int index = 0; index < 2 && fits; ++index) {
    const int axis = spatial_axis(call.layout(), index);
    const Dim spare = call.shape(call.input())[axis] - sides[index];
    crop = crop.also(axis, spare / 2, spare / 2 + sides[index]);
    fits = spare >= 0;
  }
  if (fits) return {call.apply(crop, call.input())};
  ResizeOptions options = resize_options(call);
  if (call.kind != "Resizing") options.mode = Interpolation::linear;
  return {call.apply(Resize<>(sides, options), call.input())};
}

template <int Rank>
void add_spatial_layers(Mappings& layers) {
  const std::string d = std::to_string(Rank) + "D";
  layers["Conv" + d] = convolution<Rank>;
  layers["Conv" + d + "Transpose"] = transposed<Rank>;
  layers["DepthwiseConv" + d] = layers["SeparableConv" + d] = depthwise<Rank>;
  layers["MaxPooling" + d] = layers["AveragePooling" + d] = pool<Rank>;
  layers["AdaptiveMaxPooling" + d] = layers["AdaptiveAveragePooling" + d] = adaptive_pool<Rank>;
  layers["GlobalMaxPooling" + d] = layers["GlobalAveragePooling" + d] = global_pool;
  layers["ZeroPadding" + d] = layers["Cropping" + d] = pad_or_crop<Rank>;
  layers["UpSampling" + d] = upsampling<Rank>;
  if (Rank == 2) layers["Resizing"] = layers["CenterCrop"] = layers["RandomCrop"] = fixed_size;
}

}  // namespace flopwise::detail::keras
