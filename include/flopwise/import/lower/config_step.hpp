// One step of a model that a config describes: its inputs as the user's options size them, in numbers or symbols.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "flopwise/import/io/failure.hpp"
#include "flopwise/import/model_config.hpp"
#include "flopwise/zoo/stack.hpp"

namespace flopwise::detail {

/// Ends an import that was to find a file's symbols, since a config's formulas come from the zoo. It is no `Error`, so
/// that no importer catches it.
struct FoundConfig {
  ModelConfig config;
};

template <class D>
struct ConfigInput {
  std::string name;
  std::vector<std::string> axes;  ///< Their names, which are empty for a size that the config fixes.
  std::vector<D> shape;
  bool tokens = true;
  bool given = false;  ///< Its sizes after the batch are not all defaults.

  [[nodiscard]] TensorSpec<D> spec() const {
    Shape<D> sizes;
    for (const D& size : shape) sizes.push_back(size);
    return tokens ? TensorSpec<D>(sizes, ElementType::int64) : TensorSpec<D>(sizes);
  }
};

/// The inputs with their usual sizes. `decodes` asks for one step on a cache.
inline std::vector<ConfigInput<Dim>> usual_inputs(const ModelConfig& config, bool decodes) {
  const bool both = config.encoder && config.decoder;
  const auto tokens = [&](Dim usual) { return std::min(usual, config.facts.context.value_or(usual)); };
  std::vector<ConfigInput<Dim>> inputs;
  if (config.encoder) {
    const zoo::EmbeddingStyle& style = config.encoder->embedding;
    const std::string name = both ? "encoder" : "input";
    if (style.source == zoo::InputKind::tokens)
      inputs.push_back({name, {"B", both ? "S" : "T"}, {1, tokens(512)}});
    else if (style.source == zoo::InputKind::audio)
      inputs.push_back({name, {"B", "", "S"}, {1, style.channels, 2 * style.positions.value_or(1)}, false});
    else
      inputs.push_back({name, {"B", "", "", ""}, {1, style.channels, config.image.at(0), config.image.at(1)}, false});
  }
  if (config.decoder)
    inputs.push_back({both ? "decoder" : "input", {"B", "T"}, {1, decodes ? 1 : tokens(both ? 128 : 2048)}});
  return inputs;
}

/// `Options` is `ImportOptions`, or with symbols `FormulaOptions`.
template <class D>
class ConfigStep {
 public:
  /// `inputs` have the sizes that hold unless `options` give others.
  template <class Options>
  ConfigStep(const ModelConfig& config, std::vector<ConfigInput<D>> inputs, const Options& options)
      : config_(&config), inputs_(std::move(inputs)), last_token_(options.last_token) {
    if (!options.signature.empty()) fail_import("--signature is for SavedModels, and this is a config");
    if (!options.values.empty()) fail_import("--value is for files with a graph; no count of a config depends on one");
    if (last_token_ && (!config.decoder || config.decoder->head.predicts != zoo::HeadOutput::vocabulary))
      fail_import("--last-token is for models that decode; " + config.architecture + " does not");
    take_shapes(options.inputs);
    if (options.batch && options.dims.contains("B"))
      fail_import("--batch and --dim B both set the batch size; give one");
    if (options.batch) set_axis("B", *options.batch);
    for (const auto& [name, size] : options.dims) {
      if (name == "cached" && config.decoder)
        cached_ = size;
      else if (!set_axis(name, size))
        fail_import(config.architecture + " has no dimension " + in_quotes(name) + "; it has " + dimension_names());
    }
  }

  [[nodiscard]] const std::vector<ConfigInput<D>>& inputs() const { return inputs_; }
  [[nodiscard]] const std::optional<D>& cached() const { return cached_; }

  /// Whether earlier steps have left something in the cache.
  [[nodiscard]] bool continues() const {
    if constexpr (std::is_same_v<D, Dim>)
      return cached_.value_or(0) != 0;
    else
      return cached_ && cached_->constant() != Count(0);
  }

  /// Gives `use(model, inputs...)`.
  template <class Use>
  [[nodiscard]] auto run(const Use& use) const {
    if (config_->encoder && config_->decoder) {
      const zoo::EncoderDecoderOptions<D> both{zoo::with_dimension<D>(*config_->encoder), decoder(),
                                               config_->shared_embedding, continues()};
      return use(zoo::encoder_decoder(both), inputs_[0].spec(), inputs_[1].spec());
    }
    const zoo::StackOptions<D> one = config_->encoder ? zoo::with_dimension<D>(*config_->encoder) : decoder();
    return use([&](const auto& x) { return zoo::detail::stack_outputs(x, one, !config_->encoder); }, inputs_[0].spec());
  }

  /// The config's notes, and what this step leaves out.
  [[nodiscard]] std::vector<std::string> notes() const {
    std::vector<std::string> notes = config_->notes;
    if (continues() && config_->encoder)
      notes.emplace_back("Only the decoder runs: the keys and values of the encoder's result are in the cache.");
    if (continues() && config_->decoder && config_->decoder->pattern[0].mixer == zoo::Mixer::latent_attention)
      notes.emplace_back(
          "Only the new tokens' latent vectors are expanded, and attention is counted on expanded heads. An engine "
          "does more: it expands the cached ones again, or attends to the wider latent vectors.");
    if (last_token_) notes.emplace_back("Logits are computed for the last token only.");
    return notes;
  }

 private:
  [[nodiscard]] zoo::StackOptions<D> decoder() const {
    zoo::StackOptions<D> options = zoo::with_dimension<D>(config_->decoder.value());
    options.cached = Size<D>(cached_.value_or(D(0)));
    options.last_token = last_token_;
    return options;
  }

  // A shape without a name is for the next input that is not given by name. An input that is not given takes the
  // batch of the one that is.
  template <class Shapes>
  void take_shapes(const Shapes& shapes) {
    for (const bool named : {true, false})
      for (const auto& given : shapes) {
        if (given.name.empty() == named) continue;
        const auto input = std::ranges::find_if(
            inputs_, [&](const ConfigInput<D>& each) { return !each.given && (!named || each.name == given.name); });
        if (input == inputs_.end())
          fail_import(config_->architecture +
                      (inputs_.size() == 1 ? " has one input, 'input'" : " has the inputs 'encoder' and 'decoder'") +
                      ", so " + (named ? "a shape for " + in_quotes(given.name) : "a further shape") + " has no place");
        if (given.shape.size() != input->shape.size())
          fail_import(in_quotes(input->name) + " takes " + std::to_string(input->shape.size()) + " axes, " +
                      (input->tokens             ? "batch x tokens"
                       : input->shape.size() > 3 ? "batch x channels x height x width"
                                                 : "batch x channels x frames") +
                      ", but --input has " + std::to_string(given.shape.size()));
        input->shape = given.shape;
        input->given = true;
        for (ConfigInput<D>& other : inputs_)
          if (!other.given) other.shape[0] = given.shape[0];
      }
  }

  bool set_axis(const std::string& name, const D& size) {
    bool found = false;
    for (ConfigInput<D>& input : inputs_)
      for (std::size_t axis = 0; axis < input.axes.size(); ++axis)
        if (!name.empty() && input.axes[axis] == name) {
          input.shape[axis] = size;
          input.given = input.given || axis > 0;
          found = true;
        }
    return found;
  }

  [[nodiscard]] std::string dimension_names() const {
    std::string names = "B for the batch";
    for (const ConfigInput<D>& input : inputs_) {
      if (input.axes.back() == "T") names += ", T for the tokens";
      if (input.axes.back() == "S") names += input.tokens ? ", S for the encoder's tokens" : ", S for the frames";
    }
    return names + (config_->decoder ? ", cached for the positions in its cache" : "") +
           ", and any name that --input uses";
  }

  const ModelConfig* config_;
  std::vector<ConfigInput<D>> inputs_;
  std::optional<D> cached_;
  bool last_token_;
};

}  // namespace flopwise::detail
