// The kernels of an op's backward pass. Products and streams are priced by their own shapes. For the rest there are no
// timings of single kernels, so each is a multiple of its forward kernel or of a stream, from `step_factors`.
#pragma once

#include <algorithm>
#include <utility>

#include "flopwise/latency/gpu/passes/forward.hpp"

namespace flopwise::detail::gpu {

// Which gradients of a node are worked out.
struct Wanted {
  bool input = false;  // of its first input, or of the larger one if the other is broadcast
  bool other = false;  // of its weights, or its other input
  double bytes = 0;    // that the node's backward rule reads and writes
};

// The sum over all rows, for a bias or a scale.
inline void sum_rows(Launcher& launcher, const Stream& over) {
  launcher.launch_as(Part::reduction, Passes(launcher, over).stream(StreamKind::elementwise, 1),
                     {step_factors::reduction_backward});
}

// Of `c = a b`: `dc` times the transpose of `b`, and the transpose of `a` times `dc`.
inline void product_gradients(Launcher& launcher, Product kernel, bool input, bool other) {
  kernel.bias = false;
  Product left = kernel, right = kernel;
  std::swap(left.n, left.k);
  right.m = kernel.n;
  right.n = kernel.k;
  right.k = kernel.m;
  right.other_bytes = kernel.input_bytes;
  if (input) launcher.launch(left);
  if (other) launcher.launch(right);
}

inline void backward(Launcher& /*launcher*/, const NoWork& /*work*/, const Wanted& /*wanted*/) {}

inline void backward(Launcher& launcher, const ProductWork& work, const Wanted& wanted) {
  const Product kernel = settled(launcher, work);
  product_gradients(launcher, kernel, wanted.input, wanted.other);
  if (kernel.bias && wanted.other) sum_rows(launcher, {{}, kernel.m, kernel.n, kernel.output_bytes});
}

inline void backward(Launcher& launcher, const ConvolutionWork& work, const Wanted& wanted) {
  using namespace step_factors;
  const Convolution kernel = settled(launcher, work);
  const bool wide = kernel.element_bytes > 2;
  const double both = is_depthwise(kernel) ? (wide ? depthwise_backward_32 : depthwise_backward_16)
                                           : (wide ? convolution_backward_32 : convolution_backward_16);
  const double gradients = wanted.input && wanted.other ? 2 : 1;
  launcher.launch(kernel, {both * gradients / 2, gradients, work.transposed});
  if (work.bias && wanted.other) sum_rows(launcher, result_of(work));
}

inline void backward(Launcher& launcher, const AttentionWork& work, const Wanted& /*wanted*/) {
  if (!spells_out(launcher, work)) {
    const bool wide = bit_size(work.type) > 16;
    return launcher.launch(settled(launcher, work),
                           {wide ? step_factors::attention_backward_32 : step_factors::attention_backward_16, 2});
  }
  const SpelledAttention spelled(launcher, work);
  product_gradients(launcher, spelled.scores, true, true);
  product_gradients(launcher, spelled.mixing, true, true);
  Passes(launcher, spelled.over_scores).run(StreamKind::softmax, 3);
  if (launcher.fused()) return;
  // The softmax's gradient starts with a product of its own; then the scale.
  Passes(launcher, spelled.over_scores).plain(3);
  Passes(launcher, spelled.over_scores).plain(2);
  Passes(launcher, spelled.over_queries).strided(2, 2);
  Passes(launcher, spelled.over_keys).strided(2, 2);
}

inline void backward(Launcher& launcher, const ExpertsWork& work, const Wanted& wanted) {
  const double gradients = wanted.input && wanted.other ? 2 : 1;
  launcher.launch(settled(launcher, work), {gradients, gradients, true});
}

// Twice the forward work, which is a guess already.
template <class Work>
requires is_among<Work, RecurrentWork, OtherWork>
void backward(Launcher& launcher, const Work& work, const Wanted& /*wanted*/) {
  forward(launcher, work);
  forward(launcher, work);
}

// What autograd makes of the ops that transformers spells out. False for any other op.
inline bool spelled_backward(Launcher& launcher, const StreamWork& work, const Wanted& wanted) {
  const Passes x(launcher, work.stream);
  if (work.duty == Duty::rms_norm) {
    if (wanted.other) {
      x.plain(3);
      sum_rows(launcher, work.stream);
    }
    if (!wanted.input) return true;
    const Passes wide = x.in_float32();
    x.strided(2);
    x.widen();
    wide.plain(3, 3);
    wide.strided(2, 2);
    wide.plain(2, 2);
    wide.run(StreamKind::reduction, 1);
    wide.of_rows().plain(2, 3);
    x.narrow();
  } else if (work.duty == Duty::rotation) {
    // Each half's gradient is copied into a tensor of zeros. The last copy puts the heads back in order.
    x.strided(2, 3);
    x.halved().strided(2, 3);
    x.plain(1, 2);
    x.plain(3);
    x.strided(3);
  } else if (work.duty == Duty::tanh_gelu && launcher.run().spells_out_gelu) {
    const Passes steps = launcher.run().autocast ? x.in_float32() : x;
    steps.plain(2, 5);
    steps.plain(3, 6);
    if (launcher.run().autocast) x.widen();
    if (launcher.run().autocast) x.narrow();
  } else {
    return false;
  }
  return true;
}

inline void backward(Launcher& launcher, const StreamWork& work, const Wanted& wanted) {
  using namespace step_factors;
  const Passes x(launcher, work.stream);
  if (!launcher.fused() && !launcher.run().as_captured && spelled_backward(launcher, work, wanted)) return;
  const auto moving = [&](StreamKind kind, double bytes) {
    const double size = work.stream.element_bytes;
    launcher.launch(
        Stream{kind, std::max(1.0, bytes / (2 * size * work.stream.columns)), work.stream.columns, size, bytes});
  };
  switch (work.duty) {
    case Duty::sum:
    case Duty::concat:
    case Duty::image_layout: return;  // The gradient is handed on, or a view of it is.
    case Duty::shift: return wanted.other ? sum_rows(launcher, work.stream) : void();
    case Duty::expansion: return sum_rows(launcher, work.stream);
    case Duty::gate: return x.plain(3, wanted.input && wanted.other ? 2 : 1);
    case Duty::scale:
      if (wanted.input) x.run(work.stream.kind, 2);
      if (!wanted.other) return;
      x.plain(3);
      return sum_rows(launcher, work.stream);
    case Duty::cast: {
      if (launcher.fused()) return;
      const double size = work.stream.element_bytes * work.output_bytes / work.input_bytes;
      const StreamKind kind = size < work.stream.element_bytes ? StreamKind::cast : StreamKind::elementwise;
      return launcher.launch(Stream{kind, work.stream.rows, work.stream.columns, size, work.stream.bytes});
    }
    case Duty::batch_statistics:
      return launcher.launch(work.stream,
                             {(work.stream.element_bytes > 2 ? batch_norm_backward_32 : batch_norm_backward_16) *
                              idleness_of_batch_norm(launcher, work.stream)});
    case Duty::layer_norm:
    case Duty::rms_norm:
      // It works in float32, whatever the tensors' type.
      return launcher.launch_as(Part::norm, x.in_float32().stream(StreamKind::elementwise, 3), {norm_backward, 2});
    case Duty::pool:
      return launcher.launch(work.stream, {max_pool_backward, 2, work.stream.kind != StreamKind::max_pool});
    case Duty::loss:
      // PyTorch first writes the labels' gradient into a tensor of zeros.
      if (!launcher.fused()) x.plain(1);
      return x.run(StreamKind::softmax, launcher.fused() ? 2 : 3);
    case Duty::softmax: return x.run(StreamKind::softmax, 3);
    case Duty::reduction: return x.strided(1);
    case Duty::part:
      // A tensor of zeros, and the part copied into it.
      if (launcher.fused()) return;
      moving(StreamKind::elementwise, work.input_bytes);
      return moving(StreamKind::broadcast, 2 * work.output_bytes);
    case Duty::permutation:
    case Duty::copy:
    case Duty::rotation: return launcher.run().as_captured && work.stream.bytes == 0 ? void() : forward(launcher, work);
    default: return moving(StreamKind::elementwise, wanted.bytes);
  }
}

}  // namespace flopwise::detail::gpu
