// The kernels of the ops in ops/imported_ops.hpp.
#pragma once

#include <cmath>
#include <numbers>

#include "flopwise/eigen/kernel.hpp"
#include "flopwise/ops/imported_ops.hpp"

namespace flopwise {

/// Normal numbers come from pairs of uniform ones, by Box and Muller's transform.
template <class S>
void kernel(const RandomFill& op, KernelCall<S>& call) {
  for (S& element : call.output(op.sizes)) {
    const double u = call.noise.next();
    element = S(op.normal ? std::sqrt(-2 * std::log(1 - u)) * std::cos(2 * std::numbers::pi * call.noise.next()) : u);
  }
}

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

}  // namespace flopwise
