// Ops that stand for several: cuDNN's recurrent layers, Grappler's fusions, and TensorFlow's first batch norm.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "flopwise/import/tensorflow/math_rules.hpp"
#include "flopwise/import/tensorflow/window_rules.hpp"
#include "flopwise/ops/recurrent.hpp"

namespace flopwise::detail::tf {

/// Inputs: the sequence, the first h and c of every layer and direction, and all weights in one vector.
inline Values lower_cudnn(const Call& c) {
  const std::string_view input_mode = c.def.text("input_mode", "linear_input");
  if (c.def.integer("num_proj") != 0) throw Uncountable("its attribute 'num_proj' is not supported");
  if (input_mode == "skip_input" || (input_mode == "auto_select" && c[0].dim(-1) == c[1].dim(-1)))
    throw Uncountable("its attribute 'input_mode' skips the input's product, which is not supported");
  const double dropout = c.def.flag("is_training", true) ? c.def.real("dropout", 0) : 0;
  const std::string_view mode = c.def.text("rnn_mode", "lstm");
  const Cell cell = mode == "lstm" ? Cell::lstm : mode == "gru" ? Cell::gru : Cell::rnn;
  const bool both = c.def.text("direction") == "bidirectional", time_major = c.def.flag("time_major", true);
  const auto layers_first = [&](const Value& state) { return time_major ? state : permute(state, {1, 0, 2}); };
  const Value h = layers_first(c[1]), cells = cell == Cell::lstm ? layers_first(c[2]) : h;
  const Dim directions = both ? 2 : 1, hidden = c.shape(1, 3, 3)[2].fixed();
  const Dim rows = product(directions * (cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1), hidden);
  const Recurrent<> layer(
      cell, hidden, {.direction = both ? TimeDirection::both : TimeDirection::forward, .batch_first = !time_major});

  const Value weights = flat(c[3]);
  Dim used = 0;
  const auto take = [&](Dim columns) {
    Value taken = narrow(weights, 0, used, product(rows, columns));
    used += taken.elements();
    return taken;
  };
  Value x = reshape(c[0], c.shape(0, 3, 3));
  for (Dim first = 0; first < h.dim(0); first += directions) {
    if (first > 0 && dropout > 0) x = c.apply(TrainingDropout{dropout}, {x});
    Values in{x, narrow(h, 0, first, directions)};
    if (cell == Cell::lstm) in.push_back(narrow(cells, 0, first, directions));
    x = c.apply(layer, in, {take(x.dim(2)), take(hidden), take(2)});
  }
  const Values states = c.lowering.by_products({x}, {c[1], c[2]});
  return {x, states[0], states[1], c.lowering.handle(), c.lowering.handle()};
}

inline Values lower_fused(const Call& c) {
  Value y = c.def.op == "_FusedMatMul" ? lower_matmul(c)[0] : lower_convolution(c)[0];
  std::size_t next = 2;
  for (const std::string_view step : all_bytes(c.def.list("fused_ops"), 2)) {
    if (step == "BiasAdd") {
      y = y + along_channels(c, y, c[next++]);
    } else if (step == "Add") {
      y = y + c[next++];
    } else if (step == "FusedBatchNorm") {
      y = c.apply(BatchNorm{.layout = c.layout(), .epsilon = c.def.real("epsilon", 1e-4)}, {y},
                  {c[next], c[next + 1], c[next + 2], c[next + 3]});
      next += 4;
    } else {
      static constexpr std::pair<std::string_view, Unary> activations[] = {
          {"Relu", Unary::relu},       {"Relu6", Unary::relu6},
          {"Elu", Unary::elu},         {"Tanh", Unary::tanh},
          {"Sigmoid", Unary::sigmoid}, {"LeakyRelu", Unary::leaky_relu},
          {"GeluExact", Unary::gelu},  {"GeluApproximate", Unary::gelu_tanh}};
      const auto* const found = std::ranges::find(activations, step, &std::pair<std::string_view, Unary>::first);
      if (found == std::end(activations)) throw Uncountable("the fused op " + in_quotes(step) + " is not supported");
      Pointwise activation = with_defaults(found->second);
      if (step == "LeakyRelu") activation.a = c.def.real("leakyrelu_alpha", 0.2);
      y = c.apply(activation, {y});
    }
  }
  return {y};
}

/// Inputs: x, mean, variance, offset and scale.
inline Values lower_global_norm(const Call& c) {
  const BatchNorm norm{.scale = c.def.flag("scale_after_normalization"),
                       .layout = Layout::channels_last,
                       .epsilon = c.def.real("variance_epsilon", 0)};
  return {c.apply(norm, {c[0]}, norm.scale ? Values{c[4], c[3], c[1], c[2]} : Values{c[3], c[1], c[2]})};
}

inline constexpr Rule fused_rules[] = {
    {"CudnnRNN CudnnRNNV2 CudnnRNNV3", lower_cudnn},
    {"_FusedConv2D _FusedDepthwiseConv2dNative _FusedMatMul", lower_fused},
    {"BatchNormWithGlobalNormalization", lower_global_norm},
};

}  // namespace flopwise::detail::tf
