// The two planners, on lists of blocks.
#include <gmock/gmock.h>

#include <limits>
#include <random>

#include "arena/checks.hpp"
#include "flopwise/model/block_arena.hpp"

namespace arena_blocks {
using namespace flopwise;
using namespace arena_checks;
using testing::ElementsAre;
using Blocks = std::vector<ArenaBlock>;

// Micro's rule, as plainly as it can be written. The sizes are rounded already.
Blocks placed_as_micro(Blocks blocks) {
  for (;;) {
    ArenaBlock* next = nullptr;
    for (ArenaBlock& block : blocks)
      if (block.offset == unplaced && (next == nullptr || block.bytes >= next->bytes)) next = &block;
    if (next == nullptr) return blocks;
    ArenaBlock trial = *next;
    trial.offset = 0;
    for (bool moved = true; std::exchange(moved, false);) {
      for (const ArenaBlock& other : blocks) {
        if (other.offset == unplaced || !alive_together(trial, other) || !share_bytes(trial, other)) continue;
        trial.offset = other.offset + other.bytes;
        moved = true;
      }
    }
    *next = trial;
  }
}

// Sizes from few values give ties, and some blocks are empty, scratch, or born before the first moment.
Blocks random_blocks(std::mt19937& random) {
  const auto below = [&](Dim count) { return static_cast<Dim>(random()) % count; };
  const Dim count = 1 + below(30), span = 1 + below(8), step = below(2) == 0 ? 1 : 250;
  Blocks blocks;
  for (Dim i = 0; i < count; ++i) {
    const Dim first = below(count) - 1, bytes = below(2000) / step * step;
    const bool scratch = below(5) == 0;
    blocks.push_back({bytes, first, scratch ? first : first + below(below(8) == 0 ? count : span), unplaced, scratch});
  }
  return blocks;
}

TEST(ArenaOfBlocks, RoundsSizesUpToTheAlignment) {
  const Blocks blocks{{10, 0, 1}, {40, 1, 2}, {0, 1, 1}};
  EXPECT_EQ(plan_arena(blocks).bytes, 16 + 48);
  EXPECT_EQ(plan_arena(blocks, {.alignment = 1}).bytes, 10 + 40);
  EXPECT_EQ(plan_arena(blocks, {.alignment = 64}).bytes, 64 + 64);
  EXPECT_EQ(plan_arena(Blocks{}).bytes, 0);
}

TEST(ArenaOfBlocks, MicroPlacesTheLaterOfEqualBlocksFirst) {
  // 17 and 32 are equal once they are rounded.
  EXPECT_THAT(offsets_of(plan_arena({{32, 0, 1}, {17, 1, 2}}, micro).blocks), ElementsAre(32, 0));
}

TEST(ArenaOfBlocks, MicroTakesTheFirstGapAndNotTheTightest) {
  // The four largest are stacked at moment 0. At moment 1 they leave gaps of 80 bytes at 0, and of 48 at 144.
  const Blocks blocks{{80, 0, 0}, {64, 0, 1}, {48, 0, 0}, {32, 0, 1}, {16, 1, 1}};
  EXPECT_THAT(offsets_of(plan_arena(blocks, micro).blocks), ElementsAre(0, 80, 144, 192, 0));
}

TEST(ArenaOfBlocks, MicroLeavesGivenOffsetsUnchecked) {
  const Blocks blocks{{32, 0, 1, 16}, {32, 1, 2, 32}, {16, 0, 2}, {48, 0, 0}};
  EXPECT_THAT(offsets_of(plan_arena(blocks, micro).blocks), ElementsAre(16, 32, 0, 48));
  expect_sound(plan_arena(blocks), 16);
}

TEST(ArenaOfBlocks, BestAlternatesEndsWhereMicroStacksAChain) {
  // Micro puts both ends at 0 and the third block above the last. That leaves the second no room below 96.
  const Blocks chain{{64, 0, 1}, {32, 1, 2}, {32, 2, 3}, {64, 3, 4}};
  EXPECT_THAT(offsets_of(plan_arena(chain, micro).blocks), ElementsAre(0, 96, 64, 0));
  EXPECT_EQ(plan_arena(chain).bytes, 64 + 32);
  static_assert(plan_arena({{64, 0, 1}, {32, 1, 2}, {32, 2, 3}, {64, 3, 4}}).bytes == 64 + 32);
}

TEST(ArenaOfBlocks, RandomPlansKeepEveryPromise) {
  std::mt19937 random(18);
  int wasteful = 0, repaired = 0;
  for (int trial = 0; trial < 400 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Blocks blocks = random_blocks(random);
    const Dim alignment = Dim{1} << random() % 8;
    const ArenaPlan theirs = plan_arena(blocks, {ArenaPlanner::tflite_micro, alignment});
    const ArenaPlan ours = plan_arena(blocks, {ArenaPlanner::best, alignment});
    expect_sound(theirs, alignment);
    expect_sound(ours, alignment);
    EXPECT_LE(ours.bytes, theirs.bytes);
    EXPECT_TRUE(plan_arena(blocks, {ArenaPlanner::best, alignment}).blocks == ours.blocks);
    EXPECT_LE(plan_arena(ours.blocks, {ArenaPlanner::best, alignment}).bytes, ours.bytes);

    Blocks rounded = blocks, offline;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      rounded[i].bytes = (blocks[i].bytes + alignment - 1) / alignment * alignment;
      offline.push_back(rounded[i]);
      if (!blocks[i].scratch) offline[i].offset = ours.blocks[i].offset;
    }
    EXPECT_TRUE(placed_as_micro(rounded) == theirs.blocks);
    // An offline plan holds no scratch, and Micro must put that where we did.
    EXPECT_TRUE(placed_as_micro(offline) == ours.blocks);
    wasteful += theirs.bytes > theirs.lower_bound ? 1 : 0;
    repaired += theirs.bytes > ours.bytes && ours.bytes == ours.lower_bound ? 1 : 0;
  }
  EXPECT_GE(wasteful, 40);
  EXPECT_GE(repaired, wasteful * 9 / 10);
}

// With this many blocks alive together, the planner leaves repairing for other orders.
TEST(ArenaOfBlocks, CrowdedPlansAreSound) {
  std::mt19937 random(18);
  Blocks blocks;
  for (Dim i = 0; i < 800; ++i) blocks.push_back({static_cast<Dim>(1 + random() % 9999), i, i + 400});
  const ArenaPlan ours = plan_arena(blocks);
  expect_sound(ours, 16);
  EXPECT_LT(ours.bytes, plan_arena(blocks, micro).bytes);
}

TEST(ArenaOfBlocks, RefusesBadInput) {
  const auto refusal = [](const Blocks& blocks, Dim alignment = 16) -> std::string {
    try {
      return std::to_string(plan_arena(blocks, {.alignment = alignment}).bytes);
    } catch (const Error& error) {
      return error.what();
    }
  };
  using testing::HasSubstr;
  constexpr Dim most = std::numeric_limits<Dim>::max();
  for (const Dim alignment : {0, -16, 24}) EXPECT_THAT(refusal({{1, 0, 0}}, alignment), HasSubstr("a power of two"));
  EXPECT_THAT(refusal({{1, 0, 0}, {-1, 0, 0}}), HasSubstr("block 1 of the arena has a negative size"));
  EXPECT_THAT(refusal({{1, 2, 1}}), HasSubstr("block 0 of the arena has its first moment after its last"));
  EXPECT_THAT(refusal({{1, 0, 0, -2}}), HasSubstr("block 0 of the arena has a negative offset"));
  EXPECT_THAT(refusal({{most, 0, 0}}), HasSubstr("2^63"));
  EXPECT_THAT(refusal({{most / 2, 0, 0}, {most / 2, 0, 0}}), HasSubstr("2^63"));
  EXPECT_THAT(refusal({{16, 0, 0, most - 15}}), HasSubstr("2^63"));
  EXPECT_THAT(refusal(Blocks(32'000, {1, 0, 0})), HasSubstr("too large to plan"));
}

}  // namespace arena_blocks
