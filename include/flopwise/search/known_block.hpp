// What is kept of a block, and the key that it is kept under.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flopwise/model/measuring.hpp"
#include "flopwise/search/block_lives.hpp"
#include "flopwise/search/block_table.hpp"
#include "flopwise/search/keyed.hpp"

namespace flopwise::detail {

struct BlockInput {
  SpecNumber spec = no_spec;
  bool stored = false;  // a weight or constant
  bool unread = false;  // an input of the model that nothing has read yet
};

// All that a block's results may depend on: its key, the types around it, and its inputs.
template <std::size_t Letters, std::size_t Numbers, std::size_t Inputs>
class FullKey {
  static_assert(Inputs <= 256, "a remembered block has at most 256 inputs");
  using Word = std::uint64_t;

 public:
  FullKey() = default;

  FLOPWISE_INLINE FullKey(const BlockKey<Letters, Numbers>& key, const Context& now) {
    unrolled<Letters>([&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
      words_[i / 8] |= Word{static_cast<unsigned char>(key.letters[i])} << i % 8 * 8;
    });
    unrolled<Numbers>([&](std::size_t i)
                          FLOPWISE_INLINE_LAMBDA { words_[name + i] = static_cast<Word>(key.numbers[i]); });
    const Precision& types = now.precision;
    const Word four =
        code(types.weights) | code(types.activations) << 16 | code(types.state) << 32 | code(types.biases) << 48;
    words_[name + Numbers] = four ^ Word { types.biases_given } << 62 ^ Word { now.frozen } << 63;
  }

  FLOPWISE_INLINE void set_input(std::size_t input, BlockInput seen, const std::array<MeasuredId, Inputs>& ids) {
    // The first inputs that are this same tensor, and that have its memory.
    Word twin = input, view = input;
    for (std::size_t other = input; other-- > 0;) {
      if (ids[other].number == ids[input].number) twin = other;
      if (ids[other].memory == ids[input].memory) view = other;
    }
    words_[first_input + input] =
        seen.spec | Word{seen.stored} << 32 | Word{seen.unread} << 33 | twin << 40 | view << 48;
  }

  // False if the table had no room for the shape of an input.
  [[nodiscard]] bool is_whole() const {
    return std::all_of(words_.begin() + first_input, words_.end(),
                       [](Word input) { return static_cast<SpecNumber>(input) != no_spec; });
  }

  [[nodiscard]] FLOPWISE_INLINE Word hash() const {
    Word sum = 0;
    for_each_index(words_, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { sum += hash_term(i, words_[i]); });
    return sum;
  }

  FLOPWISE_INLINE friend bool operator==(const FullKey& a, const FullKey& b) {
    Word differs = 0;
    for_each_index(a.words_, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { differs |= a.words_[i] ^ b.words_[i]; });
    return differs == 0;
  }

 private:
  static constexpr std::size_t name = (Letters + 7) / 8, first_input = name + Numbers + 1;

  FLOPWISE_INLINE static Word code(ElementType type) { return static_cast<Word>(type); }

  std::array<Word, first_input + Inputs> words_{};
};

// The sums of a block, and all else that is needed of a chain.
template <class Sums>
struct BlockTotals {
  std::uint64_t bound = 0;          // of every field of `cost`
  SpecNumber chain_spec = no_spec;  // of the output, if the block is a chain
  WrappingSums cost;
  Sums sums{};
  ChainLives chain;
  Maker chain_maker{};
};

// What a block adds to a run. Its tensors have the block's own numbers, which start with its inputs.
template <class Key, class Sums, std::size_t Inputs, std::size_t Outputs>
struct alignas(64) KnownBlock : AnyKnownBlock {
  Key key;
  BlockTotals<Sums> totals;
  std::array<TensorSpec<>, Outputs> specs{};
  std::array<MeasuredId, Outputs> ids{};
  std::array<bool, Inputs> reads{};
  BlockLives lives;
  std::vector<Maker> makers;  // of each own tensor

  // How another block differs from this one, or nothing.
  [[nodiscard]] std::string difference(const KnownBlock& other) const {
    std::string text;
    const Cost first = totals.cost.total(), second = other.totals.cost.total();
    Cost::for_each_field(
        [&](const char* field, const Count& a, const Count& b) {
          if (text.empty() && a != b)
            text.append("in ").append(field).append(": " + to_string(a) + " and " + to_string(b));
        },
        first, second);
    if (!text.empty()) return text;
    for (std::size_t i = 0; i < Outputs; ++i)
      if (specs[i] != other.specs[i] || specs[i].explicit_type != other.specs[i].explicit_type)
        return "in the shape or type of an output";
    if (ids != other.ids || lives != other.lives || reads != other.reads || makers != other.makers)
      return "in their ops or the order of them";
    std::size_t place = 0;
    for_each_in_tuples(
        [&]<class Sum>(const Sum& a, const Sum& b) {
          ++place;
          if constexpr (std::equality_comparable<Sum>)
            if (text.empty() && a != b) text = "in measure " + std::to_string(place);
        },
        totals.sums, other.totals.sums);
    return text;
  }
};

}  // namespace flopwise::detail
