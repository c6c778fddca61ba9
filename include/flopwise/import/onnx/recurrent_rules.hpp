// RNN, GRU and LSTM, and linear attention, which is a recurrence too.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "flopwise/import/lower/quantize_steps.hpp"
#include "flopwise/import/onnx/control_rules.hpp"
#include "flopwise/import/onnx/math_rules.hpp"
#include "flopwise/ops/linear_attention.hpp"
#include "flopwise/ops/recurrent.hpp"

namespace flopwise::detail::onnx {

/// The functions that `activations` lists. Those with constants take them from the two other lists, in order.
inline std::vector<Pointwise> recurrent_activations(const OnnxNode& node) {
  std::vector<Pointwise> functions;
  const Attribute* names = node.find("activations");
  if (names == nullptr) return functions;
  std::size_t alphas = 0, betas = 0;
  const auto next = [&](const char* list, std::size_t& taken, double usual) {
    const Attribute* values = node.find(list);
    return usual != 0 && values != nullptr && taken < values->reals.size() ? values->reals[taken++] : usual;
  };
  const auto same_letters = [](char a, char b) { return (a | 0x20) == (b | 0x20); };
  for (const std::string_view name : names->strings) {
    const auto* row = std::ranges::find_if(
        unary_ops, [&](const UnaryOp& op) { return std::ranges::equal(op.op, name, same_letters); });
    if (row == std::end(unary_ops)) OnnxNode::give_up("the activation " + in_quotes(name) + " is not supported");
    functions.push_back(
        {row->function, next("activation_alpha", alphas, row->a), next("activation_beta", betas, row->b)});
  }
  return functions;
}

inline RecurrentOptions<Dim> recurrent_options(const OnnxNode& node, Cell cell) {
  RecurrentOptions<Dim> options{
      .direction = static_cast<TimeDirection>(choice(node, "direction", {"forward", "reverse", "bidirectional"})),
      .biases = node.has_input(3) ? 2 : 0,
      .batch_first = node.flag("layout"),
      .reset_after = node.flag("linear_before_reset"),
      .peepholes = node.has_input(7),
      .clip = node.real("clip", 0),
      .gate_order = GateOrder::onnx};
  if (node.flag("input_forget")) OnnxNode::give_up("input_forget is not supported");
  // Each direction lists its gates' function, then the candidate's, then that of an LSTM's cell.
  const std::vector<Pointwise> functions = recurrent_activations(node);
  const std::size_t each = cell == Cell::lstm ? 3 : cell == Cell::gru ? 2 : 1;
  const std::size_t used = std::min(functions.size(), options.direction == TimeDirection::both ? 2 * each : each);
  for (std::size_t i = 0; i < used; ++i) {
    std::optional<Pointwise>& slot = cell != Cell::rnn && i % each == 0 ? options.gate_activation : options.activation;
    const Pointwise& function = functions[i];
    if (i >= std::min<std::size_t>(each, 2) && slot &&
        (slot->function != function.function || slot->a != function.a || slot->b != function.b))
      OnnxNode::give_up("activations that differ between directions, or between candidate and cell, are not supported");
    slot = function;
  }
  return options;
}

/// `sequence_lens` is not read: every sequence counts at the full length.
inline void recur(OnnxNode& node, Cell cell, const Value& input_weights, const Value& hidden_weights) {
  const Value& x = node.input(0);
  const RecurrentOptions<Dim> options = recurrent_options(node, cell);
  const Dim hidden = hidden_weights.dim(2), directions = hidden_weights.dim(0);
  if (x.rank() != 3) fail_import("the input must have three axes");
  if (node.has_input(4)) {
    x.lowering().note("recurrent layers were counted at the full length, whatever their sequence_lens");
    x.lowering().site().stands_in = true;
  }
  const auto swapped = [&](const Value& state) { return options.batch_first ? permute(state, {1, 0, 2}) : state; };
  std::vector<Value> inputs{x}, weights{input_weights, hidden_weights, node.optional_input(3), node.optional_input(7)};
  if (node.has_input(5) || node.has_input(6))
    inputs.push_back(swapped(node.has_input(5) ? node.input(5) : expand(like(x, 0), node.input(6).lengths())));
  if (node.has_input(6)) inputs.push_back(swapped(node.input(6)));
  std::erase_if(weights, [](const Value& weight) { return !weight; });
  const std::vector<Value> results = node.apply_all(Recurrent<>(cell, hidden, options), inputs, weights);
  if (node.wants(0)) {
    const Value y = reshape(results[0], {x.length(0), x.length(1), directions, hidden});
    node.output(options.batch_first ? y
                : directions == 1   ? reshape(y, {x.length(0), 1, x.length(1), hidden})
                                    : permute(y, {0, 2, 1, 3}));
  }
  for (std::size_t i = 1; i < results.size(); ++i)
    if (node.wants(i)) node.output(i, swapped(results[i]));
}

template <Cell Kind>
void lower_recurrent(OnnxNode& node) {
  recur(node, Kind, node.input(1), node.input(2));
}

/// The weights are stored transposed, with a scale for each direction, or for each direction and column.
inline void lower_dynamic_quantize_lstm(OnnxNode& node) {
  const auto restored = [&](const Value& weights, std::size_t scale) {
    const bool by_column = node.input(scale).rank() == 2;
    const auto factor = [&](std::size_t at) { return by_column ? unsqueeze(node.input(at), {1}) : node.input(at); };
    const Value scales = factor(scale);
    const Dim block = by_column ? weights.dim(1) : 0;
    return permute(dequantize(weights, scales, factor(scale + 1), by_column ? 1 : 0, block, scales.type()), {0, 2, 1});
  };
  node.input(0).lowering().note("DynamicQuantizeLSTM was counted as an LSTM on its dequantized weights");
  const Value input_weights = restored(node.input(1), 8);
  recur(node, Cell::lstm, input_weights, restored(node.input(2), 10));
}

/// The inputs that are there say which rule updates the state.
inline void attend_linearly(OnnxNode& node, Dim query_heads, Dim key_heads, Dim value_heads) {
  const Dim key_size = floor_div(node.input(0).dim(2), query_heads);
  const double given = node.real("scale", 0);
  const LinearAttention<> op(query_heads,
                             {.gated = node.has_input(4),
                              .delta = node.has_input(5),
                              .key_heads = key_heads,
                              .value_heads = value_heads,
                              .scale = given != 0 ? given : 1 / std::sqrt(static_cast<double>(maximum(key_size, 1))),
                              .final_state = true,
                              .every_state = node.wants(2)});
  std::vector<Value> inputs{node.input(0), node.input(1), node.input(2)};
  for (const std::size_t index : {4U, 5U, 3U})
    if (node.has_input(index)) inputs.push_back(node.input(index));
  const std::vector<Value> results = node.apply_all(op, inputs);
  for (std::size_t i = 0; i < results.size(); ++i) node.output(i, results[i]);
}

inline void lower_linear_attention(OnnxNode& node) {
  const Dim query_heads = node.integer("q_num_heads"), key_heads = node.integer("kv_num_heads");
  const Dim value_heads = node.integer("v_num_heads", 0);
  if (value_heads != 0 && query_heads != key_heads)
    fail_import("with v_num_heads, q_num_heads must equal kv_num_heads");
  attend_linearly(node, query_heads, key_heads, value_heads != 0 ? value_heads : key_heads);
}

/// In onnxruntime's op `kv_num_heads` counts the value heads, and the keys' width tells how many heads they have.
inline void lower_fused_linear_attention(OnnxNode& node) {
  const Dim query_heads = node.integer("q_num_heads");
  const Dim key_size = floor_div(node.input(0).dim(2), query_heads);
  attend_linearly(node, query_heads, floor_div(node.input(1).dim(2), key_size), node.integer("kv_num_heads"));
}

inline constexpr Rule recurrent_rules[] = {
    {"RNN", lower_recurrent<Cell::rnn>},         {"GRU", lower_recurrent<Cell::gru>},
    {"LSTM", lower_recurrent<Cell::lstm>},       {"com.microsoft.DynamicQuantizeLSTM", lower_dynamic_quantize_lstm},
    {"LinearAttention", lower_linear_attention}, {"com.microsoft.LinearAttention", lower_fused_linear_attention},
};

}  // namespace flopwise::detail::onnx
