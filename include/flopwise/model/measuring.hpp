// The recorder that sums costs, follows memory and shows each op to measures, all in one pass.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <tuple>

#include "flopwise/model/measures.hpp"
#include "flopwise/model/peak_memory.hpp"
#include "flopwise/model/tally.hpp"

namespace flopwise::detail {

// The op that made a tensor. Only at the end of a run is it known which ops wrote the model's outputs, and so had more
// compulsory work than they were charged.
struct Maker {
  CompulsoryWork work;
  std::uint32_t first_output = 0;  // tells ops apart
  double output_bytes = 0;         // of this tensor; zero for an input of the model

  friend constexpr bool operator==(const Maker&, const Maker&) = default;
};

template <bool KeepsMaker>
struct MeasuredId {
  RunLives::Id memory = RunLives::none;
  std::uint32_t number = 0;  // Tensors, views too, are numbered as they are made, from the model's inputs on.
  [[no_unique_address]] std::conditional_t<KeepsMaker, Maker, NoId> maker{};

  friend constexpr bool operator==(const MeasuredId&, const MeasuredId&) = default;
};

// The most inputs of a model whose first reader is known.
inline constexpr std::size_t most_measured_inputs = 64;

// Without `Memory`, an id's `memory` only tells activations from stored tensors.
template <bool Throws, bool Memory, class... Ms>
class Measuring : public Tally<Throws> {
 public:
  static constexpr bool keeps_makers = (SeesCompulsoryWork<Ms> || ...);
  using Id = MeasuredId<keeps_makers>;
  using Sums = std::tuple<SumOf<Ms>...>;

  // What a run keeps outside the recorder, which can then stay in registers.
  struct Storage {
    ExactSlot exact;
    std::conditional_t<Memory, RunLives, NoId> lives;
    std::conditional_t<keeps_makers, SmallVector<Id, 16>, NoId> outputs;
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
    Id id{0, tensors_++};
    unread_inputs_ |= std::uint64_t{1} << id.number;
    if constexpr (Memory) id.memory = allocate(storage_->lives, spec, inputs_ - tensors_);
    return id;
  }

  FLOPWISE_INLINE constexpr void output(const Id& id) {
    if (this->failed()) return;
    if constexpr (Memory) storage_->lives.keep(id.memory);
    if constexpr (keeps_makers) storage_->outputs.push_back(id);
  }

  template <class T, class In, class InIds, class Out, class OutIds>
  FLOPWISE_STAGE constexpr void record(const T& op, const In& in, const InIds& in_ids, const Out& out,
                                       OutIds& out_ids) {
    place<T>(in_ids, out, out_ids);
    const double spared = spared_bytes(in, in_ids, out);
    BasicCost<Narrow> narrow = narrow_cost<false>(op, in, out, this->context);
    CompulsoryWork work;
    if (this->add(narrow)) [[likely]] {
      work = show(*measures_, sums_, op, in, out, narrow, spared, this->context.precision);
    } else {
      Recounted again = recount_and_show(this->exact(), *measures_, detached(op), detached(in), detached(out), spared,
                                         detached(this->context), this->kept());
      if (!again.sound) this->stop();
      add_sums(again.sums);
      work = again.work;
    }
    if constexpr (keeps_makers)
      for_each_index(out, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
        out_ids[i].maker = {work, out_ids[0].number, aliases<T> ? 0 : bytes_in(out[i])};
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

  // The sums of a run that is over.
  FLOPWISE_INLINE constexpr const Sums& finish() {
    if constexpr (keeps_makers)
      for_each_in_tuples(
          [&]<class M>(const M& measure, auto& sum) FLOPWISE_INLINE_LAMBDA {
            if constexpr (SeesCompulsoryWork<M>) sum += charge_for_outputs(measure, storage_->outputs);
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
    return keeps_makers && id.number < most_measured_inputs && (unread_inputs_ >> id.number & 1U) != 0;
  }
  FLOPWISE_INLINE constexpr void mark_read(const Id& id) {
    if (unread(id)) unread_inputs_ ^= std::uint64_t{1} << id.number;
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr RunLives& lives() const { return storage_->lives; }
  [[nodiscard]] FLOPWISE_INLINE constexpr std::uint32_t tensors() const { return tensors_; }
  FLOPWISE_INLINE constexpr void skip_tensors(std::uint32_t count) { tensors_ += count; }

 private:
  using List = std::tuple<Ms...>;

  struct Recounted {
    bool sound = false;
    Sums sums{};
    CompulsoryWork work{};
  };

  FLOPWISE_INLINE static constexpr double bytes_in(const TensorSpec<>& spec) {
    const Dim elements = spec.elements();
    const int bits = bit_size(spec.type);
    return bits < 8 ? static_cast<double>(elements - elements / 2) : static_cast<double>(elements) * (bits >> 3);
  }

  template <class T, class InIds, class Out, class OutIds>
  FLOPWISE_INLINE constexpr void place(const InIds& in_ids, const Out& out, OutIds& out_ids) {
    auto read = list_like(in_ids, RunLives::none);
    auto written = list_like(out, RunLives::Id{0});
    for_each_index(in_ids, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { read[i] = in_ids[i].memory; });
    if constexpr (Memory)
      record_lives<T>(storage_->lives, in_place_, read, out, written);
    else if constexpr (aliases<T>)
      written = list_like(out, read.empty() ? RunLives::none : read[0]);
    for_each_index(out, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { out_ids[i] = {written[i], tensors_++}; });
  }

  // The bytes of the activations that an op reads and writes, but for the first reading of a model's input.
  template <class In, class InIds, class Out>
  FLOPWISE_INLINE constexpr double spared_bytes(const In& in, const InIds& in_ids, const Out& out) {
    double bytes = 0;
    if constexpr (keeps_makers) {
      for_each_index(out, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { bytes += bytes_in(out[i]); });
      for_each_index(in, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
        if (unread(in_ids[i])) [[unlikely]]
          mark_read(in_ids[i]);
        else if (in_ids[i].memory != RunLives::none)
          bytes += bytes_in(in[i]);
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
                                                       const Out& out, const BasicCost<N>& cost, double spared,
                                                       const Precision& precision) {
    // A shared layer's later uses have no weights in their cost, but multiply by them all the same.
    auto own = weight_totals<Narrow>(op, Specs<Dim>(in), precision, false);
    const bool has_weights = !macs_without_weights<T> && (own.params.value() | own.buffers.value()) != 0;
    MeasuredOp<T> seen{op, in, out, {}, operand_types(in, precision, has_weights, own.state_bytes.value() != 0)};
    Cost::for_each_field([](const char*, Count& to, const N& from) FLOPWISE_INLINE_LAMBDA { to = whole(from); },
                         seen.cost, cost);
    CompulsoryWork work;
    if constexpr (keeps_makers && !aliases<T>)
      work = {real(cost.flops()), real(cost.bytes_read + cost.bytes_written) - spared, seen.types.arithmetic()};
    for_each_in_tuples(
        [&]<class M>(const M& measure, auto& sum) FLOPWISE_INLINE_LAMBDA {
          add_term(sum, measure, seen);
          if constexpr (SeesCompulsoryWork<M> && !aliases<T>) sum += measure.compulsory(work);
        },
        measures, sums);
    return work;
  }

  template <class T>
  FLOPWISE_COLD static constexpr Recounted recount_and_show(ExactSlot& exact, const List& measures, const T& op,
                                                            Specs<Dim> in, Specs<Dim> out, double spared,
                                                            const Context& now, std::optional<Fault>* kept) {
    Cost cost;
    Recounted again{recount<false>(exact, op, in, now, kept, &cost)};
    if (again.sound) again.work = show(measures, again.sums, op, in, out, cost, spared, now.precision);
    return again;
  }

  // What the ops that wrote the model's outputs take beyond what they were charged. An output counts once, however
  // often it is returned.
  template <class M>
  static constexpr double charge_for_outputs(const M& measure, SmallVector<Id, 16>& outputs) {
    if (outputs.size() > 1)
      std::sort(outputs.begin(), outputs.end(), [](const Id& a, const Id& b) { return a.number < b.number; });
    double more = 0;
    CompulsoryWork work;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Maker& maker = outputs[i].maker;
      if (i > 0 && outputs[i - 1].number == outputs[i].number) continue;
      if (i == 0 || outputs[i - 1].maker.first_output != maker.first_output) work = maker.work;
      const double before = measure.compulsory(work);
      work.bytes += maker.output_bytes;
      more += measure.compulsory(work) - before;
    }
    return more;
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
