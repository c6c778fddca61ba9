// From the text of a config to a `ModelConfig`.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "flopwise/import/hub/decoder_types.hpp"
#include "flopwise/import/hub/encoder_types.hpp"
#include "flopwise/import/hub/unknown_keys.hpp"

namespace flopwise::detail::hub {

using HubModel = ModelConfig;

inline constexpr std::string_view common_keys =
    "model_type architectures auto_map dtype torch_dtype id2label num_labels=2 token_classification_bias=true "
    "attention_dropout add_cross_attention==false tie_encoder_decoder==false";

/// A model type that holds a language model under `text_config`, and a vision tower beside it.
struct WrapperType {
  std::string_view name;
  std::string_view text_type;
  std::string_view tasks;
  std::string_view keys;
};

inline constexpr std::string_view wrapper_keys = "text_config vision_config ~hidden_size ~vocab_size";
inline constexpr std::array wrapper_types{
    WrapperType{"gemma3", "gemma3_text", "GNS", "tie_word_embeddings=true ~mm_tokens_per_image"},
    WrapperType{"llama4", "llama4_text", "GC", "~tie_word_embeddings"},
    WrapperType{"qwen3_vl", "qwen3_vl_text", "GN", "tie_word_embeddings=false"},
    WrapperType{"qwen3_5_moe", "qwen3_5_moe_text", "GNC", "tie_word_embeddings=false"},
};

/// How the names of classes end.
inline constexpr auto task_names = std::to_array<std::pair<std::string_view, Task>>({
    {"Model", Task::none},
    {"ForCausalLM", Task::causal},
    {"LMHeadModel", Task::causal},
    {"ForMaskedLM", Task::masked},
    {"ForSequenceClassification", Task::sequence},
    {"ForImageClassification", Task::sequence},
    {"ForAudioClassification", Task::sequence},
    {"ForTokenClassification", Task::tokens},
    {"ForQuestionAnswering", Task::answers},
    {"ForConditionalGeneration", Task::generation},
    {"WithLMHeadModel", Task::generation},
    {"EncoderModel", Task::encoder_only},
});

/// Takes NaN and Infinity too, as Python writes them.
inline nlohmann::json parse_config(std::string_view text) {
  nlohmann::json config = parse_json(
      text, "the config", {.depth = 64, .too_deep = "the config is nested more than 64 deep", .parsed_mebibytes = 64});
  if (!config.is_object()) fail_import("the config is not a JSON object");
  return config;
}

inline const ModelType& model_type_named(std::string_view name) {
  for (const ModelType& type : decoder_types)
    if (type.name == name) return type;
  for (const ModelType& type : encoder_types)
    if (type.name == name) return type;
  refuse_to_guess("the model type " + in_quotes(name) + " is unknown");
}

/// The task of the config's class, which is one of `tasks`. Sets `model.architecture`.
inline Task read_task(const Keys& keys, std::string_view stem, std::string_view tasks, ModelConfig& model) {
  const nlohmann::json& classes = keys.value("architectures");
  if (classes.empty()) {
    const auto task = static_cast<Task>(tasks[0]);
    const auto* ending = std::ranges::find(task_names, task, [](const auto& row) { return row.second; });
    model.architecture = std::string(stem).append(stem == "GPT2" ? "LMHeadModel" : ending->first);
    model.notes.push_back("The config has no 'architectures', so it is counted as " + model.architecture + '.');
    return task;
  }
  if (!classes.is_array() || !classes[0].is_string()) keys.refuse("architectures", "a list of names of classes");
  model.architecture = classes[0].get<std::string>();
  if (classes.size() > 1) model.notes.push_back("Of its 'architectures', the first is counted.");
  const std::string given = in_lower_case(model.architecture);
  for (const auto& [ending, task] : task_names)
    for (const char* middle : {"", "Text"})
      if (given == in_lower_case(std::string(stem).append(middle).append(ending)) &&
          tasks.find(static_cast<char>(task)) != std::string_view::npos)
        return task;
  refuse_to_guess("the architecture " + in_quotes(model.architecture) + " is unknown for the model type " +
                  in_quotes(model.model_type));
}

inline void read_element_type(const Keys& keys, ModelConfig& model) {
  const char* name = keys.has("dtype") ? "dtype" : "torch_dtype";
  if (model.type || !keys.has(name) || keys.value(name) == "auto") return;
  const std::string_view text = keys.text(name);
  const auto type = parse_element_type(text.substr(text.starts_with("torch.") ? 6 : 0));
  if (type && is_float(*type))
    model.type = type;
  else
    model.notes.push_back(keys.statement(name) + ", which is no floating-point type that is known, and is not used.");
}

inline bool is_quantized(const nlohmann::json& config) {
  return std::ranges::any_of(std::array{"quantization_config", "compression_config", "quantization"},
                             [&](const char* key) { return !json_member(config, key).empty(); });
}

/// `outer` is the config that holds this one, if any. It has the say on the head.
inline ModelConfig read_stacks(const nlohmann::json& config, const ModelType& type, Task task, ModelConfig model,
                               const Keys* outer) {
  Draft draft{Keys(config, {common_keys, type.family, type.keys}), task, std::move(model)};
  const Keys& keys = draft.keys;
  check_unknown_keys(keys, std::string(type.name), draft.model.notes);
  for (const std::string& conflict : keys.conflicts()) draft.model.notes.push_back(conflict);
  read_element_type(keys, draft.model);
  draft.read_usual();
  draft.plain_head();
  if (outer != nullptr && outer->declares("tie_word_embeddings") && task != Task::causal)
    draft.options.tied = outer->flag("tie_word_embeddings");
  if (outer != nullptr && task == Task::sequence) draft.options.head.classes = Draft{*outer, task, {}}.labels();
  type.adjust(draft);
  if (outer != nullptr && !draft.causal) keys.unsupported("use_bidirectional_attention");
  const zoo::StackOptions<> options = draft.finished();

  model = std::move(draft.model);
  (draft.causal ? model.decoder : model.encoder) = options;
  const bool labels_assumed = task != Task::answers && !(outer != nullptr ? *outer : keys).has("id2label");
  const bool mixture = std::ranges::count(draft.kinds, zoo::FeedForward::experts, &zoo::LayerKind::mlp) > 0;
  const auto matters = [&](std::string_view name) {
    if (name == "num_labels") return options.head.predicts == zoo::HeadOutput::classes && labels_assumed;
    if (name == "classifier_proj_size") return task == Task::sequence;
    if (matches(name, "*window*")) return options.window.has_value();
    return mixture || !(matches(name, "*expert*") || matches(name, "moe_*"));
  };
  if (const std::string sizes = keys.assumed_sizes(matters); !sizes.empty())
    model.notes.push_back("Sizes that the config leaves out are those of transformers: " + sizes + '.');
  const bool quantized = is_quantized(config) || (outer != nullptr && is_quantized(outer->config()));
  // A quantized model's types come with its quantization.
  if (!model.type && !quantized) model.notes.emplace_back(untyped_config_note);
  if (keys.value("state_type") == "float32" && model.type && model.type != ElementType::float32)
    model.notes.push_back(keys.statement("state_type") + ", but the scans' states are counted in the cache's type.");
  if (json_member(config, "num_nextn_predict_layers") > 0 || json_member(config, "mtp_num_hidden_layers") > 0)
    model.notes.emplace_back("Layers that predict further tokens are not counted, though a checkpoint may hold them.");
  return model;
}

/// Throws `Error` for a config that is malformed, and for one whose network is not known for certain.
inline HubModel read_config(const nlohmann::json& config) {
  const Keys top(config, {common_keys});
  if (!top.has("model_type")) refuse_to_guess("the config has no 'model_type'");
  ModelConfig model{.model_type = top.text("model_type")};
  const auto* wrapper = std::ranges::find(wrapper_types, model.model_type, &WrapperType::name);
  const bool wrapped = wrapper != wrapper_types.end();
  const ModelType& type = model_type_named(wrapped ? wrapper->text_type : model.model_type);
  const Task task = read_task(top, type.stem, wrapped ? wrapper->tasks : type.tasks, model);
  if (top.has("auto_map"))
    model.notes.emplace_back("The model is counted as transformers builds it; the code in its 'auto_map' is not read.");
  if (!wrapped) return read_stacks(config, type, task, std::move(model), nullptr);

  const Keys outer(config, {common_keys, wrapper_keys, wrapper->keys});
  check_unknown_keys(outer, model.model_type, model.notes);
  read_element_type(outer, model);
  model.has_tower = task != Task::causal;
  if (model.has_tower)
    model.notes.emplace_back(
        "The vision tower ('vision_config') is not counted: these are the language model's figures.");
  const nlohmann::json& text = outer.value("text_config");
  if (!text.is_null() && !text.is_object()) outer.refuse("text_config", "an object");
  const nlohmann::json& inner = json_member(text, "model_type");
  if (!inner.is_null() && inner != type.name && inner != wrapper->name)
    refuse_to_guess("'text_config' has the model type " + value_text(inner) + ", not " + in_quotes(type.name));
  return read_stacks(text, type, task, std::move(model), &outer);
}

}  // namespace flopwise::detail::hub
