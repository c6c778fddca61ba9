// Backward rules of the ops that move data. Gradients move the other way, and add where a value was used twice.
#pragma once

#include "flopwise/model/backward/elementwise.hpp"

namespace flopwise {

template <detail::OneOf<Identity, Dropout, Flatten, Reshape<>, Permute, Cast, Concat, Split<>, Slice<>, Triangle,
                        History, Parameter<>, Zeros<>, RandomFill>
              T>
void backward_rule(const T& /*op*/, detail::Step auto& /*step*/) {}

template <detail::OneOf<Squeeze, Unsqueeze, Stack, Roll<>, BlockShuffle, Buffer<>, Fold<1>, Fold<2>, Fold<3>> T>
void backward_rule(const T& /*op*/, detail::Step auto& /*step*/) {}

// The patches of the gradient are folded.
template <int Rank>
void backward_rule(const Unfold<Rank>& /*op*/, detail::Step auto& step) {
  step.work.adds = step.out[0].elements();
}

template <detail::OneOf<ArgMax, OneHot, NonZero> T>
void backward_rule(const T& /*op*/, detail::Step auto& step) {
  step.ignore(0);
}

template <detail::OneOf<Expand<>, Tile> T>
void backward_rule(const T& /*op*/, detail::Step auto& step) {
  detail::unbroadcast(step, 0);
}

void backward_rule(const Pad<>& op, detail::Step auto& step) {
  step.work.adds = detail::only_if(op.mode != PadMode::constant, step.out[0].elements());
}

void backward_rule(const TopK& /*op*/, detail::Step auto& step) { step.keep_output(1); }

void backward_rule(const Gather& /*op*/, detail::Step auto& step) {
  step.ignore(1);
  step.work.adds = detail::only_if(step.wants(0), step.out[0].elements());
  step.keep_input(1);
}

void backward_rule(const Embedding<>& /*op*/, detail::Step auto& step) {
  step.ignore(0);
  step.work.adds = detail::only_if(step.wants_weight("weight"), step.out[0].elements());
  step.keep_input(0);
}

void backward_rule(const Scatter& op, detail::Step auto& step) {
  step.ignore(1);
  step.keep_input(1);
  for (const std::size_t i : {0U, 2U}) {
    if (!op.combine || !step.wants(i)) continue;
    const detail::Derivative derivative = detail::derivative_of(*op.combine, i == 0);
    derivative.work.charge(step.work, Count(step.in[2].elements()));
    if (derivative.needs == detail::Needs::input) step.keep_input(2 - i);
  }
}

}  // namespace flopwise
