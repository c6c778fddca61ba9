// Backward rules of normalizations, pools, reductions and losses. g is the gradient of the output y.
#pragma once

#include "flopwise/model/backward/step.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise {
namespace detail {

// The scale's gradient sums g z and the shift's sums g, where z is the standardised input, formed again from the input
// and the statistics of its set. With h = g scale, the input's gradient is r (h - mean(h) - z mean(h z)); without
// centring the first mean is left out, and with stored statistics it is g times one factor.
void normalization_gradients(Step auto& step, Count sets, bool scaled, bool centred, bool stored) {
  const Count n = step.in[0].elements();
  auto& work = step.work;
  const bool scale = step.wants_weight("weight");
  if (scale || (step.wants(0) && !stored)) {
    work = {.adds = only_if(centred, n), .multiplies = n};
    step.keep_input(0);
    step.keep(only_if(!stored, sets * (centred ? 2 : 1)));
  }
  work.multiplies += only_if(scale, n);
  work.adds += n * (int{scale} + int{step.wants_weight("bias")});
  if (!step.wants(0)) return;
  work.multiplies += stored ? n : n * (scaled ? 4 : 3);
  work.adds += only_if(!stored, n * (centred ? 4 : 2));
  work.divides += only_if(!stored, sets * (centred ? 2 : 1));
}

}  // namespace detail

void backward_rule(const BatchNorm& op, detail::Step auto& step) {
  detail::normalization_gradients(step, detail::channels_of(step.in[0], op.layout), op.scale, true,
                                  !op.uses_batch_statistics());
}

void backward_rule(const InstanceNorm& op, detail::Step auto& step) {
  const Count sets = Count(step.in[0].shape[0]) * detail::channels_of(step.in[0], op.layout);
  detail::normalization_gradients(step, sets, op.scale, true, op.running_stats);
}

void backward_rule(const GroupNorm<>& op, detail::Step auto& step) {
  detail::normalization_gradients(step, Count(step.in[0].shape[0]) * Dim(op.groups), op.options.scale, true, false);
}

template <detail::OneOf<LayerNorm, RMSNorm> T>
void backward_rule(const T& op, detail::Step auto& step) {
  detail::normalization_gradients(step, step.in[0].shape.elements(0, step.in[0].rank() - op.axes), op.scale,
                                  std::is_same_v<T, LayerNorm>, false);
}

// g d^-beta - c x (the sum over the window of g y / d), with the kept base d of the forward power.
void backward_rule(const LocalResponseNorm& op, detail::Step auto& step) {
  const Count n = step.in[0].elements();
  step.work = {.adds = n * (Count(op.size) + 1), .multiplies = n * 4, .divides = n, .transcendentals = n};
  step.keep_input(0);
  step.keep_output();
  step.keep(n);
}

// A maximum adds g at the position that it kept. An average divides g and adds it at every tap, as its forward does.
template <class T>
requires std::is_same_v<decltype(T::kind), Pooling>
void backward_rule(const T& op, detail::Step auto& step) {
  if (op.kind == Pooling::average)
    return op.cost(step.work, std::span(std::as_const(step.in)), std::span(std::as_const(step.out)));
  step.work.adds = step.out[0].elements();
  step.keep(step.out[0].elements(), ElementType::int64);
}

// Each g is added at its neighbours, times their weights unless there is one only.
template <detail::OneOf<Resize<>, Upsample> T>
void backward_rule(const T& op, detail::Step auto& step) {
  op.cost(step.work, std::span(std::as_const(step.in)), std::span(std::as_const(step.out)));
  if (op.options.mode == Interpolation::nearest) step.work.adds = step.out[0].elements();
}

void backward_rule(const Reduce& op, detail::Step auto& step) {
  const Count n = step.in[0].elements();
  const Count outputs = step.out[0].elements();
  switch (op.kind) {
    case Reduction::sum:
    case Reduction::any:
    case Reduction::all: return;
    case Reduction::mean: step.work.divides = outputs; return;
    case Reduction::max:
    case Reduction::min: step.work.compares = n; break;                                 // g where x == y
    case Reduction::product: step.work = {.multiplies = outputs, .divides = n}; break;  // g y / x
    case Reduction::sum_of_squares: step.work.multiplies = n + outputs; break;          // 2 g x
    case Reduction::l1: step.work.compares = n + n; break;                              // g with the sign of x
    case Reduction::l2: step.work = {.multiplies = n, .divides = outputs}; break;       // (g / y) x
    case Reduction::log_sum: step.work = {.divides = outputs, .transcendentals = outputs}; break;        // g / exp(y)
    case Reduction::log_sum_exp: step.work = {.adds = n, .multiplies = n, .transcendentals = n}; break;  // g exp(x - y)
  }
  step.keep_input(0);
  step.keep_output();
}

// y (g - sum(g y))
void backward_rule(const Softmax& /*op*/, detail::Step auto& step) {
  step.work.adds = step.work.multiplies = Count(step.in[0].elements()) * 2;
  step.keep_output();
}

// g - exp(y) sum(g)
void backward_rule(const LogSoftmax& /*op*/, detail::Step auto& step) {
  const Count n = step.in[0].elements();
  step.work = {.adds = n + n, .multiplies = n, .transcendentals = n};
  step.keep_output();
}

// The running sum in the other direction.
void backward_rule(const CumSum& /*op*/, detail::Step auto& step) { step.work.adds = step.in[0].elements(); }

// The running sum of g y in the other direction, over x.
void backward_rule(const CumProd& /*op*/, detail::Step auto& step) {
  step.work.adds = step.work.multiplies = step.work.divides = step.in[0].elements();
  step.keep_input(0);
  step.keep_output();
}

// The transform is linear, so the gradient is its transpose: the same stages in reverse, with conjugate factors.
void backward_rule(const Fourier& op, detail::Step auto& step) {
  op.cost(step.work, std::span(std::as_const(step.in)), std::span(std::as_const(step.out)));
}

// The mirrored bins are added to the others, and each frame goes back through the transform. Its samples are added
// into the signal's gradient, times the window; the window's gradient sums them times the signal.
void backward_rule(const STFT& op, detail::Step auto& step) {
  const Count frames = op.template frames_in<Count>(step.out[0].shape);
  const Count samples = frames * op.window_length();
  auto& work = step.work;
  op.transform(work, frames);
  work.adds += detail::only_if(!op.options.onesided, frames * ((op.length - 1) / 2) * 2);
  for (const std::size_t i : {0U, 1U}) {
    if (!step.wants(i)) continue;
    work.adds += samples;
    if (step.in.size() == 1) continue;
    work.multiplies += samples;
    step.keep_input(1 - i);
  }
}

// g (p - target), with the probabilities p formed again from the logits and each line's logarithm.
void backward_rule(const CrossEntropy& op, detail::Step auto& step) {
  const Count n = step.in[0].elements();
  const auto lines = detail::lines_along<Count>(step.in[0].shape, op.axis);
  const bool probabilities = step.in[1].rank() == step.in[0].rank();
  if (!probabilities) step.ignore(1);
  if (step.wants(0)) step.work = {.adds = n + (probabilities ? n : lines), .multiplies = n, .transcendentals = n};
  step.work.adds += detail::only_if(step.wants(1), n);
  step.work.multiplies += detail::only_if(step.wants(1), n);
  step.work.divides = op.reduction == LossReduction::mean ? 1 : 0;
  step.keep_input(0);
  step.keep_input(1);
  step.keep(lines);
}

// 2 g (x - target); the target's is its negative.
void backward_rule(const SquaredError& op, detail::Step auto& step) {
  const Count n = step.in[0].elements();
  step.work = {
      .adds = n, .multiplies = n + step.out[0].elements(), .divides = op.reduction == LossReduction::mean ? 1 : 0};
  step.keep_input(0);
  step.keep_input(1);
}

}  // namespace flopwise
