#pragma once

#include <array>
#include <cstddef>

#include "flopwise/core/op.hpp"

namespace flopwise {

/// A list of axes, such as `{2, 3}`. A negative one counts from the end.
class Axes {
 public:
  constexpr Axes() = default;
  template <detail::Integer... Ts>
  requires(sizeof...(Ts) > 0) FLOPWISE_INLINE constexpr Axes(Ts... axes) { (push_back(static_cast<Dim>(axes)), ...); }

  /// A ninth axis is not kept, but makes the list invalid for every tensor.
  FLOPWISE_INLINE constexpr void push_back(Dim axis) {
    if (size_ < max_rank) axes_[static_cast<std::size_t>(size_)] = axis;
    ++size_;
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr int size() const { return size_; }
  [[nodiscard]] constexpr bool empty() const { return size_ == 0; }
  FLOPWISE_INLINE constexpr Dim operator[](int index) const { return axes_[static_cast<std::size_t>(index)]; }

  /// Whether the list names `axis` of a tensor of that rank.
  [[nodiscard]] constexpr bool contains(int axis, int rank) const {
    for (int i = 0; i < size_; ++i)
      if (axis_index((*this)[i], rank) == axis) return true;
    return false;
  }

  /// Requires that a tensor of that rank has all these axes, and that none is named twice.
  FLOPWISE_INLINE constexpr bool distinct(detail::StructureChecker& check, int rank) const {
    if (!check.that(size_ <= rank, "{0} axes are named, but the input has {1}", size_, rank)) return false;
    unsigned seen = 0;
    for (int i = 0; i < max_rank; ++i) {
      if (i >= size_) break;
      if (!check.axis((*this)[i], rank)) return false;
      const unsigned bit = 1U << axis_index((*this)[i], rank);
      if (!check.that((seen & bit) == 0, "axis {0} is named twice", (*this)[i])) return false;
      seen |= bit;
    }
    return true;
  }

 private:
  std::array<Dim, max_rank> axes_{};
  int size_ = 0;
};

namespace detail {

// The base of ops that only move data.
struct NoArithmetic {
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& /*work*/, Specs<D> /*in*/, Specs<D> /*out*/) const {}
};

// The product of all sizes but that of one axis: the number of lines along it.
template <class N, class D>
FLOPWISE_INLINE constexpr N lines_along(const Shape<D>& shape, Dim axis) {
  const int at = axis_index(axis, shape.rank());
  return N(shape.elements(0, at) * shape.elements(at + 1, shape.rank()));
}

}  // namespace detail
}  // namespace flopwise
