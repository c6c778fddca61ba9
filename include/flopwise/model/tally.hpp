// The recorder that only sums.
#pragma once

#include <cstdint>
#include <optional>

#include "flopwise/model/share.hpp"

namespace flopwise::detail {

// The sums of costs, modulo 2^64. Three fields hold only what they differ by from their usual values:
//
//     adds          less multiplies
//     weight_bytes  less 4 bytes for each parameter and buffer
//     bytes_read    less bytes_written and weight_bytes
//
// For most ops those differences are zero, so the optimiser drops the additions. A float32 BatchNorm over 100 elements
// in 2 channels has 100 adds and 100 multiplies, 8 weights in 32 bytes, and reads 432 bytes to write 400: all three
// are zero. A difference may be negative, as for an op that only multiplies. It then wraps around, and wraps back when
// `total` adds the usual values again, so a total is exact whenever it fits in 64 bits.
class WrappingSums {
 public:
  FLOPWISE_INLINE constexpr void add(const BasicCost<Narrow>& cost) {
    Words terms;
    Cost::for_each_field([](const char*, std::uint64_t& term, const Narrow& field)
                             FLOPWISE_INLINE_LAMBDA { term = field.value(); },
                         terms, cost);
    terms.bytes_read -= terms.bytes_written + terms.weight_bytes;
    terms.weight_bytes -= 4 * (terms.params + terms.buffers);
    terms.adds -= terms.multiplies;
    add_words(terms);
  }
  FLOPWISE_INLINE constexpr void add(const WrappingSums& other) { add_words(other.sums_); }

  [[nodiscard]] constexpr WrappingSums without(WrappingSums other) const {
    other.sums_ = sums_ - other.sums_;
    return other;
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr Cost total() const {
    const std::uint64_t weight_bytes = sums_.weight_bytes + 4 * (sums_.params + sums_.buffers);
    return {sums_.macs,
            sums_.adds + sums_.multiplies,
            sums_.multiplies,
            sums_.divides,
            sums_.compares,
            sums_.transcendentals,
            sums_.params,
            sums_.buffers,
            sums_.bytes_read + sums_.bytes_written + weight_bytes,
            sums_.bytes_written,
            weight_bytes,
            sums_.state_bytes};
  }

 private:
  using Words = BasicCost<std::uint64_t>;

  FLOPWISE_INLINE constexpr void add_words(const Words& terms) {
    Cost::for_each_field(
        [](const char*, std::uint64_t& sum, std::uint64_t term) FLOPWISE_INLINE_LAMBDA { sum += term; }, sums_, terms);
  }

  Words sums_;
};

// The part of a tally that the hot path never touches: the ops that are too large for 64 bits or inside a shared layer.
struct ExactSums {
  Cost total;
  WrappingSums mistaken;
  ShareBook<Count> shares;

  // Leaves room for the tally's own sums, so that adding them at the end cannot fail.
  constexpr void add(Cost& cost, Checker<Dim>& check) {
    if (!check.ok()) return;
    shares.discount(cost);
    Cost::for_each_field(
        [&](const char*, Count& sum, const Count& term) {
          Count ceiling;
          check.that(!sum_overflows(sum, term, sum) && !sum_overflows(sum, largest_dim, ceiling),
                     "a count does not fit in 128 bits");
        },
        total, cost);
  }
};

// Room for exact sums, which most runs never start. It is no std::optional, because nvcc cannot destroy one of those
// in a constant expression.
class ExactSlot {
 public:
  // Asking whether it is compiling hides the initial value from GCC, which would zero all the storage to set it.
  FLOPWISE_INLINE constexpr ExactSlot() : unused_() {
    if (std::is_constant_evaluated()) started_ = false;
  }
  ExactSlot(const ExactSlot&) = delete;
  ExactSlot& operator=(const ExactSlot&) = delete;
  FLOPWISE_INLINE constexpr ~ExactSlot() {
    if (started_) sums_.~ExactSums();
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr bool started() const { return started_; }

  FLOPWISE_COLD constexpr ExactSums& sums() {
    if (!started_) std::construct_at(&sums_);
    started_ = true;
    return sums_;
  }

 private:
  union {
    char unused_;
    ExactSums sums_;
  };
  bool started_ = false;
};

template <bool MacsOnly, class T, class In, class Out>
FLOPWISE_INLINE constexpr BasicCost<Narrow> narrow_cost(const T& op, const In& in, const Out& out, const Context& now) {
  if constexpr (MacsOnly) {
    Work<Narrow> work;
    op.cost(work, Specs<Dim>(in), Specs<Dim>(out));
    return {work.macs};
  } else {
    return measure(op, in, out, weight_totals<Narrow>(op, Specs<Dim>(in), now.precision, now.frozen));
  }
}

// Counts an op exactly, into `added` too if that is given, and takes back what the tally added for it. False after a
// fault was kept.
template <bool MacsOnly, class T>
FLOPWISE_COLD constexpr bool recount(ExactSlot& exact, const T& op, Specs<Dim> in, const Context& now,
                                     std::optional<Fault>* kept, Cost* added = nullptr) {
  if (kept != nullptr && kept->has_value()) return false;
  Violation violation;
  Checker<Dim> check(violation, kept == nullptr);
  const auto out = infer(op, check, in, now.precision);
  const auto own = weight_totals<Wide>(op, in, now.precision, now.frozen);
  Cost cost = settle(measure(op, in, out, own), own.possible, check);
  exact.sums().add(cost, check);
  if (added != nullptr) *added = cost;
  exact.sums().mistaken.add(narrow_cost<MacsOnly>(op, in, out, now));
  if (!check.ok()) deliver(violation, op_name(op), in, now.scope, kept);
  return check.ok();
}

FLOPWISE_COLD constexpr Cost completed(const WrappingSums& sums, const ExactSums& exact) {
  return sums.without(exact.mistaken).total() + exact.total;
}

// Sums in 64 bits, which is safe while the bounds of the ops' counts add up to less than `Narrow::limit`.
// An op that would pass it is counted again exactly. Its 64-bit counts are added all the same and taken back at the
// end, because sums without branches are what the optimiser can merge from op to op.
template <bool Throws, bool MacsOnly = false>
class Tally : public Recording<Throws> {
 public:
  using Id = NoId;

  FLOPWISE_INLINE constexpr Tally(ExactSlot& exact, std::optional<Fault>* kept)
      : Recording<Throws>(kept), exact_(&exact) {}

  static constexpr Id input(const TensorSpec<>& /*spec*/) { return {}; }
  static constexpr void output(Id /*id*/) {}

  template <class T, class In, class InIds, class Out, class OutIds>
  FLOPWISE_STAGE constexpr void record(const T& op, const In& in, const InIds& /*in_ids*/, const Out& out,
                                       OutIds& /*out_ids*/) {
    if (add(narrow_cost<MacsOnly>(op, in, out, this->context))) [[likely]]
      return;
    if (!recount<MacsOnly>(*exact_, detached(op), detached(in), detached(this->context), this->kept())) this->stop();
  }

  // Counts `times` more copies of all that was counted since the total was `before`, each with weights of its own.
  // False, with nothing done, where the copies must run instead: in a shared layer, or if their sum might not fit.
  constexpr bool repeat_since(const Cost& before, Dim times) {
    constexpr Count most = Count(largest_dim) * (Dim{1} << 31);
    Cost copies = total();
    const bool shared = exact_->started() && exact_->sums().shares.inside();
    bool safe = !this->failed() && !shared && times >= 0 && times < (Dim{1} << 31);
    Cost::for_each_field(
        [&](const char*, Count& field, const Count& earlier) {
          safe = safe && field < most;
          if (safe) field = (field - earlier) * times;
        },
        copies, before);
    if (safe) exact_->sums().total += copies;
    return safe;
  }

  constexpr std::size_t new_share() { return exact_->sums().shares.add(); }

  struct ShareToken {
    std::size_t outer;
    std::uint64_t room;
  };
  // With no room, every op of a shared layer that has weights goes to the exact sums, which know of sharing.
  FLOPWISE_INLINE constexpr ShareToken enter_share(std::size_t id) {
    return {exact_->sums().shares.enter(id), MacsOnly ? room_ : std::exchange(room_, 0U)};
  }
  FLOPWISE_INLINE constexpr void leave_share(std::size_t id, const ShareToken& token) {
    room_ = token.room;
    const auto& entry = exact_->sums().shares.leave(id, token.outer);
    if (!MacsOnly && !this->failed() && !same_weights(entry, this->context.scope, this->kept())) this->stop();
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr Cost total() const {
    if (exact_->started()) [[unlikely]]
      return completed(detached(sums_), exact_->sums());
    return sums_.total();
  }

 protected:
  // False if the op must be counted again, by `recount`. `bound` is that of any other count that must be exact.
  FLOPWISE_INLINE constexpr bool add(const BasicCost<Narrow>& cost, std::uint64_t bound = 0) {
    sums_.add(cost);
    Cost::for_each_field([&](const char*, const Narrow& field) FLOPWISE_INLINE_LAMBDA { bound |= field.bound(); },
                         cost);
    return reserve(bound);
  }

  // Takes room for sums that were made earlier, none of them above `bound`. False if there is none.
  FLOPWISE_INLINE constexpr bool reserve(std::uint64_t bound) {
    if (bound > room_) [[unlikely]]
      return false;
    room_ -= bound;
    return true;
  }
  FLOPWISE_INLINE constexpr void add_reserved(const WrappingSums& sums) { sums_.add(sums); }

  [[nodiscard]] FLOPWISE_INLINE constexpr ExactSlot& exact() const { return *exact_; }

 private:
  WrappingSums sums_;
  std::uint64_t room_ = Narrow::limit - 1;
  ExactSlot* exact_;
};

}  // namespace flopwise::detail
