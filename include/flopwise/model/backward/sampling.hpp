// Backward rules of the ops that interpolate at positions that are data. The weights are worked out again from the
// positions, and the gradient g of each sample is added at its neighbours, times their weights.
#pragma once

#include "flopwise/model/backward/step.hpp"
#include "flopwise/ops/deform_conv.hpp"

namespace flopwise {
namespace detail {

// The gradient of a neighbour's weight sums g times that neighbour over the channels. That of a coordinate sums those
// over the neighbours, each times its weights along the other axes and the slope of its weight along this one. The
// linear slopes are 1 and -1; each of the four cubic ones takes two multiplies and an add.
void position_gradients(Step auto& step, const Stencil& stencil, Count values, Count coordinates) {
  const bool cubic = stencil.mode == Interpolation::cubic;
  stencil.blend(step.work, values);
  step.work.multiplies += coordinates * (stencil.neighbours() * (stencil.axes - (cubic ? 0 : 1)) + (cubic ? 8 : 0));
  step.work.adds += coordinates * (stencil.neighbours() + (cubic ? 4 : 0));
}

}  // namespace detail

// The nearest element does not change with a small move, so then the grid has no gradient.
void backward_rule(const GridSample& op, detail::Step auto& step) {
  const bool nearest = op.mode == Interpolation::nearest;
  if (nearest) step.ignore(1);
  if (!step.wants(0) && !step.wants(1)) return;
  const detail::Stencil stencil{op.mode, step.in[0].rank() - 2};
  const Count values = step.out[0].elements();
  op.locate(step.work, step.in[1].shape);
  step.keep_input(1);
  if (nearest)
    step.work.adds += values;
  else if (step.wants(0))
    stencil.blend(step.work, values);
  if (!step.wants(1)) return;
  detail::position_gradients(step, stencil, values, step.in[1].elements());
  step.work.multiplies += step.in[1].elements();  // back from positions to the grid's scale
  step.keep_input(0);
}

// As in torchvision, the boxes get no gradient. Spreading g over its samples takes what gathering them did.
void backward_rule(const RoIAlign& op, detail::Step auto& step) {
  step.ignore(1);
  step.ignore(2);
  if (!step.wants(0)) return;
  op.cost(step.work, std::span(std::as_const(step.in)), std::span(std::as_const(step.out)));
  for (std::size_t i = 1; i < step.in.size(); ++i) step.keep_input(i);
}

// One contraction gives the gradient of the taps, which leads to the input, the offsets and the mask. Another gives the
// weights'. The taps are not kept: the gradients of the weights and of the mask interpolate them again.
template <int Rank>
void backward_rule(const DeformConv<Rank>& op, detail::Step auto& step) {
  const detail::Stencil stencil{Interpolation::linear, Rank};
  const Count values = op.template sampled_values<Count>(step.in[0].shape, step.out[0].shape);
  const bool weight = step.wants_weight("weight");
  const bool unmasks = step.wants(0) || step.wants(1);
  const bool taps = unmasks || step.wants(2);
  auto& work = step.work;
  work.macs = step.forward_macs() * (int{taps} + int{weight});
  work.adds = detail::only_if(step.wants_weight("bias"), step.out[0].elements());
  if (!taps && !weight) return;
  op.locate(work, step.in[1].shape, step.out[0].shape);
  step.keep_input(1);
  stencil.blend(work, values * (int{weight || step.wants(2)} + int{step.wants(0)}));
  if (step.wants(1)) detail::position_gradients(step, stencil, values, step.in[1].elements());
  if (weight || step.wants(1) || step.wants(2)) step.keep_input(0);
  if (step.in.size() < 3) return;
  work.multiplies += values * (int{weight} + int{unmasks} + int{step.wants(2)});
  work.adds += detail::only_if(step.wants(2), values);
  if (weight || unmasks) step.keep_input(2);
}

}  // namespace flopwise
