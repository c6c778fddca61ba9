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
  // The value with this hash that `matches`, or `T{}`.
  template <class Matches>
  [[nodiscard]] FLOPWISE_INLINE constexpr T find(std::uint64_t hash, Matches&& matches) const {
    for (std::size_t at = home(hash);; at = (at + 1) & mask_) {
      const Slot& slot = slots_[at];
      if (slot.value == T{} || (slot.hash == hash && matches(slot.value))) return slot.value;
    }
  }

  constexpr void insert(std::uint64_t hash, T value) {
    if (2 * ++size_ > slots_.size()) grow();
    place({hash, value});
  }

 private:
  struct Slot {
    std::uint64_t hash = 0;
    T value{};
  };

  [[nodiscard]] FLOPWISE_INLINE constexpr std::size_t home(std::uint64_t hash) const {
    return static_cast<std::size_t>((hash ^ hash >> 32) * 0x94d049bb133111ebU >> 32) & mask_;
  }

  constexpr void place(const Slot& slot) {
    std::size_t at = home(slot.hash);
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
