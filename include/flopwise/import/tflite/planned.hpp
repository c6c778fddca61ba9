#pragma once

#include <cstddef>
#include <vector>

#include "flopwise/model/arena_needs.hpp"

namespace flopwise {

/// A copy of a `.tflite` file that holds a plan of its arena.
struct PlannedTflite {
  std::vector<std::byte> bytes{};
  GraphArena arena{};
};

}  // namespace flopwise
