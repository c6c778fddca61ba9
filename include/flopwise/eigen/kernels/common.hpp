// What many kernels need. A reduction over n elements is n operations from its neutral element.
#pragma once

#include <algorithm>
#include <limits>

#include "flopwise/eigen/kernel.hpp"
#include "flopwise/ops/axes.hpp"
#include "flopwise/ops/layout.hpp"

namespace flopwise::detail {

template <class S>
inline constexpr S infinity = std::numeric_limits<S>::infinity();

// Reading a flag is logic, not a compare.
template <class S>
bool is_set(const S& flag) {
  return static_cast<double>(flag) != 0;
}

// Both sides have been computed by the time that one is picked.
template <class S>
S pick(bool condition, const S& chosen, const S& otherwise) {
  return condition ? chosen : otherwise;
}

template <class Expression>
auto sum_of(const Expression& terms) {
  typename Expression::Scalar sum(0);
  for (Eigen::Index i = 0; i < terms.size(); ++i) sum += terms.coeff(i);
  return sum;
}

template <class Expression>
auto max_of(const Expression& terms) {
  auto largest = -infinity<typename Expression::Scalar>;
  for (Eigen::Index i = 0; i < terms.size(); ++i) largest = std::max(largest, terms.coeff(i));
  return largest;
}

template <class Line>
void softmax_in_place(Line x) {
  const auto largest = max_of(x);
  for (Eigen::Index i = 0; i < x.size(); ++i) x[i] = math::exp(x[i] - largest);
  x /= sum_of(x);
}

// A stream's own state, else a copy of the initial one, else zeros.
template <class S>
NdArray<S> first_state(KernelCall<S>& call, std::size_t input, const char* name, const Shape<>& shape) {
  if (const NdArray<S>* kept = call.find_weight(name)) return kept->view(shape);
  return input < call.inputs.size() ? call.input(input) : NdArray<S>(shape);
}

// The shape that two broadcast to.
inline Shape<> common_shape(const Shape<>& a, const Shape<>& b) {
  const int rank = std::max(a.rank(), b.rank());
  return Shape<>::generate(rank, [&](int axis) {
    const int back = axis - rank;
    return back >= -a.rank() && (back < -b.rank() || a[back] != 1) ? a[back] : b[back];
  });
}

// A copy whose axis i is axis order[i] of x.
template <class S>
NdArray<S> permuted(const NdArray<S>& x, const Axes& order) {
  const int rank = x.rank();
  NdArray<S> y(x.spec().with(Shape<>::generate(rank, [&](int axis) { return x.shape()[order[axis]]; })));
  std::array<Dim, max_rank> steps{};
  for (int axis = 0; axis < rank; ++axis)
    steps[static_cast<std::size_t>(axis)] = x.shape().elements(axis_index(order[axis], rank) + 1, rank);
  for (Cursor at(y.shape()); at; ++at) {
    Dim offset = 0;
    for (int axis = 0; axis < rank; ++axis) offset += at[axis] * steps[static_cast<std::size_t>(axis)];
    y[at.flat()] = x[offset];
  }
  return y;
}

// A view if the axis is there already, else a copy.
template <class S>
NdArray<S> with_axis_moved(const NdArray<S>& x, int from, int to) {
  if (from == to) return x.view(x.shape());
  Axes order;
  for (int axis = 0, next = 0; axis < x.rank(); ++axis) {
    if (next == from) ++next;
    order.push_back(axis == to ? from : next++);
  }
  return permuted(x, order);
}

// Kernels with a layout are written for channels first, between these two.
template <class S>
NdArray<S> to_channels_first(const NdArray<S>& x, Layout layout) {
  return with_axis_moved(x, channel_axis(layout, x.rank()), 1);
}
template <class S>
NdArray<S> from_channels_first(const NdArray<S>& x, Layout layout) {
  return with_axis_moved(x, 1, channel_axis(layout, x.rank()));
}

// The sizes from axis `first` up to, but without, axis `last`.
inline Shape<> axes_between(const Shape<>& shape, int first, int last) {
  return Shape<>::generate(std::max(last - first, 0), [&](int axis) { return shape[first + axis]; });
}

inline Shape<> joined(Shape<> first, const Shape<>& second) {
  for (const Dim size : second) first.push_back(size);
  return first;
}

}  // namespace flopwise::detail
