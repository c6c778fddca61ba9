// The planner `best`. It starts from Micro's plan and repairs it, until it is as low as the bound or the search has
// done its share of work. That share is counted in steps, so the result is the same on every machine.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "flopwise/model/arena_fit.hpp"

namespace flopwise::detail::arena {

// Brings a plan below a ceiling. A block that sticks out moves to where it is least in the way, and the blocks that it
// lands on must move in their turn, the largest first. A block weighs more each time that it is displaced, so a clash
// does not go round in circles, but travels to a moment that has room.
class Repair {
 public:
  constexpr explicit Repair(const Timeline& timeline)
      : lives_(timeline.lives.data()),
        count_(timeline.size()),
        start_(count_ + 1, 0),
        neighbours_(2 * static_cast<std::size_t>(timeline.pairs), 0) {
    std::size_t* const start = start_.data();
    std::size_t* const neighbours = neighbours_.data();
    // Each list is filled from its end, which leaves `start` at its beginning.
    std::size_t end = 0, most = 0;
    for (std::size_t i = 0; i < count_; ++i) {
      const std::size_t degree = lives_[i].company + lives_[i].last - i;
      start[i] = end += degree;
      if (degree > most) most = degree;
    }
    start[count_] = end;
    for (std::size_t i = 0; i < count_; ++i) {
      for (std::size_t j = i + 1; j <= lives_[i].last; ++j) {
        neighbours[--start[i]] = j;
        neighbours[--start[j]] = i;
      }
    }
    edges_.resize(2 * most + 1);
  }

  // The ceiling is at least the lower bound. Each look at a block takes one from `work`. False if that ran out, which
  // leaves some blocks unplaced.
  constexpr bool lower(Offsets& offsets, Dim ceiling, Dim& work) {
    std::vector<Dim> weights(count_, 1);
    Order heap(count_, 0);
    Dim *const offset = offsets.data(), *const weight = weights.data();
    const std::size_t *const start = start_.data(), *const neighbours = neighbours_.data();
    std::size_t *const waiting = heap.data(), *end = waiting;
    const auto smaller = [&](std::size_t a, std::size_t b) {
      return lives_[a].bytes != lives_[b].bytes ? lives_[a].bytes < lives_[b].bytes : a < b;
    };
    // The waiting blocks are a heap. In a constant expression a sorted list takes fewer steps.
    const auto displace = [&](std::size_t block) {
      offset[block] = unplaced;
      std::size_t* place = end++;
      if (std::is_constant_evaluated())
        for (; place != waiting && smaller(block, place[-1]); --place) *place = place[-1];
      *place = block;
      if (!std::is_constant_evaluated()) std::push_heap(waiting, end, smaller);
    };
    for (std::size_t i = 0; i < count_; ++i)
      if (offset[i] == unplaced || offset[i] > ceiling - lives_[i].bytes) displace(i);
    work -= static_cast<Dim>(count_);

    while (end != waiting && work > 0) {
      if (!std::is_constant_evaluated()) std::pop_heap(waiting, end, smaller);
      const std::size_t block = *--end;
      const std::size_t *const first = neighbours + start[block], *const beyond = neighbours + start[block + 1];
      work -= beyond - first + 1;
      if (weight[block] > forgotten_weight) {
        weight[block] = 1;
        for (const std::size_t* other = first; other != beyond; ++other) weight[*other] = 1;
      }
      const Dim bytes = lives_[block].bytes, highest = ceiling - bytes;
      // Now and then a block goes to the floor or the ceiling, whatever is there, which ends a stalemate.
      const Dim at =
          random(30) == 0 ? random(2) * highest : lightest_place(bytes, highest, first, beyond, offset, weight);
      offset[block] = at;
      for (const std::size_t* other = first; other != beyond; ++other)
        if (offset[*other] != unplaced && offset[*other] < at + bytes && offset[*other] + lives_[*other].bytes > at) {
          weight[*other] += 1 + random(2 + weight[*other] / 4);
          displace(*other);
        }
    }
    return end == waiting;
  }

 private:
  // Around a block that has become this heavy, the weights start again.
  static constexpr Dim forgotten_weight = 64;

  // An offset at which a block touches a neighbour: from below if the change is positive, and else from above.
  struct Edge {
    Dim offset = 0;
    Dim change = 0;  // in the weight that the block overlaps as it rises
  };

  // In a constant expression, insertion takes fewer steps than `std::sort`.
  static constexpr void sort(Edge* begin, Edge* end) {
    if (!std::is_constant_evaluated()) {
      std::sort(begin, end, [](const Edge& a, const Edge& b) {
        return a.offset != b.offset ? a.offset < b.offset : a.change < b.change;
      });
      return;
    }
    for (Edge* next = begin; next != end; ++next) {
      const Edge edge = *next;
      Edge* place = next;
      for (; place != begin &&
             (edge.offset != place[-1].offset ? edge.offset < place[-1].offset : edge.change < place[-1].change);
           --place)
        *place = place[-1];
      *place = edge;
    }
  }

  // The offset up to `highest` at which a block overlaps the least weight. Of several, it is the one nearest to the
  // floor or the ceiling, which keeps the free memory in one piece.
  constexpr Dim lightest_place(Dim bytes, Dim highest, const std::size_t* other, const std::size_t* beyond,
                               const Dim* offset, const Dim* weight) {
    Edge *const edges = edges_.data(), *end = edges;
    Dim overlapped = 0;
    for (; other != beyond; ++other) {
      if (offset[*other] == unplaced) continue;
      const Dim below = offset[*other] - bytes, above = offset[*other] + lives_[*other].bytes;
      if (below < 0)
        overlapped += weight[*other];
      else if (below < highest)
        *end++ = {below, weight[*other]};
      if (above <= highest) *end++ = {above, -weight[*other]};
    }
    sort(edges, end);
    *end++ = {highest, 0};
    Dim best = 0, least = overlapped;
    for (const Edge* edge = edges; edge != end; ++edge) {
      const Dim here = edge->change < 0 ? overlapped + edge->change : overlapped;
      if (here < least || (here == least && highest - edge->offset < best)) {
        best = edge->offset;
        least = here;
      }
      overlapped += edge->change;
    }
    return best;
  }

  // Below `count`, from Knuth's linear congruential generator.
  constexpr Dim random(Dim count) {
    seed_ = seed_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<Dim>(seed_ >> 33U) % count;
  }

  const Life* lives_;
  std::size_t count_;
  std::vector<std::size_t> start_;       // of each block's part of `neighbours_`
  std::vector<std::size_t> neighbours_;  // the blocks that are alive with it
  std::vector<Edge> edges_;
  std::uint64_t seed_ = 1;
};

// How long the search may go on. A short one fits the steps that GCC and Clang allow a constant expression.
enum class Effort : std::uint8_t { constant, full };

// Keeps the lowest of the plans that it is offered.
class Search {
 public:
  constexpr explicit Search(const Timeline& timeline)
      : timeline_(timeline),
        micro_order_(micro_order(timeline)),
        best_(first_fit(timeline, micro_order_)),
        height_(timeline.height(best_)) {}

  [[nodiscard]] constexpr const Offsets& best() const { return best_; }
  [[nodiscard]] constexpr bool at_bound() const { return height_ == timeline_.lower_bound; }

  // An offline plan cannot hold the offsets of scratch, so those are first made what Micro will make them.
  constexpr void offer(Offsets& offsets) {
    bool scratch = false;
    Dim* offset = offsets.data();
    for (const Life *life = timeline_.lives.data(), *end = life + timeline_.size(); life != end; ++life, ++offset) {
      if (!life->scratch) continue;
      *offset = unplaced;
      scratch = true;
    }
    if (scratch) fill_gaps(timeline_, micro_order_, offsets);
    if (const Dim height = timeline_.height(offsets); height < height_) {
      best_ = offsets;
      height_ = height;
    }
  }

  constexpr void run(Effort effort) {
    if (at_bound()) return;
    const Dim blocks = static_cast<Dim>(timeline_.size()), pairs = timeline_.pairs;
    const bool constant = effort == Effort::constant && blocks <= most_constant_blocks;
    const Dim work = constant ? constant_work : 2'000'000 + 100 * blocks;
    if (pairs <= 200'000 + 20 * blocks) repair(std::min(2'000 * (blocks + pairs), work));
    if (pairs <= 40'000'000) try_other_orders();
  }

 private:
  // No compiler plans more blocks than this within its default limits, so those gain nothing from a short search.
  static constexpr Dim most_constant_blocks = 1'000, constant_work = 8'000;

  // Half of the work is for the bound itself. If that is not met, the rest bisects what lies between. Each round goes
  // on from where the last one stopped, so in a long model the parts that are solved stay so.
  constexpr void repair(Dim work) {
    Repair repair(timeline_);
    Offsets offsets = best_;
    Dim lowest = timeline_.lower_bound;
    for (int round = 0; round <= 8 && lowest < height_; ++round) {
      const Dim ceiling = round == 0 ? lowest : lowest + (height_ - lowest) / 2;
      Dim left = work / (round == 0 ? 2 : 16);
      // Scratch may stick out again once it is where Micro puts it.
      while (height_ > ceiling && left > 0 && repair.lower(offsets, ceiling, left)) {
        if (round > 0) let_fall(offsets);
        offer(offsets);
        left -= timeline_.pairs / 8;
      }
      if (height_ > ceiling) lowest = ceiling + 1;
    }
  }

  // Lowers each block as far as it goes. Each offset is then a sum of sizes, and so aligned whatever the ceiling was.
  constexpr void let_fall(Offsets& offsets) const {
    const auto lower = [&](std::size_t a, std::size_t b) { return offsets[a] < offsets[b]; };
    offsets = first_fit(timeline_, sorted_order(offsets.size(), lower));
  }

  // Where very many blocks are alive together, repairs do not get far. It can then pay to begin with those that live
  // longest, or to stack them by their ends.
  constexpr void try_other_orders() {
    const Life* life = timeline_.lives.data();
    const auto fit = [&](auto before) {
      if (at_bound()) return;
      Offsets offsets = first_fit(timeline_, sorted_order(timeline_.size(), before));
      offer(offsets);
    };
    fit([&](std::size_t a, std::size_t b) { return life[a].last - a > life[b].last - b; });
    fit([&](std::size_t a, std::size_t b) { return life[a].last > life[b].last; });
  }

  const Timeline& timeline_;
  Order micro_order_;
  Offsets best_;
  Dim height_;
};

}  // namespace flopwise::detail::arena
