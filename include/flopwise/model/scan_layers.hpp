// The layers around a scan, on [batch, steps, width], whose shape they keep. Each has the weights of the transformers
// module of its name. Where that has one projection and splits the result, these have a projection for each part.
#pragma once

#include <optional>

#include "flopwise/model/share.hpp"
#include "flopwise/model/transformer_layers.hpp"
#include "flopwise/ops/causal_conv.hpp"
#include "flopwise/ops/linear_attention.hpp"
#include "flopwise/ops/normalization.hpp"
#include "flopwise/ops/selective_scan.hpp"

namespace flopwise {
namespace detail {

// As `require_sizes`, for a layer that takes [batch, steps, width].
template <TensorHandle X, class Rule>
constexpr bool accepts_sequence(const X& x, const char* layer, Rule rule) {
  return require_sizes(x, layer, [&](Checker<typename X::Dimension>& check) {
    if (check.rank(x.spec, 3)) rule(check);
  });
}

// A projection, the convolution over time, and SiLU.
template <class X, class E>
constexpr X convolved(const char* name, const X& x, const E& width, bool bias, const CausalConv1D& conv) {
  return x | scope(name, [&](const X& y) { return y | Linear<E>(width, {bias}) | conv | SiLU{}; });
}

// The positive step size of each head: a projection, a bias, and softplus.
template <class X, class E>
constexpr X step_sizes(const X& x, const E& heads, bool bias) {
  return x | scope("step", [&](const X& y) {
           const X projected = y | Linear<E>(heads, {bias});
           return (projected + parameter(y, Shape<E>(heads))) | Softplus{};
         });
}

// A view of [batch, steps, heads * size] as [batch, steps, heads, size].
template <class X, class E>
constexpr X by_head(const X& x, const E& heads, const E& size) {
  return x | Reshape<E>(Shape<E>(x.shape()[0], x.shape()[1], heads, size));
}

}  // namespace detail

/// Options of `MambaMixer`.
template <class D = Dim>
struct MambaMixerOptions {
  Size<D> state = 16;                  ///< Of each channel.
  Size<Dim> kernel = 4;                ///< Of the convolution.
  std::optional<Size<D>> step_rank{};  ///< Of the projection to step sizes; the width / 16, rounded up, if not set.
  bool bias = false;                   ///< Of the projections in and out.
  bool conv_bias = true;
  bool streaming = false;  ///< The states of the scan and the convolution persist, and count as `state_bytes`.
};

/// A layer of Mamba 1 whose scan has `hidden` channels, usually twice the width: `x | MambaMixer(1536)`. It takes and
/// gives [batch, steps, width], and has the weights of transformers' `MambaMixer`.
template <class D = Dim>
struct MambaMixer {
  Size<D> hidden;
  MambaMixerOptions<D> options;

  constexpr explicit MambaMixer(const Size<D>& channels, const std::type_identity_t<MambaMixerOptions<D>>& chosen = {})
      : hidden(channels), options(chosen) {}

  template <TensorHandle X>
  constexpr X operator()(const X& x) const {
    using E = typename X::Dimension;
    const E channels(hidden), state(options.state);
    const bool accepted = detail::accepts_sequence(x, "MambaMixer", [&](Checker<E>& check) {
      check.positive(channels, "the hidden size is {0}, but must be positive");
      check.positive(state, "the state size is {0}, but must be positive");
      check.positive(E(options.step_rank.value_or(1)), "the step rank is {0}, but must be positive");
    });
    if (!accepted) return x;
    const E width = x.shape()[2];
    const E rank = options.step_rank ? E(*options.step_rank) : ceil_div(width, 16);
    const CausalConv1D conv(options.kernel, {options.conv_bias, options.streaming});
    const X u = detail::convolved("input", x, channels, options.bias, conv);
    const X steps = u | scope("step", [&](const X& y) {
                      return y | Linear<E>(rank, {.bias = false}) | Linear<E>(channels) | Softplus{};
                    });
    const X b = u | scope("b", Linear<E>(state, {.bias = false}));
    const X c = u | scope("c", Linear<E>(state, {.bias = false}));
    const X y = call(SelectiveScan<E>(state, {.streaming = options.streaming}), u, steps, b, c)[0];
    const X gate = x | scope("gate", Linear<E>(channels, {options.bias})) | SiLU{};
    return (y * gate) | scope("output", Linear<E>(width, {options.bias}));
  }
};

template <class T>
MambaMixer(T, MambaMixerOptions<DimOf<T>> = {}) -> MambaMixer<DimOf<T>>;

/// Options of `Mamba2Mixer`. Those that `MambaMixerOptions` has too mean the same.
template <class D = Dim>
struct Mamba2MixerOptions {
  Size<D> head_size = 64;  ///< The channels of each head.
  Size<D> state = 128;
  Size<D> groups = 1;  ///< Of heads that share B and C.
  Size<Dim> kernel = 4;
  bool bias = false;
  bool conv_bias = true;
  bool streaming = false;
};

/// A layer of Mamba 2 with so many heads: `x | Mamba2Mixer(24)`. Its norm is over all channels. It takes and gives
/// [batch, steps, width], and has the weights of transformers' `Mamba2Mixer`.
template <class D = Dim>
struct Mamba2Mixer {
  Size<D> heads;
  Mamba2MixerOptions<D> options;

  constexpr explicit Mamba2Mixer(const Size<D>& count, const std::type_identity_t<Mamba2MixerOptions<D>>& chosen = {})
      : heads(count), options(chosen) {}

  template <TensorHandle X>
  constexpr X operator()(const X& x) const {
    using E = typename X::Dimension;
    const E count(heads), size(options.head_size), state(options.state), groups(options.groups);
    const bool accepted = detail::accepts_sequence(x, "Mamba2Mixer", [&](Checker<E>& check) {
      check.positive(count, "the number of heads is {0}, but must be positive");
      check.positive(size, "the head size is {0}, but must be positive");
      check.positive(state, "the state size is {0}, but must be positive");
      check.divisible(count, groups, "{0} heads are not divisible by {1} groups");
      check.product(count, size);
      check.product(groups, state);
    });
    if (!accepted) return x;
    const CausalConv1D conv(options.kernel, {options.conv_bias, options.streaming});
    const X u = detail::convolved("input", x, count * size, options.bias, conv);
    const X steps = detail::step_sizes(x, count, options.bias);
    const X b = detail::convolved("b", x, groups * state, options.bias, conv);
    const X c = detail::convolved("c", x, groups * state, options.bias, conv);
    const SelectiveScan<E> scan(state, {.heads = count, .groups = groups, .streaming = options.streaming});
    const X y = call(scan, u, steps, b, c)[0];
    const X gate = x | scope("gate", Linear<E>(count * size, {options.bias})) | SiLU{};
    return (y * gate) | RMSNorm{.epsilon = 1e-5} | scope("output", Linear<E>(x.shape()[2], {options.bias}));
  }
};

template <class T>
Mamba2Mixer(T, Mamba2MixerOptions<DimOf<T>> = {}) -> Mamba2Mixer<DimOf<T>>;

/// Options of `GatedDeltaNet`.
template <class D = Dim>
struct GatedDeltaNetOptions {
  std::optional<Size<D>> value_heads{};  ///< A multiple of the heads of queries and keys; as many if not set.
  Size<D> key_size = 128;
  Size<D> value_size = 128;
  Size<Dim> kernel = 4;    ///< Of the convolutions.
  bool streaming = false;  ///< The states of the scan and the convolutions persist, and count as `state_bytes`.
  Size<Dim> chunk = 64;    ///< That of `LinearAttention`.
};

/// The linear attention of Qwen3-Next, with so many heads of queries and keys: `x | GatedDeltaNet(16)`. It takes and
/// gives [batch, steps, width], and has the weights of transformers' `Qwen3NextGatedDeltaNet`.
template <class D = Dim>
struct GatedDeltaNet {
  Size<D> heads;
  GatedDeltaNetOptions<D> options;

  constexpr explicit GatedDeltaNet(const Size<D>& count,
                                   const std::type_identity_t<GatedDeltaNetOptions<D>>& chosen = {})
      : heads(count), options(chosen) {}

  template <TensorHandle X>
  constexpr X operator()(const X& x) const {
    using E = typename X::Dimension;
    const E count(heads), values(options.value_heads.value_or(heads));
    const E key_size(options.key_size), value_size(options.value_size);
    const bool accepted = detail::accepts_sequence(x, "GatedDeltaNet", [&](Checker<E>& check) {
      for (const E& each : std::array{count, values})
        check.positive(each, "the number of heads is {0}, but must be positive");
      check.divisible(values, count, "{0} value heads are not divisible by {1} key heads");
      check.positive(key_size, "the key size is {0}, but must be positive");
      check.positive(value_size, "the value size is {0}, but must be positive");
      check.product(count, key_size);
      check.product(values, value_size);
    });
    if (!accepted) return x;
    const CausalConv1D conv(options.kernel, {.bias = false, .streaming = options.streaming});
    const X q = unit_length(detail::convolved("query", x, count * key_size, false, conv), count, key_size);
    const X k = unit_length(detail::convolved("key", x, count * key_size, false, conv), count, key_size);
    const X v = detail::convolved("value", x, values * value_size, false, conv);
    // The weight is exp(A_log), which is prepared beforehand.
    const X steps = detail::step_sizes(x, values, false);
    const X decay = steps | scope("decay", [&](const X& y) { return -(y * parameter(y, Shape<E>(values))); });
    const X rate = x | scope("rate", Linear<E>(values, {.bias = false})) | Sigmoid{};
    const LinearAttention<E> attend(
        count,
        {.gated = true, .delta = true, .value_heads = values, .streaming = options.streaming, .chunk = options.chunk});
    const X y = detail::by_head(call(attend, q, k, v, decay, rate)[0], values, value_size) | RMSNorm{} | Flatten{2};
    const X gate = x | scope("gate", Linear<E>(values * value_size, {.bias = false})) | SiLU{};
    return (y * gate) | scope("output", Linear<E>(x.shape()[2], {.bias = false}));
  }

 private:
  // Divides each head's vector by its length.
  template <class X, class E>
  static constexpr X unit_length(const X& packed, const E& count, const E& size) {
    const X x = detail::by_head(packed, count, size);
    const X squares = x | Pointwise{Unary::square} | Reduce{Reduction::sum, {3}, true};
    return (x * ((squares + 1e-6) | Pointwise{Unary::rsqrt})) | Flatten{2};
  }
};

template <class T>
GatedDeltaNet(T, GatedDeltaNetOptions<DimOf<T>> = {}) -> GatedDeltaNet<DimOf<T>>;

}  // namespace flopwise
