// Backward rules of the ops that work on each element. g is the gradient of the output y.
#pragma once

#include "flopwise/model/backward/step.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise {
namespace detail {

enum class Needs : std::uint8_t { nothing, input, output };

struct Derivative {
  FunctionFacts work;
  Needs needs = Needs::nothing;
};

// Adds, multiplies, divides, compares and transcendentals for each element.
constexpr Derivative derivative_of(Unary function) {
  switch (function) {
    // g where y > 0
    case Unary::relu:
    case Unary::thresholded_relu: return {{"", 0, 0, 0, 1, 0}, Needs::output};
    // g inside, or outside, the bounds
    case Unary::relu6:
    case Unary::clip:
    case Unary::shrink: return {{"", 0, 0, 0, 2, 0}, Needs::input};
    // x < 0 ? a g : g
    case Unary::leaky_relu: return {{"", 0, 1, 0, 1, 0}, Needs::input};
    // y > 0 ? g : g (y + a)
    case Unary::elu: return {{"", 1, 1, 0, 1, 0}, Needs::output};
    // as ELU, with one more factor
    case Unary::selu:
    case Unary::celu: return {{"", 1, 2, 0, 1, 0}, Needs::output};
    // g (0.5 (1 + erf(x c)) + x d exp(-0.5 x x))
    case Unary::gelu: return {{"", 2, 7, 0, 0, 2}, Needs::input};
    // through the tanh and the cubic
    case Unary::gelu_tanh: return {{"", 5, 12, 0, 0, 1}, Needs::input};
    // g y (1 - y);  g (1 -+ y y)
    case Unary::sigmoid:
    case Unary::tanh:
    case Unary::tan: return {{"", 1, 2, 0, 0, 0}, Needs::output};
    // g s (1 + x (1 - s)), s = sigmoid(x)
    case Unary::silu: return {{"", 3, 3, 1, 0, 1}, Needs::input};
    // g / (1 + exp(-x))
    case Unary::softplus: return {{"", 1, 0, 1, 0, 1}, Needs::input};
    // g / (1 + |x|)^2
    case Unary::softsign: return {{"", 1, 1, 1, 0, 0}, Needs::input};
    // g (t + x s (1 - t t)), t = tanh(softplus(x))
    case Unary::mish: return {{"", 3, 4, 1, 0, 3}, Needs::input};
    // a g inside the bounds
    case Unary::hard_sigmoid: return {{"", 0, 1, 0, 2, 0}, Needs::output};
    // g (2 a x + b) inside the bounds
    case Unary::hard_swish: return {{"", 1, 2, 0, 2, 0}, Needs::input};
    case Unary::scale: return {{"", 0, 1, 0, 0, 0}, Needs::nothing};
    case Unary::divide_by: return {{"", 0, 0, 1, 0, 0}, Needs::nothing};
    // 2 g x
    case Unary::square: return {{"", 0, 2, 0, 0, 0}, Needs::input};
    // -g y y
    case Unary::reciprocal: return {{"", 0, 2, 0, 0, 0}, Needs::output};
    // -0.5 g y y y
    case Unary::rsqrt: return {{"", 0, 4, 0, 0, 0}, Needs::output};
    // g a pow(x, a - 1)
    case Unary::power: return {{"", 0, 2, 0, 0, 1}, Needs::input};
    // g with the sign of x
    case Unary::abs: return {{"", 0, 0, 0, 2, 0}, Needs::input};
    // g / (2 y)
    case Unary::sqrt: return {{"", 0, 1, 1, 0, 0}, Needs::output};
    // g y
    case Unary::exp: return {{"", 0, 1, 0, 0, 0}, Needs::output};
    // g (y + 1)
    case Unary::expm1: return {{"", 1, 1, 0, 0, 0}, Needs::output};
    // g / x
    case Unary::log: return {{"", 0, 0, 1, 0, 0}, Needs::input};
    // g / (1 + x)
    case Unary::log1p: return {{"", 1, 0, 1, 0, 0}, Needs::input};
    // g c exp(-x x)
    case Unary::erf:
    case Unary::erfc: return {{"", 0, 3, 0, 0, 1}, Needs::input};
    // g times the cofunction
    case Unary::sin:
    case Unary::cos:
    case Unary::sinh:
    case Unary::cosh: return {{"", 0, 1, 0, 0, 1}, Needs::input};
    // g / sqrt(+-1 +- x x)
    case Unary::asin:
    case Unary::acos:
    case Unary::asinh:
    case Unary::acosh: return {{"", 1, 1, 1, 0, 1}, Needs::input};
    // g / (1 +- x x)
    case Unary::atan:
    case Unary::atanh: return {{"", 1, 1, 1, 0, 0}, Needs::input};
    case Unary::shift:
    case Unary::subtract_from:
    case Unary::negate:
    case Unary::sign:
    case Unary::floor:
    case Unary::ceil:
    case Unary::round:
    case Unary::bitwise_not:
    case Unary::logical_not:
    case Unary::is_nan:
    case Unary::is_inf:
    case Unary::is_finite: return {{"", 0, 0, 0, 0, 0}, Needs::nothing};
  }
  return {};
}

// For the first operand, or a later one.
constexpr Derivative derivative_of(Binary function, bool first) {
  switch (function) {
    case Binary::multiply: return {{"", 0, 1}, Needs::input};
    // g / y;  -g (x / y) / y
    case Binary::divide: return {{"", 0, first ? 0 : 1, first ? 1 : 2}, Needs::input};
    // g;  -g floor(x / y)
    case Binary::modulo:
    case Binary::remainder: return first ? Derivative{} : Derivative{{"", 0, 1, 1}, Needs::input};
    case Binary::maximum:
    case Binary::minimum: return {{"", 0, 0, 0, 1}, Needs::input};
    // g y pow(x, y - 1);  g pow(x, y) log(x)
    case Binary::pow: return {{"", first ? 1 : 0, 2, 0, 0, first ? 1 : 2}, Needs::input};
    case Binary::atan2: return {{"", 1, 3, 1}, Needs::input};
    case Binary::squared_difference: return {{"", 1, 2}, Needs::input};
    case Binary::leaky: return {{"", 0, 1, 0, 1}, Needs::input};
    default: return {};
  }
}

// The gradient of a broadcast operand is a sum.
void unbroadcast(Step auto& step, std::size_t input) {
  if (step.wants(input) && step.in[input].elements() != step.out[0].elements())
    step.work.adds += step.out[0].elements();
}

}  // namespace detail

void backward_rule(const Pointwise& op, detail::Step auto& step) {
  const detail::Derivative derivative = detail::derivative_of(op.function);
  derivative.work.charge(step.work, Count(step.out[0].elements()));
  if (derivative.needs == detail::Needs::input) step.keep_input(0);
  if (derivative.needs == detail::Needs::output) step.keep_output();
}

// A factor's gradient needs only the other factors.
void backward_rule(const Elementwise& op, detail::Step auto& step) {
  for (std::size_t i = 0; i < step.in.size(); ++i) {
    if (!step.wants(i)) continue;
    const detail::Derivative derivative = detail::derivative_of(op.function, i == 0);
    derivative.work.charge(step.work, Count(step.out[0].elements()) * (step.in.size() - 1));
    detail::unbroadcast(step, i);
    const bool factor = op.function == Binary::multiply || (op.function == Binary::divide && i == 0);
    for (std::size_t other = 0; other < step.in.size(); ++other)
      if (derivative.needs == detail::Needs::input && (other != i || !factor)) step.keep_input(other);
  }
}

void backward_rule(const Where& /*op*/, detail::Step auto& step) {
  step.ignore(0);
  detail::unbroadcast(step, 1);
  detail::unbroadcast(step, 2);
  step.keep_input(0);
}

// The slope's gradient sums g x over the negative inputs.
void backward_rule(const PReLU& /*op*/, detail::Step auto& step) {
  const Count n = step.out[0].elements();
  step.work = {.adds = detail::only_if(step.wants_weight("weight"), n),
               .multiplies = n * (int{step.wants(0)} + int{step.wants_weight("weight")}),
               .compares = n};
  step.keep_input(0);
}

void backward_rule(const TrainingDropout& /*op*/, detail::Step auto& step) {
  step.work.multiplies = step.out[0].elements();
  step.keep(step.out[0].elements(), ElementType::boolean);
}

// The rotation back, by angles that are not trained.
void backward_rule(const RotaryEmbedding<>& op, detail::Step auto& step) {
  step.ignore(1);
  step.ignore(2);
  if (step.wants(0)) op.cost(step.work, std::span(std::as_const(step.in)), std::span(std::as_const(step.out)));
}

// Rounding passes the gradient straight through. A scale's gradient sums g x.
template <detail::OneOf<Quantize, Dequantize> T>
void backward_rule(const T& /*op*/, detail::Step auto& step) {
  const Count n = step.out[0].elements();
  step.ignore(2);
  step.work = {.adds = detail::only_if(step.wants(1), n), .multiplies = n * (int{step.wants(0)} + int{step.wants(1)})};
  if (step.wants(1)) step.keep_input(0);
}

}  // namespace flopwise
