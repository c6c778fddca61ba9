// Attention and rotary embeddings.
#pragma once

#include <cmath>
#include <vector>

#include "flopwise/import/onnx/layout_rules.hpp"
#include "flopwise/ops/attention.hpp"
#include "flopwise/ops/embedding.hpp"

namespace flopwise::detail::onnx {

/// batch x length x (heads * size) as batch x heads x length x size.
inline Value split_heads(const Value& x, Dim heads) {
  if (x.rank() != 3 || heads < 1) fail_import("heads need three axes and a positive count");
  return permute(reshape(x, {x.length(0), x.length(1), heads, divide_down(x.length(2), heads)}), {0, 2, 1, 3});
}
inline Value merge_heads(const Value& x) {
  return reshape(permute(x, {0, 2, 1, 3}), {x.length(0), x.length(2), x.length(1) * x.length(3)});
}
inline Value appended(const Value& past, const Value& x) { return past ? concat({past, x}, 2) : x; }

/// Either mask may be absent.
inline Value both(const Value& a, const Value& b) { return !a ? b : b ? binary(Binary::logical_and, a, b) : a; }

/// The stage at which the scores are an output too, in the order of `qk_matmul_output_mode`.
enum class Scores : std::uint8_t { scaled, capped, masked, probabilities, hidden };

struct Attending {
  Value visible{}, bias{};        ///< A boolean mask, and a term added to the scores.
  double scale = 0, softcap = 0;  ///< 0 for the usual scale, and for no cap.
  Dim left = -1, right = -1;      ///< How far before and after its own position a query sees; negative for no limit.
  Length offset = 0;              ///< The position of the first query among the keys.
  Value offsets{};                ///< Or that for each item of the batch.
  Scores shown = Scores::hidden;
  AttentionSink sink = AttentionSink::none;
  Value sinks{};  ///< The logits of a learned sink, one for each head.
};

struct Attended {
  Value output, scores;
};

inline Value window_mask(const Value& q, const Value& k, const Attending& how) {
  if (how.left < 0 && how.right < 0) return {};
  const Value rows = positions_along(q, 2);
  const Value ahead = iota(k, k.length(2)) - (rows + (how.offsets ? how.offsets : whole(rows, how.offset)));
  const Value not_early = how.left < 0 ? Value{} : binary(Binary::greater_equal, ahead, whole(ahead, -how.left));
  return both(not_early, how.right < 0 ? Value{} : binary(Binary::less_equal, ahead, whole(ahead, how.right)));
}

/// A sink is one more column of the scores, which is dropped after the softmax.
inline Value probabilities_of(const Value& scores, const Attending& how) {
  if (how.sink == AttentionSink::none) return softmax(scores, -1);
  const Value column = expand(how.sinks ? along_axis(how.sinks, 1, 4) : like(scores, 0),
                              {scores.length(0), scores.length(1), scores.length(2), 1});
  return narrow(softmax(concat({scores, column}, 3), -1), 3, 0, scores.length(3));
}

/// Attention step by step, for when the scores are an output.
inline Attended attend_in_steps(const Value& q, const Value& k, const Value& v, const Value& mask,
                                const Attending& how) {
  const auto grouped = [&](const Value& x) {
    return reshape(x, {x.length(0), k.length(1), floor_div(q.dim(1), k.dim(1)) * x.length(2), x.length(3)});
  };
  Attended result;
  Value scores = reshape(matmul(grouped(q), k, false, true), {q.length(0), q.length(1), q.length(2), k.length(2)});
  const auto stage = [&](Scores reached, Value next) {
    scores = std::move(next);
    if (how.shown == reached) result.scores = scores;
  };
  stage(Scores::scaled, scaled(scores, how.scale != 0 ? how.scale : 1 / std::sqrt(static_cast<double>(q.dim(3)))));
  stage(Scores::capped,
        how.softcap != 0 ? scaled(unary(Unary::tanh, scaled(scores, 1 / how.softcap)), how.softcap) : scores);
  stage(Scores::masked, !mask                                 ? scores
                        : mask.type() == ElementType::boolean ? where(mask, scores, like(q, -HUGE_VAL))
                                                              : scores + mask);
  stage(Scores::probabilities, probabilities_of(scores, how));
  // A query that sees no key gives zeros.
  if (mask) stage(Scores::probabilities, where(binary(Binary::equal, scores, scores), scores, like(q, 0)));
  result.output = reshape(matmul(grouped(scores), v), {q.length(0), q.length(1), q.length(2), v.length(3)});
  return result;
}

/// All three are batch x heads x length x size.
inline Attended attend(const Value& q, const Value& k, const Value& v, const Attending& how) {
  if (q.rank() != 4 || k.rank() != 4 || v.rank() != 4)
    fail_import("queries, keys and values must have three or four axes alike");
  // The op skips the pairs that a causal window hides, if it can tell where the queries stand.
  AttentionOptions<Dim> options{.softcap = how.softcap, .sink = how.sink};
  const bool fused = how.shown == Scores::hidden && how.softcap >= 0;
  const auto ends_align = [&] { return !identical(how.offset, 0) && how.offset == k.length(2) - q.length(2); };
  if (fused && how.right == 0 && !how.offsets && (ends_align() || how.offset == 0)) {
    options.causal = ends_align() ? Causal::bottom_right : Causal::top_left;
    // A window that reaches past all the keys hides nothing, but may at other sizes of a formula.
    const Length reach = k.length(2) + q.length(2);
    if (how.left >= 0 && ((reach.varies() && how.left < INT32_MAX) || how.left < reach)) options.window = how.left + 1;
  }
  Value mask = options.causal == Causal::none ? both(how.visible, window_mask(q, k, how)) : how.visible;
  if (how.bias) mask = mask ? where(mask, how.bias, like(how.bias, -HUGE_VAL)) : how.bias;
  if (!fused) return attend_in_steps(q, k, v, mask, how);
  if (how.scale != 0) options.scale = how.scale;
  const Values inputs = mask ? Values{q, k, v, mask} : Values{q, k, v};
  return {q.lowering().apply_all(Attention<>(options), inputs, how.sinks ? Values{how.sinks} : Values{})[0], {}};
}

inline void output_attention(OnnxNode& node, const Attended& result, bool merged, const Value& keys,
                             const Value& values) {
  node.output(0, merged ? merge_heads(result.output) : result.output);
  node.output(1, keys);
  node.output(2, values);
  node.output(3, result.scores);
}

inline void lower_attention(OnnxNode& node) {
  const bool merged = node.input(0).rank() == 3;
  const auto by_head = [&](std::size_t index, const char* heads) {
    return merged ? split_heads(node.input(index), node.integer(heads)) : node.input(index);
  };
  const Value q = by_head(0, "q_num_heads"), k = appended(node.optional_input(4), by_head(1, "kv_num_heads")),
              v = appended(node.optional_input(5), by_head(2, "kv_num_heads"));
  Attending how{.scale = node.real("scale", 0),
                .softcap = node.real("softcap", 0),
                .left = node.integer("left_window_size", -1),
                .right = node.flag("is_causal") ? 0 : node.integer("right_window_size", -1),
                .offset = node.has_input(4) ? node.input(4).length(2) : 0};
  if (Value mask = node.optional_input(3)) {
    const bool boolean = mask.type() == ElementType::boolean;
    if (node.opset() >= 24 && mask.length(-1) < k.length(2)) {
      Lengths after(mask.rank());
      after.back() = k.length(2) - mask.length(-1);
      mask = pad(mask, Dims(mask.rank()), after, PadMode::constant, boolean ? 0 : -HUGE_VAL);
    }
    (boolean ? how.visible : how.bias) = mask;
  }
  if (node.has_input(6)) {
    const Value lengths = along_axis(node.input(6), 0, 4);
    how.visible = both(how.visible, binary(Binary::less, iota(k, k.length(2)), lengths));
    if (how.left >= 0 || how.right >= 0) how.offsets = lengths - whole(lengths, q.length(2));
  }
  if (node.wants(3)) how.shown = static_cast<Scores>(std::clamp<Dim>(node.integer("qk_matmul_output_mode", 0), 0, 3));
  output_attention(node, attend(q, k, v, how), merged, k, v);
}

/// Rotates the leading pairs of each head of `x`. The tables are batch x length x pairs.
inline Value rotate(const Value& x, const Value& cosines, const Value& sines, bool interleaved) {
  const RotaryEmbedding<> op({.rotated = product(cosines.dim(-1), 2), .interleaved = interleaved});
  return x.lowering().apply(op, {x, cosines, sines});
}

inline void lower_rotary(OnnxNode& node) {
  const bool merged = node.input(0).rank() == 3;
  const Value x = merged ? split_heads(node.input(0), node.integer("num_heads")) : node.input(0);
  const Dim pairs = (node.integer("rotary_embedding_dim", 0) > 0 ? node.integer("rotary_embedding_dim") : x.dim(3)) / 2;
  const auto table = [&](std::size_t index) {
    const Value rows = node.has_input(3) ? gather(node.input(index), node.input(3), 0) : node.input(index);
    return rows.dim(-1) == pairs ? rows : narrow(rows, -1, 0, pairs);
  };
  const Value cosines = table(1), y = rotate(x, cosines, table(2), node.flag("interleaved"));
  node.output(merged ? merge_heads(y) : y);
}

inline constexpr Rule attention_rules[] = {{"Attention", lower_attention}, {"RotaryEmbedding", lower_rotary}};

}  // namespace flopwise::detail::onnx
