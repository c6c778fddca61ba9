// Lists of words with one space between them, in which tables name ops, keys, attributes and units.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

namespace flopwise::detail {

/// Takes the first word off a list. Any one of the `separators` ends it.
inline std::string_view take_word(std::string_view& list, std::string_view separators = " ") {
  const std::string_view word = list.substr(0, list.find_first_of(separators));
  list.remove_prefix(std::min(list.size(), word.size() + 1));
  return word;
}

/// The words of a list, of which none is empty.
inline std::vector<std::string_view> words_of(std::string_view list, std::string_view separators = " ") {
  std::vector<std::string_view> words;
  while (!list.empty())
    if (const std::string_view word = take_word(list, separators); !word.empty()) words.push_back(word);
  return words;
}

inline bool has_word(std::string_view list, std::string_view word) {
  for (std::size_t at = 0; !word.empty() && (at = list.find(word, at)) != std::string_view::npos; ++at) {
    const std::size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' '))
      return word.find(' ') == std::string_view::npos;
  }
  return false;
}

}  // namespace flopwise::detail
