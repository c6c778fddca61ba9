// A description against the code that it describes.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "flopwise/eigen/regions.hpp"

namespace flopwise {

/// One part of a `CodeCheck`: a scope and the region of the same path, without the parts inside them.
struct PartCheck {
  std::string path{};  ///< Empty for what is in no other part.
  ArithmeticCounts described{};
  ArithmeticCounts executed{};
  std::string problem{};  ///< What differs, with both numbers; empty if nothing does.

  [[nodiscard]] bool agrees() const { return problem.empty(); }
  /// The path, or words for the lack of one.
  [[nodiscard]] std::string name() const { return path.empty() ? detail::top_level_name : path; }
};

/// What `check_code` found.
struct CodeCheck {
  std::vector<PartCheck> parts{};  ///< In the description's order.

  /// Whether every kind of operation agrees in every part.
  [[nodiscard]] bool ok() const { return std::ranges::all_of(parts, &PartCheck::agrees); }

  /// The part of that path, or null.
  [[nodiscard]] const PartCheck* find(std::string_view path) const {
    const auto found = std::ranges::find(parts, path, &PartCheck::path);
    return found == parts.end() ? nullptr : &*found;
  }

  /// The sum over all parts. The described MACs are those of `cost`.
  ///@{
  [[nodiscard]] ArithmeticCounts described() const { return sum(&PartCheck::described); }
  [[nodiscard]] ArithmeticCounts executed() const { return sum(&PartCheck::executed); }
  ///@}

  /// A line for each part that does not agree: "mask: MACs: described 4,096, executed 4,112".
  [[nodiscard]] std::string message() const {
    std::string text;
    for (const PartCheck& part : parts)
      if (!part.agrees()) text += part.name() + ": " + part.problem + "\n";
    return text;
  }

 private:
  [[nodiscard]] ArithmeticCounts sum(ArithmeticCounts PartCheck::*side) const {
    ArithmeticCounts total;
    for (const PartCheck& part : parts) total += part.*side;
    return total;
  }
};

}  // namespace flopwise
