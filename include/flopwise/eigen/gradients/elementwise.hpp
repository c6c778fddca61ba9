// Gradients of the ops that work element by element.
#pragma once

#include <algorithm>
#include <cstddef>

#include "flopwise/eigen/gradients/call.hpp"
#include "flopwise/eigen/gradients/functions.hpp"
#include "flopwise/eigen/kernels/elementwise.hpp"

namespace flopwise::detail {

template <class S>
void gradient_kernel(const Pointwise& op, GradientCall<S>& call) {
  const NdArray<S>& x = call.source(0);
  const NdArray<S>& y = call.forward.outputs.at(0);
  NdArray<S>& result = call.gradient(0);
  for (Dim i = 0; i < x.size(); ++i) result[i] = gradient_of(op, x[i], y[i], call.output_gradient[i]);
}

// The gradient of an input that was broadcast is a sum.
template <class S>
void pass_to_input(GradientCall<S>& call, std::size_t input, const Cursor& at, const S& value) {
  NdArray<S>& gradient = call.gradient(input);
  S& element = gradient[at.in(gradient.shape())];
  element = gradient.size() == call.output_gradient.size() ? value : element + value;
}

// An operand meets each of the others in turn. With more than two, that holds only for the functions listed.
template <class S>
void gradient_kernel(const Elementwise& op, GradientCall<S>& call) {
  const std::size_t operands = call.forward.inputs.size();
  if (operands > 2 &&
      std::ranges::count(std::array{Binary::add, Binary::multiply, Binary::maximum, Binary::minimum}, op.function) == 0)
    fail("only sums, products, maxima and minima have a gradient kernel for more than two operands");
  for (Cursor at(call.output_gradient.shape()); at; ++at) {
    const auto operand = [&](std::size_t i) { return call.source(i)[at.in(call.source(i).shape())]; };
    for (std::size_t i = 0; i < operands; ++i) {
      if (!call.wants(i)) continue;
      S g = call.output_gradient[at.flat()];
      for (std::size_t other = 0; other < operands; ++other)
        if (other != i)
          g = gradient_of(op.function, i < other, operand(std::min(i, other)), operand(std::max(i, other)), g);
      pass_to_input(call, i, at, g);
    }
  }
}

template <class S>
void gradient_kernel(const Where& /*op*/, GradientCall<S>& call) {
  const NdArray<S>& condition = call.source(0);
  for (Cursor at(call.output_gradient.shape()); at; ++at) {
    const std::size_t chosen = is_set(condition[at.in(condition.shape())]) ? 1 : 2;
    for (const std::size_t i : {1U, 2U})
      if (call.wants(i)) pass_to_input(call, i, at, pick(i == chosen, call.output_gradient[at.flat()], S(0)));
  }
}

template <class S>
void gradient_kernel(const PReLU& op, GradientCall<S>& call) {
  const NdArray<S>& x = call.source(0);
  for (Cursor at(x.shape()); at; ++at) {
    const Dim channel = op.per_channel ? at[channel_axis(op.layout, x.rank())] : 0;
    const S g = call.output_gradient[at.flat()];
    const bool negative = x[at.flat()] < S(0);
    if (call.wants(0)) call.gradient(0)[at.flat()] = pick(negative, g * call.source(1)[channel], g);
    if (call.wants(1)) call.gradient(1)[channel] += pick(negative, g * x[at.flat()], S(0));
  }
}

}  // namespace flopwise::detail
