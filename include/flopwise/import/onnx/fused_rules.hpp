// The fused ops that onnxruntime's optimisers write, each as the ops that it was fused from.
#pragma once

#include <vector>

#include "flopwise/import/onnx/math_rules.hpp"
#include "flopwise/import/onnx/norm_rules.hpp"
#include "flopwise/import/onnx/window_rules.hpp"

namespace flopwise::detail::onnx {

inline Value plus_optional(const Value& x, const Value& term) { return term ? x + term : x; }

inline void lower_fused_conv(OnnxNode& node) {
  const Value y =
      plus_optional(convolve(node, node.input(0), node.input(1), node.optional_input(2)), node.optional_input(3));
  node.output(fused_activation(node, y));
}

inline void lower_fused_gemm(OnnxNode& node) {
  std::vector<double> parameters;
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"})
    if (node.has(name)) parameters.push_back(node.real(name, 0));
  node.output(activate(gemm(node), node.text("activation", "Identity"), parameters));
}

inline void lower_fused_matmul(OnnxNode& node) {
  const Value a = node.flag("transBatchA") ? move_axis(node.input(0), 0, -2) : node.input(0);
  const Value b = node.flag("transBatchB") ? move_axis(node.input(1), 0, -2) : node.input(1);
  node.output(scaled(matmul(a, b, node.flag("transA") && a.rank() > 1, node.flag("transB") && b.rank() > 1),
                     node.real("alpha", 1)));
}

inline void lower_skip_norm(OnnxNode& node) {
  const bool simplified = node.op() == "SkipSimplifiedLayerNormalization";
  const Value sum = plus_optional(node.input(0) + node.input(1), node.optional_input(simplified ? 3 : 4));
  const double epsilon = node.real("epsilon", 1e-12);
  node.output(simplified ? rms_norm(sum, node.input(2), -1, epsilon)
                         : layer_norm(sum, node.input(2), node.optional_input(3), -1, epsilon));
  output_moments(node, sum, -1, epsilon, !simplified, 1, 2);
  node.output(3, sum);
}

inline void lower_embed_norm(OnnxNode& node) {
  const Value& ids = node.input(0);
  Value sum = gather(node.input(2), ids, 0);
  sum =
      sum + (node.has_input(8) ? gather(node.input(3), node.input(8), 0) : narrow(node.input(3), 0, 0, ids.length(1)));
  if (node.has_input(1)) sum = sum + gather(node.input(4), node.input(1), 0);
  node.output(layer_norm(sum, node.input(5), node.input(6), -1, node.real("epsilon", 1e-12)));
  if (node.wants(1))
    node.output(1, node.has_input(7) ? reduce(Reduction::sum, node.input(7), {1}, false)
                                     : expand(like(ids, 0), {ids.length(0)}));
  node.output(2, sum);
}

inline void lower_fused_gelu(OnnxNode& node) {
  node.output(gelu(plus_optional(node.input(0), node.optional_input(1)), node.op() == "FastGelu"));
}

inline void lower_bias_split_gelu(OnnxNode& node) {
  const Value sum = node.input(0) + node.input(1);
  const std::vector<Value> halves = split(sum, -1, Dims(2, sum.dim(-1) / 2));
  node.output(halves[0] * gelu(halves[1], false));
}

inline constexpr Rule fused_rules[] = {
    {"com.microsoft.FusedConv", lower_fused_conv},
    {"com.microsoft.FusedGemm", lower_fused_gemm},
    {"com.microsoft.FusedMatMul", lower_fused_matmul},
    {"com.microsoft.TransposeMatMul", lower_fused_matmul},
    {"com.microsoft.SkipLayerNormalization", lower_skip_norm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_norm},
    {"com.microsoft.EmbedLayerNormalization", lower_embed_norm},
    {"com.microsoft.Gelu", lower_fused_gelu},
    {"com.microsoft.BiasGelu", lower_fused_gelu},
    {"com.microsoft.FastGelu", lower_fused_gelu},
    {"com.microsoft.QuickGelu", [](OnnxNode& node) { node.output(swish(node.input(0), node.real("alpha", 1.702))); }},
    {"com.microsoft.BiasSplitGelu", lower_bias_split_gelu},
    {"com.microsoft.BiasAdd", [](OnnxNode& node) { node.output(node.input(0) + node.input(1) + node.input(2)); }},
};

}  // namespace flopwise::detail::onnx
