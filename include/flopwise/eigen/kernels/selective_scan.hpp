// The selective scan, one step and one head at a time.
#pragma once

#include <cmath>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/selective_scan.hpp"

namespace flopwise {
namespace detail {

// A = -exp(a_log), which an engine works out when it loads the weight. It is not counted.
template <class S>
NdArray<S> decay_rates(const NdArray<S>& a_log) {
  NdArray<S> rates(a_log.shape());
  for (Dim i = 0; i < rates.size(); ++i) rates[i] = static_cast<S>(-std::exp(static_cast<double>(a_log[i])));
  return rates;
}

}  // namespace detail

template <class S>
void kernel(const SelectiveScan<>& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input(0);
  const Dim steps = x.size(1), channels = x.size(2), heads = call.input(1).size(2), size = op.state;
  const Dim groups = op.options.groups, head_size = channels / heads;
  const NdArray<S> a = detail::decay_rates(call.weight("a_log"));
  const NdArray<S>* skip = call.find_weight("skip");
  NdArray<S> state = detail::first_state(call, 4, "state", Shape{x.size(0), channels, size});
  NdArray<S> decays(Shape{a.size(1)});
  NdArray<S>& y = call.output(x.shape());
  for (Dim token = 0; token < x.size(0) * steps; ++token) {
    for (Dim head = 0; head < heads; ++head) {
      const S step = call.input(1)[token * heads + head];
      const Dim group = token * groups + head / (heads / groups);
      const S* b = call.input(2).data() + group * size;
      const S* c = call.input(3).data() + group * size;
      for (Dim i = 0; i < decays.size(); ++i) decays[i] = math::exp(step * a[head * decays.size() + i]);
      for (Dim channel = head * head_size; channel < (head + 1) * head_size; ++channel) {
        const Dim at = token * channels + channel;
        const S written = step * x[at];
        S* own = state.data() + (token / steps * channels + channel) * size;
        for (Dim i = 0; i < size; ++i) {
          own[i] = decays[op.options.heads ? 0 : i] * own[i] + written * b[i];
          y[at] += own[i] * c[i];
        }
        if (skip != nullptr) y[at] += (*skip)[head] * x[at];
      }
    }
  }
  if (op.options.final_state) call.output(state);
}

}  // namespace flopwise
