// The "flops" statistics that TensorFlow 2.19 registers for its ops, faults included, and how a node imported from a
// TensorFlow graph keeps what they read.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "flopwise/model/node.hpp"

namespace flopwise::detail {

/// The attribute that every node from a TensorFlow graph has. It is 0 inside a function that the profiler passes by.
inline Attribute tensorflow_mark(bool profiled) { return {.name = "tensorflow.profiled", .ints = {profiled ? 1 : 0}}; }

/// A TensorFlow node as the statistics see it. The importer may turn it into several nodes; one of them keeps this.
struct ProfiledNode {
  std::vector<Dim> first, second, output;  ///< Shapes: of two inputs, and of the first output.
  Dim inputs = 0;
  std::vector<Dim> window, strides;
  bool transpose_a = false;
  bool channels_first = false;

  [[nodiscard]] std::vector<Attribute> attributes() const {
    std::vector<Attribute> list{{"tensorflow.input", first}, {"tensorflow.output", output}};
    if (!second.empty()) list.push_back({"tensorflow.input1", second});
    if (inputs != 2) list.push_back({"N", {inputs}});
    if (!window.empty()) list.push_back({"ksize", window});
    if (!strides.empty()) list.push_back({"strides", strides});
    if (transpose_a) list.push_back({"transpose_a", {1}});
    if (channels_first) list.push_back({.name = "data_format", .text = "NCHW"});
    return list;
  }

  static ProfiledNode of(const Node& node) {
    const auto ints = [&](std::string_view name) {
      const Attribute* found = node.attribute(name);
      return found != nullptr ? found->ints : std::vector<Dim>{};
    };
    return {ints("tensorflow.input"),
            ints("tensorflow.input1"),
            ints("tensorflow.output"),
            ints("N").empty() ? 2 : ints("N")[0],
            ints("ksize"),
            ints("strides"),
            !ints("transpose_a").empty(),
            node.attribute("data_format") != nullptr};
  }
};

enum class Statistic : std::uint8_t {
  none,
  per_input,
  per_output,
  reduction,
  add_n,
  l2_loss,
  matmul,
  convolution,
  depthwise,
  dilation,
  input_gradient,
  filter_gradient,
  pool,
  max_pool_gradient,
  average_pool_gradient
};

struct RegisteredStatistic {
  std::string_view op;
  Statistic kind = Statistic::none;
  int factor = 1;
};

inline RegisteredStatistic tensorflow_statistic(std::string_view op) {
  using enum Statistic;
  static constexpr auto registered = std::to_array<RegisteredStatistic>({
      {"Conv2D", convolution},
      {"Conv3D", convolution},
      {"DepthwiseConv2dNative", depthwise},
      {"Dilation2D", dilation},
      {"MatMul", matmul},
      {"BatchMatMul", matmul},
      {"BatchMatMulV2", matmul},
      {"BatchMatMulV3", matmul},
      {"Conv2DBackpropInput", input_gradient},
      {"Conv2DBackpropFilter", filter_gradient},
      {"MaxPool", pool},
      {"AvgPool", pool},
      {"MaxPoolGrad", max_pool_gradient},
      {"AvgPoolGrad", average_pool_gradient},
      {"Add", per_output},
      {"AddV2", per_output},
      {"Sub", per_output},
      {"Mul", per_output},
      {"RealDiv", per_output},
      {"Maximum", per_output},
      {"Minimum", per_output},
      {"Pow", per_output},
      {"Equal", per_output},
      {"NotEqual", per_output},
      {"Greater", per_output},
      {"GreaterEqual", per_output},
      {"Less", per_output},
      {"LessEqual", per_output},
      {"SquaredDifference", per_output, 2},
      {"RsqrtGrad", per_output, 4},
      {"BiasAdd", per_input},
      {"Reciprocal", per_input},
      {"Square", per_input},
      {"Log", per_input},
      {"Neg", per_input},
      {"AssignAdd", per_input},
      {"AssignSub", per_input},
      {"Mean", per_input},
      {"Rsqrt", per_input, 2},
      {"Softmax", per_input, 5},
      {"L2Loss", l2_loss},
      {"Sum", reduction},
      {"ArgMax", reduction},
      {"ArgMin", reduction},
      {"BiasAddGrad", reduction},
      {"AddN", add_n},
  });
  for (const RegisteredStatistic& entry : registered)
    if (entry.op == op) return entry;
  return {};
}

inline bool has_tensorflow_statistic(std::string_view op) { return tensorflow_statistic(op).kind != Statistic::none; }

/// What the profiler prints for one node.
inline Count tensorflow_node_flops(std::string_view op, const ProfiledNode& node) {
  const auto product = [](const std::vector<Dim>& sizes, std::size_t but_last = 0) {
    Count all = 1;
    for (std::size_t i = 0; i + but_last < sizes.size(); ++i) all = all * sizes[i];
    return all;
  };
  const Count in = product(node.first), out = product(node.output);
  // The two gradients of a convolution assume SAME padding and sides that the strides divide.
  const auto gradient = [&](Count image, const std::vector<Dim>& filter, const std::vector<Dim>& image_shape) {
    if (node.channels_first || image == 0) return Count(0);
    return image * 2 * product(filter) / (product(node.strides) * image_shape.back());
  };
  const auto [name, kind, factor] = tensorflow_statistic(op);
  switch (kind) {
    case Statistic::none: return 0;
    case Statistic::per_input: return in * factor;
    case Statistic::per_output: return out * factor;
    case Statistic::reduction: return in > out ? in - out : 0;
    case Statistic::add_n: return in * (node.inputs - 1);
    case Statistic::l2_loss: return in == 0 ? 0 : in * 3 - 1;
    // Only MatMul has `transpose_a`. The batched ops take the last axis even when `adj_x` makes it the wrong one.
    case Statistic::matmul: return out * 2 * (node.transpose_a ? node.first.front() : node.first.back());
    case Statistic::convolution: return out * 2 * product(node.second, 1);
    case Statistic::depthwise: return out * 2 * product(node.second, 2);
    case Statistic::dilation: return out * 2 * product(node.second, 1);
    case Statistic::input_gradient: return gradient(out, node.second, node.output);
    case Statistic::filter_gradient: return gradient(in, node.output, node.first);
    case Statistic::pool: return node.channels_first ? 0 : out * product(node.window);
    case Statistic::max_pool_gradient:
      return node.channels_first ? 0 : product(node.second) * (product(node.window) + 1);
    case Statistic::average_pool_gradient:
      return node.channels_first ? 0 : product(node.second) * product(node.window) * 2;
  }
  return 0;
}

}  // namespace flopwise::detail
