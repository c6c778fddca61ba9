// Updates of a variable, with the arithmetic of TensorFlow's kernels. Input 0 is always the variable.
#pragma once

#include "flopwise/import/tensorflow/call.hpp"

namespace flopwise::detail::tf {

/// An update gives the variable itself, so that what reads it afterwards still reads a weight.
template <Value (*NewValue)(const Call&)>
Values update(const Call& c) {
  NewValue(c);
  return {c[0]};
}

inline Value added(const Call& c) { return c[0] + c[1]; }
inline Value subtracted(const Call& c) { return c[0] - c[1]; }
inline Value gradient_descent(const Call& c) { return c[0] - c[2] * c[1]; }

/// A running average, moved towards a new sample.
inline Value moved(const Value& average, const Value& sample, const Value& decay) {
  const Value gap = sample - average;
  return gap * (1 - decay) + average;
}

/// With `use_nesterov`, the step looks ahead by one more application of the momentum.
inline Value momentum(const Call& c) {
  const Value &velocity = c[1], &rate = c[2], &gradient = c[3], &decay = c[4];
  if (!c.def.flag("use_nesterov")) return c[0] - (velocity * decay + gradient) * rate;
  const Value step = gradient * rate;
  return c[0] - (step + (velocity * decay + gradient) * decay * rate);
}

/// Keras keeps the learning rate inside the velocity.
inline Value keras_momentum(const Call& c) {
  const auto advanced = [&](const Value& velocity) {
    const Value kept = velocity * c[4];
    return kept - c[3] * c[2];
  };
  return c[0] + (c.def.flag("use_nesterov") ? advanced(advanced(c[1])) : advanced(c[1]));
}

inline Value adam(const Call& c) {
  const Value &power1 = c[3], &power2 = c[4], &beta1 = c[6], &beta2 = c[7], &epsilon = c[8], &gradient = c[9];
  Value mean = moved(c[1], gradient, beta1);
  const Value mean_square = moved(c[2], squared(gradient), beta2);
  if (c.def.flag("use_nesterov")) {
    const Value fresh = gradient * (1 - beta1);
    mean = fresh + beta1 * mean;
  }
  const Value rate = c[5] * root(1 - power2);
  const Value step = mean * (rate / (1 - power1));
  return c[0] - step / (root(mean_square) + epsilon);
}

inline Value adamax(const Call& c) {
  const Value &power1 = c[3], &beta1 = c[5], &beta2 = c[6], &epsilon = c[7], &gradient = c[8];
  const Value rate = c[4] / (1 - power1);
  const Value mean = moved(c[1], gradient, beta1);
  const Value kept = beta2 * c[2];
  return c[0] - rate * (mean / (binary(Binary::maximum, kept, unary(Unary::abs, gradient)) + epsilon));
}

/// Without `update_slots`, the sum of squares stays as it is.
inline Value sum_of_squares(const Call& c, const Value& gradient) {
  return c.def.flag("update_slots", true) ? c[1] + squared(gradient) : c[1];
}

inline Value adagrad(const Call& c) {
  const Value &rate = c[2], &gradient = c[3];
  const Value step = gradient * rate;
  return c[0] - step * inverse_root(sum_of_squares(c, gradient));
}

inline Value adagrad_with_epsilon(const Call& c) {
  const Value &rate = c[2], &epsilon = c[3], &gradient = c[4];
  const Value step = gradient * rate;
  return c[0] - step / (root(sum_of_squares(c, gradient)) + epsilon);
}

inline Value adadelta(const Call& c) {
  const Value &rate = c[3], &decay = c[4], &epsilon = c[5], &gradient = c[6];
  const auto with_square = [&](const Value& average, const Value& x) {
    const Value kept = average * decay, square = squared(x);
    return kept + square * (1 - decay);
  };
  const Value scale = root(c[2] + epsilon);
  const Value step = scale * inverse_root(with_square(c[1], gradient) + epsilon) * gradient;
  Value variable = c[0] - step * rate;
  with_square(c[2], step);
  return variable;
}

inline Value rms_prop(const Call& c) {
  const Value &rate = c[3], &decay = c[4], &epsilon = c[6], &gradient = c[7];
  const Value kept = c[2] * c[5], step = gradient * rate;
  return c[0] - (kept + step / root(moved(c[1], squared(gradient), decay) + epsilon));
}

inline Value centered_rms_prop(const Call& c) {
  const Value &rate = c[4], &decay = c[5], &epsilon = c[7], &gradient = c[8];
  const Value mean_square = moved(c[2], squared(gradient), decay), mean = moved(c[1], gradient, decay);
  const Value kept = c[3] * c[6], step = gradient * rate;
  return c[0] - (kept + step / root(mean_square - squared(mean) + epsilon));
}

inline constexpr Rule optimizer_rules[] = {
    {"AssignAdd AssignAddVariableOp", update<added>},
    {"AssignSub AssignSubVariableOp", update<subtracted>},
    {"ApplyGradientDescent ResourceApplyGradientDescent", update<gradient_descent>},
    {"ApplyMomentum ResourceApplyMomentum", update<momentum>},
    {"ResourceApplyKerasMomentum", update<keras_momentum>},
    {"ApplyAdam ResourceApplyAdam", update<adam>},
    {"ApplyAdaMax ResourceApplyAdaMax", update<adamax>},
    {"ApplyAdagrad ResourceApplyAdagrad", update<adagrad>},
    {"ApplyAdagradV2 ResourceApplyAdagradV2", update<adagrad_with_epsilon>},
    {"ApplyAdadelta ResourceApplyAdadelta", update<adadelta>},
    {"ApplyRMSProp ResourceApplyRMSProp", update<rms_prop>},
    {"ApplyCenteredRMSProp ResourceApplyCenteredRMSProp", update<centered_rms_prop>},
};

}  // namespace flopwise::detail::tf
