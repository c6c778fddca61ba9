// Gradients of matrix products and convolutions.
#pragma once

#include "flopwise/eigen/gradients/call.hpp"
#include "flopwise/eigen/kernels/conv.hpp"
#include "flopwise/eigen/kernels/matmul.hpp"

namespace flopwise::detail {

template <class S>
void sum_into_bias(NdArray<S>& bias, const NdArray<S>& g, int axis) {
  for (Dim position = 0; position < g.lines(axis); ++position) bias.array() += g.line(axis, position);
}

template <class S>
void gradient_kernel(const Linear<>& op, GradientCall<S>& call) {
  const NdArray<S>& x = call.source(0);
  const Dim rows = x.lines(-1);
  const Dim width = x.size(-1);
  const auto g = call.output_gradient.matrix(rows, op.units);
  if (call.wants(0)) contract(call.gradient(0).matrix(rows, width), g, call.source(1).matrix(op.units, width));
  if (call.wants(1)) contract(call.gradient(1).matrix(op.units, width), g.transposed(), x.matrix(rows, width));
  if (call.wants(2)) sum_into_bias(call.gradient(2), call.output_gradient, -1);
}

// All the products that a broadcast matrix takes part in add to its one gradient.
template <class S>
void gradient_kernel(const MatMul& op, GradientCall<S>& call) {
  const auto batch_of = [](const NdArray<S>& x) { return axes_between(x.shape(), 0, x.rank() - 2); };
  for (Cursor at(common_shape(batch_of(call.source(0)), batch_of(call.source(1)))); at; ++at) {
    const auto matrix = [&](NdArray<S>& x, bool left) {
      if (x.rank() == 1) return left ? x.matrix(1, x.size()) : x.matrix(x.size(), 1);
      const MatrixView<S> stored = x.matrix(x.size(-2), x.size(-1), at.in(batch_of(x)));
      return (left ? op.transpose_a : op.transpose_b) ? stored.transposed() : stored;
    };
    const MatrixView<S> a = matrix(call.source(0), true);
    const MatrixView<S> b = matrix(call.source(1), false);
    const MatrixView<S> g = call.output_gradient.matrix(a.rows, b.cols, at.flat());
    if (call.wants(0)) contract(matrix(call.gradient(0), true), g, b.transposed());
    if (call.wants(1)) contract(matrix(call.gradient(1), false), a.transposed(), g);
  }
}

// For each tap, a group's values at the windows times those that the tap falls on, which are zero on padding.
template <class S>
void correlate(NdArray<S>& weight, const NdArray<S>& windowed, const NdArray<S>& tapped, Dim groups, const Taps& taps) {
  const Dim rows = weight.size(0) / groups;
  const Dim cols = weight.size(1);
  const Dim size = taps.per_window();
  NdArray<S> scratch(Shape<>(taps.windows(), cols));
  const MatrixView<S> under_tap = scratch.matrix(taps.windows(), cols);
  for (Dim part = 0; part < windowed.size(0) * groups; ++part) {
    const auto image = tapped.matrix(cols, taps.tapped_sides().elements(), part);
    S* group = weight.matrix(rows, cols * size, part % groups).data;
    for (Dim tap = 0; tap < size; ++tap) {
      for (Dim window = 0; window < taps.windows(); ++window) {
        const Dim at = taps.offset(window, tap);
        for (Dim col = 0; col < cols; ++col) under_tap(window, col) = at < 0 ? S(0) : image(col, at);
      }
      contract(MatrixView<S>{group + tap, rows, cols, cols * size, size}, windowed.matrix(rows, taps.windows(), part),
               under_tap);
    }
  }
}

// A convolution and the transposed one over the same taps are each other's input gradient.
template <class S>
void convolution_gradients(const ConvPlan& plan, GradientCall<S>& call) {
  const NdArray<S> x = to_channels_first(call.source(0), plan.layout);
  const NdArray<S> g = to_channels_first(call.output_gradient, plan.layout);
  const NdArray<S>& weight = call.source(1);
  const NdArray<S>& windowed = plan.transposed ? x : g;
  const NdArray<S>& tapped = plan.transposed ? g : x;
  const Dim groups = tapped.size(1) / weight.size(1);
  const Taps taps(plan.axes, plan.transposed);
  if (call.wants(0))
    call.gradients[0] = from_channels_first(
        plan.transposed ? convolve(g, weight, groups, taps) : convolve_transposed(g, weight, groups, taps),
        plan.layout);
  if (call.wants(1)) correlate(call.gradient(1), windowed, tapped, groups, taps);
  if (call.wants(2)) sum_into_bias(call.gradient(2), g, 1);
}

// Ordinary, depthwise and transposed convolutions.
template <class T, class S>
requires requires { T::transposed; }
void gradient_kernel(const T& op, GradientCall<S>& call) {
  convolution_gradients(plan_of(op, call.source(0).shape()), call);
}

}  // namespace flopwise::detail
