// Writes the ops that run through a sequence with a state. Those that runtimes lack become a `Scan`.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "flopwise/export/elementwise_ops.hpp"
#include "flopwise/ops/causal_conv.hpp"
#include "flopwise/ops/linear_attention.hpp"
#include "flopwise/ops/recurrent.hpp"
#include "flopwise/ops/selective_scan.hpp"

namespace flopwise::detail::onnx_export {

/// Puts the `frames` positions of the state "history" before the first input, and keeps the last of them all.
inline Name with_history(Call& call, int axis, Dim frames) {
  if (frames == 0) return call.real();
  const Dims kept = with_size(call.in().dims, axis, frames);
  Name all = call.file.concat({call.take_state("history", kept), call.real()}, axis);
  call.keep_state(0, call.file.slice(all, axis, call.in().dim(axis), call.in().dim(axis) + frames), kept);
  return all;
}

inline void write(const History& op, Call& call) { call.give(with_history(call, call.axis(op.axis), op.frames)); }

inline void write(const CausalConv1D& op, Call& call) {
  Builder& file = call.file;
  const Name x = op.options.streaming ? with_history(call, 1, op.kernel - 1) : call.real();
  const Name y = file.op("Conv", {file.transpose(x, {0, 2, 1}), call.weight("weight"), call.weight("bias")},
                         {{"group", call.in().dim(2)}, {"pads", Dims{op.options.streaming ? 0 : op.kernel - 1, 0}}});
  call.give(file.transpose(y, {0, 2, 1}));
}

class RecurrentWriter {
 public:
  RecurrentWriter(const Recurrent<>& op, Call& call)
      : op_(op),
        options_(op.options),
        call_(call),
        file_(call.file),
        s_(op.sizes(call.spec().shape)),
        batched_(call.in().rank() > 2),
        batch_(batched_ ? call.in().dim(options_.batch_first ? 0 : 1) : 1) {}

  void write() {
    const bool native = !s_.projected && options_.clip <= 0 && is_native(options_.activation) &&
                        (op_.cell == Cell::rnn || is_native(options_.gate_activation));
    const int given = batched_ && options_.batch_first ? 1 : 0, needed = native ? 0 : 1;  // the axis of the steps
    const Name x = file_.move_axis(batched_ ? call_.real() : file_.unsqueeze(call_.real(), {1}), 3, given, needed);
    Names first;
    for (std::size_t i = 0; i < op_.state_count(); ++i) first.push_back(first_state(i, !native));
    const Names results = native ? native_op(x, first) : scanned(x, first);
    const auto unbatched = [&](const Name& name) { return batched_ ? name : file_.squeeze(name, {1}); };
    call_.give(unbatched(file_.move_axis(results[0], 3, needed, given)));
    for (std::size_t i = 0; i < op_.state_count(); ++i) {
      if (options_.final_states) call_.give(unbatched(results[i + 1]));
      if (options_.streaming) call_.keep_state(i, file_.squeeze(results[i + 1], {0}), {batch_, state_size(i)});
    }
  }

 private:
  static bool is_native(const std::optional<Pointwise>& function) {
    return function && (function->function == Unary::tanh || function->function == Unary::sigmoid ||
                        function->function == Unary::relu);
  }
  static const char* native_name(const Pointwise& function) {
    return function.function == Unary::relu ? "Relu" : function.name();
  }

  [[nodiscard]] Dim state_size(std::size_t index) const { return index == 0 ? s_.outputs : s_.hidden; }

  // As directions x batch x size. ONNX's own ops start from zeros if they are given none.
  Name first_state(std::size_t index, bool needed) {
    if (options_.streaming)
      return file_.unsqueeze(call_.take_state(index == 0 ? "hidden" : "cell", {batch_, state_size(index)}), {0});
    if (index + 1 < call_.inputs.size())
      return batched_ ? call_.real(index + 1) : file_.unsqueeze(call_.real(index + 1), {1});
    return needed ? file_.filled({s_.directions, batch_, state_size(index)}, 0) : "";
  }

  // Where our weights have each gate, in ONNX's order.
  [[nodiscard]] Dims gate_places() const {
    if (op_.cell == Cell::lstm && options_.gate_order != GateOrder::onnx) return {0, 3, 1, 2};
    return op_.cell == Cell::gru && options_.gate_order == GateOrder::pytorch ? Dims{1, 0, 2} : counting(0, s_.gates);
  }

  Name in_onnx_order(const char* weight, Dim axis) {
    const Dims places = gate_places();
    if (std::ranges::is_sorted(places)) return call_.weight(weight);
    const Names gates = file_.split(call_.weight(weight), axis, Dims(places.size(), s_.hidden));
    Names ordered;
    for (const Dim place : places) ordered.push_back(gates[static_cast<std::size_t>(place)]);
    return file_.concat(ordered, axis);
  }

  // Both take and give sequences with three axes: this one with the steps first, and `scanned` with the batch.
  Names native_op(const Name& x, const Names& first) {
    Name bias;
    if (options_.biases > 0)
      bias = file_.reshape(file_.pad(in_onnx_order("bias", 2), 3, {1}, {0, 2 - options_.biases}),
                           {s_.directions, 2 * s_.hidden * s_.gates});
    Names operands{x, in_onnx_order("weight_ih", 1), in_onnx_order("weight_hh", 1), bias, ""};
    operands.insert(operands.end(), first.begin(), first.end());
    if (options_.peepholes) operands.push_back(file_.reshape(call_.weight("peephole"), {s_.directions, 3 * s_.hidden}));
    Names functions;
    for (int direction = 0; direction < s_.directions; ++direction) {
      if (op_.cell != Cell::rnn) functions.emplace_back(native_name(*options_.gate_activation));
      functions.insert(functions.end(), op_.state_count(), native_name(*options_.activation));
    }
    constexpr std::array directions{"forward", "reverse", "bidirectional"};
    Settings settings{{"hidden_size", s_.hidden},
                      {"direction", directions[static_cast<std::size_t>(options_.direction)]},
                      {"activations", functions}};
    if (op_.cell == Cell::gru) settings.emplace_back("linear_before_reset", options_.reset_after);
    Names results = file_.op_with_outputs(1 + op_.state_count(), op_.name(), operands, settings);
    results[0] = s_.directions == 1
                     ? file_.squeeze(results[0], {1})
                     : file_.reshape(file_.transpose(results[0], {0, 2, 1, 3}), {s_.steps, batch_, 2 * s_.hidden});
    return results;
  }

  Names scanned(const Name& x, const Names& first) {
    std::vector<Names> parts(1 + first.size());
    for (direction_ = 0; direction_ < s_.directions; ++direction_) {
      Names states;
      for (const Name& state : first) states.push_back(entry(state, direction_));
      const bool backwards = direction_ == 1 || options_.direction == TimeDirection::reverse;
      const Names results = file_.scan(states, {product(x, "weight_ih", 0, s_.gates)}, backwards, [&](const Names& in) {
        Names next =
            op_.cell == Cell::lstm ? lstm_step(in) : Names{op_.cell == Cell::gru ? gru_step(in) : rnn_step(in)};
        next.push_back(Name(next[0]));
        return next;
      });
      parts[0].push_back(results.back());
      for (std::size_t i = 0; i < first.size(); ++i) parts[i + 1].push_back(file_.unsqueeze(results[i], {0}));
    }
    Names results;
    for (const Names& part : parts) results.push_back(file_.concat(part, results.empty() ? 2 : 0));
    return results;
  }

  Name entry(const Name& list, Dim index) { return file_.op("Gather", {list, file_.integer(index)}); }
  Name own(const char* weight) { return entry(call_.weight(weight), direction_); }
  Name add(const Name& a, const Name& b) { return file_.op("Add", {a, b}); }
  Name multiply(const Name& a, const Name& b) { return file_.op("Mul", {a, b}); }

  // The product with some gates' rows of a weight, and the bias that goes with that weight.
  Name product(const Name& x, std::string_view weight, Dim first_gate, Dim gates) {
    const auto rows = [&](const Name& all) {
      return gates == s_.gates ? all : file_.slice(all, 0, first_gate * s_.hidden, (first_gate + gates) * s_.hidden);
    };
    const int which = weight == "weight_ih" ? 0 : 1;
    const Name y = file_.op("MatMul", {x, file_.transpose(rows(entry(call_.weight(weight), direction_)), {1, 0})});
    return which < options_.biases ? add(y, rows(entry(own("bias"), which))) : y;
  }

  Name activated(const std::optional<Pointwise>& function, Name x) {
    if (options_.clip > 0) x = apply_function(file_, Clip(-options_.clip, options_.clip), x);
    return function ? apply_function(file_, *function, x) : x;
  }

  // Each step takes the states, and then the input's share of the gates.
  Name rnn_step(const Names& in) {
    return activated(options_.activation, add(in[1], product(in[0], "weight_hh", 0, 1)));
  }

  Name gru_step(const Names& in) {
    const Names given = file_.split(in[1], 1, {2 * s_.hidden, s_.hidden});
    const Names gates =
        file_.split(activated(options_.gate_activation, add(given[0], product(in[0], "weight_hh", 0, 2))), 1,
                    {s_.hidden, s_.hidden});
    const auto update = static_cast<std::size_t>(gate_places()[0]);
    const Name& reset = gates[1 - update];
    const Name earlier = options_.reset_after ? multiply(reset, product(in[0], "weight_hh", 2, 1))
                                              : product(multiply(reset, in[0]), "weight_hh", 2, 1);
    const Name next = activated(options_.activation, add(given[1], earlier));
    return add(next, multiply(gates[update], file_.op("Sub", {in[0], next})));
  }

  Names lstm_step(const Names& in) {
    const Names sums = file_.split(add(in[2], product(in[0], "weight_hh", 0, 4)), 1, Dims(4, s_.hidden));
    const auto sum = [&](std::size_t gate) { return sums[static_cast<std::size_t>(gate_places()[gate])]; };
    const auto gate = [&](std::size_t index, const Name& cell) {
      if (!options_.peepholes) return activated(options_.gate_activation, sum(index));
      return activated(options_.gate_activation,
                       add(sum(index), multiply(entry(own("peephole"), static_cast<Dim>(index)), cell)));
    };
    const Name kept = multiply(gate(2, in[1]), in[1]), input = gate(0, in[1]);
    const Name cell = add(kept, multiply(input, activated(options_.activation, sum(3))));
    const Name shown = options_.activation ? apply_function(file_, *options_.activation, cell) : cell;
    const Name hidden = multiply(gate(1, cell), shown);
    return {s_.projected ? file_.op("MatMul", {hidden, file_.transpose(own("weight_hr"), {1, 0})}) : hidden, cell};
  }

  const Recurrent<>& op_;
  const RecurrentOptions<>& options_;
  Call& call_;
  Builder& file_;
  RecurrentSizes<Dim> s_;
  bool batched_;
  Dim batch_;
  int direction_ = 0;  // that `scanned` is at
};

inline void write(const Recurrent<>& op, Call& call) { RecurrentWriter(op, call).write(); }

/// A stream's own state, else the initial one among the inputs, else zeros.
inline Name scan_state(Call& call, bool streaming, std::size_t input, const Dims& dims) {
  if (streaming) return call.take_state("state", dims);
  return input < call.inputs.size() ? call.real(input) : call.file.filled(dims, 0);
}

inline void write(const SelectiveScan<>& op, Call& call) {
  Builder& file = call.file;
  const SelectiveScanSizes<Dim> s = op.sizes(call.spec().shape);
  const Dim batch = call.in().dim(0), groups = op.options.groups, heads = s.heads / groups, size = s.channels / s.heads;
  const Dims kept{batch, s.channels, s.state};
  // The state is batch x groups x heads of a group x channels of a head x its own size.
  const auto sequence = [&](std::size_t input, const Dims& dims) {
    return file.reshape(call.real(input), Dims{batch, s.steps, groups} + dims);
  };
  const Name x = sequence(0, {heads, size, 1});
  const Name rates =
      file.reshape(file.op("Neg", {file.op("Exp", {call.weight("a_log")})}), {groups, heads, 1, s.rates});
  const Name first =
      file.reshape(scan_state(call, op.options.streaming, 4, kept), {batch, groups, heads, size, s.state});
  const Names results = file.scan(
      {first}, {x, sequence(1, {heads, 1, 1}), sequence(2, {1, 1, s.state}), sequence(3, {s.state, 1})}, false,
      [&](const Names& in) {
        const Name decayed = file.op("Mul", {file.op("Exp", {file.op("Mul", {in[2], rates})}), in[0]});
        const Name state = file.op("Add", {decayed, file.op("Mul", {file.op("Mul", {in[2], in[1]}), in[3]})});
        return Names{state, file.op("MatMul", {file.reshape(state, {batch, groups, heads * size, s.state}), in[4]})};
      });
  Name y = file.reshape(results[1], call.out());
  if (op.options.skip)
    y = file.op("Add",
                {y, file.op("Mul", {call.real(), file.repeat_each(call.weight("skip"), 0, s.heads, s.channels)})});
  call.give(y);
  if (op.options.final_state) call.give(file.reshape(results[0], kept));
  if (op.options.streaming) call.keep_state(0, file.reshape(results[0], kept), kept);
}

inline void write(const LinearAttention<>& op, Call& call) {
  Builder& file = call.file;
  const LinearAttentionSizes<Dim> s = op.sizes<Dim>(call.graph.specs(call.node.inputs));
  const Dim batch = call.in().dim(0);
  const Dims kept{batch, s.value_heads, s.key_size, s.value_size};
  // Each entry of a sequence is batch x heads x a matrix.
  const auto by_head = [&](std::size_t input, Dim have, Dim want, Dim rows, Dim columns) {
    return file.repeat_each(file.reshape(call.real(input), {batch, s.steps, have, rows, columns}), 2, have, want);
  };
  Names sequences{file.reshape(by_head(0, s.query_heads, s.result_heads, 1, s.key_size),
                               {batch, s.steps, s.value_heads, s.result_heads / s.value_heads, s.key_size}),
                  by_head(1, s.key_heads, s.value_heads, 1, s.key_size),
                  by_head(2, s.value_heads, s.value_heads, 1, s.value_size)};
  if (op.options.gated)
    sequences.push_back(
        file.op("Exp", {by_head(3, s.value_heads, s.value_heads, call.in(3).dim(2) / s.value_heads, 1)}));
  if (const std::size_t last = op.sequence_count() - 1; op.options.delta)
    sequences.push_back(file.unsqueeze(call.real(last), {3, 4}));
  const Name first = scan_state(call, op.options.streaming, op.sequence_count(), kept);
  const Names results = file.scan({first}, sequences, false, [&](const Names& in) {
    Name state = op.options.gated ? file.op("Mul", {in[0], in[4]}) : in[0], value = in[3];
    if (op.options.delta)
      value = file.op("Mul", {in.back(), file.op("Sub", {value, file.op("MatMul", {in[2], state})})});
    state = file.op("Add", {state, file.op("Mul", {file.transpose(in[2], {0, 1, 3, 2}), value})});
    Names next{state, file.op("MatMul", {in[1], state})};
    if (op.options.every_state) next.push_back(state);
    return next;
  });
  const Name y = file.reshape(results[1], call.out());
  const double scale = op.options.scale.value_or(1 / std::sqrt(static_cast<double>(s.key_size)));
  call.give(op.scales() ? apply_function(file, Scale(scale), y) : y);
  if (op.options.final_state) call.give(results[0]);
  if (op.options.every_state) call.give(results[2]);
  if (op.options.streaming) call.keep_state(0, results[0], kept);
}

}  // namespace flopwise::detail::onnx_export
