// Gradients of linear attention's first output, from the last step to the first. It is not on a stream.
#pragma once

#include <cstddef>
#include <cstdint>

#include "flopwise/eigen/gradients/call.hpp"
#include "flopwise/eigen/kernels/linear_attention.hpp"

namespace flopwise::detail {

template <class S>
class LinearAttentionGradients : LinearAttentionGeometry {
 public:
  LinearAttentionGradients(const LinearAttention<>& op, GradientCall<S>& call)
      : LinearAttentionGeometry(op, call.forward.inputs), call_(&call), initial_(op.sequence_count()) {
    if (op.options.streaming || op.options.every_state)
      fail("linear attention on a stream, or that gives every state, has no gradient kernel");
  }

  // The forward kernel gives the states, and the rest follows from them.
  void keep() {
    LinearAttention<> all = op_;
    all.options.every_state = true;
    KernelCall<S> forward{.inputs = call_->forward.inputs};
    kernel(all, forward);
    const NdArray<S>& after = forward.outputs.back();
    const NdArray<S>& values = call_->source(2);
    call_->kept = {after, NdArray<S>(after.shape()), values, values, call_->source(op_.options.gated ? 3 : 2)};
    for (S& factor : kept(factors)) factor = math::exp(factor);
    for (Dim token = 0; token < s_.batch * s_.steps; ++token)
      for (Dim head = 0; head < s_.value_heads; ++head) keep_step(token, head);
  }

  void run() {
    bool through_state = false;
    for (std::size_t i = 1; i <= initial_; ++i) through_state = through_state || call_->wants(i);
    NdArray<S> g = call_->output_gradient, carried(Shape{s_.batch, s_.value_heads, s_.key_size, s_.value_size});
    if (op_.scales())
      for (S& element : g) element *= static_cast<S>(scale_);
    for (Dim token = s_.batch * s_.steps; token-- > 0;) {
      const Dim item = token / s_.steps;
      for (Dim head = 0; head < s_.result_heads; ++head) {
        const auto query = [&](NdArray<S>& x) { return row_for(x, token, head, s_.result_heads, s_.key_size); };
        const MatrixView<S> of_result = row_for(g, token, head, s_.result_heads, s_.value_size);
        if (call_->wants(0))
          contract(query(call_->gradient(0)), of_result, state_of(kept(states), token, read_by(head)).transposed());
        if (through_state)
          contract(state_of(carried, item, read_by(head)), query(call_->source(0)).transposed(), of_result);
      }
      for (Dim head = 0; through_state && head < s_.value_heads; ++head) {
        back_through_write(state_of(carried, item, head), token, head);
        if (op_.options.gated) back_through_decay(state_of(carried, item, head), token, head);
      }
    }
    if (call_->wants(initial_)) call_->gradient(initial_) = carried;
  }

 private:
  // For each step: the state after it and the decayed one, v - k D and that times the rate, and exp(decay).
  enum Kept : std::uint8_t { states, decayed, errors, written, factors };

  NdArray<S>& kept(Kept which) { return call_->kept[which]; }
  MatrixView<S> key(NdArray<S>& x, Dim token, Dim head) { return row_for(x, token, head, s_.value_heads, s_.key_size); }
  MatrixView<S> value(NdArray<S>& x, Dim token, Dim head) {
    return row_for(x, token, head, s_.value_heads, s_.value_size);
  }
  S& rate(NdArray<S>& x, Dim token, Dim head) { return row_for(x, token, head, s_.value_heads, 1)(0, 0); }
  S& decay(NdArray<S>& x, Dim token, Dim head, Dim row) {
    const Dim each = x.size(2) / s_.value_heads;
    return row_for(x, token, head, s_.value_heads, each)(0, row % each);
  }

  void keep_step(Dim token, Dim head) {
    const MatrixView<S> d = state_of(kept(decayed), token, head);
    const bool first = token % s_.steps == 0;
    if (!first || call_->forward.inputs.size() > initial_) {
      const MatrixView<S> before =
          first ? state_of(call_->source(initial_), token / s_.steps, head) : state_of(kept(states), token - 1, head);
      for (Dim row = 0; row < d.rows; ++row)
        for (Dim col = 0; col < d.cols; ++col)
          d(row, col) = before(row, col) * (op_.options.gated ? decay(kept(factors), token, head, row) : S(1));
    }
    for (Dim col = 0; op_.options.delta && col < d.cols; ++col) {
      S& error = value(kept(errors), token, head)(0, col);
      for (Dim row = 0; row < d.rows; ++row) error -= key(call_->source(1), token, head)(0, row) * d(row, col);
      value(kept(written), token, head)(0, col) = error * rate(call_->source(initial_ - 1), token, head);
    }
  }

  // Turns the gradient of the state into that of the decayed one.
  void back_through_write(MatrixView<S> g, Dim token, Dim head) {
    const MatrixView<S> k = key(call_->source(1), token, head);
    if (call_->wants(1))
      contract(key(call_->gradient(1), token, head), value(kept(written), token, head), g.transposed());
    if (!op_.options.delta) {
      if (call_->wants(2)) contract(value(call_->gradient(2), token, head), k, g);
      return;
    }
    NdArray<S> scratch(Shape{s_.value_size});
    const MatrixView<S> u = scratch.matrix(1, s_.value_size);
    contract(u, k, g);
    for (Dim i = 0; i < u.cols; ++i) {
      if (call_->wants(initial_ - 1))
        rate(call_->gradient(initial_ - 1), token, head) += u(0, i) * value(kept(errors), token, head)(0, i);
      const S of_error = u(0, i) * rate(call_->source(initial_ - 1), token, head);
      if (call_->wants(2)) value(call_->gradient(2), token, head)(0, i) = of_error;
      u(0, i) = -of_error;
    }
    if (call_->wants(1))
      contract(key(call_->gradient(1), token, head), u, state_of(kept(decayed), token, head).transposed());
    contract(g, k.transposed(), u);
  }

  // Turns that into the gradient of the state before.
  void back_through_decay(MatrixView<S> g, Dim token, Dim head) {
    const MatrixView<S> d = state_of(kept(decayed), token, head);
    for (Dim row = 0; row < g.rows; ++row) {
      for (Dim col = 0; col < g.cols; ++col) {
        if (call_->wants(3)) decay(call_->gradient(3), token, head, row) += g(row, col) * d(row, col);
        g(row, col) *= decay(kept(factors), token, head, row);
      }
    }
  }

  GradientCall<S>* call_;
  std::size_t initial_;  // the number of the initial state among the sources
};

template <class S>
void keep_for_gradients(const LinearAttention<>& op, GradientCall<S>& call) {
  LinearAttentionGradients<S>(op, call).keep();
}

template <class S>
void gradient_kernel(const LinearAttention<>& op, GradientCall<S>& call) {
  LinearAttentionGradients<S>(op, call).run();
}

}  // namespace flopwise::detail
