// Ops that work on each element.
#pragma once

#include <cmath>

#include "flopwise/import/torch/call.hpp"
#include "flopwise/ops/quantize.hpp"

namespace flopwise::detail::aten {

inline Value pointwise(Unary function, const Value& x) { return x.lowering().apply(with_defaults(function), {x}); }

template <Unary Function>
void lower_unary(Call& call) {
  call.result(pointwise(Function, facts(Function).predicate ? call.tensor() : call.operand()));
}

/// The library has one op for any function that is a single call of the maths library.
inline void lower_special_function(Call& call) { call.result(unary(Unary::log, stand_in(call.operand()))); }

/// A comparison reads its operands as they are. Any other op works in the type of its result.
inline Value combine(const Call& call, Binary function, Key first, Key second) {
  if (!facts(function).predicate) {
    const Value a = call.operand(first);
    return binary(function, a, call.operand(second));
  }
  const Key tensor = call.is_tensor(first) ? first : second;
  const auto side = [&](Key key) {
    if (call.is_tensor(key)) return call.tensor(key);
    const bool fraction = call.argument(key).kind == Argument::Kind::real && !is_float(call.traced(tensor).type);
    return call.number(call.real(key), fraction ? ElementType::float32 : call.traced(tensor).type);
  };
  const Value a = side(first);
  return binary(function, a, side(second));
}

template <Binary Function>
void lower_binary(Call& call) {
  call.result(combine(call, Function, 0, 1));
}

/// On flags these are the logical ops.
template <Binary Bitwise, Binary Logical>
void lower_bitwise(Call& call) {
  call.result(combine(call, call.type() == ElementType::boolean ? Logical : Bitwise, 0, 1));
}
inline void lower_invert(Call& call) {
  call.result(unary(call.type() == ElementType::boolean ? Unary::logical_not : Unary::bitwise_not, call.tensor()));
}

/// `x` times a factor such as `alpha`, which costs nothing if it is 1.
inline Value times(const Call& call, const Value& x, Key factor) {
  if (call.is_usual(factor, 1)) return x;
  return call.is_tensor(factor) ? x * call.tensor(factor) : unary(Unary::scale, x, call.real(factor));
}

inline void add_scaled(Call& call, Binary function, Key first, Key second) {
  const Value a = call.operand(first);
  const Value b = call.is_tensor(second) ? times(call, call.operand(second), "alpha")
                                         : call.number(call.real(second) * call.real("alpha", 1), call.type());
  call.result(binary(function, a, b));
}
inline void lower_add(Call& call) { add_scaled(call, Binary::add, 0, 1); }
inline void lower_subtract(Call& call) { add_scaled(call, Binary::subtract, 0, 1); }
inline void lower_subtract_from(Call& call) { add_scaled(call, Binary::subtract, 1, 0); }

/// PyTorch's quantized kernels work on real numbers: they dequantize each operand, and quantize the result.
template <Binary Function>
void lower_quantized_binary(Call& call) {
  const auto real = [&](Key key) {
    if (!call.is_tensor(key)) return call.number(call.real(key), ElementType::float32);
    return call.apply(Dequantize{{.zero_point = 1}}, {stand_in(call.tensor(key))});
  };
  const Value a = real(0), y = binary(Function, a, real(1));
  call.result(call.apply(Quantize{call.type(), {.zero_point = 1}}, {call.named("relu") ? unary(Unary::relu, y) : y}));
}

inline void lower_divide(Call& call) {
  const std::string_view rounding = call.text("rounding_mode");
  if (rounding == "trunc" && is_float(call.type())) call.lowering().site().stands_in = true;
  call.result(combine(call, rounding == "floor" ? Binary::floor_divide : Binary::divide, 0, 1));
}

/// PyTorch computes these few powers without `pow`.
inline void lower_power(Call& call) {
  if (!call.is_tensor(0) || call.is_tensor(1)) return lower_binary<Binary::pow>(call);
  const Value x = call.operand();
  const double exponent = call.argument(1).integer.varies() ? static_cast<double>(call.integer(1)) : call.real(1);
  if (exponent == 1) return call.result(x);
  if (exponent == 3) return call.result(squared(x) * x);
  if (exponent == -2) return call.result(unary(Unary::reciprocal, squared(x)));
  const Unary function = exponent == 2      ? Unary::square
                         : exponent == 0.5  ? Unary::sqrt
                         : exponent == -0.5 ? Unary::rsqrt
                         : exponent == -1   ? Unary::reciprocal
                                            : Unary::power;
  call.result(unary(function, x, exponent));
}

inline void lower_clamp(Call& call) {
  Value x = call.operand();
  if (call.has("min") && call.has("max") && !call.is_tensor("min") && !call.is_tensor("max"))
    return call.result(unary(Unary::clip, x, call.real("min"), call.real("max")));
  if (call.has("min")) x = binary(Binary::maximum, x, call.operand("min"));
  call.result(call.has("max") ? binary(Binary::minimum, x, call.operand("max")) : x);
}

inline void lower_hardtanh(Call& call) {
  const double low = call.real("min_val", -1), high = call.real("max_val", 1);
  call.result(unary(low == 0 && high == 6 ? Unary::relu6 : Unary::clip, call.tensor(), low, high));
}

inline Unary gelu_of(const Call& call) { return call.text("approximate") == "tanh" ? Unary::gelu_tanh : Unary::gelu; }
inline void lower_gelu(Call& call) { call.result(unary(gelu_of(call), call.tensor())); }

inline void lower_leaky_relu(Call& call) {
  call.result(unary(Unary::leaky_relu, call.tensor(), call.real("negative_slope", 0.01)));
}

inline void lower_rrelu(Call& call) {
  const Value x = call.flag("training") ? stand_in(call.tensor()) : call.tensor();
  call.result(unary(Unary::leaky_relu, x, (call.real("lower", 1.0 / 8) + call.real("upper", 1.0 / 3)) / 2));
}

/// SELU and CELU reach the dispatcher as an ELU with more factors.
inline Pointwise elu_of(const Call& call) {
  const double alpha = call.real("alpha", 1);
  if (call.named("celu") || !call.is_usual("input_scale", 1)) return {Unary::celu, alpha};
  return call.is_usual("scale", 1) ? Pointwise{Unary::elu, alpha} : Pointwise{Unary::selu, alpha, call.real("scale")};
}
inline void lower_elu(Call& call) { call.result(call.apply(elu_of(call), {call.tensor()})); }

inline void lower_softplus(Call& call) {
  if (call.real("threshold", 20) < 20) call.lowering().site().stands_in = true;
  const Value y = unary(Unary::softplus, times(call, call.tensor(), "beta"));
  call.result(call.is_usual("beta", 1) ? y : unary(Unary::divide_by, y, call.real("beta")));
}

inline void lower_log_sigmoid(Call& call) { call.result(-unary(Unary::softplus, -call.tensor())); }

inline void lower_shrink(Call& call) {
  const double bound = call.real("lambd", 0.5);
  call.result(unary(Unary::shrink, call.tensor(), bound, call.named("soft") ? bound : 0));
}

inline void lower_threshold(Call& call) {
  const Value x = call.tensor();
  call.result(where(x > call.real("threshold"), x, call.operand("value")));
}

inline void lower_prelu(Call& call) {
  const Value x = call.tensor(), slopes = call.tensor("weight");
  call.result(apply_layer(PReLU{slopes.element_length() != 1}, x, {slopes}));
}

inline void lower_glu(Call& call) {
  const Value x = call.tensor();
  const Dim axis = call.integer("dim", -1);
  const Values halves = split(x, axis, equal_parts(x, axis, 2));
  call.result(halves[0] * unary(Unary::sigmoid, halves[1]));
}

inline void lower_logit(Call& call) {
  const double margin = call.real("eps");
  const Value x = call.has("eps") ? unary(Unary::clip, call.operand(), margin, 1 - margin) : call.operand();
  call.result(unary(Unary::log, x / (1 - x)));
}

inline void lower_where(Call& call) {
  const Value condition = cast(call.tensor(0), ElementType::boolean), a = call.operand(1);
  call.result(where(condition, a, call.operand(2)));
}

inline void lower_masked_fill(Call& call) {
  const Value mask = call.tensor("mask"), filling = call.operand("value");
  call.result(where(mask, filling, call.tensor()));
}

inline void lower_nan_to_num(Call& call) {
  const Value x = stand_in(call.tensor());
  call.result(where(unary(Unary::is_finite, x), x, call.number(call.real("nan"), x.type())));
}

template <Binary Function>
void lower_add_combined(Call& call) {
  const Value term = times(call, combine(call, Function, 1, 2), "value|scalars");
  call.result(call.operand() + term);
}

inline void lower_lerp(Call& call) {
  const Value start = call.operand(), gap = call.operand(1) - start;
  call.result(start + gap * call.operand(2));
}

inline void lower_xlogy(Call& call) {
  const Value logarithm = unary(Unary::log, call.operand(1));
  call.result(stand_in(call.operand()) * logarithm);
}

inline void lower_hypot(Call& call) {
  const Value first = squared(call.operand());
  call.result(root(first + squared(call.operand(1))));
}

inline void lower_logaddexp(Call& call) {
  const Value a = call.operand(), b = call.operand(1), larger = binary(Binary::maximum, a, b);
  call.result(larger + unary(Unary::log1p, unary(Unary::exp, -unary(Unary::abs, a - b))));
}

/// It compares a difference with a bound that grows with the second operand.
inline void lower_is_close(Call& call) {
  const Value b = call.tensor(1), gap = unary(Unary::abs, call.tensor(0) - b);
  const Value bound = unary(Unary::abs, b) * call.real("rtol", 1e-5) + call.real("atol", 1e-8);
  call.result(binary(Binary::less_equal, gap, bound));
}

/// Tensors of different shapes are unequal without any work.
inline void lower_all_equal(Call& call) {
  if (call.traced(0).shape == call.traced(1).shape) combine(call, Binary::equal, 0, 1);
}

inline void lower_dropout(Call& call) {
  const double rate = call.real("p");
  const Value x = call.tensor();
  call.result(call.flag("train", true) && rate > 0 ? call.apply(TrainingDropout{rate}, {x}) : x);
}

/// A rounding that the library has no function for. None is arithmetic.
inline void lower_truncate(Call& call) { call.result(unary(Unary::floor, stand_in(call.tensor()))); }
inline void lower_round(Call& call) {
  const double factor = std::pow(10.0, call.real("decimals"));
  const Value whole = unary(Unary::round, scaled(call.tensor(), factor));
  call.result(factor == 1 ? whole : whole / factor);
}
inline void lower_fraction(Call& call) {
  const Value x = stand_in(call.tensor());
  call.result(x - unary(Unary::floor, x));
}
inline void lower_by_factor(Call& call) { call.result(unary(Unary::scale, stand_in(call.operand()), 1)); }
inline void lower_step(Call& call) { call.result(unary(Unary::sign, stand_in(expand(call.tensor(), call.shape())))); }
inline void lower_sign_test(Call& call) { call.result(stand_in(call.tensor()) < 0); }
inline void lower_copy_sign(Call& call) {
  call.lowering().site().stands_in = true;
  call.result(combine(call, Binary::bitwise_or, 0, 1));
}

inline constexpr Rule pointwise_rules[] = {
    {"relu", lower_unary<Unary::relu>},
    {"relu6 quantized.relu6", lower_unary<Unary::relu6>},
    {"selu", lower_unary<Unary::selu>},
    {"sigmoid special_expit quantized.sigmoid", lower_unary<Unary::sigmoid>},
    {"silu", lower_unary<Unary::silu>},
    {"tanh", lower_unary<Unary::tanh>},
    {"mish", lower_unary<Unary::mish>},
    {"hardsigmoid", lower_unary<Unary::hard_sigmoid>},
    {"hardswish quantized.hardswish", lower_unary<Unary::hard_swish>},
    {"square", lower_unary<Unary::square>},
    {"reciprocal", lower_unary<Unary::reciprocal>},
    {"rsqrt", lower_unary<Unary::rsqrt>},
    {"neg negative", lower_unary<Unary::negate>},
    {"abs absolute", lower_unary<Unary::abs>},
    {"sign sgn", lower_unary<Unary::sign>},
    {"floor", lower_unary<Unary::floor>},
    {"ceil", lower_unary<Unary::ceil>},
    {"round", lower_round},
    {"sqrt", lower_unary<Unary::sqrt>},
    {"exp", lower_unary<Unary::exp>},
    {"expm1 special_expm1", lower_unary<Unary::expm1>},
    {"log", lower_unary<Unary::log>},
    {"log1p special_log1p", lower_unary<Unary::log1p>},
    {"erf special_erf", lower_unary<Unary::erf>},
    {"erfc special_erfc", lower_unary<Unary::erfc>},
    {"sin", lower_unary<Unary::sin>},
    {"cos", lower_unary<Unary::cos>},
    {"tan", lower_unary<Unary::tan>},
    {"asin arcsin", lower_unary<Unary::asin>},
    {"acos arccos", lower_unary<Unary::acos>},
    {"atan arctan", lower_unary<Unary::atan>},
    {"sinh", lower_unary<Unary::sinh>},
    {"cosh", lower_unary<Unary::cosh>},
    {"asinh arcsinh", lower_unary<Unary::asinh>},
    {"acosh arccosh", lower_unary<Unary::acosh>},
    {"atanh arctanh", lower_unary<Unary::atanh>},
    {"logical_not", lower_unary<Unary::logical_not>},
    {"isnan", lower_unary<Unary::is_nan>},
    {"isinf", lower_unary<Unary::is_inf>},
    {"isfinite", lower_unary<Unary::is_finite>},
    {"log2 log10 exp2 erfinv lgamma digamma i0 sinc special_exp2 special_erfinv special_gammaln special_digamma "
     "special_ndtr special_ndtri",
     lower_special_function},
    {"trunc fix", lower_truncate},
    {"frac", lower_fraction},
    {"deg2rad rad2deg", lower_by_factor},
    {"signbit isneginf isposinf", lower_sign_test},
    {"heaviside", lower_step},
    {"bitwise_not", lower_invert},

    {"add", lower_add},
    {"sub subtract", lower_subtract},
    {"rsub", lower_subtract_from},
    {"mul multiply", lower_binary<Binary::multiply>},
    {"div divide true_divide", lower_divide},
    {"floor_divide", lower_binary<Binary::floor_divide>},
    {"remainder", lower_binary<Binary::modulo>},
    {"fmod", lower_binary<Binary::remainder>},
    {"maximum fmax clamp_min", lower_binary<Binary::maximum>},
    {"minimum fmin clamp_max", lower_binary<Binary::minimum>},
    {"pow float_power", lower_power},
    {"atan2 arctan2", lower_binary<Binary::atan2>},
    {"eq", lower_binary<Binary::equal>},
    {"ne not_equal", lower_binary<Binary::not_equal>},
    {"lt less", lower_binary<Binary::less>},
    {"le less_equal", lower_binary<Binary::less_equal>},
    {"gt greater", lower_binary<Binary::greater>},
    {"ge greater_equal", lower_binary<Binary::greater_equal>},
    {"logical_and", lower_binary<Binary::logical_and>},
    {"logical_or", lower_binary<Binary::logical_or>},
    {"logical_xor", lower_binary<Binary::logical_xor>},
    {"bitwise_and __and__ __iand__", lower_bitwise<Binary::bitwise_and, Binary::logical_and>},
    {"bitwise_or __or__ __ior__", lower_bitwise<Binary::bitwise_or, Binary::logical_or>},
    {"bitwise_xor __xor__ __ixor__", lower_bitwise<Binary::bitwise_xor, Binary::logical_xor>},
    {"bitwise_left_shift __lshift__ __ilshift__", lower_binary<Binary::shift_left>},
    {"bitwise_right_shift __rshift__ __irshift__", lower_binary<Binary::shift_right>},
    {"quantized.add quantized.add_relu quantized.add_scalar", lower_quantized_binary<Binary::add>},
    {"quantized.mul quantized.mul_relu quantized.mul_scalar", lower_quantized_binary<Binary::multiply>},
    {"copysign", lower_copy_sign},
    {"addcmul", lower_add_combined<Binary::multiply>},
    {"addcdiv", lower_add_combined<Binary::divide>},
    {"lerp", lower_lerp},
    {"xlogy", lower_xlogy},
    {"hypot", lower_hypot},
    {"logaddexp", lower_logaddexp},
    {"isclose allclose", lower_is_close},
    {"equal", lower_all_equal},
    {"masked_fill", lower_masked_fill},
    {"nan_to_num", lower_nan_to_num},

    {"clamp clip", lower_clamp},
    {"hardtanh", lower_hardtanh},
    {"gelu", lower_gelu},
    {"leaky_relu quantized.leaky_relu", lower_leaky_relu},
    {"rrelu rrelu_with_noise", lower_rrelu},
    {"elu celu", lower_elu},
    {"softplus", lower_softplus},
    {"log_sigmoid log_sigmoid_forward", lower_log_sigmoid},
    {"softshrink hardshrink", lower_shrink},
    {"threshold", lower_threshold},
    {"prelu _prelu_kernel", lower_prelu},
    {"glu", lower_glu},
    {"logit special_logit", lower_logit},
    {"dropout native_dropout feature_dropout alpha_dropout feature_alpha_dropout", lower_dropout},
};

}  // namespace flopwise::detail::aten
