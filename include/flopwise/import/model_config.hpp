// A Hugging Face config as options of the zoo's general models.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flopwise/model/graph.hpp"
#include "flopwise/zoo/stack/options.hpp"

namespace flopwise {
namespace detail {

inline constexpr const char* untyped_config_note =
    "The config gives no dtype, so the element type is float32 unless --type or stored weights give another.";

}  // namespace detail

/// What a `config.json` describes. With only one of its stacks it is a `zoo::encoder` or a `zoo::decoder`, and with
/// both a `zoo::encoder_decoder`.
struct ModelConfig {
  std::string model_type{};
  std::string architecture{};  ///< The class in transformers, which says what head the model has.
  std::optional<zoo::StackOptions<>> encoder{};
  std::optional<zoo::StackOptions<>> decoder{};
  bool shared_embedding = true;       ///< That of `zoo::EncoderDecoderOptions`.
  std::vector<Dim> image{};           ///< The height and width that a model of images takes.
  std::optional<ElementType> type{};  ///< The config's `dtype`.
  bool has_tower = false;             ///< It has a vision tower too, which is in neither stack.
  ModelFacts facts{};
  std::vector<std::string> notes{};  ///< What was assumed or left out.
};

}  // namespace flopwise
