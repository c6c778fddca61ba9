// Time from a table of measured blocks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flopwise/model/measures.hpp"
#include "flopwise/search/hash_slots.hpp"
#include "flopwise/search/keyed.hpp"

namespace flopwise {

/// The measure that adds up the measured seconds of the blocks that `keyed` marks. A block that is not in the table
/// takes the time of the blocks in it. An op that no time covers is an error, which names its block.
/// A row knows no element types, so a key holds the precision wherever that is a choice.
class BlockTimes final {
  // A name, numbers and input shapes in one list, each part after its length.
  using Words = SmallVector<Dim, 48>;

 public:
  /// What `assess` adds up. Not part of the interface.
  struct Sum {
    double seconds = 0;
    bool has_loose_ops = false;  // in no block so far
    Words unknown;               // the first block with ops that no time covers

    FLOPWISE_INLINE constexpr Sum& operator+=(bool loose_op) {
      has_loose_ops = has_loose_ops || loose_op;
      return *this;
    }
    FLOPWISE_INLINE constexpr Sum& operator+=(const Sum& other) {
      seconds += other.seconds;
      if (unknown.empty() && !other.unknown.empty()) unknown = other.unknown;
      return *this += other.has_loose_ops;
    }
    friend constexpr bool operator==(const Sum& a, const Sum& b) { return a.seconds == b.seconds; }
  };

  /// Sets the time of a block on an input of this shape, or on inputs of these.
  template <std::size_t Letters, std::size_t Numbers>
  constexpr BlockTimes& add(const BlockKey<Letters, Numbers>& key, const Shape<>& input, double seconds) {
    return add(key.name(), key.numbers, std::span(&input, 1), seconds);
  }

  /// Sets the time of a block on any input that has no time of its own.
  template <std::size_t Letters, std::size_t Numbers>
  constexpr BlockTimes& add(const BlockKey<Letters, Numbers>& key, double seconds) {
    return add(key.name(), key.numbers, {}, seconds);
  }

  /// The same for a key that is read from a file, or a block with several inputs. No shapes stand for any.
  constexpr BlockTimes& add(std::string_view name, std::span<const Dim> numbers, std::span<const Shape<>> inputs,
                            double seconds) {
    require_time(seconds);
    Words words = words_of(name, numbers);
    for (const Shape<>& input : inputs) append(words, input);
    if (const Row* row = find(words)) {
      if (row->seconds != seconds) detail::fail("the table already has another time for " + text_of(words));
      return *this;
    }
    rows_.push_back({{words.begin(), words.end()}, seconds});
    slots_.insert(hash_of(words), rows_.size());
    return *this;
  }

  /// Sets one time for all that is in no block, such as a fixed stem and head. Every model is charged it.
  constexpr BlockTimes& add_rest(double seconds) {
    require_time(seconds);
    rest_ = std::optional(seconds);
    return *this;
  }

  /// The rules of the measure, for `assess`. Not part of the interface.
  template <class T>
  FLOPWISE_INLINE constexpr bool term(const MeasuredOp<T>& op) const {
    return !op.is_view();
  }
  [[nodiscard, gnu::noinline]] constexpr Sum block(const MeasuredBlock& seen, const Sum& inside) const {
    Words words = words_of(seen.name, seen.numbers);
    const Row* for_any_input = find(words);
    for (const TensorSpec<>& input : seen.in) append(words, input.shape);
    const Row* row = find(words);
    if (row == nullptr) row = for_any_input;
    Sum sum;
    sum.seconds = row != nullptr ? row->seconds : inside.seconds;
    if (row == nullptr) sum.unknown = inside.has_loose_ops ? words : inside.unknown;
    return sum;
  }
  [[nodiscard]] constexpr double result(const Sum& sum) const {
    if (!sum.unknown.empty()) detail::fail("the table has no time for " + text_of(sum.unknown));
    if (sum.has_loose_ops && !rest_)
      detail::fail("some ops are in no keyed block, so the table has no time for them: key them, or call add_rest");
    return sum.seconds + rest_.value_or(0);
  }

 private:
  struct Row {
    std::vector<Dim> words;
    double seconds = 0;
  };

  static constexpr void require_time(double seconds) {
    if (!(seconds >= 0 && seconds < 1e300)) detail::fail("a block's time must be a number that is not negative");
  }

  template <class Part>
  static constexpr void append(Words& words, const Part& part) {
    words.push_back(std::end(part) - std::begin(part));
    for (const auto word : part) words.push_back(static_cast<Dim>(word));
  }

  static constexpr Words words_of(std::string_view name, std::span<const Dim> numbers) {
    Words words;
    append(words, name);
    append(words, numbers);
    return words;
  }

  static constexpr std::uint64_t hash_of(const Words& words) {
    std::uint64_t hash = 0;
    for (std::size_t i = 0; i < words.size(); ++i) hash += detail::hash_term(i, static_cast<std::uint64_t>(words[i]));
    return hash;
  }

  static std::string text_of(const Words& words) {
    const Dim* next = words.begin();
    const auto part = [&] {
      const std::span<const Dim> found(next + 1, static_cast<std::size_t>(*next));
      next += 1 + *next;
      return found;
    };
    std::string text;
    for (const Dim letter : part()) text += static_cast<char>(letter);
    text = "the block " + detail::key_text(text, part());
    for (const char* joint = " on "; next != words.end(); joint = " and ") text += joint + to_string(Shape<>(part()));
    return text;
  }

  [[nodiscard]] constexpr const Row* find(const Words& words) const {
    const std::size_t place =
        slots_.find(hash_of(words), [&](std::size_t row) { return std::ranges::equal(rows_[row - 1].words, words); })
            .value;
    return place == 0 ? nullptr : &rows_[place - 1];
  }

  std::vector<Row> rows_;
  detail::HashSlots<std::size_t> slots_;  // places in `rows_`, from 1
  std::optional<double> rest_;
};

}  // namespace flopwise
