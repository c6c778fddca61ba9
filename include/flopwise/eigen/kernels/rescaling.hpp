// Runs an op on quantized tensors: the conversions that it took over, around its own kernel.
#pragma once

#include <cstddef>
#include <utility>

#include "flopwise/eigen/kernels/elementwise.hpp"
#include "flopwise/eigen/kernels/quantize.hpp"
#include "flopwise/model/rescaling.hpp"

namespace flopwise::detail {

// The terms are the last of the call's weights.
template <class S>
NdArray<S> take_step(const Rescaling& parts, const Rescaling::Step& step, const NdArray<S>& operand,
                     const KernelCall<S>& outer) {
  KernelCall<S> call;
  call.inputs.push_back(operand.view(operand.shape()));
  const std::size_t first_term = outer.weights.size() - parts.terms.size();
  for (const std::size_t term : step.terms)
    call.inputs.push_back(outer.weights[first_term + term].view(parts.terms[term].shape));
  const Node node{.op = step.op};
  const Operations before = thread_operations;
  find_kernel<S>(OpList<Dequantize, Quantize, Elementwise, Pointwise>{}, node).run(node, call);
  if (!step.counted) thread_operations = before;
  return std::move(call.outputs[0]);
}

template <class S>
void run_rescaled(const NodeKernel<S>& inner, const Node& node, KernelCall<S>& call) {
  const Rescaling& parts = *node.as<Rescaling>();
  KernelCall<S> real{.weight_names = call.weight_names, .noise = call.noise, .wrap_indices = call.wrap_indices};
  for (const NdArray<S>& input : call.inputs) real.inputs.push_back(input.view(input.shape()));
  for (const NdArray<S>& weight : call.weights) real.weights.push_back(weight.view(weight.shape()));
  for (const Rescaling::Step& step : parts.before) {
    const std::size_t inputs = real.inputs.size();
    NdArray<S>& operand = step.operand < inputs ? real.inputs[step.operand] : real.weights[step.operand - inputs];
    operand = take_step(parts, step, operand.view(step.shape), real).view(operand.shape());
  }
  if (inner.prepare) inner.prepare(node, real);
  inner.run(node, real);
  for (const Rescaling::Step& step : parts.after)
    real.outputs[step.operand] = take_step(parts, step, real.outputs[step.operand], real);
  for (NdArray<S>& output : real.outputs) call.output(std::move(output));
}

// The kernel of a node, given that of its op.
template <class S>
NodeKernel<S> with_rescaling(NodeKernel<S> found, const Node& node) {
  if (!found.run || node.as<Rescaling>() == nullptr) return found;
  return {[inner = std::move(found)](const Node& own, KernelCall<S>& call) { run_rescaled(inner, own, call); }};
}

}  // namespace flopwise::detail
