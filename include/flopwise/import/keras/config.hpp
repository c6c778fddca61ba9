// The JSON that Keras writes.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "flopwise/import/lower/value.hpp"
#include "flopwise/text/strings.hpp"

namespace flopwise::detail::keras {

using Json = nlohmann::json;

inline constexpr const char* advice = "; export a SavedModel with model.export and count that";

// Python writes NaN and Infinity, which JSON lacks. The depth is bounded so that the rest may recurse.
inline Json parse_config(std::string_view text, int most_models) {
  const long most_depth = 4L * most_models + 32;
  std::string strict;
  long depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (!quoted && (text.substr(at).starts_with("NaN") || text.substr(at).starts_with("Infinity"))) {
      strict += c == 'N' ? "0" : "1e308";
      at += c == 'N' ? 2 : 7;
      continue;
    }
    strict += c;
    if (quoted && c == '\\' && at + 1 < text.size()) strict += text[++at];
    if (c == '"') quoted = !quoted;
    if (!quoted) depth += int{c == '{' || c == '['} - int{c == '}' || c == ']'};
    if (depth > most_depth)
      fail_import("the config nests deeper than the limit of " + std::to_string(most_models) + " models");
  }
  try {
    return Json::parse(strict);
  } catch (const Json::parse_error& error) {
    fail_import(error.byte > strict.size()
                    ? std::string("the Keras config is truncated")
                    : "the Keras config is not valid JSON at byte " + std::to_string(error.byte));
  } catch (const Json::exception&) {
    fail_import("the Keras config has a number out of range");
  }
}

// A member, or null if there is none.
inline const Json& member(const Json& object, const char* name) {
  static const Json none;
  const auto found = object.find(name);
  return found == object.end() ? none : *found;
}

inline std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }
inline std::string class_of(const Json& object) { return text_of(member(object, "class_name")); }

// The list inside a serialized tuple, or the value itself.
inline const Json& untupled(const Json& value) {
  if (class_of(value) != "__tuple__") return value;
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
