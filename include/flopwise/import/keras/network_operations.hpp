// The operations that do a layer's work on tensors that they are given.
#pragma once

#include "flopwise/import/keras/array_operations.hpp"
#include "flopwise/import/keras/core_layers.hpp"
#include "flopwise/import/keras/spatial_layers.hpp"

namespace flopwise::detail::keras {

// TensorFlow's functions of these names take other arguments than those of keras.ops.
inline constexpr std::string_view other_in_tensorflow[] = {"conv", "depthwiseconv", "maxpool", "averagepool",
                                                           "extractpatches"};

inline Dim channels_of(const LayerCall& call) {
  return call.input().dim(call.layout() == Layout::channels_first ? 1 : -1);
}

// The kernel is window x inputs of a group x filters, or for a depthwise one, window x inputs x multiplier.
inline Values convolve(LayerCall& call) {
  const Value kernel = call.operand(call.argument(1, {"kernel"}));
  const std::size_t rank = spatial_rank(call);
  const bool depthwise = call.kind == "DepthwiseConv";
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
  if (call.flag("rms_scaling", false)) throw Uncountable(std::string("rms_scaling has no mapping") + advice);
  Value y = call.kind == "RMSNorm" ? on_last_axes(call, RMSNorm{count, false}, axes)
                                   : on_last_axes(call, LayerNorm{count, false, false}, axes);
  if (const Json& scale = call.argument(1, {"gamma", "scale"}); !scale.is_null()) y = y * call.operand(scale);
  if (const Json& shift = call.argument(2, {"beta"}); !shift.is_null()) y = y + call.operand(shift);
  return {y};
}

// On batch x tokens x heads x size. As in the layers, all pairs count under any mask.
inline Values dot_product_attention(LayerCall& call) {
  if (!call.argument(3, {"bias"}).is_null()) throw Uncountable(std::string("its bias has no mapping") + advice);
  Values qkv{call.operand(call.argument(0, {"query"})), call.operand(call.argument(1, {"key"})),
             call.operand(call.argument(2, {"value"}))};
  const Dims result{qkv[0].dim(0), qkv[0].dim(1), qkv[0].dim(2), qkv[2].dim(3)};
  const Attention<> op({.heads = result[2], .kv_heads = qkv[1].dim(2)});
  for (Value& x : qkv) x = call.apply(Flatten{2}, x);
  return {viewed(call.apply(op, qkv), result)};
}

inline void add_network_operations(Rules& ops) {
  ops["conv"] = ops["depthwiseconv"] = convolve;
  ops["maxpool"] = ops["averagepool"] = pool_layer;
  ops["extractpatches"] = extract_patches;
  ops["layernorm"] = ops["rmsnorm"] = normalize_by_arguments;
  ops["dotproductattention"] = dot_product_attention;
  ops["glu"] = [](LayerCall& c) { return Values{gated(c, c.input(), static_cast<int>(c.size("axis", -1)))}; };
  ops["resize"] = [](LayerCall& c) {
    ResizeOptions options = resize_options(c);
    if (c.option({"interpolation", "method"}).is_null()) options.mode = Interpolation::linear;
    return Values{c.apply(Resize<>(shape_from(c.sizes(c.option("size"))), options), c.input())};
  };
}

}  // namespace flopwise::detail::keras
