// Gradients of softmax, of its logarithm, and of the losses.
#pragma once

#include "flopwise/eigen/gradients/call.hpp"
#include "flopwise/eigen/kernels/loss.hpp"
#include "flopwise/eigen/kernels/reduction.hpp"

namespace flopwise::detail {

template <class S>
void gradient_kernel(const Softmax& op, GradientCall<S>& call) {
  for (Dim line = 0; line < call.output_gradient.lines(op.axis); ++line) {
    const auto y = call.forward.outputs.at(0).line(op.axis, line);
    const auto g = call.output_gradient.line(op.axis, line);
    const S expected = sum_of(g * y);
    for (Dim i = 0; i < y.size(); ++i) call.gradient(0).line(op.axis, line)[i] = y[i] * (g[i] - expected);
  }
}

template <class S>
void gradient_kernel(const LogSoftmax& op, GradientCall<S>& call) {
  for (Dim line = 0; line < call.output_gradient.lines(op.axis); ++line) {
    const auto y = call.forward.outputs.at(0).line(op.axis, line);
    const auto g = call.output_gradient.line(op.axis, line);
    const S total = sum_of(g);
    for (Dim i = 0; i < y.size(); ++i) call.gradient(0).line(op.axis, line)[i] = g[i] - math::exp(y[i]) * total;
  }
}

// The gradient of the terms of a loss: one for each of them, or one for all.
template <class S>
NdArray<S> term_gradients(LossReduction reduction, Dim terms, const GradientCall<S>& call) {
  NdArray<S> g = call.output_gradient;
  if (reduction == LossReduction::mean) g[0] /= static_cast<S>(static_cast<double>(terms));
  return g;
}

// Keeps the logarithm of each line's sum of powers.
template <class S>
void keep_for_gradients(const CrossEntropy& op, GradientCall<S>& call) {
  const NdArray<S>& logits = call.source(0);
  NdArray<S>& log_sums = call.kept.emplace_back(Shape<>(logits.lines(op.axis)));
  for (Dim line = 0; line < log_sums.size(); ++line) {
    const auto x = logits.line(op.axis, line);
    const S largest = max_of(x);
    log_sums[line] = largest + math::log(sum_of((x - largest).exp()));
  }
}

// A target of probabilities adds up to 1 on each line.
template <class S>
void gradient_kernel(const CrossEntropy& op, GradientCall<S>& call) {
  const NdArray<S>& target = call.source(1);
  const NdArray<S>& log_sums = call.kept[0];
  const bool probabilities = target.rank() == call.source(0).rank();
  const NdArray<S> weights = term_gradients(op.reduction, log_sums.size(), call);
  for (Dim line = 0; line < log_sums.size(); ++line) {
    const auto x = call.source(0).line(op.axis, line);
    const S g = weights[op.reduction == LossReduction::none ? line : 0];
    for (Dim i = 0; call.wants(1) && i < x.size(); ++i)
      call.gradient(1).line(op.axis, line)[i] = g * (log_sums[line] - x[i]);
    if (!call.wants(0)) continue;
    Strip<S> result = call.gradient(0).line(op.axis, line);
    for (Dim i = 0; i < x.size(); ++i) result[i] = math::exp(x[i] - log_sums[line]);
    if (probabilities)
      result -= target.line(op.axis, line);
    else
      result[call.forward.index(target[line], x.size())] -= S(1);
    result *= g;
  }
}

template <class S>
void gradient_kernel(const SquaredError& op, GradientCall<S>& call) {
  const NdArray<S>& x = call.source(0);
  NdArray<S> doubled = term_gradients(op.reduction, x.size(), call);
  for (S& g : doubled) g *= S(2);
  for (Dim i = 0; i < x.size(); ++i) {
    const S value = doubled[op.reduction == LossReduction::none ? i : 0] * (x[i] - call.source(1)[i]);
    if (call.wants(0)) call.gradient(0)[i] = value;
    if (call.wants(1)) call.gradient(1)[i] = -value;
  }
}

}  // namespace flopwise::detail
