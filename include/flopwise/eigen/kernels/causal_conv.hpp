// A causal depthwise convolution, one channel of one sequence at a time.
#pragma once

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/causal_conv.hpp"

namespace flopwise {

template <class S>
void kernel(const CausalConv1D& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  const NdArray<S>& weight = call.weight("weight");
  const NdArray<S>* bias = call.find_weight("bias");
  NdArray<S>* history = call.find_weight("history");
  NdArray<S>& y = call.output(x.shape());
  const Dim steps = x.size(1), earlier = op.kernel - 1;
  NdArray<S> frames(Shape{earlier + steps});
  for (Dim line = 0; line < x.lines(1); ++line) {
    const Dim channel = line % x.size(2);
    for (Dim i = 0; i < earlier; ++i) frames[i] = history != nullptr ? history->line(1, line)[i] : S(0);
    for (Dim step = 0; step < steps; ++step) frames[earlier + step] = x.line(1, line)[step];
    for (Dim step = 0; step < steps; ++step) {
      S sum(0);
      for (Dim tap = 0; tap < op.kernel; ++tap) sum += weight[channel * op.kernel + tap] * frames[step + tap];
      y.line(1, line)[step] = bias != nullptr ? sum + (*bias)[channel] : sum;
    }
    for (Dim i = 0; history != nullptr && i < earlier; ++i) history->line(1, line)[i] = frames[steps + i];
  }
}

}  // namespace flopwise
