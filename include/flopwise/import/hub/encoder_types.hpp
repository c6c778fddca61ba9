// The model types that are encoders or encoder-decoders. Keys and defaults are those of transformers 5.17.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/hub/draft.hpp"

namespace flopwise::detail::hub {

inline constexpr std::string_view bert_keys =
    "vocab_size=30522 hidden_size=768 num_hidden_layers=12 num_attention_heads=12 intermediate_size=3072 "
    "hidden_act=gelu max_position_embeddings=512 tie_word_embeddings=true norm_eps:layer_norm_eps=1e-12 "
    "residual_dropout:hidden_dropout_prob=0.1 position_embedding_type==absolute "
    "attention_dropout:attention_probs_dropout_prob=0.1";
inline constexpr std::string_view bart_keys =
    "hidden_act:activation_function=gelu scale_embedding tie_word_embeddings=true ~is_decoder";

inline constexpr Pointwise tanh_function{Unary::tanh};

// `transform` is the layer before a sequence's classes, and `pooler` whether the bare model has one.
inline void bert_like(Draft& d, const Pointwise& transform, bool pooler) {
  zoo::StackOptions<>& o = d.options;
  d.causal = d.keys.flag("is_decoder");
  d.classic(true, zoo::NormPlace::after_sum);
  d.learn_positions();
  o.embedding.norm = true;
  o.embedding.token_types = d.keys.optional_size("type_vocab_size");
  if (d.task == Task::none && pooler) o.head.pooler = {.activation = tanh_function};
  if (d.task == Task::answers) o.head.classes = d.labels();
  if (d.task == Task::sequence) {
    d.classify(d.labels(), zoo::HeadInput::first, true);
    o.head.transform = {.activation = transform};
  }
  if (d.predicts_tokens())
    o.head = {.transform = zoo::DenseStyle{.activation = o.mlp.activation, .norm = true}, .bias = true};
}

// An output layer that is not tied has a bias of its own, beside the head's.
inline void bert(Draft& d) {
  bert_like(d, tanh_function, true);
  if (d.predicts_tokens() && !d.options.tied) d.options.unused_params = d.options.vocabulary;
}

// Positions are numbered from the one after the padding token's id.
inline void roberta(Draft& d) {
  bert(d);
  const Dim rows = d.keys.size("max_position_embeddings", 2);
  d.options.embedding.first_position = d.keys.size("pad_token_id", 0, rows - 2) + 1;
  d.model.facts.context = rows - d.options.embedding.first_position;
}

inline void modernbert(Draft& d) {
  const Keys& keys = d.keys;
  zoo::StackOptions<>& o = d.options;
  d.causal = o.norm.rms = o.norm.first = false;
  o.norm.shift = keys.flag("norm_bias");
  o.embedding.norm = true;
  o.window = keys.size("local_attention") / 2 + 1;
  d.slide_where([period = keys.size("global_attn_every_n_layers")](Dim layer) { return layer % period != 0; });
  if (d.task == Task::none) return;
  const std::string& pooling = keys.text("classifier_pooling");
  if (pooling != "cls" && pooling != "mean") keys.unsupported("classifier_pooling");
  if (d.task == Task::sequence)
    d.classify(d.labels(), pooling == "cls" ? zoo::HeadInput::first : zoo::HeadInput::mean, true);
  if (d.task == Task::answers) o.head.classes = d.labels();
  if (d.task == Task::masked) o.head.bias = keys.flag("decoder_bias");
  o.head.transform = {.activation = d.activation("classifier_activation", keys.text("classifier_activation")),
                      .bias = keys.flag("classifier_bias"),
                      .norm = true};
}

inline void vit(Draft& d) {
  const Keys& keys = d.keys;
  zoo::StackOptions<>& o = d.options;
  d.causal = false;
  d.classic(true);
  o.attention.bias = keys.flag("qkv_bias");
  o.attention.output_bias = true;
  const Dim patch = keys.size("patch_size");
  std::vector<Dim>& image = d.model.image;
  image = keys.value("image_size").is_array() ? keys.integers("image_size") : std::vector(2, keys.size("image_size"));
  if (image.size() != 2 || image[0] < patch || image[1] < patch)
    keys.refuse("image_size", "two sides that hold a patch");
  o.embedding = {.source = zoo::InputKind::image,
                 .positions = (image[0] / patch) * (image[1] / patch) + 1,
                 .channels = keys.size("num_channels"),
                 .patch = patch};
  if (d.task == Task::sequence) d.classify(d.labels(), zoo::HeadInput::first, true);
  if (d.task == Task::none)
    o.head.pooler = {keys.optional_size("pooler_output_size"), d.activation("pooler_act", keys.text("pooler_act"))};
}

// Sets the options so far aside as the encoder's, and goes on with the decoder's.
inline void begin_decoder(Draft& d, Dim layers) {
  if (d.task != Task::causal) d.model.encoder = d.finished();
  d.set_depth(layers);
  if (!d.keys.declares("decoder_attention_heads")) return;
  d.keys.require_multiple("hidden_size", "decoder_attention_heads");
  d.options.heads = d.keys.size("decoder_attention_heads");
  d.options.hidden = d.keys.size("decoder_ffn_dim");
}

// A decoder that runs alone still holds, in each block, the four projections and the norm for an encoder's result.
inline void hold_cross_attention(Draft& d, Dim biases) {
  const Count width = Dim(d.options.width);
  const Count params = width * (width * 4 + Count(biases + 2)) * Dim(d.options.layers);
  if (!params.fits_int64()) d.keys.refuse("hidden_size", "smaller");
  d.options.unused_params = params.to_int64();
}

inline void t5(Draft& d) {
  const Keys& keys = d.keys;
  zoo::StackOptions<>& o = d.options;
  const std::string_view form = keys.text("feed_forward_proj");
  o.mlp.gated = keys.has("is_gated_act") ? keys.flag("is_gated_act") : form.starts_with("gated-");
  if (keys.has("dense_act_fn"))
    d.read_activation("dense_act_fn");
  else
    d.set_activation("feed_forward_proj",
                     form == "gated-gelu" ? "gelu_new" : form.substr(form.starts_with("gated-") ? 6 : 0));
  o.attention.scale = 1;
  o.attention.relative_buckets = keys.size("relative_attention_num_buckets");
  if (d.task == Task::encoder_only || d.task == Task::tokens) return void(d.causal = false);

  begin_decoder(d, keys.has("num_decoder_layers") ? keys.size("num_decoder_layers", 1, most_layers) : o.layers);
  // transformers 5 saves every T5 as tied, and keeps the original value under the other name.
  if (keys.has("scale_decoder_outputs")) o.tied = o.tied && keys.flag("scale_decoder_outputs");
  if (d.predicts_tokens() && o.tied) o.head.input_scale = 1 / std::sqrt(static_cast<double>(o.width));
  if (d.task == Task::answers) o.head.classes = d.labels();
  if (d.task != Task::sequence) return;
  o.head.bias = true;
  o.head.transform = {.activation = tanh_function};
}

inline void bart(Draft& d) {
  zoo::StackOptions<>& o = d.options;
  d.classic(true, zoo::NormPlace::after_sum);
  d.learn_positions(2);
  o.embedding.norm = true;
  if (d.keys.flag("scale_embedding")) o.embedding.scale = std::sqrt(static_cast<double>(o.width));
  begin_decoder(d, d.keys.size("decoder_layers", 1, most_layers));
  // Without tying, each stack has a table of its own, and the shared one is left over.
  d.model.shared_embedding = o.tied;
  if (!o.tied) o.unused_params = o.vocabulary * o.width;
  if (d.task == Task::causal) hold_cross_attention(d, 4);
  if (d.task == Task::generation) o.head.bias = o.head.fixed_bias = true;
  if (d.task != Task::sequence) return;
  o.head.bias = true;
  o.head.transform = {.activation = tanh_function};
}

inline void whisper(Draft& d) {
  const Keys& keys = d.keys;
  zoo::StackOptions<>& o = d.options;
  d.classic(true);
  o.attention.key_bias = false;
  // The encoder's positions are sinusoids. The node's name is the one that the zoo gives it.
  if (d.task != Task::causal)
    d.model.facts.untrained = std::string(d.task == Task::sequence ? "" : "encoder/") + "embedding/Parameter";
  o.embedding = {.source = zoo::InputKind::audio,
                 .positions = keys.size("max_source_positions"),
                 .channels = keys.size("num_mel_bins")};
  if (d.task == Task::sequence) {
    if (keys.flag("use_weighted_layer_sum")) keys.unsupported("use_weighted_layer_sum");
    d.causal = false;
    d.model.facts.context.reset();
    d.classify(d.labels(), zoo::HeadInput::mean, true);
    o.head.transform = {.size = keys.size("classifier_proj_size")};
    o.head.transforms_all = true;
    return;
  }
  begin_decoder(d, keys.size("decoder_layers", 1, most_layers));
  o.embedding = {};
  d.learn_positions();
  if (d.task == Task::causal) hold_cross_attention(d, 3);
}

inline constexpr std::array encoder_types{
    ModelType{"bert", "Bert", "NMCSTQ", bert_keys,
              "type_vocab_size=2 is_decoder ~directionality ~pooler_fc_size ~pooler_num_attention_heads "
              "~pooler_num_fc_layers ~pooler_size_per_head ~pooler_type",
              bert},
    ModelType{"roberta", "Roberta", "NMCSTQ", bert_keys, "vocab_size=50265 type_vocab_size=2 is_decoder pad_token_id=1",
              roberta},
    ModelType{"distilbert", "DistilBert", "NMSTQ", bert_keys,
              "hidden_size:dim|hidden_size=768 num_hidden_layers:n_layers|num_hidden_layers=6 "
              "num_attention_heads:n_heads|num_attention_heads=12 intermediate_size:hidden_dim=3072 "
              "hidden_act:activation=gelu residual_dropout:dropout=0.1 ~sinusoidal_pos_embds ~tie_weights_ "
              "attention_dropout=0.1",
              [](Draft& d) { bert_like(d, {Unary::relu}, false); }},
    ModelType{"modernbert", "ModernBert", "NMSTQ", bert_keys,
              "vocab_size=50368 num_hidden_layers=22 intermediate_size=1152 hidden_act:hidden_activation=gelu "
              "max_position_embeddings=8192 norm_eps=1e-5 norm_bias attention_bias mlp_bias decoder_bias=true "
              "local_attention=128 global_attn_every_n_layers=3 layer_types rope_theta:global_rope_theta "
              "rope_parameters classifier_pooling=cls classifier_bias classifier_activation=gelu residual_dropout "
              "~deterministic_flash_attn ~sparse_prediction ~sparse_pred_ignore_index ~reference_compile "
              "~repad_logits_with_grad ~position_embedding_type attention_dropout",
              modernbert},
    ModelType{"vit", "ViT", "NS", "",
              "hidden_size=768 num_hidden_layers=12 num_attention_heads=12 head_dim intermediate_size=3072 "
              "hidden_act=gelu image_size=224 patch_size=16 num_channels=3 qkv_bias=true pooler_output_size "
              "pooler_act=tanh norm_eps:layer_norm_eps residual_dropout:hidden_dropout_prob ~encoder_stride "
              "attention_dropout:attention_probs_dropout_prob",
              vit},
    ModelType{"t5", "T5", "GNESTQ", "",
              "vocab_size=32128 hidden_size:d_model|hidden_size=512 head_dim:d_kv|head_dim=64 "
              "intermediate_size:d_ff=2048 num_hidden_layers:num_layers|num_hidden_layers=6 num_decoder_layers "
              "num_attention_heads:num_heads|num_attention_heads=8 relative_attention_num_buckets=32 "
              "feed_forward_proj=relu dense_act_fn is_gated_act tie_word_embeddings=true scale_decoder_outputs "
              "norm_eps:layer_norm_epsilon residual_dropout:dropout_rate=0.1 is_decoder==false ~n_positions "
              "~relative_attention_max_distance attention_dropout:dropout_rate=0.1",
              t5},
    ModelType{"bart", "Bart", "GNCSQ", bart_keys,
              "vocab_size=50265 hidden_size:d_model|hidden_size=1024 max_position_embeddings=1024 num_labels=3 "
              "num_hidden_layers:encoder_layers|num_hidden_layers=12 intermediate_size:encoder_ffn_dim=4096 "
              "num_attention_heads:encoder_attention_heads|num_attention_heads=16 decoder_layers=12 "
              "decoder_ffn_dim=4096 decoder_attention_heads=16 residual_dropout:dropout=0.1 add_bias_logits==false "
              "add_final_layer_norm==false normalize_before==false normalize_embedding==true "
              "static_position_embeddings==false extra_pos_embeddings==2",
              bart},
    ModelType{"whisper", "Whisper", "GNCS", bart_keys,
              "vocab_size=51865 hidden_size:d_model|hidden_size=384 max_position_embeddings:max_target_positions=448 "
              "num_hidden_layers:encoder_layers|num_hidden_layers=4 intermediate_size:encoder_ffn_dim=1536 "
              "num_attention_heads:encoder_attention_heads|num_attention_heads=6 decoder_layers=4 "
              "decoder_ffn_dim=1536 decoder_attention_heads=6 num_mel_bins=80 max_source_positions=1500 "
              "residual_dropout:dropout use_weighted_layer_sum classifier_proj_size=256 ~apply_spec_augment "
              "~median_filter_width ~alignment_heads",
              whisper},
};

}  // namespace flopwise::detail::hub
