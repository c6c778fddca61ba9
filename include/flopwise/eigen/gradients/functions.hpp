// The derivatives of the scalar functions, each times the gradient g of its result. As in the functions themselves,
// both sides of a branch are computed. A constant that follows from the op's own is worked out beforehand.
#pragma once

#include <numbers>

#include "flopwise/eigen/kernels/functions.hpp"

namespace flopwise::detail {

template <class S>
bool lies_between(const S& x, const S& low, const S& high) {
  const bool above = x > low;
  const bool below = x < high;
  return above && below;
}

template <class S>
S gelu_gradient(const S& x, const S& g) {
  constexpr auto root_half = static_cast<S>(std::numbers::sqrt2 / 2);
  constexpr auto density_at_zero = static_cast<S>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  const S half(0.5F);
  return g * (half * (S(1) + math::erf(x * root_half)) + x * density_at_zero * math::exp(-half * x * x));
}

template <class S>
S gelu_tanh_gradient(const S& x, const S& g) {
  constexpr auto root_two_over_pi = static_cast<S>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  constexpr double cubic = 0.044715;
  const S half(0.5F);
  const S one(1);
  const S square = x * x;
  const S t = math::tanh(root_two_over_pi * (x + static_cast<S>(cubic) * square * x));
  const S inner_slope = root_two_over_pi * (one + static_cast<S>(3 * cubic) * square);
  return g * (half * (one + t) + half * x * (one - t * t) * inner_slope);
}

// The function took x and gave y.
template <class S>
S gradient_of(const Pointwise& op, const S& x, const S& y, const S& g) {
  const auto a = static_cast<S>(op.a);
  const auto b = static_cast<S>(op.b);
  const S zero(0);
  const S one(1);
  const S two(2);
  constexpr auto erf_slope = static_cast<S>(2 * std::numbers::inv_sqrtpi);
  switch (op.function) {
    case Unary::relu: return pick(y > zero, g, zero);
    case Unary::relu6: return pick(lies_between(x, zero, S(6)), g, zero);
    case Unary::clip: return pick(lies_between(x, a, b), g, zero);
    case Unary::leaky_relu: return pick(x < zero, a * g, g);
    case Unary::thresholded_relu: return pick(y != zero, g, zero);
    case Unary::elu: return pick(y > zero, g, g * (y + a));
    case Unary::selu: return pick(y > zero, b * g, g * (y + static_cast<S>(op.a * op.b)));
    case Unary::celu: return pick(y > zero, g, g * (y * static_cast<S>(1 / op.a) + one));
    case Unary::gelu: return gelu_gradient(x, g);
    case Unary::gelu_tanh: return gelu_tanh_gradient(x, g);
    case Unary::sigmoid: return g * y * (one - y);
    case Unary::silu: {
      const S s = one / (one + math::exp(-x));
      return g * s * (one + x * (one - s));
    }
    case Unary::tanh: return g * (one - y * y);
    case Unary::softplus: return g / (one + math::exp(-x));
    case Unary::softsign: {
      const S divisor = one + math::abs(x);
      return g / (divisor * divisor);
    }
    case Unary::mish: {
      const S power = math::exp(x);
      const S sum = one + power;
      const S t = math::tanh(math::log(sum));
      return g * (t + x * (power / sum) * (one - t * t));
    }
    case Unary::hard_sigmoid: return pick(lies_between(y, zero, one), a * g, zero);
    case Unary::hard_swish: {
      const S on_ramp = g * (static_cast<S>(2 * op.a) * x + b);
      const S from_ramp = pick(x > static_cast<S>((1 - op.b) / op.a), g, on_ramp);
      return pick(x < static_cast<S>(-op.b / op.a), zero, from_ramp);
    }
    case Unary::shrink: return pick(lies_between(x, -a, a), zero, g);
    case Unary::shift: return g;
    case Unary::subtract_from:
    case Unary::negate: return -g;
    case Unary::scale: return a * g;
    case Unary::divide_by: return g / a;
    case Unary::square: return two * g * x;
    case Unary::reciprocal: return -g * y * y;
    case Unary::rsqrt: return S(-0.5F) * g * y * y * y;
    case Unary::power: return g * a * math::pow(x, static_cast<S>(op.a - 1));
    case Unary::abs: return pick(x > zero, g, pick(x < zero, -g, zero));
    case Unary::sqrt: return g / (two * y);
    case Unary::exp: return g * y;
    case Unary::expm1: return g * (y + one);
    case Unary::log: return g / x;
    case Unary::log1p: return g / (one + x);
    case Unary::erf: return g * erf_slope * math::exp(-x * x);
    case Unary::erfc: return -g * erf_slope * math::exp(-x * x);
    case Unary::sin: return g * math::cos(x);
    case Unary::cos: return -g * math::sin(x);
    case Unary::tan: return g * (one + y * y);
    case Unary::asin: return g / math::sqrt(one - x * x);
    case Unary::acos: return -g / math::sqrt(one - x * x);
    case Unary::atan: return g / (one + x * x);
    case Unary::sinh: return g * math::cosh(x);
    case Unary::cosh: return g * math::sinh(x);
    case Unary::asinh: return g / math::sqrt(x * x + one);
    case Unary::acosh: return g / math::sqrt(x * x - one);
    case Unary::atanh: return g / (one - x * x);
    case Unary::sign:
    case Unary::floor:
    case Unary::ceil:
    case Unary::round:
    case Unary::bitwise_not:
    case Unary::logical_not:
    case Unary::is_nan:
    case Unary::is_inf:
    case Unary::is_finite: return zero;
  }
  fail("the function is not one of Unary's");
}

// With respect to x if `first`, or else to y. Of two equal operands, the first is the maximum or minimum.
template <class S>
S gradient_of(Binary function, bool first, const S& x, const S& y, const S& g) {
  const S zero(0);
  switch (function) {
    case Binary::add: return g;
    case Binary::subtract: return first ? g : -g;
    case Binary::multiply: return g * (first ? y : x);
    case Binary::divide: return first ? g / y : -g * (x / y) / y;
    case Binary::modulo: return first ? g : -g * math::floor(x / y);
    case Binary::remainder: return first ? g : -g * math::trunc(x / y);
    case Binary::maximum: return pick((x >= y) == first, g, zero);
    case Binary::minimum: return pick((x <= y) == first, g, zero);
    case Binary::pow: return first ? g * y * math::pow(x, y - S(1)) : g * math::pow(x, y) * math::log(x);
    case Binary::atan2: return g * (first ? y : -x) / (x * x + y * y);
    case Binary::squared_difference: return S(2) * g * (first ? x - y : y - x);
    case Binary::leaky: return first ? pick(x < zero, g * y, g) : pick(x < zero, g * x, zero);
    default: return zero;
  }
}

}  // namespace flopwise::detail
