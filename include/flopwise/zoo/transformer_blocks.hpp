// Parts that the transformers have in common.
#pragma once

#include "flopwise/zoo/blocks.hpp"

namespace flopwise::zoo::detail {

// Whether a language model's input is batch x tokens.
FLOPWISE_INLINE constexpr bool takes_tokens(const TensorHandle auto& x) {
  return require(x, x.spec.rank() == 2, "a language model's input is batch x tokens, but this one has {0} axes",
                 x.spec.rank());
}

// `depth` copies of a block, in scopes "block1", "block2", ... The block must depend on nothing but its input. Once it
// gives back the shape and type that it took, all further copies cost the same, and a tally multiplies.
template <class Block>
constexpr auto equal_blocks(Dim depth, Block block) {
  return [=](auto x) {
    auto& recorder = x.recorder();
    for (Dim done = 1; done <= depth && x.ok(); ++done) {
      if constexpr (requires { recorder.repeat_since(recorder.total(), done); }) {
        const auto before = recorder.total();
        const TensorSpec<> input = x.spec;
        x = x | scope("block", done, block);
        const bool settled = x.spec == input && x.spec.explicit_type == input.explicit_type;
        if (settled && recorder.repeat_since(before, depth - done)) break;
      } else {
        x = x | scope("block", done, block);
      }
    }
    return x;
  };
}

// Two linear layers that keep the width.
template <class D>
constexpr auto mlp(const D& width, const D& hidden, const Pointwise& activation) {
  return scope("mlp", Sequential{Linear<D>(hidden), activation, Linear<D>(width)});
}

// Adds rows of a learned table to a sequence, from row `first` on.
template <class X, class E = typename X::Dimension>
constexpr X with_positions(const X& x, const std::type_identity_t<E>& rows, const std::type_identity_t<E>& first) {
  const E tokens = x.shape()[1];
  E last = first;
  const bool fits = flopwise::detail::require_sizes(x, "positions", [&](Checker<E>& check) {
    check.at_least(first, E(0), "the number of cached positions is {0}, but cannot be negative");
    last = check.sum(first, tokens);
    check.at_least(rows, last, "the model has {0} positions, but the sequence needs {1}");
  });
  return fits ? x + (parameter(x, Shape<E>(rows, x.shape()[2])) | Slice<E>(0, first, last)) : x;
}

// One position of a sequence, which stays an axis.
template <class X, class E = typename X::Dimension>
FLOPWISE_INLINE constexpr X token_at(const X& x, const std::type_identity_t<E>& position) {
  return x | Slice<E>(1, position, position + E(1));
}

// Logits from the table that embeds the tokens.
template <class X>
constexpr X tied_logits(const X& x, const X& table) {
  return call(MatMul{.transpose_b = true}, x, table);
}

// An embedding, equal blocks, an RMS norm and the logits. `options` has `layers`, `width`, `vocabulary`, `tied` and
// `last_token`.
template <class D, class X, class Options, class Block>
FLOPWISE_INLINE constexpr X rms_decoder(const X& tokens, const Options& options, const Block& block,
                                        const RMSNorm& norm = {}) {
  if (!in_range(tokens, options.layers) || !takes_tokens(tokens)) return tokens;
  X table = tokens;
  X x = tokens | scope("embedding", [&](const X& ids) {
          if (!options.tied) return ids | Embedding<D>(options.vocabulary, options.width);
          table = parameter(ids, Shape<D>(options.vocabulary, options.width));
          return call(Gather{}, table, ids);
        });
  x = x | equal_blocks(options.layers, block);
  return x | scope("head", [&](const X& y) {
           const X kept = (options.last_token ? token_at(y, y.shape()[1] - 1) : y) | norm;
           return options.tied ? tied_logits(kept, table) : kept | Linear<D>(options.vocabulary, {.bias = false});
         });
}

}  // namespace flopwise::zoo::detail
