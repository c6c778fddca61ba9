// Walking over the positions of a tensor of any rank.
#pragma once

#include <array>
#include <cstddef>

#include "flopwise/core/shape.hpp"

namespace flopwise {

/// Visits every position of a shape in row-major order: `for (Cursor at(shape); at; ++at)`.
class Cursor {
 public:
  explicit Cursor(const Shape<>& shape) : shape_(shape), count_(shape.elements()) {}

  explicit operator bool() const { return flat_ < count_; }
  Cursor& operator++() {
    ++flat_;
    const Dim* sizes = shape_.begin();
    Dim* position = position_.data();
    for (int axis = shape_.rank() - 1; axis >= 0 && ++position[axis] == sizes[axis]; --axis) position[axis] = 0;
    return *this;
  }

  /// The position along an axis, counted from the first.
  Dim operator[](int axis) const { return position_[static_cast<std::size_t>(axis)]; }
  /// The number of positions before this one.
  [[nodiscard]] Dim flat() const { return flat_; }

  /// The offset of this position in a tensor that broadcasts to the cursor's shape.
  [[nodiscard]] Dim in(const Shape<>& other) const {
    const Dim* position = position_.data() + (shape_.rank() - other.rank());
    Dim offset = 0;
    for (const Dim size : other) {
      offset = offset * size + (size == 1 ? 0 : *position);
      ++position;
    }
    return offset;
  }

 private:
  Shape<> shape_;
  std::array<Dim, max_rank> position_{};
  Dim count_;
  Dim flat_ = 0;
};

/// The row-major offset in `shape` of the position that is `position_on(axis)` along each axis.
template <class PositionOn>
Dim offset_in(const Shape<>& shape, PositionOn&& position_on) {
  Dim offset = 0;
  int axis = 0;
  for (const Dim size : shape) offset = offset * size + position_on(axis++);
  return offset;
}

}  // namespace flopwise
