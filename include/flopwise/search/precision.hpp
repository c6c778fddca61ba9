// Measures for mixed precision.
#pragma once

#include <cstddef>
#include <cstdint>

#include "flopwise/model/measured_op.hpp"

namespace flopwise {

/// Each MAC times the widths in bits of its two factors, as `OperandTypes` has them. Other arithmetic is left out.
struct BitOperations {
  template <class T>
  FLOPWISE_INLINE constexpr Count operator()(const MeasuredOp<T>& op) const {
    const int bits = bit_size(op.types.input) * bit_size(op.types.other);
    // Nearly every product fits in 64 bits, where it needs no check.
    if (op.cost.macs < Dim{1} << 50) [[likely]]
      return static_cast<std::uint64_t>(op.cost.macs.to_int64() * bits);
    return op.cost.macs * bits;
  }
};

/// MACs by the types of their factors. Pairs that have some are listed, in the order of their first use.
class PrecisionTotals {
 public:
  struct Entry {
    OperandTypes types;
    Count macs;

    friend constexpr bool operator==(const Entry&, const Entry&) = default;
  };

  /// The MACs of one pair, such as `of(ElementType::int8, ElementType::int4)` for int4 weights.
  [[nodiscard]] constexpr Count of(ElementType input, ElementType other) const {
    for (const Entry& entry : entries_)
      if (entry.types == OperandTypes{input, other}) return entry.macs;
    return 0;
  }

  [[nodiscard]] constexpr const Entry* begin() const { return entries_.begin(); }
  [[nodiscard]] constexpr const Entry* end() const { return entries_.end(); }
  [[nodiscard]] constexpr std::size_t size() const { return entries_.size(); }

  FLOPWISE_INLINE constexpr PrecisionTotals& operator+=(const Entry& term) {
    if (term.macs != 0) add(detail::detached(term));
    return *this;
  }
  constexpr PrecisionTotals& operator+=(const PrecisionTotals& other) {
    for (const Entry& entry : other) add(entry);
    return *this;
  }

  friend constexpr bool operator==(const PrecisionTotals& a, const PrecisionTotals& b) {
    bool equal = a.size() == b.size();
    for (const Entry& entry : a) equal = equal && b.of(entry.types.input, entry.types.other) == entry.macs;
    return equal;
  }

 private:
  [[gnu::noinline]] constexpr void add(const Entry& term) {
    for (Entry& entry : entries_) {
      if (entry.types != term.types) continue;
      entry.macs += term.macs;
      return;
    }
    entries_.push_back(term);
  }

  SmallVector<Entry, 16> entries_;
};

/// Gives `PrecisionTotals`. Up to 16 pairs of types allocate nothing.
struct MacsByPrecision {
  using Sum = PrecisionTotals;

  template <class T>
  FLOPWISE_INLINE constexpr Sum::Entry operator()(const MeasuredOp<T>& op) const {
    return {op.types, op.cost.macs};
  }
};

}  // namespace flopwise
