// The scalar functions of ops/functions.hpp.
#pragma once

#include <numbers>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/pointwise.hpp"

namespace flopwise::detail {

template <class S>
S clipped(const S& x, const S& low, const S& high) {
  return std::min(std::max(x, low), high);
}

template <class S>
S truth_value(bool holds) {
  return S(holds ? 1.0F : 0.0F);
}

// `type` is the element type, which only functions of bits and of integers look at.
template <class S>
S apply(const Pointwise& op, const S& x, ElementType type = ElementType::float32) {
  const auto a = static_cast<S>(op.a);
  const auto b = static_cast<S>(op.b);
  const S zero(0);
  const S half(0.5F);
  const S one(1);
  constexpr auto root_half = static_cast<S>(std::numbers::sqrt2 / 2);
  constexpr auto root_two_over_pi = static_cast<S>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  switch (op.function) {
    case Unary::relu: return std::max(x, zero);
    case Unary::relu6: return clipped(x, zero, S(6));
    case Unary::clip: return clipped(x, a, b);
    case Unary::leaky_relu: return pick(x < zero, a * x, x);
    case Unary::thresholded_relu: return pick(x > a, x, zero);
    case Unary::elu: return pick(x > zero, x, a * (math::exp(x) - one));
    case Unary::selu: return b * pick(x > zero, x, a * (math::exp(x) - one));
    case Unary::celu: return pick(x > zero, x, a * (math::exp(x / a) - one));
    case Unary::gelu: return half * x * (one + math::erf(x * root_half));
    case Unary::gelu_tanh:
      return half * x * (one + math::tanh(root_two_over_pi * (x + static_cast<S>(0.044715) * x * x * x)));
    case Unary::sigmoid: return one / (one + math::exp(-x));
    case Unary::silu: return x / (one + math::exp(-x));
    case Unary::softplus: return math::log(one + math::exp(x));
    case Unary::softsign: return x / (one + math::abs(x));
    case Unary::mish: return x * math::tanh(math::log(one + math::exp(x)));
    case Unary::hard_sigmoid: return clipped(a * x + b, zero, one);
    case Unary::hard_swish: return x * clipped(a * x + b, zero, one);
    case Unary::shrink: return pick(x < -a, x + b, pick(x > a, x - b, zero));
    case Unary::shift: return x + a;
    case Unary::subtract_from: return a - x;
    case Unary::scale: return a * x;
    case Unary::divide_by: return x / a;
    case Unary::square: return x * x;
    case Unary::reciprocal: return one / x;
    case Unary::rsqrt: return one / math::sqrt(x);
    case Unary::power: return math::pow(x, a);
    case Unary::negate: return -x;
    case Unary::sign: return pick(x > zero, one, pick(x < zero, -one, zero));
    case Unary::round: return math::rint(x);
    case Unary::abs: return math::abs(x);
    case Unary::floor: return math::floor(x);
    case Unary::ceil: return math::ceil(x);
    case Unary::sqrt: return math::sqrt(x);
    case Unary::exp: return math::exp(x);
    case Unary::expm1: return math::expm1(x);
    case Unary::log: return math::log(x);
    case Unary::log1p: return math::log1p(x);
    case Unary::erf: return math::erf(x);
    case Unary::erfc: return math::erfc(x);
    case Unary::sin: return math::sin(x);
    case Unary::cos: return math::cos(x);
    case Unary::tan: return math::tan(x);
    case Unary::asin: return math::asin(x);
    case Unary::acos: return math::acos(x);
    case Unary::atan: return math::atan(x);
    case Unary::sinh: return math::sinh(x);
    case Unary::cosh: return math::cosh(x);
    case Unary::tanh: return math::tanh(x);
    case Unary::asinh: return math::asinh(x);
    case Unary::acosh: return math::acosh(x);
    case Unary::atanh: return math::atanh(x);
    case Unary::bitwise_not: return static_cast<S>(from_bits(~bits_of(static_cast<double>(x)), type));
    case Unary::logical_not: return truth_value<S>(!is_set(x));
    case Unary::is_nan: return truth_value<S>(math::isnan(x));
    case Unary::is_inf: return truth_value<S>(math::isinf(x));
    case Unary::is_finite: return truth_value<S>(math::isfinite(x));
  }
  fail("the function is not one of Unary's");
}

inline double on_bits(Binary function, double first, double second, ElementType type) {
  const std::uint64_t x = bits_of(first);
  const std::uint64_t y = bits_of(second);
  switch (function) {
    case Binary::bitwise_and: return from_bits(x & y, type);
    case Binary::bitwise_or: return from_bits(x | y, type);
    case Binary::bitwise_xor: return from_bits(x ^ y, type);
    case Binary::shift_left: return y < 64 ? from_bits(x << y, type) : 0;
    default: return std::floor(std::ldexp(first, -static_cast<int>(std::min<std::uint64_t>(y, 64))));
  }
}

template <class S>
S apply(Binary function, const S& x, const S& y, ElementType type = ElementType::float32) {
  switch (function) {
    case Binary::add: return x + y;
    case Binary::subtract: return x - y;
    case Binary::multiply: return x * y;
    case Binary::divide: return is_float(type) ? x / y : math::trunc(x / y);
    case Binary::floor_divide: return math::floor(x / y);
    case Binary::modulo: return math::modulo(x, y);
    case Binary::remainder: return math::fmod(x, y);
    case Binary::maximum: return std::max(x, y);
    case Binary::minimum: return std::min(x, y);
    case Binary::pow: return math::pow(x, y);
    case Binary::atan2: return math::atan2(x, y);
    case Binary::squared_difference: return apply(Pointwise{Unary::square}, x - y);
    case Binary::leaky: return pick(x < S(0), x * y, x);
    case Binary::bitwise_and:
    case Binary::bitwise_or:
    case Binary::bitwise_xor:
    case Binary::shift_left:
    case Binary::shift_right:
      return static_cast<S>(on_bits(function, static_cast<double>(x), static_cast<double>(y), type));
    case Binary::equal: return truth_value<S>(x == y);
    case Binary::not_equal: return truth_value<S>(x != y);
    case Binary::less: return truth_value<S>(x < y);
    case Binary::less_equal: return truth_value<S>(x <= y);
    case Binary::greater: return truth_value<S>(x > y);
    case Binary::greater_equal: return truth_value<S>(x >= y);
    case Binary::logical_and: return truth_value<S>(is_set(x) && is_set(y));
    case Binary::logical_or: return truth_value<S>(is_set(x) || is_set(y));
    case Binary::logical_xor: return truth_value<S>(is_set(x) != is_set(y));
  }
  fail("the function is not one of Binary's");
}

}  // namespace flopwise::detail
