// Writes CSV fields, and reads delimited text as spreadsheets and people save it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/text/escape.hpp"
#include "flopwise/text/strings.hpp"

namespace flopwise::detail::csv {

// A CSV field (RFC 4180). A spreadsheet would run one that starts like a formula, so that gets an apostrophe first.
inline std::string field_of(std::string_view text) {
  std::string field = printable(text);
  const std::size_t first = field.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@").find(field[first]) != std::string_view::npos)
    field.insert(field.begin(), '\'');
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

inline std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) {
    const char32_t a = static_cast<unsigned char>(bytes[at]), b = static_cast<unsigned char>(bytes[at + 1]);
    return static_cast<char32_t>(big_endian ? a << 8U | b : b << 8U | a);
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if (is_high_surrogate(code) && at + 3 < bytes.size()) {
      at += 2;
      code = joined_surrogates(code, unit(at));
    }
    append_utf8(text, code);
  }
  return text;
}

// Checks only that each sequence has its length. This is looser than `first_character` on purpose: one overlong or
// surrogate sequence must not turn a whole file into Latin-1.
inline bool looks_like_utf8(std::string_view bytes) {
  int pending = 0;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (((byte & 0xC0U) == 0x80) != (pending > 0)) return false;
    pending = pending > 0 ? pending - 1 : byte >= 0xF0 ? 3 : byte >= 0xE0 ? 2 : byte >= 0xC0 ? 1 : 0;
  }
  return pending == 0;
}

/// UTF-8 with plain spaces and line feeds, from UTF-8, UTF-16 or Latin-1 with any line ending.
inline std::string plain_text(std::string_view bytes) {
  std::string text;
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[0] != 0 && bytes[1] == 0)) {
    text = from_utf16(bytes, false);
  } else if (bytes.starts_with("\xFE\xFF") || (bytes.size() > 1 && bytes[0] == 0 && bytes[1] != 0)) {
    text = from_utf16(bytes, true);
  } else if (looks_like_utf8(bytes)) {
    text = bytes;
  } else {
    for (const char c : bytes) append_utf8(text, static_cast<unsigned char>(c));
  }
  for (const char* invisible : {"\xEF\xBB\xBF", "\xE2\x80\x8B", "\x1A"}) replace_all(text, invisible, "");
  for (const char* space : {"\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89"}) replace_all(text, space, " ");
  replace_all(text, "\r\r\n", "\n");
  replace_all(text, "\r\n", "\n");
  replace_all(text, "\r", "\n");
  return text;
}

struct Row {
  std::size_t line = 0;            // where it starts, from 1
  std::vector<std::string> cells;  // trimmed, without empty ones at the end
  bool open_quote = false;
};

/// The rows that are not blank, with RFC 4180's quoting.
inline std::vector<Row> split_rows(std::string_view text, char delimiter) {
  std::vector<Row> rows;
  std::size_t line = 1;
  Row row{line, {}};
  std::string cell;
  bool blank = true;  // the cell so far
  const auto end_cell = [&] {
    row.cells.push_back(trimmed(std::exchange(cell, {})));
    blank = true;
  };
  const auto end_row = [&] {
    end_cell();
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty() || row.open_quote) rows.push_back(std::move(row));
    row = {line, {}};
  };
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\n') ++line;
    if (row.open_quote && c == '"') {
      row.open_quote = text.substr(at).starts_with("\"\"");
      if (row.open_quote) cell += text[++at];
    } else if (!row.open_quote && c == '"' && blank) {
      row.open_quote = true;
    } else if (!row.open_quote && c == delimiter) {
      end_cell();
    } else if (!row.open_quote && c == '\n') {
      end_row();
    } else {
      cell += c;
    }
    blank = blank && (cell.empty() || cell.back() == ' ' || cell.back() == '\t' || cell.back() == '\n');
  }
  end_row();
  return rows;
}

/// The decimal mark that a number must be using: '.' or ',', '?' if it reads both ways (1,234), or 0 if it has none.
inline char decimal_mark_of(std::string_view number) {
  const std::size_t last = number.find_last_of(".,");
  if (last == std::string_view::npos) return 0;
  const char mark = number[last];
  const std::size_t first = number.find_first_of(".,");
  if (first != last) return number[first] != mark ? mark : mark == '.' ? ',' : '.';
  const bool groups_of_three = first >= 1 && first <= 3 && number[0] != '0' && number.size() == last + 4 &&
                               number.find_first_not_of("0123456789.,") == std::string_view::npos;
  return groups_of_three ? '?' : mark;
}

/// A number with `mark` as a point and no thousands separators, or nothing if one of those is out of place.
inline std::string without_grouping(std::string_view number, char mark) {
  std::string plain;
  for (std::size_t at = 0; at < number.size(); ++at) {
    const char c = number[at];
    if (c == mark) {
      plain += '.';
    } else if (std::string_view(".,' ").find(c) == std::string_view::npos) {
      plain += c;
    } else {
      const std::size_t end = std::min(number.find_first_not_of("0123456789", at + 1), number.size());
      if (at == 0 || end != at + 4 || plain.find('.') != std::string::npos) return "";
    }
  }
  return plain;
}

}  // namespace flopwise::detail::csv
