// The tokens of protobuf's text format: words, numbers, strings and punctuation.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/import/io/failure.hpp"
#include "flopwise/text/strings.hpp"
#include "flopwise/text/utf8.hpp"

namespace flopwise::detail::tf {

class TextTokens {
 public:
  explicit TextTokens(std::string_view text) : text_(text) {
    if (text_.starts_with("\xEF\xBB\xBF")) at_ = 3;
  }

  /// The next character that is neither space nor comment; nothing at the end.
  std::optional<char> peek() {
    while (at_ < text_.size()) {
      const char next = text_[at_];
      if (next == '#') {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (next == ' ' || (next >= '\t' && next <= '\r')) {
        ++at_;
      } else {
        return next;
      }
    }
    return std::nullopt;
  }

  bool accept(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }

  void expect(char wanted) {
    if (!accept(wanted)) fail(std::string("expected '") + wanted + "'");
  }

  bool at_string() { return peek() == '"' || peek() == '\''; }

  /// An identifier or an unsigned number; empty if neither is next.
  std::string_view word() {
    const auto first = peek();
    const bool numeric = first && (is_digit(*first) || *first == '.');
    const std::size_t start = at_;
    for (; at_ < text_.size(); ++at_) {
      const char next = text_[at_];
      const bool exponent_sign = numeric && (next == '+' || next == '-') && in_lower_case(text_[at_ - 1]) == 'e';
      const bool letter = (in_lower_case(next) >= 'a' && in_lower_case(next) <= 'z') || next == '_';
      if (!letter && !is_digit(next) && next != '.' && !exponent_sign) break;
    }
    return text_.substr(start, at_ - start);
  }

  /// One or more adjacent string literals, unescaped.
  void string(std::string& out) {
    if (!at_string()) fail("expected a string");
    while (at_string()) {
      const char quote = text_[at_++];
      for (char next = in_string(); next != quote; next = in_string()) {
        if (next == '\\') {
          escape(out);
        } else {
          out += next;
        }
      }
    }
  }

  /// Decimal, octal or hexadecimal. Unsigned values past 2^63 keep their bits.
  std::int64_t integer() {
    const bool negative = accept('-');
    std::string_view digits = word();
    int base = 10;
    if (digits.size() > 1 && digits[0] == '0') {
      base = in_lower_case(digits[1]) == 'x' ? 16 : 8;
      digits.remove_prefix(base == 16 ? 2 : 1);
    }
    std::uint64_t value = 0;
    const char* const end = digits.data() + digits.size();
    const auto parsed = std::from_chars(digits.data(), end, value, base);
    if (parsed.ec != std::errc{} || parsed.ptr != end) fail("expected an integer");
    return static_cast<std::int64_t>(negative ? 0 - value : value);
  }

  double real() {
    const double sign = accept('-') ? -1.0 : 1.0;
    std::string_view digits = word();
    if (digits.size() > 1 && in_lower_case(digits.back()) == 'f' && in_lower_case(digits[0]) != 'i')
      digits.remove_suffix(1);
    double value = 0;
    const char* const end = digits.data() + digits.size();
    const auto parsed = std::from_chars(digits.data(), end, value);
    if (parsed.ec == std::errc::invalid_argument || parsed.ptr != end) fail("expected a number");
    if (parsed.ec == std::errc::result_out_of_range && digits.find('-') == std::string_view::npos)
      value = std::numeric_limits<double>::infinity();
    return sign * value;
  }

  [[noreturn]] void fail(const std::string& problem) const {
    const auto line = 1 + std::ranges::count(text_.substr(0, at_), '\n');
    fail_import("text graph, line " + std::to_string(line) + ": " + problem +
                (at_ >= text_.size() ? " at the end of the file, which may be truncated" : ""));
  }

 private:
  static constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

  char in_string() {
    if (at_ >= text_.size() || text_[at_] == '\n') fail("a string is not closed");
    return text_[at_++];
  }

  std::uint32_t escaped_number(int base, std::size_t fewest, std::size_t most) {
    const std::string_view digits = text_.substr(at_, most);
    std::uint32_t value = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    const auto used = static_cast<std::size_t>(parsed.ptr - digits.data());
    if (used < fewest) fail("a string has an invalid escape");
    at_ += used;
    return value;
  }

  void escape(std::string& out) {
    constexpr std::string_view letters = "abfnrtv?\\'\"";
    constexpr std::string_view meanings = "\a\b\f\n\r\t\v?\\'\"";
    const char kind = in_string();
    if (const auto simple = letters.find(kind); simple != std::string_view::npos) {
      out += meanings[simple];
    } else if (in_lower_case(kind) == 'x') {
      out += static_cast<char>(escaped_number(16, 1, 2));
    } else if (in_lower_case(kind) == 'u') {
      const std::uint32_t code = kind == 'u' ? escaped_code_point() : escaped_number(16, 8, 8);
      if (code > 0x10FFFF) fail("a string has an invalid escape");
      append_utf8(out, code);
    } else {
      --at_;
      out += static_cast<char>(escaped_number(8, 1, 3));
    }
  }

  // Four digits, or a surrogate pair of two such escapes.
  std::uint32_t escaped_code_point() {
    const std::uint32_t first = escaped_number(16, 4, 4);
    if (!is_high_surrogate(first) || !text_.substr(at_).starts_with("\\u")) return first;
    at_ += 2;
    return joined_surrogates(first, escaped_number(16, 4, 4));
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace flopwise::detail::tf
