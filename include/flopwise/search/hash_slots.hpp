// The hash table behind the tables of blocks. Unlike std::unordered_map it is flat, and works in constant expressions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "flopwise/core/inlining.hpp"

namespace flopwise::detail {

// Each word has an odd factor of its own, so the products do not wait for each other. 31 bits fit in an instruction.
FLOPWISE_INLINE constexpr std::uint64_t hash_term(std::size_t position, std::uint64_t word) {
  std::uint64_t factor = (position + 1) * 0x9e3779b97f4a7c15U;
  factor = (factor ^ factor >> 31) * 0xbf58476d1ce4e5b9U;
  return word * (factor >> 33 | 1U);
}

// Values by the sum of their keys' `hash_term`s, with open addressing. `T{}` marks an empty slot.
template <class T>
class HashSlots {
 public:
  // The note is at hand one load sooner than anything that the value points to.
  struct Slot {
    std::uint32_t hash = 0, note = 0;
    T value{};
  };

  // The slot with this hash whose value `matches`, or an empty one.
  template <class Matches>
  [[nodiscard]] FLOPWISE_INLINE constexpr const Slot& find(std::uint64_t sum, Matches&& matches) const {
    const std::uint32_t hash = mixed(sum);
    for (std::size_t at = hash & mask_;; at = (at + 1) & mask_) {
      const Slot& slot = slots_[at];
      if (slot.value == T{} || (slot.hash == hash && matches(slot.value))) return slot;
    }
  }

  // Few slots are taken, because a second probe is a branch that the processor mispredicts.
  constexpr void insert(std::uint64_t sum, T value, std::uint32_t note = 0) {
    if (8 * ++size_ > slots_.size()) grow();
    place({mixed(sum), note, value});
  }

 private:
  FLOPWISE_INLINE static constexpr std::uint32_t mixed(std::uint64_t sum) {
    return static_cast<std::uint32_t>((sum ^ sum >> 32) * 0x94d049bb133111ebU >> 32);
  }

  constexpr void place(const Slot& slot) {
    std::size_t at = slot.hash & mask_;
    while (slots_[at].value != T{}) at = (at + 1) & mask_;
    slots_[at] = slot;
  }

  constexpr void grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old)
      if (slot.value != T{}) place(slot);
  }

  std::vector<Slot> slots_ = std::vector<Slot>(4);
  std::size_t mask_ = 3;
  std::size_t size_ = 0;
};

}  // namespace flopwise::detail
