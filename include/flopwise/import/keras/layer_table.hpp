// Finds the mapping of a layer or an operation.
#pragma once

#include <string>
#include <utility>

#include "flopwise/import/keras/attention_layers.hpp"
#include "flopwise/import/keras/operations.hpp"
#include "flopwise/import/keras/qkeras.hpp"
#include "flopwise/import/keras/sequence_layers.hpp"
#include "flopwise/import/keras/signal_layers.hpp"

namespace flopwise::detail::keras {

inline const Rules& layer_rules() {
  static const Rules rules = [] {
    Rules all;
    for (const auto add : {add_activation_layers, add_core_layers, add_spatial_layers, add_sequence_layers,
                           add_attention_layers, add_signal_layers})
      add(all);
    return all;
  }();
  return rules;
}

// A mapping, and the class or function that it is used for.
struct Match {
  Rule rule;
  std::string kind;
  Flavor flavor = Flavor::keras;
};

// Throws `Uncountable` if there is none, or if the class only has the name of one that has.
inline Match match_of(const Json& layer, const Origin& origin) {
  const std::string kind = class_of(layer);
  if (std::string twin = qkeras_twin(layer); !twin.empty()) {
    Rule rule = layer_rules().at(twin);
    rule.keys.extended = qkeras_keys;
    return {rule, std::move(twin), Flavor::qkeras};
  }
  if (kind == "TFOpLambda" || kind == "SlicingOpLambda") {
    require_builtin(layer, {.always = "function"}, origin);
    const std::string path = text_of(member(layer.at("config"), "function"));
    Rule rule = operation_rule(tensorflow_name(path), path);
    rule.keys.extended = "function";
    return {rule, tensorflow_name(path), Flavor::tensorflow};
  }
  // The spatial dropouts of Keras 3 save no `trainable`, and so look like operations.
  if (!is_marked_custom(layer) && is_operation(layer) && !kind.starts_with("SpatialDropout"))
    return {operation_rule(plain_name(kind), kind), plain_name(kind)};
  const auto found = layer_rules().find(kind);
  if (found == layer_rules().end())
    throw Uncountable((kind == "Lambda" ? "a Lambda layer holds code, which is never run"
                                        : "the layer " + in_quotes(kind) + " is a custom one, or has no mapping") +
                      advice);
  require_builtin(layer, found->second.keys, origin);
  return {found->second, kind};
}

inline bool has_mapping(const Json& layer, const Origin& origin) {
  try {
    return is_model(layer) || match_of(layer, origin).rule.map != nullptr;
  } catch (const Uncountable&) {
    return false;
  }
}

}  // namespace flopwise::detail::keras
