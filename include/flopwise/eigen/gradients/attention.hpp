// Gradients of attention without a cache, one query at a time and over its visible keys only.
#pragma once

#include "flopwise/eigen/gradients/call.hpp"
#include "flopwise/eigen/kernels/attention.hpp"

namespace flopwise::detail {

template <class S>
class AttentionGradients : AttentionGeometry {
 public:
  AttentionGradients(const Attention<>& op, GradientCall<S>& call)
      : AttentionGeometry(op, call.forward.inputs), call_(&call) {
    if (op.options.cached) fail("attention with a cache has no gradient kernel");
  }

  // The probabilities are the forward kernel's result when each head's values are the identity matrix. A cap also
  // keeps the tanh of each score.
  void keep() {
    KernelCall<S> forward{.inputs = call_->forward.inputs};
    NdArray<S>& values = forward.inputs[2];
    values = NdArray<S>(values.shape().with(-1, s_.keys * (op_.options.heads ? s_.kv_heads : 1)));
    for (Dim i = 0; i < values.size(); ++i) values[i] = S(i % s_.keys == i / values.size(-1) % s_.keys ? 1 : 0);
    kernel(op_, forward);
    call_->kept = {forward.outputs[0], NdArray<S>(forward.outputs[0].shape())};
    if (op_.options.softcap <= 0) return;
    for_each_query([&](const Query& at) {
      const MatrixView<S> capped = pairs(call_->kept[1], at);
      contract(capped, row(call_->source(0), at), visible(call_->source(1), at).transposed());
      for (Dim i = 0; i < at.count; ++i) capped(0, i) = math::tanh(capped(0, i) * S(scale_) / S(op_.options.softcap));
    });
  }

  void run() {
    for_each_query([&](const Query& at) {
      const MatrixView<S> g = row(call_->output_gradient, at);
      if (call_->wants(2)) contract(visible(call_->gradient(2), at), pairs(call_->kept[0], at).transposed(), g);
      if (!call_->wants(0) && !call_->wants(1) && !call_->wants(3)) return;
      NdArray<S> scratch(Shape{at.count});
      const MatrixView<S> scores = scratch.matrix(1, at.count);
      contract(scores, g, visible(call_->source(2), at).transposed());
      back_through_softmax(scores, at);
      if (call_->wants(0)) contract(row(call_->gradient(0), at), scores, visible(call_->source(1), at));
      if (call_->wants(1)) contract(visible(call_->gradient(1), at), scores.transposed(), row(call_->source(0), at));
    });
  }

 private:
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
  void back_through_softmax(MatrixView<S> g, const Query& at) {
    const MatrixView<S> probabilities = pairs(call_->kept[0], at);
    const MatrixView<S> capped = pairs(call_->kept[1], at);
    S mean(0);
    for (Dim i = 0; i < at.count; ++i) mean += g(0, i) * probabilities(0, i);
    for (Dim i = 0; i < at.count; ++i) {
      S score = probabilities(0, i) * (g(0, i) - mean);
      if (call_->wants(3)) mask_entry(call_->gradient(3), at, at.first + i) += score;
      if (op_.options.softcap > 0) score = score * (S(1) - capped(0, i) * capped(0, i));
      g(0, i) = score * S(scale_);
    }
  }

  GradientCall<S>* call_;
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
