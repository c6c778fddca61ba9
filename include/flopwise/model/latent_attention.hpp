// The attention of DeepSeek V2 and V3, whose keys and values are expanded from one short vector for each position.
#pragma once

#include <optional>

#include "flopwise/model/scan_layers.hpp"
#include "flopwise/ops/einsum.hpp"
#include "flopwise/ops/sequence_cache.hpp"

namespace flopwise {

/// Options of `LatentAttention`. The sizes are DeepSeek's.
template <class D = Dim>
struct LatentAttentionOptions {
  std::optional<Size<D>> query_rank{};  ///< If set, queries come from a normalized projection of this size.
  Size<D> kv_rank = 512;                ///< The size of the latent vector.
  Size<D> head_size = 128;              ///< The part of a head's query and key that does not rotate.
  Size<D> rotary_size = 64;             ///< The part that does. All heads share that part of the key.
  Size<D> value_size = 128;
  std::optional<Size<D>> cached{};  ///< If set, it keeps `kv_rank + rotary_size` elements for each position.
  bool absorbed = false;            ///< Attends to the latent vectors themselves, and expands no key or value.
  bool causal = true;
  bool bias = false;  ///< Of the output, and of the projections to `query_rank`, `kv_rank` and the rotating key.
  double rotary_base = 10000;
  /// If false, the usual form is not charged for expanding cached positions. Its count is then a bound below both
  /// forms. A config is counted so. No engine runs that form, so with cached positions it cannot be exported.
  bool expands_cache = true;
};

/// The multi-head latent attention of DeepSeek V2 and V3, on [batch, positions, width]: `x | LatentAttention(128,
/// {.query_rank = 1536})`.
///
/// Its two forms have the same weights, cache and results. The usual one, which transformers 5 runs, expands the keys
/// and values of all positions, cached ones too. The absorbed one applies those weights to each new query and result
/// instead, and pays for that with longer products for each pair, so it is the cheaper for decoding.
template <class D = Dim>
struct LatentAttention {
  Size<D> heads;
  LatentAttentionOptions<D> options;

  constexpr explicit LatentAttention(const Size<D>& count,
                                     const std::type_identity_t<LatentAttentionOptions<D>>& chosen = {})
      : heads(count), options(chosen) {}

  template <TensorHandle X>
  constexpr X operator()(const X& x) const {
    using E = typename X::Dimension;
    if (!accepts(x)) return x;
    const E count(heads), size(options.head_size), turning(options.rotary_size);
    const X source = options.query_rank ? compressed("query_latent", x, *options.query_rank) : x;
    const X query = detail::by_head(source | scope("query", Linear<E>(count * size, {.bias = false})), count, size);
    const X rotary_query = detail::by_head(rotated("rotary_query", source, heads, false), count, turning);
    const X latent = compressed("latent", x, options.kv_rank);
    const X rotary_key = rotated("rotary_key", x, 1, options.bias);
    const X mixed = options.absorbed ? absorbing(query, rotary_query, latent, rotary_key)
                                     : expanding(query, rotary_query, latent, rotary_key);
    return mixed | scope("output", Linear<E>(x.shape()[2], {options.bias}));
  }

 private:
  template <class X>
  [[nodiscard]] constexpr bool accepts(const X& x) const {
    using E = typename X::Dimension;
    return detail::accepts_sequence(x, "LatentAttention", [&](Checker<E>& check) {
      check.positive(E(heads), "the number of heads is {0}, but must be positive");
      check.positive(E(options.query_rank.value_or(1)), "the query rank is {0}, but must be positive");
      check.positive(E(options.kv_rank), "the key/value rank is {0}, but must be positive");
      check.positive(E(options.head_size), "the head size is {0}, but must be positive");
      check.positive(E(options.rotary_size), "the rotary size is {0}, but must be positive");
      check.positive(E(options.value_size), "the value size is {0}, but must be positive");
      const E earlier(options.cached.value_or(0));
      check.at_least(earlier, E(0), "the number of cached positions is {0}, but cannot be negative");
      check.sum(earlier, x.spec.shape[1]);
      check.sum(E(options.kv_rank), E(options.rotary_size));
      check.product(E(heads), check.sum(E(options.head_size), E(options.rotary_size)));
      check.product(E(heads), E(options.value_size));
    });
  }

  template <class X>
  [[nodiscard]] constexpr X compressed(const char* name, const X& x, const Size<D>& rank) const {
    return x | scope(name, [&](const X& y) { return y | Linear<D>(rank, {options.bias}) | RMSNorm{}; });
  }

  template <class X>
  [[nodiscard]] constexpr X rotated(const char* name, const X& x, const Size<D>& count, bool bias) const {
    const RotaryEmbedding<D> rotate({.heads = count,
                                     .interleaved = true,
                                     .first_position = options.cached.value_or(0),
                                     .base = options.rotary_base});
    return x | scope(name, Linear<D>(D(count) * D(options.rotary_size), {bias})) | rotate;
  }

  [[nodiscard]] constexpr Causal alignment() const { return options.causal ? Causal::bottom_right : Causal::none; }

  // With nothing cached there is nothing to leave out, and the form that an engine can run has the same count.
  [[nodiscard]] constexpr bool expands_cache() const {
    if constexpr (std::is_same_v<D, Dim>)
      if (Dim(options.cached.value_or(0)) == 0) return true;
    return options.expands_cache;
  }

  // Joins the two parts of each head, and packs the heads.
  template <class X>
  static constexpr X packed(const X& plain, const X& rotary) {
    return call(Concat{3}, plain, rotary) | Flatten{2};
  }

  template <class X>
  [[nodiscard]] constexpr X expanding(const X& query, const X& rotary_query, X latent, X rotary_key) const {
    using E = typename X::Dimension;
    const E count(heads), size(options.head_size), turning(options.rotary_size);
    const bool expands = expands_cache();
    if (options.cached && expands) {
      latent = latent | SequenceCache<D>(*options.cached);
      rotary_key = rotary_key | SequenceCache<D>(*options.cached);
    }
    const X key = detail::by_head(latent | scope("key", Linear<E>(count * size, {.bias = false})), count, size);
    const X shared = detail::by_head(rotary_key, E(1), turning) | Expand<E>(key.shape().with(3, turning));
    const X keys = packed(key, shared);
    const X values = latent | scope("value", Linear<E>(count * E(options.value_size), {.bias = false}));
    AttentionOptions<D> attend{.causal = alignment(), .heads = heads};
    if (options.cached && !expands) {
      attend.cached = options.cached;
      attend.latent_size = D(options.kv_rank) + D(options.rotary_size);
    }
    return call(Attention<D>(attend), packed(query, rotary_query), keys, values);
  }

  // All heads share one key for each position: the latent vector and the rotating part. The former is the value too.
  template <class X>
  [[nodiscard]] constexpr X absorbing(const X& query, const X& rotary_query, const X& latent,
                                      const X& rotary_key) const {
    using E = typename X::Dimension;
    const E count(heads), rank(options.kv_rank);
    const auto through = [&](const char* name, const X& x, const char* equation, const Size<D>& size) {
      return x | scope(name, [&](const X& y) {
               return call(Einsum(equation), y, parameter(y, Shape<E>(count, E(size), rank)));
             });
    };
    const X queries = packed(through("key", query, "bthd,hdr->bthr", options.head_size), rotary_query);
    const Attention<D> attend({.causal = alignment(),
                               .heads = heads,
                               .kv_heads = Size<D>(1),
                               .cached = options.cached,
                               .scale = detail::inverse_root_of(E(options.head_size) + E(options.rotary_size)),
                               .values_in_keys = true});
    const X mixed = call(attend, queries, call(Concat{2}, latent, rotary_key), latent);
    return through("value", detail::by_head(mixed, count, rank), "bthr,hdr->bthd", options.value_size) | Flatten{2};
  }
};

template <class T>
LatentAttention(T, LatentAttentionOptions<DimOf<T>> = {}) -> LatentAttention<DimOf<T>>;

}  // namespace flopwise
