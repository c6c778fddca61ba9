// Ops that are a formula of pointwise functions: arithmetic, activations and their gradients.
#pragma once

#include <algorithm>
#include <utility>

#include "flopwise/import/lower/quantize_steps.hpp"
#include "flopwise/import/lower/tensor_list.hpp"
#include "flopwise/import/tensorflow/call.hpp"

namespace flopwise::detail::tf {

inline Values lower_truncating_division(const Call& c) {
  const Value quotient = c[0] / c[1];
  if (!is_float(quotient.type())) return {quotient};
  const Value size = unary(Unary::floor, unary(Unary::abs, quotient));
  return {size * unary(Unary::sign, quotient)};
}

inline Values lower_add_n(const Call& c) {
  if (list_in(c.any(0)) != nullptr) return {c.in[0]};
  Value sum = c[c.in.size() - 1];
  for (std::size_t i = c.in.size() - 1; i-- > 0;) sum = c[i] + sum;
  return {sum};
}

inline Value clipped(const Value& x, const Value& low, const Value& high) {
  return binary(Binary::maximum, binary(Binary::minimum, x, high), low);
}

/// Without a given range, the op finds that of its input: for each position of `axis`, if it has one.
inline Values lower_fake_quant(const Call& c) {
  Value low = c.in.size() >= 3 ? c[1] : like(c[0], c.def.real("min", -6));
  Value high = c.in.size() >= 3 ? c[2] : like(c[0], c.def.real("max", 6));
  const Dim axis = c.def.integer("axis", -1);
  if (c.def.op.starts_with("Quantize") && !c.def.flag("range_given", c.def.op.ends_with("V3"))) {
    Dims others = first_axes(c[0].rank());
    std::erase(others, axis);
    low = reduce(Reduction::min, c[0], others, true);
    high = reduce(Reduction::max, c[0], others, true);
  } else if (axis >= 0) {
    low = along_axis(low, axis, c[0].rank());
    high = along_axis(high, axis, c[0].rank());
  }
  return {fake_quantize(c[0], low, high)};
}

/// Shapes that do not broadcast may be allowed, and then make the tensors unequal as a whole.
inline Values lower_equality(const Call& c) {
  const bool equal = c.def.op == "Equal";
  for (Dim back = 1;
       !c.def.flag("incompatible_shape_error", true) && std::cmp_less_equal(back, std::min(c[0].rank(), c[1].rank()));
       ++back)
    if (const Length a = c[0].length(-back), b = c[1].length(-back); a != b && a != 1 && b != 1)
      return {c.lowering.constant(Constant::scalar(equal ? 0 : 1), ElementType::boolean)};
  return {binary(equal ? Binary::equal : Binary::not_equal, c[0], c[1])};
}

/// A product or quotient that is 0 wherever one operand is, even if the other is infinite.
inline Values lower_guarded(const Call& c) {
  const std::string_view op = c.def.op;
  const Value& guard = c[op.ends_with("NoNan") ? 1 : 0];
  const Value vanishes = binary(Binary::equal, guard, like(guard, 0));
  const Value y = op == "Xlogy" ? unary(Unary::log, c[1]) : op == "Xlog1py" ? unary(Unary::log1p, c[1]) : c[1];
  return {where(vanishes, like(c[0], 0), op == "DivNoNan" || op == "Xdivy" ? c[0] / y : c[0] * y)};
}

/// Inputs: the incoming gradient and then the forward input, or for Elu and Selu its output.
inline Values lower_rectifier_gradient(const Call& c) {
  const Value &gradient = c[0], &x = c[1];
  if (c.def.op == "EluGrad" || c.def.op == "SeluGrad") {
    const Value negative = x < 0;
    if (c.def.op == "EluGrad") return {where(negative, (x + 1) * gradient, gradient)};
    constexpr Pointwise selu = with_defaults(Unary::selu);
    return {where(negative, x + selu.a * selu.b, like(x, selu.b)) * gradient};
  }
  Value passes = x > 0;
  if (c.def.op == "Relu6Grad") passes = binary(Binary::logical_and, passes, x < 6);
  return {where(passes, gradient, c.def.op == "LeakyReluGrad" ? gradient * c.def.real("alpha", 0.2) : like(x, 0))};
}

/// Inputs: the forward output and then the incoming gradient.
inline Values lower_gradient_from_output(const Call& c) {
  const Value &y = c[0], &gradient = c[1];
  if (c.def.op == "TanhGrad") return {gradient * (1 - squared(y))};
  if (c.def.op == "SqrtGrad") return {gradient * 0.5 / y};
  const bool sigmoid = c.def.op == "SigmoidGrad";
  const Value first = sigmoid ? gradient * y : c.def.op == "RsqrtGrad" ? gradient * -0.5 * y : -gradient;
  return {first * (sigmoid ? 1 - y : squared(y))};
}

inline constexpr Rule pointwise_rules[] = {
    {"Add AddV2", of_two<Binary::add>},
    {"Sub", of_two<Binary::subtract>},
    {"Mul", of_two<Binary::multiply>},
    {"RealDiv Div", of_two<Binary::divide>},
    {"FloorDiv", of_two<Binary::floor_divide>},
    {"FloorMod", of_two<Binary::modulo>},
    {"Mod TruncateMod", of_two<Binary::remainder>},
    {"Pow", of_two<Binary::pow>},
    {"Maximum", of_two<Binary::maximum>},
    {"Minimum", of_two<Binary::minimum>},
    {"Atan2", of_two<Binary::atan2>},
    {"SquaredDifference", of_two<Binary::squared_difference>},
    {"Equal NotEqual", lower_equality},
    {"Less", of_two<Binary::less>},
    {"LessEqual", of_two<Binary::less_equal>},
    {"Greater", of_two<Binary::greater>},
    {"GreaterEqual", of_two<Binary::greater_equal>},
    {"LogicalAnd", of_two<Binary::logical_and>},
    {"LogicalOr", of_two<Binary::logical_or>},
    {"BitwiseAnd", of_two<Binary::bitwise_and>},
    {"BitwiseOr", of_two<Binary::bitwise_or>},
    {"BitwiseXor", of_two<Binary::bitwise_xor>},
    {"LeftShift", of_two<Binary::shift_left>},
    {"RightShift", of_two<Binary::shift_right>},
    {"LogicalNot", of_one<Unary::logical_not>},
    {"Invert", of_one<Unary::bitwise_not>},
    {"Neg", of_one<Unary::negate>},
    {"Round Rint", of_one<Unary::round>},
    {"Reciprocal Inv", of_one<Unary::reciprocal>},
    {"IsNan", of_one<Unary::is_nan>},
    {"IsInf", of_one<Unary::is_inf>},
    {"IsFinite", of_one<Unary::is_finite>},
    {"Abs", of_one<Unary::abs>},
    {"Sign", of_one<Unary::sign>},
    {"Floor", of_one<Unary::floor>},
    {"Ceil", of_one<Unary::ceil>},
    {"Square", of_one<Unary::square>},
    {"Sqrt", of_one<Unary::sqrt>},
    {"Rsqrt", of_one<Unary::rsqrt>},
    {"Exp", of_one<Unary::exp>},
    {"Expm1", of_one<Unary::expm1>},
    {"Log", of_one<Unary::log>},
    {"Log1p", of_one<Unary::log1p>},
    {"Erf", of_one<Unary::erf>},
    {"Erfc", of_one<Unary::erfc>},
    {"Sin", of_one<Unary::sin>},
    {"Cos", of_one<Unary::cos>},
    {"Tan", of_one<Unary::tan>},
    {"Asin", of_one<Unary::asin>},
    {"Acos", of_one<Unary::acos>},
    {"Atan", of_one<Unary::atan>},
    {"Sinh", of_one<Unary::sinh>},
    {"Cosh", of_one<Unary::cosh>},
    {"Tanh", of_one<Unary::tanh>},
    {"Asinh", of_one<Unary::asinh>},
    {"Acosh", of_one<Unary::acosh>},
    {"Atanh", of_one<Unary::atanh>},
    {"Relu", of_one<Unary::relu>},
    {"Relu6", of_one<Unary::relu6>},
    {"Elu", of_one<Unary::elu>},
    {"Selu", of_one<Unary::selu>},
    {"Sigmoid", of_one<Unary::sigmoid>},
    {"Softplus", of_one<Unary::softplus>},
    {"Softsign", of_one<Unary::softsign>},
    {"LeakyRelu", [](const Call& c) { return Values{unary(Unary::leaky_relu, c[0], c.def.real("alpha", 0.2))}; }},
    {"TruncateDiv", lower_truncating_division},
    {"SelectV2", [](const Call& c) { return Values{where(c[0], c[1], c[2])}; }},
    {"Select", [](const Call& c) { return Values{select_rows(c[0], c[1], c[2])}; }},
    {"AddN AccumulateNV2", lower_add_n},
    {"ClipByValue", [](const Call& c) { return Values{clipped(c[0], c[1], c[2])}; }},
    {"DivNoNan MulNoNan Xdivy Xlogy Xlog1py", lower_guarded},
    {"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantizeV2 "
     "QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
     lower_fake_quant},
    {"ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad", lower_rectifier_gradient},
    {"SoftplusGrad", [](const Call& c) { return Values{c[0] / (unary(Unary::exp, -c[1]) + 1)}; }},
    {"SoftsignGrad", [](const Call& c) { return Values{c[0] / squared(unary(Unary::abs, c[1]) + 1)}; }},
    {"SigmoidGrad TanhGrad SqrtGrad RsqrtGrad ReciprocalGrad InvGrad", lower_gradient_from_output},
};

}  // namespace flopwise::detail::tf
