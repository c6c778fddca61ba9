// The blocks of an arena in order of birth, which is how every planner sees them.
//
// The planners run in constant expressions, which have a limit of steps, so their loops use pointers. There Clang 14
// cannot make a vector of numbers without a value to fill it, and GCC 12 cannot choose one with `?:`.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "flopwise/model/arena_block.hpp"

namespace flopwise::detail::arena {

// Time is counted in births: block i is alive from its own birth, at i, to that of block `last`.
struct Life {
  Dim bytes = 0;
  std::size_t last = 0;
  std::size_t given = 0;  // its place in the list that was given
  bool scratch = false;
  std::size_t company = 0;  // how many earlier blocks are alive at its birth
  Dim load = 0;             // their bytes, and its own
};

// One for each block of a timeline.
using Offsets = std::vector<Dim>;
using Order = std::vector<std::size_t>;

// The numbers below `count`, sorted. Those that `before` does not tell apart keep their order.
template <class Before>
constexpr Order sorted_order(std::size_t count, Before before) {
  Order order(count, 0), spare(count, 0);
  std::size_t *from = order.data(), *to = spare.data();
  bool sorted = true;
  for (std::size_t i = 0; i < count; ++i) {
    from[i] = i;
    sorted = sorted && (i == 0 || !before(i, i - 1));
  }
  // A merge sort, since `std::stable_sort` is not constexpr.
  for (std::size_t width = 1; width < count && !sorted; width *= 2) {
    for (std::size_t start = 0; start < count; start += 2 * width) {
      const std::size_t middle = start + width < count ? start + width : count;
      const std::size_t end = middle + width < count ? middle + width : count;
      for (std::size_t i = start, left = start, right = middle; i < end; ++i)
        to[i] = left == middle || (right < end && before(from[right], from[left])) ? from[right++] : from[left++];
    }
    std::swap(from, to);
  }
  if (from == spare.data()) return spare;
  return order;
}

struct Timeline {
  std::vector<Life> lives;  // without the blocks of no bytes
  Dim lower_bound = 0;
  Dim pairs = 0;  // of blocks that are alive together

  // The sum of the blocks' bytes must fit in a Dim.
  constexpr explicit Timeline(const std::vector<ArenaBlock>& given) {
    const ArenaBlock* blocks = given.data();
    std::size_t count = 0;
    lives.resize(given.size());
    Life* life = lives.data();
    const auto earlier = [&](std::size_t a, std::size_t b) { return blocks[a].first < blocks[b].first; };
    for (const std::size_t i : sorted_order(given.size(), earlier))
      if (blocks[i].bytes > 0) life[count++] = {.bytes = blocks[i].bytes, .given = i, .scratch = blocks[i].scratch};
    lives.resize(count);

    // Until its turn, a block's `company` and `load` collect, as negative sums, what dies just before its birth.
    std::size_t company = 0;
    Dim load = 0;
    for (std::size_t i = 0; i < count; ++i) {
      std::size_t last = i, beyond = count;
      while (beyond - last > 1) {
        const std::size_t middle = (last + beyond) / 2;
        (blocks[life[middle].given].first <= blocks[life[i].given].last ? last : beyond) = middle;
      }
      life[i].last = last;
      if (beyond < count) {
        --life[beyond].company;
        life[beyond].load -= life[i].bytes;
      }
      company = (life[i].company += company) + 1;
      load = life[i].load += load + life[i].bytes;
      if (load > lower_bound) lower_bound = load;
      pairs += static_cast<Dim>(last - i);
    }
  }

  [[nodiscard]] constexpr std::size_t size() const { return lives.size(); }

  // The highest end of a block.
  [[nodiscard]] constexpr Dim height(const Offsets& offsets) const {
    Dim highest = 0;
    const Dim* offset = offsets.data();
    for (const Life *life = lives.data(), *end = life + size(); life != end; ++life, ++offset)
      if (*offset + life->bytes > highest) highest = *offset + life->bytes;
    return highest;
  }
};

}  // namespace flopwise::detail::arena
