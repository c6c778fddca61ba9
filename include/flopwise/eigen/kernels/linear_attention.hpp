// Linear attention as its recurrence, one step and one head at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/linear_attention.hpp"

namespace flopwise {
namespace detail {

// What the forward and the gradient kernel share: where each head's part of a tensor lies. A token is one step of one
// sequence, numbered through the whole batch.
class LinearAttentionGeometry {
 protected:
  template <class S>
  LinearAttentionGeometry(const LinearAttention<>& op, const std::vector<NdArray<S>>& in)
      : op_(op),
        s_(op.sizes<Dim>(std::vector{in[0].spec(), in[1].spec(), in[2].spec()})),
        scale_(op.options.scale.value_or(1 / std::sqrt(static_cast<double>(s_.key_size)))) {}

  // The row of `size` elements that serves that one of `heads` heads. A tensor with fewer rows shares them.
  template <class Array>
  static auto row_for(Array& x, Dim token, Dim head, Dim heads, Dim size) {
    const Dim rows = x.size(2) / size;
    return x.matrix(1, size, token * rows + head / (heads / rows));
  }

  // The matrix of a value head, in states that have one for each head of each `item`.
  template <class Array>
  auto state_of(Array& states, Dim item, Dim head) const {
    return states.matrix(s_.key_size, s_.value_size, item * s_.value_heads + head);
  }

  // The value head that a head of the result reads.
  [[nodiscard]] Dim read_by(Dim result_head) const { return result_head / (s_.result_heads / s_.value_heads); }

  LinearAttention<> op_;
  LinearAttentionSizes<Dim> s_;
  double scale_;
};

template <class S>
class LinearAttentionRun : LinearAttentionGeometry {
 public:
  LinearAttentionRun(const LinearAttention<>& op, KernelCall<S>& call)
      : LinearAttentionGeometry(op, call.inputs), call_(&call), written_(Shape{s_.value_size}) {}

  void run() {
    const Shape<> heads{s_.value_heads, s_.key_size, s_.value_size};
    NdArray<S> state = first_state(*call_, op_.sequence_count(), "state", joined(Shape{s_.batch}, heads));
    NdArray<S> every(joined(Shape{s_.batch, op_.options.every_state ? s_.steps : 0}, heads));
    NdArray<S>& y = call_->output(Shape{s_.batch, s_.steps, s_.result_heads * s_.value_size});
    for (Dim token = 0; token < s_.batch * s_.steps; ++token) {
      const Dim item = token / s_.steps;
      for (Dim head = 0; head < s_.value_heads; ++head) {
        if (op_.options.gated) decay(state_of(state, item, head), token, head);
        write(state_of(state, item, head), token, head);
      }
      for (Dim head = 0; head < s_.result_heads; ++head)
        contract(row_for(y, token, head, s_.result_heads, s_.value_size),
                 row_for(call_->input(0), token, head, s_.result_heads, s_.key_size),
                 state_of(state, item, read_by(head)));
      if (op_.options.every_state)
        std::copy_n(state_of(state, item, 0).data, heads.elements(), state_of(every, token, 0).data);
    }
    if (op_.scales())
      for (S& result : y) result *= static_cast<S>(scale_);
    if (op_.options.final_state) call_->output(state);
    if (op_.options.every_state) call_->output(std::move(every));
  }

 private:
  void decay(MatrixView<S> state, Dim token, Dim head) const {
    const NdArray<S>& all = call_->input(3);
    const auto logarithms = row_for(all, token, head, s_.value_heads, all.size(2) / s_.value_heads);
    S factor(1);
    for (Dim row = 0; row < state.rows; ++row) {
      if (row < logarithms.cols) factor = math::exp(logarithms(0, row));
      for (Dim col = 0; col < state.cols; ++col) state(row, col) *= factor;
    }
  }

  void write(MatrixView<S> state, Dim token, Dim head) {
    const auto key = row_for(call_->input(1), token, head, s_.value_heads, s_.key_size);
    MatrixView<const S> value = row_for(call_->input(2), token, head, s_.value_heads, s_.value_size);
    if (op_.options.delta) {
      const S rate = row_for(call_->input(op_.sequence_count() - 1), token, head, s_.value_heads, 1)(0, 0);
      std::fill(written_.begin(), written_.end(), S(0));
      contract(written_.matrix(1, s_.value_size), key, state);
      for (Dim i = 0; i < s_.value_size; ++i) written_[i] = rate * (value(0, i) - written_[i]);
      value = written_.matrix(1, s_.value_size);
    }
    contract(state, key.transposed(), value);
  }

  KernelCall<S>* call_;
  NdArray<S> written_;
};

}  // namespace detail

template <class S>
void kernel(const LinearAttention<>& op, KernelCall<S>& call) {
  detail::LinearAttentionRun<S>(op, call).run();
}

}  // namespace flopwise
