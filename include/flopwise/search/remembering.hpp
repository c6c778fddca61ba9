// The recorder that looks blocks up. A block that is not in the table runs as usual, and is watched meanwhile.
//
// Chains that follow each other are only listed, as a stretch, and are added to the run when anything else happens. A
// stretch that ends the model is added as one chain, since nothing can read the tensors inside it any more.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "flopwise/model/counting.hpp"
#include "flopwise/search/known_block.hpp"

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

template <bool Throws, class... Ms>
class Remembering : public Measuring<Throws, true, Ms...> {
  using Base = Measuring<Throws, true, Ms...>;
  using Sums = typename Base::Sums;
  using Totals = BlockTotals<Sums>;

 public:
  using Id = typename Base::Id;

  FLOPWISE_INLINE Remembering(BlockTable& table, typename Base::Storage& storage, const Measures<Ms...>& measures,
                              std::size_t inputs, std::optional<Fault>* kept)
      : Base(storage, measures, inputs, kept), table_(&table), lists_chains_(!table.options.check) {}

  template <class T, class In, class InIds, class Out, class OutIds>
  FLOPWISE_STAGE void record(const T& op, const In& in, const InIds& in_ids, const Out& out, OutIds& out_ids) {
    end_stretch();
    auto ids = list_like(in_ids, Id{});
    for_each_index(in_ids, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { ids[i] = read(in_ids[i]); });
    Base::record(op, in, ids, out, out_ids);
  }

  FLOPWISE_INLINE void output(const Id& id) {
    if (this->failed()) return;
    if (id.number == tip_.number) {
      returns_tip_ = true;
      return;
    }
    end_stretch();
    Base::output(read(id));
  }

  FLOPWISE_INLINE void close() {
    if (!returns_tip_) return end_stretch();
    WrappingSums cost;
    Sums sums{};
    Dim most = 0;  // Each chain frees its input.
    for (const Totals* totals : stretch_) {
      cost.add(totals->cost);
      for_each_in_tuples([](auto& sum, const auto& term) FLOPWISE_INLINE_LAMBDA { sum += term; }, sums, totals->sums);
      most = maximum(most, totals->chain.beside_output + totals->chain.output);
    }
    this->add_reserved(cost);
    this->add_sums(sums);
    const Totals& last = *stretch_[stretch_.size() - 1];
    const ChainLives whole{.beside_output = most - last.chain.output, .output = last.chain.output};
    Base::output({chains_.replay(whole, this->lives(), stretch_input_), this->new_tensor(last.chain_maker)});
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
    require_single_handles<Xs...>();
    if constexpr (sizeof...(Xs) == 1 && TensorHandle<decltype(call(layer, xs...))>) {
      if (lists_chains_) [[likely]] {
        using KnownType = KnownFor<Key, Layer, Xs...>;
        const auto& slot = find<KnownType, Layer>(full_key(key, xs...));
        const auto* known = static_cast<const KnownType*>(slot.value);
        const SpecNumber chain_spec = slot.note;
        if (chain_spec != no_spec && this->reserve(known->totals.bound)) [[likely]]
          return list_chain(known->totals, chain_spec, xs.id...);
      }
      auto y = other_block(detached(key), detached(layer), detached(xs)...);
      return handle(y.spec, y.id);
    } else {
      return other_block(detached(key), detached(layer), detached(xs)...);
    }
  }

  FLOPWISE_INLINE Dim peak() {
    const std::optional<Dim> most = chains_.peak(this->lives());
    if (!most) too_much_memory(this->kept());
    return most.value_or(0);
  }

 private:
  template <class Key, class Layer, class... Xs>
  using KnownFor =
      KnownBlock<FullKey<Key::letter_count, Key::number_count, sizeof...(Xs)>, Sums, sizeof...(Xs),
                 count_of_outputs<decltype(call(std::declval<const Layer&>(), std::declval<const Xs&>()...))>()>;

  static constexpr Id no_tip{RunLives::none, ~std::uint32_t{0}};

  // Where a block began.
  struct Start {
    Cost cost;
    std::uint32_t tensors;
    RunLives::Id memory;
    std::size_t reads;
  };

  FLOPWISE_INLINE Id read(const Id& id) {
    if (watching_) [[unlikely]]
      return {id.memory, table_->note_read(table_->tensor_of(id.number))};
    return id;
  }

  Handle<Remembering> as_lent(Handle<Remembering> x) {
    if (watching_) x.id.number = table_->loans.lend(x.id.number);
    return x;
  }
  Handle<Remembering> as_made(Handle<Remembering> x) {
    if (watching_) x.id.number = table_->tensor_of(x.id.number);
    return x;
  }

  // Field by field: Clang copies a whole spec in stores that overlap, and the next read of it stalls.
  FLOPWISE_INLINE Handle<Remembering> handle(const TensorSpec<>& spec, Id id) {
    return {this, spec.with(spec.shape), id};
  }

  // Most blocks read what the block before them gave, whose spec has a number already.
  [[nodiscard]] FLOPWISE_INLINE BlockInput as_input(const Handle<Remembering>& x) const {
    if (x.id.number == tip_.number) [[likely]]
      return {tip_spec_};
    return {this->failed() ? no_spec : table_->number_of(detached(x.spec)), x.id.memory == RunLives::none,
            this->unread(x.id)};
  }

  template <std::size_t Letters, std::size_t Numbers, class... Xs>
  FLOPWISE_INLINE auto full_key(const BlockKey<Letters, Numbers>& key, const Xs&... xs) const {
    FullKey<Letters, Numbers, sizeof...(Xs)> full(key, this->context);
    std::array<Id, sizeof...(Xs)> in{xs.id...};
    [&]<std::size_t... Index>(std::index_sequence<Index...>) FLOPWISE_INLINE_LAMBDA {
      (full.set_input(Index, as_input(xs), in), ...);
    }
    (std::index_sequence_for<Xs...>{});
    return full;
  }

  template <class KnownType, class Layer, class Key>
  [[nodiscard]] FLOPWISE_INLINE const auto& find(Key full) const {
    return table_->find(full.hash(), [&](const AnyKnownBlock* other) FLOPWISE_INLINE_LAMBDA {
      return other->type == &block_type<KnownType, Layer> && static_cast<const KnownType*>(other)->key == full;
    });
  }

  template <std::size_t Inputs>
  static std::array<RunLives::Id, Inputs> memory_of(const std::array<Id, Inputs>& in) {
    std::array<RunLives::Id, Inputs> memory{};
    for (std::size_t i = 0; i < Inputs; ++i) memory[i] = in[i].memory;
    return memory;
  }

  // Adds a block's cost and sums. False if it must run instead. So it must inside a shared layer, where the tally has
  // no room.
  bool take_cost(const Totals& totals) {
    if (table_->options.check || this->failed() || !this->reserve(totals.bound)) return false;
    this->add_reserved(totals.cost);
    this->add_sums(totals.sums);
    return true;
  }

  // A chain makes one tensor, so the id that it will have is known.
  FLOPWISE_INLINE Handle<Remembering> list_chain(const Totals& totals, SpecNumber spec, Id input) {
    if (input.number != tip_.number) [[unlikely]]
      input = start_stretch(input);
    stretch_.push_back(&totals);
    // Reading this back from `tip_` would make each look-up wait for the whole of the one before.
    Id output{input.memory + 1, input.number + 1};
    tip_ = output;
    tip_spec_ = spec;
    return handle(table_->spec(spec), output);
  }

  // Returns the id before that of the stretch's first output.
  [[gnu::noinline]] Id start_stretch(Id input) {
    end_stretch();
    this->mark_read(input);
    stretch_input_ = input.memory;
    return {static_cast<RunLives::Id>(this->lives().size() - 1), this->tensors() - 1};
  }

  FLOPWISE_INLINE void end_stretch() {
    if (!stretch_.empty()) add_stretch();
  }

  [[gnu::noinline]] FLOPWISE_FLATTEN void add_stretch() {
    RunLives::Id input = stretch_input_;
    for (const Totals* totals : stretch_) {
      this->add_reserved(totals->cost);
      this->add_sums(totals->sums);
      this->new_tensor(totals->chain_maker);
      input = chains_.replay(totals->chain, this->lives(), input);
    }
    if (std::exchange(returns_tip_, false)) Base::output(tip_);
    stretch_.clear();
    tip_ = no_tip;
  }

  template <class Outputs, class KnownType, std::size_t Inputs>
  Outputs replay(const KnownType& known, const std::array<Id, Inputs>& in) {
    for (std::size_t i = 0; i < Inputs; ++i) {
      if (!known.reads[i]) continue;
      this->mark_read(in[i]);
      if (watching_) table_->note_read(in[i].number);
    }
    const auto inputs = memory_of(in);
    const BlockIds ids{inputs, static_cast<RunLives::Id>(this->lives().size())};
    known.lives.replay(this->lives(), ids);
    const std::uint32_t shift = this->tensors() - std::uint32_t{Inputs};
    for (const Maker& maker : known.makers) this->new_tensor(maker);
    auto returned = known.ids;
    for (Id& id : returned) id = id.number < Inputs ? in[id.number] : Id{ids.in_run(id.memory), id.number + shift};
    return handles<Outputs>(known.specs, returned);
  }

  template <class Outputs, std::size_t Size>
  Outputs handles(const std::array<TensorSpec<>, Size>& specs, const std::array<Id, Size>& ids) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return Outputs{as_lent({this, specs[Index], ids[Index]})...};
    }
    (std::make_index_sequence<Size>{});
  }

  template <class Key, class Layer, class... Xs>
  [[gnu::noinline]] auto other_block(const Key& key, const Layer& layer, const Xs&... xs) {
    end_stretch();
    return replay_or_work_out(key, layer, as_made(xs)...);
  }

  template <class Key, class Layer, class... Xs>
  auto replay_or_work_out(const Key& key, const Layer& layer, const Xs&... xs) {
    using Outputs = decltype(call(layer, xs...));
    using KnownType = KnownFor<Key, Layer, Xs...>;
    const std::array<Id, sizeof...(Xs)> in{xs.id...};
    const auto full = full_key(key, xs...);
    const auto* known = static_cast<const KnownType*>(find<KnownType, Layer>(full).value);
    if (known != nullptr && take_cost(known->totals)) return replay<Outputs>(*known, in);
    KnownType now;
    if (this->failed()) return run(now.totals.sums, key, layer, xs...);
    lists_chains_ = false;
    if (!std::exchange(watching_, true)) table_->start_watching();
    ++table_->runs;
    now.type = &block_type<KnownType, Layer>;
    now.key = full;
    const Start start{this->total(), this->tensors(), static_cast<RunLives::Id>(this->lives().size()),
                      table_->reads().size()};
    const std::size_t shares_before = shares_left_;
    Loans::Block running(table_->loans, start.tensors);
    Outputs outputs = run(now.totals.sums, key, layer, as_lent(xs)...);
    if (shares_entered_ != shares_before) return outputs;
    std::size_t next = 0;
    for_each_output(outputs, [&](const Handle<Remembering>& y) {
      now.specs[next] = y.spec;
      now.ids[next++] = as_made(y).id;
    });
    const auto specs = now.specs;
    const auto returned = now.ids;
    conclude(now, known, start, in, running, key_text(key.name(), key.numbers));
    return handles<Outputs>(specs, returned);
  }

  template <class Key, class Layer, class... Xs>
  [[gnu::noinline]] FLOPWISE_FLATTEN auto run(Sums& sums, const Key& key, const Layer& layer, const Xs&... xs) {
    return this->run_block(sums, key, layer, xs...);
  }

  // Remembers the block that has just run, or holds it against the one that is known.
  template <class KnownType, std::size_t Inputs>
  void conclude(KnownType& now, const KnownType* known, const Start& start, const std::array<Id, Inputs>& in,
                const Loans::Block& running, std::string key) {
    const bool whole = !this->failed() && !running.captures() && describe(now, start, in);
    if (known != nullptr && table_->options.check) {
      const std::string differs = this->failed() ? "in that one of them breaks a rule"
                                  : whole        ? known->difference(now)
                                                 : "in the tensors that they read";
      if (!differs.empty()) {
        // A fault that is kept would be returned in place of this error.
        if (this->kept() != nullptr) this->kept()->reset();
        fail("the key " + key + " leaves something out: two blocks with that key and the same input differ " + differs);
      }
    }
    if (!whole || (known == nullptr && table_->size() >= table_->options.most_blocks)) return;
    running.seal(this->tensors(), std::move(key));
    const std::uint64_t hash = now.key.hash();
    const SpecNumber chain_spec = now.totals.chain_spec;
    if (known == nullptr) table_->insert(hash, std::make_unique<const KnownType>(std::move(now)), chain_spec);
  }

  // Fills in the block that has just run. False if it cannot be remembered, as when it is too large for 64 bits.
  template <class KnownType, std::size_t Inputs>
  bool describe(KnownType& now, const Start& start, const std::array<Id, Inputs>& in) const {
    bool sound = !this->lives().overflowed() && now.key.is_whole();
    BasicCost<Narrow> narrow;
    const Cost cost = this->total() - start.cost;
    Cost::for_each_field(
        [&](const char*, Narrow& to, const Count& from) {
          sound = sound && from < Narrow::limit;
          if (sound) to = from.to_int64();
          now.totals.bound |= to.value();
        },
        narrow, cost);
    now.totals.cost.add(narrow);
    const auto number_in_block = [&](std::uint32_t tensor) {
      if (tensor >= start.tensors) return tensor - start.tensors + std::uint32_t{Inputs};
      const auto input = std::ranges::find(in, tensor, &Id::number);
      sound = sound && input != in.end();
      return input == in.end() ? 0 : static_cast<std::uint32_t>(input - in.begin());
    };
    for (const std::uint32_t tensor : table_->reads().subspan(start.reads))
      if (tensor < start.tensors) now.reads[number_in_block(tensor)] = true;
    for (std::uint32_t tensor = start.tensors; tensor < this->tensors(); ++tensor)
      now.makers.push_back(this->maker_of(tensor));
    now.totals.chain_maker = this->maker_of(now.ids[0].number);
    now.totals.chain_maker.earlier_outputs = 0;
    const auto inputs = memory_of(in);
    const BlockIds ids{inputs, start.memory};
    for (Id& id : now.ids) id = {ids.in_block(id.memory), number_in_block(id.number)};
    if (!sound) return false;
    now.lives = BlockLives(this->lives(), ids, now.reads);
    if (Inputs != 1 || now.ids.size() != 1) return true;
    if (const std::optional<ChainLives> chain = now.lives.as_chain(now.ids[0].memory)) {
      now.totals.chain = *chain;
      now.totals.chain_spec = table_->number_of(now.specs[0]);
    }
    return true;
  }

  BlockTable* table_;
  bool lists_chains_;
  bool watching_ = false;  // from the first block that has to run
  std::size_t shares_entered_ = 0, shares_left_ = 0;
  SmallVector<const Totals*, 256> stretch_;
  RunLives::Id stretch_input_ = RunLives::none;
  Id tip_ = no_tip;  // the output of the stretch
  SpecNumber tip_spec_ = no_spec;
  bool returns_tip_ = false;
  ChainMoments chains_;
};

}  // namespace flopwise::detail
