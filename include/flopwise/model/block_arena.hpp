// The arena of a list of blocks.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "flopwise/core/overflow.hpp"
#include "flopwise/model/arena_search.hpp"

namespace flopwise {
namespace detail::arena {

// Planning takes time in proportion to the pairs of blocks that are alive together.
inline constexpr Dim max_pairs = 500'000'000;

[[noreturn]] FLOPWISE_COLD inline void refuse_block(std::size_t index, const char* fault) {
  fail("block " + std::to_string(index) + " of the arena " + fault);
}

// Checks the blocks and rounds their sizes up. Afterwards no offset that a planner can give overflows.
constexpr void round_up(std::vector<ArenaBlock>& blocks, Dim alignment) {
  if (alignment < 1 || (alignment & (alignment - 1)) != 0) fail("the alignment of an arena must be a power of two");
  Dim total = 0, highest = 0;
  bool overflow = false;
  ArenaBlock* const list = blocks.data();
  for (std::size_t i = 0, count = blocks.size(); i < count; ++i) {
    ArenaBlock& block = list[i];
    if (block.bytes < 0) refuse_block(i, "has a negative size");
    if (block.first > block.last) refuse_block(i, "has its first moment after its last");
    if (block.offset < unplaced) refuse_block(i, "has a negative offset");
    if (block.offset > highest) highest = block.offset;
    overflow = overflow || sum_overflows(block.bytes, -block.bytes & (alignment - 1), block.bytes) ||
               sum_overflows(total, block.bytes, total);
  }
  if (overflow || sum_overflows(total, highest, total)) fail("the blocks of the arena add up to 2^63 bytes or more");
}

// Micro's plan around the offsets that the blocks came with.
constexpr Offsets micro_offsets(const Timeline& timeline, const std::vector<ArenaBlock>& blocks) {
  Offsets given(timeline.size(), 0);
  Dim* offset = given.data();
  for (const Life& life : timeline.lives) *offset++ = blocks[life.given].offset;
  fill_gaps(timeline, micro_order(timeline), given);
  return given;
}

// The offsets that came with the blocks are one more plan to beat, if they are a valid one.
constexpr Offsets best_offsets(const Timeline& timeline, const std::vector<ArenaBlock>& blocks, Dim alignment,
                               Effort effort) {
  Search search(timeline);
  search.run(effort);
  const auto placed = [](const ArenaBlock& block) { return block.offset != unplaced; };
  if (!search.at_bound() && std::any_of(blocks.begin(), blocks.end(), placed)) {
    Offsets given = micro_offsets(timeline, blocks);
    const auto aligned = [&](Dim offset) { return offset % alignment == 0; };
    if (std::all_of(given.begin(), given.end(), aligned) && is_sound(timeline, given)) search.offer(given);
  }
  return search.best();
}

// Fills in a plan that has only its blocks.
constexpr void place(ArenaPlan& plan, const ArenaOptions& options, Effort effort) {
  std::vector<ArenaBlock>& blocks = plan.blocks;
  round_up(blocks, options.alignment);
  const Timeline timeline(blocks);
  if (timeline.pairs > max_pairs)
    fail("the arena is too large to plan: over 500 million pairs of its blocks are alive together");
  Offsets offsets;
  if (options.planner == ArenaPlanner::best)
    offsets = best_offsets(timeline, blocks, options.alignment, options.thorough ? Effort::full : effort);
  else
    offsets = micro_offsets(timeline, blocks);
  ArenaBlock* const list = blocks.data();
  const Life* const life = timeline.lives.data();
  const Dim* const offset = offsets.data();
  for (std::size_t i = 0, count = blocks.size(); i < count; ++i) list[i].offset = 0;
  for (std::size_t i = 0, count = timeline.size(); i < count; ++i) list[life[i].given].offset = offset[i];
  plan.bytes = timeline.height(offsets);
  plan.lower_bound = timeline.lower_bound;
}

}  // namespace detail::arena

/// Gives each block an offset, so that blocks which are alive together do not overlap. One of no bytes gets 0.
///
/// The planner `tflite_micro` leaves a block that comes with an offset there, unchecked. `best` may move it. Given the
/// offsets that `best` finds for all but the scratch, `tflite_micro` finds the same for the scratch.
[[nodiscard]] constexpr ArenaPlan plan_arena(const std::vector<ArenaBlock>& blocks, const ArenaOptions& options = {}) {
  ArenaPlan plan{.blocks = blocks};
  detail::arena::place(plan, options, detail::arena::Effort::full);
  return plan;
}

}  // namespace flopwise
