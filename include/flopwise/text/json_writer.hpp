// Writes JSON as it goes. Reports depend on no library, and the usual ones stop at 64-bit integers.
#pragma once

#include <cmath>
#include <cstddef>
#include <ostream>
#include <string>
#include <string_view>

#include "flopwise/core/count.hpp"
#include "flopwise/text/escape.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail {

// The version of the JSON documents. It rises when a key is removed or changes its meaning, not when one is added.
inline constexpr int json_format_version = 1;

// A JSON string, which may also stand inside an HTML script element. JSON cannot hold a stray byte: it is spelled out.
inline std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for_each_character(text, [&](Character character, std::string_view bytes) {
    if (!character.valid)
      quoted += "\\\\x" + hex_digits(character.code, 2);
    else if (is_control(character.code) || character.code == '<')
      quoted += "\\u" + hex_digits(character.code, 4);
    else
      quoted.append(character.code == '"' || character.code == '\\' ? 1 : 0, '\\').append(bytes);
  });
  return quoted + '"';
}

// json.object([&] {
//   json.key("model").text(name);
//   json.key("sizes").array([&] { json.integer(1); });
// });
//
// The members of the two outer levels get a line each.
class JsonWriter {
 public:
  explicit JsonWriter(std::ostream& out) : out_(out) {}

  JsonWriter& key(std::string_view name) {
    put(json_string(name) + ": ");
    after_key_ = true;
    return *this;
  }

  void text(std::string_view value) { put(json_string(value)); }
  void integer(Count value) { put(to_string(value)); }
  void boolean(bool value) { put(value ? "true" : "false"); }
  void null() { put("null"); }

  // JSON has no infinity and no NaN: they become null.
  void real(double value) { put(std::isfinite(value) ? shortest_digits(value) : "null"); }

  template <class Members>
  void object(Members&& members) {
    open("{");
    members();
    close('}');
  }

  template <class Elements>
  void array(Elements&& elements) {
    open("[");
    elements();
    close(']');
  }

  // An array of integers, such as a shape.
  template <class Range>
  void integers(const Range& values) {
    array([&] {
      for (const auto& value : values) integer(value);
    });
  }

  // An array of strings.
  template <class Range>
  void texts(const Range& values) {
    array([&] {
      for (const auto& value : values) text(value);
    });
  }

 private:
  static constexpr std::size_t broken_levels = 2;

  void put(std::string_view token) {
    if (!after_key_ && depth_ > 0) {
      if (!empty_) line_ += depth_ > broken_levels ? ", " : ",";
      if (depth_ <= broken_levels) break_line();
    }
    line_ += token;
    after_key_ = empty_ = false;
  }

  void open(std::string_view bracket) {
    put(bracket);
    ++depth_;
    empty_ = true;
  }

  void close(char bracket) {
    if (--depth_ < broken_levels && !empty_) break_line();
    line_ += bracket;
    empty_ = false;
    if (depth_ == 0) break_line();
  }

  void break_line() {
    out_ << line_ << '\n';
    line_.assign(2 * depth_, ' ');
  }

  std::ostream& out_;
  std::string line_;
  std::size_t depth_ = 0;
  bool empty_ = true;  // the innermost object or array has no member yet
  bool after_key_ = false;
};

}  // namespace flopwise::detail
