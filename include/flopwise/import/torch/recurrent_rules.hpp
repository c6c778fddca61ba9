// Recurrent layers and their cells, by any of their kernels.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "flopwise/import/torch/layout_rules.hpp"
#include "flopwise/import/torch/pointwise_rules.hpp"
#include "flopwise/ops/recurrent.hpp"

namespace flopwise::detail::aten {

/// What all layers of a stack have in common.
struct RecurrentKind {
  Cell cell = Cell::rnn;
  bool relu = false;
  bool batch_first = false;

  /// The libraries' kernels number the kinds; the other ops are named after them.
  static RecurrentKind of(const Call& call) {
    constexpr Cell by_mode[] = {Cell::rnn, Cell::rnn, Cell::lstm, Cell::gru};
    if (call.has("mode")) return {by_mode[normal_axis(call.integer("mode"), 4)], call.integer("mode") == 0};
    return {call.named("lstm") ? Cell::lstm : call.named("gru") ? Cell::gru : Cell::rnn, call.named("relu")};
  }

  [[nodiscard]] Recurrent<> layer(Dim rows, bool biased, const std::optional<Dim>& projection, bool backwards) const {
    RecurrentOptions<> options{.direction = backwards ? TimeDirection::reverse : TimeDirection::forward,
                               .biases = biased ? 2 : 0,
                               .batch_first = batch_first};
    if (projection) options.projection = *projection;
    if (relu) options.activation = Pointwise{Unary::relu};
    return {cell, exact_quotient(rows, cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1), options};
  }

  /// One direction of one layer. `inputs` are the sequence and any states. The `weights` are those of the input and of
  /// the state, then any two biases, then any projection.
  [[nodiscard]] Values run(const Values& inputs, std::span<const Value> weights, bool backwards) const {
    if (weights.size() < 2) fail_import("a layer has too few weights");
    const bool biased = weights.size() >= 4, projected = weights.size() % 2 == 1;
    Values own{weights[0], weights[1]};
    if (biased) own.push_back(concat({weights[2], weights[3]}, 0));
    if (projected) own.push_back(weights.back());
    const auto projection = projected ? std::optional(weights.back().dim(0)) : std::nullopt;
    return inputs[0].lowering().apply_all(layer(weights[0].dim(0), biased, projection, backwards), inputs, own);
  }
};

inline Values initial_states(const Call& call) {
  if (!call.is_tensor("hx|hx_")) return call.tensors("hx");
  Values states{call.tensor("hx|hx_")};
  if (call.has("cx|cx_")) states.push_back(call.tensor("cx|cx_"));
  return states;
}

/// A packed batch has a row for each step of each sample, so its work is that of one long sequence.
inline void lower_recurrent(Call& call) {
  RecurrentKind kind = RecurrentKind::of(call);
  Value x = call.tensor();
  const bool packed = x.rank() == 2;
  kind.batch_first = !packed && call.flag("batch_first");
  if (packed) x = unsqueeze(stand_in(x), {1});
  const Values weights = call.tensors("params|weight"), states = packed ? Values{} : initial_states(call);
  const Dim layers = call.integer("num_layers"), directions = call.flag("bidirectional") ? 2 : 1;
  const auto each = static_cast<std::size_t>(exact_quotient(std::ssize(weights), product(layers, directions)));
  std::vector<Values> last_states(states.size());
  for (Dim layer = 0, index = 0; layer < layers; ++layer) {
    if (layer > 0 && call.flag("train") && call.real("dropout") > 0)
      x = call.apply(TrainingDropout{call.real("dropout")}, {x});
    Values sides;
    for (Dim direction = 0; direction < directions; ++direction, ++index) {
      Values inputs{x};
      for (const Value& state : states) inputs.push_back(narrow(state, 0, index, 1));
      const auto own = std::span(weights).subspan(static_cast<std::size_t>(index) * each, each);
      const Values made = kind.run(inputs, own, direction == 1);
      sides.push_back(made[0]);
      for (std::size_t i = 0; i < states.size(); ++i) last_states[i].push_back(made.at(i + 1));
    }
    x = sides.size() == 1 ? sides[0] : concat(sides, -1);
  }
  call.result(x);
  for (std::size_t i = 0; i < last_states.size(); ++i)
    if (call.needs(i + 1))
      call.result(last_states[i].size() == 1 ? last_states[i][0] : concat(last_states[i], 0), i + 1);
}

/// The states of a single layer and direction, with an axis for that.
inline Values with_states(const Call& call, const Value& sequence) {
  Values inputs{sequence};
  for (const Value& state : initial_states(call)) inputs.push_back(state.rank() == 2 ? unsqueeze(state, {0}) : state);
  return inputs;
}

/// oneDNN's kernel is always given time first, and biases of zeros if the layer has none.
inline void lower_mkldnn_layer(Call& call) {
  Values weights{call.tensor(1), call.tensor(2)};
  if (call.flag("has_biases")) weights.insert(weights.end(), {call.tensor(3), call.tensor(4)});
  const Values made = RecurrentKind::of(call).run(with_states(call, call.tensor()), weights, call.flag("reverse"));
  for (std::size_t place = 0; place < made.size(); ++place) call.result(made[place], place);
}

inline void lower_cell(Call& call) {
  Values weights{call.tensor("w_ih"), call.tensor("w_hh")};
  if (call.has("b_ih")) weights.insert(weights.end(), {call.tensor("b_ih"), call.tensor("b_hh")});
  const Values made = RecurrentKind::of(call).run(with_states(call, unsqueeze(call.tensor(), {0})), weights, false);
  for (std::size_t place = 1; place < made.size(); ++place) call.result(made[place], place - 1);
}

/// One of the two products of a cell whose other work is a single kernel.
inline Value biased_gates(const Call& call, Key gates, Key bias) {
  return call.has(bias) ? call.tensor(gates) + call.tensor(bias) : call.tensor(gates);
}

inline void lower_lstm_gates(Call& call) {
  const Value from_input = biased_gates(call, "input_gates", "input_bias");
  const Value sums = from_input + biased_gates(call, "hidden_gates", "hidden_bias");
  Values gates = split(sums, -1, equal_parts(sums, -1, 4));
  for (std::size_t i = 0; i < gates.size(); ++i) gates[i] = unary(i == 2 ? Unary::tanh : Unary::sigmoid, gates[i]);
  const Value kept = gates[1] * call.tensor("cx"), cell = kept + gates[0] * gates[2];
  call.result(gates[3] * unary(Unary::tanh, cell));
  call.result(cell, 1);
}

inline void lower_gru_gates(Call& call) {
  const auto thirds = [](const Value& x) { return split(x, -1, equal_parts(x, -1, 3)); };
  const Values a = thirds(biased_gates(call, "input_gates", "input_bias"));
  const Values b = thirds(biased_gates(call, "hidden_gates", "hidden_bias"));
  const Value reset = unary(Unary::sigmoid, a[0] + b[0]), update = unary(Unary::sigmoid, a[1] + b[1]);
  const Value candidate = unary(Unary::tanh, a[2] + reset * b[2]);
  call.result(candidate + update * (call.tensor("hx") - candidate));
}

inline constexpr Rule recurrent_rules[] = {
    {"lstm gru rnn_tanh rnn_relu _cudnn_rnn miopen_rnn", lower_recurrent, Form::several_kernels},
    {"mkldnn_rnn_layer", lower_mkldnn_layer, Form::several_kernels},
    {"lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", lower_cell, Form::several_kernels},
    {"_thnn_fused_lstm_cell", lower_lstm_gates},
    {"_thnn_fused_gru_cell", lower_gru_gates},
};

}  // namespace flopwise::detail::aten
