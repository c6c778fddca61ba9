// What comes before and after the blocks of a stack: the embedding and the head.
#pragma once

#include <optional>

#include "flopwise/zoo/stack/branches.hpp"

namespace flopwise::zoo::detail {

template <class D>
constexpr Shape<D> table_shape(const StackOptions<D>& o) {
  return Shape<D>(D(o.vocabulary), o.embedding.size ? D(*o.embedding.size) : D(o.width));
}

template <class X>
constexpr bool takes_source(const X& x, const EmbeddingStyle& style) {
  using E = typename X::Dimension;
  if (style.source == InputKind::tokens) return takes_tokens(x);
  return flopwise::detail::require_sizes(x, "input", [&](Checker<E>& check) {
    if (check.rank(x.spec, style.source == InputKind::image ? 4 : 3))
      check.equal(x.spec.shape[1], E(style.channels), "there are {0} channels, but the model takes {1}");
  });
}

// `table` is the token table, if another part of the model has it too.
template <class D, class X>
constexpr X embedded_tokens(const X& ids, const StackOptions<D>& o, const std::optional<X>& table) {
  using E = typename X::Dimension;
  const EmbeddingStyle& style = o.embedding;
  const Shape<D> sizes = table_shape(o);
  X x = times(table ? call(Gather{}, *table, ids) : ids | Embedding<E>(E(sizes[0]), E(sizes[1])), style.scale);
  if (style.size) x = x | Linear<E>(E(o.width), {.bias = false});
  if (style.token_types) x += ids | ZerosLike{} | Embedding<E>(E(*style.token_types), E(o.width));
  return x;
}

template <class X, class E = typename X::Dimension>
constexpr X embedded_patches(const X& image, const E& width, const EmbeddingStyle& style) {
  const X patches = image | Conv2D<E>(width, style.patch, {.stride = style.patch}) | Flatten{2} | Permute(0, 2, 1);
  const X token = parameter(image, Shape<E>(1, 1, width)) | Expand<E>(Shape<E>(image.shape()[0], 1, width));
  X x = call(Concat{1}, token, patches);
  if (style.positions)
    flopwise::detail::require_sizes(x, "patches", [&](Checker<E>& check) {
      check.equal(x.spec.shape[1] - E(1), E(*style.positions - 1), "the image has {0} patches, but the model {1}");
    });
  return x;
}

template <class X, class E = typename X::Dimension>
constexpr X embedded_frames(const X& audio, const E& width) {
  const Pointwise gelu{Unary::gelu};
  return audio | Conv1D<E>(width, 3, {.padding = 1}) | gelu | Conv1D<E>(width, 3, {.stride = 2, .padding = 1}) | gelu |
         Permute(0, 2, 1);
}

template <class D, class X>
constexpr X embedded(const X& input, const StackOptions<D>& o, const std::optional<X>& table, bool causal) {
  using E = typename X::Dimension;
  const EmbeddingStyle& style = o.embedding;
  X x = style.source == InputKind::tokens  ? embedded_tokens(input, o, table)
        : style.source == InputKind::image ? embedded_patches(input, E(o.width), style)
                                           : embedded_frames(input, E(o.width));
  const E earlier = causal ? E(o.cached.value_or(0)) : E(0);
  const bool fits = flopwise::detail::require_sizes(x, "positions", [&](Checker<E>& check) {
    check.at_least(earlier, E(0), "the number of cached positions is {0}, but cannot be negative");
    if (!style.positions || !check.rank(x.spec, 3)) return;
    check.at_least(E(*style.positions - style.first_position), check.sum(earlier, x.spec.shape[1]),
                   "the model has {0} positions, but the sequence needs {1}");
  });
  if (fits && style.positions) x = with_positions(x, E(*style.positions), earlier + E(style.first_position));
  return style.norm ? normed(x, o.norm) : x;
}

template <class X>
constexpr X pooled(const X& x, HeadInput pooling) {
  using E = typename X::Dimension;
  if (pooling == HeadInput::all) return x;
  if (pooling == HeadInput::mean) return x | Reduce{Reduction::mean, {1}};
  return token_at(x, pooling == HeadInput::first ? E(0) : x.shape()[1] - E(1)) | Flatten{};
}

template <class X>
constexpr X transformed(const X& x, const DenseStyle& style, const NormStyle& norm) {
  using E = typename X::Dimension;
  X y = x | Linear<E>(style.size ? E(*style.size) : x.shape()[-1], {style.bias});
  if (style.activation) y = y | *style.activation;
  return style.norm ? normed(y, norm) : y;
}

// `table` is the token table, if the output layer is tied to it.
template <class D, class X>
constexpr X predicted(X x, const StackOptions<D>& o, const std::optional<X>& table) {
  using E = typename X::Dimension;
  const HeadStyle& head = o.head;
  if (o.last_token) x = token_at(x, x.shape()[1] - E(1));
  if (o.norm.last) x = normed(x, o.norm);
  if (o.embedding.size) x = x | Linear<E>(E(*o.embedding.size), {.bias = false});
  if (!head.transforms_all) x = pooled(x, head.pooling);
  if (head.transform) x = x | scope("transform", [&](const X& y) { return transformed(y, *head.transform, o.norm); });
  if (head.transforms_all) x = pooled(x, head.pooling);
  if (head.predicts == HeadOutput::states) return x;

  const E units = head.predicts == HeadOutput::classes ? E(head.classes) : E(o.vocabulary);
  const bool learned_bias = head.bias && !head.fixed_bias;
  x = times(x, head.input_scale);
  x = table ? tied_logits(x, *table) : x | Linear<E>(units, {learned_bias});
  if (table && learned_bias) x += parameter(x, Shape<E>(units));
  if (head.bias && head.fixed_bias) x += buffer(x, Shape<E>(units));
  x = times(x, head.scale);
  return head.softcap > 0 ? ((x / head.softcap) | Pointwise{Unary::tanh}) * head.softcap : x;
}

}  // namespace flopwise::zoo::detail
