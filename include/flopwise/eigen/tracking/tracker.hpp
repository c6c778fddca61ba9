// Telling the arithmetic that a network needs from that which depends on how its sums are written.
//
// Eigen computes one product in many ways. A sum may start from zero or from its first term, it may be cut into blocks,
// and each block may be scaled by a factor of one. Every value therefore carries its lineage, by which the tracker
// recognises those steps, and the products that end in a sum.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "flopwise/eigen/tracking/observed.hpp"

namespace flopwise::detail {

struct Lineage {
  enum class Kind : std::uint8_t {
    blank,      // memory that was filled with zero bytes
    zero,       // a literal
    read_zero,  // a zero that came from a variable of another type
    unit,       // a literal 1 or -1
    huge,       // a constant that stands for infinity
    data,
    factor,    // what Eigen scales a product by, if that is not one
    by_unit,   // data times a unit, which counts as a product until it turns out to be one of Eigen's steps
    products,  // a sum of products and nothing else
    block,     // such a sum, times Eigen's factor
  };
  // So many products make a sum a contraction. Two are more often a gated blend or a rotation.
  static constexpr std::uint8_t contraction = 3;

  std::uint64_t serial = 0;  // of a literal, or of a sum whose products are not yet MACs
  std::uint32_t region = 0;  // where those products were made
  Kind kind = Kind::data;
  std::uint8_t products = 0;
  bool after_comparison = false;  // a literal that was made right after one, as in `x > 0 ? x : 0`
  // For a unit, 1 if it is a product of units. For `by_unit`, the multiplications that it sets aside if it is an
  // operand.
  std::uint8_t steps = 0;
};

// While it lives, it follows the arithmetic that this thread does on `Tracked` values. Whatever was made before is
// data to it, so a weight that happens to be zero or one costs what any other does.
class Tracker {
  using Kind = Lineage::Kind;

 public:
  Tracker() : outer_(std::exchange(innermost, this)) {}
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;
  ~Tracker() { innermost = outer_; }

  static Tracker* current() { return innermost; }

  // Notes that a value is about to be computed with, also in a thread that nobody follows.
  static void note_use() {
    if (innermost != nullptr)
      innermost->used_ = true;
    else
      unfollowed_uses.fetch_add(1, std::memory_order_relaxed);
  }
  [[nodiscard]] bool used() const { return used_; }
  [[nodiscard]] bool missed_some() const { return unfollowed_uses != unfollowed_before_; }

  // What was done since the last call. Later work belongs to the given region.
  Observed take(std::uint32_t next_region) {
    Observed done = std::exchange(seen_, {});
    done.operations = thread_operations - std::exchange(before_, thread_operations) - std::exchange(set_aside_, {});
    region_ = next_region;
    return done;
  }

  Lineage literal(Kind kind) {
    compared_.push_back(false);
    return {first_ + compared_.size() - 1, region_, kind, 0, std::exchange(just_compared_, false)};
  }

  Lineage multiply(const Lineage& a, const Lineage& b) {
    just_compared_ = false;
    if (is_literal(a, Kind::unit)) return times_unit(a, b);
    if (is_literal(b, Kind::unit)) return times_unit(b, a);
    if (a.kind == Kind::factor && is_products(b)) return block_of(b);
    if (b.kind == Kind::factor && is_products(a)) return block_of(a);
    for (const Lineage* side : {&a, &b})
      if (side->kind == Kind::by_unit && side->steps > 0 && claim(*side) > 0) set_aside_.multiplies += side->steps;
    return sum_of(Kind::products, 1, false);
  }

  Lineage add(const Lineage& a, const Lineage& b) {
    const bool first_is_zero = is_any_zero(a) && !is_literal(b, Kind::zero);
    const Lineage& zero = first_is_zero ? a : b;
    const Lineage& term = first_is_zero ? b : a;
    // Eigen's tensor contraction clears its result by bytes.
    if (!is_literal(zero, Kind::zero) && (zero.kind != Kind::blank || term.kind != Kind::block)) {
      if (is_any_zero(zero) && is_products(term)) ++seen_.unclear;
      return subtract(a, b);
    }
    just_compared_ = false;
    if (is_products(term)) return ++set_aside_.adds, term;
    ++seen_.from_zero;
    if (zero.after_comparison) ++seen_.maybe_picked;
    return term.kind == Kind::data ? term : Lineage{};
  }

  Lineage subtract(const Lineage& a, const Lineage& b) {
    just_compared_ = false;
    const int first = claim(a);
    const int second = claim(b);
    const Kind kind = is_products(a) && is_products(b) ? Kind::products : Kind::data;
    const bool long_first = is_contraction(a);
    const bool long_second = is_contraction(b);
    // A bias ends a contraction: a gated term that is added after it is no part of that.
    if ((!long_first && first == 0) || (!long_second && second == 0)) return sum_of(kind, first + second, false);
    return sum_of(kind, first + second, long_first || long_second);
  }

  // A literal that is compared may be picked in place of data, as by ReLU. From then on it is data.
  void compare(const Lineage& a, const Lineage& b) {
    // Eigen inspects its own factors so.
    if (is_literal(a, Kind::unit) && (is_literal(b, Kind::unit) || is_literal(b, Kind::zero))) {
      ++set_aside_.compares;
      return;
    }
    just_compared_ = true;
    unpicked_from_ = compared_.size();
    for (const Lineage* side : {&a, &b})
      if (is_literal(*side, Kind::zero) || is_literal(*side, Kind::read_zero) || is_literal(*side, Kind::unit))
        compared_[side->serial - first_] = true;
    if (a.kind == Kind::huge || b.kind == Kind::huge) ++seen_.from_infinity;
  }

 private:
  static constexpr std::uint64_t serials = std::uint64_t{1} << 44;
  static constexpr std::uint64_t remembered_sums = std::uint64_t{1} << 27;

  static inline thread_local Tracker* innermost = nullptr;
  static inline std::atomic<std::uint64_t> next_first{serials};
  static inline std::atomic<std::uint64_t> unfollowed_uses{0};

  [[nodiscard]] bool is_ours(const Lineage& value) const { return value.serial - first_ < serials; }
  [[nodiscard]] bool is_literal(const Lineage& value, Kind kind) const {
    return value.kind == kind && is_ours(value) && !compared_[value.serial - first_];
  }
  [[nodiscard]] bool is_any_zero(const Lineage& value) const {
    return value.kind == Kind::blank || is_literal(value, Kind::zero) || is_literal(value, Kind::read_zero);
  }
  [[nodiscard]] bool is_products(const Lineage& value) const { return value.kind >= Kind::by_unit && is_ours(value); }
  [[nodiscard]] bool is_contraction(const Lineage& value) const {
    return value.products == Lineage::contraction && is_ours(value) && value.region == region_;
  }

  // A unit may also be a quantized weight or a mask, so only Eigen's own uses of one are set aside.
  Lineage times_unit(const Lineage& unit, Lineage other) {
    // It works out its factor as one, times the scalars that it found in each operand.
    if (is_literal(other, Kind::unit)) {
      ++set_aside_.multiplies;
      other.steps = 1;
      return other;
    }
    if (other.kind != Kind::by_unit && is_products(other)) return ++set_aside_.multiplies, block_of(other);
    if (unit.steps > 0 || other.kind == Kind::by_unit || other.kind == Kind::factor) {
      set_aside_.multiplies += other.kind == Kind::by_unit && claim(other) > 0 ? 2U : 1U;
      return {.kind = Kind::factor};
    }
    // For a matrix that is an expression, it multiplies each element of the vector by the same unit, and then a column
    // by that. The second use of the unit makes up for the first.
    unit_uses_ = std::exchange(latest_unit_, unit.serial) == unit.serial ? unit_uses_ + 1 : 1;
    const bool maybe_picked = unit.after_comparison || unit.serial - first_ < unpicked_from_;
    Lineage product = sum_of(Kind::by_unit, 1, false);
    product.steps = maybe_picked || unit_uses_ == 1 ? 0 : unit_uses_ == 2 ? 2 : 1;
    return product;
  }

  // It is part of a matrix product, however few terms it has.
  Lineage block_of(const Lineage& sum) { return sum_of(Kind::block, claim(sum), true); }

  // Takes over the products of a sum that are not yet MACs. A copy of it that is used later has none left.
  int claim(const Lineage& value) {
    if (value.products == 0 || value.products == Lineage::contraction || !is_ours(value) || value.region != region_)
      return 0;
    const std::uint64_t number = value.serial - first_;
    if (sums_ - number > remembered_sums) return value.products;
    const bool taken = claimed_[number % remembered_sums];
    claimed_[number % remembered_sums] = true;
    return taken ? 0 : value.products;
  }

  Lineage sum_of(Kind kind, int products, bool in_contraction) {
    if (in_contraction || products >= Lineage::contraction) {
      seen_.macs += static_cast<std::uint64_t>(products);
      return {first_, region_, kind, Lineage::contraction};
    }
    if (products == 0) return {first_, region_, kind, 0};
    if (sums_ < remembered_sums)
      claimed_.push_back(false);
    else
      claimed_[sums_ % remembered_sums] = false;
    return {first_ + sums_++, region_, kind, static_cast<std::uint8_t>(products)};
  }

  Tracker* outer_;
  std::uint64_t first_ = next_first.fetch_add(serials);
  std::uint64_t unfollowed_before_ = unfollowed_uses;
  std::uint64_t unpicked_from_ = 0;  // no comparison has followed the literals from this one on
  std::uint64_t latest_unit_ = 0;
  std::uint64_t unit_uses_ = 0;
  std::uint64_t sums_ = 0;
  std::vector<bool> compared_;  // by literal
  std::vector<bool> claimed_;   // of the latest sums, in a ring
  Operations before_ = thread_operations;
  Operations set_aside_{};
  Observed seen_{};
  std::uint32_t region_ = 0;
  bool used_ = false;
  bool just_compared_ = false;
};

}  // namespace flopwise::detail
