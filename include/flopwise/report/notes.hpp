// Keeps a long list of notes readable. JSON has them all; this is for the formats that people read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "flopwise/text/strings.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail {

// A note without its quoted names and its words with digits, so that those from one template are equal.
inline std::string kind_of_note(std::string_view note) {
  std::string kind;
  for (std::size_t at = 0; at < note.size();) {
    const bool quoted = note[at] == '\'' || note[at] == '"';
    const std::size_t end = std::min(note.find(quoted ? note[at] : ' ', quoted ? at + 1 : at), note.size());
    const std::string_view word = note.substr(at, end - at);
    if (!quoted && word.find_first_of("0123456789") == std::string_view::npos) kind.append(word).append(" ");
    at = end + 1;
  }
  return kind;
}

// Up to ten notes stay as they are. Of more, each kind keeps its first three and says how many follow, so that a
// hundred notes on loops do not bury the one on the batch size.
inline std::vector<std::string> readable_notes(const std::vector<std::string>& notes) {
  constexpr std::size_t few = 10, most_of_a_kind = 3, most_kinds = 30, longest = 2000;
  std::unordered_map<std::string, std::size_t> positions;
  std::vector<std::vector<const std::string*>> kinds;
  for (const std::string& note : notes) {
    const std::size_t position =
        notes.size() <= few ? kinds.size() : positions.try_emplace(kind_of_note(note), kinds.size()).first->second;
    if (position == kinds.size()) kinds.emplace_back();
    kinds[position].push_back(&note);
  }
  const std::string where = "; the JSON format has them all.";
  std::vector<std::string> shown;
  std::size_t others = notes.size();
  for (std::size_t i = 0; i < std::min(kinds.size(), most_kinds); ++i) {
    const std::size_t size = kinds[i].size(), kept = size > most_of_a_kind + 1 ? most_of_a_kind : size;
    for (std::size_t j = 0; j < kept; ++j) shown.push_back(abridged(*kinds[i][j], longest));
    if (kept < size) shown.push_back("There are " + with_commas(size - kept) + " more notes like the last" + where);
    others -= size;
  }
  if (others > 0) shown.push_back("This leaves out " + counted_noun(others, "other note") + where);
  return shown;
}

}  // namespace flopwise::detail
