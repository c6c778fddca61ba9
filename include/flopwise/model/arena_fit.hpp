// Placing blocks one at a time, each in the lowest gap that holds it. With the largest first, that is the planner of
// TensorFlow Lite Micro.
#pragma once

#include <cstdint>
#include <vector>

#include "flopwise/model/arena_timeline.hpp"

namespace flopwise::detail::arena {

// The memory that placed blocks take. Time is cut into periods, and each lists by offset the blocks that meet it. A
// period has more births than it has blocks from earlier ones, so all lists together are at most twice as long as the
// timeline, and a search passes over few blocks that are not alive with its own.
class Occupancy {
 public:
  constexpr explicit Occupancy(const Timeline& timeline)
      : lives_(timeline.lives.data()), period_of_(timeline.size(), 0) {
    std::size_t* period_of = period_of_.data();
    std::size_t entries = 0;
    for (std::size_t i = 0, count = timeline.size(); i < count;) {
      const std::size_t period = periods_.size(), company = lives_[i].company;
      periods_.push_back({entries, entries, entries});
      const std::size_t end = std::min(count, i + company + 8);
      entries += company + end - i;
      for (; i < end; ++i) period_of[i] = period;
    }
    taken_.resize(entries);
  }

  // The lowest offset, from `offset` on, at which the block overlaps no placed block that is alive with it.
  constexpr Dim lowest_gap(std::size_t block, Dim offset = 0) {
    const Dim bytes = lives_[block].bytes;
    const std::size_t last = lives_[block].last;
    const Taken* const taken = taken_.data();
    Period *const first = period(block), *const end = period(last) + 1;
    for (Period* each = first; each != end; ++each) each->next = each->begin;
    // Each period in turn pushes the block up, until none does.
    Period* at = first;
    for (auto content = end - first; content > 0; --content) {
      const Dim before = offset;
      const Taken *other = taken + at->next, *const stop = taken + at->end;
      for (; other != stop && other->offset - bytes < offset; ++other) {
        // A mask, because a branch on whether the two meet is mispredicted half the time.
        const Dim above = other->end & -static_cast<Dim>((other->first <= last) & (other->last >= block));
        offset = above > offset ? above : offset;
      }
      at->next = static_cast<std::size_t>(other - taken);
      if (offset != before) content = end - first;
      if (++at == end) at = first;
    }
    return offset;
  }

  constexpr void take(std::size_t block, Dim offset) {
    const Life& life = lives_[block];
    Taken* const taken = taken_.data();
    for (Period *each = period(block), *const last = period(life.last); each <= last; ++each) {
      Taken *const begin = taken + each->begin, *const end = taken + each->end++;
      Taken* place = end;
      if (std::is_constant_evaluated()) {
        for (; place != begin && place[-1].offset > offset; --place) *place = place[-1];
      } else {
        place = std::partition_point(begin, end, [&](const Taken& other) { return other.offset <= offset; });
        std::copy_backward(place, end, end + 1);
      }
      *place = {offset, offset + life.bytes, static_cast<std::uint32_t>(block), static_cast<std::uint32_t>(life.last)};
    }
  }

 private:
  struct Taken {
    Dim offset = 0, end = 0;
    std::uint32_t first = 0, last = 0;
  };
  // A part of `taken_`, and how far a search has come in it.
  struct Period {
    std::size_t begin, end, next;
  };

  constexpr Period* period(std::size_t block) { return periods_.data() + period_of_[block]; }

  const Life* lives_;
  std::vector<std::size_t> period_of_;
  std::vector<Period> periods_;
  std::vector<Taken> taken_;
};

// Blocks that have an offset stay there. The others go, in the given order, each to the lowest gap that holds it.
constexpr void fill_gaps(const Timeline& timeline, const Order& order, Offsets& offsets) {
  Occupancy memory(timeline);
  Dim* const offset = offsets.data();
  for (std::size_t i = 0, count = timeline.size(); i < count; ++i)
    if (offset[i] != unplaced) memory.take(i, offset[i]);
  for (const std::size_t i : order)
    if (offset[i] == unplaced) memory.take(i, offset[i] = memory.lowest_gap(i));
}

constexpr Offsets first_fit(const Timeline& timeline, const Order& order) {
  Offsets offsets(timeline.size(), unplaced);
  fill_gaps(timeline, order, offsets);
  return offsets;
}

// The largest block goes first, and of equal ones the later in the list that was given.
constexpr Order micro_order(const Timeline& timeline) {
  const Life* life = timeline.lives.data();
  return sorted_order(timeline.size(), [&](std::size_t a, std::size_t b) {
    return life[a].bytes != life[b].bytes ? life[a].bytes > life[b].bytes : life[a].given > life[b].given;
  });
}

// Whether no two blocks that are alive together overlap.
constexpr bool is_sound(const Timeline& timeline, const Offsets& offsets) {
  Occupancy memory(timeline);
  for (std::size_t i = 0; i < timeline.size(); ++i) {
    if (memory.lowest_gap(i, offsets[i]) != offsets[i]) return false;
    memory.take(i, offsets[i]);
  }
  return true;
}

}  // namespace flopwise::detail::arena
