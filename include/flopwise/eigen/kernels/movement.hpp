// Kernels that view, copy or fill, without arithmetic.
#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/data_dependent.hpp"
#include "flopwise/ops/join.hpp"
#include "flopwise/ops/reshape.hpp"
#include "flopwise/ops/slice.hpp"
#include "flopwise/ops/source.hpp"

namespace flopwise {
namespace detail {

// For each axis, the input position that each output position takes; a negative one takes the filler.
class Selection {
 public:
  explicit Selection(const Shape<>& input) : positions_(static_cast<std::size_t>(input.rank())) {
    for (int axis = 0; axis < input.rank(); ++axis) take(axis, 0, input[axis]);
  }

  std::vector<Dim>& along(Dim axis) { return positions_[static_cast<std::size_t>(axis_index(axis, rank()))]; }

  std::vector<Dim>& take(Dim axis, Dim start, Dim stop, Dim step = 1) {
    std::vector<Dim>& list = along(axis);
    list.clear();
    // The step is cut to what is left, so that a huge one cannot overflow.
    for (Dim i = start; step > 0 ? i < stop : i > stop;
         i += step > 0 ? minimum(step, stop - i) : maximum(step, stop - i))
      list.push_back(i);
    return list;
  }

  template <class S>
  NdArray<S> from(const NdArray<S>& x, S filler = S(0)) {
    NdArray<S> y(Shape<>::generate(rank(), [&](int axis) { return std::ssize(along(axis)); }));
    for (Cursor at(y.shape()); at; ++at) {
      bool inside = true;
      const Dim offset = offset_in(x.shape(), [&](int axis) {
        const Dim position = along(axis)[static_cast<std::size_t>(at[axis])];
        inside = inside && position >= 0;
        return position;
      });
      y[at.flat()] = inside ? x[offset] : filler;
    }
    return y;
  }

 private:
  [[nodiscard]] int rank() const { return static_cast<int>(positions_.size()); }

  std::vector<std::vector<Dim>> positions_;
};

// The position on an axis of that size that padding repeats at position i, or -1 for the constant.
inline Dim padded_from(PadMode mode, Dim i, Dim size) {
  if (i >= 0 && i < size) return i;
  const auto within = [&](Dim period) { return (i % period + period) % period; };
  switch (mode) {
    case PadMode::constant: return -1;
    case PadMode::edge: return i < 0 ? 0 : size - 1;
    case PadMode::wrap: return within(size);
    case PadMode::symmetric: return minimum(within(2 * size), 2 * size - 1 - within(2 * size));
    case PadMode::reflect: return size == 1 ? 0 : minimum(within(2 * size - 2), 2 * size - 2 - within(2 * size - 2));
  }
  return -1;
}

}  // namespace detail

template <class S>
void kernel(const Identity& /*op*/, KernelCall<S>& call) {
  call.output(call.input().view(call.input().shape()));
}

template <class S>
void kernel(const Flatten& op, KernelCall<S>& call) {
  const Shape<>& x = call.input().shape();
  const int first = axis_index(op.first, x.rank());
  const int end = axis_index(op.last, x.rank()) + 1;
  Shape<> shape = detail::axes_between(x, 0, first);
  shape.push_back(x.elements(first, end));
  call.output(call.input().view(detail::joined(shape, detail::axes_between(x, end, x.rank()))));
}

template <class S>
void kernel(const Reshape<>& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  call.output(
      x.view(op.inferred < 0 ? op.target : op.target.with(op.inferred, floor_div(x.size(), op.target.elements()))));
}

template <class S>
void kernel(const Permute& op, KernelCall<S>& call) {
  call.output(detail::permuted(call.input(), op.order));
}

template <class S>
void kernel(const Expand<>& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  NdArray<S>& y = call.output(detail::common_shape(x.shape(), op.target));
  for (Cursor at(y.shape()); at; ++at) y[at.flat()] = x[at.in(x.shape())];
}

template <class S>
void kernel(const Tile& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  NdArray<S>& y = call.output(Shape<>::generate(x.rank(), [&](int axis) { return x.size(axis) * op.times[axis]; }));
  for (Cursor at(y.shape()); at; ++at)
    y[at.flat()] = x[offset_in(x.shape(), [&](int axis) { return at[axis] % x.size(axis); })];
}

template <class S>
void kernel(const Concat& op, KernelCall<S>& call) {
  Dim length = 0;
  for (const NdArray<S>& x : call.inputs) length += x.size(op.axis);
  NdArray<S>& y = call.output(call.input().shape().with(op.axis, length));
  const int first = axis_index(op.axis, y.rank());
  S* next = y.data();
  for (Dim outer = 0; outer < y.shape().elements(0, first); ++outer)
    for (const NdArray<S>& x : call.inputs) {
      const Dim run = x.shape().elements(first, x.rank());
      next = std::copy_n(x.data() + outer * run, run, next);
    }
}

template <class S>
void kernel(const Split<>& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  detail::Selection selection(x.shape());
  for (Dim part = 0, start = 0; part < op.parts; ++part) {
    const Dim stop = start + (op.sizes.empty() ? x.size(op.axis) / op.parts : op.sizes[static_cast<std::size_t>(part)]);
    selection.take(op.axis, std::exchange(start, stop), stop);
    call.output(selection.from(x));
  }
}

template <class S>
void kernel(const Slice<>& op, KernelCall<S>& call) {
  detail::Selection selection(call.input().shape());
  for (int i = 0; i < op.axes.size(); ++i) {
    const auto& [start, stop, step] = op.cuts[static_cast<std::size_t>(i)];
    selection.take(op.axes[i], start, stop, step);
  }
  call.output(selection.from(call.input()));
}

template <class S>
void kernel(const Pad<>& op, KernelCall<S>& call) {
  detail::Selection selection(call.input().shape());
  for (int i = 0; i < op.axes.size(); ++i) {
    const auto& [before, after] = op.margins[static_cast<std::size_t>(i)];
    const Dim size = call.input().shape()[op.axes[i]];
    for (Dim& position : selection.take(op.axes[i], -before, size + after))
      position = detail::padded_from(op.mode, position, size);
  }
  call.output(selection.from(call.input(), static_cast<S>(op.value)));
}

template <class S>
void kernel(const Triangle& op, KernelCall<S>& call) {
  NdArray<S>& y = call.output(call.input());
  for (Cursor at(y.shape()); at; ++at) {
    const Dim diagonal = at[y.rank() - 1] - at[y.rank() - 2];
    if (op.upper ? diagonal < op.diagonal : diagonal > op.diagonal) y[at.flat()] = S(0);
  }
}

template <class S>
void kernel(const Zeros<>& op, KernelCall<S>& call) {
  for (S& value : call.output(op.sizes)) value = static_cast<S>(op.value);
}

/// Normal numbers come from pairs of uniform ones, by Box and Muller's transform.
template <class S>
void kernel(const RandomFill& op, KernelCall<S>& call) {
  for (S& element : call.output(op.sizes)) {
    const double u = call.noise.next();
    element = S(op.normal ? std::sqrt(-2 * std::log(1 - u)) * std::cos(2 * std::numbers::pi * call.noise.next()) : u);
  }
}

template <class S>
void kernel(const Parameter<>& op, KernelCall<S>& call) {
  call.output(call.weight("weight").view(op.sizes));
}

template <class S>
void kernel(const Buffer<>& op, KernelCall<S>& call) {
  call.output(call.weight("values").view(op.sizes));
}

}  // namespace flopwise
