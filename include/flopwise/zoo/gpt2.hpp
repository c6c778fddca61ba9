#pragma once

#include <optional>

#include "flopwise/zoo/transformer_blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `gpt2`.
template <class D = Dim>
struct GPT2Options {
  int layers = 12;
  Size<D> width = 768;
  Size<D> heads = 12;
  Size<D> hidden = 3072;  ///< Of the MLPs.
  Size<D> vocabulary = 50257;
  Size<D> positions = 1024;                    ///< The longest sequence, cached positions included.
  std::optional<Size<D>> cached = Size<D>(0);  ///< Positions in the cache before the call; `std::nullopt` for no cache.
  bool last_token = false;                     ///< Logits for the last position only.
};

/// GPT-2 (124M) on batch x tokens. Its output layer is its embedding table.
template <class D = Dim>
constexpr auto gpt2(const GPT2Options<D>& options = {}) {
  return [options](auto tokens) {
    using E = typename decltype(tokens)::Dimension;
    if (!detail::in_range(tokens, options.layers) || !detail::takes_tokens(tokens)) return tokens;
    auto table = tokens;
    const auto embed = [&](auto ids) {
      table = parameter(ids, Shape<D>(options.vocabulary, options.width));
      return detail::with_positions(call(Gather{}, table, ids), E(options.positions), E(options.cached.value_or(0)));
    };
    const MultiHeadAttention<D> attention(options.heads, {.causal = Causal::bottom_right, .cached = options.cached});
    const auto block = [&](auto x) {
      x += x | LayerNorm{} | scope("attention", attention);
      return x + (x | LayerNorm{} | detail::mlp<D>(options.width, options.hidden, GELUTanh{}));
    };
    const auto head = [&](auto x) {
      if (options.last_token) x = detail::token_at(x, x.shape()[1] - 1);
      return detail::tied_logits(x | LayerNorm{}, table);
    };
    return tokens | scope("embedding", embed) | detail::equal_blocks(options.layers, block) | scope("head", head);
  };
}

}  // namespace flopwise::zoo
