// Which class an entry of a config stands for. A name alone does not say: anyone may call a class "Attention".
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "flopwise/import/keras/settings.hpp"

namespace flopwise::detail::keras {

inline std::string layer_name(const Json& layer) {
  const std::string outer = text_of(member(layer, "name"));
  return outer.empty() ? text_of(member(member(layer, "config"), "name")) : outer;
}

// The name of a class without the package that it is registered under, as in "Custom>Scale".
inline std::string bare_class(const Json& object) {
  const std::string name = class_of(object);
  return name.substr(name.rfind('>') + 1);
}

inline bool in_package(const std::string& module, std::string_view package) {
  return module.starts_with(package) && (module.size() == package.size() || module[package.size()] == '.');
}

// Whether the file says, by a module or a registered name, that a class or function is not Keras's own. Old files and
// .h5 files record neither.
inline bool is_marked_custom(const Json& object) {
  const std::string module = text_of(member(object, "module"));
  const bool own = in_package(module, "keras") || in_package(module, "tf_keras") ||
                   in_package(module, "tensorflow.python.keras") || in_package(module, "tensorflow.keras");
  if (object.contains("module") && !own) return true;
  // Keras 2 registers the layers of keras.applications as a user would.
  const std::string registered = text_of(member(object, "registered_name"));
  return !registered.empty() && registered != class_of(object) && module.find(".applications.") == std::string::npos;
}

// What kind of file the config is from.
struct Origin {
  bool keras3 = false;
  // Whether Keras wrote it, with every key. One that is written by hand leaves out those that have defaults.
  bool complete = false;
  // Keras 3 trains nothing in a model that is frozen as a whole. Keras 2 does not load that flag.
  bool all_frozen = false;
};

inline Origin origin_of(const Json& model) {
  Origin origin;
  for (const Json& layer : model.at("config").at("layers")) {
    const Json& config = member(layer, "config");
    origin.keras3 |= config.contains("batch_shape") || class_of(member(config, "dtype")).ends_with("DTypePolicy");
    origin.complete |= config.contains("sparse") || config.contains("kernel_initializer");
  }
  origin.all_frozen = origin.keras3 && !flag_of(member(model.at("config"), "trainable"), true);
  return origin;
}

// Gives up on a class that has the name of a built-in one, but is not it.
inline void require_builtin(const Json& object, const Keys& keys, const Origin& origin) {
  const auto custom = [&](const std::string& evidence) {
    return Uncountable("the class " + in_quotes(class_of(object)) + " is a custom one" + evidence + advice);
  };
  if (is_marked_custom(object)) throw custom("");
  if (object.contains("module")) return;
  for (std::string_view rest = keys.always; !rest.empty(); rest = origin.complete ? rest : "")
    if (const std::string key(take_word(rest)); !object.at("config").contains(key))
      throw custom(": its config lacks " + in_quotes(key) + ", which Keras's own always has");
}

inline bool is_functional(const Json& layer) {
  const Json& config = member(layer, "config");
  return member(config, "layers").is_array() && config.contains("input_layers");
}

inline bool is_stock_model(const Json& layer) {
  return has_word("Functional Model Sequential Pipeline", class_of(layer)) && !is_marked_custom(layer);
}

// A custom layer may well have a list of "layers", but that does not say how it calls them.
inline bool is_model(const Json& layer) {
  return is_functional(layer) || (member(member(layer, "config"), "layers").is_array() && is_stock_model(layer));
}

// Operations and layers share names such as "Add", but not arguments. An .h5 file records no module, and there an
// operation of Keras 3 is told by its config, which lacks the `trainable` that every layer has.
inline bool is_operation(const Json& node) {
  const std::string module = text_of(member(node, "module"));
  if (node.contains("module"))
    return module.find(".ops") != std::string::npos || module.find(".activations.") != std::string::npos;
  const Json& calls = member(node, "inbound_nodes");
  return calls.is_array() && !calls.empty() && calls[0].contains("args") && !node.at("config").contains("trainable");
}

// Keras 3 freezes the weights that a layer owns by that layer's flag alone. In Keras 2 a frozen wrapper also freezes
// what it wraps.
inline bool is_frozen(const Json& config, bool in_frozen_wrapper, const Origin& origin) {
  return !flag_of(member(config, "trainable"), !in_frozen_wrapper) || (in_frozen_wrapper && !origin.keras3);
}

}  // namespace flopwise::detail::keras
