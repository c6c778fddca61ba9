// Recurrent and attention layers, and the wrappers that run a layer over time.
#pragma once

#include <cmath>

#include "flopwise/import/keras/spatial_layers.hpp"

namespace flopwise::detail::keras {

// Keras 2 passes them after the sequence.
inline Tensors initial_states(const LayerCall& call) {
  Tensors states = call.inputs();
  states.erase(states.begin());
  return states.empty() ? tensors_in(call.argument(1, {"initial_state"})) : states;
}

inline Recurrent<> recurrent_op(const LayerCall& call, const std::string& kind, const Json& cell) {
  if (!kind.starts_with("LSTM") && !kind.starts_with("GRU") && !kind.starts_with("SimpleRNN"))
    throw Unsupported{"its cell " + in_quotes(kind) + " is a custom one"};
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
inline Tensors recurrent(LayerCall& call) {
  std::vector<Recurrent<>> ops;
  const Json& cell = call.option("cell");
  if (cell.is_null()) ops.push_back(recurrent_op(call, call.kind, *call.config));
  for (const Json& each : class_of(cell) == "StackedRNNCells" ? cell.at("config").at("cells") : Json::array({cell}))
    if (!each.is_null()) ops.push_back(recurrent_op(call, class_of(each), each.at("config")));
  const Tensors initial = initial_states(call);
  Tensors results{call.as_float(call.input())};
  TensorId last = results[0];
  for (Recurrent<>& op : ops) {
    op.options.streaming =
        call.flag("stateful", false) && initial.empty() && op.options.direction == TimeDirection::forward;
    Tensors inputs{results[0]};
    for (std::size_t i = 0; i < op.state_count() && !initial.empty(); ++i) {
      const TensorId state = initial.at(results.size() - 1 + i);
      inputs.push_back(call.reshape(state, {1, call.shape(state)[0], call.shape(state)[1]}));
    }
    const Tensors outputs = call.apply_all(op, inputs);
    results[0] = outputs[0];
    for (std::size_t i = 1; i < outputs.size(); ++i) results.push_back(call.apply(Flatten{0, 1}, outputs[i]));
    last = results[results.size() - op.state_count()];
  }
  if (!call.flag("return_sequences", false)) results[0] = last;
  if (!call.flag("return_state", false)) results.resize(1);
  return results;
}

// The input's convolution covers all steps at once. The rest is one step, run once for each.
template <int Rank>
Tensors convolutional_lstm(LayerCall& call) {
  const TensorId x = call.as_float(call.input());
  const Dim batch = call.shape(x)[0];
  const Dim steps = call.shape(x)[1];
  const Conv<Rank> on_input = convolution_op<Rank>(call, 4 * call.size("filters"));
  const TensorId all_gates = call.apply(on_input, call.apply(Flatten{0, 1}, x));
  const int channels = channel_axis(call.layout(), Rank + 2);
  const Shape<> state = call.shape(all_gates).with(0, batch).with(channels, call.size("filters"));
  Tensors states = initial_states(call);
  while (states.size() < 2) states.push_back(call.apply(Zeros<>(state), Tensors{}));
  const auto with = [&](const char* key, TensorId y) {
    const auto function = pointwise_activation(call.option(key));
    return function ? call.apply(*function, y) : y;
  };
  const Count runs = std::exchange(call.info.runs, call.info.runs * steps);
  const Conv<Rank> on_state(on_input.filters, on_input.kernel,
                            {.padding = same, .bias = false, .layout = call.layout()});
  const TensorId step = call.apply(Slice<>(0, 0, steps > 0 ? batch : 0), all_gates);
  const Tensors gates =
      call.apply_all(Split<>(4, channels), {call.combine(Binary::add, step, call.apply(on_state, states[0]))});
  const TensorId kept = call.combine(Binary::multiply, with("recurrent_activation", gates[1]), states[1]);
  const TensorId opened = with("recurrent_activation", gates[0]);
  const TensorId cell =
      call.combine(Binary::add, kept, call.combine(Binary::multiply, opened, with("activation", gates[2])));
  const TensorId shown = with("recurrent_activation", gates[3]);
  const TensorId hidden = call.combine(Binary::multiply, shown, with("activation", cell));
  call.info.runs = runs;
  TensorId y = hidden;
  if (call.flag("return_sequences", false)) {
    Dims sizes = dims_of(state);
    sizes.insert(sizes.begin() + 1, 1);
    y = call.apply(Expand<>(Shape<>(sizes).with(1, steps)), call.reshape(hidden, sizes));
  }
  return call.flag("return_state", false) ? Tensors{y, hidden, cell} : Tensors{y};
}

// Each direction takes half of the initial states. A config without a backward layer means a copy of the forward one.
inline Tensors bidirectional(LayerCall& call) {
  const Tensors states = initial_states(call);
  const auto run = [&](const Json& layer, std::size_t half) {
    Json inputs = Json::array({tensor_value(call.input())});
    for (std::size_t i = 0; i < states.size() / 2; ++i)
      inputs.push_back(tensor_value(states[half * states.size() / 2 + i]));
    return call.call_inner(layer, Json::array({inputs}));
  };
  Tensors results = run(call.option("layer"), 0);
  const Tensors backward = run(call.option({"backward_layer", "layer"}), 1);
  const Tensors both{results.at(0), backward.at(0)};
  results.insert(results.end(), backward.begin() + 1, backward.end());
  const std::string mode = text_of(call.option("merge_mode"));
  if (mode.empty()) results.insert(results.begin() + 1, both[1]);
  if (mode == "concat") results[0] = call.apply(Concat{-1}, both);
  if (mode == "mul") results[0] = call.apply(Multiply{}, both);
  if (mode == "sum" || mode == "ave") results[0] = call.apply(Add{}, both);
  if (mode == "ave") results[0] = call.apply(Pointwise{Unary::divide_by, 2}, results[0]);
  return results;
}

inline Tensors time_distributed(LayerCall& call) {
  const Shape<> x = call.shape(call.input());
  Tensors results =
      call.call_inner(call.option("layer"), Json::array({tensor_value(call.apply(Flatten{0, 1}, call.input()))}));
  for (TensorId& y : results) {
    if (!call.builder->graph().tensor(y).known) continue;
    Dims sizes = dims_of(call.shape(y).with(0, x[1]));
    sizes.insert(sizes.begin(), x[0]);
    y = call.reshape(y, sizes);
  }
  return results;
}

// Attention that writes out its scores, [batch, heads, queries, keys]. It gives the result and the scores.
inline Tensors attend_with_scores(LayerCall& call, Tensors qkv, Dim heads, Dim groups) {
  for (TensorId& x : qkv) {
    const Dim own = &x == qkv.data() ? heads : groups;
    const Shape<> s = call.shape(x);
    x = call.apply(Permute(0, 2, 3, 1, 4),
                   call.reshape(x, {s[0], s[1], groups, floor_div(own, groups), floor_div(s[2], own)}));
  }
  const TensorId scaled = call.apply(Pointwise{Unary::scale, 1 / std::sqrt(call.shape(qkv[0])[-1])}, qkv[0]);
  const TensorId scores = call.apply(Softmax{}, call.apply(MatMul{.transpose_b = true}, {scaled, qkv[1]}));
  const TensorId mixed = call.apply(Permute(0, 3, 1, 2, 4), call.apply(MatMul{}, {scores, qkv[2]}));
  return {call.apply(Flatten{2}, mixed), call.apply(Flatten{1, 2}, scores)};
}

// Keras masks the scores after computing all of them, so every pair counts. Attention runs over all axes between the
// first attention axis and the last one; those before it are batch axes.
inline Tensors multi_head_attention(LayerCall& call) {
  const bool grouped = call.kind != "MultiHeadAttention";
  const Dim heads = call.size(grouped ? "num_query_heads" : "num_heads");
  const Dim groups = call.size("num_key_value_heads", heads);
  const Dim key_size = call.size(grouped ? "head_dim" : "key_dim");
  const Dim value_size = call.size("value_dim", key_size);
  const TensorId query = call.operand(call.argument(0, {"query"}));
  const TensorId value = call.operand(call.argument(1, {"value"}));
  const TensorId key = call.argument(2, {"key"}).is_null() ? value : call.operand(call.argument(2, {"key"}));
  const Dims axes = sizes_of(call.option("attention_axes"));
  const int first = axes.empty() ? 1 : LayerCall::position(axes[0], call.rank(query));
  if (first == 0 || (!axes.empty() && first + static_cast<int>(axes.size()) != call.rank(query) - 1))
    throw Unsupported{"attention over axes that are not the last before the features has no mapping"};
  const auto project = [&](TensorId x, Dim units) {
    const TensorId y = call.apply(Linear<>(units, {call.flag("use_bias", true)}), x);
    const Shape<> s = call.shape(y);
    return call.reshape(y, {s.elements(0, first), s.elements(first, s.rank() - 1), units});
  };
  const Tensors qkv{project(query, heads * key_size), project(key, groups * key_size),
                    project(value, groups * value_size)};
  Tensors results = call.flag("return_attention_scores", false)
                        ? attend_with_scores(call, qkv, heads, groups)
                        : Tensors{call.apply(Attention<>({.heads = heads, .kv_heads = groups}), qkv)};
  if (call.flag("use_gate", false))
    results[0] = call.combine(Binary::multiply, results[0], call.apply(Sigmoid{}, project(query, heads * value_size)));
  Dims features = sizes_of(call.option("output_shape"));
  Dims sizes = dims_of(call.shape(query));
  if (features.empty()) features = {sizes.back()};
  sizes.pop_back();
  sizes.insert(sizes.end(), features.begin(), features.end());
  results[0] = call.reshape(
      call.apply(Linear<>(Shape<>(features).elements(), {call.flag("use_bias", true)}), results[0]), sizes);
  return results;
}

// Luong's attention scores by a dot product, Bahdanau's by the sum of tanh(query + key).
inline Tensors simple_attention(LayerCall& call) {
  const Tensors inputs = call.inputs();
  const TensorId key = inputs.at(inputs.size() > 2 ? 2 : 1);
  const bool additive = call.kind == "AdditiveAttention";
  const bool scaled = call.flag("use_scale", additive);
  const Shape<> q = call.shape(inputs[0]);
  TensorId scores = no_id;
  if (additive || call.option("score_mode") == "concat") {
    const TensorId rows = call.reshape(inputs[0], {q[0], q[1], 1, q[2]});
    scores = call.combine(Binary::add, rows, call.reshape(key, {q[0], 1, call.shape(key)[1], q[2]}));
    if (scaled && !additive) scores = call.combine(Binary::multiply, scores, call.weight("scale", {}));
    scores = call.apply(Tanh{}, scores);
    if (scaled && additive) scores = call.combine(Binary::multiply, scores, call.weight("scale", {q[2]}));
    scores = call.apply(Reduce{Reduction::sum, {-1}}, scores);
    if (!additive) scores = call.combine(Binary::multiply, scores, call.weight("concat_score_weight", {}));
  } else {
    scores = call.apply(MatMul{.transpose_b = true}, {inputs[0], key});
    if (scaled) scores = call.combine(Binary::multiply, scores, call.weight("scale", {}));
  }
  scores = call.apply(Softmax{}, scores);
  const TensorId y = call.apply(MatMul{}, {scores, inputs[1]});
  return call.flag("return_attention_scores", false) ? Tensors{y, scores} : Tensors{y};
}

inline void add_sequence_layers(Mappings& layers) {
  layers["LSTM"] = layers["GRU"] = layers["SimpleRNN"] = layers["RNN"] = recurrent;
  layers["MultiHeadAttention"] = layers["GroupQueryAttention"] = layers["GroupedQueryAttention"] = multi_head_attention;
  layers["Attention"] = layers["AdditiveAttention"] = simple_attention;
  layers.insert({{"ConvLSTM1D", convolutional_lstm<1>},
                 {"ConvLSTM2D", convolutional_lstm<2>},
                 {"ConvLSTM3D", convolutional_lstm<3>},
                 {"Bidirectional", bidirectional},
                 {"TimeDistributed", time_distributed}});
}

}  // namespace flopwise::detail::keras
