// Recurrent layers, and the wrappers that run a layer over time.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/keras/spatial_layers.hpp"

namespace flopwise::detail::keras {

// Keras 2 passes them after the sequence.
inline Values initial_states(const LayerCall& call) {
  Values states = call.inputs();
  states.erase(states.begin());
  return states.empty() ? call.tensors.in(call.argument(1)) : states;
}

inline constexpr Keys cell_keys{"units activation recurrent_activation use_bias reset_after dropout recurrent_dropout",
                                "unit_forget_bias implementation", "units activation use_bias"};

// One cell of a recurrent layer, with the types and the role of its weights.
struct RecurrentCell {
  Recurrent<> op;
  ElementTypes types;
  bool frozen;
};

// `kind` is the name of the layer that has such a cell.
inline Recurrent<> recurrent_op(const LayerCall& call, const std::string& kind, const Settings& cell) {
  const Cell type = kind == "LSTM" ? Cell::lstm : kind == "GRU" ? Cell::gru : Cell::rnn;
  const bool reset_after = type == Cell::gru && cell.flag("reset_after", false);
  const int biases = reset_after ? 2 : 1;
  for (const char* key : {"dropout", "recurrent_dropout"})
    if (cell.flag(key, false) && call.training)
      call.leave_out(unknown_key(key, cell.option(key)) + " with training=True");
  return {type,
          cell.size("units"),
          {.direction = call.flag("go_backwards", false) ? TimeDirection::reverse : TimeDirection::forward,
           .biases = cell.flag("use_bias", true) ? biases : 0,
           .batch_first = !call.flag("time_major", false),
           .reset_after = reset_after,
           .activation = pointwise_activation(call, cell.option("activation")),
           .gate_activation = pointwise_activation(call, cell.option("recurrent_activation")),
           .gate_order = GateOrder::keras}};
}

// Adds a cell, or those of a stack.
inline void add_cells(std::vector<RecurrentCell>& cells, const LayerCall& call, const Json& cell, bool frozen) {
  const std::string kind = class_of(cell);
  if (!has_word("LSTMCell GRUCell SimpleRNNCell StackedRNNCells", kind))
    throw Uncountable("its cell " + in_quotes(kind) + " is a custom one" + advice);
  const Keys keys = kind == "StackedRNNCells" ? Keys{"cells", {}, "cells"} : cell_keys;
  require_builtin(cell, keys, call.origin);
  const Json& config = cell.at("config");
  const Settings settings(keys, config, no_json(), no_json());
  frozen = is_frozen(config, frozen, call.origin);
  if (kind == "StackedRNNCells") {
    for (const Json& each : settings.option("cells")) add_cells(cells, call, each, frozen);
    return;
  }
  const ElementTypes types =
      config.contains("dtype") ? policy_from(config.at("dtype"), call.path).types : call.policy().types;
  cells.push_back({recurrent_op(call, kind.substr(0, kind.find("Cell")), settings), types, frozen});
  if (const auto reason = settings.passed_over()) throw Uncountable(*reason);
}

// LSTM, GRU, SimpleRNN, and RNN with one cell or a stack. Keras's states have no axis for the direction.
inline Values recurrent(LayerCall& call) {
  Site& site = call.lowering.site();
  std::vector<RecurrentCell> cells;
  if (call.kind == "RNN")
    add_cells(cells, call, call.option("cell"), site.frozen);
  else
    cells.push_back({recurrent_op(call, call.kind, call), site.types, site.frozen});
  const Values initial = initial_states(call);
  Values results{call.float_input()};
  Value last = results[0];
  for (auto& [op, types, frozen] : cells) {
    site.types = types;
    site.frozen = frozen || call.origin.all_frozen;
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
  const Length batch = x.length(0), steps = x.length(1);
  const Dim filters = call.size("filters");
  const Sliding on_input = kernel_window(call);
  const AnyOp input_gates = convolution_op(on_input, 4 * filters, 1, call.flag("use_bias", true));
  const Value all_gates = call.apply(input_gates, call.apply(Flatten{0, 1}, x));
  const int channels = axis_of(all_gates, call.layout() == Layout::channels_first ? 1 : -1);
  Lengths state = all_gates.lengths();
  state.front() = batch;
  state[static_cast<std::size_t>(channels)] = filters;
  Values states = initial_states(call);
  call.leave_out_dropout({"dropout", "recurrent_dropout"});
  const bool stateful = call.flag("stateful", false);
  while (states.size() < 2)
    states.push_back(
        stateful ? call.lowering.stored(call.lowering.site().name + ".state", state.fixed(), x.type(), Role::state)
                 : call.lowering.apply_sized(Zeros<>(sample_shape(state)), {}, [&] { return state; })[0]);
  const auto with = [&](const char* key, const Value& y) {
    const auto found = pointwise_activation(call, call.option(key));
    return found ? call.apply(*found, y) : y;
  };
  Sliding on_state = Sliding::over(on_input.kernel, call.layout());
  on_state.rule = same;

  const Runs outer = call.lowering.runs();
  call.lowering.repeat(outer, steps);
  const Value step = narrow(all_gates, 0, 0, steps > 0 ? batch : 0);
  const Value sums = step + call.apply(convolution_op(on_state, 4 * filters, 1, false), states[0]);
  const Values gates = split(sums, channels, equal_parts(sums, channels, 4));
  const Value kept = with("recurrent_activation", gates[1]) * states[1];
  const Value opened = with("recurrent_activation", gates[0]);
  const Value cell = kept + opened * with("activation", gates[2]);
  const Value shown = with("recurrent_activation", gates[3]);
  const Value hidden = shown * with("activation", cell);
  call.lowering.repeat(outer, 1);

  Value y = hidden;
  if (call.flag("return_sequences", false))
    y = expand(unsqueeze(hidden, {1}), chained({{batch, steps}, hidden.lengths().part(1)}));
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
  const Values backward = run(call.any_of({"backward_layer", "layer"}), 1);
  if (call.option("backward_layer").is_null()) call.lowering.site().stands_in = true;  // the copy ran forward
  const Values both{results.at(0), backward.at(0)};
  results.insert(results.end(), backward.begin() + 1, backward.end());
  const std::string mode = text_of(call.option("merge_mode"));
  if (!mode.empty() && !has_word("concat mul sum ave", mode)) throw Uncountable(unknown_key("merge_mode", Json(mode)));
  if (mode.empty()) results.insert(results.begin() + 1, both[1]);
  if (mode == "concat") results[0] = concat(both, -1);
  if (mode == "mul") results[0] = both[0] * both[1];
  if (mode == "sum" || mode == "ave") results[0] = both[0] + both[1];
  if (mode == "ave") results[0] = call.apply(Pointwise{Unary::divide_by, 2}, results[0]);
  return results;
}

inline Values time_distributed(LayerCall& call) {
  Values inputs = call.inputs();
  const Lengths lines{inputs[0].length(0), inputs[0].length(1)};
  for (Value& x : inputs) x = call.apply(Flatten{0, 1}, x);
  Values results = call.call_inner(call.option("layer"), inputs);
  for (Value& y : results)
    if (y.known()) y = viewed(y, chained({lines, y.lengths().part(1)}));
  return results;
}

inline void add_sequence_layers(Rules& layers) {
  constexpr auto order = "sequences initial_state mask training";
  constexpr auto harmless =
      "unroll zero_output_for_mask unit_forget_bias implementation use_cudnn input_dim input_length constants= "
      "num_constants=0";
  layers["LSTM"] = layers["GRU"] = layers["SimpleRNN"] = {
      recurrent,
      {"return_sequences return_state go_backwards stateful time_major units activation recurrent_activation use_bias "
       "reset_after dropout recurrent_dropout",
       harmless, "units activation use_bias return_sequences", order}};
  layers["RNN"] = {recurrent,
                   {"return_sequences return_state go_backwards stateful time_major cell", harmless,
                    "cell return_sequences", order}};
  layers["ConvLSTM1D"] = layers["ConvLSTM2D"] =
      layers["ConvLSTM3D"] = {convolutional_lstm,
                              {"return_sequences return_state stateful filters kernel_size strides padding data_format "
                               "dilation_rate activation "
                               "recurrent_activation use_bias dropout recurrent_dropout",
                               "go_backwards unroll zero_output_for_mask unit_forget_bias time_major=0",
                               "filters kernel_size return_sequences", order}};
  layers["Bidirectional"] = {
      bidirectional, {"layer backward_layer merge_mode", "constants= num_constants=0", "layer merge_mode", order}};
  layers["TimeDistributed"] = {time_distributed, {"layer", {}, "layer"}};
}

}  // namespace flopwise::detail::keras
