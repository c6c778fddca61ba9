// Searches names with a user's regular expression, in bounded time and stack whatever the pattern and the name.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <iterator>
#include <regex>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/core/error.hpp"
#include "flopwise/text/strings.hpp"

namespace flopwise::detail {

// The standard library compiles and runs a pattern by recursion, so its depth and its length need limits.
inline constexpr std::size_t deepest_pattern = 100;
inline constexpr std::size_t longest_pattern = 5'000;

// The most times that the counted repeat at the start of `text` applies: 5 for "{2,5}". It is at least 1.
inline std::size_t repeats_at(std::string_view text) {
  std::size_t most = 1;
  for (std::size_t at = 0; at < text.size() && (text[at] == '{' || (at > 0 && text[at] == ','));) {
    std::size_t number = 0;
    const auto [end, error] = std::from_chars(text.data() + at + 1, text.data() + text.size(), number);
    most = std::max(most, error == std::errc::result_out_of_range ? longest_pattern + 1 : number);
    at = static_cast<std::size_t>(end - text.data());
  }
  return std::min(most, longest_pattern + 1);
}

// Refuses a pattern past the limits. Its length is that of the longest way through it, with counted repeats written
// out, plus one for each other alternative. A long list of names is therefore short.
inline void require_modest_pattern(std::string_view text) {
  struct Group {
    std::size_t longest = 0;  // of the finished alternatives
    std::size_t current = 0;
    std::size_t last_term = 0;
    std::size_t bars = 0;

    [[nodiscard]] std::size_t length() const { return std::max(longest, current) + bars; }
    void add(std::size_t term) { current += last_term = term; }
  };
  const auto refuse = [&](const std::string& cause) {
    fail("the regular expression \"" + abridged(text) + "\" " + cause);
  };
  std::vector<Group> open(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '(') {
      open.emplace_back();
    } else if (letter == ')' && open.size() > 1) {
      const std::size_t inner = open.back().length();
      open.pop_back();
      open.back().add(inner + 2);
    } else if (Group& group = open.back(); letter == '|') {
      group = {.longest = std::max(group.longest, group.current), .bars = group.bars + 1};
    } else if (letter == '{' || letter == '*' || letter == '+' || letter == '?') {
      group.current -= group.last_term;
      group.add((group.last_term + 1) * repeats_at(text.substr(at)));
      if (letter == '{') at = std::min(text.find('}', at), text.size());
    } else {
      if (letter == '\\') at += text.substr(at).starts_with("\\c") ? 2U : 1U;
      while (letter == '[' && ++at < text.size() && text[at] != ']') at += text[at] == '\\' ? 1U : 0U;
      group.add(1);
    }
    if (open.size() > deepest_pattern + 1)
      refuse("nests parentheses deeper than the limit of " + std::to_string(deepest_pattern));
    if (open.back().length() > longest_pattern)
      refuse("is longer than the limit of " + std::to_string(longest_pattern) + " terms, with its repeats written out");
  }
}

// Walks a name for the matcher, and ends a search that reads too many letters.
class RationedLetters {
 public:
  struct Exhausted {};

  using iterator_category = std::bidirectional_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  RationedLetters() = default;
  RationedLetters(const char* at, std::size_t& steps_left) : at_(at), steps_left_(&steps_left) {}

  reference operator*() const { return spend(), *at_; }
  RationedLetters& operator++() { return spend(), ++at_, *this; }
  RationedLetters& operator--() { return --at_, *this; }
  RationedLetters operator++(int) { return spend(), RationedLetters(at_++, *steps_left_); }
  RationedLetters operator--(int) { return {at_--, *steps_left_}; }
  friend bool operator==(const RationedLetters& a, const RationedLetters& b) { return a.at_ == b.at_; }

 private:
  void spend() const {
    if ((*steps_left_)-- == 0) throw Exhausted{};
  }

  const char* at_ = nullptr;
  std::size_t* steps_left_ = nullptr;
};

// A user's regular expression (ECMAScript), to be found anywhere in a name.
class NamePattern {
 public:
  explicit NamePattern(const std::string& text) : shown_(abridged(text)) {
    require_modest_pattern(text);
    try {
#if defined(__GLIBCXX__)
      // The default matcher backtracks, and recurses once for each character. This one follows all ways at once.
      constexpr auto syntax = std::regex::ECMAScript | std::regex::nosubs | std::regex_constants::__polynomial;
      regex_.assign(text, syntax);
      // A search starts afresh at each letter, which is quadratic. One match that may skip any start is linear. But
      // inside a lookahead, that match would not know what comes before it, which "^" and "\b" must.
      if (text.find("(?=") == std::string::npos && text.find("(?!") == std::string::npos) {
        regex_.assign("[\\s\\S]*(?:" + text + ')', syntax);
        manner_ = std::regex_constants::match_continuous;
      }
#else
      regex_.assign(text);
#endif
    } catch (const std::regex_error& error) {
      fail('"' + shown_ + "\" is not a valid regular expression: " + error.what());
    }
  }

  [[nodiscard]] bool found_in(std::string_view name) const {
    const std::size_t most_steps = 1'000'000 + 100 * name.size();
    std::size_t steps_left = most_steps;
    try {
      return std::regex_search(RationedLetters(name.data(), steps_left),
                               RationedLetters(name.data() + name.size(), steps_left), regex_, manner_);
    } catch (const RationedLetters::Exhausted&) {
      fail("the regular expression \"" + shown_ + "\" passes the limit of " + std::to_string(most_steps) +
           " steps on the name \"" + abridged(name) + "\"; simplify it");
    }
  }

 private:
  std::string shown_;
  std::regex regex_;
  std::regex_constants::match_flag_type manner_ = std::regex_constants::match_default;
};

}  // namespace flopwise::detail
