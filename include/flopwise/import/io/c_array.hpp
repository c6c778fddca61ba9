// A TensorFlow Lite model that is embedded in C or C++ source as a list of bytes, as `xxd -i` writes it.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "flopwise/import/io/failure.hpp"

namespace flopwise::detail {

/// Finds the lists of numbers in source text. It knows comments, directives and quotes, and no other syntax.
class ByteLists {
 public:
  explicit ByteLists(std::string_view source) : rest_(source) {}

  /// Moves into the next list whose bytes 4 to 7 are `TFL3`. False if there is none.
  bool find_model() {
    for (bytes_.clear(); !rest_.empty(); bytes_.clear()) {
      while (bytes_.size() < 8 && take_byte()) continue;
      if (bytes_.size() == 8 && bytes_.ends_with("TFL3")) return true;
      while (take_byte()) continue;
      if (bytes_.empty()) skip_token();
    }
    return false;
  }

  /// All the bytes of that list.
  std::string take_model() {
    while (take_byte()) continue;
    skip_blanks();
    // From standard input, xxd writes the numbers alone.
    if (rest_.empty() ? braces_ > 0 : !rest_.starts_with('}'))
      fail_import("the model's C array " +
                  (rest_.empty() ? "is cut short"
                                 : "goes on with " + in_quotes(rest_.substr(0, rest_.find_first_of(",} \r\n"))) +
                                       ", which is no byte,") +
                  " after " + std::to_string(bytes_.size()) + " bytes");
    return std::move(bytes_);
  }

 private:
  static bool is_word_letter(char c) {
    return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
  }

  void skip_past(std::string_view end, std::size_t from) {
    const std::size_t at = rest_.find(end, from);
    rest_.remove_prefix(at == std::string_view::npos ? rest_.size() : at + end.size());
  }

  void skip_blanks() {
    for (;;) {
      while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\\' || (rest_[0] >= '\t' && rest_[0] <= '\r')))
        rest_.remove_prefix(1);
      if (rest_.starts_with("/*"))
        skip_past("*/", 2);
      else if (rest_.starts_with("//"))
        skip_past("\n", 2);
      else
        return;
    }
  }

  // A quote ends with its line at the latest, so an apostrophe among digits hides no more than that.
  void skip_quoted() {
    std::size_t at = 1;
    while (at < rest_.size() && rest_[at] != rest_[0] && rest_[at] != '\n') at += rest_[at] == '\\' ? 2U : 1U;
    rest_.remove_prefix(std::min(at + 1, rest_.size()));
  }

  void skip_token() {
    if (rest_.empty()) return;
    if (rest_[0] == '#' && !rest_.starts_with("#define")) return skip_past("\n", 1);
    if (rest_[0] == '"' || rest_[0] == '\'') return skip_quoted();
    braces_ += rest_[0] == '{' ? 1 : rest_[0] == '}' ? -1 : 0;
    rest_.remove_prefix(std::max<std::size_t>(
        1, static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_word_letter) - rest_.begin())));
  }

  /// A number with its comma: hexadecimal, octal or decimal, and negative in an array of signed bytes.
  bool take_byte() {
    skip_blanks();
    std::string_view digits = rest_;
    const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
    if (hexadecimal) digits.remove_prefix(2);
    int value = 0;
    const int base = hexadecimal ? 16 : digits.starts_with('0') ? 8 : 10;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    digits.remove_prefix(static_cast<std::size_t>(end - digits.data()));
    if (digits.starts_with('u') || digits.starts_with('U')) digits.remove_prefix(1);
    if (error != std::errc() || value < -128 || value > 255 || (!digits.empty() && is_word_letter(digits[0])))
      return false;
    bytes_ += static_cast<char>(value);
    rest_ = digits;
    skip_blanks();
    if (rest_.starts_with(',')) rest_.remove_prefix(1);
    return true;
  }

  std::string_view rest_;
  std::string bytes_;
  std::ptrdiff_t braces_ = 0;
};

inline bool embeds_tflite(std::string_view source) { return ByteLists(source).find_model(); }

/// The bytes of the one model in some source text.
inline std::string embedded_tflite(std::string_view source) {
  ByteLists lists(source);
  if (!lists.find_model()) fail_import("the file is text, without a TensorFlow Lite model as a C array");
  std::string model = lists.take_model();
  if (lists.find_model())
    fail_import("the file holds more than one TensorFlow Lite model as a C array; put each in a file of its own");
  return model;
}

}  // namespace flopwise::detail
