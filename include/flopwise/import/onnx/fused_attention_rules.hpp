// onnxruntime's attention ops.
#pragma once

#include <vector>

#include "flopwise/import/onnx/attention_rules.hpp"
#include "flopwise/import/onnx/quantized_rules.hpp"

namespace flopwise::detail::onnx {

/// A mask of keys comes as lengths (then perhaps starts) for each item of the batch, or as ones and zeros.
inline Value key_mask(const Value& mask, const Value& queries, Length keys) {
  if (!mask) return mask;
  const Length batch = queries.length(0);
  if (mask.rank() == 1) {
    const Value at = iota(mask, keys);
    Value before_end = binary(Binary::less, at, along_axis(narrow(mask, 0, 0, batch), 0, 4));
    if (mask.element_length() != 2 * batch) return before_end;
    return both(before_end, binary(Binary::greater_equal, at, along_axis(narrow(mask, 0, batch, batch), 0, 4)));
  }
  if (mask.rank() > 3) OnnxNode::give_up("a mask of four axes is not supported");
  return cast(unsqueeze(mask, mask.rank() == 2 ? Dims{1, 2} : Dims{1}), ElementType::boolean);
}

inline Attending fused_attending(const OnnxNode& node, const Value& queries, const Value& keys, const Value& mask,
                                 const Value& bias) {
  Attending how{.visible = key_mask(mask, queries, keys.length(2)), .bias = bias, .scale = node.real("scale", 0)};
  if (node.flag("unidirectional")) how.right = 0;
  how.offset = keys.length(2) - queries.length(2);
  return how;
}

/// Self-attention on queries, keys and values that lie side by side in `projected`.
inline void attend_projected(OnnxNode& node, const Value& projected, const Value& mask, const Value& past,
                             const Value& bias) {
  if (node.flag("do_rotary") || node.flag("past_present_share_buffer"))
    OnnxNode::give_up("do_rotary and past_present_share_buffer are not supported");
  std::vector<Value> parts = split(projected, 2, node.integers("qkv_hidden_sizes", Dims(3, projected.dim(2) / 3)));
  if (parts.size() != 3) fail_import("qkv_hidden_sizes must have three entries");
  for (Value& part : parts) part = split_heads(part, node.integer("num_heads"));
  const Value keys = appended(past ? pick(past, 0, 0) : past, parts[1]),
              values = appended(past ? pick(past, 0, 1) : past, parts[2]);
  node.output(merge_heads(attend(parts[0], keys, values, fused_attending(node, parts[0], keys, mask, bias)).output));
  if (node.wants(1)) node.output(1, stack({keys, values}, 0));
}

inline void lower_fused_attention(OnnxNode& node) {
  const Value projected = matmul(node.input(0), node.input(1));
  attend_projected(node, node.has_input(2) ? projected + node.input(2) : projected, node.optional_input(3),
                   node.optional_input(4), node.optional_input(5));
}

inline void lower_quantized_attention(OnnxNode& node) {
  const Value sums = integer_product(node.input(0), node.optional_input(6), node.input(1), node.optional_input(7));
  attend_projected(node, rescaled(sums, node.input(3), node.input(4), node.input(2)), node.optional_input(5),
                   node.optional_input(8), {});
}

inline void lower_multi_head_attention(OnnxNode& node) {
  if (node.has_input(8)) OnnxNode::give_up("a cache of shared buffers is not supported");
  const Dim heads = node.integer("num_heads");
  std::vector<Value> parts{node.input(0), node.optional_input(1), node.optional_input(2)};
  // Packed forms are batch x length x heads x (3 or 2) x size.
  const std::size_t first_packed = !parts[1] ? 0 : !parts[2] ? 1 : 3;
  for (std::size_t i = first_packed; i < 3; ++i) {
    const Value part = pick(node.input(first_packed), 3, static_cast<Dim>(i - first_packed));
    parts[i] = reshape(part, {part.length(0), part.length(1), product(part.dim(2), part.dim(3))});
  }
  Dim bias_start = 0;
  for (Value& part : parts) {
    if (part.rank() == 4) continue;  // keys and values of cross-attention, projected and split before
    if (node.has_input(3)) part = part + narrow(node.input(3), 0, bias_start, part.dim(2));
    bias_start += part.dim(2);
    part = split_heads(part, heads);
  }
  const Value keys = appended(node.optional_input(6), parts[1]), values = appended(node.optional_input(7), parts[2]);
  Attending how = fused_attending(node, parts[0], keys, node.optional_input(4), node.optional_input(5));
  if (node.wants(3)) how.shown = Scores::masked;
  output_attention(node, attend(parts[0], keys, values, how), true, keys, values);
}

/// Rotates `x`, of four axes, by the rows of the tables at `positions`: one for each token, or only the first token's.
inline Value rotate_at(const Value& x, const Value& positions, const Value& cosines, const Value& sines,
                       bool interleaved) {
  const Value rows =
      positions.element_length() == 1 ? reshape(positions, {1, 1}) + iota(positions, x.length(2)) : positions;
  return rotate(x, gather(cosines, rows, 0), gather(sines, rows, 0), interleaved);
}

inline void lower_fused_rotary(OnnxNode& node) {
  const Value& x = node.input(0);
  const Dim heads =
      node.integer("num_heads", 0) > 0 ? node.integer("num_heads") : floor_div(x.dim(-1) / 2, node.input(2).dim(-1));
  const Value y = rotate_at(x.rank() == 3 ? split_heads(x, heads) : x, node.input(1), node.input(2), node.input(3),
                            node.flag("interleaved"));
  node.output(x.rank() == 3 ? merge_heads(y) : y);
}

/// How many earlier tokens the past holds. It may be a longer buffer, filled in part, which only the total length
/// tells.
inline Length earlier_tokens(const OnnxNode& node, Length fresh) {
  const Length slots = node.has_input(3) ? node.input(3).length(2) : 0;
  if (identical(slots, 0)) return 0;
  if (node.has_input(6) && node.input(6).has_values())
    if (const Length total = input_length(node, 6); total >= fresh && total - fresh <= slots) return total - fresh;
  node.context().lowering.note(
      "GroupQueryAttention was counted with a full cache, as no total_sequence_length is known that fits it");
  return slots;
}

/// The keys or values to attend to, and the cache that holds them.
struct Cached {
  Value used, present;
};

/// New entries go into a buffer that has room for them, and otherwise after the `earlier` ones.
inline Cached with_cache(const Value& past, const Value& fresh, Length earlier) {
  const Length total = earlier + fresh.length(2);
  if (!past || past.length(2) < total) {
    const Value all = appended(past && past.length(2) > earlier ? narrow(past, 2, 0, earlier) : past, fresh);
    return {all, all};
  }
  const Value rows = positions_along(fresh, 2);
  const Value present = scatter_elements(past, expand(rows + whole(rows, earlier), fresh.lengths()), fresh, 2);
  return {narrow(present, 2, 0, total), present};
}

inline void lower_group_query_attention(OnnxNode& node) {
  for (std::size_t i = 12; i < node.inputs().size(); ++i)
    if (node.has_input(i))
      OnnxNode::give_up("quantized caches, query and key norms and query_seqlens are not supported");
  const Dim heads = node.integer("num_heads"), kv_heads = node.integer("kv_num_heads");
  const Value& packed = node.input(0);
  std::vector<Value> parts =
      node.has_input(1)
          ? std::vector{split_heads(packed, heads), split_heads(node.input(1), kv_heads),
                        split_heads(node.input(2), kv_heads)}
          : split(split_heads(packed, (Count(heads) + kv_heads + kv_heads).to_int64()), 1, {heads, kv_heads, kv_heads});
  const Length past = earlier_tokens(node, parts[1].length(2));
  if (node.flag("do_rotary")) {
    const Value positions = node.has_input(9) ? node.input(9) : packed.lowering().constant(Constant::scalar_of(past));
    for (const std::size_t i : {0U, 1U})
      parts[i] = rotate_at(parts[i], positions, node.input(7), node.input(8), node.flag("rotary_interleaved"));
  }
  const Cached keys = with_cache(node.optional_input(3), parts[1], past);
  const Cached values = with_cache(node.optional_input(4), parts[2], past);
  Attending how{.bias = node.optional_input(10),
                .scale = node.real("scale", 0),
                .softcap = node.real("softcap", 0),
                .offset = past};
  how.sinks = node.optional_input(11);
  if (node.integer("smooth_softmax", 0) == 1) how.sink = AttentionSink::zero;
  if (how.sinks) how.sink = AttentionSink::learned;
  if (node.flag("causal", true)) how.right = 0;
  if (const Dim window = node.integer("local_window_size", -1); window > 0) how.left = window - 1;
  if (node.wants(3)) how.shown = node.integer("qk_output", 0) == 2 ? Scores::probabilities : Scores::masked;
  output_attention(node, attend(parts[0], keys.used, values.used, how), true, keys.present, values.present);
}

inline constexpr Rule fused_attention_rules[] = {
    {"com.microsoft.Attention", lower_fused_attention},
    {"com.microsoft.QAttention", lower_quantized_attention},
    {"com.microsoft.MultiHeadAttention", lower_multi_head_attention},
    {"com.microsoft.GroupQueryAttention", lower_group_query_attention},
    {"com.microsoft.RotaryEmbedding", lower_fused_rotary},
};

}  // namespace flopwise::detail::onnx
