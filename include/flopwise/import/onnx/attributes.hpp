// No attribute is ignored in silence: a rule reads it, or it is listed here, or its node is left uncounted.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/import/onnx/mapping.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::onnx {

/// Attributes that a rule may leave unread, since they change neither a shape nor a count. Both lists have spaces
/// between their words. An op is named without its domain. `name=0` is harmless only with that value.
struct HarmlessAttributes {
  std::string_view ops, attributes;
};

inline constexpr HarmlessAttributes harmless_attributes[] = {
    // The weights, the inputs or the outputs say the same.
    {"Conv ConvTranspose ConvInteger QLinearConv FusedConv DeformConv", "kernel_shape"},
    {"RNN GRU LSTM DynamicQuantizeLSTM", "hidden_size output_sequence"},
    {"Attention", "q_num_heads kv_num_heads"},
    {"Split", "num_outputs"},
    {"SequenceEmpty", "dtype"},
    {"Optional", "type"},
    {"QuantizeLinear", "output_dtype"},
    {"LinearAttention", "update_rule"},
    {"RotaryEmbedding", "num_heads rotary_embedding_dim"},
    {"Constant", "value sparse_value value_float value_floats value_int value_ints"},

    // They choose how a result is rounded, or in which precision or pieces an engine works it out.
    {"Cast CastLike QuantizeLinear", "saturate round_mode precision"},
    {"LayerNormalization RMSNormalization SimplifiedLayerNormalization GroupNormalization Range", "stash_type"},
    {"Attention", "softmax_precision"},
    {"MatMulNBits", "accuracy_level"},
    {"Quant IntQuant FloatQuant Trunc", "rounding_mode"},
    {"FloatQuant", "has_inf has_nan has_subnormal saturation signed"},
    {"LinearAttention", "chunk_size"},

    // They choose values or their order, at the same work.
    {"Dropout Bernoulli RandomNormal RandomNormalLike RandomUniform RandomUniformLike", "seed"},
    {"Attention QAttention MultiHeadAttention", "mask_filter_value"},
    {"TopK", "sorted"},
    {"MatMulBnb4", "training_mode"},
    {"MultiThreshold", "out_dtype"},
    {"EmbedLayerNormalization", "mask_index_type"},
    {"RotaryEmbedding", "scale"},

    // The rule reads them wherever they have an effect.
    {"Reshape", "allowzero"},
    {"Gemm FusedGemm", "transA transB"},
    {"Dropout", "ratio"},
    {"BatchNormalization", "momentum"},
    {"Pad", "value"},
    {"SplitToSequence", "keepdims"},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
     "ReduceSumSquare",
     "noop_with_empty_axes"},
    {"MaxPool", "storage_order"},
    {"Conv ConvTranspose ConvInteger QLinearConv FusedConv MaxPool AveragePool LpPool QLinearAveragePool", "pads"},
    {"Resize", "keep_aspect_ratio_policy extrapolation_value"},
    {"RNN GRU LSTM DynamicQuantizeLSTM", "activation_alpha activation_beta"},
    {"Attention", "qk_matmul_output_mode right_window_size rotary_embedding_dim"},
    {"GroupQueryAttention", "qk_output rotary_interleaved k_norm_epsilon q_norm_epsilon qk_norm_epsilon"},
    {"If", "then_branch else_branch"},
    {"SequenceMap", "body"},
    {"Scan", "body num_scan_inputs directions"},

    // They switch on what the rule does not follow, and are harmless while they are off.
    {"GroupQueryAttention", "sliding_window_cache=0 kv_cache_bit_width=0 k_quant_type=NONE v_quant_type=NONE"},
    {"LinearAttention", "state_window=0"},
    {"RotaryEmbedding", "is_packed_batching=0"},
    {"MatMulNBits", "weight_prepacked=0"},
    {"MeanVarianceNormalization", "across_channels=0 normalize_variance=1"},
};

inline bool is_harmless(std::string_view op, const Attribute& attribute) {
  // ONNX keeps names with two underscores for tools' own marks. The other was a hint about memory in the first opsets.
  if (attribute.name.starts_with("__") || attribute.name == "consumed_inputs") return true;
  const auto is_listed = [&](std::string_view word) {
    return std::ranges::any_of(harmless_attributes, [&](const HarmlessAttributes& row) {
      return row.attributes.find(word) != std::string_view::npos && has_word(row.ops, op) &&
             has_word(row.attributes, word);
    });
  };
  if (is_listed(attribute.name)) return true;
  if (attribute.integers.size() + attribute.strings.size() != 1) return false;
  return is_listed(
      std::string(attribute.name) + '=' +
      (attribute.strings.empty() ? std::to_string(attribute.integers[0]) : std::string(attribute.strings[0])));
}

/// The first attribute that the node's rule has not read, and that is not known to be harmless.
inline std::optional<std::string_view> ignored_attribute(const OnnxNode::Context& context) {
  for (std::size_t i = 0; i < context.attributes.size(); ++i)
    if (!context.was_read(i) && !is_harmless(context.node.op, context.attributes[i])) return context.attributes[i].name;
  return std::nullopt;
}

/// The rules follow opsets 7 and later. An older file can be read if none of its ops has changed since.
inline void refuse_outdated(const OnnxNode& node) {
  constexpr std::string_view changed[] = {"Add",     "And",          "BatchNormalization",
                                          "Cast",    "Concat",       "Div",
                                          "Dropout", "Equal",        "GRU",
                                          "Gemm",    "GlobalLpPool", "Greater",
                                          "LSTM",    "Less",         "LpPool",
                                          "Mul",     "Or",           "PRelu",
                                          "Pad",     "Pow",          "RNN",
                                          "Reshape", "Split",        "Sub",
                                          "Tile",    "Upsample",     "Xor"};
  if (node.opset() < 7 && node.context().node.domain.empty() && std::ranges::count(changed, node.op()) != 0)
    refuse_file("the file has opset " + std::to_string(node.opset()) +
                ", and this op is read from opset 7 on; convert the file with onnx.version_converter");
}

}  // namespace flopwise::detail::onnx
