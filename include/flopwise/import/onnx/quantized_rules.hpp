// Quantized ops. Contractions run on the integers; other ops on the dequantized values.
#pragma once

#include <algorithm>
#include <vector>

#include "flopwise/import/lower/quantize_steps.hpp"
#include "flopwise/import/onnx/math_rules.hpp"
#include "flopwise/import/onnx/window_rules.hpp"

namespace flopwise::detail::onnx {

/// A scale or zero point of `x`, in a shape that broadcasts against it: it may be one value, or a list along `axis`.
inline Value against(const Value& parameter, const Value& x, Dim axis) {
  if (!parameter || parameter.rank() != 1) return parameter;
  return parameter.element_length() == 1 ? reshape(parameter, {}) : along_axis(parameter, axis, x.rank());
}

inline bool is_zero(const Value& zero_point) {
  if (!zero_point) return true;
  if (!zero_point.has_values()) return false;
  const Constant& values = known_values(zero_point);
  return std::ranges::all_of(values.integers, [](Dim value) { return value == 0; }) &&
         std::ranges::all_of(values.reals, [](double value) { return value == 0; });
}

/// `x` less its zero point. The difference of two 8-bit integers needs a ninth bit.
inline Value centred(const Value& x, const Value& zero_point, Dim axis) {
  if (is_zero(zero_point)) return x;
  const ElementType type = is_float(x.type()) ? x.type() : ElementType::int16;
  return x.lowering().apply_all(Elementwise{Binary::subtract}, {x, against(zero_point, x, axis)}, {}, {}, type)[0];
}

/// Dequantizes the input at `first` by the two after it.
inline Value dequantized(const OnnxNode& node, std::size_t first) {
  return dequantize(node.input(first), node.input(first + 1), node.optional_input(first + 2), 1, 0,
                    node.input(first + 1).type());
}

/// Quantizes `y` by the inputs at `first` and after it. Without a zero point it takes the type of `model`.
inline Value requantized(const OnnxNode& node, const Value& y, std::size_t first, const Value& model) {
  const Value zero_point = node.optional_input(first + 1);
  return quantize(y, node.input(first), zero_point, 1, 0, (zero_point ? zero_point : model).type());
}

inline void lower_quantize(OnnxNode& node) {
  const Value zero_point = node.optional_input(2);
  const ElementType type = zero_point ? zero_point.type() : type_attribute(node, "output_dtype", ElementType::uint8);
  node.output(
      quantize(node.input(0), node.input(1), zero_point, node.integer("axis", 1), node.integer("block_size", 0), type));
}

inline void lower_dequantize(OnnxNode& node) {
  const Value& scale = node.input(1);
  node.output(dequantize(
      node.input(0), scale, node.optional_input(2), node.integer("axis", 1), node.integer("block_size", 0),
      type_attribute(node, "output_dtype", scale.type() == ElementType::float8 ? ElementType::float32 : scale.type())));
}

/// Quantizes to uint8 over the range of `x`, widened to hold 0. Gives the integers, their scale and their zero point.
inline std::vector<Value> quantize_dynamically(const Value& x) {
  const Dims all = first_axes(x.rank());
  const Value low = binary(Binary::minimum, reduce(Reduction::min, x, all, false), like(x, 0));
  const Value range = binary(Binary::maximum, reduce(Reduction::max, x, all, false), like(x, 0)) - low;
  const Value scale = where(binary(Binary::equal, range, like(x, 0)), like(x, 1), range / like(x, 255));
  const Value zero_point = quantize(unary(Unary::negate, low), scale, {}, 0, 0, ElementType::uint8);
  return {quantize(x, scale, zero_point, 0, 0, ElementType::uint8), scale, zero_point};
}

inline void lower_dynamic_quantize(OnnxNode& node) {
  const std::vector<Value> results = quantize_dynamically(node.input(0));
  for (std::size_t i = 0; i < results.size(); ++i) node.output(i, results[i]);
}

inline Value integer_product(const Value& a, const Value& a_zero, const Value& b, const Value& b_zero) {
  return widened_matmul(centred(a, a_zero, -2), centred(b, b_zero, -1));
}

/// Turns integer sums back into real numbers.
inline Value rescaled(const Value& sums, const Value& a_scale, const Value& b_scale, const Value& bias = {}) {
  const Value y = cast(sums, a_scale.type()) * (a_scale * b_scale);
  return bias ? y + bias : y;
}

inline void lower_qlinear_matmul(OnnxNode& node) {
  const Value& a = node.input(0);
  const Value sums = integer_product(a, node.input(2), node.input(3), node.input(5));
  node.output(requantized(node, rescaled(sums, against(node.input(1), a, -2), node.input(4)), 6, a));
}

inline void lower_qlinear_conv(OnnxNode& node) {
  const Value& x = node.input(0);
  const Value sums =
      convolve(node, centred(x, node.input(2), 1), centred(node.input(3), node.input(5), 0), node.optional_input(8));
  node.output(requantized(node, rescaled(sums, node.input(1), against(node.input(4), x, 1)), 6, x));
}

inline void lower_conv_integer(OnnxNode& node) {
  node.output(convolve(node, centred(node.input(0), node.optional_input(2), 1),
                       centred(node.input(1), node.optional_input(3), 0), {}));
}

inline void lower_qgemm(OnnxNode& node) {
  const bool transposed = node.flag("transB");
  Value sums =
      widened_matmul(centred(node.input(0), node.input(2), 0),
                     centred(node.input(3), node.input(5), transposed ? 0 : 1), node.flag("transA"), transposed);
  if (node.has_input(6)) sums = sums + node.input(6);
  const Value y = rescaled(sums, scaled(node.input(1), node.real("alpha", 1)), node.input(4));
  node.output(node.has_input(7) ? requantized(node, y, 7, node.input(0)) : y);
}

inline void lower_dynamic_quantize_matmul(OnnxNode& node) {
  const std::vector<Value> a = quantize_dynamically(node.input(0));
  node.output(rescaled(integer_product(a[0], a[2], node.input(1), node.optional_input(3)), a[1], node.input(2),
                       node.optional_input(4)));
}

inline void lower_matmul_integer_to_float(OnnxNode& node) {
  const Value sums = integer_product(node.input(0), node.optional_input(4), node.input(1), node.optional_input(5));
  node.output(rescaled(sums, node.input(2), node.input(3), node.optional_input(6)));
}

template <Binary Function>
void lower_qlinear_binary(OnnxNode& node) {
  const Value a = dequantized(node, 0), b = dequantized(node, 3);
  node.output(requantized(node, binary(Function, a, b), 6, node.input(0)));
}

inline void lower_qlinear_concat(OnnxNode& node) {
  std::vector<Value> parts;
  for (std::size_t first = 2; first < node.inputs().size(); first += 3) parts.push_back(dequantized(node, first));
  node.output(requantized(node, concat(parts, node.integer("axis")), 0, node.input(2)));
}

/// The ops named `QLinear` and then a standard op of one input.
inline void lower_qlinear_unary(OnnxNode& node) {
  const std::string_view op = node.op().substr(std::string_view("QLinear").size());
  Value y = dequantized(node, 0);
  if (node.flag("channels_last")) y = move_axis(y, -1, 1);
  if (op == "GlobalAveragePool")
    y = reduce(Reduction::mean, y, axes_from(2, y.rank()), true);
  else if (op == "AveragePool")
    y = average_pool(node, y);
  else if (op == "Softmax")
    y = normalise_axis(y, node.integer("axis", -1), node.integer("opset"), softmax);
  else
    y = activate(y, op, node.has("alpha") ? std::vector{node.real("alpha", 0)} : std::vector<double>{});
  node.output(requantized(node, node.flag("channels_last") ? move_axis(y, 1, -1) : y, 3, node.input(0)));
}

inline constexpr Rule quantized_rules[] = {
    {"QuantizeLinear", lower_quantize},
    {"DequantizeLinear", lower_dequantize},
    {"DynamicQuantizeLinear", lower_dynamic_quantize},
    {"MatMulInteger",
     [](OnnxNode& node) {
       node.output(integer_product(node.input(0), node.optional_input(2), node.input(1), node.optional_input(3)));
     }},
    {"ConvInteger", lower_conv_integer},
    {"QLinearMatMul", lower_qlinear_matmul},
    {"QLinearConv", lower_qlinear_conv},
    {"com.microsoft.QuantizeLinear", lower_quantize},
    {"com.microsoft.DequantizeLinear", lower_dequantize},
    {"com.microsoft.QGemm", lower_qgemm},
    {"com.microsoft.DynamicQuantizeMatMul", lower_dynamic_quantize_matmul},
    {"com.microsoft.MatMulIntegerToFloat", lower_matmul_integer_to_float},
    {"com.microsoft.QLinearAdd", lower_qlinear_binary<Binary::add>},
    {"com.microsoft.QLinearMul", lower_qlinear_binary<Binary::multiply>},
    {"com.microsoft.QLinearConcat", lower_qlinear_concat},
    {"com.microsoft.QLinearSigmoid", lower_qlinear_unary},
    {"com.microsoft.QLinearLeakyRelu", lower_qlinear_unary},
    {"com.microsoft.QLinearSoftmax", lower_qlinear_unary},
    {"com.microsoft.QLinearAveragePool", lower_qlinear_unary},
    {"com.microsoft.QLinearGlobalAveragePool", lower_qlinear_unary},
};

}  // namespace flopwise::detail::onnx
