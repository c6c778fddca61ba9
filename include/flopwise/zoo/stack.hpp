// The general decoder, encoder and encoder-decoder, whose options span the published language models.
#pragma once

#include <array>
#include <optional>

#include "flopwise/zoo/stack/ends.hpp"

namespace flopwise::zoo {
namespace detail {

// The blocks of one call. A decoder's may attend to `memory`, or to the cache of a memory of `memory_shape`.
template <class D, class X>
struct StackBlocks {
  const StackOptions<D>* options;
  bool causal;
  std::optional<X> memory{};
  std::optional<Shape<typename X::Dimension>> memory_shape{};

  // Once a block gives back the shape and type that it took, the next ones of its kind cost the same, and a tally
  // multiplies.
  constexpr X operator()(X x) const {
    StackAttention<D, X> attention(*options, causal);
    attention.prepare(x);
    for (Dim layer = 0; layer < options->layers && x.ok(); ++layer) {
      const auto next = scope("block", layer + 1, [&](const X& y) { return block(y, layer, attention); });
      if constexpr (requires { x.recorder().repeat_since(Cost{}, layer); }) {
        const Cost before = x.recorder().total();
        const TensorSpec<> input = x.spec;
        x = x | next;
        const Dim more = x.spec == input && x.spec.explicit_type == input.explicit_type ? equals_after(layer) : 0;
        if (more > 0 && x.recorder().repeat_since(before, more)) layer += more;
      } else {
        x = x | next;
      }
    }
    return x;
  }

 private:
  // How many blocks in a row after this one are the same as it.
  [[nodiscard]] constexpr Dim equals_after(Dim layer) const {
    if (layer == 0 && !options->norm.first) return 0;
    const Dim rest = options->layers - layer - 1;
    const auto period = static_cast<Dim>(options->pattern.size());
    for (Dim same = 0; same < minimum(rest, period); ++same)
      if (options->pattern[layer + same + 1] != options->pattern[layer]) return same;
    return rest;
  }

  [[nodiscard]] constexpr X mixed(const X& x, const LayerKind& kind, const StackAttention<D, X>& attention) const {
    const bool scans =
        kind.mixer == Mixer::mamba || kind.mixer == Mixer::mamba2 || kind.mixer == Mixer::gated_delta_net;
    return x | scope(scans ? "mixer" : "attention", [&](const X& y) {
             if (scans) return scanned(y, *options, kind.mixer, causal && options->cached);
             return kind.mixer == Mixer::latent_attention ? latent_attention(y, *options, causal)
                                                          : attention.within(y, kind);
           });
  }

  [[nodiscard]] constexpr X crossed(const X& x, const StackAttention<D, X>& attention) const {
    return x | scope("cross_attention", [&](const X& y) {
             return memory_shape ? attention.across_cached(y, *memory_shape) : attention.across(y, memory.value_or(y));
           });
  }

  [[nodiscard]] constexpr X fed(const X& x, FeedForward kind) const {
    using E = typename X::Dimension;
    return x | scope("mlp", [&](const X& y) {
             return kind == FeedForward::experts ? expert_mlp(y, *options)
                                                 : dense_mlp(y, E(options->hidden), options->mlp);
           });
  }

  [[nodiscard]] constexpr X block(X x, Dim layer, const StackAttention<D, X>& attention) const {
    enum class Branch : std::uint8_t { mixer, cross, mlp };
    const LayerKind kind = options->pattern[layer];
    const NormStyle& norm = options->norm;
    const bool parallel = norm.place == NormPlace::parallel || norm.place == NormPlace::parallel_shared;
    const bool after = norm.place == NormPlace::after_branch || norm.place == NormPlace::around_branch;
    const bool before = norm.place != NormPlace::after_sum && norm.place != NormPlace::after_branch;
    const X start = norm.place == NormPlace::parallel_shared ? normed(x, norm) : x;
    for (const Branch branch : std::array{Branch::mixer, Branch::cross, Branch::mlp}) {
      if (branch == Branch::mixer && kind.mixer == Mixer::none) continue;
      if (branch == Branch::cross && !memory && !memory_shape) continue;
      if (branch == Branch::mlp && kind.mlp == FeedForward::none) continue;
      const bool bare =
          norm.place == NormPlace::parallel_shared || (branch == Branch::mixer && layer == 0 && !norm.first);
      X y = parallel ? start : x;
      if (before && !bare) y = normed(y, norm);
      y = branch == Branch::mixer ? mixed(y, kind, attention)
          : branch == Branch::mlp ? fed(y, kind.mlp)
                                  : crossed(y, attention);
      x += times(after ? normed(y, norm) : y, options->branch_scale);
      if (norm.place == NormPlace::after_sum) x = normed(x, norm);
    }
    return x;
  }
};

template <class D>
constexpr bool ties_head(const StackOptions<D>& o) {
  return o.tied && o.head.predicts == HeadOutput::vocabulary && o.embedding.source == InputKind::tokens;
}

template <class D, class X>
constexpr X token_table(const X& anchor, const StackOptions<D>& o) {
  return anchor | scope("embedding", [&](const X& x) { return parameter(x, table_shape(o)); });
}

// The embedding and the blocks.
template <class D, class X>
constexpr X stack_states(const X& input, const StackBlocks<D, X>& blocks, const std::optional<X>& table) {
  const StackOptions<D>& o = *blocks.options;
  if (!in_range(input, o.layers) || !takes_source(input, o.embedding)) return input;
  if (o.unused_params != 0)
    input | scope("unused", [&](const X& x) { return parameter(x, Shape<D>(D(o.unused_params))); });
  return blocks(input | scope("embedding", [&](const X& x) { return embedded(x, o, table, blocks.causal); }));
}

template <class D, class X>
constexpr X stack_head(const X& states, const StackOptions<D>& o, const std::optional<X>& table) {
  if (!states.ok()) return states;
  return states | scope("head", [&](const X& x) { return predicted(x, o, ties_head(o) ? table : std::nullopt); });
}

// The models are not inlined into a count: with every kind of block at every call, that takes minutes to compile.
template <class D, class X>
[[gnu::noinline]] constexpr X whole_stack(const X& input, const StackOptions<D>& o, bool causal) {
  const std::optional<X> table = ties_head(o) ? std::optional(token_table(input, o)) : std::nullopt;
  return stack_head(stack_states(input, StackBlocks<D, X>{&o, causal}, table), o, table);
}

// The head's result, and the pooler's if there is one.
template <class D, class X>
[[gnu::noinline]] constexpr SmallVector<X, 2> stack_outputs(const X& input, const StackOptions<D>& o, bool causal) {
  SmallVector<X, 2> outputs;
  outputs.push_back(whole_stack(input, o, causal));
  if (!o.head.pooler) return outputs;
  const bool plain = o.head.predicts == HeadOutput::states && o.head.pooling == HeadInput::all && !o.last_token;
  require(input, plain, "a pooler needs a head that gives the states of all positions");
  const auto pool = [&](const X& x) { return transformed(pooled(x, HeadInput::first), *o.head.pooler, o.norm); };
  outputs.push_back(input.ok() ? outputs[0] | scope("pooler", pool) : input);
  return outputs;
}

template <class D>
struct Decoder {
  StackOptions<D> options;

  template <TensorHandle X>
  constexpr X operator()(const X& tokens) const {
    require(tokens, !options.head.pooler, "only an encoder has a pooler");
    return whole_stack(tokens, options, true);
  }
};

template <class D>
struct Encoder {
  StackOptions<D> options;

  template <TensorHandle X>
  constexpr SmallVector<X, 2> operator()(const X& input) const {
    return stack_outputs(input, options, false);
  }
};

template <class D>
struct EncoderDecoder {
  EncoderDecoderOptions<D> options;

  template <TensorHandle X>
  [[gnu::noinline]] constexpr X operator()(const X& source, const X& tokens) const {
    const StackOptions<D>& o = options.decoder;
    const bool shares = options.shared_embedding && options.encoder.embedding.source == InputKind::tokens;
    const std::optional<X> table = shares || ties_head(o) ? std::optional(token_table(tokens, o)) : std::nullopt;
    StackBlocks<D, X> blocks{&o, true};
    if (!options.encoded) {
      blocks.memory = encode(source, shares ? table : std::nullopt);
    } else if (require(tokens, o.cached.has_value(), "the encoder's result is cached, but the decoder has no cache")) {
      blocks.memory_shape = idle(source, source.spec, [&](const auto& x) {
        auto same_table = x;
        if (shares) same_table.spec = table->spec;
        return encode(x, shares ? std::optional(same_table) : std::nullopt);
      });
    }
    if (!tokens.ok()) return tokens;
    return stack_head(tokens | scope("decoder", [&](const X& x) { return stack_states(x, blocks, table); }), o, table);
  }

 private:
  template <class X>
  [[nodiscard]] constexpr X encode(const X& source, const std::optional<X>& table) const {
    const StackOptions<D>& o = options.encoder;
    return source | scope("encoder", [&](const X& x) {
             const X states = stack_states(x, StackBlocks<D, X>{&o, false}, table);
             return o.norm.last ? normed(states, o.norm) : states;
           });
  }
};

}  // namespace detail

/// A causal model on batch x tokens, with a cache: `decoder({.layers = 16, .width = 2048, .kv_heads = 8})`. It gives
/// the head's result.
///
/// Its scopes are `embedding`, `block1`, `block2` and so on, and `head`, which holds the last norm. A block has
/// `attention` or `mixer`, and `mlp`. Attention has `query`, `key`, `value` and `output`, and if chosen `query_norm`,
/// `key_norm` and `gate`. An MLP has `gate`, `up` and `down`, and one with experts has `router`, `shared`, `narrow` and
/// `widen`. Biases on the scores are in `positions`.
template <class D = Dim>
constexpr auto decoder(const StackOptions<D>& options = {}) {
  return detail::Decoder<D>{options};
}

/// A model whose positions see in both directions, and which keeps no cache. It takes tokens, an image or audio, and
/// gives a list: the head's result, then the pooler's if it has one.
template <class D = Dim>
constexpr auto encoder(const StackOptions<D>& options = {}) {
  return detail::Encoder<D>{options};
}

/// A model of two inputs, the encoder's and the decoder's. It gives the result of the decoder's head. The stacks are in
/// the scopes `encoder` and `decoder`, and each block of the latter has `cross_attention`.
template <class D = Dim>
constexpr auto encoder_decoder(const EncoderDecoderOptions<D>& options = {}) {
  return detail::EncoderDecoder<D>{options};
}

}  // namespace flopwise::zoo
