// The cases of the ops of transformers and recurrent networks, quantization and losses.
#pragma once

#include <cstdlib>

#include "cases.hpp"

namespace op_cases {

// The pairs are counted one by one, from the definition of the mask.
inline Dim visible_pairs(const AttentionOptions<>& options, Dim queries, Dim keys) {
  const Dim first = options.causal == Causal::bottom_right ? keys - queries : Dim(options.cached.value_or(0));
  Dim pairs = 0;
  for (Dim query = first; query < first + queries; ++query)
    for (Dim key = 0; key < keys; ++key)
      if ((options.causal == Causal::none || key <= query) &&
          (!options.window || std::abs(query - key) < *options.window) &&
          (!options.chunk || (query >= 0 && query / *options.chunk == key / *options.chunk)))
        ++pairs;
  return pairs;
}

inline Sample draw_attention(Draw& d) {
  const Dim batch = d.size(1, 2);
  const Dim kv_heads = d.size(1, 2);
  const Dim heads = kv_heads * d.size(1, 2);
  const Dim queries = d.size(0, 5);
  const Dim fresh = d.size(0, 5);
  const Dim k = d.size(1, 3);
  const Dim v = d.size(1, 3);
  AttentionOptions<> options{.causal = d.one_of({Causal::none, Causal::top_left, Causal::bottom_right})};
  if (d.flag()) options.window = d.size();
  if (!options.window && d.flag()) options.chunk = d.size();
  if (d.flag()) options.cached = d.size(0, 4);
  if (d.flag()) options.sink = d.one_of({AttentionSink::learned, AttentionSink::zero});
  options.values_in_keys = v <= k && d.flag();
  if (d.flag()) options.softcap = 2;
  if (d.flag()) {
    options.heads = heads;
    options.kv_heads = kv_heads;
  }
  const auto laid_out = [&](Dim items, Dim count, Dim positions, Dim size) {
    return options.heads ? Shape{items, positions, count * size} : Shape{items, count, positions, size};
  };
  const Dim keys = fresh + options.cached.value_or(0);
  std::vector<TensorSpec<>> in{laid_out(batch, heads, queries, k), laid_out(d.flag() ? batch : 1, kv_heads, fresh, k),
                               laid_out(batch, kv_heads, fresh, v)};
  const Dim mask = d.size(0, 2);
  if (mask == 1) in.emplace_back(Shape{batch, 1, queries, keys});
  if (mask == 2) in.emplace_back(Shape{heads, 1, keys}, ElementType::boolean);
  const Dim pairs = batch * heads * visible_pairs(options, queries, keys);
  return {Attention(options),
          in,
          {{"p", pairs},
           {"k", k},
           {"v", v},
           {"mask", mask == 1},
           {"cap", options.softcap > 0},
           {"s", options.sink == AttentionSink::none ? 0 : batch * heads * queries}}};
}

inline Sample draw_einsum(Draw& d) {
  const Dim i = d.size(0, 4);
  const Dim j = d.size();
  const Dim k = d.size();
  const Dim l = d.size(2, 4);
  const auto sample = [](const char* equation, std::vector<TensorSpec<>> in, Dim c, Dim s, Dim e) {
    return Sample{Einsum(equation), std::move(in), {{"c", c}, {"s", s}, {"e", e}}};
  };
  switch (d.size(0, 7)) {
    case 0: return sample("ij,jk,kl", {Shape{i, j}, Shape{j, k}, Shape{k, l}}, i * j * k + i * k * l, 0, 0);
    case 1: return sample("ijk,kl->li", {Shape{i, j, k}, Shape{k, l}}, i * k * l, i * j * k, 0);
    case 2: return sample("...ij,...jk", {Shape{l, 1, i, j}, Shape{2, j, k}}, l * 2 * i * j * k, 0, 0);
    case 3: return sample("iij->j", {Shape{i, i, j}}, 0, i * j, 0);
    case 4: return sample("ij,ik->kji", {Shape{i, j}, Shape{i, k}}, 0, 0, i * j * k);
    case 5: return sample("j,ij,jk->ik", {Shape{j}, Shape{i, j}, Shape{j, k}}, i * j * k, 0, i * j);
    case 6: return sample("il,lk->ik", {Shape{i, 1}, Shape{l, k}}, 0, l * k, i * k);
    default: return sample("ijj,jk->", {Shape{i, j, j}, Shape{j, k}}, j, i * j + j * k, 0);
  }
}

inline Sample draw_rotary(Draw& d) {
  const Dim heads = d.size(1, 3);
  const Dim pairs = d.size(1, 2);
  const Dim positions = d.size(0, 3);
  const bool partial = d.flag();
  RotaryOptions<> options{.interleaved = d.flag(), .first_position = d.size(0, 3)};
  if (partial) options.rotated = 2 * pairs;
  if (d.flag()) options.heads = heads;
  const Dim size = 2 * pairs + (partial ? d.size(0, 2) : 0);
  std::vector<TensorSpec<>> in{options.heads ? Shape{2, positions, heads * size} : Shape{2, heads, positions, size}};
  if (d.flag()) in.resize(3, d.flag() ? Shape{positions, pairs} : Shape{2, positions, pairs});
  return {RotaryEmbedding(options), in, {{"r", 2 * heads * positions * 2 * pairs}}};
}

inline Sample draw_experts(Draw& d) {
  const Dim experts = d.size();
  const Dim active = d.size(1, experts);
  const Dim hidden = d.size();
  const bool gated = d.flag();
  const bool bias = d.flag();
  const bool squared = d.flag();
  const Shape<> x = d.shape(1, 2);
  const Dim visits = x.with(-1, active).elements();
  return {Experts(hidden, {.experts = experts, .active = active, .gated = gated, .bias = bias, .squared = squared}),
          {x, x.with(-1, experts)},
          {{"n", visits},
           {"w", x[-1]},
           {"h", hidden},
           {"e", experts},
           {"gated", gated},
           {"bias", bias},
           {"squared", squared}}};
}

inline Sample draw_recurrent(Draw& d, Cell cell) {
  const Dim steps = d.size(0, 3);
  const Dim batch = d.size(1, 2);
  const Dim inputs = d.size(1, 3);
  const Dim hidden = d.size(1, 3);
  RecurrentOptions<> o{.direction = d.one_of({TimeDirection::forward, TimeDirection::reverse, TimeDirection::both}),
                       .biases = d.number(0, 2),
                       .batch_first = d.flag(),
                       .final_states = d.flag(),
                       .reset_after = d.flag(),
                       .peepholes = cell == Cell::lstm && d.flag(),
                       .clip = d.flag() ? 1.0 : 0.0,
                       .gate_order = d.one_of({GateOrder::pytorch, GateOrder::onnx, GateOrder::keras})};
  if (cell == Cell::lstm && d.flag()) o.projection = d.size(1, 3);
  o.streaming = o.direction == TimeDirection::forward && d.flag();
  const Dim directions = o.direction == TimeDirection::both ? 2 : 1;
  const Dim outputs = o.projection.value_or(hidden);
  std::vector<TensorSpec<>> in{o.batch_first ? Shape{batch, steps, inputs} : Shape{steps, batch, inputs}};
  if (!o.streaming && d.flag()) in.emplace_back(Shape{directions, batch, outputs});
  if (in.size() == 2 && cell == Cell::lstm && d.flag()) in.emplace_back(Shape{directions, batch, hidden});
  return {Recurrent(cell, hidden, o),
          in,
          {{"u", steps * batch * directions * hidden},
           {"i", inputs},
           {"h", outputs},
           {"b", o.biases},
           {"clip", o.clip > 0},
           {"after", o.reset_after},
           {"peep", o.peepholes},
           {"proj", o.projection.has_value()}}};
}

inline Sample draw_quantization(Draw& d, bool quantize) {
  const Shape<> x = d.shape(1, 3);
  Quantization q{.scale = 0.5, .zero_point = d.flag() ? 3.0 : 0.0, .axis = d.axis(x.rank()), .block = d.size(0, 2)};
  const Shape<> scales =
      q.block > 0 ? x.with(q.axis, ceil_div(x[q.axis], q.block)) : d.one_of({Shape<>{}, Shape{1}, Shape{x[q.axis]}});
  std::vector<TensorSpec<>> in{x};
  in.resize(static_cast<std::size_t>(d.size(1, 3)), scales);
  const bool zero = in.size() == 3 || (in.size() == 1 && q.zero_point != 0);
  const ElementType type = d.one_of({ElementType::int8, ElementType::uint4, ElementType::float8});
  return {quantize ? AnyOp(Quantize{type, q}) : AnyOp(Dequantize{q}), in, {{"zero", zero}}};
}

inline Sample draw_loss(Draw& d, bool entropy, bool indices) {
  const Shape<> x = d.shape(1, 3);
  const int axis = d.number(0, x.rank() - 1);
  const auto reduction = d.one_of({LossReduction::mean, LossReduction::sum, LossReduction::none});
  const auto lines = Shape<>::generate(x.rank() - 1, [&](int i) { return x[i < axis ? i : i + 1]; });
  return {
      entropy ? AnyOp(CrossEntropy{axis, reduction}) : AnyOp(SquaredError{reduction}),
      {x, indices ? TensorSpec(lines, ElementType::int64) : TensorSpec(x)},
      {{"n", lines.elements()}, {"sum", reduction != LossReduction::none}, {"mean", reduction == LossReduction::mean}}};
}

inline void add_transformer_cases(Cases& cases) {
  cases.section = "Transformers";
  cases.add(
      {"Attention", "p (k + v)", "(2 + mask) p + 2 s", "(1 + cap) p", "(1 + cap) p", "p + s", "(1 + cap) p + s",
       "p: visible query-key pairs of all heads; k, v: head sizes; mask: 1 with an added mask; cap: 1 with a softcap; "
       "s: with a sink, the queries of all heads"},
      draw_attention);
  cases.add({.op = "Einsum",
             .macs = "c",
             .adds = "s",
             .multiplies = "e",
             .where = "c, e: label combinations of the steps that sum, and of those that do not; s: elements of the "
                      "operands that have labels of their own to sum"},
            draw_einsum);
  cases.add({.op = "Embedding"}, [](Draw& d) {
    const Dim rows = d.size();
    return Sample{Embedding(rows, d.size()), {TensorSpec(d.shape(0, 3), ElementType::int64)}};
  });
  cases.add({.op = "RotaryEmbedding", .adds = "r", .multiplies = "2 r", .where = "r: elements that turn"}, draw_rotary);
  cases.add({"Experts", "(2 + gated) n w h", "n (2 + w + h + bias (w + h + gated h))", "n (w + gated h + squared h)",
             "n (1 + h)", "n (e + 1)", "n (1 + h)",
             "with SiLU; n: tokens times active experts; w: width; h: hidden size; e: experts"},
            draw_experts);
}

inline void add_recurrent_cases(Cases& cases) {
  cases.section = "Recurrent layers and streams";
  cases.add({"RNN", "u (i + h)", "b u", "", "", "2 clip u", "u",
             "with tanh and sigmoid; u: steps times batch times directions times units; i: input size; h: size of the "
             "hidden state; b: biases of a gate; clip: 1 with clipping"},
            [](Draw& d) { return draw_recurrent(d, Cell::rnn); });
  cases.add({"LSTM", "u (4 (i + h) + proj h)", "(4 b + 4 + 3 peep) u", "3 (1 + peep) u", "3 u", "8 clip u", "5 u",
             "as RNN; proj, peep: 1 with a projection, with peepholes"},
            [](Draw& d) { return draw_recurrent(d, Cell::lstm); });
  cases.add({"GRU", "3 u (i + h)", "(3 b + 4 + after) u", "2 u", "2 u", "6 clip u", "3 u",
             "as RNN; after: 1 with `reset_after`"},
            [](Draw& d) { return draw_recurrent(d, Cell::gru); });
  cases.add({.op = "History"}, [](Draw& d) {
    const Shape<> x = d.shape(1, 3);
    const int axis = d.axis(x.rank());
    return Sample{History(d.size(0, 3), axis), {x}};
  });
}

inline void add_sequence_cases(Cases& cases) {
  add_transformer_cases(cases);
  add_recurrent_cases(cases);
  cases.section = "Quantization and losses";
  cases.add(
      {.op = "Quantize", .adds = "zero x", .divides = "x", .compares = "2 x", .where = "zero: 1 with a zero point"},
      [](Draw& d) { return draw_quantization(d, true); });
  cases.add({.op = "Dequantize", .adds = "zero x", .multiplies = "x", .where = "as Quantize"},
            [](Draw& d) { return draw_quantization(d, false); });
  cases.add({"CrossEntropy", "", "2 x + n + sum n", "", "mean", "x", "x + n",
             "on class indices; n: predictions; sum: 1 unless the terms are kept; mean: 1 for their mean"},
            [](Draw& d) { return draw_loss(d, true, true); });
  cases.add({"CrossEntropy", "", "4 x + sum n", "x", "mean", "x", "x + n", "on probabilities"},
            [](Draw& d) { return draw_loss(d, true, false); });
  cases.add(
      {.op = "SquaredError", .adds = "x + sum x", .multiplies = "x", .divides = "mean", .where = "as CrossEntropy"},
      [](Draw& d) { return draw_loss(d, false, false); });
}

}  // namespace op_cases
