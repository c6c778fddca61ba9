// From the lifetimes of a model's tensors to its arena, for graphs and running models alike.
#pragma once

#include <utility>
#include <vector>

#include "flopwise/model/block_arena.hpp"
#include "flopwise/model/liveness.hpp"

namespace flopwise::detail::arena {

constexpr Dim block_bytes(Count bytes) {
  if (!bytes.fits_int64()) fail("the blocks of the arena add up to 2^63 bytes or more");
  return bytes.to_int64();
}

// `Liveness` counts time in tensors, and an arena in the steps that make them. The inputs are step 0.
class Steps {
 public:
  // Ends a step, after which so many tensors exist. False if it made none, and so is no moment of its own.
  constexpr bool end_step(std::size_t tensors) {
    if (now_ > 0 && tensors == step_of_.size()) return false;
    while (step_of_.size() < tensors) step_of_.push_back(now_);
    ++now_;
    return true;
  }

  // For the step that has just ended.
  constexpr void add_scratch(Count bytes) {
    scratch_.push_back({.bytes = block_bytes(bytes), .first = now_ - 1, .last = now_ - 1, .scratch = true});
  }

  // The plan has a block for each tensor, and then the scratch. A tensor that is overwritten ends a moment early.
  template <class N>
  [[nodiscard]] constexpr ArenaPlan plan(const Liveness<N>& lives, const ArenaOptions& options, Effort effort) const {
    using Id = typename Liveness<N>::Id;
    if (lives.overflowed()) fail("the blocks of the arena add up to 2^63 bytes or more");
    const auto count = static_cast<Id>(lives.size());
    const Dim* const step_of = step_of_.data();
    ArenaPlan plan;
    plan.blocks.resize(count + scratch_.size());
    ArenaBlock* const list = plan.blocks.data();
    std::copy(scratch_.begin(), scratch_.end(), list + count);

    // Tensors that overwrite one another are planned as the first of them, for as long as the last one lives.
    std::vector<std::pair<Id, Id>> overwrites;
    for (Id id = count; id-- > 0;) {
      const auto& tensor = lives[id];
      list[id].first = step_of[id];
      if (list[id].last < step_of[tensor.last]) list[id].last = step_of[tensor.last];
      if (const Id host = lives.overwritten_by(id); host != lives.none && tensor.bytes != 0) {
        overwrites.emplace_back(id, host);
        list[host].last = list[id].last;
      } else {
        list[id].bytes = block_bytes(tensor.bytes);
      }
    }
    place(plan, options, effort);
    for (std::size_t i = overwrites.size(); i-- > 0;) {
      const auto [id, host] = overwrites[i];
      list[id].bytes = list[host].bytes;
      list[id].offset = list[host].offset;
      list[host].last = list[id].first - 1;
    }
    return plan;
  }

 private:
  std::vector<Dim> step_of_;
  std::vector<ArenaBlock> scratch_;
  Dim now_ = 0;
};

}  // namespace flopwise::detail::arena
