// Kernels that read or write where a tensor of indices says, or that make one.
#pragma once

#include "flopwise/eigen/kernels/functions.hpp"
#include "flopwise/ops/data_dependent.hpp"
#include "flopwise/ops/indexing.hpp"

namespace flopwise {
namespace detail {

// The first axis of the data that the indices address, and how many they address.
inline std::pair<int, int> addressed_axes(const Gather& op, const Shape<>& data, const Shape<>& indices) {
  if (op.indexing == Indexing::tuples) return {op.batch_axes, static_cast<int>(indices[-1])};
  return {axis_index(op.axis, data.rank()), 1};
}

inline Shape<> addressed_shape(const Gather& op, const Shape<>& data, const Shape<>& indices) {
  if (op.indexing == Indexing::elements) return indices;
  const auto [first, count] = addressed_axes(op, data, indices);
  const Shape<> listed =
      axes_between(indices, op.batch_axes, indices.rank() - (op.indexing == Indexing::tuples ? 1 : 0));
  return joined(joined(axes_between(data, 0, first), listed), axes_between(data, first + count, data.rank()));
}

// The offset in the data, which is the first input, of one position of the addressed shape.
template <class S>
Dim address_of(const Gather& op, const Cursor& at, const KernelCall<S>& call) {
  const Shape<>& data = call.input(0).shape();
  const NdArray<S>& indices = call.input(1);
  const std::pair<int, int> addressed = addressed_axes(op, data, indices.shape());
  const int first = addressed.first;
  if (op.indexing == Indexing::elements)
    return offset_in(data,
                     [&](int axis) { return axis == first ? call.index(indices[at.flat()], data[axis]) : at[axis]; });

  const int listed = indices.rank() - (op.indexing == Indexing::tuples ? 1 : 0);
  const Dim entry = offset_in(indices.shape(), [&](int axis) {
    return axis == listed ? 0 : at[axis < op.batch_axes ? axis : first + axis - op.batch_axes];
  });
  return offset_in(data, [&](int axis) {
    if (axis < first) return at[axis];
    if (axis < first + addressed.second) return call.index(indices[entry + axis - first], data[axis]);
    return at[axis - addressed.second + listed - op.batch_axes];
  });
}

}  // namespace detail

template <class S>
void kernel(const Gather& op, KernelCall<S>& call) {
  const NdArray<S>& data = call.input(0);
  NdArray<S>& y = call.output(detail::addressed_shape(op, data.shape(), call.input(1).shape()));
  for (Cursor at(y.shape()); at; ++at) y[at.flat()] = data[detail::address_of(op, at, call)];
}

template <class S>
void kernel(const Scatter& op, KernelCall<S>& call) {
  const NdArray<S>& updates = call.input(2);
  NdArray<S>& y = call.output(call.input(0));
  for (Cursor at(updates.shape()); at; ++at) {
    S& target = y[detail::address_of(Gather{op.axis, op.indexing}, at, call)];
    target = op.combine ? detail::apply(*op.combine, target, updates[at.flat()], y.type()) : updates[at.flat()];
  }
}

// An index that is out of range turns nothing on.
template <class S>
void kernel(const NonZero& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  NdArray<S>& y = call.output(Shape<>(x.rank(), op.count));
  Dim found = 0;
  for (Dim i = 0; i < x.size(); ++i) {
    if (x[i] == S(0.0) || found == op.count) continue;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Dim coordinate = i / x.shape().elements(axis + 1, x.rank()) % x.size(axis);
      y[axis * op.count + found] = S(static_cast<double>(coordinate));
    }
    ++found;
  }
}

template <class S>
void kernel(const OneHot& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  const int axis = axis_index(op.axis, x.rank() + 1);
  Shape<> shape = detail::axes_between(x.shape(), 0, axis);
  shape.push_back(op.depth);
  NdArray<S>& y = call.output(detail::joined(shape, detail::axes_between(x.shape(), axis, x.rank())));
  const auto depth = static_cast<double>(op.depth.value);
  for (S& value : y) value = static_cast<S>(op.off);
  for (Dim i = 0; i < x.size(); ++i)
    if (const double index = std::trunc(static_cast<double>(x[i])); index >= -depth && index < depth)
      y.line(axis, i)[call.index(x[i], op.depth)] = static_cast<S>(op.on);
}

}  // namespace flopwise
