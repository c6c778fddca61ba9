// A GGUF file's metadata as the config.json that it was converted from. What llama.cpp's converter does not record,
// such as biases and a tied head, shows in the table of tensors.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "flopwise/import/hub/stored/gguf_model.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::hub {

namespace gguf_rules {

using Json = nlohmann::json;

// llama.cpp knows each architecture's pattern of windows, so a file need not have it.
template <int Period, bool FullFirst = false>
void windows(const GgufModel& model, Json& config) {
  const Json& pattern = model.value("attention.sliding_window_pattern");
  const Dim layers = model.layers();
  const Dim period = pattern.is_array() ? Period : model.find("attention.sliding_window_pattern").value_or(Period);
  if (pattern.is_array() && std::ssize(pattern) < layers)
    model.refuse("attention.sliding_window_pattern", "is shorter than the model");
  const bool chunked = config["model_type"] == "llama4_text";
  const Dim usual = config["model_type"] == "gemma2" ? 4096 : chunked ? 8192 : 0;
  const Dim window = model.find("attention.sliding_window").value_or(usual);
  if (window > 0) config[chunked ? "attention_chunk_size" : FullFirst ? "local_attention" : "sliding_window"] = window;
  for (Dim layer = 0; layer < layers; ++layer) {
    const Json& listed = pattern.is_array() ? pattern[static_cast<std::size_t>(layer)] : no_json();
    const bool local = pattern.is_array() ? (listed.is_boolean() ? listed.get<bool>() : listed != 0)
                                          : period == 0 || layer % period != (FullFirst ? 0 : period - 1);
    config["layer_types"].push_back(!local || window == 0 ? "full_attention"
                                    : chunked             ? "chunked_attention"
                                                          : "sliding_attention");
  }
}

// These slide in every layer, if the file has a window.
inline void one_window(const GgufModel& model, Json& config) {
  const Dim window = model.find("attention.sliding_window").value_or(0);
  config["sliding_window"] = window > 0 ? Json(window) : Json();
}

// Llama, Mistral and Mixtral share one architecture.
inline void llama(const GgufModel& model, Json& config) {
  if (model.find("expert_count").value_or(0) > 0) {
    config["model_type"] = "mixtral";
    config["num_local_experts"] = model.size("expert_count");
    config["num_experts_per_tok"] = model.size("expert_used_count");
    one_window(model, config);
  } else if (model.find("attention.sliding_window").value_or(0) > 0) {
    config["model_type"] = "mistral";
    one_window(model, config);
  } else {
    config["attention_bias"] = model.any_layer_has("attn_q.bias");
    config["mlp_bias"] = model.any_layer_has("ffn_up.bias");
  }
}

// As in llama.cpp, the model of 128 experts is known not to normalize its queries and keys.
inline void llama4(const GgufModel& model, Json& config) {
  windows<4>(model, config);
  config["use_qk_norm"] = model.size("expert_count") != 128;
}

inline void rotary_share(const GgufModel& model, Json& config) {
  const auto turned = model.find("rope.dimension_count");
  const Dim head = config.contains("head_dim") ? config["head_dim"].get<Dim>()
                                               : model.quotient("embedding_length", "attention.head_count");
  // transformers rounds the product down, so the share is nudged up.
  if (turned && head > 0 && *turned < head)
    config["partial_rotary_factor"] = (static_cast<double>(*turned) + 1e-6) / static_cast<double>(head);
}

inline void phi3(const GgufModel& model, Json& config) {
  one_window(model, config);
  rotary_share(model, config);
}

inline void neox(const GgufModel& model, Json& config) {
  config["use_parallel_residual"] = model.find("use_parallel_residual").value_or(1) != 0;
  rotary_share(model, config);
}

inline void olmo2(const GgufModel& model, Json& /*config*/) {
  if (model.find("attention.sliding_window").value_or(0) > 0)
    model.refuse("attention.sliding_window", "marks an OLMo 3, which is not supported");
}

inline void dense_layers(const GgufModel& model, Json& config) {
  config["mlp_only_layers"] = Json::array();
  for (Dim layer = 0; layer < model.layers(); ++layer)
    if (!model.has(layer, "ffn_gate_inp.weight")) config["mlp_only_layers"].push_back(layer);
}

// Early files have no key for the sizes of the experts.
inline void qwen2_moe(const GgufModel& model, Json& config) {
  dense_layers(model, config);
  const Dim hidden = model.size("feed_forward_length");
  config["moe_intermediate_size"] = model.find("expert_feed_forward_length")
                                        ? model.size("expert_feed_forward_length")
                                        : model.quotient("feed_forward_length", "expert_used_count");
  config["shared_expert_intermediate_size"] = model.find("expert_shared_feed_forward_length").value_or(hidden);
}

inline void delta_net(const GgufModel& model, Json& config) {
  rotary_share(model, config);
  config["linear_value_head_dim"] = model.quotient("ssm.inner_size", "ssm.time_step_rank");
  for (Dim layer = 0; layer < model.layers(); ++layer)
    config["layer_types"].push_back(model.has(layer, "ssm_out.weight") ? "linear_attention" : "full_attention");
}

// In newer files the plain lengths describe the latent, and those of the heads have keys of their own.
inline void deepseek(const GgufModel& model, Json& config) {
  const auto head = [&](const std::string& key) {
    return model.find(key + "_mla").value_or(0) > 0 ? model.size(key + "_mla") : model.size(key);
  };
  config["qk_nope_head_dim"] = head("attention.key_length") - model.size("rope.dimension_count");
  config["v_head_dim"] = head("attention.value_length");
  config["q_lora_rank"] = model.has(0, "attn_q_a.weight") ? Json(model.size("attention.q_lora_rank")) : Json();
  config["num_key_value_heads"] = config["num_attention_heads"];
}

inline void falcon(const GgufModel& model, Json& config) {
  const Dim groups = model.find("attention.head_count_kv").value_or(1);
  const bool two_norms = model.has(0, "attn_norm_2.weight");
  config["num_kv_heads"] = groups;
  config["new_decoder_architecture"] = two_norms || groups > 1;
  if (two_norms || groups > 1) config["num_ln_in_parallel_attn"] = two_norms ? 2 : 1;
}

inline void mamba(const GgufModel& model, Json& config) {
  config["expand"] = model.quotient("ssm.inner_size", "embedding_length");
  if (config["model_type"] == "mamba2") config["head_dim"] = model.quotient("ssm.inner_size", "ssm.time_step_rank");
  if (model.find("ssm.dt_b_c_rms").value_or(0) != 0)
    model.refuse("ssm.dt_b_c_rms", "marks a Falcon Mamba, which is not supported");
}

inline void nemotron(const GgufModel& model, Json& config) {
  config["mamba_head_dim"] = model.quotient("ssm.inner_size", "ssm.time_step_rank");
  std::string pattern;
  for (Dim layer = 0; layer < model.layers(); ++layer)
    pattern += model.has(layer, "ssm_in.weight")         ? 'M'
               : model.has(layer, "attn_output.weight")  ? '*'
               : model.has(layer, "ffn_gate_inp.weight") ? 'E'
                                                         : '-';
  config["hybrid_override_pattern"] = pattern;
}

// The converter writes DistilBERT and RoBERTa under this architecture too.
inline void bert(const GgufModel& model, Json& config) {
  config["max_position_embeddings"] = model.rows("position_embd.weight");
  if (model.has("token_types.weight")) {
    config["type_vocab_size"] = model.rows("token_types.weight");
  } else {
    config = {{"model_type", "distilbert"},
              {"vocab_size", config["vocab_size"]},
              {"max_position_embeddings", config["max_position_embeddings"]},
              {"n_layers", model.layers()},
              {"n_heads", model.size("attention.head_count")},
              {"dim", model.size("embedding_length")},
              {"hidden_dim", model.size("feed_forward_length")}};
  }
  config.erase("tie_word_embeddings");
  const bool classifies = model.has("cls.output.weight");
  if (classifies) config["num_labels"] = model.rows("cls.output.weight");
  const std::string family = config["model_type"] == "bert" ? "Bert" : "DistilBert";
  config["architectures"] = {family + (classifies ? "ForSequenceClassification" : "Model")};
}

inline void modern_bert(const GgufModel& model, Json& config) {
  windows<3, true>(model, config);
  config.erase("tie_word_embeddings");
  const bool classifies = model.has("cls.output.weight");
  if (classifies) config["num_labels"] = model.rows("cls.output.weight");
  config["architectures"] = {classifies ? "ModernBertForSequenceClassification" : "ModernBertModel"};
}

inline void t5(const GgufModel& model, Json& config) {
  config["num_layers"] = model.layers();
  config["feed_forward_proj"] = model.has("enc.blk.0.ffn_gate.weight") ? "gated-gelu" : "relu";
  config["architectures"] = {model.has("dec.output_norm.weight") ? "T5ForConditionalGeneration" : "T5EncoderModel"};
}

}  // namespace gguf_rules

/// How one of llama.cpp's architectures becomes a config. Each word of `keys` is `config_key=gguf_key`, with `?` after
/// a key that may be absent and `|0` after one that is then 0; or `config_key@tensor` for whether a layer has the
/// tensor. A word in capitals stands for one of the lists in `key_group`.
struct GgufArchitecture {
  std::string_view name;
  const char* model_type;
  std::string_view keys;
  void (*adjust)(const GgufModel&, nlohmann::json&) = nullptr;
};

inline std::string_view key_group(std::string_view name) {
  if (name == "BASE") return "hidden_size=embedding_length num_hidden_layers=LAYERS";
  if (name == "HEADS") return "BASE num_attention_heads=attention.head_count max_position_embeddings=context_length?";
  if (name == "PLAIN") return "HEADS intermediate_size=feed_forward_length";
  if (name == "GROUPS") return "num_key_value_heads=KV_HEADS head_dim=HEAD_SIZE";
  if (name == "DECODER") return "PLAIN GROUPS";
  if (name == "ROUTED") return "num_experts_per_tok=expert_used_count moe_intermediate_size=expert_feed_forward_length";
  if (name == "SHARED") return "ROUTED n_routed_experts=expert_count n_shared_experts=expert_shared_count|0";
  if (name == "LEADING") return "SHARED first_k_dense_replace=leading_dense_block_count|0";
  if (name == "T5")
    return "d_model=embedding_length d_ff=feed_forward_length num_heads=attention.head_count d_kv=HEAD_SIZE "
           "num_decoder_layers=decoder_block_count? relative_attention_num_buckets=attention.relative_buckets_count";
  if (name == "SCAN") return "conv_kernel=ssm.conv_kernel use_conv_bias@ssm_conv1d.bias";
  if (name == "HYBRID")
    return "HEADS GROUPS SCAN ssm_state_size=ssm.state_size n_groups=ssm.group_count "
           "mamba_num_heads=ssm.time_step_rank intermediate_size=feed_forward_length mlp_bias@ffn_up.bias";
  return "HEADS GROUPS ROUTED num_experts=expert_count "
         "shared_expert_intermediate_size=expert_shared_feed_forward_length "
         "linear_conv_kernel_dim=ssm.conv_kernel linear_key_head_dim=ssm.state_size "
         "linear_num_key_heads=ssm.group_count linear_num_value_heads=ssm.time_step_rank";  // DELTA
}

inline const GgufArchitecture* find_architecture(std::string_view name) {
  using namespace gguf_rules;
  static constexpr GgufArchitecture rows[] = {
      {"llama", "llama", "DECODER", llama},
      {"llama4", "llama4_text",
       "HEADS GROUPS intermediate_size=expert_feed_forward_length intermediate_size_mlp=feed_forward_length "
       "num_local_experts=expert_count num_experts_per_tok=expert_used_count "
       "interleave_moe_layer_step=interleave_moe_layer_step",
       llama4},
      {"granite", "granite", "DECODER attention_bias@attn_q.bias mlp_bias@ffn_up.bias"},
      {"olmo2", "olmo2", "DECODER", olmo2},
      {"qwen2", "qwen2", "DECODER"},
      {"qwen3", "qwen3", "DECODER attention_bias@attn_q.bias"},
      {"qwen3vl", "qwen3", "DECODER attention_bias@attn_q.bias"},
      {"qwen2moe", "qwen2_moe", "DECODER num_experts=expert_count num_experts_per_tok=expert_used_count", qwen2_moe},
      {"qwen3moe", "qwen3_moe", "DECODER ROUTED num_experts=expert_count", dense_layers},
      {"qwen3next", "qwen3_next", "DELTA", delta_net},
      {"qwen35moe", "qwen3_5_moe_text", "DELTA", delta_net},
      {"gemma", "gemma", "DECODER"},
      {"gemma2", "gemma2", "DECODER", windows<2>},
      {"gemma3", "gemma3_text", "DECODER", windows<6>},
      {"phi2", "phi", "PLAIN num_key_value_heads=KV_HEADS", rotary_share},
      {"phi3", "phi3", "DECODER", phi3},
      {"gpt-oss", "gpt_oss",
       "HEADS GROUPS intermediate_size=expert_feed_forward_length num_local_experts=expert_count "
       "num_experts_per_tok=expert_used_count",
       windows<2>},
      {"deepseek2", "deepseek_v3",
       "PLAIN LEADING kv_lora_rank=attention.kv_lora_rank qk_rope_head_dim=rope.dimension_count", deepseek},
      {"glm4moe", "glm4_moe", "DECODER LEADING attention_bias@attn_q.bias use_qk_norm@attn_q_norm.weight",
       rotary_share},
      {"starcoder2", "starcoder2", "PLAIN num_key_value_heads=KV_HEADS use_bias@attn_q.bias", one_window},
      {"gptneox", "gpt_neox", "PLAIN attention_bias@attn_qkv.bias", neox},
      {"gpt2", "gpt2",
       "n_embd=embedding_length n_layer=LAYERS n_head=attention.head_count n_inner=feed_forward_length "
       "n_positions=context_length"},
      {"falcon", "falcon", "HEADS ffn_hidden_size=feed_forward_length", falcon},
      {"mamba", "mamba", "BASE SCAN state_size=ssm.state_size time_step_rank=ssm.time_step_rank", mamba},
      {"mamba2", "mamba2", "BASE SCAN state_size=ssm.state_size num_heads=ssm.time_step_rank n_groups=ssm.group_count",
       mamba},
      {"nemotron_h", "nemotron_h", "HYBRID", nemotron},
      {"nemotron_h_moe", "nemotron_h",
       "HYBRID SHARED moe_shared_expert_intermediate_size=expert_shared_feed_forward_length "
       "moe_latent_size=moe_latent_size?",
       nemotron},
      {"bert", "bert", "PLAIN", bert},
      {"modern-bert", "modernbert", "PLAIN", modern_bert},
      {"t5", "t5", "T5", t5},
      {"t5encoder", "t5", "T5", t5},
  };
  for (const GgufArchitecture& row : rows)
    if (row.name == name) return &row;
  return nullptr;
}

inline void copy_keys(std::string_view keys, const GgufModel& model, nlohmann::json& config) {
  while (!keys.empty()) {
    const std::string_view word = take_word(keys);
    const std::size_t sign = word.find_first_of("=@");
    if (sign == std::string_view::npos) {
      copy_keys(key_group(word), model, config);
      continue;
    }
    const std::string target(word.substr(0, sign));
    const std::string_view source = word.substr(sign + 1), key = source.substr(0, source.find_first_of("?|"));
    if (word[sign] == '@')
      config[target] = model.any_layer_has(source);
    else if (key == "LAYERS")
      config[target] = model.layers();
    else if (key == "KV_HEADS")
      config[target] = model.find("attention.head_count_kv").value_or(model.size("attention.head_count"));
    else if (key == "HEAD_SIZE")
      config[target] = model.head_size();
    else if (key == source || model.find(key))
      config[target] = model.size(key);
    else if (source.ends_with("|0"))
      config[target] = 0;
  }
}

inline nlohmann::json gguf_config(const GgufFile& file, const GgufArchitecture& architecture) {
  const GgufModel model(file, std::string(architecture.name));
  // The table of tokens may have more rows than the tokenizer has tokens, and `vocab_size` is often absent.
  nlohmann::json config{{"model_type", architecture.model_type},
                        {"vocab_size", model.rows("token_embd.weight")},
                        {"tie_word_embeddings", !model.has("output.weight")}};
  copy_keys(architecture.keys, model, config);
  if (architecture.adjust != nullptr) architecture.adjust(model, config);
  return config;
}

}  // namespace flopwise::detail::hub
