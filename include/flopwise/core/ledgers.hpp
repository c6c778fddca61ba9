// What an op's `weights` and `traffic` rules write to.
#pragma once

#include "flopwise/core/guarded.hpp"
#include "flopwise/core/tensor_spec.hpp"

namespace flopwise::detail {

// Sums the tensors that an op declares.
template <class N>
struct WeightTotals {
  Precision precision;
  N params{};
  N buffers{};
  N weight_bytes{};
  N state_bytes{};
  bool possible = true;

  template <class D>
  FLOPWISE_INLINE constexpr void param(const char* /*name*/, const Shape<D>& shape) {
    add(params, weight_bytes, shape, precision.weights);
  }
  template <class D>
  FLOPWISE_INLINE constexpr void bias(const char* /*name*/, const Shape<D>& shape) {
    add(params, weight_bytes, shape, precision.biases);
  }
  template <class D>
  FLOPWISE_INLINE constexpr void buffer(const char* /*name*/, const Shape<D>& shape) {
    add(buffers, weight_bytes, shape, precision.weights);
  }
  template <class D>
  FLOPWISE_INLINE constexpr void state(const char* /*name*/, const Shape<D>& shape) {
    N elements{};
    add(elements, state_bytes, shape, precision.state);
  }

 private:
  template <class D>
  FLOPWISE_INLINE constexpr void add(N& elements, N& bytes, const Shape<D>& shape, ElementType type) {
    possible = possible && shape.possible();
    elements += N(shape.elements());
    bytes += bytes_of(N(shape.elements()), type);
  }
};

}  // namespace flopwise::detail

namespace flopwise {

/// What an op's `traffic` rule fills in, in elements. An op needs that rule only if it does not simply read all
/// its inputs and weights, and read and write all its state. Outputs are written without being named here.
template <class N>
class Traffic {
 public:
  FLOPWISE_INLINE constexpr Traffic(const detail::Precision& precision, N& read, N& written)
      : precision_(precision), read_(&read), written_(&written) {}

  /// Reads all of an input.
  template <class D>
  FLOPWISE_INLINE constexpr void read(const TensorSpec<D>& x) {
    read(x, N(x.elements()));
  }
  /// Reads so many elements of an input.
  template <class D>
  FLOPWISE_INLINE constexpr void read(const TensorSpec<D>& x, const N& elements) {
    *read_ += detail::bytes_of(elements, x.type);
  }
  FLOPWISE_INLINE constexpr void read_weights(const N& elements) {
    *read_ += detail::bytes_of(elements, precision_.weights);
  }
  FLOPWISE_INLINE constexpr void read_state(const N& elements) {
    *read_ += detail::bytes_of(elements, precision_.state);
  }
  FLOPWISE_INLINE constexpr void write_state(const N& elements) {
    *written_ += detail::bytes_of(elements, precision_.state);
  }

 private:
  detail::Precision precision_;
  N* read_;
  N* written_;
};

}  // namespace flopwise
