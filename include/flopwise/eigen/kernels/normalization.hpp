// Kernels of normalization layers.
#pragma once

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/normalization.hpp"

namespace flopwise {
namespace detail {

// Divides a set by its root mean square, and gives the mean square.
template <class S>
S scale_to_unit(Strip<S> x, double epsilon) {
  const S mean_square = sum_of(x.square()) / static_cast<S>(x.size());
  x *= S(1) / math::sqrt(mean_square + static_cast<S>(epsilon));
  return mean_square;
}

template <class S>
struct Moments {
  S mean;
  S variance;
};

template <class S>
Moments<S> standardise_set(Strip<S> x, double epsilon) {
  const S mean = sum_of(x) / static_cast<S>(x.size());
  x -= mean;
  return {mean, scale_to_unit<S>(x, epsilon)};
}

// Scales and shifts every line along an axis. Either factor may be absent.
template <class S>
void scale_and_shift_along(int axis, NdArray<S>& y, NdArray<S>* scale, NdArray<S>* shift) {
  for (Dim i = 0; i < y.lines(axis); ++i) {
    Strip<S> line = y.line(axis, i);
    if (scale != nullptr) line *= scale->array();
    if (shift != nullptr) line += shift->array();
  }
}

template <class S>
void apply_learned(int axis, NdArray<S>& y, KernelCall<S>& call) {
  scale_and_shift_along(axis, y, call.find_weight("weight"), call.find_weight("bias"));
}

// The factors s and t of x * s + t.
template <class S>
void prepare_stored(double epsilon, KernelCall<S>& call) {
  const NdArray<S>* weight = call.find_weight("weight");
  const NdArray<S>* bias = call.find_weight("bias");
  const NdArray<S>& mean = call.weight("running_mean");
  const NdArray<S>& variance = call.weight("running_var");
  call.prepared.assign(2, mean);
  for (Dim c = 0; c < mean.size(); ++c) {
    const S scale = (weight != nullptr ? (*weight)[c] : S(1)) / math::sqrt(variance[c] + static_cast<S>(epsilon));
    call.prepared[0][c] = scale;
    call.prepared[1][c] = (bias != nullptr ? (*bias)[c] : S(0)) - mean[c] * scale;
  }
}

template <class S>
void apply_stored(Layout layout, KernelCall<S>& call) {
  NdArray<S>& y = call.output(call.input());
  scale_and_shift_along(channel_axis(layout, y.rank()), y, &call.prepared.at(0), &call.prepared.at(1));
}

template <class S>
void normalize_groups(Dim groups, Layout layout, double epsilon, KernelCall<S>& call) {
  NdArray<S> y = to_channels_first(NdArray<S>(call.input()), layout);
  NdArray<S> sets = y.view(Shape<>(y.size(0) * groups, floor_div(y.shape().elements(1, y.rank()), groups)));
  for (Dim set = 0; set < sets.size(0); ++set) standardise_set<S>(sets.line(1, set), epsilon);
  apply_learned(1, y, call);
  call.output(from_channels_first(y, layout));
}

// A view whose rows are the last axes.
template <class S>
NdArray<S> rows_of_last(const NdArray<S>& x, int axes) {
  return x.view(Shape<>(x.shape().elements(0, x.rank() - axes), x.shape().elements(x.rank() - axes, x.rank())));
}

}  // namespace detail

template <class S>
void prepare(const BatchNorm& op, KernelCall<S>& call) {
  if (!op.uses_batch_statistics()) detail::prepare_stored(op.epsilon, call);
}

// The stored variance follows the batch's own, as in ONNX, without PyTorch's correction by n / (n - 1).
template <class S>
void kernel(const BatchNorm& op, KernelCall<S>& call) {
  if (!op.uses_batch_statistics()) return detail::apply_stored(op.layout, call);
  const int channels = channel_axis(op.layout, call.input().rank());
  NdArray<S> y = detail::with_axis_moved(call.input(), channels, 0);
  NdArray<S> sets = detail::rows_of_last(y, y.rank() - 1);
  const auto follow = [&](S& stored, const S& seen) { stored += static_cast<S>(op.momentum) * (seen - stored); };
  for (Dim c = 0; c < sets.size(0); ++c) {
    const detail::Moments<S> moments = detail::standardise_set<S>(sets.line(1, c), op.epsilon);
    if (!op.running_stats) continue;
    follow(call.weight("running_mean")[c], moments.mean);
    follow(call.weight("running_var")[c], moments.variance);
  }
  detail::apply_learned(0, y, call);
  call.output(detail::with_axis_moved(y, 0, channels));
}

template <class S>
void kernel(const LayerNorm& op, KernelCall<S>& call) {
  NdArray<S> sets = detail::rows_of_last(call.output(call.input()), op.axes);
  for (Dim set = 0; set < sets.size(0); ++set) detail::standardise_set<S>(sets.line(1, set), op.epsilon);
  detail::apply_learned(1, sets, call);
}

template <class S>
void kernel(const RMSNorm& op, KernelCall<S>& call) {
  NdArray<S> sets = detail::rows_of_last(call.output(call.input()), op.axes);
  for (Dim set = 0; set < sets.size(0); ++set) detail::scale_to_unit<S>(sets.line(1, set), op.epsilon);
  detail::apply_learned(1, sets, call);
}

template <class S>
void kernel(const GroupNorm<>& op, KernelCall<S>& call) {
  detail::normalize_groups(op.groups, op.options.layout, op.options.epsilon, call);
}

template <class S>
void prepare(const InstanceNorm& op, KernelCall<S>& call) {
  if (op.running_stats) detail::prepare_stored(op.epsilon, call);
}

template <class S>
void kernel(const InstanceNorm& op, KernelCall<S>& call) {
  if (op.running_stats) return detail::apply_stored(op.layout, call);
  detail::normalize_groups(call.input().size(channel_axis(op.layout, call.input().rank())), op.layout, op.epsilon,
                           call);
}

template <class S>
void kernel(const LocalResponseNorm& op, KernelCall<S>& call) {
  NdArray<S>& y = call.output(call.input());
  const int axis = channel_axis(op.layout, y.rank());
  const auto factor = static_cast<S>(op.alpha / static_cast<double>(op.size.value));
  NdArray<S> squares(Shape<>(y.size(axis) + op.size - 1));  // with zeros past both edges
  for (Dim i = 0; i < y.lines(axis); ++i) {
    Strip<S> x = y.line(axis, i);
    for (Dim c = 0; c < x.size(); ++c) squares[c + (op.size - 1) / 2] = x[c] * x[c];
    for (Dim c = 0; c < x.size(); ++c) {
      const S sum = detail::sum_of(squares.array().segment(c, op.size.value));
      x[c] /= math::pow(static_cast<S>(op.k) + factor * sum, static_cast<S>(op.beta));
    }
  }
}

}  // namespace flopwise
