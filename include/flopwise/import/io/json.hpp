// Parsing the JSON that Python writes, within limits on depth and memory.
#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "flopwise/import/io/failure.hpp"

namespace flopwise::detail {

struct JsonLimits {
  long depth = 0;  ///< Bounded so that whoever reads the result may recurse.
  std::string too_deep{};
  /// A parsed value takes many times the bytes of its text, so the text's size alone does not bound the memory.
  std::size_t parsed_mebibytes = 512;
};

/// About what the parser allocates for the value that a character outside strings begins or ends.
constexpr std::size_t parsed_bytes(char c) {
  return c == ':' ? 96 : c == '{' ? 80 : c == '[' ? 48 : c == '"' ? 32 : c == ',' ? 16 : 0;
}

/// Takes NaN and Infinity too, which JSON lacks. Messages call the text `subject`.
inline nlohmann::json parse_json(std::string_view text, const std::string& subject, const JsonLimits& limits) {
  std::string strict;
  long depth = 0;
  std::size_t copied = 0, bytes = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    bytes += parsed_bytes(c);
    depth += int{c == '{' || c == '['} - int{c == '}' || c == ']'};
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at, ++bytes)
        if (text[at] == '\\') ++at;
    } else if ((c == 'N' || c == 'I') && text.substr(at).starts_with(c == 'N' ? "NaN" : "Infinity")) {
      strict.append(text.substr(copied, at - copied)).append(c == 'N' ? "0" : "1e308");
      copied = at + (c == 'N' ? 3 : 8);
    }
    if (depth > limits.depth) fail_import(limits.too_deep);
    if (bytes > limits.parsed_mebibytes << 20U)
      fail_import("once parsed, " + subject + " would take more than the limit of " +
                  std::to_string(limits.parsed_mebibytes) + " MiB");
  }
  if (copied > 0) text = strict.append(text.substr(copied));
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    fail_import(subject + (error.byte > text.size() ? std::string(" is truncated")
                                                    : " is not valid JSON at byte " + std::to_string(error.byte)));
  } catch (const nlohmann::json::exception&) {
    fail_import(subject + " has a number out of range");
  }
}

inline const nlohmann::json& no_json() {
  static const nlohmann::json none;
  return none;
}

/// A member, or null if there is none.
inline const nlohmann::json& json_member(const nlohmann::json& object, const char* name) {
  const auto found = object.find(name);
  return found == object.end() ? no_json() : *found;
}

}  // namespace flopwise::detail
