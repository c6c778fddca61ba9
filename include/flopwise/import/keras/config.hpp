// The JSON that Keras writes.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "flopwise/import/io/json.hpp"
#include "flopwise/import/lower/value.hpp"
#include "flopwise/text/strings.hpp"

namespace flopwise::detail::keras {

using Json = nlohmann::json;

inline constexpr const char* advice = "; export a SavedModel with model.export and count that";

inline Json parse_config(std::string_view text, int most_models) {
  return parse_json(
      text, "the Keras config",
      {4L * most_models + 32, "the config nests deeper than the limit of " + std::to_string(most_models) + " models"});
}

// A member, or null if there is none.
inline const Json& member(const Json& object, const char* name) { return json_member(object, name); }

inline std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }
inline std::string class_of(const Json& object) { return text_of(member(object, "class_name")); }

// A value as a message quotes it.
inline std::string shown(const Json& value) { return value.is_string() ? text_of(value) : value.dump(-1, ' ', true); }

// Keras saves a flag as the user gave it, which may be 0 or 1.
inline bool flag_of(const Json& value, bool otherwise) {
  return value.is_null() ? otherwise : value.is_number() ? value != 0 : value.get<bool>();
}

// Up to Keras 2.2.2, the config of a Sequential model is the bare list of its layers.
inline void modernize(Json& layer) {
  if (!layer.contains("config")) return;
  Json& config = layer["config"];
  if (config.is_array() && class_of(layer) == "Sequential")
    config = Json::object({{"layers", Json(std::move(config))}});
  if (config.contains("layer")) modernize(config["layer"]);
  if (member(config, "layers").is_array())
    for (Json& inner : config["layers"]) modernize(inner);
}

// The list inside a serialized tuple, or the value itself.
inline const Json& untupled(const Json& value) {
  if (!value.is_object() || class_of(value) != "__tuple__") return value;
  return value.contains("items") ? value.at("items") : value.at("config").at("value");
}

// Sizes stay far enough from 2^63 for the mappings to add and multiply two of them.
inline Dim size_of(const Json& value) {
  if (!value.is_number_integer() || value > INT32_MAX || value < -INT32_MAX)
    fail_import("a size is " + in_quotes(value.dump(-1, ' ', true)) + ", not a whole number below 2^31");
  return value.get<Dim>();
}

// One number or a list of them, with -1 for None.
inline Dims sizes_of(const Json& value) {
  Dims sizes;
  for (const Json& size : untupled(value)) sizes.push_back(size.is_null() ? -1 : size_of(size));
  return sizes;
}

// The name of a dtype or of a dtype policy.
inline std::string policy_of(const Json& dtype) {
  return text_of(dtype.is_object() ? member(member(dtype, "config"), "name") : dtype);
}

// Lower case without underscores, so that "HardSigmoid" is "hard_sigmoid".
inline std::string plain_name(std::string_view name) {
  std::string plain = in_lower_case(name);
  std::erase(plain, '_');
  return plain;
}

}  // namespace flopwise::detail::keras
