// What an arena's planner is given, and what it gives back.
#pragma once

#include <cstdint>
#include <vector>

#include "flopwise/core/shape.hpp"

namespace flopwise {

/// Who places the blocks.
enum class ArenaPlanner : std::uint8_t {
  best,          ///< flopwise's own plan, never larger than a valid plan of the other.
  tflite_micro,  ///< Exactly as TensorFlow Lite Micro does.
};

/// How to plan an arena.
struct ArenaOptions {
  ArenaPlanner planner = ArenaPlanner::best;
  Dim alignment = 16;  ///< A power of two. Every offset and size is a multiple of it.
  /// As in `MemoryOptions`. Only the planner `best` overwrites an input, and never in a TensorFlow Lite file.
  bool in_place = false;
  /// For a model that is written in C++, `best` searches only as long as a constant expression may by default. With
  /// this it searches as long as it does for a file or a list of blocks.
  bool thorough = false;
};

/// The offset of a block that has none yet.
inline constexpr Dim unplaced = -1;

/// Bytes that are alive from the moment `first` to the moment `last`, both included.
struct ArenaBlock {
  Dim bytes = 0;
  Dim first = 0;
  Dim last = 0;
  Dim offset = unplaced;
  /// A kernel's working memory. An offline plan cannot hold its offset, so Micro always places it by its own rule.
  bool scratch = false;

  friend constexpr bool operator==(const ArenaBlock&, const ArenaBlock&) = default;
};

/// Blocks with their offsets.
struct ArenaPlan {
  Dim bytes = 0;                     ///< The highest end of a block.
  Dim lower_bound = 0;               ///< The most bytes that are alive at one moment.
  std::vector<ArenaBlock> blocks{};  ///< In the order in which they were given, with their sizes rounded up.
};

}  // namespace flopwise
