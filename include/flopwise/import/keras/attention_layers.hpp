// The attention layers. Keras masks the scores after computing all of them, so every pair counts.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "flopwise/import/keras/projections.hpp"

namespace flopwise::detail::keras {

// Attention that writes out its scores, [batch, heads, queries, keys]. It gives the result and the scores.
inline Values attend_with_scores(LayerCall& call, Values qkv, Dim heads, Dim groups) {
  for (Value& x : qkv) {
    const Dim own = &x == qkv.data() ? heads : groups;
    const Lengths s = x.lengths();
    x = call.apply(Permute(0, 2, 3, 1, 4),
                   viewed(x, {s[0], s[1], groups, floor_div(own, groups), divide_down(s[2], own)}));
  }
  const Value scaled = call.apply(Pointwise{Unary::scale, 1 / std::sqrt(qkv[0].dim(-1))}, qkv[0]);
  const Value scores = call.apply(Softmax{}, call.apply(MatMul{.transpose_b = true}, {scaled, qkv[1]}));
  const Value mixed = call.apply(Permute(0, 3, 1, 2, 4), call.apply(MatMul{}, {scores, qkv[2]}));
  return {call.apply(Flatten{2}, mixed), call.apply(Flatten{1, 2}, scores)};
}

// The axes of a query in the order that attention works on: the batch axes, those that it attends over, the features.
struct AttentionAxes {
  Dims order;
  std::size_t batch_axes = 0;

  AttentionAxes(const Value& query, Dims attended) {
    if (query.rank() < 2) fail_import("the query, " + shape_text(query) + ", has too few axes");
    if (attended.empty()) attended = axes_from(1, query.rank() - 1);
    for (Dim& axis : attended) axis = axis_of(query, axis);
    order = first_axes(query.rank() - 1);
    std::erase_if(order, [&](Dim axis) { return std::ranges::count(attended, axis) > 0; });
    batch_axes = order.size();
    order = joined({order, attended, {static_cast<Dim>(query.rank()) - 1}});
    if (order.size() != query.rank()) fail_import("'attention_axes' names an axis twice, or that of the features");
  }

  [[nodiscard]] Value arranged(const Value& x) const { return std::ranges::is_sorted(order) ? x : permute(x, order); }
  [[nodiscard]] Value restored(const Value& x) const {
    Dims back(order.size());
    for (std::size_t i = 0; i < order.size(); ++i) back[static_cast<std::size_t>(order[i])] = static_cast<Dim>(i);
    return std::ranges::is_sorted(order) ? x : permute(x, back);
  }
  // Of an arranged tensor.
  [[nodiscard]] Lengths batch(const Value& x) const { return x.lengths().part(0, batch_axes); }
  [[nodiscard]] Lengths tokens(const Value& x) const { return x.lengths().part(batch_axes, x.rank() - 1); }
};

// `features` are the sizes of the result's last axes.
inline Values attend(LayerCall& call, Value query, Value key, Value value, const Dims& features) {
  const bool grouped = call.kind != "MultiHeadAttention";
  const Dim heads = call.size(grouped ? "num_query_heads" : "num_heads");
  const Dim groups = call.size("num_key_value_heads", heads);
  const Dim key_size = call.size(grouped ? "head_dim" : "key_dim");
  const Dim value_size = call.size("value_dim", key_size);
  const AttentionAxes axes(query, sizes_of(call.option("attention_axes")));
  for (Value* x : {&query, &key, &value}) *x = axes.arranged(*x);
  const auto linear = [&](const char* part_name, const Value& x, Dim units) {
    const Policy policy = call.policy(part_name);
    call.lowering.site().types = policy.types;
    return dense_product(call, policy, x, units);
  };
  const auto project = [&](const char* part_name, const Value& x, Dim units) {
    return viewed(linear(part_name, x, units), {axes.batch(x).elements(), axes.tokens(x).elements(), units});
  };
  const Values qkv{project("query", query, heads * key_size), project("key", key, groups * key_size),
                   project("value", value, groups * value_size)};
  Values results = call.flag("return_attention_scores", false)
                       ? attend_with_scores(call, qkv, heads, groups)
                       : Values{call.apply(Attention<>({.heads = heads, .kv_heads = groups}), qkv)};
  if (results.size() > 1)
    results[1] = viewed(results[1], chained({axes.batch(query), {heads}, axes.tokens(query), axes.tokens(key)}));
  if (call.flag("use_gate", false))
    results[0] = results[0] * call.apply(Sigmoid{}, project("gate", query, heads * value_size));
  const Dim units = element_count(features);
  const Value flat_result = linear("attention_output", results[0], units);
  const Value y = axes.restored(viewed(flat_result, chained({axes.batch(query), axes.tokens(query), {units}})));
  results[0] = viewed(y, chained({y.lengths().part(0, y.rank() - 1), features}));
  return results;
}

inline Values multi_head_attention(LayerCall& call) {
  Value query = call.operand(call.argument(0)), value = call.operand(call.argument(1));
  Value key = call.argument(2).is_null() ? value : call.operand(call.argument(2));
  Dims features = sizes_of(call.option("output_shape"));
  if (features.empty()) features = {query.dim(-1)};
  call.leave_out_dropout({"dropout"});
  if (call.kind == "MultiHeadAttention" || query.rank() <= 3) return attend(call, query, key, value, features);

  // Grouped attention is written for three axes. Given more, it takes the third for the features of its inputs, and
  // declares a result of the query's shape.
  call.lowering.note(
      "Keras can build grouped attention on more than three axes, but not run it; it is counted with the "
      "weights that Keras builds, on the first three axes");
  const Lengths shape = query.lengths();
  for (Value* x : {&query, &key, &value})
    while (x->rank() > 3) *x = pick(*x, -1, 0);
  Values results = attend(call, query, key, value, features);
  results[0] = expand(unsqueeze(results[0], axes_from(2, shape.size() - 1)), shape);
  return results;
}

// Luong's attention scores by a dot product, Bahdanau's by the sum of tanh(query + key). All axes before the last two
// are batch axes.
inline Values simple_attention(LayerCall& call) {
  const Values inputs = call.inputs();
  const Value& key = inputs.at(inputs.size() > 2 ? 2 : 1);
  const bool additive = call.kind == "AdditiveAttention";
  const bool scaled = call.flag("use_scale", additive);
  const Json& mode = call.option("score_mode");
  if (!mode.is_null() && mode != "dot" && mode != "concat") throw Uncountable(unknown_key("score_mode", mode));
  call.leave_out_dropout({"dropout"});
  Value scores;
  if (additive || mode == "concat") {
    const Value rows = unsqueeze(inputs[0], {-2});
    scores = rows + unsqueeze(key, {-3});
    if (scaled && !additive) scores = scores * call.weight("scale", {});
    scores = call.apply(Tanh{}, scores);
    if (scaled && additive) scores = scores * call.weight("scale", {key.dim(-1)});
    scores = reduce(Reduction::sum, scores, {-1}, false);
    if (!additive) scores = scores * call.weight("concat_score_weight", {});
  } else {
    scores = call.apply(MatMul{.transpose_b = true}, {inputs[0], key});
    if (scaled) scores = scores * call.weight("scale", {});
  }
  scores = call.apply(Softmax{}, scores);
  const Value y = call.apply(MatMul{}, {scores, inputs[1]});
  return call.flag("return_attention_scores", false) ? Values{y, scores} : Values{y};
}

inline void add_attention_layers(Rules& layers) {
  constexpr auto masks =
      "query_mask value_mask key_mask attention_mask use_causal_mask sliding_window flash_attention query_shape "
      "key_shape value_shape softmax_robust_masking";
  constexpr auto order =
      "query value key query_mask value_mask key_mask attention_mask return_attention_scores training use_causal_mask";
  layers["MultiHeadAttention"] = {multi_head_attention,
                                  {"num_heads key_dim value_dim use_bias use_gate output_shape attention_axes dropout",
                                   masks, "num_heads key_dim value_dim use_bias attention_axes", order}};
  layers["GroupQueryAttention"] =
      layers["GroupedQueryAttention"] = {multi_head_attention,
                                         {"head_dim num_query_heads num_key_value_heads use_bias use_gate dropout",
                                          masks, "head_dim num_query_heads num_key_value_heads use_bias", order}};
  layers["Attention"] =
      layers["AdditiveAttention"] = {simple_attention,
                                     {"use_scale score_mode dropout", "causal use_causal_mask", "use_scale",
                                      "inputs mask training return_attention_scores use_causal_mask"}};
}

}  // namespace flopwise::detail::keras
