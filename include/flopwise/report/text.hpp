// Names come from files that anyone may have written. These functions keep them text wherever they are shown.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace flopwise::detail {

// The first character of a text. A byte that starts no well-formed UTF-8 sequence is one invalid character.
struct Character {
  char32_t code = 0;
  std::size_t size = 1;
  bool valid = true;
};

inline Character first_character(std::string_view text) {
  const auto byte = [&](std::size_t i) -> char32_t { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return {byte(0)};
  const Character invalid{byte(0), 1, false};
  const std::size_t size = byte(0) >= 0xf0 ? 4 : byte(0) >= 0xe0 ? 3 : 2;
  if (byte(0) < 0xc2 || byte(0) > 0xf4 || size > text.size()) return invalid;
  char32_t code = byte(0) & (0x7fU >> size);
  for (std::size_t i = 1; i < size; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return invalid;
    code = code << 6U | (byte(i) & 0x3fU);
  }
  const bool overlong = (size == 3 && code < 0x800) || (size == 4 && code < 0x10000);
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return overlong || surrogate || code > 0x10ffff ? invalid : Character{code, size};
}

// Calls `visit(character, its bytes)` for each character.
template <class Visit>
void for_each_character(std::string_view text, Visit&& visit) {
  while (!text.empty()) {
    const Character character = first_character(text);
    visit(character, text.substr(0, character.size));
    text.remove_prefix(character.size);
  }
}

// Characters that act instead of showing: C0 and C1 controls, line separators, changes of writing direction, and the
// two that XML forbids.
inline bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

inline std::string hex_digits(char32_t code, unsigned digits) {
  std::string text;
  while (digits-- > 0) text += std::string_view("0123456789abcdef")[code >> (4 * digits) & 0xfU];
  return text;
}

// One line of valid UTF-8 that is safe on a terminal: controls and stray bytes are spelled out, as in `\x1b`.
inline std::string printable(std::string_view text) {
  std::string shown;
  shown.reserve(text.size());
  for_each_character(text, [&](Character character, std::string_view bytes) {
    if (character.valid && !is_control(character.code))
      shown += bytes;
    else
      shown += bytes.size() == 1 ? "\\x" + hex_digits(character.code, 2) : "\\u" + hex_digits(character.code, 4);
  });
  return shown;
}

// The terminal columns that a printable text takes: none for combining accents, two for East Asian scripts and emoji.
inline std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  for_each_character(text, [&](Character character, std::string_view /*bytes*/) {
    const auto in = [&](char32_t first, char32_t last) { return character.code >= first && character.code <= last; };
    if (character.code < 0x300) {
      ++width;
    } else if (!in(0x300, 0x36f) && !in(0x200b, 0x200f) && !in(0xfe00, 0xfe0f)) {
      const bool wide = in(0x1100, 0x115f) || in(0x2e80, 0xa4cf) || in(0xac00, 0xd7a3) || in(0xf900, 0xfaff) ||
                        in(0xff00, 0xff60) || in(0x1f300, 0x1faff) || in(0x20000, 0x3fffd);
      width += wide ? 2 : 1;
    }
  });
  return width;
}

// The printable text, with a backslash before each of the `special` characters.
inline std::string backslashed(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : printable(text)) {
    if (special.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

// For the content or a quoted attribute of an HTML or SVG element.
inline std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

// For a Markdown paragraph or table cell. An underscore inside a word starts no emphasis, so it is left readable.
inline std::string markdown_text(std::string_view text) {
  const std::string plain = backslashed(text, "\\`*[]<>|&~#$");
  const auto in_word = [&](std::size_t i) {
    const char letter = i < plain.size() ? plain[i] : ' ';
    return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
  };
  std::string escaped;
  for (std::size_t i = 0; i < plain.size(); ++i) {
    if (plain[i] == '_' && !(i > 0 && in_word(i - 1) && in_word(i + 1))) escaped += '\\';
    escaped += plain[i];
  }
  return escaped;
}

// A CSV field (RFC 4180). A spreadsheet would run one that starts like a formula, so that gets an apostrophe first.
inline std::string csv_text(std::string_view text) {
  std::string field = printable(text);
  const std::size_t first = field.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@").find(field[first]) != std::string_view::npos)
    field.insert(field.begin(), '\'');
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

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

}  // namespace flopwise::detail
