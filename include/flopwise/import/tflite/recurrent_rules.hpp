// LSTM, RNN and SVDF. Each gate has matrices of its own and may lack some, so a cell is spelled out, and one step
// stands for all. Their states are variable tensors, which they update in place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "flopwise/import/lower/norm_steps.hpp"
#include "flopwise/import/tflite/layer_rules.hpp"

namespace flopwise::detail::tflite {

/// A state as a row of `width` for each sample. The kernels hold it to that many elements, whatever its shape.
inline Value state_rows(const Value& state, Length batch, Length width) {
  if (!require_equal(state.element_length(), batch * width))
    fail_import("its state (" + shape_text(state) + ") does not hold " + lengths_text({batch, width}) + " values");
  return viewed(state, {batch, width});
}

/// Gives the output of one step, from its input and from an auxiliary one that may be absent.
using CellStep = std::function<Value(const Value& x, const Value& auxiliary)>;

/// An input of two axes is a single step.
inline Value over_steps(const Value& x, const Value& auxiliary, bool time_major, const CellStep& cell) {
  if (stand_in(x).rank() == 2) return cell(x, auxiliary);
  const Dim time = time_major ? 0 : 1;
  Lowering& lowering = x.lowering();
  const Runs outer = lowering.runs();
  lowering.repeat(outer, x.length(time));
  Value y;
  try {
    const Value step = pick(x, time, 0);
    y = cell(step, auxiliary ? pick(auxiliary, time, 0) : Value{});
  } catch (const Error&) {
    lowering.repeat(outer, 1);
    throw;
  }
  lowering.repeat(outer, 1);
  return expand(unsqueeze(y, {time}), {x.length(0), x.length(1), y.length(1)});
}

/// Where the inputs of one direction of an LSTM are. Gates are in the order input, forget, cell and output.
struct LstmInputs {
  static constexpr std::size_t none = 64;
  std::size_t weights;  ///< 4 input and 4 recurrent matrices, 3 peepholes, 4 biases, and a projection with its bias.
  std::size_t states;   ///< The output's and the cell's.
  std::size_t norms = none, auxiliary = none;
};

inline Value lstm_step(const Call& c, const LstmInputs& at, const Value& x, const Value& auxiliary) {
  const Length batch = x.length(0), units = c[at.weights + 3].length(0);
  const Value last = state_rows(c[at.states], batch, c[at.weights + 7].length(-1));
  Value cell = state_rows(c[at.states + 1], batch, units);
  const auto gate = [&](std::size_t g) {
    const Value norm = c.optional(at.norms + g), bias = c.optional(at.weights + 11 + g);
    const Value& recurrent = c[at.weights + 4 + g];
    Value sum = dense(x, c[at.weights + g], norm ? Value{} : bias, cell.type());
    if (c.has(at.auxiliary + g)) sum = sum + dense(auxiliary, c[at.auxiliary + g], {}, cell.type());
    sum = sum + (recurrent.rank() == 1 ? last * recurrent : dense(last, recurrent, {}, cell.type()));
    if (const std::size_t peephole = at.weights + 8 + (g == 3 ? 2 : g); g != 2 && c.has(peephole))
      sum = sum + cell * c[peephole];
    if (norm) sum = layer_norm(sum, norm, bias, 1, 1e-8);
    return g == 2 ? c.activated(sum, 0) : unary(Unary::sigmoid, sum);
  };
  const auto clipped = [&](const Value& y, int field) {
    const double most = c.options.scalar<float>(field);
    return most > 0 ? unary(Unary::clip, y, -most, most) : y;
  };
  // Without matrices of its own, the input gate is coupled to the forget gate.
  const Value forget = gate(1), admit = c.has(at.weights) ? gate(0) : 1 - forget, kept = forget * cell;
  cell = clipped(kept + admit * gate(2), 1);
  const Value shown = gate(3);
  Value y = shown * c.activated(cell, 0);
  if (!c.has(at.weights + 15)) return y;
  return clipped(dense(y, c[at.weights + 15], c.optional(at.weights + 16), c.output_type()), 2);
}

/// The old kernel, with one matrix for all gates and with its states as inputs and outputs.
inline Values lower_basic_lstm(const Call& c) {
  const Value both = concat({c[0], c[1]}, -1), sums = dense(both, c[2], c[3], c.output_type(3));
  const Values gates = split(sums, -1, equal_parts(sums, -1, 4));
  const Value admit = unary(Unary::sigmoid, gates[0]), added = admit * unary(Unary::tanh, gates[1]);
  const Value cell = added + unary(Unary::sigmoid, gates[2]) * c[4], shown = unary(Unary::sigmoid, gates[3]);
  return {shown * unary(Unary::tanh, cell), cell, both, sums};
}

inline Values lower_lstm(const Call& c) {
  const bool one_step = c.op.name == "LSTM";
  if (one_step && c.options.scalar<std::uint8_t>(3) == 1) return lower_basic_lstm(c);
  const auto cell = [&](const Value& x, const Value&) { return lstm_step(c, {1, 18, 20}, x, {}); };
  return {over_steps(c.ranked(0, 2, 3), {}, one_step || c.options.flag(3), cell)};
}

/// From `first` on, the inputs are the two matrices, the bias and the state.
inline Value rnn_step(const Call& c, std::size_t first, const Value& x, const Value& auxiliary, const Value& matrix) {
  const ElementType type = c.output_type();
  Value sum = dense(x, c[first], c.optional(first + 2), type);
  if (matrix) sum = sum + dense(auxiliary, matrix, {}, type);
  sum = sum + dense(state_rows(c[first + 3], x.length(0), sum.length(1)), c[first + 1], {}, type);
  return c.activated(sum, c.op.name == "RNN" ? 0 : 1);
}

inline Values lower_rnn(const Call& c) {
  const auto cell = [&](const Value& x, const Value&) { return rnn_step(c, 1, x, {}, {}); };
  return {over_steps(c.ranked(0, 2, 3), {}, c.options.flag(0), cell)};
}

/// An auxiliary input without matrices of its own is the input of the backward direction.
inline Values lower_bidirectional(const Call& c) {
  const bool lstm = c.op.name.ends_with("LSTM"), time_major = lstm ? c.options.flag(4, true) : c.options.flag(0);
  const Value auxiliary = c.optional(lstm ? 39 : 9);
  const bool stacked = c.has(lstm ? 41 : 10);
  Values both;
  for (const std::size_t back : {0U, 1U}) {
    const auto cell = [&](const Value& x, const Value& more) {
      return lstm ? lstm_step(c, {1 + 17 * back, 35 + 2 * back, LstmInputs::none, 40 + 4 * back}, x, more)
                  : rnn_step(c, 1 + 4 * back, x, more, c.optional(10 + back));
    };
    const Value& x = back == 1 && auxiliary && !stacked ? auxiliary : c.ranked(0, 3, 3);
    both.push_back(over_steps(x, stacked ? auxiliary : Value{}, time_major, cell));
  }
  return c.options.flag(lstm ? 3 : 2) ? Values{concat(both, -1)} : both;
}

/// Each filter's newest response joins its memory, which the time weights then sum. A unit adds up `rank` filters.
inline Values lower_svdf(const Call& c) {
  const Length batch = c.ranked(0, 2, 2).length(0);
  const Dim filters = c.ranked(2, 2, 2).dim(0), memory = c[2].dim(1), rank = c.options.integer(0);
  if (rank < 1 || memory < 1 || filters % rank != 0) fail_import("its rank does not divide its filters");
  const Value state = viewed(state_rows(stand_in(c[4]), batch, product(filters, memory)), {batch, filters, memory});
  const Value newest = unsqueeze(dense(c[0], c[1], {}, state.type()), {2});
  const Value window = concat({narrow(state, 2, 1, memory - 1), newest}, 2);
  // Beside floats, integer time weights are dequantized.
  const AnyOp over_time = depthwise_op(Sliding::over({memory}), 1, false);
  const Value sums = c.lowering.apply_all(over_time, {window}, {c[2]}, {}, c.output_type())[0];
  const Value y = rank == 1 ? viewed(sums, {batch, filters})
                            : reduce(Reduction::sum, viewed(sums, {batch, filters / rank, rank}), {2}, false);
  return {c.activated(c.has(3) ? y + c[3] : y, 1)};
}

inline constexpr Rule recurrent_rules[] = {
    {"LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", lower_lstm},
    {"RNN UNIDIRECTIONAL_SEQUENCE_RNN", lower_rnn},
    {"BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN", lower_bidirectional},
    {"SVDF", lower_svdf},
};

}  // namespace flopwise::detail::tflite
