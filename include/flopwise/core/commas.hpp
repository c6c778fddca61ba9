// Counts with separators of thousands. It is here, and not in text/, since the notes of a graph need it.
#pragma once

#include <cstddef>
#include <string>

#include "flopwise/core/count.hpp"

namespace flopwise::detail {

// "4,089,184,256".
inline std::string with_commas(Count count) {
  std::string digits = to_string(count);
  for (std::size_t end = digits.size(); end > (count < 0 ? 4U : 3U); end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

}  // namespace flopwise::detail
