// Recurrent and attention layers, and the wrappers that run a layer over time.
#pragma once

#include <cmath>

#include "flopwise/import/keras/spatial_layers.hpp"

namespace flopwise::detail::keras {

// Keras 2 passes them after the sequence.
inline Values initial_states(const LayerCall& call) {
  Values states = call.inputs();
  states.erase(states.begin());
  return states.empty() ? call.tensors.in(call.argument(1, {"initial_state"})) : states;
}

inline Recurrent<> recurrent_op(const LayerCall& call, const std::string& kind, const Json& cell) {
  if (!kind.starts_with("LSTM") && !kind.starts_with("GRU") && !kind.starts_with("SimpleRNN"))
    throw Uncountable("its cell " + in_quotes(kind) + " is a custom one");
  const Cell type = kind.starts_with("LSTM") ? Cell::lstm : kind.starts_with("GRU") ? Cell::gru : Cell::rnn;
  const bool reset_after = type == Cell::gru && member(cell, "reset_after") == true;
  const int biases = reset_after ? 2 : 1;
  return {type,
          size_of(cell.at("units")),
          {.direction = call.flag("go_backwards", false) ? TimeDirection::reverse : TimeDirection::forward,
           .biases = member(cell, "use_bias") == false ? 0 : biases,
           .batch_first = !call.flag("time_major", false),
           .reset_after = reset_after,
           .activation = pointwise_activation(member(cell, "activation")),
           .gate_activation = pointwise_activation(member(cell, "recurrent_activation")),
           .gate_order = GateOrder::keras}};
}

// LSTM, GRU, SimpleRNN, and RNN with one cell or a stack. Keras's states have no axis for the direction.
inline Values recurrent(LayerCall& call) {
  std::vector<Recurrent<>> ops;
  const Json& cell = call.option("cell");
  if (cell.is_null()) ops.push_back(recurrent_op(call, call.kind, call.config));
  for (const Json& each : class_of(cell) == "StackedRNNCells" ? cell.at("config").at("cells") : Json::array({cell}))
    if (!each.is_null()) ops.push_back(recurrent_op(call, class_of(each), each.at("config")));
  const Values initial = initial_states(call);
  Values results{call.float_input()};
  Value last = results[0];
  for (Recurrent<>& op : ops) {
    op.options.streaming =
        call.flag("stateful", false) && initial.empty() && op.options.direction == TimeDirection::forward;
    Values inputs{results[0]};
    for (std::size_t i = 0; i < op.state_count() && !initial.empty(); ++i) {
      const Value& state = initial.at(results.size() - 1 + i);
      inputs.push_back(unsqueeze(state, {0}));
    }
    const Values outputs = call.lowering.apply_all(op, inputs);
    results[0] = outputs[0];
    for (std::size_t i = 1; i < outputs.size(); ++i) results.push_back(call.apply(Flatten{0, 1}, outputs[i]));
    last = results[results.size() - op.state_count()];
  }
  if (!call.flag("return_sequences", false)) results[0] = last;
  if (!call.flag("return_state", false)) results.resize(1);
  return results;
}

// The input's convolution covers all steps at once. The rest is one step, run once for each.
inline Values convolutional_lstm(LayerCall& call) {
  const Value x = call.float_input();
  const Dim batch = x.dim(0), steps = x.dim(1), filters = call.size("filters");
  const Sliding on_input = kernel_window(call);
  const AnyOp input_gates = convolution_op(on_input, 4 * filters, 1, call.flag("use_bias", true));
  const Value all_gates = call.apply(input_gates, call.apply(Flatten{0, 1}, x));
  const int channels = axis_of(all_gates, call.layout() == Layout::channels_first ? 1 : -1);
  const Shape<> state = all_gates.spec().shape.with(0, batch).with(channels, filters);
  Values states = initial_states(call);
  while (states.size() < 2) states.push_back(call.apply(Zeros<>(state), Values{}));
  const auto with = [&](const char* key, const Value& y) {
    const auto function = pointwise_activation(call.option(key));
    return function ? call.apply(*function, y) : y;
  };
  Sliding on_state = Sliding::over(on_input.kernel, call.layout());
  on_state.rule = same;

  Count& runs = call.lowering.site().runs;
  const Count outer = std::exchange(runs, runs * steps);
  const Value step = narrow(all_gates, 0, 0, steps > 0 ? batch : 0);
  const Value sums = step + call.apply(convolution_op(on_state, 4 * filters, 1, false), states[0]);
  const Values gates = split(sums, channels, equal_parts(sums, channels, 4));
  const Value kept = with("recurrent_activation", gates[1]) * states[1];
  const Value opened = with("recurrent_activation", gates[0]);
  const Value cell = kept + opened * with("activation", gates[2]);
  const Value shown = with("recurrent_activation", gates[3]);
  const Value hidden = shown * with("activation", cell);
  runs = outer;

  Value y = hidden;
  if (call.flag("return_sequences", false))
    y = expand(unsqueeze(hidden, {1}), joined({{batch, steps}, part(hidden.dims(), 1)}));
  return call.flag("return_state", false) ? Values{y, hidden, cell} : Values{y};
}

// Each direction takes half of the initial states. A config without a backward layer means a copy of the forward one.
inline Values bidirectional(LayerCall& call) {
  const Values states = initial_states(call);
  const auto run = [&](const Json& layer, std::size_t half) {
    Values inputs{call.input()};
    for (std::size_t i = 0; i < states.size() / 2; ++i) inputs.push_back(states[half * states.size() / 2 + i]);
    return call.call_inner(layer, inputs);
  };
  Values results = run(call.option("layer"), 0);
  const Values backward = run(call.option({"backward_layer", "layer"}), 1);
  const Values both{results.at(0), backward.at(0)};
  results.insert(results.end(), backward.begin() + 1, backward.end());
  const std::string mode = text_of(call.option("merge_mode"));
  if (mode.empty()) results.insert(results.begin() + 1, both[1]);
  if (mode == "concat") results[0] = concat(both, -1);
  if (mode == "mul") results[0] = both[0] * both[1];
  if (mode == "sum" || mode == "ave") results[0] = both[0] + both[1];
  if (mode == "ave") results[0] = call.apply(Pointwise{Unary::divide_by, 2}, results[0]);
  return results;
}

inline Values time_distributed(LayerCall& call) {
  const Value x = call.input();
  Values results = call.call_inner(call.option("layer"), {call.apply(Flatten{0, 1}, x)});
  for (Value& y : results)
    if (y.known()) y = viewed(y, joined({{x.dim(0), x.dim(1)}, part(y.dims(), 1)}));
  return results;
}

// Attention that writes out its scores, [batch, heads, queries, keys]. It gives the result and the scores.
inline Values attend_with_scores(LayerCall& call, Values qkv, Dim heads, Dim groups) {
  for (Value& x : qkv) {
    const Dim own = &x == qkv.data() ? heads : groups;
    const Shape<> s = x.spec().shape;
    x = call.apply(Permute(0, 2, 3, 1, 4),
                   viewed(x, {s[0], s[1], groups, floor_div(own, groups), floor_div(s[2], own)}));
  }
  const Value scaled = call.apply(Pointwise{Unary::scale, 1 / std::sqrt(qkv[0].dim(-1))}, qkv[0]);
  const Value scores = call.apply(Softmax{}, call.apply(MatMul{.transpose_b = true}, {scaled, qkv[1]}));
  const Value mixed = call.apply(Permute(0, 3, 1, 2, 4), call.apply(MatMul{}, {scores, qkv[2]}));
  return {call.apply(Flatten{2}, mixed), call.apply(Flatten{1, 2}, scores)};
}

// Keras masks the scores after computing all of them, so every pair counts. Attention runs over all axes between the
// first attention axis and the last one; those before it are batch axes.
inline Values multi_head_attention(LayerCall& call) {
  const bool grouped = call.kind != "MultiHeadAttention";
  const Dim heads = call.size(grouped ? "num_query_heads" : "num_heads");
  const Dim groups = call.size("num_key_value_heads", heads);
  const Dim key_size = call.size(grouped ? "head_dim" : "key_dim");
  const Dim value_size = call.size("value_dim", key_size);
  const Value query = call.operand(call.argument(0, {"query"}));
  const Value value = call.operand(call.argument(1, {"value"}));
  const Value key = call.argument(2, {"key"}).is_null() ? value : call.operand(call.argument(2, {"key"}));
  const Dims axes = sizes_of(call.option("attention_axes"));
  const int first = axes.empty() ? 1 : axis_of(query, axes[0]);
  if (first == 0 || (!axes.empty() && first + std::ssize(axes) != std::ssize(query.dims()) - 1))
    throw Uncountable("attention over axes that are not the last before the features has no mapping");
  const auto project = [&](const Value& x, Dim units) {
    const Value y = call.apply(Linear<>(units, {call.flag("use_bias", true)}), x);
    const Shape<> s = y.spec().shape;
    return viewed(y, {s.elements(0, first), s.elements(first, s.rank() - 1), units});
  };
  const Values qkv{project(query, heads * key_size), project(key, groups * key_size),
                   project(value, groups * value_size)};
  Values results = call.flag("return_attention_scores", false)
                       ? attend_with_scores(call, qkv, heads, groups)
                       : Values{call.apply(Attention<>({.heads = heads, .kv_heads = groups}), qkv)};
  if (call.flag("use_gate", false)) results[0] = results[0] * call.apply(Sigmoid{}, project(query, heads * value_size));
  Dims features = sizes_of(call.option("output_shape"));
  Dims sizes = query.dims();
  if (features.empty()) features = {sizes.back()};
  sizes.pop_back();
  sizes.insert(sizes.end(), features.begin(), features.end());
  results[0] =
      viewed(call.apply(Linear<>(Shape<>(features).elements(), {call.flag("use_bias", true)}), results[0]), sizes);
  return results;
}

// Luong's attention scores by a dot product, Bahdanau's by the sum of tanh(query + key).
inline Values simple_attention(LayerCall& call) {
  const Values inputs = call.inputs();
  const Value& key = inputs.at(inputs.size() > 2 ? 2 : 1);
  const bool additive = call.kind == "AdditiveAttention";
  const bool scaled = call.flag("use_scale", additive);
  const Shape<> q = inputs[0].spec().shape;
  Value scores;
  if (additive || call.option("score_mode") == "concat") {
    const Value rows = viewed(inputs[0], {q[0], q[1], 1, q[2]});
    scores = rows + viewed(key, {q[0], 1, key.dim(1), q[2]});
    if (scaled && !additive) scores = scores * call.weight("scale", {});
    scores = call.apply(Tanh{}, scores);
    if (scaled && additive) scores = scores * call.weight("scale", {q[2]});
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

inline void add_sequence_layers(Rules& layers) {
  layers["LSTM"] = layers["GRU"] = layers["SimpleRNN"] = layers["RNN"] = recurrent;
  layers["MultiHeadAttention"] = layers["GroupQueryAttention"] = layers["GroupedQueryAttention"] = multi_head_attention;
  layers["Attention"] = layers["AdditiveAttention"] = simple_attention;
  layers.insert({{"ConvLSTM1D", convolutional_lstm},
                 {"ConvLSTM2D", convolutional_lstm},
                 {"ConvLSTM3D", convolutional_lstm},
                 {"Bidirectional", bidirectional},
                 {"TimeDistributed", time_distributed}});
}

}  // namespace flopwise::detail::keras
