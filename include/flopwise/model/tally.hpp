// The recorder that only sums.
#pragma once

#include <cstdint>
#include <optional>

#include "flopwise/model/share.hpp"

namespace flopwise::detail {

// Sums modulo 2^64, and modulo 2^128 for MACs.
struct WrappingSums {
  BasicCost<std::uint64_t> low;
  std::uint64_t mac_carries = 0;

  FLOPWISE_INLINE constexpr void add(const BasicCost<Narrow>& cost) {
    std::uint64_t macs = 0;
    mac_carries += __builtin_add_overflow(low.macs, static_cast<std::uint64_t>(cost.macs.value), &macs) ? 1U : 0U;
    Cost::for_each_field([](const char*, std::uint64_t& sum, const Narrow& term)
                             FLOPWISE_INLINE_LAMBDA { sum += static_cast<std::uint64_t>(term.value); },
                         low, cost);
  }

  constexpr void subtract(const WrappingSums& other) {
    mac_carries -= other.mac_carries + (low.macs < other.low.macs ? 1U : 0U);
    low -= other.low;
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr Cost low_words() const {
    Cost cost;
    Cost::for_each_field([](const char*, Count& field, std::uint64_t sum) FLOPWISE_INLINE_LAMBDA { field = sum; }, cost,
                         low);
    return cost;
  }
};

// The part of a tally that the hot path never touches: the ops that are too large for 64 bits or inside a shared layer.
struct ExactSums {
  Cost total;
  WrappingSums mistaken;
  ShareBook<Count> shares;

  // Leaves room for the tally's own sums, so that adding them at the end cannot fail.
  constexpr void add(Cost cost, Checker<Dim>& check) {
    constexpr Count headroom = Count(largest_dim) * (Dim{1} << 48);
    if (!check.ok()) return;
    shares.discount(cost);
    Cost::for_each_field(
        [&](const char*, Count& sum, const Count& term) {
          Count ceiling;
          check.that(!sum_overflows(sum, term, sum) && !sum_overflows(sum, headroom, ceiling),
                     "a count does not fit in 128 bits");
        },
        total, cost);
  }
};

FLOPWISE_COLD constexpr ExactSums& started(std::optional<ExactSums>& exact) {
  if (!exact) exact.emplace();
  return *exact;
}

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

// Counts an op exactly, and takes back what the tally added for it. False after a fault was kept.
template <bool MacsOnly, class T>
FLOPWISE_COLD constexpr bool recount(std::optional<ExactSums>& exact, const T& op, Specs<Dim> in, const Context& now,
                                     std::optional<Fault>* kept) {
  if (kept != nullptr && kept->has_value()) return false;
  Violation violation;
  Checker<Dim> check(violation, kept == nullptr);
  const auto out = infer(op, check, in, now.precision);
  const auto own = weight_totals<Wide>(op, in, now.precision, now.frozen);
  started(exact).add(settle(measure(op, in, out, own), own.possible, check), check);
  exact->mistaken.add(narrow_cost<MacsOnly>(op, in, out, now));
  if (!check.ok()) deliver(locate(violation, op_name(op), in, now.scope), kept);
  return check.ok();
}

FLOPWISE_COLD constexpr Cost completed(WrappingSums sums, const std::optional<ExactSums>& exact) {
  if (exact) sums.subtract(exact->mistaken);
  Cost cost = sums.low_words();
  cost.macs += Count(sums.mac_carries) * (Count(UINT64_MAX) + 1);
  return exact ? cost + exact->total : cost;
}

// Sums in 64 bits, which is safe for 4,096 ops whose counts are each below 2^52; MACs have a carry instead.
// Any other op is counted again exactly. Its 64-bit counts are added all the same and taken back at the end, because
// sums without branches are what the optimiser can merge from op to op.
template <bool Throws, bool MacsOnly = false>
class Tally : public Recording<Throws> {
 public:
  using Id = NoId;

  FLOPWISE_INLINE constexpr Tally(std::optional<ExactSums>& exact, std::optional<Fault>* kept)
      : Recording<Throws>(kept), exact_(&exact) {}

  static constexpr Id input(const TensorSpec<>& /*spec*/) { return {}; }
  static constexpr void output(Id /*id*/) {}

  template <class T, class In, class InIds, class Out, class OutIds>
  FLOPWISE_STAGE constexpr void record(const T& op, const In& in, const InIds& /*in_ids*/, const Out& out,
                                       OutIds& /*out_ids*/) {
    BasicCost<Narrow> cost = narrow_cost<MacsOnly>(op, in, out, this->context);
    sums_.add(cost);
    Dim unsafe = cost.macs.overflow | cost.macs.value >> 63;
    if constexpr (!MacsOnly) {
      cost.macs = {};
      Cost::for_each_field([&](const char*, const Narrow& field)
                               FLOPWISE_INLINE_LAMBDA { unsafe |= field.overflow | field.value >> 52; },
                           cost);
      --ops_left_;
    }
    if (unsafe != 0 || (!MacsOnly && ops_left_ < 0)) [[unlikely]] {
      if (!recount<MacsOnly>(*exact_, detached(op), detached(in), detached(this->context), this->kept())) this->stop();
    }
  }

  // Counts `times` more copies of all that was counted since the total was `before`, each with weights of its own.
  // False, with nothing done, where the copies must run instead: in a shared layer, or if their sum might not fit.
  constexpr bool repeat_since(const Cost& before, Dim times) {
    constexpr Count most = Count(largest_dim) * (Dim{1} << 31);
    Cost copies = total();
    bool safe = !this->failed() && ops_left_ > 0 && times >= 0 && times < (Dim{1} << 31);
    Cost::for_each_field(
        [&](const char*, Count& field, const Count& earlier) {
          safe = safe && field < most;
          if (safe) field = (field - earlier) * times;
        },
        copies, before);
    if (safe) started(*exact_).total += copies;
    return safe;
  }

  constexpr std::size_t new_share() { return started(*exact_).shares.add(); }

  struct ShareToken {
    std::size_t outer;
    Dim ops_left;
  };
  // With no ops left, all those of a shared layer go to the exact sums, which know of sharing.
  FLOPWISE_INLINE constexpr ShareToken enter_share(std::size_t id) {
    return {started(*exact_).shares.enter(id), std::exchange(ops_left_, 0)};
  }
  FLOPWISE_INLINE constexpr void leave_share(std::size_t id, const ShareToken& token) {
    ops_left_ = token.ops_left;
    const auto& entry = started(*exact_).shares.leave(id, token.outer);
    if (!MacsOnly && !this->failed() && !same_weights(entry, this->context.scope, this->kept())) this->stop();
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr Cost total() const {
    if (exact_->has_value() || sums_.mac_carries != 0) [[unlikely]]
      return completed(detached(sums_), *exact_);
    return sums_.low_words();
  }

 private:
  WrappingSums sums_;
  Dim ops_left_ = 4096;
  std::optional<ExactSums>* exact_;
};

}  // namespace flopwise::detail
