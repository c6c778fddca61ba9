// Backward rules of the scans and of the ops around them. The gradient G of the state runs back through every step,
// the first too. The states of all steps are kept, not computed again. Only a contraction's gradients are MACs.
#pragma once

#include "flopwise/model/backward/step.hpp"
#include "flopwise/ops/causal_conv.hpp"
#include "flopwise/ops/linear_attention.hpp"
#include "flopwise/ops/selective_scan.hpp"
#include "flopwise/ops/sequence_cache.hpp"

namespace flopwise {

void backward_rule(const SequenceCache<>& /*op*/, detail::Step auto& /*step*/) {}

void backward_rule(const CausalConv1D& op, detail::Step auto& step) {
  const int products = int{step.wants(0)} + int{step.wants_weight("weight")};
  step.work.macs = step.forward_macs() * products;
  step.skipped_macs = op.dropped_outputs(step.in[0].shape) * op.kernel * products;
  step.work.adds = detail::only_if(step.wants_weight("bias"), step.out[0].elements());
  if (step.wants_weight("weight")) step.keep_input(0);
}

// With u = step x and the decay d = exp(step A), S = d S' + u B. Each of these is a multiply and an add for each term:
//   over the state   u from G B;  B from G u;  d from G S'
//   over the decays  the step size from dz A and A from dz step, where dz is the gradient of d times d
//   over x           the step size from that of u times x; and both gradients of the skip
void backward_rule(const SelectiveScan<>& op, detail::Step auto& step) {
  using detail::only_if;
  const auto s = op.sizes(step.in[0].shape);
  const auto elements = s.template elements<Count>();
  const auto decays = s.template decays<Count>();
  const Count updates = elements * s.state;
  const bool x = step.wants(0), sizes = step.wants(1), b = step.wants(2), c = step.wants(3);
  const bool a = step.wants_weight("a_log"), skip = step.wants_weight("skip");
  const bool through_state = x || sizes || b || a || step.wants(4);
  const bool through_decay = sizes || a;
  step.work.macs = updates * (int{c} + int{through_state});
  step.work.adds = updates * (int{x || sizes} + int{b} + int{through_decay}) + decays * (int{sizes} + int{a}) +
                   elements * (int{sizes} + int{x && op.options.skip} + int{skip});
  step.work.multiplies = step.work.adds + only_if(through_state, updates) + only_if(through_decay, decays) +
                         only_if(x, elements) + only_if(a, Count(s.heads) * s.rates);
  step.keep(only_if(c || through_decay, updates) + only_if(through_state, decays) + only_if(b, elements));
  if (sizes || skip) step.keep_input(0);
  if (x || a) step.keep_input(1);
  if (x || sizes) step.keep_input(2);
  if (through_state) step.keep_input(3);
  if (through_decay && step.in.size() > 4) step.keep_input(4);
}

// With the decayed state D and the written value u, S = D + outer(k, u). The contractions q S and k D have the usual
// two gradients each. These are a multiply and an add for each term:
//   k from G u;  u from k G;  the decay from G D;  the rate from that of u times v - k D
void backward_rule(const LinearAttention<>& op, detail::Step auto& step) {
  using detail::only_if;
  const auto s = op.sizes(std::span(std::as_const(step.in)));
  const auto values = s.template values<Count>();
  const auto results = s.template results<Count>();
  const Count updates = values * s.key_size;
  const std::size_t initial = op.sequence_count();
  const bool gated = op.options.gated, delta = op.options.delta;
  const bool q = step.wants(0), k = step.wants(1), v = step.wants(2);
  const bool decay = gated && step.wants(3), rate = delta && step.wants(initial - 1);
  const bool through_state = k || v || decay || rate || step.wants(initial);
  const bool corrects = delta && through_state;
  step.work.macs = results * s.key_size * (int{q} + int{through_state}) + only_if(corrects, updates * (1 + int{k}));
  step.work.adds = updates * (int{k} + int{v || corrects} + int{decay}) + only_if(rate, values);
  step.work.multiplies = step.work.adds + only_if(op.scales(), results) + only_if(corrects, values) +
                         only_if(gated && through_state, updates);
  step.work.adds += only_if(op.options.every_state && through_state, updates);

  // Without a decay, D is the state of the step before.
  const bool needs_decayed = decay || (delta && k);
  step.keep(updates * (gated ? int{q} + int{needs_decayed} : int{q || needs_decayed}) +
            values * (int{delta && k} + int{rate}));
  if (gated && through_state) step.keep(step.in[3].elements());
  if (through_state) step.keep_input(0);
  if (v || corrects) step.keep_input(1);
  if (k && !delta) step.keep_input(2);
  if (corrects) step.keep_input(initial - 1);
  if (needs_decayed && !gated && step.in.size() > initial) step.keep_input(initial);
}

}  // namespace flopwise
