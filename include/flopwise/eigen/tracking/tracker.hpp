// Telling the arithmetic that a network needs from that which depends on how its sums are written.
//
// Eigen computes one product in many ways. A sum may start from zero or from its first term, it may be cut into blocks,
// and each block may be scaled by a factor of one. Every value therefore carries its origin, by which the tracker
// recognises those steps, and the products that end in a sum.
#pragma once

#include <atomic>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "flopwise/eigen/counted.hpp"

namespace flopwise::detail {

struct Origin {
  // Memory that was filled with zero bytes, as by Eigen's tensor contraction, reads as a literal zero.
  enum class Kind : std::uint8_t { zero, unit, data, products };
  // So many products make a sum a contraction. Two are more often a gated blend or a rotation.
  static constexpr std::uint8_t contraction = 3;

  std::uint64_t serial = 0;  // of a literal, or of a sum whose products are not yet MACs
  std::uint32_t region = 0;  // where those products were made
  Kind kind = Kind::data;    // `products` is a sum of nothing else
  std::uint8_t products = 0;
};

// What some code did, less the multiplications by one and the additions to zero that start a sum of products.
struct Observed {
  Operations operations{};
  std::uint64_t macs = 0;           // among the multiplications
  std::uint64_t from_zero = 0;      // additions to a literal zero, among the additions
  std::uint64_t from_infinity = 0;  // comparisons with a huge value, among the comparisons

  template <class Combine>
  [[nodiscard]] Observed combined(const Observed& other, Combine combine) const {
    const Operations& a = operations;
    const Operations& b = other.operations;
    return {{combine(a.adds, b.adds), combine(a.multiplies, b.multiplies), combine(a.divides, b.divides),
             combine(a.compares, b.compares), combine(a.transcendentals, b.transcendentals)},
            combine(macs, other.macs),
            combine(from_zero, other.from_zero),
            combine(from_infinity, other.from_infinity)};
  }
  Observed operator+(const Observed& other) const { return combined(other, std::plus<>{}); }
  Observed operator-(const Observed& other) const { return combined(other, std::minus<>{}); }
  Observed& operator+=(const Observed& other) { return *this = *this + other; }
};

// While it lives, it follows the arithmetic that this thread does on `Tracked` values. Whatever was made before is
// data to it, so a weight that happens to be zero or one costs what any other does.
class Tracker {
  using Kind = Origin::Kind;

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

  Origin literal(Kind kind) {
    compared_.push_back(false);
    return {first_ + compared_.size() - 1, region_, kind, 0};
  }

  Origin multiply(const Origin& a, const Origin& b) {
    const bool first_scales = is_literal(a, Kind::unit);
    if (!first_scales && !is_literal(b, Kind::unit)) return sum_of(Kind::products, 1, false);
    const Origin& factor = first_scales ? a : b;
    const Origin& scaled = first_scales ? b : a;
    if (!is_products(scaled) && !is_literal(scaled, Kind::unit) && may_be_picked(factor))
      return sum_of(Kind::products, 1, false);
    ++set_aside_.multiplies;
    // A sum that is scaled by one is a block of a matrix product, however few terms it has.
    return is_products(scaled) ? sum_of(Kind::products, claim(scaled), true) : scaled;
  }

  Origin add(const Origin& a, const Origin& b) {
    const bool first_starts = is_literal(a, Kind::zero);
    if (!first_starts && !is_literal(b, Kind::zero)) return subtract(a, b);
    const Origin& term = first_starts ? b : a;
    ++(is_products(term) ? set_aside_.adds : seen_.from_zero);
    return term.kind == Kind::zero || term.kind == Kind::unit ? Origin{} : term;
  }

  Origin subtract(const Origin& a, const Origin& b) {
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
  void compare(const Origin& a, double first, const Origin& b, double second) {
    // Eigen inspects its own factors so.
    if (is_literal(a, Kind::unit) && (is_literal(b, Kind::unit) || is_literal(b, Kind::zero))) {
      ++set_aside_.compares;
      return;
    }
    unpicked_from_ = compared_.size() + 1;
    for (const Origin* side : {&a, &b})
      if ((side->kind == Kind::zero || side->kind == Kind::unit) && is_ours(*side))
        compared_[side->serial - first_] = true;
    if (std::abs(first) >= huge || std::abs(second) >= huge) ++seen_.from_infinity;
  }

 private:
  static constexpr double huge = 1e9;  // the least that people write for infinity
  static constexpr std::uint64_t serials = std::uint64_t{1} << 44;
  static constexpr std::uint64_t remembered_sums = std::uint64_t{1} << 27;

  static inline thread_local Tracker* innermost = nullptr;
  static inline std::atomic<std::uint64_t> next_first{serials};
  static inline std::atomic<std::uint64_t> unfollowed_uses{0};

  [[nodiscard]] bool is_ours(const Origin& value) const { return value.serial - first_ < serials; }
  [[nodiscard]] bool is_literal(const Origin& value, Kind kind) const {
    return value.kind == kind && (is_ours(value) ? !compared_[value.serial - first_] : value.serial == 0);
  }
  // As the one in `x > 1 ? 1 : x`, which is made right after a comparison, or one that a comparison selects later.
  [[nodiscard]] bool may_be_picked(const Origin& literal) const { return literal.serial - first_ < unpicked_from_; }
  [[nodiscard]] bool is_products(const Origin& value) const { return value.kind == Kind::products && is_ours(value); }
  [[nodiscard]] bool is_contraction(const Origin& value) const {
    return value.products == Origin::contraction && is_ours(value) && value.region == region_;
  }

  // Takes over the products of a sum that are not yet MACs. A copy of it that is used later has none left.
  int claim(const Origin& value) {
    if (value.products == 0 || value.products == Origin::contraction || !is_ours(value) || value.region != region_)
      return 0;
    const std::uint64_t number = value.serial - first_;
    if (sums_ - number > remembered_sums) return value.products;
    const bool taken = claimed_[number % remembered_sums];
    claimed_[number % remembered_sums] = true;
    return taken ? 0 : value.products;
  }

  Origin sum_of(Kind kind, int products, bool in_contraction) {
    if (in_contraction || products >= Origin::contraction) {
      seen_.macs += static_cast<std::uint64_t>(products);
      return {first_, region_, kind, Origin::contraction};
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
  std::uint64_t unpicked_from_ = 0;
  std::uint64_t sums_ = 0;
  std::vector<bool> compared_;  // by literal
  std::vector<bool> claimed_;   // of the latest sums, in a ring
  Operations before_ = thread_operations;
  Operations set_aside_{};
  Observed seen_{};
  std::uint32_t region_ = 0;
  bool used_ = false;
};

}  // namespace flopwise::detail
