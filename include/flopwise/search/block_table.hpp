// The table of a `BlockMemo`, and its watch over what blocks read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/core/error.hpp"
#include "flopwise/core/tensor_spec.hpp"
#include "flopwise/search/hash_slots.hpp"
#include "flopwise/search/loans.hpp"

namespace flopwise {

/// How a `BlockMemo` works.
struct BlockMemoOptions {
  /// Runs every block all the same, and throws if it differs from the one that is remembered under its key.
  bool check = false;
  /// The most blocks to remember, each in about 800 bytes. Others are worked out each time.
  std::size_t most_blocks = std::size_t{1} << 18;
};

namespace detail {

// The base of each `KnownBlock`, whose layout depends on the block's `type`.
struct AnyKnownBlock {
  const void* type = nullptr;

  AnyKnownBlock() = default;
  AnyKnownBlock(const AnyKnownBlock&) = default;
  AnyKnownBlock& operator=(const AnyKnownBlock&) = default;
  virtual ~AnyKnownBlock() = default;
};

// A table numbers the specs that it meets, so that a key need not hold a whole shape.
using SpecNumber = std::uint32_t;
inline constexpr SpecNumber no_spec = 0;

// Tensors are named by their numbers in the current run.
class BlockTable {
 public:
  explicit BlockTable(const BlockMemoOptions& chosen) : options(chosen) {}

  // A copy starts empty.
  BlockTable(const BlockTable& other) : options(other.options) {}
  BlockTable(BlockTable&&) = default;
  BlockTable& operator=(BlockTable&&) = default;
  ~BlockTable() = default;

  BlockMemoOptions options;
  std::size_t runs = 0;  // of blocks that were not looked up
  Loans loans;

  [[nodiscard]] std::size_t size() const { return blocks_.size(); }

  // The note of a slot is the block's `chain_spec`, which the key of the next block waits for.
  template <class Matches>
  [[nodiscard]] FLOPWISE_INLINE const auto& find(std::uint64_t hash, Matches&& matches) const {
    return slots_.find(hash, matches);
  }

  void insert(std::uint64_t hash, std::unique_ptr<const AnyKnownBlock> block, SpecNumber chain_spec) {
    blocks_.push_back(std::move(block));
    slots_.insert(hash, blocks_.back().get(), chain_spec);
  }

  // `no_spec` if it is new and there is no room for it.
  [[gnu::noinline]] SpecNumber number_of(const TensorSpec<>& spec) {
    std::uint64_t hash = hash_term(max_rank, static_cast<std::uint64_t>(spec.type));
    // The axes past the rank are there too, and always of size 1.
    unrolled<max_rank>([&](std::size_t axis) FLOPWISE_INLINE_LAMBDA {
      hash += hash_term(axis, static_cast<std::uint64_t>(spec.shape.begin()[axis]));
    });
    const auto matches = [&](SpecNumber other) {
      return specs_[other] == spec && specs_[other].explicit_type == spec.explicit_type;
    };
    const SpecNumber known = spec_slots_.find(hash, matches).value;
    if (known != no_spec || specs_.size() > 2 * std::min<std::size_t>(options.most_blocks, 1U << 30)) return known;
    const auto number = static_cast<SpecNumber>(specs_.size());
    specs_.push_back(spec);
    spec_slots_.insert(hash, number);
    return number;
  }

  [[nodiscard]] FLOPWISE_INLINE const TensorSpec<>& spec(SpecNumber number) const { return specs_[number]; }

  // Begins to note the tensors that are read. Only a run that works a block out does so.
  void start_watching() {
    reads_.clear();
    loans = {};
  }

  [[nodiscard]] std::span<const std::uint32_t> reads() const { return reads_; }

  FLOPWISE_COLD std::uint32_t note_read(std::uint32_t tensor) { return reads_.emplace_back(tensor); }

  // The tensor behind the number of a handle that is being used.
  FLOPWISE_COLD std::uint32_t tensor_of(std::uint32_t number) {
    const std::string* key = loans.sealer_of(number);
    if (key == nullptr) return loans.tensor_of(number);
    slots_ = {};
    blocks_.clear();
    fail("the block " + *key +
         " hands out a tensor other than by returning it, which a look-up would skip: use only what it returns, or "
         "take the key off");
  }

 private:
  HashSlots<const AnyKnownBlock*> slots_;
  std::vector<std::unique_ptr<const AnyKnownBlock>> blocks_;
  HashSlots<SpecNumber> spec_slots_;
  std::vector<TensorSpec<>> specs_ = std::vector<TensorSpec<>>(1);
  std::vector<std::uint32_t> reads_;
};

}  // namespace detail
}  // namespace flopwise
