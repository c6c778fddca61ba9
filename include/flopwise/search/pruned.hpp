// Measures of a model whose weights are pruned to a density, on an engine that skips the zeros.
#pragma once

#include <type_traits>
#include <utility>

#include "flopwise/model/measured_op.hpp"

namespace flopwise {
namespace detail {

// Counts the elements of an op's trained matrices and filters.
struct MatrixElements {
  double elements = 0;

  FLOPWISE_INLINE constexpr void param(const char* /*name*/, const Shape<>& shape) {
    if (shape.rank() > 1) elements += static_cast<double>(shape.elements());
  }
  static constexpr void bias(const char* /*name*/, const Shape<>& /*shape*/) {}
  static constexpr void buffer(const char* /*name*/, const Shape<>& /*shape*/) {}
  static constexpr void state(const char* /*name*/, const Shape<>& /*shape*/) {}
};

// The weights that pruning thins: those that an op's MACs multiply by.
template <class T>
FLOPWISE_INLINE constexpr double prunable_weights(const MeasuredOp<T>& op) {
  MatrixElements own;
  if constexpr (!macs_without_weights<T>)
    if (op.cost.macs != 0) declare_weights(op.op, own, op.in);
  return own.elements;
}

template <class Density, class T>
FLOPWISE_INLINE constexpr double density_of(const Density& density, const MeasuredOp<T>& op) {
  double share = 0;
  if constexpr (std::is_arithmetic_v<Density>)
    share = static_cast<double>(density);
  else
    share = density(op);
  if (!(share >= 0 && share <= 1)) fail("a density is the share of weights that is kept, from 0 to 1");
  return share;
}

}  // namespace detail

/// The MACs that are left when convolutions, linear, recurrent and expert layers keep this share of their weights.
/// `density` is a number from 0 to 1, or a callable that gives one for a `MeasuredOp`. Products of two tensors, as in
/// `MatMul` and attention, stay whole.
template <class Density>
struct PrunedMacs {
  Density density;

  constexpr explicit PrunedMacs(Density kept) : density(std::move(kept)) {}

  template <class T>
  FLOPWISE_INLINE constexpr double operator()(const MeasuredOp<T>& op) const {
    return op.cost.macs.to_double() * (detail::prunable_weights(op) > 0 ? detail::density_of(density, op) : 1);
  }
};

/// The bytes of all weights after the same pruning. Each weight that is kept in a pruned layer takes `index_bits` more,
/// to say where it is. Biases and the weights of normalizations stay whole.
template <class Density>
struct PrunedWeightBytes {
  Density density;
  double index_bits;

  constexpr explicit PrunedWeightBytes(Density kept, double index = 0) : density(std::move(kept)), index_bits(index) {
    if (!(index >= 0 && index <= 64)) detail::fail("an index takes from 0 to 64 bits");
  }

  template <class T>
  FLOPWISE_INLINE constexpr double operator()(const MeasuredOp<T>& op) const {
    const double dense = op.cost.weight_bytes.to_double(), weights = detail::prunable_weights(op);
    if (dense == 0 || weights == 0) return dense;
    const double share = detail::density_of(density, op), bits = bit_size(op.types.other);
    return share == 1 ? dense : dense + weights * (share * (bits + index_bits) - bits) / 8;
  }
};

}  // namespace flopwise
