// Kernels that change only the axes or the order of a tensor's elements.
#pragma once

#include <algorithm>
#include <vector>

#include "flopwise/eigen/kernels/movement.hpp"
#include "flopwise/ops/rearrange.hpp"

namespace flopwise {
namespace detail {

inline Shape<> with_unit_axes(const Shape<>& x, const Axes& axes) {
  const int rank = x.rank() + axes.size();
  Shape<> shape;
  for (const Dim* size = x.begin(); shape.rank() < rank;)
    shape.push_back(axes.contains(shape.rank(), rank) ? 1 : *size++);
  return shape;
}

}  // namespace detail

template <class S>
void kernel(const Squeeze& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  Shape<> shape;
  for (int axis = 0; axis < x.rank(); ++axis)
    if (!op.axes.contains(axis, x.rank())) shape.push_back(x.size(axis));
  call.output(x.view(shape));
}

template <class S>
void kernel(const Unsqueeze& op, KernelCall<S>& call) {
  call.output(call.input().view(detail::with_unit_axes(call.input().shape(), op.axes)));
}

template <class S>
void kernel(const Stack& op, KernelCall<S>& call) {
  NdArray<S>& y =
      call.output(detail::with_unit_axes(call.input().shape(), op.axis).with(op.axis, std::ssize(call.inputs)));
  const Dim run = y.shape().elements(axis_index(op.axis, y.rank()) + 1, y.rank());
  S* next = y.data();
  for (Dim first = 0; first < call.input().size(); first += run)
    for (const NdArray<S>& x : call.inputs) next = std::copy_n(x.data() + first, run, next);
}

template <class S>
void kernel(const Roll<>& op, KernelCall<S>& call) {
  detail::Selection selection(call.input().shape());
  for (int i = 0; i < op.axes.size(); ++i) {
    std::vector<Dim>& positions = selection.along(op.axes[i]);
    if (positions.empty()) continue;
    const Dim shift = op.shifts[static_cast<std::size_t>(i)] % std::ssize(positions);
    std::rotate(positions.begin(), (shift > 0 ? positions.end() : positions.begin()) - shift, positions.end());
  }
  call.output(selection.from(call.input()));
}

// Each pixel of the wide image has its place in the deep one, and is copied in one direction or the other.
template <class S>
void kernel(const BlockShuffle& op, KernelCall<S>& call) {
  const int rank = call.input().rank(), depth = rank - 3;
  const int given_depth = op.options.layout == Layout::channels_first ? depth : rank - 1;
  const NdArray<S> x = detail::with_axis_moved(call.input(), given_depth, depth);
  const Dim side = op.side, area = side * side;
  NdArray<S> y(detail::joined(detail::axes_between(x.shape(), 0, depth),
                              op.to_space ? Shape<>(x.size(-3) / area, x.size(-2) * side, x.size(-1) * side)
                                          : Shape<>(x.size(-3) * area, x.size(-2) / side, x.size(-1) / side)));
  const Shape<>&wide = (op.to_space ? y : x).shape(), &deep = (op.to_space ? x : y).shape();
  for (Cursor at(wide); at; ++at) {
    const Dim inside = at[rank - 2] % side * side + at[rank - 1] % side;
    const Dim channel =
        op.options.order == BlockOrder::channel_first ? at[depth] * area + inside : inside * wide[depth] + at[depth];
    const Dim packed = offset_in(deep, [&](int axis) {
      return axis < depth ? at[axis] : axis == depth ? channel : at[axis] / side;
    });
    y[op.to_space ? at.flat() : packed] = x[op.to_space ? packed : at.flat()];
  }
  call.output(detail::with_axis_moved(y, depth, given_depth));
}

}  // namespace flopwise
