// Arithmetic on each element, and activations. A quantized op costs what its form on real numbers does.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>

#include "flopwise/import/lower/slicing_steps.hpp"
#include "flopwise/import/lower/value_kinds.hpp"
#include "flopwise/import/tflite/call.hpp"
#include "flopwise/import/tflite/slice_rules.hpp"

namespace flopwise::detail::tflite {

template <Binary Function>
Values of_two_activated(const Call& c) {
  return {c.activated(binary(Function, c[0], c[1]), 0)};
}

inline Values lower_multiply(const Call& c) {
  if (!is_complex(c.any(0))) return of_two_activated<Binary::multiply>(c);
  const Complex a = complex_of(c.any(0)), b = complex_of(c.any(1));
  return {complex_value(a * b)};
}

inline Values lower_add_n(const Call& c) {
  Value sum = c[0];
  for (std::size_t i = 1; i < c.in.size(); ++i) sum = sum + c[i];
  return {sum};
}

/// The cost of comparing text depends on its characters.
inline Values equality(Binary function, const Call& c) {
  if (c.input(0).type != TensorType::string) return {binary(function, c[0], c[1])};
  const Value a = shaped_like(c.any(0)), b = shaped_like(c.any(1));
  constexpr const char* reason = "work on text has no formula";
  if (!a || !b) throw Uncountable(reason);
  throw Uncountable(reason, {spec_of(broadcast_dims(a.dims(), b.dims()), ElementType::boolean)});
}

/// Among single elements the ranks may differ, and the result keeps its stored shape.
inline Values lower_select(const Call& c) {
  const auto is_single = [](const Value& x) { return identical(x.element_length(), 1); };
  const bool mixed =
      std::ranges::all_of(c.tensors(), is_single) && (c[0].rank() != c[1].rank() || c[1].rank() != c[2].rank());
  const Value chosen = select_rows(c[0], c[1], c[2]);
  return {mixed ? viewed(chosen, c.output().shape) : chosen};
}

inline Values lower_clamp(const Call& c) {
  return {binary(Binary::minimum, binary(Binary::maximum, c[1], c[0]), c[2])};
}

inline Values lower_compare(const Call& c) {
  using enum Binary;
  constexpr Binary directions[] = {equal, not_equal, greater_equal, greater, less_equal, less};
  const auto direction = c.options.scalar<std::uint32_t>(0);
  if (direction >= std::size(directions)) fail_import("its direction of comparison is not one of the six");
  return {binary(directions[direction], c[0], c[1])};
}

inline constexpr Rule pointwise_rules[] = {
    {"ADD",
     [](const Call& c) {
       return Values{c.activated(with_operands(c[0] + c[1], {c[0], c[1]}), 0)};
     }},
    {"SUB", of_two_activated<Binary::subtract>},
    {"MUL", lower_multiply},
    {"DIV", of_two_activated<Binary::divide>},
    {"STABLEHLO_ADD", of_two<Binary::add>},
    {"STABLEHLO_SUBTRACT", of_two<Binary::subtract>},
    {"STABLEHLO_MULTIPLY", of_two<Binary::multiply>},
    {"STABLEHLO_DIVIDE", of_two<Binary::divide>},
    {"STABLEHLO_REMAINDER", of_two<Binary::remainder>},
    {"FLOOR_DIV", of_two<Binary::floor_divide>},
    {"FLOOR_MOD", of_two<Binary::modulo>},
    {"POW STABLEHLO_POWER", of_two<Binary::pow>},
    {"MAXIMUM STABLEHLO_MAXIMUM", of_two<Binary::maximum>},
    {"MINIMUM STABLEHLO_MINIMUM", of_two<Binary::minimum>},
    {"ATAN2", of_two<Binary::atan2>},
    {"SQUARED_DIFFERENCE", of_two<Binary::squared_difference>},
    {"PRELU", of_two<Binary::leaky>},
    {"EQUAL", [](const Call& c) { return equality(Binary::equal, c); }},
    {"NOT_EQUAL", [](const Call& c) { return equality(Binary::not_equal, c); }},
    {"LESS", of_two<Binary::less>},
    {"LESS_EQUAL", of_two<Binary::less_equal>},
    {"GREATER", of_two<Binary::greater>},
    {"GREATER_EQUAL", of_two<Binary::greater_equal>},
    {"LOGICAL_AND", of_two<Binary::logical_and>},
    {"LOGICAL_OR", of_two<Binary::logical_or>},
    {"STABLEHLO_AND", of_two<Binary::bitwise_and>},
    {"STABLEHLO_OR", of_two<Binary::bitwise_or>},
    {"BITWISE_XOR", of_two<Binary::bitwise_xor>},
    {"STABLEHLO_SHIFT_LEFT", of_two<Binary::shift_left>},
    {"RIGHT_SHIFT", of_two<Binary::shift_right>},
    {"LOGICAL_NOT", of_one<Unary::logical_not>},
    {"NEG STABLEHLO_NEGATE", of_one<Unary::negate>},
    {"ABS STABLEHLO_ABS", of_one<Unary::abs>},
    {"SIGN", of_one<Unary::sign>},
    {"FLOOR STABLEHLO_FLOOR", of_one<Unary::floor>},
    {"CEIL", of_one<Unary::ceil>},
    {"ROUND", of_one<Unary::round>},
    {"SQUARE", of_one<Unary::square>},
    {"SQRT", of_one<Unary::sqrt>},
    {"RSQRT STABLEHLO_RSQRT", of_one<Unary::rsqrt>},
    {"EXP STABLEHLO_EXPONENTIAL", of_one<Unary::exp>},
    {"LOG STABLEHLO_LOG", of_one<Unary::log>},
    {"SIN", of_one<Unary::sin>},
    {"COS STABLEHLO_COSINE", of_one<Unary::cos>},
    {"TANH STABLEHLO_TANH", of_one<Unary::tanh>},
    {"LOGISTIC STABLEHLO_LOGISTIC", of_one<Unary::sigmoid>},
    {"RELU", of_one<Unary::relu>},
    {"RELU6", of_one<Unary::relu6>},
    {"RELU_N1_TO_1", of_one<Unary::clip>},
    {"ELU", of_one<Unary::elu>},
    {"HARD_SWISH", of_one<Unary::hard_swish>},
    {"RELU_0_TO_1", [](const Call& c) { return Values{unary(Unary::clip, c[0], 0, 1)}; }},
    {"LEAKY_RELU", [](const Call& c) { return Values{unary(Unary::leaky_relu, c[0], c.options.scalar<float>(0))}; }},
    {"GELU", [](const Call& c) { return Values{unary(c.options.flag(0) ? Unary::gelu_tanh : Unary::gelu, c[0])}; }},
    {"STABLEHLO_CBRT", [](const Call& c) { return Values{unary(Unary::power, stand_in(c[0]), 1.0 / 3)}; }},
    {"SELECT", lower_select},
    {"SELECT_V2 STABLEHLO_SELECT", [](const Call& c) { return Values{where(c[0], c[1], c[2])}; }},
    {"ADD_N", lower_add_n},
    {"STABLEHLO_CLAMP", lower_clamp},
    {"STABLEHLO_COMPARE", lower_compare},
};

}  // namespace flopwise::detail::tflite
