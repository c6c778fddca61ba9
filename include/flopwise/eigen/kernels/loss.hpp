// Losses.
#pragma once

#include <utility>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/loss.hpp"

namespace flopwise {
namespace detail {

template <class S>
NdArray<S> reduced_loss(NdArray<S> terms, LossReduction reduction) {
  if (reduction == LossReduction::none) return terms;
  const S sum = sum_of(terms.array());
  return NdArray<S>(Shape<>{},
                    {reduction == LossReduction::mean ? sum / static_cast<S>(static_cast<double>(terms.size())) : sum});
}

}  // namespace detail

template <class S>
void kernel(const CrossEntropy& op, KernelCall<S>& call) {
  const NdArray<S>& logits = call.input(0);
  const NdArray<S>& target = call.input(1);
  const int at = axis_index(op.axis, logits.rank());
  NdArray<S> terms(detail::joined(detail::axes_between(logits.shape(), 0, at),
                                  detail::axes_between(logits.shape(), at + 1, logits.rank())));
  NdArray<S> shifted(Shape{logits.size(at)});
  for (Dim line = 0; line < terms.size(); ++line) {
    const auto x = logits.line(at, line);
    const S largest = detail::max_of(x);
    S sum(0);
    for (Dim i = 0; i < x.size(); ++i) {
      shifted[i] = x[i] - largest;
      sum += math::exp(shifted[i]);
    }
    const S log_sum = math::log(sum);
    if (target.rank() == logits.rank()) {
      for (Dim i = 0; i < x.size(); ++i) terms[line] += target.line(at, line)[i] * (log_sum - shifted[i]);
    } else {
      terms[line] = log_sum - shifted[call.index(target[line], x.size())];
    }
  }
  call.output(detail::reduced_loss(std::move(terms), op.reduction));
}

template <class S>
void kernel(const SquaredError& op, KernelCall<S>& call) {
  NdArray<S> terms(call.input(0).shape());
  for (Dim i = 0; i < terms.size(); ++i) {
    const S error = call.input(0)[i] - call.input(1)[i];
    terms[i] = error * error;
  }
  call.output(detail::reduced_loss(std::move(terms), op.reduction));
}

}  // namespace flopwise
