// The operations that do a layer's work on tensors that they are given.
#pragma once

#include "flopwise/import/keras/array_operations.hpp"
#include "flopwise/import/keras/core_layers.hpp"
#include "flopwise/import/keras/spatial_layers.hpp"

namespace flopwise::detail::keras {

inline Dim channels_of(const LayerCall& call) {
  return call.input().dim(call.layout() == Layout::channels_first ? 1 : -1);
}

// The kernel is window x inputs of a group x filters, or for a depthwise one, window x inputs x multiplier.
inline Values convolve(LayerCall& call) {
  const Value kernel = call.operand(call.argument(1));
  const std::size_t rank = spatial_rank(call);
  const bool depthwise = call.kind == "depthwiseconv";
  const Dim inputs = depthwise ? 1 : kernel.dim(-2);
  const Dims taps = part(kernel.dims(), 0, rank);
  const Value stored =
      viewed(kernel, joined({taps, {inputs, product(depthwise ? kernel.dim(-2) : 1, kernel.dim(-1))}}));
  const Value filters = permute(stored, joined({{-1, -2}, first_axes(rank)}));
  return {convolution(call.input(), filters, {}, sliding(call, taps), floor_div(channels_of(call), inputs))};
}

// Keras copies the patches by a convolution whose filters each pick one element.
inline Values extract_patches(LayerCall& call) {
  const Dims size = each_axis(call, "size", 1), patch = joined({{channels_of(call)}, size});
  const Value filters = call.constant(joined({{element_count(patch)}, patch}));
  return {convolution(call.input(), filters, {}, sliding(call, size, size), 1)};
}

// The scale and the shift are arguments.
inline Values normalize_by_arguments(LayerCall& call) {
  const Dims axes = normalized_axes(call);
  const int count = static_cast<int>(axes.size());
  if (call.flag("rms_scaling", false)) throw Uncountable(unknown_key("rms_scaling", true), {call.input().spec()});
  Value y = call.kind == "rmsnorm" ? on_last_axes(call, RMSNorm{count, false, call.epsilon(1e-7)}, axes)
                                   : on_last_axes(call, LayerNorm{count, false, false, call.epsilon(1e-7)}, axes);
  if (const Json& scale = call.argument(1); !scale.is_null()) y = y * call.operand(scale);
  if (const Json& shift = call.argument(2); !shift.is_null()) y = y + call.operand(shift);
  return {y};
}

// On batch x tokens x heads x size. As in the layers, all pairs count under any mask.
inline Values dot_product_attention(LayerCall& call) {
  if (!call.option("bias").is_null()) call.leave_out(unknown_key("bias", {}));
  Values qkv{call.operand(call.argument(0)), call.operand(call.argument(1)), call.operand(call.argument(2))};
  const Lengths result{qkv[0].length(0), qkv[0].length(1), qkv[0].dim(2), qkv[2].dim(3)};
  Attention<> op({.heads = qkv[0].dim(2), .kv_heads = qkv[1].dim(2)});
  op.options.softcap = call.number({"attn_logits_soft_cap"}, 0);
  for (Value& x : qkv) x = call.apply(Flatten{2}, x);
  return {viewed(call.apply(op, qkv), result)};
}

inline Values resize_image(LayerCall& call) {
  ResizeOptions options = resize_options(call);
  if (call.any_of({"interpolation", "method"}).is_null()) options.mode = Interpolation::linear;
  const Resize<> op(shape_from(call.sizes(call.option("size"))), options);
  // One image may come without a batch axis.
  if (call.input().rank() == 3) return {squeeze(call.apply(op, unsqueeze(call.input(), {0})), {0})};
  return {call.apply(op, call.input())};
}

inline Values bias_add(LayerCall& call) {
  const Value x = call.input(), bias = call.operand(call.argument(1));
  return {x + (call.layout() == Layout::channels_first ? along_axis(bias, 1, x.rank()) : bias)};
}

inline void add_network_operations(Rules& ops) {
  ops["conv"] = ops["depthwiseconv"] =
      function(convolve, "strides padding data_format dilation_rate", {}, "first kernel");
  ops["maxpool"] = ops["averagepool"] = function(pool_layer, "pool_size strides padding data_format");
  ops["extractpatches"] = function(extract_patches, "size strides dilation_rate padding data_format");
  ops["layernorm"] = function(normalize_by_arguments, "axis rms_scaling", "epsilon", "first gamma beta");
  ops["rmsnorm"] = function(normalize_by_arguments, "axis", "epsilon", "first scale");
  ops["dotproductattention"] = function(dot_product_attention, "attn_logits_soft_cap",
                                        "is_causal flash_attention scale", "query key value bias mask scale");
  ops["glu"] =
      function([](LayerCall& c) { return Values{gated(c, c.input(), static_cast<int>(c.size("axis", -1)))}; }, "axis");
  ops["biasadd"] = function(bias_add, "data_format", {}, "first bias");
  ops["resize"] =
      function(resize_image, "size interpolation method antialias data_format",
               "crop_to_aspect_ratio pad_to_aspect_ratio fill_mode fill_value align_corners preserve_aspect_ratio=0");
}

}  // namespace flopwise::detail::keras
