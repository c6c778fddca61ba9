// The table of a `BlockMemo`, and its watch over what blocks read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/core/error.hpp"
#include "flopwise/search/hash_slots.hpp"

namespace flopwise {

/// How a `BlockMemo` works.
struct MemoOptions {
  /// Runs every block all the same, and throws if it differs from the one that is remembered under its key.
  bool check = false;
  /// The most blocks to remember, each in about 600 bytes. Others are worked out each time.
  std::size_t most_blocks = std::size_t{1} << 18;
};

namespace detail {

// What is known of a block. The rest of it depends on the block's type.
struct KnownBlock {
  const void* type = nullptr;

  KnownBlock() = default;
  KnownBlock(const KnownBlock&) = default;
  KnownBlock& operator=(const KnownBlock&) = default;
  virtual ~KnownBlock() = default;
};

// Tensors are named by their numbers in the current run.
class BlockTable {
 public:
  explicit BlockTable(const MemoOptions& chosen) : options(chosen) {}

  MemoOptions options;
  std::size_t runs = 0;  // of blocks that were not looked up

  [[nodiscard]] std::size_t size() const { return blocks_.size(); }

  template <class Matches>
  [[nodiscard]] FLOPWISE_INLINE const KnownBlock* find(std::uint64_t hash, Matches&& matches) const {
    return slots_.find(hash, matches);
  }

  void insert(std::uint64_t hash, std::unique_ptr<const KnownBlock> block) {
    blocks_.push_back(std::move(block));
    slots_.insert(hash, blocks_.back().get());
  }

  // Begins to note the tensors that are read. Only a run that works a block out does so.
  void start_watching() {
    reads_.clear();
    owners_.clear();
    keys_.clear();
  }

  [[nodiscard]] std::span<const std::uint32_t> reads() const { return reads_; }

  // A block that is looked up makes only the tensors that it returns, so reading another of them is an error.
  FLOPWISE_COLD void note_read(std::uint32_t tensor) {
    reads_.push_back(tensor);
    if (tensor >= owners_.size() || owners_[tensor] == 0) return;
    slots_ = {};
    blocks_.clear();
    fail("the block " + keys_[owners_[tensor] - 1] +
         " hands out a tensor that it does not return, which cannot be remembered: return it too, or take the key off");
  }

  // The tensors from `first` up to `end` are the own of a remembered block, but for those that it returns.
  void seal(std::uint32_t first, std::uint32_t end, std::span<const std::uint32_t> returned, std::string key) {
    keys_.push_back(std::move(key));
    owners_.resize(end);
    for (std::uint32_t tensor = first; tensor < end; ++tensor) owners_[tensor] = keys_.size();
    for (const std::uint32_t tensor : returned)
      if (tensor >= first) owners_[tensor] = 0;
  }

 private:
  HashSlots<const KnownBlock*> slots_;
  std::vector<std::unique_ptr<const KnownBlock>> blocks_;
  std::vector<std::uint32_t> reads_;
  std::vector<std::size_t> owners_;  // of each tensor: a place in `keys_`, from 1
  std::vector<std::string> keys_;
};

}  // namespace detail
}  // namespace flopwise
