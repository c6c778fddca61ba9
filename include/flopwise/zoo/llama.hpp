// Decoders with RMS norms, rotary positions and grouped-query attention.
#pragma once

#include <optional>

#include "flopwise/zoo/transformer_blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `llama3_8b`.
template <class D = Dim>
struct LlamaOptions {
  int layers = 32;
  Size<D> width = 4096;
  Size<D> heads = 32;
  Size<D> kv_heads = 8;
  Size<D> hidden = 14336;  ///< Of the gated MLPs.
  Size<D> vocabulary = 128256;
  std::optional<Size<D>> head_size{};          ///< The width divided by the heads if not set.
  std::optional<Size<D>> window{};             ///< Of sliding-window attention.
  bool tied = false;                           ///< The output layer is the embedding table.
  std::optional<Size<D>> cached = Size<D>(0);  ///< Positions in the cache before the call; `std::nullopt` for no cache.
  bool last_token = false;                     ///< Logits for the last position only.
};

/// The sizes of `mixtral_8x7b`. Those that `LlamaOptions` has too mean the same.
template <class D = Dim>
struct MixtralOptions {
  int layers = 32;
  Size<D> width = 4096;
  Size<D> heads = 32;
  Size<D> kv_heads = 8;
  Size<D> hidden = 14336;  ///< Of each expert.
  Size<D> vocabulary = 32000;
  Size<D> experts = 8;
  Size<D> active = 2;  ///< How many experts each token visits.
  std::optional<Size<D>> head_size{};
  std::optional<Size<D>> window{};
  bool tied = false;
  std::optional<Size<D>> cached = Size<D>(0);
  bool last_token = false;
};

namespace detail {

template <class D, class Options, class FeedForward>
struct RotaryDecoder {
  Options options;
  double rotary_base;
  FeedForward feed_forward;

  template <TensorHandle X>
  FLOPWISE_INLINE constexpr X operator()(const X& tokens) const {
    const MultiHeadAttention<D> attention(options.heads, {.kv_heads = options.kv_heads,
                                                          .head_size = options.head_size,
                                                          .bias = false,
                                                          .causal = Causal::bottom_right,
                                                          .window = options.window,
                                                          .cached = options.cached,
                                                          .rotary_base = rotary_base});
    return rms_decoder<D>(tokens, options, [&](X y) {
      y += y | RMSNorm{} | scope("attention", attention);
      return y + (y | RMSNorm{} | scope("mlp", feed_forward));
    });
  }
};

}  // namespace detail

/// Llama 3 8B on batch x tokens.
template <class D = Dim>
constexpr auto llama3_8b(const LlamaOptions<D>& options = {}) {
  return detail::RotaryDecoder<D, LlamaOptions<D>, GatedMLP<D>>{options, 5e5, GatedMLP<D>(options.hidden)};
}

/// Mixtral 8x7B on batch x tokens: a Llama whose MLPs are mixtures of experts.
template <class D = Dim>
constexpr auto mixtral_8x7b(const MixtralOptions<D>& options = {}) {
  const MixtureOfExperts<D> mixture(options.hidden, {.experts = options.experts, .active = options.active});
  return detail::RotaryDecoder<D, MixtralOptions<D>, MixtureOfExperts<D>>{options, 1e6, mixture};
}

}  // namespace flopwise::zoo
