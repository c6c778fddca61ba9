// Where in a model a weight belongs, from its name in a checkpoint or from its scope in a graph.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/model/graph_edit.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::hub {

enum class Side : std::uint8_t { only, encoder, decoder };
enum class Part : std::uint8_t { none, attention, cross_attention, mixer, mlp, shared_experts, routed_experts };

struct Place {
  Side side = Side::only;
  Dim layer = -1;  ///< From 0; negative outside the repeated blocks.
  Part part = Part::none;
  /// For a graph's weight, one word: its layer's scope. For a stored tensor, those that it may hold, as it may be
  /// fused.
  std::string_view roles{};
  bool bias = false;
};

inline std::optional<Dim> as_index(std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional<Dim>(value) : std::nullopt;
}

/// The roles of the module that transformers or llama.cpp calls `name`. "valve" is the gate of an attention or a mixer.
inline std::string_view roles_of_module(std::string_view name) {
  static constexpr std::pair<std::string_view, std::string_view> modules[] = {
      {"q_proj query q_lin q attn_q cross_attn_q q_b_proj attn_q_b", "query rotary_query valve"},
      {"k_proj key k_lin k attn_k cross_attn_k attn_k_b", "key"},
      {"v_proj value v_lin v attn_v cross_attn_v attn_v_b", "value"},
      {"o_proj out_proj out_lin o attn_output attn_o cross_attn_o ssm_out attn.c_proj attn.Wo self_attn.dense "
       "attention.dense self_attention.dense",
       "output"},
      {"qkv_proj query_key_value c_attn Wqkv attn_qkv in_proj_qkv in_proj_qkvz", "query key value valve"},
      {"q_a_proj attn_q_a", "query_latent"},
      {"kv_a_proj_with_mqa attn_kv_a_mqa", "latent rotary_key"},
      {"kv_b_proj attn_kv_b", "key value"},
      {"in_proj ssm_in", "input valve b c step query key value"},
      {"in_proj_z attn_gate", "valve"},
      {"x_proj ssm_x", "step b c"},
      {"dt_proj ssm_dt in_proj_a ssm_alpha", "step"},
      {"in_proj_b ssm_beta", "rate"},
      {"in_proj_ba ssm_ba", "step rate"},
      {"conv1d ssm_conv1d", "conv"},
      {"A_log ssm_a", "scan decay"},
      {"gate_proj w1 wi_0 ffn_gate ffn_gate_exps ffn_gate_shexp", "gate"},
      {"up_proj w3 wi wi_1 fc1 lin1 c_fc dense_h_to_4h intermediate.dense gate_up_proj Wi ffn_up ffn_up_exps "
       "ffn_up_shexp ffn_gate_up_exps",
       "up gate"},
      {"down_proj w2 wo fc2 lin2 mlp.c_proj dense_4h_to_h mlp.Wo ffn_down ffn_down_exps ffn_down_shexp", "down"},
      {"output.dense", "down output"},
      {"fc1_latent_proj ffn_latent_down", "narrow"},
      {"fc2_latent_proj ffn_latent_up", "widen"},
      {"gate router ffn_gate_inp exp_probs_b e_score_correction_bias", "router"},
      {"shared_expert_gate ffn_gate_inp_shexp", "share"},
      {"relative_attention_bias attn_rel_b", "positions"},
      {"pooler.dense", "pooler transform"},
      {"transform.dense lm_head.dense vocab_transform classifier.dense pre_classifier cls", "transform"},
      {"embed_tokens token_embd wte word_embeddings embed_in tok_embeddings shared embeddings", "embedding"},
      {"lm_head output embed_out proj_out predictions.decoder lm_head.decoder vocab_projector", "head"},
  };
  for (const auto& [names, roles] : modules)
    if (has_word(names, name)) return roles;
  return {};
}

inline std::optional<Part> part_of_module(std::string_view name) {
  if (has_word("crossattention encoder_attn EncDecAttention", name) || name.starts_with("cross_attn"))
    return Part::cross_attention;
  if (has_word("shared_expert shared_experts shared_expert_gate", name) || name.ends_with("_shexp"))
    return Part::shared_experts;
  if (name == "experts" || name.ends_with("_exps")) return Part::routed_experts;
  if (has_word("self_attn self_attention attention attn SelfAttention", name)) return Part::attention;
  if (has_word("mlp feed_forward block_sparse_moe ffn DenseReluDense", name)) return Part::mlp;
  return name == "linear_attn" ? std::optional(Part::mixer) : std::nullopt;
}

/// `name` is that of a tensor or a module, with `*` for any index. Only a model of `two_stacks` tells them apart.
inline Place place_of_name(std::string_view name, bool two_stacks) {
  Place place{.bias = name.ends_with("bias")};
  std::vector<std::string_view> steps = words_of(name, ".*");
  if (!steps.empty() && has_word("weight bias", steps.back())) steps.pop_back();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (two_stacks && has_word("encoder enc", steps[i])) place.side = Side::encoder;
    if (two_stacks && has_word("decoder dec", steps[i])) place.side = Side::decoder;
    if (place.layer < 0 && i > 0 && has_word("layers layer h blk block blocks", steps[i - 1]))
      place.layer = as_index(steps[i]).value_or(-1);
    place.part = part_of_module(steps[i]).value_or(place.part);
  }
  if (steps.empty()) return place;
  std::string_view last = steps.back();
  if (steps.size() > 1) place.roles = roles_of_module(std::string(steps[steps.size() - 2]).append(".").append(last));
  if (last.ends_with("_proj_bias")) last.remove_suffix(5);
  if (place.roles.empty()) place.roles = roles_of_module(last);
  // T5's first layer holds the table of position biases, which all layers use.
  if (place.roles == "positions" && place.layer == 0 && place.part != Part::cross_attention) place.layer = -1;
  return place;
}

/// Whether the name is that of a part which a model of text does not run.
inline bool is_in_tower(std::string_view name) {
  return std::ranges::any_of(words_of(name, ".*"), [](std::string_view step) {
    return has_word("visual vision_tower vision_model audio_tower multi_modal_projector", step);
  });
}

inline bool is_in_prediction_layer(std::string_view name) {
  return std::ranges::any_of(words_of(name, ".*"), [](std::string_view step) { return has_word("mtp nextn", step); });
}

/// A weight of a graph. Its place refers to the graph's names.
struct GraphWeight {
  TensorId id = no_id;
  Place place{};
  Shape<> shape{};
  bool is_factor = false;  ///< The matrix of a linear layer, or of experts.
};

inline Place place_of_scope(const Graph& graph, const Node& node) {
  Place place;
  for (const std::string_view step : words_of(graph.scopes()[node.scope].path, "/")) {
    if (step == "encoder" || step == "decoder") place.side = step == "encoder" ? Side::encoder : Side::decoder;
    if (step.starts_with("block")) place.layer = as_index(step.substr(5)).value_or(0) - 1;
    if (step == "attention") place.part = Part::attention;
    if (step == "cross_attention") place.part = Part::cross_attention;
    if (step == "mixer") place.part = Part::mixer;
    if (step == "mlp") place.part = Part::mlp;
    if (step == "shared") place.part = Part::shared_experts;
    place.roles = step;
  }
  if (place.roles == "gate" && (place.part == Part::attention || place.part == Part::mixer)) place.roles = "valve";
  if (node.as<CausalConv1D>() != nullptr) place.roles = "conv";
  if (node.as<SelectiveScan<>>() != nullptr) place.roles = "scan";
  return place;
}

inline std::vector<GraphWeight> weights_of(const Graph& graph) {
  std::vector<GraphWeight> weights;
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    for (const WeightSlot& slot : node.weights) {
      const GraphTensor& tensor = graph.tensor(slot.tensor);
      if (!tensor.is_weight() || tensor.owner != id) continue;
      const std::string_view label = slot.name;
      GraphWeight weight{slot.tensor, place_of_scope(graph, node), slot.shape};
      weight.place.bias = label.ends_with("bias") || (tensor.role == Role::buffer && slot.shape.rank() == 1);
      // An encoder that does not run in a step holds its matrices as plain parameters.
      const bool idle = node.as<Parameter<>>() != nullptr && weight.place.layer >= 0 && slot.shape.rank() == 2;
      weight.is_factor = idle || (!weight.place.bias && is_one_of(OpList<Linear<>, Experts<>>{}, node));
      if (node.as<Experts<>>() != nullptr) {
        weight.place.part = Part::routed_experts;
        weight.place.roles = label.substr(0, label.find('_'));
      }
      weights.push_back(weight);
    }
  }
  return weights;
}

inline bool has_two_stacks(const std::vector<GraphWeight>& weights) {
  return std::ranges::any_of(weights, [](const GraphWeight& weight) { return weight.place.side != Side::only; });
}

}  // namespace flopwise::detail::hub
