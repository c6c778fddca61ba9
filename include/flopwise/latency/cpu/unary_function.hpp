#pragma once
// The element-by-element functions that the fast kernels know.

#include <cstdint>
#include <limits>

namespace flopwise::detail::cpu {

/// `clamp` costs nothing at the end of another kernel; the rest are a second pass over a cached tile.
enum class Curve : std::uint8_t {
  clamp,
  linear,
  leaky,
  hard_sigmoid,
  hard_swish,
  square,
  sqrt,
  exp,
  elu,
  sigmoid,
  silu,
  tanh,
  erf,
  gelu,
  gelu_tanh,
  // Version 0.1.0 has none of these.
  cube,
  truncate,
  is_zero,
  is_set,
  is_nan,
  reciprocal,
  rsqrt,
  mish,
  log,
  erfc,
  softplus,
};

inline constexpr float unbounded = std::numeric_limits<float>::infinity();

/// A function of one value. The default is the identity.
struct UnaryFunction {
  Curve curve = Curve::clamp;
  float low = -unbounded;
  float high = unbounded;
  float alpha = 0;  // the slope of linear, leaky and the hard curves; the scale of elu
  float beta = 0;   // the offset of linear and the hard curves
};

/// A function of two values. A truth value is 1 or 0.
enum class Arithmetic : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  maximum,
  minimum,
  leaky,  // a, times b where it is negative
  squared_difference,
  equal,
  not_equal,
  less,
  less_equal,
};

/// A function of three values.
enum class Ternary : std::uint8_t {
  select,        // a ? b : c
  multiply_add,  // a b + c
  quantize,      // round(a / b) + c, clamped
  dequantize,    // (a - c) b
};

}  // namespace flopwise::detail::cpu
