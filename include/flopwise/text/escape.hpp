// Names come from files that anyone may have written. These functions keep them text wherever they are shown.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "flopwise/text/utf8.hpp"

namespace flopwise::detail {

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

}  // namespace flopwise::detail
