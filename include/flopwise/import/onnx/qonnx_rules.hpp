// QONNX, which Brevitas and QKeras models are exported to. Its tensors stay floats: each op rounds to a grid of any
// number of bits and scales back, so it is a quantization to the narrowest type that holds the grid, and its inverse.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string_view>
#include <utility>

#include "flopwise/import/lower/quantize_steps.hpp"
#include "flopwise/import/onnx/control_rules.hpp"
#include "flopwise/import/onnx/quantized_rules.hpp"

namespace flopwise::detail::onnx {

/// A scale and a zero point in the form that `Quantize` takes.
struct Grid {
  Value scale, zero_point;
  Dim axis = 0, block = 0;

  [[nodiscard]] Value codes(const Value& x, const Quantize& op) const {
    return convert(op, x, scale, zero_point, axis, block, op.type);
  }
  [[nodiscard]] Value reals(const Value& codes, ElementType type) const {
    return dequantize(codes, scale, zero_point, axis, block, type);
  }
};

/// In QONNX both broadcast against `x`. Those that vary along several axes become blocks of one element.
inline Grid grid_of(const Value& x, const Value& scale, const Value& given_zero_point) {
  const Value zero_point = is_zero(given_zero_point) ? Value{} : given_zero_point;
  Lengths shape = zero_point ? broadcast_dims(scale.dims(), zero_point.dims()) : scale.lengths();
  const auto is_long = [](Length size) { return size != 1; };
  const bool list = std::ranges::count_if(shape, is_long) <= 1;
  const Dim axis = std::ranges::find_if(shape, is_long) - shape.end();
  if (!list) shape = x.lengths();
  const auto spread = [&](const Value& part) {
    if (!part) return part;
    const Value all = identical(part.lengths(), shape) ? part : expand(part, shape);
    return list && all.rank() > 1 ? flat(all) : all;
  };
  const Value scales = spread(scale);
  return {scales, spread(zero_point), list ? axis : 0, list ? 0 : 1};
}

/// The largest value of an input that gives a number of bits, perhaps for each channel.
inline int bit_width(const OnnxNode& node, std::size_t index) {
  if (!node.input(index).has_values())
    throw Uncountable("its number of bits is not known from the file", {node.input(0).spec()});
  const Dims widths = node.input_integers(index);
  const Dim widest = widths.empty() ? -1 : std::ranges::max(widths);
  if (widest < 0 || widest > 64) fail_import("a number of bits must be from 0 to 64");
  return static_cast<int>(widest);
}

/// A narrow range leaves out the lowest signed value, or the highest unsigned one.
inline Quantize integer_grid(int bits, bool is_signed, bool narrow) {
  using enum ElementType;
  const ElementType type = bits <= 4    ? (is_signed ? int4 : uint4)
                           : bits <= 8  ? (is_signed ? int8 : uint8)
                           : bits <= 16 ? (is_signed ? int16 : uint16)
                           : bits <= 32 ? (is_signed ? int32 : uint32)
                                        : (is_signed ? int64 : uint64);
  const double values = std::ldexp(1.0, bits), spare = narrow ? 1 : 0;
  return {.type = type,
          .lowest = is_signed ? spare - values / 2 : 0,
          .highest = is_signed ? values / 2 - 1 : values - 1 - spare};
}

inline Value bipolar(const Value& x, const Value& scale) {
  const Value signs = cast(unary(Unary::sign, x), ElementType::int4);
  return grid_of(x, scale, {}).reals(signs, x.type());
}

inline void lower_int_quant(OnnxNode& node) {
  const Value& x = node.input(0);
  const bool is_signed = node.flag("signed", true), narrow = node.flag("narrow", true);
  const int bits = bit_width(node, 3);
  if (bits == 1 && is_signed) return node.output(bipolar(x, node.input(1)));
  const Grid grid = grid_of(x, node.input(1), node.input(2));
  node.output(grid.reals(grid.codes(x, integer_grid(bits, is_signed, narrow)), x.type()));
}

inline void lower_float_quant(OnnxNode& node) {
  const Value& x = node.input(0);
  const int bits = 1 + bit_width(node, 2) + bit_width(node, 3);
  using enum ElementType;
  const Grid grid = grid_of(x, node.input(1), {});
  const ElementType type = bits <= 4 ? float4 : bits <= 8 ? float8 : bits <= 16 ? float16 : float32;
  node.output(grid.reals(grid.codes(x, Quantize{type}), x.type()));
}

/// Drops low bits of integers. The first version takes five inputs; the second also has a scale for its result.
inline void lower_trunc(OnnxNode& node) {
  const Value& x = node.input(0);
  const bool is_signed = node.flag("signed", true), narrow = node.flag("narrow");
  const Grid grid = grid_of(x, node.input(1), node.input(2));
  if (!node.has_input(5)) {
    const double step = std::ldexp(1.0, bit_width(node, 4) - bit_width(node, 3));
    const Value codes = cast(grid.codes(x, Quantize{ElementType::int32}), x.type());
    return node.output(grid.reals(unary(Unary::floor, scaled(codes, step)), x.type()));
  }
  const Quantize range = integer_grid(bit_width(node, 5), is_signed, narrow);
  const Value step = node.input(4) / node.input(1);
  const Value codes = cast(grid.codes(x, Quantize{ElementType::int32}), x.type());
  const Value fewer = grid_of(x, like(x, 1) / step, {}).reals(codes, x.type());
  const Value kept = unary(Unary::floor, unary(Unary::clip, fewer, range.lowest, range.highest));
  const Value zero_point = grid.zero_point ? node.input(2) / step : Value{};
  node.output(grid_of(x, node.input(4), zero_point).reals(kept, x.type()));
}

/// Counts the thresholds of its channel that each element reaches, one threshold after the other.
inline void lower_multi_threshold(OnnxNode& node) {
  const Value &x = node.input(0), &thresholds = node.input(1);
  if (thresholds.rank() != 2 || thresholds.dim(1) < 1) fail_import("the thresholds must be channels x steps");
  const std::size_t named = node.text("data_layout", x.rank() == 3 ? "NWC" : "NC").find('C');
  const Dim axis = x.rank() < 2 ? 0 : named == std::string_view::npos ? 1 : static_cast<Dim>(named);
  const Dim steps = thresholds.dim(1);
  const auto reaches = [&](Dim step) {
    const Value level = along_axis(narrow(thresholds, 1, step, 1), axis, x.rank());
    return cast(binary(Binary::greater_equal, x, level), x.type());
  };
  Value count = reaches(0);
  const bool rolled = steps > unrolled_trips;
  Count& runs = x.lowering().site().runs;
  const Count outer = std::exchange(runs, runs * (rolled ? steps - 1 : 1));
  for (Dim step = 1; step < (rolled ? 2 : steps); ++step) count = count + reaches(step);
  runs = outer;
  node.output(shifted(scaled(count, node.real("out_scale", 1)), node.real("out_bias", 0)));
}

/// The same ops have had three domains.
inline constexpr std::string_view qonnx_domains[] = {"qonnx.custom_op.general", "finn.custom_op.general",
                                                     "onnx.brevitas"};

/// By their names without a domain.
inline constexpr Rule qonnx_rules[] = {
    {"Quant", lower_int_quant},
    {"IntQuant", lower_int_quant},
    {"BipolarQuant", [](OnnxNode& node) { node.output(bipolar(node.input(0), node.input(1))); }},
    {"FloatQuant", lower_float_quant},
    {"Trunc", lower_trunc},
    {"MultiThreshold", lower_multi_threshold},
};

}  // namespace flopwise::detail::onnx
