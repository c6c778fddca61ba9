// Convolutions, matrix products, pools, and the ops that convert or look up weights.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>

#include "flopwise/import/lower/quantize_steps.hpp"
#include "flopwise/import/lower/window_steps.hpp"
#include "flopwise/import/tflite/call.hpp"

namespace flopwise::detail::tflite {

/// Beside integer weights, a kernel on floats quantizes its input as it goes, and then multiplies integers.
inline Value operand_for(const Value& weight, const Value& x) {
  return is_float(x.type()) && !is_float(weight.type()) ? cast(x, ElementType::int8) : x;
}

/// A kernel scales its sums to the `type` of its result, which is no arithmetic of the model.
inline Value weighted(const AnyOp& op, const Value& x, const Value& weight, const Value& bias, ElementType type) {
  return x.lowering().apply_all(op, {operand_for(weight, x)}, bias ? Values{weight, bias} : Values{weight}, {},
                                type)[0];
}

/// The `matrix` is units x inputs. The bias may be absent.
inline Value dense(const Value& x, const Value& matrix, const Value& bias, ElementType type) {
  if (matrix.rank() != 2 || !require_equal(x.length(-1), matrix.length(1)))
    fail_import("rows of " + shape_text(x) + " do not fit a matrix of " + shape_text(matrix));
  // Where the matrix is computed, as in attention, the number of units may vary in a formula.
  if (matrix.varies() && !bias) return x.lowering().apply_all(MatMul{false, true}, {x, matrix}, {}, {}, type)[0];
  return weighted(Linear<>(matrix.dim(0), {.bias = static_cast<bool>(bias)}), x, matrix, bias, type);
}

inline Values lower_fully_connected(const Call& c) {
  const Length width = c.ranked(1, 2, 2).length(1);
  Value x = c.ranked(0, 1, max_rank);
  const bool keeps_axes = c.options.flag(2);
  if (!keeps_axes && x.length(-1) != width) x = reshape(x, completed({-1, width}, x.element_length()));
  const Value y = c.activated(dense(x, c[1], c.optional(2), c.output_type()), 0);
  return {keeps_axes ? y : viewed(y, {y.lengths().part(0, y.rank() - 1).elements(), y.length(-1)})};
}

inline Values lower_batch_matmul(const Call& c) {
  const Values operands{operand_for(c.ranked(1, 2, max_rank), c.ranked(0, 2, max_rank)), c[1]};
  return c.lowering.apply_all(MatMul{c.options.flag(0), c.options.flag(1)}, operands, {}, {}, c.output_type());
}

/// The options hold the padding first. Their fields for `strides` and `dilations` are given from the outermost axis on.
inline Sliding window_of(const Call& c, const Dims& size, std::initializer_list<int> strides,
                         std::initializer_list<int> dilations = {}) {
  Sliding window = Sliding::over(size, Layout::channels_last);
  window.rule = c.options.scalar<std::uint8_t>(0) == 0 ? same : valid;
  std::ranges::transform(strides, window.stride.begin(), [&](int field) { return c.options.integer(field); });
  std::ranges::transform(dilations, window.dilation.begin(), [&](int field) { return c.options.integer(field, 1); });
  if (std::ranges::min(joined({size, window.stride, window.dilation})) < 1)
    fail_import("a window's size, stride and dilation must be positive");
  return window;
}

/// Applies a convolution, whose filter has the library's layout once its axes are put in `order`.
inline Value convolve(const Call& c, const AnyOp& op, const Value& x, const Dims& order, const Value& bias) {
  const Value& filter = c[1];
  if (!filter.facts().stored) return weighted(op, x, permute(filter, order), bias, c.output_type());
  c.lowering.read_as(filter, filter.dims(), order);
  return weighted(op, x, filter, bias, c.output_type());
}

/// How many times `some` channels go into `all`.
inline Dim channel_ratio(const Call& c, Dim all, Dim some) {
  if (some < 1 || all % some != 0)
    fail_import("the channels of its input (" + shape_text(c[0]) + ") do not fit its filter (" + shape_text(c[1]) +
                ")");
  return all / some;
}

inline Values lower_conv_2d(const Call& c) {
  const Dims& filter = c.ranked(1, 4, 4).dims();
  const Dim groups = channel_ratio(c, c.ranked(0, 4, 4).dim(3), filter[3]);
  const AnyOp op = convolution_op(window_of(c, part(filter, 1, 3), {2, 1}, {5, 4}), filter[0], groups, c.has(2));
  return {c.activated(convolve(c, op, c[0], {0, 3, 1, 2}, c.optional(2)), 3)};
}

/// The option that names the multiplier is wrong in some files, and the kernels do not read it.
inline Values lower_depthwise_conv_2d(const Call& c) {
  const Dims& filter = c.ranked(1, 4, 4).dims();
  const Dim multiplier = channel_ratio(c, filter[3], c.ranked(0, 4, 4).dim(3));
  const AnyOp op = depthwise_op(window_of(c, part(filter, 1, 3), {2, 1}, {6, 5}), multiplier, c.has(2));
  return {c.activated(convolve(c, op, c[0], {3, 0, 1, 2}, c.optional(2)), 4)};
}

inline Values lower_conv_3d(const Call& c) {
  const Dims& filter = c.ranked(1, 5, 5).dims();
  const Dim groups = channel_ratio(c, c.ranked(0, 5, 5).dim(4), filter[3]);
  const AnyOp op = convolution_op(window_of(c, part(filter, 0, 3), {1, 3, 2}, {5, 7, 6}), filter[4], groups, c.has(2));
  return {c.activated(convolve(c, op, c[0], {4, 3, 0, 1, 2}, c.optional(2)), 4)};
}

/// The inputs are the shape of the result, the filter, x and the bias. The batch is that of x.
inline Values lower_transposed_conv(const Call& c) {
  const bool flat = c.op.name == "TRANSPOSE_CONV";
  const std::size_t rank = flat ? 4 : 5;
  const Dims& filter = c.ranked(1, rank, rank).dims();
  const Value& x = c.ranked(2, rank, rank);
  const Lengths result = c.sizes(0, rank);
  const Sliding forward =
      flat ? window_of(c, part(filter, 1, 3), {2, 1}) : window_of(c, part(filter, 0, 3), {1, 3, 2}, {5, 7, 6});
  require_channels(x, forward, filter.back());
  Dims unused;
  const auto window = tight_window(forward, result.part(1, rank - 1), x.lengths().part(1, rank - 1), unused);
  if (!window) fail_import("an input of " + shape_text(x) + " cannot give a result of " + lengths_text(result));
  const AnyOp op = transposed_op(*window, filter[flat ? 0 : 3], unused, 1, c.has(3));
  return {c.activated(convolve(c, op, x, flat ? Dims{3, 0, 1, 2} : Dims{4, 3, 0, 1, 2}, c.optional(3)), flat ? 3 : 4)};
}

inline Values lower_pool(const Call& c) {
  const Sliding window = window_of(c, {c.options.integer(4), c.options.integer(3)}, {2, 1});
  const Value& x = c.ranked(0, 4, 4);
  if (c.op.name == "L2_POOL_2D") return {c.activated(root(pool(Pooling::average, squared(x), window, false)), 5)};
  return {c.activated(pool(c.op.name == "MAX_POOL_2D" ? Pooling::max : Pooling::average, x, window, false), 5)};
}

/// The first scale and zero point of a tensor. Those of its other channels cost the same.
inline Quantization quantization_of(const Tensor& tensor) {
  const auto first = [&]<class T>(int field, T usual) {
    const std::string_view list = tensor.quantization.bytes<T>(field);
    if (!list.empty()) std::memcpy(&usual, list.data(), sizeof(T));
    return static_cast<double>(flatbuffers::EndianScalar(usual));
  };
  return {.scale = first(2, 1.0F), .zero_point = first(3, std::int64_t{0})};
}

/// From float16 it is a mere cast, which the caller adds.
inline Value dequantized(const Call& c, const Value& x, const Tensor& source) {
  if (is_float(x.type()) || !is_float(c.output_type())) return x;
  return c.lowering.apply_all(Dequantize{quantization_of(source)}, {x}, {}, {}, c.output_type())[0];
}

inline Values lower_fake_quant(const Call& c) {
  const double low = c.options.scalar<float>(0), high = c.options.scalar<float>(1);
  return {fake_quantize(stand_in(c[0]), like(c[0], low), like(c[0], high))};
}

inline constexpr Rule layer_rules[] = {
    {"CONV_2D", lower_conv_2d},
    {"DEPTHWISE_CONV_2D", lower_depthwise_conv_2d},
    {"CONV_3D", lower_conv_3d},
    {"TRANSPOSE_CONV CONV_3D_TRANSPOSE", lower_transposed_conv},
    {"FULLY_CONNECTED", lower_fully_connected},
    {"BATCH_MATMUL", lower_batch_matmul},
    {"AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", lower_pool},
    {"QUANTIZE",
     [](const Call& c) {
       return Values{c.apply(Quantize{c.output_type(), quantization_of(c.output())}, {c[0]})};
     }},
    {"DEQUANTIZE", [](const Call& c) { return Values{dequantized(c, c[0], c.input(0))}; }},
    {"DENSIFY", [](const Call& c) { return Values{identity(c[0])}; }},
    {"FAKE_QUANT", lower_fake_quant},
    {"EMBEDDING_LOOKUP", [](const Call& c) { return Values{dequantized(c, gather(c[1], c[0], 0), c.input(1))}; }},
};

}  // namespace flopwise::detail::tflite
