// The layers of transformers. Each is a plain model over ops, so its parts show in reports.
#pragma once

#include <array>
#include <optional>

#include "flopwise/model/graph.hpp"
#include "flopwise/model/operators.hpp"
#include "flopwise/model/scope.hpp"
#include "flopwise/ops/attention.hpp"
#include "flopwise/ops/embedding.hpp"
#include "flopwise/ops/experts.hpp"
#include "flopwise/ops/matmul.hpp"
#include "flopwise/ops/reduction.hpp"
#include "flopwise/ops/reshape.hpp"

namespace flopwise {
namespace detail {

template <class Rule>
struct SizeRequirement {
  static constexpr Arity arity{0};
  const char* name;
  Rule rule;

  template <class D>
  FLOPWISE_INLINE constexpr std::array<TensorSpec<D>, 0> shape(Checker<D>& check, Specs<D> /*in*/) const {
    rule(check);
    return {};
  }
};

// As `require`, for sizes that may be symbols: `rule` states its requirements on a checker.
template <TensorHandle X, class Rule>
FLOPWISE_INLINE constexpr bool require_sizes(const X& x, const char* layer, Rule rule) {
  enforce(x.recorder(), SizeRequirement<Rule>{layer, rule}, std::array<TensorSpec<typename X::Dimension>, 0>{});
  return x.ok();
}

// Newton's method, as <cmath> is neither constexpr nor light. No count depends on it, so a symbol gets 1.
template <class E>
constexpr double inverse_root_of([[maybe_unused]] const E& size) {
  double root = 1;
  if constexpr (std::is_same_v<E, Dim>)
    for (int step = 0; step < 40; ++step) root = (root + static_cast<double>(size) / root) / 2;
  return 1 / root;
}

}  // namespace detail

/// Options of `MultiHeadAttention`. `causal`, `window`, `cached`, `chunk` and `sink` are those of `Attention`.
template <class D = Dim>
struct MultiHeadOptions {
  std::optional<Size<D>> kv_heads{};   ///< Fewer than the heads for grouped-query attention.
  std::optional<Size<D>> head_size{};  ///< The width divided by the heads if not set.
  bool bias = true;
  Causal causal = Causal::none;
  std::optional<Size<D>> window{};
  std::optional<Size<D>> cached{};
  std::optional<double> rotary_base{};  ///< If set, queries and keys get a `RotaryEmbedding` with this base.
  bool batch_first = true;              ///< Sequences are [batch, positions, width], or else [positions, batch, width].
  std::optional<Size<D>> chunk{};
  AttentionSink sink = AttentionSink::none;
};

/// Attention with its four projections, on [batch, positions, width]: `x | MultiHeadAttention(12)`. Called with a
/// second tensor it attends to that, and with a third it takes its values from there. The result has the queries'
/// shape.
template <class D = Dim>
struct MultiHeadAttention {
  Size<D> heads;
  MultiHeadOptions<D> options;

  FLOPWISE_INLINE constexpr explicit MultiHeadAttention(const Size<D>& count,
                                                        const std::type_identity_t<MultiHeadOptions<D>>& chosen = {})
      : heads(count), options(chosen) {}

  template <TensorHandle X>
  FLOPWISE_INLINE constexpr X operator()(const X& x) const {
    return (*this)(x, x, x);
  }
  template <TensorHandle X>
  FLOPWISE_INLINE constexpr X operator()(const X& x, const X& memory) const {
    return (*this)(x, memory, memory);
  }
  template <TensorHandle X>
  FLOPWISE_INLINE constexpr X operator()(const X& query, const X& key, const X& value) const {
    if (!accepts(query)) return query;
    const auto [q, k, v] = projected(query, key, value);
    const Attention<D> attend({.causal = options.causal,
                               .window = options.window,
                               .heads = heads,
                               .kv_heads = options.kv_heads,
                               .cached = options.cached,
                               .chunk = options.chunk,
                               .sink = options.sink});
    return merged(call(attend, q, k, v), query);
  }

  /// The result, and the attention weights averaged over the heads as [batch, queries, keys]. The scores are then
  /// written out, so this form takes batched sequences, and no groups, mask, cache or sink.
  template <TensorHandle X>
  [[nodiscard]] constexpr std::array<X, 2> with_weights(const X& query, const X& key, const X& value) const {
    using E = typename X::Dimension;
    const bool plain =
        !options.kv_heads && options.causal == Causal::none && !options.window && !options.cached && !options.chunk;
    require(query, plain, "attention that gives its weights takes no groups, mask or cache");
    require(query, options.sink == AttentionSink::none, "attention that gives its weights takes no sink");
    require(query, query.spec.rank() == 3 && key.spec.rank() == 3 && value.spec.rank() == 3,
            "attention that gives its weights takes sequences with 3 axes");
    if (!accepts(query)) return {query, query};
    const auto by_head = [&](const X& x) {
      return x | Reshape(x.shape()[0], x.shape()[1], E(heads), head_size(query)) | Permute(0, 2, 1, 3);
    };
    const auto [q, k, v] = projected(query, key, value);
    const X scaled = by_head(q) * detail::inverse_root_of(head_size(query));
    const X weights = call(MatMul{.transpose_b = true}, scaled, by_head(k)) | Softmax{};
    const X mixed = call(MatMul{}, weights, by_head(v)) | Permute(0, 2, 1, 3) | Flatten{2};
    const X result = merged(mixed, query);
    return {result, weights | Reduce{Reduction::mean, {1}}};
  }

 private:
  template <class X>
  [[nodiscard]] FLOPWISE_INLINE constexpr typename X::Dimension head_size(const X& query) const {
    using E = typename X::Dimension;
    return options.head_size ? E(*options.head_size) : floor_div(query.shape()[-1], E(heads));
  }

  template <class X>
  [[nodiscard]] FLOPWISE_INLINE constexpr bool accepts(const X& query) const {
    using E = typename X::Dimension;
    if (!require(query, query.spec.rank() >= 2, "attention needs at least 2 axes, not {0}", query.spec.rank()))
      return false;
    const E count(heads);
    const E groups(options.kv_heads.value_or(heads));
    const E size = head_size(query);
    const E width = options.head_size ? count : query.shape()[-1];
    return detail::require_sizes(query, "MultiHeadAttention", [=](Checker<E>& check) {
      check.positive(count, "the number of heads is {0}, but must be positive");
      check.divisible(width, count, "the width {0} is not divisible by {1} heads");
      check.divisible(count, groups, "{0} query heads are not divisible by {1} key/value heads");
      check.positive(size, "the head size is {0}, but must be positive");
      check.product(count, size);
    });
  }

  template <class X>
  [[nodiscard]] FLOPWISE_INLINE constexpr X reordered(const X& x) const {
    return options.batch_first || x.spec.rank() == 2 ? x : x | Permute(1, 0, 2);
  }

  template <class X>
  FLOPWISE_INLINE constexpr X project(const char* name, const X& x, const Size<D>& count,
                                      const typename X::Dimension& width, bool rotate) const {
    using E = typename X::Dimension;
    X y = reordered(x | scope(name, Linear<E>(width, {options.bias})));
    if (!rotate || !options.rotary_base) return y;
    const Size<D> position = options.cached.value_or(0);
    return y | RotaryEmbedding<D>({.heads = count, .first_position = position, .base = *options.rotary_base});
  }

  template <class X>
  [[nodiscard]] FLOPWISE_INLINE constexpr std::array<X, 3> projected(const X& query, const X& key,
                                                                     const X& value) const {
    using E = typename X::Dimension;
    const Size<D> groups = options.kv_heads.value_or(heads);
    const E width = options.head_size ? E(heads) * head_size(query) : query.shape()[-1];
    const E shared = options.kv_heads ? E(groups) * head_size(query) : width;
    return {project("query", query, heads, width, true), project("key", key, groups, shared, true),
            project("value", value, groups, shared, false)};
  }

  template <class X>
  [[nodiscard]] FLOPWISE_INLINE constexpr X merged(const X& mixed, const X& query) const {
    return reordered(mixed) | scope("output", Linear<typename X::Dimension>(query.shape()[-1], {options.bias}));
  }
};

template <class T>
MultiHeadAttention(T, MultiHeadOptions<DimOf<T>> = {}) -> MultiHeadAttention<DimOf<T>>;

/// Options of `GatedMLP`.
struct GatedMLPOptions {
  Pointwise activation{Unary::silu};
  bool bias = false;
};

/// Computes `down(activation(gate(x)) * up(x))` on [..., width], and keeps that shape. This is SwiGLU, or with another
/// activation GeGLU.
template <class D = Dim>
struct GatedMLP {
  Size<D> hidden;
  GatedMLPOptions options;

  FLOPWISE_INLINE constexpr explicit GatedMLP(const Size<D>& units, const GatedMLPOptions& chosen = {})
      : hidden(units), options(chosen) {}

  template <TensorHandle X>
  FLOPWISE_INLINE constexpr X operator()(const X& x) const {
    const Linear<D> widen(hidden, {options.bias});
    const X gate = x | scope("gate", widen) | options.activation;
    const X units = gate * (x | scope("up", widen));
    return units | scope("down", Linear<typename X::Dimension>(x.shape()[-1], {options.bias}));
  }
};

template <class T>
GatedMLP(T, GatedMLPOptions = {}) -> GatedMLP<DimOf<T>>;

/// A router and its `Experts`: `MixtureOfExperts(14336, {.experts = 8, .active = 2})`. Shared experts are one more MLP
/// of the same form, whose result is added. It takes and gives [..., width].
///
/// The router is always counted as Mixtral's, which is a softmax of the best scores. Another one, such as DeepSeek's,
/// has the same MACs and parameters, but slightly different other arithmetic.
template <class D = Dim>
struct MixtureOfExperts {
  Experts<D> experts;

  FLOPWISE_INLINE constexpr explicit MixtureOfExperts(const Size<D>& hidden,
                                                      const std::type_identity_t<ExpertOptions<D>>& options = {})
      : experts(hidden, options) {}

  template <TensorHandle X>
  FLOPWISE_INLINE constexpr X operator()(const X& x) const {
    const ExpertOptions<D>& o = experts.options;
    require(x, o.shared_hidden || !o.shared_gate, "shared_gate is set without shared_hidden");
    require(x, !o.shared_hidden || (!o.bias && !o.squared), "shared experts take neither bias nor squared");
    const Experts<D> routed(experts.hidden, {o.experts, o.active, o.activation, o.gated, {}, false, o.bias, o.squared});
    const X y = call(routed, x, x | scope("router", Linear<D>(o.experts, {.bias = false})));
    return o.shared_hidden ? y + (x | scope("shared", [this](const X& tokens) { return shared(tokens); })) : y;
  }

 private:
  template <class X>
  [[nodiscard]] constexpr X shared(const X& x) const {
    const ExpertOptions<D>& o = experts.options;
    const X y = o.gated ? x | GatedMLP<D>(*o.shared_hidden, {o.activation})
                        : x | scope("up", Linear<D>(*o.shared_hidden, {.bias = false})) | o.activation |
                              scope("down", Linear<typename X::Dimension>(x.shape()[-1], {.bias = false}));
    return o.shared_gate ? y * (x | scope("share", Linear<>(1, {.bias = false})) | Sigmoid{}) : y;
  }
};

template <class T>
MixtureOfExperts(T, ExpertOptions<DimOf<T>> = {}) -> MixtureOfExperts<DimOf<T>>;

/// The parameters that serve one token: all of them, less the experts that it does not visit.
template <class Deferred>
[[nodiscard]] Count active_params(const BasicGraph<Deferred>& graph) {
  Count active = graph.total().params;
  for (const Node& node : graph.nodes())
    if (const auto* op = node.as<Experts<>>())
      active -= node.cost.params / Dim(op->options.experts) * (op->options.experts - op->options.active);
  return active;
}

}  // namespace flopwise
