// Backward rules of the ops with MACs. The gradient of either operand of a contraction is a contraction of the same
// size, of the output's gradient with the other operand, which must be kept. A bias's gradient sums the output's.
#pragma once

#include "flopwise/model/backward/elementwise.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise {

template <class T>
requires detail::OneOf<T, Linear<>> || requires {
  T::transposed;
  typename T::ConvRules;
}
void backward_rule(const T& /*op*/, detail::Step auto& step) {
  step.work.macs = step.forward_macs() * (int{step.wants(0)} + int{step.wants_weight("weight")});
  step.work.adds = detail::only_if(step.wants_weight("bias"), step.out[0].elements());
  if (step.wants_weight("weight")) step.keep_input(0);
}

// The sum over the axes along which an operand is broadcast is part of its contraction.
void backward_rule(const MatMul& /*op*/, detail::Step auto& step) {
  for (std::size_t i = 0; i < 2; ++i) {
    if (!step.wants(i)) continue;
    step.work.macs += step.forward_macs();
    step.keep_input(1 - i);
  }
}

// Each pairwise step has the gradients of its two sides. One that sums nothing multiplies, and then sums over the
// labels that the side lacks.
void backward_rule(const Einsum& op, detail::Step auto& step) {
  const auto plan = op.plan(std::span(std::as_const(step.in)));
  bool left_wanted = step.wants(0);
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const auto& pair = plan.steps[i];
    const auto all = pair.left | pair.right;
    const auto size = plan.template elements<Count>(all);
    const auto charge = [&](auto side) {
      (pair.contracted() != 0 ? step.work.macs : step.work.multiplies) += size;
      if (pair.contracted() == 0 && side != all) step.work.adds += size;
    };
    if (left_wanted) {
      charge(pair.left);
      step.keep_input(i + 1);
    }
    if (!step.wants(i + 1)) continue;
    charge(pair.right);
    if (i == 0)
      step.keep_input(0);
    else
      step.keep(plan.template elements<Count>(pair.left));
    left_wanted = true;
  }
}

// The probabilities P are kept, not computed again. dV = P' dO needs nothing else; dP = dO V' goes back through the
// softmax and the scale, and gives dQ with K and dK with Q. A sink needs only the mean of dP under P, times its
// own probability.
void backward_rule(const Attention<>& op, detail::Step auto& step) {
  const auto s = op.sizes(std::span(std::as_const(step.in)));
  const auto pairs = op.template visible_pairs<Count>(s);
  const bool scores = step.wants(0) || step.wants(1) || step.wants(3);
  const bool sinks = step.wants_weight("sinks");
  const Count each = Count(s.value_size) * (int{step.wants(2)} + int{scores || sinks}) +
                     Count(s.key_size) * (int{step.wants(0)} + int{step.wants(1)});
  step.work.macs = pairs * each;
  step.skipped_macs = (op.template unmasked_pairs<Count>(s) - pairs) * each;
  const Count rows = detail::only_if(sinks, s.template rows<Count>());
  step.keep(pairs + rows);
  if (!scores && !sinks) return;
  step.work.multiplies = step.work.adds = pairs + rows;
  step.keep_input(2);
  if (!scores) return;
  const bool capped = op.options.softcap > 0;
  step.work.multiplies += pairs * (capped ? 4 : 2);
  step.work.adds += pairs * (1 + int{capped} + int{step.wants(3)});
  step.keep(detail::only_if(capped, pairs));
  if (step.wants(0)) step.keep_input(1);
  if (step.wants(1)) step.keep_input(0);
}

// The gradient always runs back through time, but into the initial state only if that is wanted. It keeps the gates
// and the states of every step. For each unit, the cell's own products and sums have these gradients:
//   LSTM  6 multiplies, 2 adds;  GRU  4 multiplies, 3 adds;  RNN  the add of the gradient from the next step
void backward_rule(const Recurrent<>& op, detail::Step auto& step) {
  const auto s = op.sizes(step.in[0].shape);
  const Count units = s.template cells<Count>() * s.hidden;
  const bool lstm = op.cell == Cell::lstm;
  auto& work = step.work;
  work.macs = s.template input_macs<Count>() * (int{step.wants(0)} + int{step.wants_weight("weight_ih")}) +
              s.template hidden_macs<Count>() * (1 + int{step.wants_weight("weight_hh")}) -
              detail::only_if(!step.wants(1), s.template first_hidden_macs<Count>()) +
              s.template projection_macs<Count>() * (1 + int{step.wants_weight("weight_hr")});
  const int peepholes = op.options.peepholes ? (step.wants_weight("peephole") ? 6 : 3) : 0;
  const bool gru = op.cell == Cell::gru;
  work.multiplies = units * ((lstm ? 6 : gru ? 4 : 0) + peepholes);
  work.adds = units * ((lstm  ? 2
                        : gru ? 3
                              : 1) +
                       peepholes + (step.wants_weight("bias") ? s.gates * op.options.biases : 0));
  if (op.options.clip > 0) work.compares = units * (2 * s.gates);
  if (op.options.activation)
    detail::derivative_of(op.options.activation->function).work.charge(work, units * (lstm ? 2 : 1));
  if (op.options.gate_activation)
    detail::derivative_of(op.options.gate_activation->function).work.charge(work, units * (s.gates - 1));
  step.keep(units * (s.gates + (lstm ? 2 : gru ? 1 : 0)));
  step.keep_output();
  if (step.wants_weight("weight_ih")) step.keep_input(0);
}

// As an MLP's, for each visit. The scores' gradient is a dot product with each expert's result, then the softmax's.
void backward_rule(const Experts<>& op, detail::Step auto& step) {
  const auto& x = step.in[0].shape;
  const auto visits = op.template visits<Count>(x);
  const Count units = visits * Dim(op.hidden);
  const Count results = visits * x[-1];
  const bool inner = step.wants(0) || step.wants_weight("up") || step.wants_weight("gate") ||
                     step.wants_weight("up_bias") || step.wants_weight("gate_bias");
  const int products = int{inner} + (step.wants(0) ? (op.options.gated ? 2 : 1) : 0) + int{step.wants_weight("up")} +
                       int{step.wants_weight("gate")} + int{step.wants_weight("down")};
  step.work.macs = units * x[-1] * products;
  step.work.multiplies = results + detail::only_if(inner && op.options.gated, units * 2);
  if (inner) detail::derivative_of(op.options.activation.function).work.charge(step.work, units);
  if (inner && op.options.squared) step.work.multiplies += units * 2;
  if (op.options.bias)
    step.work.adds += units * (int{step.wants_weight("up_bias")} + int{step.wants_weight("gate_bias")}) +
                      detail::only_if(step.wants_weight("down_bias"), results);
  if (step.wants(1)) {
    step.work.multiplies += results + visits * 2;
    step.work.adds += results + visits * 2;
  }
  step.keep(units * ((op.options.gated ? 3 : 2) + int{op.options.squared}) + visits +
            detail::only_if(step.wants(1), results));
  if (step.wants_weight("up") || step.wants_weight("gate")) step.keep_input(0);
}

}  // namespace flopwise
