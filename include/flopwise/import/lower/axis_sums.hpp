// Axes that are named by a sum, as exporters name a mask over past and new tokens: "past_length + 1".
#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/text/strings.hpp"

namespace flopwise::detail {

/// A number plus the sizes of other axes.
struct AxisSum {
  std::int64_t number = 0;
  std::vector<std::string> axes;
};

/// The terms of an axis's name, if it is a sum of names and at most one positive number.
inline std::optional<AxisSum> axis_sum(std::string_view name) {
  if (name.find('+') == std::string_view::npos) return std::nullopt;
  AxisSum sum;
  for (std::size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = name.find('+', start);
    const std::string term = trimmed(name.substr(start, end - start));
    if (term.empty()) return std::nullopt;
    std::int64_t number = 0;
    const bool is_number =
        std::from_chars(term.data(), term.data() + term.size(), number).ptr == term.data() + term.size();
    if (is_number && (number <= 0 || sum.number != 0)) return std::nullopt;
    if (is_number)
      sum.number = number;
    else
      sum.axes.push_back(term);
  }
  return sum;
}

}  // namespace flopwise::detail
