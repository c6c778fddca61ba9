#pragma once

#include <regex>
#include <string>
#include <string_view>

#include "flopwise/core/error.hpp"

namespace flopwise::detail {

// A user's regular expression (ECMAScript), to be found anywhere in a name.
class NamePattern {
 public:
  explicit NamePattern(const std::string& text) {
    try {
#if defined(__GLIBCXX__)
      // The default matcher recurses once for each character, so a long name would overflow the stack.
      regex_.assign(text, std::regex::ECMAScript | std::regex_constants::__polynomial);
#else
      regex_.assign(text);
#endif
    } catch (const std::regex_error& error) {
      fail('"' + text + "\" is not a valid regular expression: " + error.what());
    }
  }

  [[nodiscard]] bool found_in(std::string_view name) const {
    return std::regex_search(name.begin(), name.end(), regex_);
  }

 private:
  std::regex regex_;
};

}  // namespace flopwise::detail
