// Attention, one query at a time: only the scores of its visible keys are ever computed.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/attention.hpp"

namespace flopwise {
namespace detail {

// What the forward and the gradient kernel share: which keys a query sees, and where heads and mask entries lie.
class AttentionGeometry {
 protected:
  // A query, which sees `count` keys from `first` on.
  struct Query {
    const Cursor* batch;
    Dim head, index, first, count;
  };

  template <class S>
  AttentionGeometry(const Attention<>& op, const std::vector<NdArray<S>>& in)
      : op_(op),
        s_(op.sizes<Dim>(std::vector{in[0].spec(), in[1].spec(), in[2].spec()})),
        scale_(op.options.scale.value_or(1 / std::sqrt(static_cast<double>(s_.key_size)))) {}

  [[nodiscard]] Query query_at(const Cursor& batch, Dim head, Dim index) const {
    const auto& window = op_.options.window;
    const Dim position = s_.first_position + index;
    Dim first = window ? std::max<Dim>(position - *window + 1, 0) : 0;
    Dim stop = window ? std::min(position + *window, s_.keys) : s_.keys;
    if (const auto& chunk = op_.options.chunk) {
      first = std::max<Dim>(position, 0) / *chunk * *chunk;
      stop = std::min(first + *chunk, s_.keys);
    }
    if (op_.options.causal != Causal::none) stop = std::min(stop, position + 1);
    return {&batch, head, index, first, stop - first};
  }

  // Positions x head size, of one head of a tensor that has so many.
  template <class Array>
  auto head_of(Array& x, const Cursor& batch, Dim head, Dim heads) const {
    const Dim item = batch.in(axes_between(x.shape(), 0, s_.batch.rank()));
    if (!op_.options.heads) return x.matrix(x.size(-2), x.size(-1), item * heads + head);
    const Dim size = x.size(-1) / heads;
    return x.matrix(x.size(-2), x.size(-1), item).block(0, head * size, x.size(-2), size);
  }

  template <class Array>
  auto& mask_entry(Array& mask, const Query& at, Dim key) const {
    return mask[offset_in(mask.shape(), [&](int axis) -> Dim {
      const int back = axis - mask.rank();
      if (mask.size(axis) == 1) return 0;
      if (back < -3) return (*at.batch)[s_.batch.rank() + 3 + back];
      if (back == -3) return at.head;
      return back == -2 ? at.index : key;
    })];
  }

  Attention<> op_;
  AttentionSizes<Dim> s_;
  double scale_;
};

template <class S>
class AttentionRun : AttentionGeometry {
 public:
  AttentionRun(const Attention<>& op, KernelCall<S>& call)
      : AttentionGeometry(op, call.inputs), call_(&call), scores_(Shape{s_.keys}) {}

  void run() {
    const NdArray<S>& q = call_->input(0);
    const Shape<> rest = axes_between(q.shape(), s_.batch.rank(), q.rank());
    NdArray<S>& y = call_->output(joined(s_.batch, rest.with(-1, s_.value_size * (op_.options.heads ? s_.heads : 1))));
    const Dim group = s_.heads / s_.kv_heads;
    for (Cursor batch(s_.batch); batch; ++batch) {
      for (Dim shared = 0; shared < s_.kv_heads; ++shared) {
        const NdArray<S> keys = with_cache(call_->input(1), "key_cache", batch, shared);
        NdArray<S> values = with_cache(call_->input(2), "value_cache", batch, shared);
        for (Dim position = 0; op_.options.values_in_keys && position < s_.keys - s_.new_keys; ++position)
          std::copy_n(keys.data() + position * s_.key_size, s_.value_size, values.data() + position * s_.value_size);
        for (Dim head = shared * group; head < (shared + 1) * group; ++head)
          for (Dim query = 0; query < s_.queries; ++query)
            attend(query_at(batch, head, query), head_of(q, batch, head, s_.heads).block(query, 0, 1, s_.key_size),
                   keys, values, head_of(y, batch, head, s_.heads).block(query, 0, 1, s_.value_size));
      }
    }
  }

 private:
  // The cached positions, then the new ones, which enter the cache. Position p has slot p modulo the cache's length.
  NdArray<S> with_cache(const NdArray<S>& x, const char* name, const Cursor& batch, Dim head) const {
    const auto fresh = head_of(x, batch, head, s_.kv_heads);
    const Dim earlier = s_.keys - s_.new_keys;
    NdArray<S> all(Shape{s_.keys, fresh.cols});
    NdArray<S>* cache = call_->find_weight(name);
    for (Dim position = 0; position < s_.keys; ++position) {
      S* row = all.data() + position * fresh.cols;
      for (Dim i = 0; position >= earlier && i < fresh.cols; ++i) row[i] = fresh(position - earlier, i);
      if (cache == nullptr) continue;
      const Dim slots = cache->size(2);
      S* slot = cache->data() + ((batch.flat() * s_.kv_heads + head) * slots + position % slots) * fresh.cols;
      std::copy_n(position < earlier ? slot : row, fresh.cols, position < earlier ? row : slot);
    }
    return all;
  }

  void attend(const Query& at, MatrixView<const S> query, const NdArray<S>& keys, const NdArray<S>& values,
              MatrixView<S> result) {
    const Dim first = at.first, count = at.count;
    if (count <= 0) return normalize(at.head, 0);

    const MatrixView<S> weights = scores_.matrix(1, count);
    std::fill_n(weights.data, count, S(0));
    contract(weights, query, keys.matrix(s_.keys, s_.key_size).block(first, 0, count, s_.key_size).transposed());
    bool sees_any = false;
    for (Dim i = 0; i < count; ++i) {
      scores_[i] = masked(capped(scores_[i] * static_cast<S>(scale_)), at, first + i);
      sees_any = sees_any || static_cast<double>(scores_[i]) != -infinity<double>;
    }
    normalize(at.head, count);
    // A query whose keys are all masked gives zeros, as in PyTorch.
    if (!sees_any) std::fill_n(weights.data, count, S(0));
    contract(result, weights, values.matrix(s_.keys, s_.value_size).block(first, 0, count, s_.value_size));
  }

  // The softmax of the first `count` scores. A sink is one more logit, whose own share is not needed.
  void normalize(Dim head, Dim count) {
    Strip<S> scores(scores_.data(), count, Eigen::InnerStride<>(1));
    if (op_.options.sink == AttentionSink::none) return softmax_in_place(scores);
    const S sink = op_.options.sink == AttentionSink::learned ? call_->weight("sinks")[head] : S(0);
    const S largest = std::max(max_of(scores), sink);
    for (Dim i = 0; i < count; ++i) scores[i] = math::exp(scores[i] - largest);
    scores /= sum_of(scores) + math::exp(sink - largest);
  }

  [[nodiscard]] S capped(const S& score) const {
    const double cap = op_.options.softcap;
    return cap > 0 ? static_cast<S>(cap) * math::tanh(score / static_cast<S>(cap)) : score;
  }

  [[nodiscard]] S masked(const S& score, const Query& at, Dim key) const {
    if (call_->inputs.size() < 4) return score;
    const NdArray<S>& mask = call_->input(3);
    const S& entry = mask_entry(mask, at, key);
    return mask.type() == ElementType::boolean ? pick(is_set(entry), score, -infinity<S>) : score + entry;
  }

  KernelCall<S>* call_;
  NdArray<S> scores_;
};

}  // namespace detail

template <class S>
void kernel(const Attention<>& op, KernelCall<S>& call) {
  detail::AttentionRun<S>(op, call).run();
}

}  // namespace flopwise
