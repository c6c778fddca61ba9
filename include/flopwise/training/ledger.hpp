// The allocations of a training step, each booked to a part of `StepMemory`, on the library's one analysis of
// lifetimes.
#pragma once

#include <cstddef>
#include <vector>

#include "flopwise/model/liveness.hpp"
#include "flopwise/training/result.hpp"

namespace flopwise::detail::training {

class Ledger {
 public:
  using Block = Liveness<Wide>::Id;
  using Part = Count StepMemory::*;
  static constexpr Block none = Liveness<Wide>::none;

  Block allocate(Count bytes, Part part) {
    parts_.push_back(part);
    const Block block = lives_.allocate({bytes, false}, 0);
    use(block);
    return block;
  }

  // The block lives at least to the end of the current moment.
  void use(Block block) { in_use_.push_back(block); }

  [[nodiscard]] Block next_block() const { return static_cast<Block>(lives_.size()); }
  [[nodiscard]] Count bytes(Block block) const { return lives_.bytes(block); }
  [[nodiscard]] Part part(Block block) const { return parts_[block]; }
  void rebook(Block block, Part part) { parts_[block] = part; }

  // Ends a moment. All that was allocated or used since the last one is alive together.
  void end_moment(StepPhase phase, NodeId node) {
    ends_.push_back(allocate(0, &StepMemory::temporaries));
    for (const Block block : in_use_) lives_.use(block);
    in_use_.clear();
    moments_.push_back({phase, node});
  }

  // The block lived to the end of the last moment.
  void held_so_far(Block block) { lives_.use_until(block, ends_.back()); }

  // The moments with their memory, on top of what is there throughout.
  [[nodiscard]] std::vector<StepMoment> close(StepMemory alive) && {
    std::vector<std::vector<Block>> dying(lives_.size());
    std::size_t moment = 0;
    for (Block block = 0; block < lives_.size(); ++block) {
      alive.*parts_[block] += bytes(block);
      dying[lives_.last_moment(block)].push_back(block);
      if (block == ends_[moment]) moments_[moment++].memory = alive;
      for (const Block dead : dying[block]) alive.*parts_[dead] -= bytes(dead);
    }
    return std::move(moments_);
  }

 private:
  Liveness<Wide> lives_;
  std::vector<Part> parts_;
  std::vector<Block> in_use_;
  std::vector<Block> ends_;  // the last block of each moment
  std::vector<StepMoment> moments_;
};

}  // namespace flopwise::detail::training
