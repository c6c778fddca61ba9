// Kernels of ops along axes.
#pragma once

#include <vector>

#include "flopwise/eigen/kernels/functions.hpp"
#include "flopwise/ops/reduction.hpp"
#include "flopwise/ops/running.hpp"

namespace flopwise {
namespace detail {

template <class S>
S reduced(Reduction kind, Strip<S> x) {
  const auto fold = [&](Binary function, S result) {
    for (Dim i = 0; i < x.size(); ++i) result = apply(function, result, x[i]);
    return result;
  };
  switch (kind) {
    case Reduction::sum: return sum_of(x);
    case Reduction::mean: return sum_of(x) / static_cast<S>(x.size());
    case Reduction::max: return max_of(x);
    case Reduction::min: return fold(Binary::minimum, infinity<S>);
    case Reduction::product: return fold(Binary::multiply, S(1));
    case Reduction::sum_of_squares: return sum_of(x.square());
    case Reduction::l1: return sum_of(x.abs());
    case Reduction::l2: return math::sqrt(sum_of(x.square()));
    case Reduction::log_sum: return math::log(sum_of(x));
    case Reduction::log_sum_exp: {
      const S largest = max_of(x);
      return largest + math::log(sum_of((x - largest).exp()));
    }
    case Reduction::any: return fold(Binary::logical_or, S(0));
    case Reduction::all: return fold(Binary::logical_and, S(1));
  }
  fail("the reduction is not one of Reduction's");
}

// The position of the best element that is not taken. Every element is compared, taken or not.
template <class S>
Dim best_of(Strip<const S> x, bool smallest, bool last_of_equals, const std::vector<bool>& taken = {}) {
  Dim found = -1;
  S best = -infinity<S>;
  for (Dim i = 0; i < x.size(); ++i) {
    const S value = smallest ? -x[i] : x[i];
    const bool better = last_of_equals ? value >= best : value > best;
    if ((!better && found >= 0) || (!taken.empty() && taken[static_cast<std::size_t>(i)])) continue;
    found = i;
    best = value;
  }
  return found;
}

}  // namespace detail

// The reduced axes are moved last, so that each output has one row.
template <class S>
void kernel(const Reduce& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  Axes order;
  Shape<> shape;
  Dim length = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool kept = !op.reduces(axis, x.rank());
    if (kept) order.push_back(axis);
    if (kept || op.keep_dims) shape.push_back(kept ? x.size(axis) : 1);
    if (!kept) length *= x.size(axis);
  }
  for (int axis = 0; axis < x.rank(); ++axis)
    if (op.reduces(axis, x.rank())) order.push_back(axis);
  NdArray<S>& y = call.output(shape);
  NdArray<S> rows = detail::permuted(x, order).view(Shape<>(y.size(), length));
  for (Dim i = 0; i < y.size(); ++i) y[i] = detail::reduced<S>(op.kind, rows.line(1, i));
}

template <class S>
void kernel(const Softmax& op, KernelCall<S>& call) {
  NdArray<S>& y = call.output(call.input());
  for (Dim i = 0; i < y.lines(op.axis); ++i) detail::softmax_in_place(y.line(op.axis, i));
}

template <class S>
void kernel(const LogSoftmax& op, KernelCall<S>& call) {
  NdArray<S>& y = call.output(call.input());
  for (Dim i = 0; i < y.lines(op.axis); ++i) {
    Strip<S> x = y.line(op.axis, i);
    x -= detail::max_of(x);
    x -= math::log(detail::sum_of(x.exp()));
  }
}

template <class S>
void kernel(const ArgMax& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  const int axis = axis_index(op.axis, x.rank());
  NdArray<S>& y = call.output(op.keep_dims ? x.shape().with(axis, 1)
                                           : detail::joined(detail::axes_between(x.shape(), 0, axis),
                                                            detail::axes_between(x.shape(), axis + 1, x.rank())));
  for (Dim i = 0; i < y.size(); ++i)
    y[i] = static_cast<S>(detail::best_of<S>(x.line(axis, i), op.smallest, op.last_of_equals));
}

template <class S>
void kernel(const CumSum& op, KernelCall<S>& call) {
  NdArray<S>& y = call.output(call.input());
  for (Dim i = 0; i < y.lines(op.axis); ++i) {
    Strip<S> x = y.line(op.axis, i);
    S sum(0);
    for (Dim step = 0; step < x.size(); ++step) {
      S& element = x[op.reverse ? x.size() - 1 - step : step];
      const S before = std::exchange(sum, sum + element);
      element = op.exclusive ? before : sum;
    }
  }
}

template <class S>
void kernel(const CumProd& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  NdArray<S>& y = call.output(x.shape());
  const Dim length = x.size(op.axis);
  for (Dim line = 0; length > 0 && line < x.lines(op.axis); ++line) {
    const auto from = x.line(op.axis, line);
    auto to = y.line(op.axis, line);
    S product(1.0);
    for (Dim step = 0; step < length; ++step) {
      const Dim at = op.reverse ? length - 1 - step : step;
      const S before = product;
      product = product * from[at];
      to[at] = op.exclusive ? before : product;
    }
  }
}

template <class S>
void kernel(const TopK& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  NdArray<S>& values = call.output(x.shape().with(op.axis, op.k));
  NdArray<S>& positions = call.output(values.shape());
  for (Dim i = 0; i < x.lines(op.axis); ++i) {
    const Strip<const S> line = x.line(op.axis, i);
    std::vector<bool> taken(static_cast<std::size_t>(line.size()));
    for (Dim place = 0; place < op.k; ++place) {
      const Dim best = detail::best_of<S>(line, op.smallest, false, taken);
      taken[static_cast<std::size_t>(best)] = true;
      values.line(op.axis, i)[place] = line[best];
      positions.line(op.axis, i)[place] = static_cast<S>(best);
    }
  }
}

}  // namespace flopwise
