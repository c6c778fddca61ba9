// The flags that describe a training step.
#pragma once

#include <optional>
#include <string>

#include "arguments.hpp"
#include "command.hpp"
#include "flopwise/text/pattern.hpp"
#include "flopwise/training/options.hpp"

namespace flopwise::cli {

/// Refuses a regular expression that is malformed or past a limit, naming its flag.
inline void check_pattern(const std::string& flag, const std::string& pattern) {
  if (pattern.empty()) return;
  try {
    static_cast<void>(detail::NamePattern(pattern));
  } catch (const Error& error) {
    throw UsageError(flag + ": " + error.what());
  }
}

/// The flags as they were typed. An empty text is a flag that was not given.
class TrainingFlags {
 public:
  /// With `for_any_pass`, `--engine` and `--keep-scores` go without `--train` too.
  void add_to(CLI::App& app, bool for_any_pass = false) {
    const auto choice = [&](const char* flag, std::string& value, const auto& words, const char* help) {
      return add_choice(app, flag, value, {words.begin(), words.end()}, help);
    };
    const auto add = [&](const char* flag, auto& value, const char* kind, const char* help) {
      return app.add_option(flag, value, help)->type_name(kind)->allow_extra_args(false);
    };
    CLI::Option* train =
        choice("--train", optimizer_, detail::optimizer_names,
               "Take a whole training step with this optimizer. The total memory is then the step's peak.")
            ->group("Training");
    train->excludes("--fuse");
    checkpointing_ = add("--checkpoint", checkpoint_, "[REGEX]",
                         "Keep only the inputs of the matching scopes, and recompute the rest. Without a pattern it "
                         "takes each repeated block.");
    checkpointing_->expected(0, 1);
    CLI::Option* lora = add("--lora", lora_, "RANK",
                            "Freeze the model, and train adapters of this rank. The model may be quantized, and the "
                            "adapters have the activations' type.");
    CLI::Option* shards = add(
        "--shards", shards_, "N",
        "Give the figures of one of N devices that share the optimizer's state. Each of them takes the whole input.");
    engine_flag_ = choice("--engine", engine_, detail::execution_names,
                          "How the ops are run: by an engine that fuses them, or one by one as PyTorch does. For a "
                          "live PyTorch module in Python, pytorch is taken unless you say otherwise.");
    CLI::Option* scores =
        app.add_flag("--keep-scores", keep_scores_, "Attention is not fused, and keeps its probabilities.");
    for (CLI::Option* option : {engine_flag_, scores})
      if (!for_any_pass) option->group("Training")->needs(train);
    for (CLI::Option* option : {
             add("--autocast", autocast_, "bfloat16|float16",
                 "Run products in this type, on copies of float32 master weights."),
             checkpointing_,
             add("--freeze", frozen_, "REGEX",
                 "Do not train the layers whose name matches. Repeat the flag for several patterns."),
             lora,
             add("--lora-layers", lora_layers_, "REGEX",
                 "The linear layers that get adapters. By default they are the projections into and out of attention.")
                 ->needs(lora),
             shards,
             choice("--sharded", sharded_, detail::sharded_names,
                    "What the devices share, as in ZeRO's stages 1 to 3. Each choice includes those before it.")
                 ->needs(shards),
         })
      option->group("Training")->needs(train);
  }

  /// `--engine`, if it was given.
  [[nodiscard]] std::optional<Execution> engine() const {
    if (engine_flag_->count() == 0) return std::nullopt;
    return named<Execution>(detail::execution_names, engine_, "--engine");
  }
  [[nodiscard]] bool keeps_scores() const { return keep_scores_; }

  /// The flags, read. Without `--train` there are none.
  [[nodiscard]] std::optional<TrainingOptions> options() const {
    if (optimizer_.empty()) return std::nullopt;
    TrainingOptions options{.optimizer = named<Optimizer>(detail::optimizer_names, optimizer_, "--train"),
                            .engine = engine().value_or(Execution::fused),
                            .frozen = frozen_,
                            .lora_layers = lora_layers_,
                            .keep_scores = keep_scores_,
                            .sharded = named<Sharding>(detail::sharded_names, sharded_, "--sharded")};
    if (!autocast_.empty()) options.autocast = parse_type(autocast_, "--autocast");
    // A flag's "true" and "false" are how Python's keywords arrive.
    if (checkpointing_->count() > 0 && checkpoint_ != "false")
      options.checkpoint = checkpoint_ == "true" ? "" : checkpoint_;
    if (!lora_.empty()) options.lora = parse_positive(lora_, "--lora");
    if (!shards_.empty()) options.shards = parse_positive(shards_, "--shards");
    check_pattern("--checkpoint", checkpoint_);
    for (const std::string& pattern : frozen_) check_pattern("--freeze", pattern);
    check_pattern("--lora-layers", lora_layers_);
    return options;
  }

 private:
  static Dim parse_positive(const std::string& text, const std::string& flag) {
    const Dim size = parse_size(text, flag);
    if (size == 0) throw UsageError(flag + " must be at least 1");
    return size;
  }

  std::string optimizer_;
  std::string engine_ = "fused";
  CLI::Option* engine_flag_ = nullptr;
  std::string autocast_;
  std::string checkpoint_;
  CLI::Option* checkpointing_ = nullptr;
  std::vector<std::string> frozen_;
  std::string lora_;
  std::string lora_layers_;
  bool keep_scores_ = false;
  std::string shards_;
  std::string sharded_ = "optimizer";
};

}  // namespace flopwise::cli
