#pragma once

#include <span>

#include "flopwise/core/element_type.hpp"
#include "flopwise/core/shape.hpp"

namespace flopwise {

/// All that rules know of a tensor: its shape and element type.
///
/// A type that is given, here or by an op such as `Cast`, stays with the tensors computed from this one.
/// Otherwise each tensor has the activation type in force where it is written.
template <class D = Dim>
struct TensorSpec {
  Shape<D> shape;
  ElementType type = ElementType::float32;
  bool explicit_type = false;

  constexpr TensorSpec() = default;
  FLOPWISE_INLINE constexpr TensorSpec(const Shape<D>& sizes) : shape(sizes) {}
  FLOPWISE_INLINE constexpr TensorSpec(const Shape<D>& sizes, ElementType element)
      : shape(sizes), type(element), explicit_type(true) {}

  [[nodiscard]] FLOPWISE_INLINE constexpr int rank() const { return shape.rank(); }
  [[nodiscard]] FLOPWISE_INLINE constexpr D elements() const { return shape.elements(); }

  /// A tensor of this one's type and another shape.
  template <class E>
  [[nodiscard]] FLOPWISE_INLINE constexpr TensorSpec<E> with(const Shape<E>& sizes) const {
    TensorSpec<E> spec(sizes, type);
    spec.explicit_type = explicit_type;
    return spec;
  }

  friend constexpr bool operator==(const TensorSpec& a, const TensorSpec& b) {
    return a.type == b.type && a.shape == b.shape;
  }
};

/// The inputs or outputs of an op, as its rules see them.
template <class D>
using Specs = std::span<const TensorSpec<D>>;

}  // namespace flopwise
