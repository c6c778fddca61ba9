// What sets each family of decoders apart from a Llama. The table in decoder_types.hpp names these functions.
#pragma once

#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/hub/draft.hpp"

namespace flopwise::detail::hub {

inline void qwen_windows(Draft& d) {
  d.slide_where([first = d.keys.size("max_window_layers", 0)](Dim layer) { return layer >= first; });
}

inline void qwen_biases(Draft& d, bool bias) {
  d.options.attention.bias = bias;
  d.options.attention.output_bias = false;
}

inline void qwen3(Draft& d) { d.options.attention.norm = zoo::QueryKeyNorm::each_head; }

inline void qwen3_next(Draft& d) {
  d.model.facts.norms_scale_in_float32 = true;
  qwen3(d);
  d.options.attention.gated = d.options.mixture.shared_gate = true;
  d.keys.require_multiple("linear_num_value_heads", "linear_num_key_heads");
  d.options.scan = {.heads = d.keys.size("linear_num_value_heads"),
                    .head_size = d.keys.size("linear_value_head_dim"),
                    .state = d.keys.size("linear_key_head_dim"),
                    .groups = d.keys.size("linear_num_key_heads"),
                    .kernel = d.keys.size("linear_conv_kernel_dim")};
  d.set_mixer(zoo::Mixer::gated_delta_net,
              [period = d.keys.size("full_attention_interval")](Dim layer) { return (layer + 1) % period != 0; });
}

inline void gemma(Draft& d) {
  d.model.facts.norms_scale_in_float32 = true;
  d.options.embedding.scale = std::sqrt(static_cast<double>(d.options.width));
  d.causal = !d.keys.flag("use_bidirectional_attention");
}

// Each `period`-th layer sees everything.
inline void gemma2(Draft& d, Dim period) {
  gemma(d);
  d.options.norm.place = zoo::NormPlace::around_branch;
  d.options.attention.scale = 1 / std::sqrt(static_cast<double>(d.keys.size("query_pre_attn_scalar")));
  d.slide_where([period](Dim layer) { return (layer + 1) % period != 0; });
}

inline void gemma3(Draft& d) {
  gemma2(d, d.keys.size("sliding_window_pattern"));
  d.options.attention.norm = zoo::QueryKeyNorm::each_head;
  if (!d.causal && d.options.window) d.options.window = *d.options.window / 2 + 1;
}

inline void falcon(Draft& d) {
  const Keys& keys = d.keys;
  const bool grouped = keys.flag("new_decoder_architecture");
  const bool two_norms = keys.optional_size("num_ln_in_parallel_attn").value_or(grouped ? 2 : 1) == 2;
  d.classic(keys.flag("bias"), !keys.flag("parallel_attn") ? zoo::NormPlace::before
                               : two_norms                 ? zoo::NormPlace::parallel
                                                           : zoo::NormPlace::parallel_shared);
  if (grouped && keys.has("num_kv_heads")) {
    keys.require_multiple("num_attention_heads", "num_kv_heads");
    d.options.kv_heads = keys.size("num_kv_heads");
  }
  if (!grouped && keys.flag("multi_query")) d.options.kv_heads = 1;
  d.options.attention.alibi = keys.flag("alibi");
  if (keys.flag("alibi")) d.options.attention.rotary_base.reset();
}

inline void opt(Draft& d) {
  const bool before = d.keys.flag("do_layer_norm_before");
  d.classic(d.keys.flag("enable_bias"), before ? zoo::NormPlace::before : zoo::NormPlace::after_sum);
  d.options.norm.last = before && !d.keys.flag("_remove_final_layer_norm");
  d.options.norm.scale = d.keys.flag("layer_norm_elementwise_affine");
  d.learn_positions(2);
  if (const auto size = d.keys.optional_size("word_embed_proj_dim"); size != Dim(d.options.width))
    d.options.embedding.size = size;
}

inline void granite(Draft& d) {
  d.options.embedding.scale = d.keys.number("embedding_multiplier", 1);
  d.options.branch_scale = d.keys.number("residual_multiplier", 1);
  d.options.attention.scale = d.keys.number("attention_multiplier", 1);
  if (const double divisor = d.keys.number("logits_scaling", 1); divisor > 0) d.options.head.scale = 1 / divisor;
}

inline void gpt_oss(Draft& d) {
  d.model.facts.norms_scale_in_float32 = true;
  d.options.attention.sink = AttentionSink::learned;
  d.options.mixture.bias = true;
  d.slide_where([](Dim layer) { return layer % 2 == 0; });
}

inline void llama4(Draft& d) {
  const Keys& keys = d.keys;
  d.options.mixture.shared_hidden = d.options.mixture.hidden;
  d.options.chunk = as_size(keys.optional_size("attention_chunk_size"));
  if (keys.flag("use_qk_norm")) d.options.attention.norm = zoo::QueryKeyNorm::unscaled;
  // Despite its name, this list has 1 for each layer that does have rotary positions.
  const std::vector<Dim> rotary = keys.integers("no_rope_layers");
  if (!rotary.empty() && rotary.size() < d.kinds.size()) keys.refuse("no_rope_layers", "a list with each layer in it");
  const Dim period = keys.size("no_rope_layer_interval");
  for (std::size_t i = 0; i < d.kinds.size(); ++i) {
    zoo::LayerKind& kind = d.kinds[i];
    kind.rotary = rotary.empty() ? (static_cast<Dim>(i) + 1) % period != 0 : rotary[i] != 0;
    if (kind.rotary && d.options.chunk) kind.mixer = zoo::Mixer::chunked_attention;
    if (keys.has("moe_layers")) kind.mlp = zoo::FeedForward::dense;
  }
  for (const Dim i : keys.integers("moe_layers"))
    if (i >= 0 && i < std::ssize(d.kinds)) d.kinds[static_cast<std::size_t>(i)].mlp = zoo::FeedForward::experts;
}

inline void deepseek_v3(Draft& d) {
  const Keys& keys = d.keys;
  d.options.mixture.correction = true;
  d.options.latent = {.query_rank = as_size(keys.optional_size("q_lora_rank")),
                      .kv_rank = keys.size("kv_lora_rank"),
                      .head_size = keys.size("qk_nope_head_dim"),
                      .rotary_size = keys.size("head_dim"),
                      .value_size = keys.size("v_head_dim"),
                      .bias = keys.flag("attention_bias"),
                      .rotary_base = d.options.attention.rotary_base.value_or(10000),
                      .expands_cache = false};
  d.set_mixer(zoo::Mixer::latent_attention, [](Dim) { return true; });
}

// The channels of a Mamba's scan.
inline Dim expanded_width(const Draft& d) {
  const double channels = d.keys.number("expand", 0) * static_cast<double>(d.options.width);
  if (channels < 1 || channels > Keys::largest_size) d.keys.refuse("expand", "a factor that gives a usable width");
  return static_cast<Dim>(channels);
}

inline void read_scan(Draft& d, std::string_view activation) {
  if (d.activation(activation, d.keys.text(activation)).function != Unary::silu) d.keys.unsupported(activation);
  zoo::ScanSizes<>& scan = d.options.scan;
  scan.state = d.keys.size("state_size");
  scan.kernel = d.keys.size("conv_kernel");
  scan.bias = d.keys.flag("use_bias");
  scan.conv_bias = d.keys.flag("use_conv_bias");
  if (!d.keys.declares("n_groups")) return;
  d.keys.require_multiple("scan_heads", "n_groups");
  scan.heads = d.keys.size("scan_heads");
  scan.head_size = d.keys.size("scan_head_size");
  scan.groups = d.keys.size("n_groups");
}

inline void mamba(Draft& d) {
  read_scan(d, "hidden_act");
  d.options.scan.heads = 1;
  d.options.scan.head_size = d.keys.optional_size("channels").value_or(expanded_width(d));
  if (d.keys.value("time_step_rank") != "auto") d.options.scan.step_rank = d.keys.size("time_step_rank");
  d.kinds.assign(d.kinds.size(), {zoo::Mixer::mamba, zoo::FeedForward::none});
}

inline void mamba2(Draft& d) {
  read_scan(d, "hidden_act");
  if (const Dim channels = expanded_width(d); channels != d.options.scan.heads * d.options.scan.head_size)
    fail_import("'hidden_size' times 'expand' is " + std::to_string(channels) + ", but " +
                d.keys.statement("scan_heads") + " and " + d.keys.statement("scan_head_size"));
  d.kinds.assign(d.kinds.size(), {zoo::Mixer::mamba2, zoo::FeedForward::none});
}

// Each layer is one mixer or one MLP, and the list of them sets the depth.
inline void nemotron_h(Draft& d) {
  read_scan(d, "mamba_hidden_act");
  d.options.mlp.gated = d.options.tied = false;
  d.options.mixture.correction = true;
  d.options.mixture.width = as_size(d.keys.optional_size("moe_latent_size"));
  const bool listed = d.keys.has("layers_block_type");
  const std::string_view source = listed ? "layers_block_type" : "hybrid_override_pattern";
  const nlohmann::json& list = d.keys.value(source);
  const std::size_t depth = listed ? (list.is_array() ? list.size() : 0) : d.keys.text(source).size();
  if (depth == 0 || depth > most_layers)
    d.keys.refuse(source, "a list of 1 to " + std::to_string(most_layers) + " layers");
  d.set_depth(static_cast<Dim>(depth));
  for (std::size_t i = 0; i < depth; ++i) {
    const nlohmann::json name = listed ? list[i] : nlohmann::json(d.keys.text(source).substr(i, 1));
    zoo::LayerKind& kind = d.kinds[i] = {zoo::Mixer::none, zoo::FeedForward::none};
    if (name == "M" || name == "mamba" || name == "linear_attention")
      kind.mixer = zoo::Mixer::mamba2;
    else if (name == "*" || name == "attention" || name == "full_attention")
      kind.mixer = zoo::Mixer::attention;
    else if (name == "-" || name == "mlp")
      kind.mlp = zoo::FeedForward::dense;
    else if (name == "E" || name == "moe")
      kind.mlp = zoo::FeedForward::experts;
    else
      refuse_to_guess(d.keys.spelling(source) + " has the unknown kind of layer " + value_text(name));
  }
}

}  // namespace flopwise::detail::hub
