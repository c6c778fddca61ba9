// The operations that do a layer's work on tensors that they are given.
#pragma once

#include "flopwise/import/keras/array_operations.hpp"
#include "flopwise/import/keras/core_layers.hpp"
#include "flopwise/import/keras/spatial_layers.hpp"

namespace flopwise::detail::keras {

// The kernel is window x inputs of a group x filters, or for a depthwise one, window x inputs x multiplier.
template <int Rank>
Tensors convolve(LayerCall& call) {
  const TensorId kernel = call.operand(call.argument(1, {"kernel"}));
  const Shape<> sizes = call.shape(kernel);
  const bool depthwise = call.kind == "DepthwiseConv";
  const Dim inputs = depthwise ? 1 : sizes[Rank];
  const Dim channels = call.shape(call.input())[channel_axis(call.layout(), Rank + 2)];
  Conv<Rank> op = convolution_op<Rank>(call, sizes.elements(depthwise ? Rank : Rank + 1, Rank + 2));
  op.options.groups = floor_div(channels, inputs);
  op.options.bias = false;
  Dims order{Rank + 1, Rank};
  Dims stored;
  for (int axis = 0; axis < Rank; ++axis) {
    op.kernel[axis] = stored.emplace_back(sizes[axis]);
    order.push_back(axis);
  }
  stored.insert(stored.end(), {inputs, op.filters});
  const TensorId filters = call.apply(Permute(axes_of(order)), call.reshape(kernel, stored));
  return call.apply_all(op, {call.input()}, {filters});
}

// TensorFlow's functions of the same names take other arguments.
template <Mapping One, Mapping Two, Mapping Three>
Tensors by_spatial_rank(LayerCall& call) {
  if (call.kind == "TFOpLambda") throw Unsupported{std::string("its function has no mapping") + advice};
  const int rank = call.rank(call.input()) - 2;
  return rank == 1 ? One(call) : rank == 2 ? Two(call) : Three(call);
}

// Keras copies the patches by a convolution whose filters each pick one element.
inline Tensors extract_patches(LayerCall& call) {
  if (call.kind == "TFOpLambda") throw Unsupported{std::string("its function has no mapping") + advice};
  const PerAxis<2> size = per_axis<2>(call, "size");
  const Dim channels = call.shape(call.input())[channel_axis(call.layout(), 4)];
  const Dim filters = Shape{channels, size[0], size[1]}.elements();
  Conv<2> op = convolution_op<2>(call, filters);
  op.kernel = size;
  op.options.stride = per_axis<2>(call, "strides", size);
  op.options.bias = false;
  return call.apply_all(op, {call.input()}, {call.constant({filters, channels, size[0], size[1]})});
}

// The scale and the shift are arguments.
inline Tensors normalize_by_arguments(LayerCall& call) {
  const Dims axes = normalized_axes(call);
  const int count = static_cast<int>(axes.size());
  if (call.flag("rms_scaling", false)) throw Unsupported{std::string("rms_scaling has no mapping") + advice};
  TensorId y = call.kind == "RMSNorm" ? on_last_axes(call, RMSNorm{count, false}, axes)
                                      : on_last_axes(call, LayerNorm{count, false, false}, axes);
  if (const Json& scale = call.argument(1, {"gamma", "scale"}); !scale.is_null())
    y = call.combine(Binary::multiply, y, call.operand(scale));
  if (const Json& shift = call.argument(2, {"beta"}); !shift.is_null())
    y = call.combine(Binary::add, y, call.operand(shift));
  return {y};
}

// On batch x tokens x heads x size. As in the layers, all pairs count under any mask.
inline Tensors dot_product_attention(LayerCall& call) {
  if (!call.argument(3, {"bias"}).is_null()) throw Unsupported{std::string("its bias has no mapping") + advice};
  Tensors qkv{call.operand(call.argument(0, {"query"})), call.operand(call.argument(1, {"key"})),
              call.operand(call.argument(2, {"value"}))};
  const Shape<> result = call.shape(qkv[0]).with(3, call.shape(qkv[2])[3]);
  const Attention<> op({.heads = result[2], .kv_heads = call.shape(qkv[1])[2]});
  for (TensorId& x : qkv) x = call.apply(Flatten{2}, x);
  return {call.reshape(call.apply(op, qkv), dims_of(result))};
}

inline void add_network_operations(Mappings& ops) {
  ops["conv"] = ops["depthwiseconv"] = by_spatial_rank<convolve<1>, convolve<2>, convolve<3>>;
  ops["maxpool"] = ops["averagepool"] = by_spatial_rank<pool<1>, pool<2>, pool<3>>;
  ops["extractpatches"] = extract_patches;
  ops["layernorm"] = ops["rmsnorm"] = normalize_by_arguments;
  ops["dotproductattention"] = dot_product_attention;
  ops["glu"] = [](LayerCall& c) { return Tensors{gated(c, c.input(), static_cast<int>(c.size("axis", -1)))}; };
  ops["resize"] = [](LayerCall& c) {
    ResizeOptions options = resize_options(c);
    if (c.option({"interpolation", "method"}).is_null()) options.mode = Interpolation::linear;
    return Tensors{c.apply(Resize<>(Shape<>(fixed_sizes(c.option("size"))), options), c.input())};
  };
}

}  // namespace flopwise::detail::keras
