// The recorder that sums costs, follows memory and shows each op to measures, all in one pass.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "flopwise/model/measures.hpp"
#include "flopwise/model/peak_memory.hpp"
#include "flopwise/model/tally.hpp"

namespace flopwise::detail {

struct MeasuredId {
  RunLives::Id memory = RunLives::none;
  std::uint32_t number = 0;  // Tensors, views too, are numbered as they are made, from the model's inputs on.

  friend constexpr bool operator==(const MeasuredId&, const MeasuredId&) = default;
};

// The op that made a tensor. Only at the end of a run is it known which ops wrote the model's outputs, and so had more
// compulsory work than they were charged. It has no initial values, so that the room for many is not filled first.
struct Maker {
  double flops, bytes;
  Dim elements;  // of this tensor; none for a view, or an input of the model
  ElementType type, arithmetic;
  std::uint32_t earlier_outputs;  // of the same op

  friend constexpr bool operator==(const Maker&, const Maker&) = default;
};

// The makers of a run's tensors, by their numbers. It keeps no length: the recorder has that in a register.
class Makers {
 public:
  // Written out so that the room is not zeroed first.
  constexpr Makers() {}  // NOLINT(modernize-use-equals-default)

  // Tensors come in the order of their numbers.
  FLOPWISE_INLINE constexpr void add(std::uint32_t tensor, const Maker& maker) {
    if (tensor < local_.size()) [[likely]]
      local_[tensor] = maker;
    else
      add_to_heap(detached(maker));
  }
  constexpr const Maker& operator[](std::uint32_t tensor) const {
    return tensor < local_.size() ? local_[tensor] : heap_[tensor - local_.size()];
  }

 private:
  FLOPWISE_COLD constexpr void add_to_heap(const Maker& maker) { heap_.push_back(maker); }

  std::array<Maker, 768> local_;
  std::vector<Maker> heap_;
};

// The most inputs of a model whose first reader is known.
inline constexpr std::size_t most_measured_inputs = 64;

// Without `Memory`, an id's `memory` only tells activations from stored tensors.
template <bool Throws, bool Memory, class... Ms>
class Measuring : public Tally<Throws> {
 public:
  static constexpr bool keeps_makers = (SeesCompulsoryWork<Ms> || ...);
  using Id = MeasuredId;
  using Sums = std::tuple<SumOf<Ms>...>;

  // What a run keeps outside the recorder, which can then stay in registers.
  struct Storage {
    ExactSlot exact;
    std::conditional_t<Memory, RunLives, NoId> lives;
    std::conditional_t<keeps_makers, Makers, NoId> makers;
    std::conditional_t<keeps_makers, SmallVector<std::uint32_t, 16>, NoId> outputs;
  };

  FLOPWISE_INLINE constexpr Measuring(Storage& storage, const Measures<Ms...>& measures, std::size_t inputs,
                                      std::optional<Fault>* kept)
      : Tally<Throws>(storage.exact, kept),
        storage_(&storage),
        measures_(&measures.list),
        in_place_(measures.memory.in_place),
        inputs_(inputs) {}

  // Copies of a block differ in memory, so each must run.
  void repeat_since() = delete;

  FLOPWISE_INLINE constexpr Id input(const TensorSpec<>& spec) {
    Id id{0, new_tensor({})};
    unread_inputs_ |= std::uint64_t{1} << id.number;
    if constexpr (Memory) id.memory = allocate(storage_->lives, spec, inputs_ - tensors_);
    return id;
  }

  FLOPWISE_INLINE constexpr void output(const Id& id) {
    if (this->failed()) return;
    if constexpr (Memory) storage_->lives.keep(id.memory);
    if constexpr (keeps_makers) storage_->outputs.push_back(id.number);
  }

  template <class T, class In, class InIds, class Out, class OutIds>
  FLOPWISE_STAGE constexpr void record(const T& op, const In& in, const InIds& in_ids, const Out& out,
                                       OutIds& out_ids) {
    auto spares = spared_inputs(in_ids);
    BasicCost<Narrow> narrow = narrow_cost<false>(op, in, out, this->context);
    Narrow spared = spared_bytes<Narrow>(in, spares, out);
    CompulsoryWork work;
    if (this->add(narrow, spared.bound())) [[likely]] {
      work = show(*measures_, sums_, op, in, out, narrow, spared, this->context.precision);
    } else {
      Recounted again = recount_and_show(this->exact(), *measures_, detached(op), detached(in), detached(spares),
                                         detached(out), detached(this->context), this->kept());
      if (!again.sound) this->stop();
      add_sums(again.sums);
      work = again.work;
    }
    auto memory = place<T>(in_ids, out);
    for_each_index(out, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
      out_ids[i] = {memory[i], new_tensor({work.flops, work.bytes, aliases<T> ? 0 : out[i].elements(), out[i].type,
                                           work.type, static_cast<std::uint32_t>(i)})};
    });
  }

  // Runs a block that `keyed` marks.
  template <class Key, class Layer, class... Xs>
  FLOPWISE_INLINE constexpr auto block(const Key& key, const Layer& layer, const Xs&... xs) {
    if constexpr ((SeesBlocks<Ms> || ...)) {
      Sums inside;
      return run_block(inside, key, layer, xs...);
    } else {
      return call(layer, xs...);
    }
  }

  // Follows the last output.
  static constexpr void close() {}

  // The peak of a run that is over.
  FLOPWISE_INLINE constexpr Dim peak() { return peak_of(storage_->lives, this->kept()); }

  // The sums of a run that is over.
  FLOPWISE_INLINE constexpr const Sums& finish() {
    if constexpr (keeps_makers)
      for_each_in_tuples(
          [&]<class M>(const M& measure, auto& sum) FLOPWISE_INLINE_LAMBDA {
            if constexpr (SeesCompulsoryWork<M>)
              if (measure.charges_compulsory()) sum += charge_for_outputs(measure, *storage_);
          },
          *measures_, sums_);
    return sums_;
  }

 protected:
  // Runs a block, and leaves in `inside` what it added to the sums.
  template <class Key, class Layer, class... Xs>
  FLOPWISE_INLINE constexpr auto run_block(Sums& inside, const Key& key, const Layer& layer, const Xs&... xs) {
    Sums before = std::exchange(sums_, Sums{});
    auto outputs = call(layer, xs...);
    inside = std::exchange(sums_, before);
    const std::array<TensorSpec<>, sizeof...(Xs)> in{xs.spec...};
    if (!this->failed())
      for_each_in_tuples(
          [&]<class M>(const M& measure, auto& sum) FLOPWISE_INLINE_LAMBDA {
            if constexpr (SeesBlocks<M>) sum = measure.block(MeasuredBlock{key.name(), key.numbers, in}, sum);
          },
          *measures_, inside);
    add_sums(inside);
    return outputs;
  }

  FLOPWISE_INLINE constexpr void add_sums(const Sums& terms) {
    for_each_in_tuples([](auto& sum, const auto& term) FLOPWISE_INLINE_LAMBDA { sum += term; }, sums_, terms);
  }

  // Whether this is an input of the model that nothing has read yet.
  [[nodiscard]] FLOPWISE_INLINE constexpr bool unread(const Id& id) const {
    return keeps_makers && unread_inputs_ != 0 && id.number < most_measured_inputs &&
           (unread_inputs_ >> id.number & 1U) != 0;
  }
  FLOPWISE_INLINE constexpr void mark_read(const Id& id) {
    if (unread(id)) unread_inputs_ ^= std::uint64_t{1} << id.number;
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr RunLives& lives() const { return storage_->lives; }
  [[nodiscard]] FLOPWISE_INLINE constexpr std::uint32_t tensors() const { return tensors_; }
  [[nodiscard]] constexpr Maker maker_of([[maybe_unused]] std::uint32_t tensor) const {
    if constexpr (keeps_makers)
      if (charges(*measures_)) return storage_->makers[tensor];
    return {};
  }

  // Returns its number.
  FLOPWISE_INLINE constexpr std::uint32_t new_tensor(const Maker& maker) {
    if constexpr (keeps_makers)
      if (charges(*measures_)) storage_->makers.add(tensors_, maker);
    return tensors_++;
  }

 private:
  using List = std::tuple<Ms...>;

  struct Recounted {
    bool sound = false;
    Sums sums{};
    CompulsoryWork work{};
  };

  // Whether any measure needs the compulsory work, and so the makers.
  FLOPWISE_INLINE static constexpr bool charges(const List& measures) {
    bool any = false;
    for_each_in_tuples(
        [&]<class M>(const M& measure) FLOPWISE_INLINE_LAMBDA {
          if constexpr (SeesCompulsoryWork<M>) any = any || measure.charges_compulsory();
        },
        measures);
    return any;
  }

  // Returns where the op's outputs lie.
  template <class T, class InIds, class Out>
  FLOPWISE_INLINE constexpr auto place(const InIds& in_ids, const Out& out) {
    auto read = list_like(in_ids, RunLives::none);
    auto written = list_like(out, RunLives::Id{0});
    for_each_index(in_ids, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { read[i] = in_ids[i].memory; });
    if constexpr (Memory)
      record_lives<T>(storage_->lives, in_place_, read, out, written);
    else if constexpr (aliases<T>)
      written = list_like(out, read.empty() ? RunLives::none : read[0]);
    return written;
  }

  // Which inputs an engine may keep in a cache: the activations, but for the first reading of a model's input.
  template <class InIds>
  FLOPWISE_INLINE constexpr auto spared_inputs(const InIds& in_ids) {
    auto spares = list_like(in_ids, char{0});
    if constexpr (keeps_makers)
      for_each_index(in_ids, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
        spares[i] = in_ids[i].memory != RunLives::none && !unread(in_ids[i]);
        mark_read(in_ids[i]);
      });
    return spares;
  }

  template <class N, class In, class Spares, class Out>
  FLOPWISE_INLINE static constexpr N spared_bytes(const In& in, const Spares& spares, const Out& out) {
    N bytes{};
    if constexpr (keeps_makers) {
      for_each_index(
          out, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { bytes += bytes_of(N(out[i].elements()), out[i].type); });
      for_each_index(in, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
        N read = bytes_of(N(in[i].elements()), in[i].type);
        bytes += spares[i] ? read : N{};
      });
    }
    return bytes;
  }

  // A count that is known to fit in 63 bits converts without a branch.
  FLOPWISE_INLINE static constexpr double real(const Narrow& count) {
    return static_cast<double>(static_cast<Dim>(count.value()));
  }
  static constexpr double real(const Count& count) { return count.to_double(); }
  FLOPWISE_INLINE static constexpr Count whole(const Narrow& count) { return count.value() & ~std::uint64_t{0} >> 1; }
  static constexpr Count whole(const Count& count) { return count; }

  // Adds an op's terms to the sums. N is Narrow or Count.
  template <class T, class In, class Out, class N>
  FLOPWISE_INLINE static constexpr CompulsoryWork show(const List& measures, Sums& sums, const T& op, const In& in,
                                                       const Out& out, const BasicCost<N>& cost, const N& spared,
                                                       const Precision& precision) {
    // A shared layer's later uses have no weights in their cost, but multiply by them all the same.
    auto own = weight_totals<Narrow>(op, Specs<Dim>(in), precision, false);
    const bool has_weights = !macs_without_weights<T> && (own.params.value() | own.buffers.value()) != 0;
    MeasuredOp<T> seen{op, in, out, {}, operand_types(in, precision, has_weights, own.state_bytes.value() != 0)};
    Cost::for_each_field([](const char*, Count& to, const N& from) FLOPWISE_INLINE_LAMBDA { to = whole(from); },
                         seen.cost, cost);
    CompulsoryWork work;
    if (!aliases<T> && charges(measures))
      work = {real(cost.flops()), real(cost.bytes_read + cost.bytes_written - spared), seen.types.arithmetic()};
    for_each_in_tuples(
        [&]<class M>(const M& measure, auto& sum) FLOPWISE_INLINE_LAMBDA {
          add_term(sum, measure, seen);
          if constexpr (SeesCompulsoryWork<M> && !aliases<T>)
            if (measure.charges_compulsory()) sum += measure.compulsory(work);
        },
        measures, sums);
    return work;
  }

  template <class T, class Spares>
  FLOPWISE_COLD static constexpr Recounted recount_and_show(ExactSlot& exact, const List& measures, const T& op,
                                                            Specs<Dim> in, const Spares& spares, Specs<Dim> out,
                                                            const Context& now, std::optional<Fault>* kept) {
    Cost cost;
    Recounted again{recount<false>(exact, op, in, now, kept, &cost)};
    if (again.sound)
      again.work = show(measures, again.sums, op, in, out, cost, spared_bytes<Count>(in, spares, out), now.precision);
    return again;
  }

  // What the ops that wrote the model's outputs take beyond what they were charged. An output counts once, however
  // often it is returned.
  template <class M>
  static constexpr double charge_for_outputs(const M& measure, Storage& storage) {
    auto& outputs = storage.outputs;
    if (outputs.size() > 1) sort_outputs(outputs);
    double more = 0;
    CompulsoryWork work;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Maker& maker = storage.makers[outputs[i]];
      if (i > 0 && outputs[i - 1] == outputs[i]) continue;
      if (i == 0 || outputs[i - 1] < outputs[i] - maker.earlier_outputs)
        work = {maker.flops, maker.bytes, maker.arithmetic};
      const double before = measure.compulsory(work);
      work.bytes += bytes_of(Count(maker.elements), maker.type).to_double();
      more += measure.compulsory(work) - before;
    }
    return more;
  }

  [[gnu::noinline]] static constexpr void sort_outputs(SmallVector<std::uint32_t, 16>& outputs) {
    std::sort(outputs.begin(), outputs.end());
  }

  Storage* storage_;
  const List* measures_;
  Sums sums_{};
  bool in_place_;
  std::size_t inputs_;
  std::uint32_t tensors_ = 0;
  std::uint64_t unread_inputs_ = 0;
};

}  // namespace flopwise::detail
