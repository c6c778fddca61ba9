// The scalar functions that elementwise ops apply, and the arithmetic in each.
//
// Where a function branches, both sides are computed and one is selected, as vector code does, so the count does not
// depend on the data. Selecting, changing a sign, rounding, converting, and logic on bits are not arithmetic.
#pragma once

#include <cstdint>

#include "flopwise/core/op.hpp"

namespace flopwise {

/// A function of one element x, some with the constants a and b of `Pointwise`.
enum class Unary : std::uint8_t {
  relu,              ///< max(x, 0)
  relu6,             ///< min(max(x, 0), 6)
  clip,              ///< min(max(x, a), b)
  leaky_relu,        ///< x < 0 ? a x : x
  thresholded_relu,  ///< x > a ? x : 0
  elu,               ///< x > 0 ? x : a (exp(x) - 1)
  selu,              ///< b elu(x, a)
  celu,              ///< x > 0 ? x : a (exp(x / a) - 1)
  gelu,              ///< 0.5 x (1 + erf(x c)), c = sqrt(1/2)
  gelu_tanh,         ///< 0.5 x (1 + tanh(c (x + 0.044715 x x x))), c = sqrt(2/pi)
  sigmoid,           ///< 1 / (1 + exp(-x))
  silu,              ///< x / (1 + exp(-x))
  tanh,
  softplus,       ///< log(1 + exp(x))
  softsign,       ///< x / (1 + |x|)
  mish,           ///< x tanh(softplus(x))
  hard_sigmoid,   ///< clip(a x + b, 0, 1)
  hard_swish,     ///< x hard_sigmoid(x)
  shrink,         ///< x < -a ? x + b : x > a ? x - b : 0
  shift,          ///< x + a
  subtract_from,  ///< a - x
  scale,          ///< a x
  divide_by,      ///< x / a
  square,         ///< x x
  reciprocal,     ///< 1 / x
  rsqrt,          ///< 1 / sqrt(x)
  power,          ///< pow(x, a)
  negate,
  abs,
  sign,  ///< x > 0 ? 1 : x < 0 ? -1 : 0
  floor,
  ceil,
  round,  ///< to the nearest, ties to even
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  erf,
  erfc,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  bitwise_not,
  logical_not,
  is_nan,     ///< x != x
  is_inf,     ///< |x| == infinity
  is_finite,  ///< |x| < infinity
};

/// A function of two elements x and y.
enum class Binary : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,        ///< rounded toward zero on integer types
  floor_divide,  ///< floor(x / y)
  modulo,        ///< with the sign of y
  remainder,     ///< with the sign of x, as fmod
  maximum,
  minimum,
  pow,
  atan2,
  squared_difference,  ///< (x - y)^2
  leaky,               ///< x < 0 ? x y : x
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  shift_left,
  shift_right,
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
  logical_and,
  logical_or,
  logical_xor,
};

namespace detail {

inline constexpr int unary_count = static_cast<int>(Unary::is_finite) + 1;
inline constexpr int binary_count = static_cast<int>(Binary::logical_xor) + 1;

struct FunctionFacts {
  const char* name = "Unknown";
  int adds = 0;
  int multiplies = 0;
  int divides = 0;
  int compares = 0;
  int transcendentals = 0;
  bool predicate = false;  // gives true or false

  template <class N>
  FLOPWISE_INLINE constexpr void charge(Work<N>& work, const N& times) const {
    if (adds != 0) work.adds += times * N(adds);
    if (multiplies != 0) work.multiplies += times * N(multiplies);
    if (divides != 0) work.divides += times * N(divides);
    if (compares != 0) work.compares += times * N(compares);
    if (transcendentals != 0) work.transcendentals += times * N(transcendentals);
  }
};

// Name, adds, multiplies, divides, compares, transcendentals.
FLOPWISE_INLINE constexpr FunctionFacts facts(Unary function) {
  switch (function) {
    case Unary::relu: return {"ReLU", 0, 0, 0, 1, 0};
    case Unary::relu6: return {"ReLU6", 0, 0, 0, 2, 0};
    case Unary::clip: return {"Clip", 0, 0, 0, 2, 0};
    case Unary::leaky_relu: return {"LeakyReLU", 0, 1, 0, 1, 0};
    case Unary::thresholded_relu: return {"ThresholdedReLU", 0, 0, 0, 1, 0};
    case Unary::elu: return {"ELU", 1, 1, 0, 1, 1};
    case Unary::selu: return {"SELU", 1, 2, 0, 1, 1};
    case Unary::celu: return {"CELU", 1, 1, 1, 1, 1};
    case Unary::gelu: return {"GELU", 1, 3, 0, 0, 1};
    case Unary::gelu_tanh: return {"GELUTanh", 2, 6, 0, 0, 1};
    case Unary::sigmoid: return {"Sigmoid", 1, 0, 1, 0, 1};
    case Unary::silu: return {"SiLU", 1, 0, 1, 0, 1};
    case Unary::tanh: return {"Tanh", 0, 0, 0, 0, 1};
    case Unary::softplus: return {"Softplus", 1, 0, 0, 0, 2};
    case Unary::softsign: return {"Softsign", 1, 0, 1, 0, 0};
    case Unary::mish: return {"Mish", 1, 1, 0, 0, 3};
    case Unary::hard_sigmoid: return {"HardSigmoid", 1, 1, 0, 2, 0};
    case Unary::hard_swish: return {"HardSwish", 1, 2, 0, 2, 0};
    case Unary::shrink: return {"Shrink", 2, 0, 0, 2, 0};
    case Unary::shift: return {"Shift", 1, 0, 0, 0, 0};
    case Unary::subtract_from: return {"SubtractFrom", 1, 0, 0, 0, 0};
    case Unary::scale: return {"Scale", 0, 1, 0, 0, 0};
    case Unary::divide_by: return {"DivideBy", 0, 0, 1, 0, 0};
    case Unary::square: return {"Square", 0, 1, 0, 0, 0};
    case Unary::reciprocal: return {"Reciprocal", 0, 0, 1, 0, 0};
    case Unary::rsqrt: return {"Rsqrt", 0, 0, 1, 0, 1};
    case Unary::power: return {"Power", 0, 0, 0, 0, 1};
    case Unary::negate: return {"Negate", 0, 0, 0, 0, 0};
    case Unary::abs: return {"Abs", 0, 0, 0, 0, 0};
    case Unary::sign: return {"Sign", 0, 0, 0, 2, 0};
    case Unary::floor: return {"Floor", 0, 0, 0, 0, 0};
    case Unary::ceil: return {"Ceil", 0, 0, 0, 0, 0};
    case Unary::round: return {"Round", 0, 0, 0, 0, 0};
    case Unary::sqrt: return {"Sqrt", 0, 0, 0, 0, 1};
    case Unary::exp: return {"Exp", 0, 0, 0, 0, 1};
    case Unary::expm1: return {"Expm1", 0, 0, 0, 0, 1};
    case Unary::log: return {"Log", 0, 0, 0, 0, 1};
    case Unary::log1p: return {"Log1p", 0, 0, 0, 0, 1};
    case Unary::erf: return {"Erf", 0, 0, 0, 0, 1};
    case Unary::erfc: return {"Erfc", 0, 0, 0, 0, 1};
    case Unary::sin: return {"Sin", 0, 0, 0, 0, 1};
    case Unary::cos: return {"Cos", 0, 0, 0, 0, 1};
    case Unary::tan: return {"Tan", 0, 0, 0, 0, 1};
    case Unary::asin: return {"Asin", 0, 0, 0, 0, 1};
    case Unary::acos: return {"Acos", 0, 0, 0, 0, 1};
    case Unary::atan: return {"Atan", 0, 0, 0, 0, 1};
    case Unary::sinh: return {"Sinh", 0, 0, 0, 0, 1};
    case Unary::cosh: return {"Cosh", 0, 0, 0, 0, 1};
    case Unary::asinh: return {"Asinh", 0, 0, 0, 0, 1};
    case Unary::acosh: return {"Acosh", 0, 0, 0, 0, 1};
    case Unary::atanh: return {"Atanh", 0, 0, 0, 0, 1};
    case Unary::bitwise_not: return {"BitwiseNot", 0, 0, 0, 0, 0};
    case Unary::logical_not: return {"Not", 0, 0, 0, 0, 0, true};
    case Unary::is_nan: return {"IsNaN", 0, 0, 0, 1, 0, true};
    case Unary::is_inf: return {"IsInf", 0, 0, 0, 1, 0, true};
    case Unary::is_finite: return {"IsFinite", 0, 0, 0, 1, 0, true};
  }
  return {};
}

FLOPWISE_INLINE constexpr FunctionFacts facts(Binary function) {
  switch (function) {
    case Binary::add: return {"Add", 1, 0, 0, 0, 0};
    case Binary::subtract: return {"Subtract", 1, 0, 0, 0, 0};
    case Binary::multiply: return {"Multiply", 0, 1, 0, 0, 0};
    case Binary::divide: return {"Divide", 0, 0, 1, 0, 0};
    case Binary::floor_divide: return {"FloorDivide", 0, 0, 1, 0, 0};
    case Binary::modulo: return {"Modulo", 0, 0, 1, 0, 0};
    case Binary::remainder: return {"Remainder", 0, 0, 1, 0, 0};
    case Binary::maximum: return {"Maximum", 0, 0, 0, 1, 0};
    case Binary::minimum: return {"Minimum", 0, 0, 0, 1, 0};
    case Binary::pow: return {"Pow", 0, 0, 0, 0, 1};
    case Binary::atan2: return {"Atan2", 0, 0, 0, 0, 1};
    case Binary::squared_difference: return {"SquaredDifference", 1, 1, 0, 0, 0};
    case Binary::leaky: return {"PReLU", 0, 1, 0, 1, 0};
    case Binary::bitwise_and: return {"BitwiseAnd", 0, 0, 0, 0, 0};
    case Binary::bitwise_or: return {"BitwiseOr", 0, 0, 0, 0, 0};
    case Binary::bitwise_xor: return {"BitwiseXor", 0, 0, 0, 0, 0};
    case Binary::shift_left: return {"ShiftLeft", 0, 0, 0, 0, 0};
    case Binary::shift_right: return {"ShiftRight", 0, 0, 0, 0, 0};
    case Binary::equal: return {"Equal", 0, 0, 0, 1, 0, true};
    case Binary::not_equal: return {"NotEqual", 0, 0, 0, 1, 0, true};
    case Binary::less: return {"Less", 0, 0, 0, 1, 0, true};
    case Binary::less_equal: return {"LessEqual", 0, 0, 0, 1, 0, true};
    case Binary::greater: return {"Greater", 0, 0, 0, 1, 0, true};
    case Binary::greater_equal: return {"GreaterEqual", 0, 0, 0, 1, 0, true};
    case Binary::logical_and: return {"And", 0, 0, 0, 0, 0, true};
    case Binary::logical_or: return {"Or", 0, 0, 0, 0, 0, true};
    case Binary::logical_xor: return {"Xor", 0, 0, 0, 0, 0, true};
  }
  return {};
}

}  // namespace detail
}  // namespace flopwise
