// How a model is trained.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/core/dim.hpp"
#include "flopwise/core/element_type.hpp"

namespace flopwise {

/// Each keeps its state in the type of the weights, and updates both in place.
enum class Optimizer : std::uint8_t {
  sgd,       ///< No state.
  momentum,  ///< SGD with one running average for each weight.
  adamw,     ///< Two running averages for each weight.
};

/// How a model's ops are run.
enum class Execution : std::uint8_t {
  fused,    ///< Each of the library's ops is one kernel, which keeps only what its gradients need.
  pytorch,  ///< As PyTorch and transformers run them, which spell some out and take them to float32.
};

/// What is divided among devices that train on different samples. Each level includes those before it.
enum class Sharding : std::uint8_t { optimizer, gradients, weights };

/// The options of `training_step`. A pattern is a regular expression, which is sought in the names of layers and
/// scopes.
struct TrainingOptions {
  Optimizer optimizer = Optimizer::adamw;
  Execution engine = Execution::fused;
  std::optional<ElementType> autocast{};  ///< Products run in this type, and trained weights are float32 masters.
  /// The scopes that keep only their inputs, and run again in the backward pass. Empty for each repeated block.
  std::optional<std::string> checkpoint{};
  std::vector<std::string> frozen{};  ///< The layers whose weights are not trained.
  std::optional<Dim> lora{};          ///< Freezes the model, and trains adapters of this rank.
  std::string lora_layers{};          ///< The linear layers that get adapters. Empty for the projections of attention.
  bool keep_scores = false;  ///< Attention writes out its probabilities and keeps them, instead of being fused.
  Dim shards = 1;            ///< The figures are those of one of so many devices.
  Sharding sharded = Sharding::optimizer;
};

namespace detail {

// In the order of the enumerators.
inline constexpr std::array optimizer_names{"sgd", "momentum", "adamw"};
inline constexpr std::array execution_names{"fused", "pytorch"};
inline constexpr std::array sharded_names{"optimizer", "gradients", "weights"};

}  // namespace detail

/// The optimizer's name, as `--train` takes it.
constexpr std::string_view name_of(Optimizer optimizer) {
  return detail::optimizer_names[static_cast<std::size_t>(optimizer)];
}
/// The engine's name, as `--engine` takes it.
constexpr std::string_view name_of(Execution engine) {
  return detail::execution_names[static_cast<std::size_t>(engine)];
}

}  // namespace flopwise
