// QKeras's layers. Each is a layer of Keras with quantizers on its weights and results, and is counted as that layer.
#pragma once

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/import/keras/classes.hpp"
#include "flopwise/ops/pointwise.hpp"

namespace flopwise::detail::keras {

inline constexpr const char* qkeras_keys =
    "kernel_quantizer depthwise_quantizer pointwise_quantizer recurrent_quantizer bias_quantizer state_quantizer "
    "gamma_quantizer beta_quantizer mean_quantizer variance_quantizer inverse_quantizer average_quantizer kernel_range "
    "depthwise_range bias_range gamma_range beta_range activation";

inline constexpr const char* qkeras_note =
    "QKeras layers are counted as their float twins, without the quantizers' own work; weights have the narrowest of "
    "int4, int8, int16 and int32 that holds their bits, and activations stay floats";

// A quantizer is saved as an object, or as the text of a call such as "quantized_bits(4,0,1)".
struct Quantizer {
  std::string name;
  Dim bits = 8;
  bool leaky = false;

  explicit Quantizer(const Json& saved) : name(saved.is_string() ? text_of(saved) : bare_class(saved)) {
    std::erase(name, ' ');
    const std::size_t open = std::min(name.find('('), name.size());
    const std::string arguments = name.substr(open);
    name.resize(open);
    const std::size_t named = std::min(arguments.find("(bits="), arguments.find(",bits="));
    const std::size_t at = named == std::string::npos ? 1 : named + std::string_view(",bits=").size();
    if (at < arguments.size()) std::from_chars(arguments.data() + at, arguments.data() + arguments.size(), bits);
    const Json& config = member(saved, "config");
    if (config.contains("bits")) bits = size_of(config.at("bits"));
    if (is_sign()) bits = 2;
    leaky = flag_of(member(config, "negative_slope"), false) || arguments.find("negative_slope") != std::string::npos;
  }

  [[nodiscard]] bool is_sign() const {
    return has_word("binary stochastic_binary bernoulli ternary stochastic_ternary", name);
  }
  [[nodiscard]] bool is_linear() const {
    return has_word("quantized_bits quantized_linear quantized_po2 quantized_ulaw", name);
  }
  // The function that it rounds the results of; none if that is the identity, or if it is not known.
  [[nodiscard]] std::optional<Pointwise> function() const {
    if (is_sign()) return Pointwise{Unary::sign};
    if (name == "quantized_relu" || name == "quantized_relu_po2") return leaky ? Pointwise(LeakyReLU{}) : ReLU{};
    if (name == "quantized_tanh") return Tanh{};
    if (name == "quantized_sigmoid") return Sigmoid{};
    if (name == "quantized_hswish") return HardSwish{};
    return std::nullopt;
  }
  [[nodiscard]] bool is_known() const { return is_linear() || function().has_value(); }
};

// The class of Keras that a layer of QKeras extends; empty for any other layer.
inline std::string qkeras_twin(const Json& layer) {
  const std::string name = bare_class(layer);
  if (!name.starts_with('Q') ||
      !has_word("Dense Activation Conv1D Conv2D Conv2DTranspose DepthwiseConv2D SeparableConv1D SeparableConv2D "
                "BatchNormalization AveragePooling2D GlobalAveragePooling2D SimpleRNN LSTM GRU Bidirectional",
                name.substr(1)))
    return {};
  bool quantizes = name == "QBidirectional" || (name == "QActivation" && layer.at("config").contains("activation"));
  for (const auto& item : layer.at("config").items()) quantizes = quantizes || item.key().ends_with("_quantizer");
  const bool own = layer.contains("module") ? in_package(text_of(layer.at("module")), "qkeras") : quantizes;
  return own ? name.substr(1) : "";
}

// The type for the weights that these quantizers round. Where they differ, the widest serves for all.
inline ElementType quantized_type(const Json& config, std::initializer_list<const char*> keys, ElementType plain) {
  Dim bits = 0;
  for (const char* key : keys) {
    if (!config.contains(key)) continue;
    if (config.at(key).is_null()) return plain;
    const Quantizer quantizer(config.at(key));
    if (!quantizer.is_known()) throw Uncountable(unknown_key(key, Json(quantizer.name)));
    bits = std::max(bits, quantizer.bits);
  }
  using enum ElementType;
  for (const ElementType type : {int4, int8, int16, int32})
    if (bits > 0 && bits <= bit_size(type)) return type;
  return plain;
}

inline ElementTypes qkeras_types(const Json& config, ElementTypes types) {
  const ElementType plain = types.weights.value_or(ElementType::float32);
  types.weights = quantized_type(config,
                                 {"kernel_quantizer", "depthwise_quantizer", "pointwise_quantizer",
                                  "recurrent_quantizer", "gamma_quantizer", "mean_quantizer", "variance_quantizer"},
                                 plain);
  types.biases = quantized_type(config, {"bias_quantizer", "beta_quantizer"}, plain);
  return types;
}

}  // namespace flopwise::detail::keras
