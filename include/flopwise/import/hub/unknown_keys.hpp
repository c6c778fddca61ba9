// What becomes of a key that a config's model type does not have.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/hub/keys.hpp"

namespace flopwise::detail::hub {

/// Keys of tokenizers, generation, training and tools, which change no count. A star stands for any text.
inline constexpr std::string_view harmless_keys =
    "_* *_token_id *_token_ids *_token_index *dropout* *pdrop *layerdrop *_eps *_epsilon *version init_* "
    "initializer_* summary_* time_step_* mask_time_* mask_feature_* mtp_* num_mtp_layers num_nextn_predict_layers "
    "*_loss_coef aux_loss_alpha seq_aux router_jitter_noise output_attentions output_hidden_states output_past "
    "output_router_logits output_scores return_dict* *rope_theta rope_interleave* rope_local_base_freq *_penalty "
    "*suppress_tokens forced_* force_bos_token_to_be_generated bad_words_ids do_sample early_stopping temperature "
    "top_k top_p typical_p num_beams num_beam_groups num_return_sequences *no_repeat_ngram_size remove_invalid_values "
    "max_length min_length max_new_tokens prefix generation_config model_max_length max_seq_len max_seq_length "
    "max_sequence_length seq_length original_max_position_embeddings use_cache cache_implementation "
    "attn_implementation gradient_checkpointing* chunk_size_feed_forward torchscript use_bfloat16 tf_legacy_loss "
    "tokenizer_class processor_class task_specific_params finetuning_task problem_type label2id is_encoder_decoder "
    "pretraining_tp ep_size num_logits_to_keep quantization_config quantization compression_config "
    "transformers.js_config custom_pipelines unsloth_* sbert_* sentence_transformers is_llama_config name_or_path "
    "model_name";

/// Words in the names of keys that decide sizes, weights or caches in some model.
inline constexpr std::string_view shaping_words =
    "adapter adapters alibi attention attn bias biases block blocks causal channels chunk config conv d depth dense "
    "dim dims embd embed embedding embeddings expand expansion expert experts ffn gate gated glu groups head heads "
    "hidden intermediate kernel kv latent layer layernorm layers lora mamba mlp moe n norm num parallel pattern proj "
    "qk qkv rank router shared sink sinks size sizes sliding sparse ssm state tie tied topk tower vocab width window";

inline bool matches(std::string_view key, std::string_view pattern) {
  const bool open_start = pattern.starts_with('*'), open_end = pattern.ends_with('*');
  const std::string_view core = pattern.substr(open_start ? 1 : 0, pattern.size() - open_start - open_end);
  if (open_start && open_end) return key.find(core) != std::string_view::npos;
  return open_start ? key.ends_with(core) : open_end ? key.starts_with(core) : key == core;
}

/// "hiddenSize" and "Hidden-Size" have the same words as "hidden_size".
inline std::string in_snake_case(std::string_view key) {
  std::string text;
  bool after_small_letter = false;
  for (const char c : key) {
    const char lower = in_lower_case(c);
    const bool letter = lower >= 'a' && lower <= 'z';
    if (!letter || (after_small_letter && lower != c)) text += '_';
    if (letter) text += lower;
    after_small_letter = letter && lower == c;
  }
  return text;
}

/// Refuses an unknown key that is switched on and whose name says that it shapes the network. Other unknown keys are
/// named in a note, since published configs are full of what their tools left there.
inline void check_unknown_keys(const Keys& keys, const std::string& model_type, std::vector<std::string>& notes) {
  static const std::vector<std::string_view> harmless = words_of(harmless_keys), shaping = words_of(shaping_words);
  constexpr std::size_t most_named = 8;
  std::string named;
  std::size_t count = 0;
  for (const auto& item : keys.config().items()) {
    const std::string& key = item.key();
    const nlohmann::json& value = item.value();
    if (keys.knows(key) || value.empty()) continue;
    if (std::ranges::any_of(harmless, [&](std::string_view pattern) { return matches(key, pattern); })) continue;
    const std::string lower = in_snake_case(key);
    const bool shapes = std::ranges::any_of(
        words_of(lower, "_"), [&](std::string_view word) { return std::ranges::count(shaping, word) > 0; });
    if (shapes && value != false && value != 0)
      refuse_to_guess("the key " + in_quotes(key) + " is unknown for the model type " + in_quotes(model_type) +
                      ", and may shape the network: remove it if it does not");
    if (++count <= most_named) named.append(named.empty() ? "" : ", ").append(in_quotes(key));
  }
  if (count > most_named) named += " and " + std::to_string(count - most_named) + " more";
  if (count > 0)
    notes.push_back("Unknown keys are not read: " + named + ". If one shapes the network, " + live_model_cure + '.');
}

}  // namespace flopwise::detail::hub
