// Gradients of attention without a cache, one query at a time and over its visible keys only.
#pragma once

#include "flopwise/eigen/gradients/call.hpp"
#include "flopwise/eigen/kernels/attention.hpp"

namespace flopwise::detail {

template <class S>
class AttentionGradients : AttentionGeometry {
 public:
  AttentionGradients(const Attention<>& op, GradientCall<S>& call)
      : AttentionGeometry(op, call.forward.inputs), call_(&call), sinks_(call.forward.inputs.size()) {
    if (op.options.cached) fail("attention with a cache has no gradient kernel");
  }

  // The probabilities are the forward kernel's result when each head's values are the identity matrix. A cap also
  // keeps the tanh of each score, and a sink its own probability, which is what the keys leave.
  void keep() {
    KernelCall<S> forward{call_->forward.inputs, call_->forward.weights, call_->forward.weight_names};
    NdArray<S>& values = forward.inputs[2];
    values = NdArray<S>(values.shape().with(-1, s_.keys * (op_.options.heads ? s_.kv_heads : 1)));
    for (Dim i = 0; i < values.size(); ++i) values[i] = S(i % s_.keys == i / values.size(-1) % s_.keys ? 1 : 0);
    kernel(op_, forward);
    call_->kept = {forward.outputs[0], NdArray<S>(forward.outputs[0].shape()),
                   NdArray<S>(Shape{s_.batch.elements(), s_.heads, s_.queries})};
    for_each_query([&](const Query& at) {
      call_->kept[2][row_number(at)] = S(1);
      for (Dim i = 0; i < at.count; ++i) call_->kept[2][row_number(at)] -= pairs(call_->kept[0], at)(0, i);
    });
    if (op_.options.softcap <= 0) return;
    for_each_query([&](const Query& at) {
      const MatrixView<S> capped = pairs(call_->kept[1], at);
      contract(capped, row(call_->source(0), at), visible(call_->source(1), at).transposed());
      for (Dim i = 0; i < at.count; ++i) capped(0, i) = math::tanh(capped(0, i) * S(scale_) / S(op_.options.softcap));
    });
  }

  void run() {
    NdArray<S> means(call_->kept[2].shape());
    for_each_query([&](const Query& at) {
      const MatrixView<S> g = row(call_->output_gradient, at);
      if (call_->wants(2)) contract(visible(call_->gradient(2), at), pairs(call_->kept[0], at).transposed(), g);
      const bool through_scores = call_->wants(0) || call_->wants(1) || wants_mask();
      if (!through_scores && !call_->wants(sinks_)) return;
      NdArray<S> scratch(Shape{at.count});
      const MatrixView<S> scores = scratch.matrix(1, at.count);
      contract(scores, g, visible(call_->source(2), at).transposed());
      S& mean = means[row_number(at)];
      for (Dim i = 0; i < at.count; ++i) mean += scores(0, i) * pairs(call_->kept[0], at)(0, i);
      if (through_scores) back_through_softmax(scores, mean, at);
      if (call_->wants(0)) contract(row(call_->gradient(0), at), scores, visible(call_->source(1), at));
      if (call_->wants(1)) contract(visible(call_->gradient(1), at), scores.transposed(), row(call_->source(0), at));
    });
    for (Dim i = 0; call_->wants(sinks_) && i < means.size(); ++i)
      call_->gradient(sinks_)[i / s_.queries % s_.heads] -= call_->kept[2][i] * means[i];
  }

 private:
  [[nodiscard]] bool wants_mask() const { return sinks_ > 3 && call_->wants(3); }
  [[nodiscard]] Dim row_number(const Query& at) const {
    return (at.batch->flat() * s_.heads + at.head) * s_.queries + at.index;
  }

  template <class Visit>
  void for_each_query(const Visit& visit) const {
    for (Cursor batch(s_.batch); batch; ++batch)
      for (Dim i = 0; i < s_.heads * s_.queries; ++i)
        if (const Query at = query_at(batch, i / s_.queries, i % s_.queries); at.count > 0) visit(at);
  }

  MatrixView<S> row(NdArray<S>& x, const Query& at) const {
    const MatrixView<S> all = head_of(x, *at.batch, at.head, s_.heads);
    return all.block(at.index, 0, 1, all.cols);
  }
  MatrixView<S> pairs(NdArray<S>& x, const Query& at) const { return row(x, at).block(0, at.first, 1, at.count); }
  MatrixView<S> visible(NdArray<S>& x, const Query& at) const {
    const MatrixView<S> all = head_of(x, *at.batch, at.head / (s_.heads / s_.kv_heads), s_.kv_heads);
    return all.block(at.first, 0, at.count, all.cols);
  }

  // Turns the gradient of a query's probabilities into that of its dot products.
  void back_through_softmax(MatrixView<S> g, const S& mean, const Query& at) {
    const MatrixView<S> probabilities = pairs(call_->kept[0], at);
    const MatrixView<S> capped = pairs(call_->kept[1], at);
    for (Dim i = 0; i < at.count; ++i) {
      S score = probabilities(0, i) * (g(0, i) - mean);
      if (wants_mask()) mask_entry(call_->gradient(3), at, at.first + i) += score;
      if (op_.options.softcap > 0) score = score * (S(1) - capped(0, i) * capped(0, i));
      g(0, i) = score * S(scale_);
    }
  }

  GradientCall<S>* call_;
  std::size_t sinks_;  // their number among the sources
};

template <class S>
void keep_for_gradients(const Attention<>& op, GradientCall<S>& call) {
  AttentionGradients<S>(op, call).keep();
}

template <class S>
void gradient_kernel(const Attention<>& op, GradientCall<S>& call) {
  AttentionGradients<S>(op, call).run();
}

}  // namespace flopwise::detail
