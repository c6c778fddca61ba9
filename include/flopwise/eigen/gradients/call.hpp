// Gradient kernels execute what the backward rules count, so that tests can hold the rules to them:
//
//     template <class S> void gradient_kernel(const Op& op, GradientCall<S>& call);
//
// An op that keeps values from inside its forward pass also has `keep_for_gradients(op, call)`, which stands for that
// pass and is not counted. `call.forward` has been run, so it holds the outputs too.
#pragma once

#include <cstddef>
#include <vector>

#include "flopwise/eigen/kernels/common.hpp"

namespace flopwise::detail {

// The sources of an op are its inputs, then its weights.
template <class S>
struct GradientCall {
  KernelCall<S> forward{};
  NdArray<S> output_gradient{};
  std::vector<bool> wanted{};  // by source
  std::vector<NdArray<S>> kept{};
  std::vector<NdArray<S>> gradients = std::vector<NdArray<S>>(wanted.size());  // by source; unset if not wanted

  [[nodiscard]] bool wants(std::size_t index) const { return index < wanted.size() && wanted[index]; }

  NdArray<S>& source(std::size_t index) {
    const std::size_t inputs = forward.inputs.size();
    return index < inputs ? forward.inputs[index] : forward.weights.at(index - inputs);
  }

  // A source's gradient, which starts as zeros.
  NdArray<S>& gradient(std::size_t index) {
    NdArray<S>& values = gradients.at(index);
    if (!values) values = NdArray<S>(source(index).shape());
    return values;
  }
};

}  // namespace flopwise::detail
