// The recorder that only sums.
#pragma once

#include <cstdint>
#include <optional>

#include "flopwise/model/share.hpp"

namespace flopwise::detail {

// The part of a tally that the hot path never touches: exact sums, for ops that are too large for 64 bits or
// inside a shared layer.
class ExactSums {
 public:
  [[nodiscard]] constexpr const Cost& total() const { return total_; }
  constexpr ShareBook<Count>& shares() { return shares_; }

  // False after a fault was kept.
  template <class T, class In>
  [[gnu::noinline]] constexpr bool add(Detached<T> op, Detached<In> in, Context context, std::optional<Fault>* kept) {
    Violation violation;
    Checker<Dim> check(violation, kept == nullptr);
    const auto out = infer(op, check, Specs<Dim>(in), context.precision);
    const auto own = weight_totals<Wide>(op, Specs<Dim>(in), context.precision, context.frozen);
    accumulate(settle(measure(op, Specs<Dim>(in), Specs<Dim>(out), own), own.possible, check), check);
    if (!check.ok()) deliver(locate(violation, op_name(op), in, context.scope), kept);
    return check.ok();
  }

 private:
  // Leaves room for the tally's 64-bit sums, so that adding them at the end cannot fail.
  constexpr void accumulate(Cost cost, Checker<Dim>& check) {
    if (!check.ok()) return;
    shares_.discount(cost);
    Cost::for_each_field(
        [&](const char*, Count& sum, const Count& term) {
          Count ceiling;
          check.that(!sum_overflows(sum, term, sum) && !sum_overflows(sum, largest_dim, ceiling),
                     "a count does not fit in 128 bits");
        },
        total_, cost);
  }

  Cost total_;
  ShareBook<Count> shares_;
};

FLOPWISE_COLD constexpr ExactSums& started(std::optional<ExactSums>& exact) {
  if (!exact) exact.emplace();
  return *exact;
}

// Sums in 64 bits while that is provably safe. The bitwise or of an op's counts bounds each of them, so one running
// budget, `room_`, guards all twelve sums, and an op that does not fit in it goes to the exact sums instead.
template <bool Throws, bool MacsOnly = false>
class Tally : public Recording<Throws> {
 public:
  using Id = NoId;

  FLOPWISE_INLINE constexpr Tally(std::optional<ExactSums>& exact, std::optional<Fault>* kept)
      : Recording<Throws>(kept), exact_(&exact) {}

  static constexpr Id input(const TensorSpec<>& /*spec*/) { return {}; }
  static constexpr void output(Id /*id*/) {}

  template <class T, class In, class InIds, class Out, class OutIds>
  FLOPWISE_INLINE constexpr void record(const T& op, const In& in, const InIds& /*in_ids*/, const Out& out,
                                        OutIds& /*out_ids*/) {
    const Context& now = this->context;
    const auto own = weight_totals<Narrow>(op, Specs<Dim>(in), now.precision, now.frozen);
    BasicCost<Narrow> cost = measure(op, Specs<Dim>(in), Specs<Dim>(out), own);
    if constexpr (MacsOnly) cost = {cost.macs};
    Bound bound;
    Cost::for_each_field(bound, cost);
    if ((MacsOnly || own.possible) && !bound.overflow && bound.bits < room_) [[likely]] {
      room_ -= bound.bits;
      Cost::for_each_field(Accumulate{}, sums_, cost);
    } else if (!started(*exact_).template add<T, In>(op, in, now, this->kept())) {
      this->stop();
    }
  }

  constexpr std::size_t new_share() { return started(*exact_).shares().add(); }

  struct ShareToken {
    std::size_t outer;
    std::uint64_t room;
  };
  // With no room, every op of a shared layer goes to the exact sums, which know of sharing.
  constexpr ShareToken enter_share(std::size_t id) {
    return {started(*exact_).shares().enter(id), std::exchange(room_, 0)};
  }
  constexpr void leave_share(std::size_t id, const ShareToken& token) {
    room_ = token.room;
    const auto& entry = started(*exact_).shares().leave(id, token.outer);
    if (!this->failed() && !same_weights(entry, this->context.scope, this->kept())) this->stop();
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr Cost total() const {
    Cost cost;
    Cost::for_each_field(Widen{}, cost, sums_);
    if (exact_->has_value()) [[unlikely]]
      cost = plus_exact(cost, **exact_);
    return cost;
  }

 private:
  struct Bound {
    std::uint64_t bits = 0;
    bool overflow = false;

    FLOPWISE_INLINE constexpr void operator()(const char* /*name*/, const Narrow& field) {
      bits |= static_cast<std::uint64_t>(field.value);
      overflow = overflow || field.overflow;
    }
  };
  struct Accumulate {
    FLOPWISE_INLINE constexpr void operator()(const char* /*name*/, std::uint64_t& sum, const Narrow& field) const {
      sum += static_cast<std::uint64_t>(field.value);
    }
  };
  struct Widen {
    FLOPWISE_INLINE constexpr void operator()(const char* /*name*/, Count& field, std::uint64_t sum) const {
      field = sum;
    }
  };

  FLOPWISE_COLD static constexpr Cost plus_exact(Cost cost, const ExactSums& exact) { return cost + exact.total(); }

  BasicCost<std::uint64_t> sums_;
  std::uint64_t room_ = largest_dim;
  std::optional<ExactSums>* exact_;
};

}  // namespace flopwise::detail
