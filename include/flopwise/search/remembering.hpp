// The recorder that looks blocks up. A block that is not in the table runs as usual, and is watched meanwhile.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "flopwise/model/counting.hpp"
#include "flopwise/model/measuring.hpp"
#include "flopwise/search/block_lives.hpp"
#include "flopwise/search/block_table.hpp"
#include "flopwise/search/keyed.hpp"

namespace flopwise::detail {

// Its address stands for the type. Blocks of different C++ types never share an entry, whatever their keys.
template <class... Types>
inline char block_type = 0;

template <class Outputs>
constexpr std::size_t count_of_outputs() {
  static_assert(TensorHandle<Outputs> || FixedSize<Outputs>,
                "a remembered block returns a tensor handle, or an array, pair or tuple of them");
  if constexpr (FixedSize<Outputs>)
    return std::tuple_size_v<Outputs>;
  else
    return 1;
}

template <std::size_t Index, class Outputs>
FLOPWISE_INLINE constexpr auto& output_at(Outputs& outputs) {
  if constexpr (TensorHandle<Outputs>)
    return outputs;
  else
    return get<Index>(outputs);
}

template <bool Throws, class... Ms>
class Remembering : public Measuring<Throws, true, Ms...> {
  using Base = Measuring<Throws, true, Ms...>;
  using Sums = typename Base::Sums;
  using Word = std::uint64_t;

 public:
  using Id = typename Base::Id;

  FLOPWISE_INLINE Remembering(BlockTable& table, typename Base::Storage& storage, const Measures<Ms...>& measures,
                              std::size_t inputs, std::optional<Fault>* kept)
      : Base(storage, measures, inputs, kept), table_(&table) {}

  template <class T, class In, class InIds, class Out, class OutIds>
  FLOPWISE_STAGE void record(const T& op, const In& in, const InIds& in_ids, const Out& out, OutIds& out_ids) {
    for_each_index(in_ids, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { watch(in_ids[i]); });
    Base::record(op, in, in_ids, out, out_ids);
  }

  FLOPWISE_INLINE void output(const Id& id) {
    if (!this->failed()) watch(id);
    Base::output(id);
  }

  // A shared layer has weights only at its first use, so no block with one inside or around it is remembered.
  FLOPWISE_INLINE auto enter_share(std::size_t id) {
    ++shares_entered_;
    return Base::enter_share(id);
  }
  FLOPWISE_INLINE void leave_share(std::size_t id, const typename Base::ShareToken& token) {
    ++shares_left_;
    Base::leave_share(id, token);
  }

  template <class Key, class Layer, class... Xs>
  FLOPWISE_INLINE auto block(const Key& key, const Layer& layer, const Xs&... xs) {
    using Outputs = decltype(call(layer, xs...));
    std::array<Id, sizeof...(Xs)> in{xs.id...};
    auto words = words_of(key, in, xs...);
    using Known = Block<decltype(words), sizeof...(Xs), count_of_outputs<Outputs>()>;
    const void* type = &block_type<Known, Key, Layer>;
    Word hash = 0;
    for_each_index(words, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { hash += hash_term(i, words[i]); });
    const auto* known =
        static_cast<const Known*>(table_->find(hash, [&](const KnownBlock* other) FLOPWISE_INLINE_LAMBDA {
          if (other->type != type) return false;
          Word differs = 0;
          for_each_index(words, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
            differs |= words[i] ^ static_cast<const Known*>(other)->words[i];
          });
          return differs == 0;
        }));
    // Inside a shared layer the tally has no room, so a block with any cost runs.
    if (known != nullptr && !table_->options.check && !this->failed() && this->add(known->cost, known->bound))
        [[likely]]
      return replay<Outputs>(*known, in);
    return work_out(known, detached(key), detached(layer), detached(xs)...);
  }

 private:
  // A tensor that a block returns. Its `id` is in the block's own numbers.
  struct Output {
    TensorSpec<> spec;
    Id id;
  };

  // What a lookup reads comes first.
  template <class Words, std::size_t Inputs, std::size_t Outputs>
  struct Block : KnownBlock {
    Words words{};
    WrappingSums cost;
    Word bound = 0;
    Sums sums{};
    std::uint32_t tensors = 0;
    std::array<bool, Inputs> reads{};
    std::optional<ChainLives> chain;
    std::array<Output, Outputs> outputs{};
    BlockLives lives;
  };

  FLOPWISE_INLINE void watch(const Id& id) {
    if (watching_) [[unlikely]]
      table_->note_read(id.number);
  }

  // All that a block's results may depend on: its key, the types around it, and its inputs.
  template <std::size_t Letters, std::size_t Numbers, std::size_t Inputs, class... Xs>
  FLOPWISE_INLINE auto words_of(const BlockKey<Letters, Numbers>& key, const std::array<Id, Inputs>& in,
                                const Xs&... xs) const {
    static_assert(Inputs <= 256, "a remembered block has at most 256 inputs");
    constexpr std::size_t name = (Letters + 7) / 8, each = max_rank + 1;
    std::array<Word, name + Numbers + 1 + Inputs * each> words{};
    unrolled<Letters>([&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
      words[i / 8] |= Word{static_cast<unsigned char>(key.letters[i])} << i % 8 * 8;
    });
    unrolled<Numbers>([&](std::size_t i)
                          FLOPWISE_INLINE_LAMBDA { words[name + i] = static_cast<Word>(key.numbers[i]); });
    const auto code = [](ElementType type) FLOPWISE_INLINE_LAMBDA { return static_cast<Word>(type); };
    const Precision& types = this->context.precision;
    words[name + Numbers] = code(types.weights) | code(types.activations) << 12 | code(types.state) << 24 |
                            code(types.biases) << 36 | Word{types.biases_given} << 48 |
                            Word{this->context.frozen} << 49;
    std::size_t input = 0;
    const auto add = [&](const TensorSpec<>& spec) FLOPWISE_INLINE_LAMBDA {
      const std::size_t at = name + Numbers + 1 + input * each;
      // The first inputs that are this same tensor, and that have its memory.
      Word twin = input, view = input;
      for (std::size_t other = input; other-- > 0;) {
        if (in[other].number == in[input].number) twin = other;
        if (in[other].memory == in[input].memory) view = other;
      }
      words[at] = code(spec.type) | Word{spec.explicit_type} << 12 | Word{in[input].memory == RunLives::none} << 13 |
                  Word{this->unread(in[input])} << 14 | static_cast<Word>(spec.rank()) << 16 | twin << 24 | view << 32;
      // The axes past the rank are there too, and always of size 1.
      unrolled<max_rank>([&](std::size_t axis) FLOPWISE_INLINE_LAMBDA {
        words[at + 1 + axis] = static_cast<Word>(spec.shape.begin()[axis]);
      });
      ++input;
    };
    (add(xs.spec), ...);
    return words;
  }

  template <std::size_t Inputs>
  FLOPWISE_INLINE static std::array<RunLives::Id, Inputs> memory_of(const std::array<Id, Inputs>& in) {
    std::array<RunLives::Id, Inputs> memory{};
    unrolled<Inputs>([&](std::size_t i) FLOPWISE_INLINE_LAMBDA { memory[i] = in[i].memory; });
    return memory;
  }

  // Does all that the block did but add its cost.
  template <class Outputs, class Known, std::size_t Inputs>
  FLOPWISE_INLINE Outputs replay(const Known& known, const std::array<Id, Inputs>& in) {
    constexpr std::size_t count = count_of_outputs<Outputs>();
    this->add_sums(known.sums);
    unrolled<Inputs>([&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
      if (!known.reads[i]) return;
      this->mark_read(in[i]);
      watch(in[i]);
    });
    std::array<RunLives::Id, count> memory{};
    if (known.chain) [[likely]] {
      memory[0] = known.chain->replay(this->lives(), in[0].memory);
    } else {
      const auto inputs = memory_of(in);
      const BlockIds ids{inputs, static_cast<RunLives::Id>(this->lives().size())};
      known.lives.replay(this->lives(), ids);
      unrolled<count>([&](std::size_t i)
                          FLOPWISE_INLINE_LAMBDA { memory[i] = ids.in_run(known.outputs[i].id.memory); });
    }
    const std::uint32_t shift = this->tensors() - std::uint32_t{Inputs};
    this->skip_tensors(known.tensors);
    const auto handle = [&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
      Handle<Remembering> made{this, known.outputs[i].spec, known.outputs[i].id};
      made.id.memory = memory[i];
      made.id.number += shift;
      if constexpr (Base::keeps_makers) made.id.maker.first_output += shift;
      unrolled<Inputs>([&](std::size_t input) FLOPWISE_INLINE_LAMBDA {
        if (known.outputs[i].id.number == input) made.id = in[input];
      });
      return made;
    };
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) FLOPWISE_INLINE_LAMBDA {
      return Outputs{handle(Index)...};
    }
    (std::make_index_sequence<count>{});
  }

  // Where a block began.
  struct Start {
    Cost cost;
    std::uint32_t tensors;
    RunLives::Id memory;
    std::size_t reads, shares_left;
  };

  // Runs a block, and remembers it or compares it with `known`.
  template <class Known, class Key, class Layer, class... Xs>
  [[gnu::noinline]] auto work_out(const Known* known, const Key& key, const Layer& layer, const Xs&... xs) {
    Sums sums;
    if (this->failed()) return run(sums, key, layer, xs...);
    if (!std::exchange(watching_, true)) table_->start_watching();
    ++table_->runs;
    const std::array<Id, sizeof...(Xs)> in{xs.id...};
    Known now;
    now.type = &block_type<Known, Key, Layer>;
    now.words = words_of(key, in, xs...);
    const Start start{this->total(), this->tensors(), static_cast<RunLives::Id>(this->lives().size()),
                      table_->reads().size(), shares_left_};
    auto outputs = run(now.sums, key, layer, xs...);
    if (start.shares_left != shares_entered_) return outputs;
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      now.outputs = {Output{output_at<Index>(outputs).spec, output_at<Index>(outputs).id}...};
    }
    (std::make_index_sequence<count_of_outputs<decltype(outputs)>()>{});
    conclude(now, known, start, in, key_text(key.name(), key.numbers));
    return outputs;
  }

  template <class Key, class Layer, class... Xs>
  [[gnu::noinline]] FLOPWISE_FLATTEN auto run(Sums& sums, const Key& key, const Layer& layer, const Xs&... xs) {
    return this->run_block(sums, key, layer, xs...);
  }

  template <class Known, std::size_t Inputs>
  [[gnu::noinline]] void conclude(Known& now, const Known* known, const Start& start, const std::array<Id, Inputs>& in,
                                  std::string key) {
    std::array<std::uint32_t, std::tuple_size_v<decltype(now.outputs)>> returned{};
    for (std::size_t i = 0; i < returned.size(); ++i) returned[i] = now.outputs[i].id.number;
    const bool whole = !this->failed() && describe(now, start, in);
    if (known != nullptr && table_->options.check) {
      const std::string differs = this->failed() ? "in that one of them breaks a rule"
                                  : whole        ? difference(*known, now)
                                                 : "in the tensors that they read";
      if (!differs.empty())
        fail("the key " + key + " leaves something out: two blocks with that key and the same input differ " + differs);
    }
    if (!whole || (known == nullptr && table_->size() >= table_->options.most_blocks)) return;
    table_->seal(start.tensors, this->tensors(), returned, std::move(key));
    if (known != nullptr) return;
    Word hash = 0;
    for (std::size_t i = 0; i < now.words.size(); ++i) hash += hash_term(i, now.words[i]);
    table_->insert(hash, std::make_unique<const Known>(now));
  }

  // Fills in the block that has just run. False if it cannot be remembered: it is too large for 64 bits, or it reads or
  // returns a tensor that is neither its input nor its own.
  template <class Known, std::size_t Inputs>
  bool describe(Known& now, const Start& start, const std::array<Id, Inputs>& in) const {
    bool sound = !this->lives().overflowed();
    BasicCost<Narrow> narrow;
    const Cost cost = this->total() - start.cost;
    Cost::for_each_field(
        [&](const char*, Narrow& to, const Count& from) {
          sound = sound && from < Narrow::limit;
          if (sound) to = from.to_int64();
          now.bound |= to.value();
        },
        narrow, cost);
    now.cost.add(narrow);
    now.tensors = this->tensors() - start.tensors;
    const auto number_in_block = [&](std::uint32_t tensor) {
      if (tensor >= start.tensors) return tensor - start.tensors + std::uint32_t{Inputs};
      const auto input = std::ranges::find(in, tensor, &Id::number);
      sound = sound && input != in.end();
      return input == in.end() ? 0 : static_cast<std::uint32_t>(input - in.begin());
    };
    for (const std::uint32_t tensor : table_->reads().subspan(start.reads))
      if (tensor < start.tensors) now.reads[number_in_block(tensor)] = true;
    const auto inputs = memory_of(in);
    const BlockIds ids{inputs, start.memory};
    for (Output& output : now.outputs) {
      if constexpr (Base::keeps_makers) {
        Maker& maker = output.id.maker;
        if (output.id.number < start.tensors)
          maker = {};
        else
          maker.first_output = number_in_block(maker.first_output);
      }
      output.id.number = number_in_block(output.id.number);
      output.id.memory = ids.in_block(output.id.memory);
    }
    if (!sound) return false;
    now.lives = BlockLives(this->lives(), ids, now.reads);
    if (Inputs == 1 && now.outputs.size() == 1) now.chain = now.lives.as_chain(now.outputs[0].id.memory);
    return true;
  }

  // How two blocks differ, or nothing.
  template <class Known>
  static std::string difference(const Known& first, const Known& second) {
    std::string text;
    const Cost one = first.cost.total(), other = second.cost.total();
    Cost::for_each_field(
        [&](const char* name, const Count& a, const Count& b) {
          if (text.empty() && a != b) text = "in " + (name + (": " + to_string(a) + " and " + to_string(b)));
        },
        one, other);
    if (!text.empty()) return text;
    for (std::size_t i = 0; i < first.outputs.size(); ++i) {
      const Output &a = first.outputs[i], &b = second.outputs[i];
      if (a.spec != b.spec || a.spec.explicit_type != b.spec.explicit_type || a.id != b.id) return "in their outputs";
    }
    if (first.lives != second.lives || first.reads != second.reads) return "in their use of memory";
    std::size_t place = 0;
    for_each_in_tuples(
        [&]<class Sum>(const Sum& a, const Sum& b) {
          ++place;
          if constexpr (std::equality_comparable<Sum>)
            if (text.empty() && a != b) text = "in measure " + std::to_string(place);
        },
        first.sums, second.sums);
    return text;
  }

  BlockTable* table_;
  bool watching_ = false;
  std::size_t shares_entered_ = 0, shares_left_ = 0;
};

}  // namespace flopwise::detail
