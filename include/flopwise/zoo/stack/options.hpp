// The options of the general decoder, encoder and encoder-decoder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "flopwise/core/small_vector.hpp"
#include "flopwise/model/latent_attention.hpp"

namespace flopwise::zoo {

/// What passes information between the positions of a block.
enum class Mixer : std::uint8_t {
  none,
  attention,
  sliding_attention,  ///< Over `StackOptions::window` positions.
  chunked_attention,  ///< Within blocks of `StackOptions::chunk` positions.
  latent_attention,
  mamba,
  mamba2,
  gated_delta_net,
};

/// What works on each position of a block alone.
enum class FeedForward : std::uint8_t { none, dense, experts };

/// The parts of one block.
struct LayerKind {
  Mixer mixer = Mixer::attention;
  FeedForward mlp = FeedForward::dense;
  bool rotary = true;  ///< False for a block that leaves out the rotary positions which the others have.

  friend constexpr bool operator==(const LayerKind&, const LayerKind&) = default;
};

/// The kinds of the first blocks, repeated for as many blocks as there are. If empty, each is `LayerKind{}`. A
/// constexpr variable can hold 16 kinds.
class LayerPattern {
 public:
  constexpr LayerPattern() = default;
  constexpr LayerPattern(std::initializer_list<LayerKind> kinds) {
    for (const LayerKind& kind : kinds) push_back(kind);
  }

  constexpr void push_back(const LayerKind& kind) { kinds_.push_back(kind); }
  [[nodiscard]] constexpr std::size_t size() const { return kinds_.size(); }

  /// The kind of a block, counting from 0.
  [[nodiscard]] constexpr LayerKind operator[](Dim layer) const {
    return kinds_.empty() ? LayerKind{} : kinds_[static_cast<std::size_t>(layer) % kinds_.size()];
  }

 private:
  SmallVector<LayerKind, 16> kinds_;
};

/// Where a block's norms stand. `f` is its mixer or its MLP.
enum class NormPlace : std::uint8_t {
  before,           ///< x + f(norm(x))
  after_sum,        ///< norm(x + f(x)), as in BERT
  after_branch,     ///< x + norm(f(x)), as in OLMo 2
  around_branch,    ///< x + norm(f(norm(x))), as in Gemma 2
  parallel,         ///< x + mixer(norm(x)) + mlp(norm(x)), as in GPT-NeoX
  parallel_shared,  ///< The same with one norm for both, as in Phi-2
};

/// The norms of a stack.
struct NormStyle {
  bool rms = true;  ///< `RMSNorm`, or else `LayerNorm`.
  bool scale = true;
  bool shift = true;  ///< Of a `LayerNorm`.
  double epsilon = 1e-6;
  NormPlace place = NormPlace::before;
  bool first = true;  ///< False if the first block's mixer has no norm before it.
  bool last = true;   ///< There is one after the last block.
};

/// The norm of queries and keys, of the kind that `NormStyle` says.
enum class QueryKeyNorm : std::uint8_t {
  none,
  each_head,
  all_heads,
  unscaled,  ///< Of each head, without weights, and only in blocks with rotary positions.
};

/// The attention of a stack. `scale`, `softcap` and `sink` are those of `AttentionOptions`.
struct AttentionStyle {
  bool bias = false;                          ///< Of the four projections.
  std::optional<bool> key_bias{};             ///< `bias` if not set.
  std::optional<bool> output_bias{};          ///< Likewise.
  std::optional<double> rotary_base = 10000;  ///< `std::nullopt` for no rotary positions.
  std::optional<Dim> rotated{};               ///< The elements of each head that turn; all if not set.
  QueryKeyNorm norm = QueryKeyNorm::none;
  bool gated = false;  ///< The result is scaled by the sigmoid of one more projection.
  std::optional<double> scale{};
  double softcap = 0;
  AttentionSink sink = AttentionSink::none;
  std::optional<Dim> relative_buckets{};  ///< Rows of one learned table of biases on all blocks' scores, as in T5.
  bool alibi = false;                     ///< Each head has a fixed bias on its scores for each key.
};

/// The MLPs and experts of a stack.
struct MlpStyle {
  Pointwise activation{Unary::silu};
  bool squared = false;  ///< The activation's result is squared.
  bool gated = true;
  bool bias = false;  ///< Of dense MLPs and shared experts.
};

/// What a model takes.
enum class InputKind : std::uint8_t {
  tokens,  ///< batch x tokens
  image,   ///< batch x channels x height x width, cut into patches, with a class token before them
  audio,   ///< batch x channels x frames, through two convolutions that halve the frames
};

/// How a stack turns its input into a vector for each position.
struct EmbeddingStyle {
  InputKind source = InputKind::tokens;
  std::optional<Dim> size{};         ///< Of the token table, if it is projected to the width and back.
  std::optional<Dim> positions{};    ///< Rows of a learned table of positions.
  Dim first_position = 0;            ///< The row of the first token.
  std::optional<Dim> token_types{};  ///< Rows of a table of token types.
  double scale = 1;
  bool norm = false;  ///< A norm follows the embedding.
  Dim channels = 3;   ///< Of an image or audio.
  Dim patch = 16;     ///< The side of an image's patches.
};

/// The positions that reach a head.
enum class HeadInput : std::uint8_t { all, first, last, mean };

/// A linear layer, with an activation and a norm if wanted.
struct DenseStyle {
  std::optional<Dim> size{};  ///< The width if not set.
  std::optional<Pointwise> activation{};
  bool bias = true;
  bool norm = false;
};

/// What a head gives.
enum class HeadOutput : std::uint8_t { states, vocabulary, classes };

/// What follows the last block of a stack. A `pooler` needs `HeadOutput::states`.
struct HeadStyle {
  HeadOutput predicts = HeadOutput::vocabulary;  ///< With `states` there is no last linear layer.
  Dim classes = 2;
  HeadInput pooling = HeadInput::all;
  std::optional<DenseStyle> transform{};  ///< Before the last linear layer.
  bool transforms_all = false;            ///< The transform comes before the pooling, not after it.
  bool bias = false;                      ///< Of the last linear layer.
  bool fixed_bias = false;                ///< That bias is a buffer.
  double input_scale = 1;
  double scale = 1;                    ///< Of the logits.
  double softcap = 0;                  ///< Of the logits, if positive.
  std::optional<DenseStyle> pooler{};  ///< Gives an encoder a second output, from its first position.
};

/// The sizes of blocks with `FeedForward::experts`. Their activation and gate are those of `MlpStyle`.
template <class D = Dim>
struct MixtureSizes {
  Size<D> experts = 8;
  Size<D> active = 2;
  std::optional<Size<D>> hidden{};         ///< Of each expert; `StackOptions::hidden` if not set.
  std::optional<Size<D>> shared_hidden{};  ///< Of all the experts that every token visits, together.
  std::optional<Size<D>> width{};          ///< If set, tokens are narrowed to this for the routed experts.
  bool shared_gate = false;
  bool bias = false;        ///< Of the routed experts and the router.
  bool correction = false;  ///< A buffer is added to the router's scores, to balance the load.
};

/// The sizes of blocks whose mixer is `mamba`, `mamba2` or `gated_delta_net`.
template <class D = Dim>
struct ScanSizes {
  Size<D> heads = 128;     ///< Mamba 1 has `heads * head_size` channels. In a gated delta net, those of the values.
  Size<D> head_size = 64;  ///< Likewise.
  Size<D> state = 128;     ///< Of each channel. In a gated delta net, that is the size of a key.
  Size<D> groups = 1;      ///< Of heads that share B and C, or a query and a key.
  std::optional<Size<D>> step_rank{};  ///< Of Mamba 1.
  Dim kernel = 4;
  bool bias = false;
  bool conv_bias = true;
};

/// An embedding, a stack of blocks and a head. The defaults are a Llama 2 7B.
template <class D = Dim>
struct StackOptions {
  int layers = 32;
  Size<D> width = 4096;
  Size<D> heads = 32;
  std::optional<Size<D>> kv_heads{};   ///< As many as the heads if not set.
  std::optional<Size<D>> head_size{};  ///< The width divided by the heads if not set.
  Size<D> hidden = 11008;              ///< Of the dense MLPs.
  Size<D> vocabulary = 32000;
  bool tied = false;  ///< The output layer is the embedding table.
  LayerPattern pattern{};
  std::optional<Size<D>> window{};  ///< Of blocks with `Mixer::sliding_attention`.
  std::optional<Size<D>> chunk{};   ///< Of blocks with `Mixer::chunked_attention`.
  EmbeddingStyle embedding{};
  NormStyle norm{};
  AttentionStyle attention{};
  LatentAttentionOptions<D> latent{};  ///< Its `cached` and `causal` are the stack's.
  ScanSizes<D> scan{};
  MlpStyle mlp{};
  MixtureSizes<D> mixture{};
  double branch_scale = 1;  ///< Of each branch, before it is added.
  HeadStyle head{};
  Dim unused_params = 0;  ///< Parameters that the model holds but never reads.
  /// Positions in a decoder's cache before the call; `std::nullopt` for no cache.
  std::optional<Size<D>> cached = Size<D>(0);
  bool last_token = false;  ///< The head sees the last position only.
};

/// An encoder, whose `head` is not used, and a decoder that attends to its result in each block.
template <class D = Dim>
struct EncoderDecoderOptions {
  StackOptions<D> encoder{};
  StackOptions<D> decoder{};
  bool shared_embedding = true;  ///< An encoder of tokens uses the decoder's table.
  /// An earlier call ran the encoder and cached the keys and values of its result, so only the decoder runs.
  bool encoded = false;
};

/// The same options in another dimension type: `with_dimension<Expr>(options)` can be given symbols.
template <class E>
constexpr StackOptions<E> with_dimension(const StackOptions<>& o) {
  const auto size = [](Dim given) { return Size<E>(given); };
  const auto maybe = [&](const std::optional<Size<Dim>>& given) {
    return given ? std::optional(size(*given)) : std::nullopt;
  };
  const auto& [query_rank, kv_rank, head_size, rotary_size, value_size, cached, absorbed, causal, bias, rotary_base,
               expands_cache] = o.latent;
  const ScanSizes<>& s = o.scan;
  const MixtureSizes<>& m = o.mixture;
  return {.layers = o.layers,
          .width = size(o.width),
          .heads = size(o.heads),
          .kv_heads = maybe(o.kv_heads),
          .head_size = maybe(o.head_size),
          .hidden = size(o.hidden),
          .vocabulary = size(o.vocabulary),
          .tied = o.tied,
          .pattern = o.pattern,
          .window = maybe(o.window),
          .chunk = maybe(o.chunk),
          .embedding = o.embedding,
          .norm = o.norm,
          .attention = o.attention,
          .latent = {maybe(query_rank), size(kv_rank), size(head_size), size(rotary_size), size(value_size),
                     maybe(cached), absorbed, causal, bias, rotary_base, expands_cache},
          .scan = {size(s.heads), size(s.head_size), size(s.state), size(s.groups), maybe(s.step_rank), s.kernel,
                   s.bias, s.conv_bias},
          .mlp = o.mlp,
          .mixture = {size(m.experts), size(m.active), maybe(m.hidden), maybe(m.shared_hidden), maybe(m.width),
                      m.shared_gate, m.bias, m.correction},
          .branch_scale = o.branch_scale,
          .head = o.head,
          .unused_params = o.unused_params,
          .cached = maybe(o.cached),
          .last_token = o.last_token};
}

}  // namespace flopwise::zoo
