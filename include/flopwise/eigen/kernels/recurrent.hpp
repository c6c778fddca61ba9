// Recurrent layers, step by step, and a stream's history.
#pragma once

#include <algorithm>
#include <optional>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/eigen/kernels/functions.hpp"
#include "flopwise/ops/recurrent.hpp"

namespace flopwise {
namespace detail {

// One direction of a layer, on one sequence of the batch. It updates the states that it is given.
template <class S>
class CellRun {
 public:
  CellRun(const Recurrent<>& op, KernelCall<S>& call, Dim direction, S* hidden, S* cell)
      : op_(&op),
        call_(&call),
        s_(op.sizes(call.input().shape())),
        direction_(direction),
        hidden_(hidden),
        cell_(cell),
        gates_(Shape{s_.gates * s_.hidden}),
        scratch_(Shape{s_.hidden}) {}

  void step(const S* x) {
    std::fill(gates_.begin(), gates_.end(), S(0));
    accumulate(gates_.data(), x, "weight_ih", 0, s_.gates);
    if (op_->cell == Cell::gru) {
      gru_step();
      return;
    }
    accumulate(gates_.data(), hidden_, "weight_hh", 0, s_.gates);
    if (op_->cell == Cell::lstm) {
      lstm_step();
      return;
    }
    for (Dim unit = 0; unit < s_.hidden; ++unit) hidden_[unit] = activated(op_->options.activation, gates_[unit]);
  }

 private:
  // Adds the product with some gates' rows of a weight, and the bias that goes with that weight.
  void accumulate(S* sums, const S* x, std::string_view name, Dim first_gate, Dim gates) const {
    const NdArray<S>& weight = call_->weight(name);
    const Dim first = first_gate * s_.hidden;
    const Dim rows = gates * s_.hidden;
    const Dim depth = weight.size(2);
    contract(MatrixView<S>{sums, 1, rows}, MatrixView<const S>{x, 1, depth},
             weight.matrix(weight.size(1), depth, direction_).block(first, 0, rows, depth).transposed());
    const int which = name == "weight_ih" ? 0 : 1;
    if (which >= op_->options.biases) return;
    const auto bias = call_->weight("bias").matrix(op_->options.biases, weight.size(1), direction_);
    for (Dim row = 0; row < rows; ++row) sums[row] += bias(which, first + row);
  }

  [[nodiscard]] S activated(const std::optional<Pointwise>& function, S x) const {
    const double bound = op_->options.clip;
    if (bound > 0) x = std::min(std::max(x, static_cast<S>(-bound)), static_cast<S>(bound));
    return function ? apply(*function, x) : x;
  }

  [[nodiscard]] S lstm_gate(Dim gate, Dim peephole, Dim unit) const {
    S x = gates_[gate * s_.hidden + unit];
    if (op_->options.peepholes)
      x += call_->weight("peephole").matrix(3, s_.hidden, direction_)(peephole, unit) * cell_[unit];
    return activated(op_->options.gate_activation, x);
  }

  void lstm_step() {
    const bool onnx = op_->options.gate_order == GateOrder::onnx;
    const std::optional<Pointwise>& activation = op_->options.activation;
    for (Dim unit = 0; unit < s_.hidden; ++unit) {
      const S input = lstm_gate(0, 0, unit);
      const S forget = lstm_gate(onnx ? 2 : 1, 2, unit);
      const S candidate = activated(activation, gates_[(onnx ? 3 : 2) * s_.hidden + unit]);
      cell_[unit] = forget * cell_[unit] + input * candidate;
      scratch_[unit] = lstm_gate(onnx ? 1 : 3, 1, unit) * (activation ? apply(*activation, cell_[unit]) : cell_[unit]);
    }
    if (!s_.projected) {
      std::copy(scratch_.begin(), scratch_.end(), hidden_);
      return;
    }
    std::fill_n(hidden_, s_.outputs, S(0));
    contract(MatrixView<S>{hidden_, 1, s_.outputs}, scratch_.matrix(1, s_.hidden),
             call_->weight("weight_hr").matrix(s_.outputs, s_.hidden, direction_).transposed());
  }

  void gru_step() {
    const Dim units = s_.hidden;
    accumulate(gates_.data(), hidden_, "weight_hh", 0, 2);
    for (Dim i = 0; i < 2 * units; ++i) gates_[i] = activated(op_->options.gate_activation, gates_[i]);
    const bool reset_first = op_->options.gate_order == GateOrder::pytorch;
    const S* reset = gates_.data() + (reset_first ? 0 : units);
    const S* update = gates_.data() + (reset_first ? units : 0);
    S* candidate = gates_.data() + 2 * units;
    if (op_->options.reset_after) {
      std::fill(scratch_.begin(), scratch_.end(), S(0));
      accumulate(scratch_.data(), hidden_, "weight_hh", 2, 1);
      for (Dim unit = 0; unit < units; ++unit) candidate[unit] += reset[unit] * scratch_[unit];
    } else {
      for (Dim unit = 0; unit < units; ++unit) scratch_[unit] = reset[unit] * hidden_[unit];
      accumulate(candidate, scratch_.data(), "weight_hh", 2, 1);
    }
    for (Dim unit = 0; unit < units; ++unit) {
      const S next = activated(op_->options.activation, candidate[unit]);
      hidden_[unit] = next + update[unit] * (hidden_[unit] - next);
    }
  }

  const Recurrent<>* op_;
  KernelCall<S>* call_;
  RecurrentSizes<Dim> s_;
  Dim direction_;
  S* hidden_;
  S* cell_;
  NdArray<S> gates_;
  NdArray<S> scratch_;
};

}  // namespace detail

template <class S>
void kernel(const Recurrent<>& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  const RecurrentSizes<Dim> s = op.sizes(x.shape());
  const Shape<> lanes = x.rank() > 2 ? Shape{s.directions, s.batch} : Shape{s.directions};
  NdArray<S> hidden = detail::first_state(call, 1, "hidden", detail::joined(lanes, Shape{s.outputs}));
  NdArray<S> cell = detail::first_state(call, 2, "cell", detail::joined(lanes, Shape{s.hidden}));
  NdArray<S>& y = call.output(x.shape().with(-1, s.directions * s.outputs));
  for (Dim lane = 0; lane < lanes.elements(); ++lane) {
    const Dim direction = lane / s.batch;
    const Dim item = lane % s.batch;
    const bool backwards = direction == 1 || op.options.direction == TimeDirection::reverse;
    S* state = hidden.data() + lane * s.outputs;
    detail::CellRun<S> run(op, call, direction, state, cell.data() + lane * s.hidden);
    for (Dim done = 0; done < s.steps; ++done) {
      const Dim step = backwards ? s.steps - 1 - done : done;
      const Dim row = op.options.batch_first ? item * s.steps + step : step * s.batch + item;
      run.step(x.data() + row * s.inputs);
      std::copy_n(state, s.outputs, y.data() + (row * s.directions + direction) * s.outputs);
    }
  }
  if (op.options.final_states) call.output(hidden);
  if (op.options.final_states && op.cell == Cell::lstm) call.output(cell);
}

template <class S>
void kernel(const History& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  NdArray<S>& history = call.weight("history");
  const Dim fresh = x.size(op.axis);
  NdArray<S>& y = call.output(x.shape().with(op.axis, op.frames + fresh));
  for (Dim line = 0; line < y.lines(op.axis); ++line) {
    Strip<S> all = y.line(op.axis, line);
    Strip<S> kept = history.line(op.axis, line);
    for (Dim i = 0; i < all.size(); ++i) all[i] = i < op.frames ? kept[i] : x.line(op.axis, line)[i - op.frames];
    for (Dim i = 0; i < op.frames; ++i) kept[i] = all[fresh + i];
  }
}

}  // namespace flopwise
