// Gradients of the selective scan's first output, and of the convolution before it. Neither is on a stream.
#pragma once

#include <cmath>
#include <cstddef>

#include "flopwise/eigen/gradients/call.hpp"
#include "flopwise/eigen/kernels/causal_conv.hpp"
#include "flopwise/eigen/kernels/selective_scan.hpp"

namespace flopwise::detail {

template <class S>
void gradient_kernel(const CausalConv1D& op, GradientCall<S>& call) {
  if (op.options.streaming) fail("a streaming convolution has no gradient kernel");
  const NdArray<S>& x = call.source(0);
  const Dim steps = x.size(1), earlier = op.kernel - 1;
  for (Dim line = 0; line < x.lines(1); ++line) {
    const Dim channel = line % x.size(2);
    NdArray<S> frames(Shape{earlier + steps}), of_frames(frames.shape());
    for (Dim step = 0; step < steps; ++step) frames[earlier + step] = x.line(1, line)[step];
    for (Dim step = 0; step < steps; ++step) {
      const S g = call.output_gradient.line(1, line)[step];
      for (Dim tap = 0; tap < op.kernel; ++tap) {
        if (call.wants(0)) of_frames[step + tap] += g * call.source(1)[channel * op.kernel + tap];
        if (call.wants(1)) call.gradient(1)[channel * op.kernel + tap] += g * frames[step + tap];
      }
      if (call.wants(2)) call.gradient(2)[channel] += g;
    }
    for (Dim step = 0; call.wants(0) && step < steps; ++step)
      call.gradient(0).line(1, line)[step] = of_frames[earlier + step];
  }
}

template <class S>
class SelectiveScanGradients {
 public:
  SelectiveScanGradients(const SelectiveScan<>& op, GradientCall<S>& call)
      : call_(&call),
        s_(op.sizes(call.source(0).shape())),
        groups_(op.options.groups),
        a_log_(call.forward.inputs.size()),
        skips_(op.options.skip),
        a_(decay_rates(call.source(a_log_))) {
    if (op.options.streaming) fail("a streaming scan has no gradient kernel");
  }

  // It keeps the state before each step and after the last, the decays, and x times its step size.
  void keep() {
    NdArray<S> states(Shape{s_.batch, s_.steps + 1, s_.channels, s_.state});
    NdArray<S> decays(Shape{s_.batch, s_.steps, s_.heads, s_.rates}), written(call_->source(0).shape());
    for (Dim i = 0; i < decays.size(); ++i) decays[i] = math::exp(call_->source(1)[i / s_.rates] * a_[i % a_.size()]);
    for (Dim at = 0; at < written.size(); ++at) {
      const Place p = place_of(at);
      written[at] = call_->source(1)[p.step_size] * call_->source(0)[at];
      for (Dim i = 0; i < s_.state; ++i) {
        if (has_initial() && at / s_.channels % s_.steps == 0) states[p.before + i] = call_->source(4)[p.carried + i];
        states[p.after + i] = decays[p.step_size * s_.rates + i % s_.rates] * states[p.before + i] +
                              written[at] * call_->source(2)[p.group + i];
      }
    }
    call_->kept = {states, decays, written};
  }

  void run() {
    NdArray<S> carried(Shape{s_.batch, s_.channels, s_.state}), of_decays(call_->kept[1].shape());
    const bool through_state = wants(0) || wants(1) || wants(2) || wants(a_log_) || (has_initial() && wants(4));
    for (Dim at = call_->output_gradient.size(); at-- > 0;) {
      const Place p = place_of(at);
      const S g = call_->output_gradient[at];
      for (Dim i = 0; wants(3) && i < s_.state; ++i) call_->gradient(3)[p.group + i] += g * call_->kept[0][p.after + i];
      if (through_state) back_through_state(at, carried, of_decays);
      if (skips_ && wants(0)) call_->gradient(0)[at] += g * call_->source(a_log_ + 1)[p.step_size % s_.heads];
      if (wants(a_log_ + 1)) call_->gradient(a_log_ + 1)[p.step_size % s_.heads] += g * call_->source(0)[at];
    }
    if (wants(1) || wants(a_log_)) back_through_decays(of_decays);
    if (has_initial() && wants(4)) call_->gradient(4) = carried;
  }

 private:
  // Where the things lie that an element of x meets.
  struct Place {
    Dim step_size, group, carried, before, after;
  };

  [[nodiscard]] Place place_of(Dim at) const {
    const Dim token = at / s_.channels, channel = at % s_.channels, item = token / s_.steps;
    const Dim before = (at + item * s_.channels) * s_.state;
    return {token * s_.heads + channel / (s_.channels / s_.heads),
            (token * groups_ + channel / (s_.channels / groups_)) * s_.state, (item * s_.channels + channel) * s_.state,
            before, before + s_.channels * s_.state};
  }

  [[nodiscard]] bool wants(std::size_t source) const { return call_->wants(source); }
  [[nodiscard]] bool has_initial() const { return a_log_ > 4; }

  void back_through_state(Dim at, NdArray<S>& carried, NdArray<S>& of_decays) {
    const Place p = place_of(at);
    S of_written(0);
    for (Dim i = 0; i < s_.state; ++i) {
      const Dim decay = p.step_size * s_.rates + i % s_.rates;
      S& g = carried[p.carried + i];
      g += call_->output_gradient[at] * call_->source(3)[p.group + i];
      if (wants(0) || wants(1)) of_written += g * call_->source(2)[p.group + i];
      if (wants(2)) call_->gradient(2)[p.group + i] += g * call_->kept[2][at];
      if (wants(1) || wants(a_log_)) of_decays[decay] += g * call_->kept[0][p.before + i];
      g *= call_->kept[1][decay];
    }
    if (wants(0)) call_->gradient(0)[at] = of_written * call_->source(1)[p.step_size];
    if (wants(1)) call_->gradient(1)[p.step_size] += of_written * call_->source(0)[at];
  }

  void back_through_decays(const NdArray<S>& of_decays) {
    for (Dim i = 0; i < of_decays.size(); ++i) {
      const S g = of_decays[i] * call_->kept[1][i];
      if (wants(1)) call_->gradient(1)[i / s_.rates] += g * a_[i % a_.size()];
      if (wants(a_log_)) call_->gradient(a_log_)[i % a_.size()] += g * call_->source(1)[i / s_.rates];
    }
    for (Dim i = 0; wants(a_log_) && i < a_.size(); ++i) call_->gradient(a_log_)[i] *= a_[i];
  }

  GradientCall<S>* call_;
  SelectiveScanSizes<Dim> s_;
  Dim groups_;
  std::size_t a_log_;  // its number among the sources; the skip is the next
  bool skips_;
  NdArray<S> a_;
};

template <class S>
void keep_for_gradients(const SelectiveScan<>& op, GradientCall<S>& call) {
  SelectiveScanGradients<S>(op, call).keep();
}

template <class S>
void gradient_kernel(const SelectiveScan<>& op, GradientCall<S>& call) {
  SelectiveScanGradients<S>(op, call).run();
}

}  // namespace flopwise::detail
