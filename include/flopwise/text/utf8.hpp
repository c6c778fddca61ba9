// Reads and writes UTF-8, one character at a time.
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

// Appends the one to four bytes of a code point, which must not be above 0x10FFFF.
inline void append_utf8(std::string& text, char32_t code) {
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(extra == 0 ? code : (0xFF80U >> extra) | (code >> (6 * extra)));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
}

// UTF-16 writes a code point above 0xFFFF as a high surrogate and then a low one, with ten bits in each.
inline bool is_high_surrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
inline char32_t joined_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high & 0x3FFU) << 10U) + (low & 0x3FFU);
}

}  // namespace flopwise::detail
