#pragma once

#include <array>

#include "flopwise/zoo/transformer_blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `bert_base`.
template <class D = Dim>
struct BertOptions {
  int layers = 12;
  Size<D> width = 768;
  Size<D> heads = 12;
  Size<D> hidden = 3072;  ///< Of the MLPs.
  Size<D> vocabulary = 30522;
  Size<D> positions = 512;  ///< The longest sequence.
  Size<D> token_types = 2;
};

/// BERT-base on batch x tokens. It gives a vector for each token, and the pooled first one.
template <class D = Dim>
constexpr auto bert_base(const BertOptions<D>& options = {}) {
  return [options](auto tokens) {
    using E = typename decltype(tokens)::Dimension;
    if (!detail::in_range(tokens, options.layers) || !detail::takes_tokens(tokens)) return std::array{tokens, tokens};
    const LayerNorm norm{.epsilon = 1e-12};
    const auto embed = [&](auto ids) {
      auto x = ids | Embedding<D>(options.vocabulary, options.width);
      x += ids | ZerosLike{} | Embedding<D>(options.token_types, options.width);
      return detail::with_positions(x, E(options.positions), 0) | norm;
    };
    const auto block = [&](auto x) {
      x = (x + (x | scope("attention", MultiHeadAttention<D>(options.heads)))) | norm;
      return (x + (x | detail::mlp<D>(options.width, options.hidden, GELU{}))) | norm;
    };
    const auto pool = [&](auto x) { return detail::token_at(x, 0) | Flatten{} | Linear<D>(options.width) | Tanh{}; };
    const auto sequence = tokens | scope("embedding", embed) | detail::equal_blocks(options.layers, block);
    return std::array{sequence, sequence | scope("pooler", pool)};
  };
}

}  // namespace flopwise::zoo
