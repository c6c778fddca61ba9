#pragma once
// A recurrent layer on the product kernel. The inputs' share of each gate is one product for all steps, to which each
// step adds the state's share.

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "flopwise/eigen/engine/job_context.hpp"

namespace flopwise::detail::cpu::engine {

class RecurrentJob {
 public:
  RecurrentJob(const JobContext& context, const Step& step)
      : kernels_(&context.kernels),
        layer_(context.plan.layer(step).options_as<RecurrentLayer>()),
        units_(layer_.sizes.batch * layer_.sizes.hidden),
        in_(context.in(step)),
        out_(context.out(step)),
        shares_(context.data(context.plan.views[step.out[1]])),
        scratch_(context.pool.take(4 * units_)) {
    const RecurrentSizes<Dim>& s = layer_.sizes;
    for (std::size_t i = 0; i < layer_.op.state_count(); ++i)
      states_[i] = {i + 1 < step.in.size() ? context.in(step, i + 1) : nullptr,
                    context.data(context.plan.views[step.out[i + 2]]), s.batch * (i == 0 ? s.outputs : s.hidden)};
    const auto weight = [&](std::string_view slot) { return context.sources.weight(step.layer, slot); };
    from_input_ = products(context, weight("weight_ih"), s.hidden, s.inputs);
    from_state_ = products(context, weight("weight_hh"), s.hidden, s.outputs);
    projections_ = products(context, weight("weight_hr"), s.outputs, s.hidden);
    const float* const biases = context.pool.keep(weight("bias"));  // [direction][bias][gate][unit]
    const int count = layer_.op.options.biases;
    for (Dim i = 0; i < std::ssize(from_input_); ++i) {
      const float* const first = biases + (i / s.gates * count * s.gates + i % s.gates) * s.hidden;
      if (count > 0) from_input_[static_cast<std::size_t>(i)].bias = first;
      if (count > 1) from_state_[static_cast<std::size_t>(i)].bias = first + s.gates * s.hidden;
    }
  }

  void operator()() const {
    const RecurrentSizes<Dim>& s = layer_.sizes;
    for (const State& state : states_) {
      if (state.initial != nullptr)
        std::copy_n(state.initial, s.directions * state.size, state.values);
      else
        std::fill_n(state.values, s.directions * state.size, 0.0F);
    }
    for (Dim direction = 0; direction < s.directions; ++direction) {
      for (Dim gate = 0; gate < s.gates; ++gate)
        multiply(from_input_, direction * s.gates + gate, s.steps * s.batch, in_, share({direction, 0}, gate));
      const bool backwards = direction == 1 || layer_.op.options.direction == TimeDirection::reverse;
      for (Dim done = 0; done < s.steps; ++done) advance({direction, backwards ? s.steps - 1 - done : done});
    }
  }

 private:
  struct State {
    const float* initial = nullptr;
    float* values = nullptr;
    Dim size = 0;  // of one direction
  };
  struct Moment {
    Dim direction = 0, step = 0;
  };

  /// One for each matrix of `columns` by `depth` among the weights.
  static std::vector<GemmCall> products(const JobContext& context, const std::vector<float>& weights, Dim columns,
                                        Dim depth) {
    const Tiling tiling = tile(context.kernels.unit, columns, depth, 1);
    std::vector<GemmCall> calls;
    for (Dim first = 0; first < std::ssize(weights); first += columns * depth) {
      float* const packed = context.pool.take(tiling.packed_size);
      context.kernels.pack({tiling, weights.data() + first, depth, 1, 0, packed});
      calls.push_back({.tiling = tiling, .in_stride = depth, .weights = packed, .out_stride = columns});
    }
    return calls;
  }

  void multiply(const std::vector<GemmCall>& calls, Dim which, Dim rows, const float* in, float* out,
                const float* residual = nullptr, const UnaryFunction& then = {}) const {
    GemmCall call = calls[static_cast<std::size_t>(which)];
    call.rows = rows;
    call.in = in;
    call.residual = residual;
    call.out = out;
    call.then = then;
    kernels_->gemm(call);
  }

  [[nodiscard]] float* state(Moment now, std::size_t which) const {
    return states_[which].values + now.direction * states_[which].size;
  }
  [[nodiscard]] float* share(Moment now, Dim gate) const {
    return shares_ + (gate * layer_.sizes.steps + now.step) * units_;
  }

  /// The value of a gate or the candidate, in its own part of the scratch memory.
  float* gate(Moment now, Dim which, const float* from, const UnaryFunction& then) const {
    float* const out = scratch_ + which * units_;
    multiply(from_state_, now.direction * layer_.sizes.gates + which, layer_.sizes.batch, from, out, share(now, which),
             then);
    return out;
  }

  void combine(Arithmetic how, const float* a, const float* b, float* out) const {
    kernels_->combine(how, 1, units_, {a}, {b}, out);
  }
  void multiply_add(const float* a, const float* b, const float* c, float* out) const {
    kernels_->ternary({Ternary::multiply_add, 1, units_, {a}, {b}, {c}, out});
  }

  void advance(Moment now) const {
    const RecurrentSizes<Dim>& s = layer_.sizes;
    float* const hidden = state(now, 0);
    switch (layer_.op.cell) {
      case Cell::rnn: std::copy_n(gate(now, 0, hidden, layer_.activation), units_, hidden); break;
      case Cell::lstm: lstm(now, hidden); break;
      case Cell::gru: gru(now, hidden); break;
    }
    const Dim row = s.directions * s.outputs;
    kernels_->copy(s.batch, s.outputs, {hidden, s.outputs}, out_ + now.step * s.batch * row + now.direction * s.outputs,
                   row);
  }

  void lstm(Moment now, float* hidden) const {
    const bool onnx = layer_.op.options.gate_order == GateOrder::onnx;
    float* const cell = state(now, 1);
    const float* const input = gate(now, 0, hidden, layer_.gate_activation);
    const float* const forget = gate(now, onnx ? 2 : 1, hidden, layer_.gate_activation);
    float* const candidate = gate(now, onnx ? 3 : 2, hidden, layer_.activation);
    float* const output = gate(now, onnx ? 1 : 3, hidden, layer_.gate_activation);
    combine(Arithmetic::multiply, forget, cell, cell);
    multiply_add(input, candidate, cell, cell);
    kernels_->map(layer_.activation, cell, candidate, units_);
    combine(Arithmetic::multiply, output, candidate, layer_.sizes.projected ? output : hidden);
    if (layer_.sizes.projected) multiply(projections_, now.direction, layer_.sizes.batch, output, hidden);
  }

  void gru(Moment now, float* hidden) const {
    const bool reset_first = layer_.op.options.gate_order == GateOrder::pytorch;
    float* const reset = gate(now, reset_first ? 0 : 1, hidden, layer_.gate_activation);
    const float* const update = gate(now, reset_first ? 1 : 0, hidden, layer_.gate_activation);
    float* const candidate = scratch_ + 2 * units_;
    if (layer_.op.options.reset_after) {
      multiply(from_state_, now.direction * 3 + 2, layer_.sizes.batch, hidden, candidate);
      multiply_add(reset, candidate, share(now, 2), candidate);
      kernels_->map(layer_.activation, candidate, candidate, units_);
    } else {
      combine(Arithmetic::multiply, reset, hidden, reset);
      gate(now, 2, reset, layer_.activation);
    }
    combine(Arithmetic::subtract, hidden, candidate, hidden);
    multiply_add(update, hidden, candidate, hidden);
  }

  const FastKernels* kernels_;
  RecurrentLayer layer_;
  Dim units_;  // of the whole batch
  const float* in_;
  float *out_, *shares_, *scratch_;
  std::array<State, 2> states_{};
  std::vector<GemmCall> from_input_, from_state_, projections_;  // [direction][gate]
};

}  // namespace flopwise::detail::cpu::engine
