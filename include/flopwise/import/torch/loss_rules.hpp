// Losses, and the gradients of those that are one kernel.
#pragma once

#include "flopwise/import/torch/reduction_rules.hpp"
#include "flopwise/ops/loss.hpp"

namespace flopwise::detail::aten {

inline LossReduction loss_reduction(const Call& call) {
  constexpr LossReduction kinds[] = {LossReduction::none, LossReduction::mean, LossReduction::sum};
  return kinds[normal_axis(call.integer("reduction", 1), 3)];
}

inline void give_loss(Call& call, const Value& given) {
  const Value terms = with_an_axis(call.has("weight") ? given * rearranged({call.tensor("weight")}, {}) : given);
  const LossReduction kind = loss_reduction(call);
  const Dims axes = kind == LossReduction::none ? Dims{} : first_axes(terms.rank());
  call.result(reduce(kind == LossReduction::mean ? Reduction::mean : Reduction::sum, terms, axes, false));
}

inline Dim class_axis(const Value& scores) { return scores.rank() > 1 ? 1 : 0; }

/// Targets that are ignored are counted like the others.
inline Value likelihoods(const Call& call, const Value& scores) {
  const Dim axis = class_axis(scores);
  return -gather_elements(stand_in(scores), unsqueeze(call.tensor("target"), {axis}), axis);
}
inline void lower_likelihood_loss(Call& call) { give_loss(call, likelihoods(call, call.tensor())); }

inline void lower_cross_entropy(Call& call) {
  const Value logits = stand_in(call.tensor()), target = call.tensor("target");
  const Dim axis = class_axis(logits);
  const double smoothing = call.real("label_smoothing");
  if (smoothing == 0 && !call.has("weight"))
    return call.result(call.apply(CrossEntropy{static_cast<int>(axis), loss_reduction(call)}, {logits, target}));
  const Value scores = log_softmax(logits, axis);
  const Value terms =
      is_float(target.type()) ? reduce(Reduction::sum, scores * target, {axis}, true) : likelihoods(call, scores);
  if (smoothing == 0) return give_loss(call, terms);
  const Value own = terms * (1 - smoothing);
  give_loss(call, own + reduce(Reduction::sum, scores, {axis}, true) * smoothing);
}

inline Value errors_of(const Call& call) { return combine(call, Binary::subtract, "self", "target"); }

inline void lower_squared_error(Call& call) { give_loss(call, squared(errors_of(call))); }
inline void lower_absolute_error(Call& call) { give_loss(call, unary(Unary::abs, errors_of(call))); }

inline void lower_smooth_error(Call& call) {
  const double knee = call.real("beta|delta", 1);
  const Value sizes = unary(Unary::abs, stand_in(errors_of(call))), small = sizes < knee, curve = squared(sizes) * 0.5;
  give_loss(call, where(small, curve, sizes + -knee / 2));
}

inline void lower_binary_cross_entropy(Call& call) {
  const Value chance = call.tensor(), target = call.tensor("target");
  const Value hits = target * unary(Unary::log, chance), misses = unary(Unary::log, 1 - chance);
  give_loss(call, -(hits + (1 - target) * misses));
}

inline void lower_binary_cross_entropy_of_logits(Call& call) {
  const Value logits = call.tensor(), target = call.tensor("target");
  Value soft = unary(Unary::softplus, -logits);
  if (call.has("pos_weight")) soft = soft * ((call.tensor("pos_weight") + -1) * target + 1);
  give_loss(call, (1 - target) * logits + soft);
}

inline void lower_divergence(Call& call) {
  const Value target = call.tensor("target");
  const bool logarithm = call.flag("log_target");
  const Value gaps = (logarithm ? target : unary(Unary::log, target)) - call.tensor();
  give_loss(call, gaps * (logarithm ? unary(Unary::exp, target) : target));
}

/// The gradient of each term of a loss.
inline Value term_gradients(const Call& call) {
  Value gradient = stand_in(call.tensor("grad_output"));
  if (loss_reduction(call) == LossReduction::mean) gradient = gradient / 1;
  return call.has("weight") ? gradient * rearranged({call.tensor("weight")}, {}) : gradient;
}

inline void lower_likelihood_gradient(Call& call) {
  call.result(rearranged({term_gradients(call), call.tensor("target")}, call.shape()));
}

inline void lower_error_gradient(Call& call) {
  const Value errors = errors_of(call), slopes = call.named("mse") ? errors : unary(Unary::clip, errors, -1, 1);
  call.result(slopes * term_gradients(call));
}

inline void lower_binary_cross_entropy_gradient(Call& call) {
  const Value chance = call.tensor("self"), errors = errors_of(call), slopes = errors / (chance * (1 - chance));
  call.result(slopes * term_gradients(call));
}

inline constexpr Rule loss_rules[] = {
    {"nll_loss nll_loss_nd nll_loss2d nll_loss_forward nll_loss2d_forward", lower_likelihood_loss},
    {"cross_entropy_loss", lower_cross_entropy},
    {"mse_loss", lower_squared_error},
    {"l1_loss", lower_absolute_error},
    {"smooth_l1_loss huber_loss", lower_smooth_error},
    {"binary_cross_entropy", lower_binary_cross_entropy},
    {"binary_cross_entropy_with_logits", lower_binary_cross_entropy_of_logits},
    {"kl_div", lower_divergence},
    {"nll_loss_backward nll_loss2d_backward", lower_likelihood_gradient},
    {"mse_loss_backward smooth_l1_loss_backward huber_loss_backward", lower_error_gradient},
    {"binary_cross_entropy_backward", lower_binary_cross_entropy_gradient},
};

}  // namespace flopwise::detail::aten
