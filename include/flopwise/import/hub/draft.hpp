// The options of one stack while they are read from a config: first what all model types spell alike.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/hub/keys.hpp"
#include "flopwise/import/model_config.hpp"

namespace flopwise::detail::hub {

/// The head that a class of transformers has. The letters are those of `ModelType::tasks`.
enum class Task : char {
  none = 'N',
  causal = 'C',
  masked = 'M',
  sequence = 'S',
  tokens = 'T',
  answers = 'Q',
  generation = 'G',  ///< From an encoder's result, or from images and text.
  encoder_only = 'E',
};

inline constexpr Dim most_layers = 2048;

inline std::optional<Size<Dim>> as_size(const std::optional<Dim>& size) {
  return size ? std::optional(Size<Dim>(*size)) : std::nullopt;
}

/// A model type's row adjusts `options` and `kinds`. A model with two stacks sets `model.encoder` too.
struct Draft {
  Keys keys;
  Task task;
  ModelConfig model;
  zoo::StackOptions<> options{};
  std::vector<zoo::LayerKind> kinds{};
  bool causal = true;

  /// Reads the keys that the model type has among the usual ones.
  void read_usual() {
    options.width = keys.size("hidden_size");
    options.vocabulary = keys.declares("vocab_size") ? keys.size("vocab_size") : 1;
    options.tied = keys.flag("tie_word_embeddings");
    options.norm.epsilon = keys.number("norm_eps", options.norm.epsilon);
    if (keys.declares("num_hidden_layers")) set_depth(keys.size("num_hidden_layers", 1, most_layers));
    options.hidden = keys.has("intermediate_size") || keys.has_default("intermediate_size")
                         ? keys.size("intermediate_size")
                         : 4 * options.width;
    if (keys.declares("hidden_act")) read_activation("hidden_act");
    options.mlp.bias = keys.flag("mlp_bias");
    if (keys.declares("num_attention_heads")) read_attention();
    if (keys.declares("num_experts")) read_experts();
    options.head.softcap = keys.number("final_logit_softcapping", 0);
    model.facts.context = keys.optional_size("max_position_embeddings");
    model.facts.residual_dropout = keys.number("residual_dropout", 0) > 0;
    model.facts.attention_dropout = keys.number("attention_dropout", 0) > 0;
    if (keys.declares("rope_parameters")) read_rotary();
  }

  void set_depth(Dim layers) {
    options.layers = static_cast<int>(layers);
    kinds.assign(static_cast<std::size_t>(layers), {});
  }

  /// Gives this mixer to each layer, counted from 0, for which `chosen` holds. A list in the config overrides it.
  template <class Chosen>
  void set_mixer(zoo::Mixer mixer, Chosen chosen) {
    for (std::size_t i = 0; i < kinds.size(); ++i)
      if (chosen(static_cast<Dim>(i))) kinds[i].mixer = mixer;
  }
  template <class Chosen>
  void slide_where(Chosen chosen) {
    if (options.window) set_mixer(zoo::Mixer::sliding_attention, chosen);
  }
  void slide_in_all() {
    slide_where([](Dim) { return true; });
  }

  /// Layer norms, and MLPs without a gate.
  void classic(bool bias, zoo::NormPlace place = zoo::NormPlace::before) {
    options.norm.rms = options.mlp.gated = false;
    options.norm.place = place;
    options.norm.last = place != zoo::NormPlace::after_sum;
    options.attention.bias = options.mlp.bias = bias;
  }

  /// A learned table for the longest sequence, after `first` rows that no position uses.
  void learn_positions(Dim first = 0) {
    options.embedding.positions = keys.size("max_position_embeddings") + first;
    options.embedding.first_position = first;
  }

  /// `name` is the value of the key `source`, or a part of it.
  [[nodiscard]] Pointwise activation(std::string_view source, std::string_view name) const {
    using Row = std::pair<std::string_view, Unary>;
    static constexpr std::array rows{
        Row{"silu swish", Unary::silu},
        Row{"gelu gelu_python", Unary::gelu},
        Row{"gelu_new gelu_fast gelu_accurate gelu_pytorch_tanh gelu_python_tanh", Unary::gelu_tanh},
        Row{"relu", Unary::relu},
        Row{"relu6", Unary::relu6},
        Row{"leaky_relu", Unary::leaky_relu},
        Row{"mish", Unary::mish},
        Row{"sigmoid", Unary::sigmoid},
        Row{"tanh", Unary::tanh}};
    for (const auto& [names, function] : rows)
      if (std::ranges::count(words_of(names), name) > 0) return with_defaults(function);
    keys.unsupported(source);
  }

  void read_activation(std::string_view source) { set_activation(source, keys.text(source)); }
  void set_activation(std::string_view source, std::string_view name) {
    options.mlp.squared = name == "relu2";
    options.mlp.activation = activation(source, options.mlp.squared ? "relu" : name);
    model.facts.spells_out_gelu = options.mlp.activation.function == Unary::gelu_tanh && name != "gelu_pytorch_tanh";
  }

  [[nodiscard]] Dim labels() const {
    if (keys.config().contains("num_labels") || !keys.has("id2label")) return keys.size("num_labels");
    if (!keys.value("id2label").is_object() || keys.value("id2label").empty())
      keys.refuse("id2label", "an object with an entry for each class");
    return static_cast<Dim>(keys.value("id2label").size());
  }

  /// The head of the task in its plainest form: one linear layer.
  void plain_head() {
    zoo::HeadStyle& head = options.head;
    if (task == Task::none || task == Task::encoder_only) head = {.predicts = zoo::HeadOutput::states};
    if (task == Task::sequence) classify(labels(), zoo::HeadInput::last, false);
    if (task == Task::tokens) classify(labels(), zoo::HeadInput::all, keys.flag("token_classification_bias"));
    if (task == Task::answers) classify(2, zoo::HeadInput::all, true);
  }
  void classify(Dim classes, zoo::HeadInput pooling, bool bias) {
    options.head = {.predicts = zoo::HeadOutput::classes, .classes = classes, .pooling = pooling, .bias = bias};
  }
  [[nodiscard]] bool predicts_tokens() const { return options.head.predicts == zoo::HeadOutput::vocabulary; }

  /// The options, with the shortest pattern that gives the layers' kinds.
  [[nodiscard]] zoo::StackOptions<> finished() {
    if (keys.has("layer_types")) read_layer_types();
    std::size_t period = 1;
    while (!std::equal(kinds.begin() + static_cast<std::ptrdiff_t>(period), kinds.end(), kinds.begin())) ++period;
    zoo::StackOptions<> result = options;
    for (std::size_t i = 0; i < period; ++i) result.pattern.push_back(kinds[i]);
    return result;
  }

 private:
  void read_attention() {
    options.heads = keys.size("num_attention_heads");
    options.kv_heads = as_size(keys.optional_size("num_key_value_heads"));
    options.head_size = as_size(keys.optional_size("head_dim"));
    if (options.kv_heads) keys.require_multiple("num_attention_heads", "num_key_value_heads");
    // GLM's own defaults do not divide, and its heads are then the quotient rounded down.
    if (!options.head_size && model.model_type == "glm4_moe") options.head_size = options.width / options.heads;
    if (!options.head_size) keys.require_multiple("hidden_size", "num_attention_heads");
    options.attention = {.bias = keys.flag("attention_bias"),
                         .rotary_base = std::nullopt,
                         .softcap = keys.number("attn_logit_softcapping", 0)};
    if (!keys.declares("use_sliding_window") || keys.flag("use_sliding_window"))
      options.window = as_size(keys.optional_size("sliding_window"));
  }

  // Newer configs gather in one object what older ones have at their top.
  void read_rotary() {
    const nlohmann::json& given = keys.value(keys.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
    const Keys rope(given.is_object() ? given : no_json(),
                    {"rope_theta partial_rotary_factor factor original_max_position_embeddings rope_type type"});
    options.attention.rotary_base = rope.number("rope_theta", keys.number("rope_theta", 10000));
    const Keys& owner = rope.has("partial_rotary_factor") ? rope : keys;
    const double share = keys.declares("partial_rotary_factor") ? owner.number("partial_rotary_factor", 1) : 1;
    if (share > 1) owner.refuse("partial_rotary_factor", "at most 1");
    const Dim size = options.head_size.value_or(options.width / options.heads);
    const auto turning = static_cast<Dim>(static_cast<double>(size) * share);
    if (share < 1) options.attention.rotated = turning + turning % 2;

    const bool yarn = rope.value("rope_type") == "yarn" || rope.value("type") == "yarn";
    if (!yarn || !rope.has("original_max_position_embeddings")) return;
    const double stretched =
        static_cast<double>(rope.size("original_max_position_embeddings")) * rope.number("factor", 1);
    if (stretched <= Keys::largest_size)
      model.facts.context = std::max(model.facts.context.value_or(1), static_cast<Dim>(stretched));
  }

  void read_experts() {
    // Qwen's configs turn a mixture off with no experts.
    if (keys.declares("decoder_sparse_step") && keys.size("num_experts", 0) == 0) return;
    zoo::MixtureSizes<>& mixture = options.mixture;
    mixture.experts = keys.size("num_experts");
    mixture.active = keys.size("num_experts_per_tok", 1, mixture.experts);
    if (keys.declares("moe_intermediate_size")) mixture.hidden = keys.size("moe_intermediate_size");
    if (keys.has_default("shared_expert_intermediate_size"))
      mixture.shared_hidden = keys.size("shared_expert_intermediate_size");
    if (const Dim shared = keys.optional_size("n_shared_experts", 0).value_or(0); shared > 0)
      mixture.shared_hidden = shared * mixture.hidden.value_or(options.hidden);

    const Dim first = keys.optional_size("first_k_dense_replace", 0).value_or(0);
    const Dim step = keys.optional_size("decoder_sparse_step").value_or(1);
    for (Dim i = first; i < std::ssize(kinds); ++i)
      if ((i + 1) % step == 0) kinds[static_cast<std::size_t>(i)].mlp = zoo::FeedForward::experts;
    for (const Dim i : keys.integers("mlp_only_layers"))
      if (i >= 0 && i < std::ssize(kinds)) kinds[static_cast<std::size_t>(i)].mlp = zoo::FeedForward::dense;
  }

  void read_layer_types() {
    const nlohmann::json& list = keys.value("layer_types");
    if (!list.is_array()) keys.refuse("layer_types", "a list");
    if (list.size() != kinds.size())
      fail_import("'layer_types' has " + std::to_string(list.size()) + " entries, but " +
                  keys.statement("num_hidden_layers"));
    const bool hybrid = keys.declares("linear_num_key_heads");
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      zoo::Mixer& mixer = kinds[i].mixer;
      if (list[i] == "full_attention" || (hybrid && list[i] == "attention"))
        mixer = keys.declares("kv_lora_rank") ? zoo::Mixer::latent_attention : zoo::Mixer::attention;
      else if (list[i] == "sliding_attention" && options.window)
        mixer = zoo::Mixer::sliding_attention;
      else if (list[i] == "chunked_attention" && options.chunk)
        mixer = zoo::Mixer::chunked_attention;
      else if (hybrid && (list[i] == "linear_attention" || list[i] == "mamba"))
        mixer = zoo::Mixer::gated_delta_net;
      else if (list[i] == "sliding_attention" && keys.declares("sliding_window"))
        fail_import("'layer_types' has sliding layers, but the config turns on no window");
      else
        refuse_to_guess("'layer_types' has " + value_text(list[i]) + ", which is not supported for this model");
    }
  }
};

/// One row of the table of model types.
struct ModelType {
  std::string_view name;
  std::string_view stem;    ///< How the names of its classes begin.
  std::string_view tasks;   ///< The letters of the `Task`s that it has a class for. The first is the default.
  std::string_view family;  ///< The keys that it has in common with others. See `Keys`.
  std::string_view keys;    ///< Its own keys, and its defaults.
  void (*adjust)(Draft&);   ///< What sets it apart from a Llama.
};

}  // namespace flopwise::detail::hub
