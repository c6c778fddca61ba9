// What `diff` and `compare_conventions` return.
#pragma once

#include <ostream>
#include <string>

#include "flopwise/report/options.hpp"

namespace flopwise {

/// Counts side by side, as text in the format that was asked for.
struct Comparison {
  std::string text;
  bool complete = true;  ///< False if a count on either side is not known.

  friend std::ostream& operator<<(std::ostream& out, const Comparison& comparison) { return out << comparison.text; }
};

}  // namespace flopwise
