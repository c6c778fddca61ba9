// Attention, one query at a time: only the scores of its visible keys are ever computed.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/attention.hpp"

namespace flopwise {
namespace detail {

template <class S>
class AttentionRun {
 public:
  AttentionRun(const Attention<>& op, KernelCall<S>& call) : options_(op.options), call_(&call) {
    const std::vector in{call.input(0).spec(), call.input(1).spec(), call.input(2).spec()};
    s_ = op.sizes<Dim>(in);
    scale_ = static_cast<S>(options_.scale.value_or(1 / std::sqrt(static_cast<double>(s_.key_size))));
    scores_ = NdArray<S>(Shape{s_.keys});
  }

  void run() {
    const NdArray<S>& q = call_->input(0);
    const Shape<> rest = axes_between(q.shape(), s_.batch.rank(), q.rank());
    NdArray<S>& y = call_->output(joined(s_.batch, rest.with(-1, s_.value_size * (options_.heads ? s_.heads : 1))));
    const Dim group = s_.heads / s_.kv_heads;
    for (Cursor batch(s_.batch); batch; ++batch) {
      for (Dim shared = 0; shared < s_.kv_heads; ++shared) {
        const NdArray<S> keys = with_cache(call_->input(1), "key_cache", batch, shared);
        const NdArray<S> values = with_cache(call_->input(2), "value_cache", batch, shared);
        for (Dim head = shared * group; head < (shared + 1) * group; ++head)
          for (Dim query = 0; query < s_.queries; ++query)
            attend({&batch, head, query}, head_of(q, batch, head, s_.heads).block(query, 0, 1, s_.key_size), keys,
                   values, head_of(y, batch, head, s_.heads).block(query, 0, 1, s_.value_size));
      }
    }
  }

 private:
  struct Place {
    const Cursor* batch;
    Dim head;
    Dim query;
  };

  // Positions x head size.
  template <class Array>
  auto head_of(Array& x, const Cursor& batch, Dim head, Dim heads) const {
    const Dim item = batch.in(axes_between(x.shape(), 0, s_.batch.rank()));
    if (!options_.heads) return x.matrix(x.size(-2), x.size(-1), item * heads + head);
    const Dim size = x.size(-1) / heads;
    return x.matrix(x.size(-2), x.size(-1), item).block(0, head * size, x.size(-2), size);
  }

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

  void attend(const Place& at, MatrixView<const S> query, const NdArray<S>& keys, const NdArray<S>& values,
              MatrixView<S> result) {
    const Dim position = s_.first_position + at.query;
    const Dim first = options_.window ? std::max<Dim>(position - *options_.window + 1, 0) : 0;
    Dim stop = options_.window ? std::min(position + *options_.window, s_.keys) : s_.keys;
    if (options_.causal != Causal::none) stop = std::min(stop, position + 1);
    const Dim count = stop - first;
    if (count <= 0) return;

    const MatrixView<S> weights = scores_.matrix(1, count);
    std::fill_n(weights.data, count, S(0));
    contract(weights, query, keys.matrix(s_.keys, s_.key_size).block(first, 0, count, s_.key_size).transposed());
    bool sees_any = false;
    for (Dim i = 0; i < count; ++i) {
      scores_[i] = masked(capped(scores_[i] * scale_), at, first + i);
      sees_any = sees_any || static_cast<double>(scores_[i]) != -infinity<double>;
    }
    softmax_in_place(Strip<S>(weights.data, count, Eigen::InnerStride<>(1)));
    // A query whose keys are all masked gives zeros, as in PyTorch.
    if (!sees_any) std::fill_n(weights.data, count, S(0));
    contract(result, weights, values.matrix(s_.keys, s_.value_size).block(first, 0, count, s_.value_size));
  }

  [[nodiscard]] S capped(const S& score) const {
    return options_.softcap > 0
               ? static_cast<S>(options_.softcap) * math::tanh(score / static_cast<S>(options_.softcap))
               : score;
  }

  [[nodiscard]] S masked(const S& score, const Place& at, Dim key) const {
    if (call_->inputs.size() < 4) return score;
    const NdArray<S>& mask = call_->input(3);
    const S& entry = mask[offset_in(mask.shape(), [&](int axis) -> Dim {
      const int back = axis - mask.rank();
      if (mask.size(axis) == 1) return 0;
      if (back < -3) return (*at.batch)[s_.batch.rank() + 3 + back];
      if (back == -3) return at.head;
      return back == -2 ? at.query : key;
    })];
    return mask.type() == ElementType::boolean ? pick(is_set(entry), score, -infinity<S>) : score + entry;
  }

  AttentionOptions<> options_;
  KernelCall<S>* call_;
  AttentionSizes<Dim> s_{};
  S scale_{};
  NdArray<S> scores_{};
};

}  // namespace detail

template <class S>
void kernel(const Attention<>& op, KernelCall<S>& call) {
  detail::AttentionRun<S>(op, call).run();
}

}  // namespace flopwise
