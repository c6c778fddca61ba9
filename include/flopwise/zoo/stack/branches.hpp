// The mixers and MLPs of a stack's blocks, on [batch, positions, width].
#pragma once

#include <optional>

#include "flopwise/zoo/stack/idle.hpp"
#include "flopwise/zoo/stack/options.hpp"
#include "flopwise/zoo/transformer_blocks.hpp"

namespace flopwise::zoo::detail {

// A linear layer in a scope of its own.
template <class X, class E = typename X::Dimension>
constexpr X projected(const char* name, const X& x, const std::type_identity_t<E>& units, bool bias) {
  return x | scope(name, Linear<E>(units, {bias}));
}

template <class X>
constexpr X normed(const X& x, const NormStyle& style) {
  if (style.rms) return x | RMSNorm{.scale = style.scale, .epsilon = style.epsilon};
  return x | LayerNorm{.scale = style.scale, .shift = style.scale && style.shift, .epsilon = style.epsilon};
}

template <class X>
constexpr X times(const X& x, double factor) {
  return factor == 1 ? x : x * factor;
}

template <class X, class E = typename X::Dimension>
constexpr X dense_mlp(const X& x, const std::type_identity_t<E>& hidden, const MlpStyle& style) {
  X units = projected(style.gated ? "gate" : "up", x, hidden, style.bias) | style.activation;
  if (style.squared) units = units | Pointwise{Unary::square};
  if (style.gated) units = units * projected("up", x, hidden, style.bias);
  return projected("down", units, x.shape()[-1], style.bias);
}

template <class D, class X>
constexpr X expert_mlp(const X& x, const StackOptions<D>& o) {
  using E = typename X::Dimension;
  const MixtureSizes<D>& m = o.mixture;
  const X scores = x | scope("router", [&](const X& y) {
                     const X logits = y | Linear<E>(E(m.experts), {m.bias});
                     return m.correction ? logits + buffer(y, Shape<E>(E(m.experts))) : logits;
                   });
  const Experts<D> routed(m.hidden.value_or(o.hidden), {.experts = m.experts,
                                                        .active = m.active,
                                                        .activation = o.mlp.activation,
                                                        .gated = o.mlp.gated,
                                                        .bias = m.bias,
                                                        .squared = o.mlp.squared});
  X y = call(routed, m.width ? projected("narrow", x, E(*m.width), o.mlp.bias) : x, scores);
  if (m.width) y = projected("widen", y, x.shape()[-1], o.mlp.bias);
  if (!m.shared_hidden) return y;
  return y + (x | scope("shared", [&](const X& tokens) {
                const X result = dense_mlp(tokens, E(*m.shared_hidden), o.mlp);
                return m.shared_gate ? result * (projected("share", tokens, E(1), false) | Pointwise{Unary::sigmoid})
                                     : result;
              }));
}

// What the attention of all blocks of one call has in common.
template <class D, class X>
class StackAttention {
  using E = typename X::Dimension;

 public:
  constexpr StackAttention(const StackOptions<D>& options, bool causal)
      : o_(&options), causal_(causal), cached_(causal ? options.cached : std::nullopt) {}

  // Makes the biases on the scores, which all blocks share. Their values do not depend on the tokens.
  constexpr void prepare(const X& x) {
    const AttentionStyle& style = o_->attention;
    if (!style.relative_buckets && !style.alibi) return;
    const E queries = x.shape()[1], earlier(cached_.value_or(0)), heads(o_->heads);
    if (!flopwise::detail::require_sizes(x, "positions", [&](Checker<E>& check) { check.sum(earlier, queries); }))
      return;
    bias_ = x | scope("positions", [&](const X& y) {
              if (!style.relative_buckets) return y | Zeros<E>(Shape<E>(heads, E(1), earlier + queries));
              return y | Zeros<E>(Shape<E>(queries, earlier + queries)) |
                     Embedding<E>(E(*style.relative_buckets), heads) | Permute(2, 0, 1);
            });
  }

  [[nodiscard]] constexpr X within(const X& x, const LayerKind& kind) const {
    const bool slides = kind.mixer == Mixer::sliding_attention, chunks = kind.mixer == Mixer::chunked_attention;
    require(x, !slides || o_->window, "a block has sliding attention, but no window is set");
    require(x, !chunks || o_->chunk, "a block has chunked attention, but no chunk is set");
    if (!accepts(x)) return x;
    const AttentionStyle& style = o_->attention;
    const X q = placed("query_norm", projected("query", x, width(x), style.bias), o_->heads, kind);
    const X k = placed("key_norm", keys(x, x), o_->kv_heads.value_or(o_->heads), kind);
    const X v = values(x, x);
    AttentionOptions<D> options = usual();
    options.causal = causal_ ? Causal::bottom_right : Causal::none;
    if (slides) options.window = o_->window;
    if (chunks) options.chunk = o_->chunk;
    const Attention<D> attend(options);
    X y = bias_ ? call(attend, q, k, v, *bias_) : call(attend, q, k, v);
    if (style.gated) y = y * (projected("gate", x, width(x), style.bias) | Pointwise{Unary::sigmoid});
    return merged(y, x);
  }

  // Attends to an encoder's result, whose keys and values enter the cache.
  [[nodiscard]] constexpr X across(const X& x, const X& memory) const {
    if (!accepts(x)) return x;
    const X q = projected("query", x, width(x), o_->attention.bias);
    const X k = keys(memory, x);
    const X v = values(memory, x);
    AttentionOptions<D> options = usual();
    if (cached_) options.cached = Size<D>(0);
    return merged(call(Attention<D>(options), q, k, v), x);
  }

  // The same, where an earlier call has cached the keys and values of a result of this shape.
  [[nodiscard]] constexpr X across_cached(const X& x, const Shape<E>& memory) const {
    if (!accepts(x)) return x;
    const X q = projected("query", x, width(x), o_->attention.bias);
    idle(x, TensorSpec<E>(memory), [&](const auto& y) { return keys(y, x); });
    idle(x, TensorSpec<E>(memory), [&](const auto& y) { return values(y, x); });
    const X none = x | Zeros<E>(Shape<E>(memory[0], E(0), kv_width(x)));
    const AttentionOptions<D> same = usual();
    const Attention<E> attend({.heads = E(o_->heads),
                               .kv_heads = E(o_->kv_heads.value_or(o_->heads)),
                               .cached = memory[1],
                               .scale = same.scale,
                               .softcap = same.softcap,
                               .sink = same.sink});
    return merged(call(attend, q, none, none), x);
  }

 private:
  [[nodiscard]] constexpr E head_size(const X& x) const {
    return o_->head_size ? E(*o_->head_size) : floor_div(x.shape()[-1], E(o_->heads));
  }
  [[nodiscard]] constexpr E width(const X& x) const {
    return o_->head_size ? E(o_->heads) * head_size(x) : x.shape()[-1];
  }
  [[nodiscard]] constexpr E kv_width(const X& x) const {
    return o_->kv_heads ? E(*o_->kv_heads) * head_size(x) : width(x);
  }

  [[nodiscard]] constexpr bool accepts(const X& x) const {
    const E heads(o_->heads), groups(o_->kv_heads.value_or(o_->heads));
    return flopwise::detail::require_sizes(x, "Attention", [&](Checker<E>& check) {
      check.positive(heads, "the number of heads is {0}, but must be positive");
      if (!o_->head_size) check.divisible(x.spec.shape[-1], heads, "the width {0} is not divisible by {1} heads");
      check.divisible(heads, groups, "{0} query heads are not divisible by {1} key/value heads");
      check.positive(head_size(x), "the head size is {0}, but must be positive");
      check.product(heads, head_size(x));
    });
  }

  [[nodiscard]] constexpr AttentionOptions<D> usual() const {
    const AttentionStyle& style = o_->attention;
    return {.heads = o_->heads,
            .kv_heads = o_->kv_heads,
            .cached = cached_,
            .scale = style.scale,
            .softcap = style.softcap,
            .sink = style.sink};
  }

  template <class Y>
  [[nodiscard]] constexpr Y keys(const Y& source, const X& x) const {
    return projected("key", source, kv_width(x), o_->attention.key_bias.value_or(o_->attention.bias));
  }
  template <class Y>
  [[nodiscard]] constexpr Y values(const Y& source, const X& x) const {
    return projected("value", source, kv_width(x), o_->attention.bias);
  }
  [[nodiscard]] constexpr X merged(const X& mixed, const X& x) const {
    return projected("output", mixed, x.shape()[-1], o_->attention.output_bias.value_or(o_->attention.bias));
  }

  // Queries or keys after their norm and their rotation.
  [[nodiscard]] constexpr X placed(const char* norm_name, X x, const Size<D>& heads, const LayerKind& kind) const {
    const AttentionStyle& style = o_->attention;
    const bool turns = style.rotary_base && kind.rotary;
    if (style.norm == QueryKeyNorm::unscaled ? turns : style.norm != QueryKeyNorm::none)
      x = x | scope(norm_name, [&](const X& y) {
            NormStyle norm = o_->norm;
            norm.scale = style.norm != QueryKeyNorm::unscaled;
            if (style.norm == QueryKeyNorm::all_heads) return normed(y, norm);
            const E size = o_->head_size ? E(*o_->head_size) : floor_div(y.shape()[-1], E(heads));
            return normed(flopwise::detail::by_head(y, E(heads), size), norm) | Flatten{2};
          });
    if (!turns) return x;
    RotaryOptions<D> rotary{.heads = heads, .first_position = cached_.value_or(0), .base = *style.rotary_base};
    if (style.rotated) rotary.rotated = Size<D>(*style.rotated);
    return x | RotaryEmbedding<D>(rotary);
  }

  const StackOptions<D>* o_;
  bool causal_;
  std::optional<Size<D>> cached_;
  std::optional<X> bias_;
};

template <class D, class X>
constexpr X latent_attention(const X& x, const StackOptions<D>& o, bool causal) {
  LatentAttentionOptions<D> options = o.latent;
  options.causal = causal;
  options.cached = causal ? o.cached : std::nullopt;
  return x | LatentAttention<D>(o.heads, options);
}

template <class D, class X>
constexpr X scanned(const X& x, const StackOptions<D>& o, Mixer mixer, bool streaming) {
  using E = typename X::Dimension;
  const ScanSizes<D>& s = o.scan;
  if (mixer == Mixer::mamba2)
    return x | Mamba2Mixer<D>(s.heads, {s.head_size, s.state, s.groups, s.kernel, s.bias, s.conv_bias, streaming});
  if (mixer == Mixer::gated_delta_net)
    return x | GatedDeltaNet<D>(s.groups, {s.heads, s.state, s.head_size, s.kernel, streaming});
  if (!flopwise::detail::require_sizes(x, "MambaMixer",
                                       [&](Checker<E>& check) { check.product(E(s.heads), E(s.head_size)); }))
    return x;
  return x |
         MambaMixer<D>(D(s.heads) * D(s.head_size), {s.state, s.kernel, s.step_rank, s.bias, s.conv_bias, streaming});
}

}  // namespace flopwise::zoo::detail
