// Writes the ops that work element by element, and quantization.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "flopwise/export/call.hpp"
#include "flopwise/ops/elementwise.hpp"
#include "flopwise/ops/pointwise.hpp"
#include "flopwise/ops/quantize.hpp"

namespace flopwise::detail::onnx_export {

/// Applies any function but those on bits and truth values. Only those that `keeps_integers` take another type.
inline Name apply_function(Builder& file, const Pointwise& op, const Name& x, ElementType type = real_type) {
  const auto number = [&](double value) { return file.number(value, type); };
  const auto of = [&](const char* function) { return file.op(function, {x}); };
  const auto hard_sigmoid = [&] { return file.op("HardSigmoid", {x}, {{"alpha", op.a}, {"beta", op.b}}); };
  switch (op.function) {
    case Unary::relu: return of("Relu");
    case Unary::relu6: return file.op("Clip", {x, number(0), number(6)});
    case Unary::clip: return file.op("Clip", {x, number(op.a), number(op.b)});
    case Unary::leaky_relu: return file.op("LeakyRelu", {x}, {{"alpha", op.a}});
    case Unary::thresholded_relu: return file.op("ThresholdedRelu", {x}, {{"alpha", op.a}});
    case Unary::elu: return file.op("Elu", {x}, {{"alpha", op.a}});
    case Unary::selu: return file.op("Selu", {x}, {{"alpha", op.a}, {"gamma", op.b}});
    case Unary::celu: return op.a == 0 ? of("Relu") : file.op("Celu", {x}, {{"alpha", op.a}});
    case Unary::gelu: return of("Gelu");
    case Unary::gelu_tanh: return file.op("Gelu", {x}, {{"approximate", "tanh"}});
    case Unary::silu: return file.op("Mul", {x, of("Sigmoid")});
    case Unary::hard_sigmoid: return hard_sigmoid();
    case Unary::hard_swish:
      return op.a == HardSwish::usual.a && op.b == HardSwish::usual.b ? of("HardSwish")
                                                                      : file.op("Mul", {x, hard_sigmoid()});
    case Unary::shrink: return file.op("Shrink", {x}, {{"lambd", op.a}, {"bias", op.b}});
    case Unary::shift: return file.op("Add", {x, number(op.a)});
    case Unary::subtract_from: return file.op("Sub", {number(op.a), x});
    case Unary::scale: return file.op("Mul", {x, number(op.a)});
    case Unary::divide_by: return file.op("Div", {x, number(op.a)});
    case Unary::square: return file.op("Mul", {x, x});
    case Unary::rsqrt: return file.op("Reciprocal", {of("Sqrt")});
    case Unary::power: return file.op("Pow", {x, number(op.a)});
    case Unary::negate: return of("Neg");
    // tanh(x / 2) (exp(x) + 1), which keeps its precision near zero.
    case Unary::expm1:
      return file.op("Mul",
                     {file.op("Tanh", {file.op("Mul", {x, number(0.5)})}), file.op("Add", {of("Exp"), number(1)})});
    case Unary::log1p: return file.op("Log", {file.op("Add", {x, number(1)})});
    case Unary::erfc: return file.op("Sub", {number(1), of("Erf")});
    case Unary::is_finite: return file.op("Less", {of("Abs"), number(HUGE_VAL)});
    default: return of(facts(op.function).name);  // ONNX has the others under our names
  }
}

inline bool keeps_integers(const Pointwise& op) {
  switch (op.function) {
    case Unary::negate:
    case Unary::abs:
    case Unary::sign:
    case Unary::square:
    case Unary::shift:
    case Unary::subtract_from:
    case Unary::scale:
    case Unary::clip: return op.a == std::floor(op.a) && op.b == std::floor(op.b) && std::isfinite(op.a + op.b);
    default: return false;
  }
}

inline void write(const Pointwise& op, Call& call) {
  Builder& file = call.file;
  if (op.function == Unary::logical_not) return call.give(file.op("Not", {call.truths()}), ElementType::boolean);
  if (op.function == Unary::bitwise_not) return call.give(file.op("BitwiseNot", {call.indices(0)}), ElementType::int64);
  const ElementType type = keeps_integers(op) ? call.arithmetic_type() : real_type;
  call.give(apply_function(file, op, file.cast(call.in(), type), type),
            facts(op.function).predicate ? ElementType::boolean : type);
}

inline Name floor_divide(Builder& file, const Name& x, const Name& y, ElementType type) {
  if (type == real_type) return file.op("Floor", {file.op("Div", {x, y})});
  return file.op("Div", {file.op("Sub", {x, file.op("Mod", {x, y})}), y});
}

/// ONNX shifts only unsigned integers.
inline Name power_of_two(Builder& file, const Name& exponent) {
  constexpr ElementType bits = ElementType::uint64;
  const Name shifted = file.op("BitShift", {file.number(1, bits), file.cast(exponent, ElementType::int64, bits)},
                               {{"direction", "LEFT"}});
  return file.cast(shifted, bits, ElementType::int64);
}

inline Name combine(Builder& file, Binary function, const Name& x, const Name& y, ElementType type) {
  const auto both = [&](const char* name) { return file.op(name, {x, y}); };
  const auto negative = [&](const Name& value) { return file.op("Less", {value, file.number(0, type)}); };
  switch (function) {
    case Binary::subtract: return both("Sub");
    case Binary::multiply: return both("Mul");
    case Binary::divide: return both("Div");
    case Binary::floor_divide: return floor_divide(file, x, y, type);
    case Binary::remainder: return file.op("Mod", {x, y}, {{"fmod", true}});
    case Binary::modulo: {
      if (type != real_type) return both("Mod");
      const Name rest = combine(file, Binary::remainder, x, y, type);
      return file.op("Where",
                     {negative(file.op("Mul", {rest, file.op("Sign", {y})})), file.op("Add", {rest, y}), rest});
    }
    case Binary::maximum: return both("Max");
    case Binary::minimum: return both("Min");
    case Binary::atan2: {
      const Name zero = file.number(0);
      const Name angle = file.op("Where", {file.op("Equal", {x, zero}), zero, file.op("Atan", {both("Div")})});
      const Name turn = file.op("Where", {negative(x), file.number(-std::numbers::pi), file.number(std::numbers::pi)});
      return file.op("Where", {negative(y), file.op("Add", {angle, turn}), angle});
    }
    case Binary::squared_difference: return apply_function(file, Square{}, both("Sub"), type);
    case Binary::leaky: return file.op("Where", {negative(x), both("Mul"), x});
    case Binary::shift_left: return file.op("Mul", {x, power_of_two(file, y)});
    case Binary::shift_right: return floor_divide(file, x, power_of_two(file, y), type);
    case Binary::not_equal: return file.op("Not", {both("Equal")});
    case Binary::less_equal: return both("LessOrEqual");
    case Binary::greater_equal: return both("GreaterOrEqual");
    default: return both(facts(function).name);  // ONNX has the others under our names
  }
}

inline void write(const Elementwise& op, Call& call) {
  const Binary function = op.function;
  ElementType type = function == Binary::pow || function == Binary::atan2 ? real_type : call.arithmetic_type();
  if (function >= Binary::bitwise_and && function <= Binary::shift_right) type = ElementType::int64;
  if (function >= Binary::logical_and) type = ElementType::boolean;
  // PRelu broadcasts only its slopes.
  if (function == Binary::leaky && type == real_type && call.inputs.size() == 2 && call.in().dims == call.out())
    return call.give(call.file.op("PRelu", {call.real(0), call.real(1)}));
  Value result = call.in();
  for (std::size_t i = 1; i < call.inputs.size(); ++i) {
    const Name left = call.file.cast(result, type);
    result.name = combine(call.file, function, left, call.file.cast(call.in(i), type), type);
    result.type = facts(function).predicate ? ElementType::boolean : type;
  }
  call.give(result.name, result.type);
}

inline void write(const Where& /*op*/, Call& call) {
  const ElementType type = call.arithmetic_type(1);
  call.give(call.file.op("Where", {call.truths(), call.file.cast(call.in(1), type), call.file.cast(call.in(2), type)}),
            type);
}

inline void write(const PReLU& op, Call& call) {
  const int rank = call.in().rank(), later = op.per_channel ? rank - 1 - channel_axis(op.layout, rank) : 0;
  const Name slopes = call.file.unsqueeze(call.weight("weight"), counting(1, later + 1));
  call.give(call.file.op("PRelu", {call.real(), rank == 0 ? call.file.reshape(slopes, {}) : slopes}));
}

inline void write(const Dropout& /*op*/, Call& call) { call.give(call.in().name, call.in().type); }

inline void write(const TrainingDropout& op, Call& call) {
  Builder& file = call.file;
  call.give(op.rate < 1 ? file.op("Dropout", {call.real(), file.number(op.rate), file.number(1, ElementType::boolean)})
                        : file.filled(call.out(), 0));
}

/// Rounds real numbers to the values of a narrower type, given as a `TensorProto.DataType`.
inline Name rounded_to(Builder& file, const Name& x, int code) {
  return file.op("Cast", {file.op("Cast", {x}, {{"to", code}})}, {{"to", type_code(real_type)}});
}

inline void write(const Cast& op, Call& call) {
  constexpr int float16 = 10, bfloat16 = 16;
  if (op.type == ElementType::float16 || op.type == ElementType::bfloat16)
    return call.give_exactly(rounded_to(call.file, call.real(), op.type == ElementType::float16 ? float16 : bfloat16),
                             real_type);
  const ElementType type = storable(op.type);
  if (bit_size(op.type) != 4 || is_float(op.type)) return call.give_exactly(call.file.cast(call.in(), type), type);
  // Four bits are held in eight, and must wrap as four.
  Builder& file = call.file;
  const Name offset = file.integer(op.type == ElementType::int4 ? 8 : 0);
  const Name wrapped =
      file.op("Sub", {file.op("Mod", {file.op("Add", {call.indices(0), offset}), file.integer(16)}), offset});
  call.give_exactly(file.cast(wrapped, ElementType::int64, type), type);
}

/// The scales and zero points of `Quantize` or `Dequantize`.
class Conversion {
 public:
  Conversion(const Quantization& rule, Call& call) : rule_(rule), call_(call) {}

  /// Whether ONNX's own op takes them, with integers of that type.
  [[nodiscard]] bool is_native(ElementType codes) const {
    if (codes != ElementType::int8 && codes != ElementType::uint8) return codes == ElementType::int32 && !shifts();
    if (call_.inputs.size() > 1) return call_.inputs.size() == 2 || call_.in(2).type == codes;
    const double place = rule_.zero_point + (codes == ElementType::int8 ? 128 : 0);
    return place == std::floor(place) && place >= 0 && place < 256;
  }

  Name native(const char* type, const Name& x, ElementType codes) const {
    Builder& file = call_.file;
    if (call_.inputs.size() == 1)
      return file.op(type, {x, file.number(rule_.scale), file.number(rule_.zero_point, codes)});
    const bool single = call_.spec(1).elements() == 1;
    const Dims dims = single ? Dims{} : call_.in(1).dims;
    Settings settings;
    if (!single) settings.emplace_back("axis", rule_.axis);
    if (!single && rule_.block > 0) {
      file.needs_opset(21);
      settings.emplace_back("block_size", rule_.block);
    }
    const Name zeros = shifts()                      ? file.reshape(call_.in(2), dims)
                       : codes == ElementType::int32 ? ""
                                                     : file.filled(dims, 0, codes);
    return file.op(type, {x, file.reshape({call_.real(1), call_.in(1).dims}, dims), zeros}, settings);
  }

  [[nodiscard]] bool shifts() const {
    return call_.inputs.size() == 1 ? rule_.zero_point != 0 : call_.inputs.size() > 2;
  }
  /// As real numbers that broadcast to the input.
  [[nodiscard]] Name scales() const { return spread(1, rule_.scale); }
  [[nodiscard]] Name zero_points() const { return spread(2, rule_.zero_point); }

 private:
  [[nodiscard]] Name spread(std::size_t input, double constant) const {
    Builder& file = call_.file;
    if (call_.inputs.size() == 1) return file.number(constant);
    const Value given{call_.real(input), call_.in(input).dims};
    if (call_.spec(1).elements() == 1) return file.reshape(given, {});
    const int axis = call_.axis(rule_.axis);
    if (rule_.block == 0)
      return file.reshape(given, with_size(Dims(call_.out().size(), 1), axis, call_.in().dim(axis)));
    Dims blocks = counting(0, call_.in().dim(axis));
    for (Dim& position : blocks) position /= rule_.block;
    return file.gather(file.reshape(given, call_.in(1).dims), axis, blocks);
  }

  const Quantization& rule_;
  Call& call_;
};

/// The least and the greatest value of a type that `Quantize` makes.
inline std::pair<double, double> range_of(ElementType type) {
  if (type == ElementType::float8) return {-448, 448};
  if (is_float(type)) return {-HUGE_VAL, HUGE_VAL};
  const double values = std::ldexp(1.0, bit_size(type)), lowest = name_of(type).starts_with('u') ? 0 : -values / 2;
  return {lowest, lowest + values - 1};
}

inline void write(const Quantize& op, Call& call) {
  if (op.type == ElementType::float4) throw Unwritable("runtimes cannot round to float4");
  Builder& file = call.file;
  const Conversion conversion(op.quantization, call);
  const auto [lowest, highest] = range_of(op.type);
  if (bit_size(op.type) == 8 && op.lowest <= lowest && op.highest >= highest && conversion.is_native(op.type))
    return call.give_exactly(conversion.native("QuantizeLinear", call.real(), op.type), op.type);
  Name y = file.op("Div", {call.real(), conversion.scales()});
  constexpr int float8_e4m3 = 17;
  if (op.type == ElementType::float8) y = rounded_to(file, y, float8_e4m3);
  if (!is_float(op.type)) y = file.op("Round", {y});
  if (conversion.shifts()) y = file.op("Add", {y, conversion.zero_points()});
  y = apply_function(file, Clip(std::max(lowest, op.lowest), std::min(highest, op.highest)), y);
  call.give_exactly(file.cast(y, real_type, storable(op.type)), storable(op.type));
}

inline void write(const Dequantize& op, Call& call) {
  const Conversion conversion(op.quantization, call);
  if (const Value& x = call.in(); conversion.is_native(x.type))
    return call.give_exactly(conversion.native("DequantizeLinear", x.name, x.type), real_type);
  const Name centred = conversion.shifts() ? call.file.op("Sub", {call.real(), conversion.zero_points()}) : call.real();
  call.give_exactly(call.file.op("Mul", {centred, conversion.scales()}), real_type);
}

}  // namespace flopwise::detail::onnx_export
