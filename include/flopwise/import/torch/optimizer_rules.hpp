// The optimizers that are one kernel for all weights. The others are plain ops, or `_foreach_` forms of those.
#pragma once

#include "flopwise/import/torch/pointwise_rules.hpp"

namespace flopwise::detail::aten {

/// Such a kernel gives nothing but writes to its lists, so its results are found by their tensors.
inline void give_updated(Call& call, Key list, std::size_t item, const Value& value) {
  call.result_for(call.argument(list).items.at(item).tensor, value);
}

inline Value with_decay(const Call& call, const Value& gradient, const Value& weight) {
  const double decay = call.real("weight_decay");
  return decay == 0 ? gradient : gradient + weight * decay;
}

inline void lower_fused_sgd(Call& call) {
  const Values weights = call.tensors(0), gradients = call.tensors(1), velocities = call.tensors(2);
  const double momentum = call.real("momentum");
  for (std::size_t i = 0; i < weights.size(); ++i) {
    Value step = with_decay(call, gradients.at(i), stand_in(weights[i]));
    if (i < velocities.size()) {
      const Value damped = call.real("dampening") == 0 ? step : step * (1 - call.real("dampening"));
      const Value velocity = call.flag("is_first_step") ? step : velocities[i] * momentum + damped;
      give_updated(call, 2, i, velocity);
      step = call.flag("nesterov") ? step + velocity * momentum : velocity;
    }
    give_updated(call, 0, i, weights[i] - step * call.real("lr"));
  }
}

/// The corrections for the first steps are worked out once for a tensor, not for each element.
inline void lower_fused_adam(Call& call) {
  const Values weights = call.tensors(0), gradients = call.tensors(1), means = call.tensors(2);
  const Values squares = call.tensors(3), largest = call.tensors(4);
  const bool decoupled = call.named("adamw");
  for (std::size_t i = 0; i < weights.size(); ++i) {
    Value weight = stand_in(weights[i]);
    const Value gradient = decoupled ? gradients.at(i) : with_decay(call, gradients.at(i), weight);
    if (decoupled && call.real("weight_decay") != 0) weight = weight * 1;
    const Value mean = means.at(i) + (gradient - means.at(i)) * (1 - call.real("beta1"));
    const Value kept = squares.at(i) * call.real("beta2");
    Value square = kept + squared(gradient) * (1 - call.real("beta2"));
    give_updated(call, 2, i, mean);
    give_updated(call, 3, i, square);
    if (i < largest.size()) give_updated(call, 4, i, square = binary(Binary::maximum, square, largest[i]));
    give_updated(call, 0, i, weight - mean / (root(square) / 1 + call.real("eps")) * call.real("lr"));
  }
}

/// Mixed precision tests each gradient, and takes the scale of the loss out of it.
inline void lower_unscale(Call& call) {
  const Values gradients = call.tensors(0);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    unary(Unary::is_finite, stand_in(gradients[i]));
    give_updated(call, 0, i, gradients[i] * call.tensor("inv_scale"));
  }
}

inline void lower_scale_update(Call& call) { call.result(stand_in(call.tensor()) * 1); }

inline constexpr Rule optimizer_rules[] = {
    {"_fused_sgd", lower_fused_sgd},
    {"_fused_adam _fused_adamw", lower_fused_adam},
    {"_amp_foreach_non_finite_check_and_unscale", lower_unscale},
    {"_amp_update_scale", lower_scale_update},
};

}  // namespace flopwise::detail::aten
