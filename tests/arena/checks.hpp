// What holds for every plan, worked out from its blocks alone.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "flopwise/model/arena_block.hpp"

namespace arena_checks {
using namespace flopwise;

inline constexpr ArenaOptions micro{.planner = ArenaPlanner::tflite_micro};

inline bool alive_together(const ArenaBlock& a, const ArenaBlock& b) { return a.first <= b.last && b.first <= a.last; }

inline bool share_bytes(const ArenaBlock& a, const ArenaBlock& b) {
  return std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
}

inline void expect_sound(const ArenaPlan& plan, Dim alignment) {
  Dim highest = 0, peak = 0;
  for (const ArenaBlock& block : plan.blocks) {
    EXPECT_TRUE(block.offset >= 0 && block.offset % alignment == 0 && block.bytes % alignment == 0)
        << block.bytes << " bytes at " << block.offset;
    highest = std::max(highest, block.offset + block.bytes);
    Dim alive = 0;
    for (const ArenaBlock& other : plan.blocks) {
      if (other.first <= block.first && block.first <= other.last) alive += other.bytes;
      if (&other != &block && alive_together(block, other) && share_bytes(block, other))
        ADD_FAILURE() << "the blocks at " << block.offset << " and " << other.offset << " overlap";
    }
    peak = std::max(peak, alive);
  }
  EXPECT_EQ(plan.bytes, highest);
  EXPECT_EQ(plan.lower_bound, peak);
  EXPECT_LE(plan.lower_bound, plan.bytes);
}

inline std::vector<Dim> offsets_of(const std::vector<ArenaBlock>& blocks) {
  std::vector<Dim> offsets;
  offsets.reserve(blocks.size());
  for (const ArenaBlock& block : blocks) offsets.push_back(block.offset);
  return offsets;
}

}  // namespace arena_checks
