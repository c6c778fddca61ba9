// The library's arithmetic ops, as functions on an importer's tensors. On constants most of them fold.
#pragma once

#include <optional>
#include <utility>

#include "flopwise/import/lower/fold_arithmetic.hpp"
#include "flopwise/import/lower/layout_steps.hpp"
#include "flopwise/ops/elementwise.hpp"
#include "flopwise/ops/matmul.hpp"
#include "flopwise/ops/pointwise.hpp"
#include "flopwise/ops/reduction.hpp"

namespace flopwise::detail::steps {

/// A scalar of the type of `x`.
inline Value like(const Value& x, double value) {
  return x.lowering().constant(Constant::real(value, Constant::Kind::float64), x.type());
}
inline Value whole(const Value& x, Dim value) { return x.lowering().constant(Constant::scalar(value), x.type()); }

/// The int64 list `0, 1, ...` of `count` elements, in the graph of `x`.
inline Value iota(const Value& x, Dim count) {
  return x.lowering().folded_lazily({}, {count}, ElementType::int64, [count](const Arguments&) {
    return fold::range(Constant::scalar(0), Constant::scalar(count), Constant::scalar(1));
  });
}

inline Value cast(const Value& x, ElementType type) {
  const Folder copy = [](const Arguments& in) { return *in[0]; };
  return x.lowering().apply(Cast{type}, {x}, bit_size(type) < 16 && is_float(type) ? Folder{} : copy);
}

inline std::optional<fold::Unary> folding_of(Unary function) {
  switch (function) {
    case Unary::negate: return fold::Unary::negate;
    case Unary::abs: return fold::Unary::abs;
    case Unary::sign: return fold::Unary::sign;
    case Unary::floor: return fold::Unary::floor;
    case Unary::ceil: return fold::Unary::ceil;
    case Unary::round: return fold::Unary::round;
    case Unary::sqrt: return fold::Unary::sqrt;
    case Unary::reciprocal: return fold::Unary::reciprocal;
    case Unary::exp: return fold::Unary::exp;
    case Unary::log: return fold::Unary::log;
    case Unary::logical_not: return fold::Unary::logical_not;
    default: return std::nullopt;
  }
}

inline std::optional<fold::Binary> folding_of(Binary function) {
  switch (function) {
    case Binary::add: return fold::Binary::add;
    case Binary::subtract: return fold::Binary::subtract;
    case Binary::multiply: return fold::Binary::multiply;
    case Binary::divide: return fold::Binary::divide;
    case Binary::floor_divide: return fold::Binary::floor_divide;
    case Binary::modulo: return fold::Binary::modulo;
    case Binary::remainder: return fold::Binary::remainder;
    case Binary::maximum: return fold::Binary::max;
    case Binary::minimum: return fold::Binary::min;
    case Binary::pow: return fold::Binary::power;
    case Binary::equal: return fold::Binary::equal;
    case Binary::not_equal: return fold::Binary::not_equal;
    case Binary::less: return fold::Binary::less;
    case Binary::less_equal: return fold::Binary::less_equal;
    case Binary::greater: return fold::Binary::greater;
    case Binary::greater_equal: return fold::Binary::greater_equal;
    case Binary::logical_and: return fold::Binary::logical_and;
    case Binary::logical_or: return fold::Binary::logical_or;
    case Binary::logical_xor: return fold::Binary::logical_xor;
    default: return std::nullopt;
  }
}

/// `a` and `b` are the constants of `Pointwise`.
inline Value unary(Unary function, const Value& x, double a = 0, double b = 0) {
  Folder folder;
  const auto with = [](fold::Binary second, const Constant& values, double number) {
    return fold::binary(second, values, Constant::real(number, Constant::Kind::float64));
  };
  if (const auto same = folding_of(function))
    folder = [same = *same](const Arguments& in) { return fold::unary(same, *in[0]); };
  else if (function == Unary::scale || function == Unary::shift)
    folder = [=](const Arguments& in) {
      return with(function == Unary::scale ? fold::Binary::multiply : fold::Binary::add, *in[0], a);
    };
  else if (function == Unary::clip)
    folder = [=](const Arguments& in) { return with(fold::Binary::min, with(fold::Binary::max, *in[0], a), b); };
  else if (function == Unary::relu)
    folder = [=](const Arguments& in) { return with(fold::Binary::max, *in[0], 0); };
  return x.lowering().apply(Pointwise{function, a, b}, {x}, std::move(folder));
}

inline Value binary(Binary function, const Value& a, const Value& b) {
  Folder folder;
  if (const auto same = folding_of(function))
    folder = [same = *same](const Arguments& in) { return fold::binary(same, *in[0], *in[1]); };
  return a.lowering().apply(Elementwise{function}, {a, b}, std::move(folder));
}

inline Value operator+(const Value& a, const Value& b) { return binary(Binary::add, a, b); }
inline Value operator-(const Value& a, const Value& b) { return binary(Binary::subtract, a, b); }
inline Value operator*(const Value& a, const Value& b) { return binary(Binary::multiply, a, b); }
inline Value operator/(const Value& a, const Value& b) { return binary(Binary::divide, a, b); }

/// These add nothing to the graph where they would change nothing.
inline Value scaled(const Value& x, double factor) { return factor == 1 ? x : unary(Unary::scale, x, factor); }
inline Value shifted(const Value& x, double term) { return term == 0 ? x : unary(Unary::shift, x, term); }

inline Value where(const Value& condition, const Value& a, const Value& b) {
  return a.lowering().apply(Where{}, {condition, a, b},
                            [](const Arguments& in) { return fold::where(*in[0], *in[1], *in[2]); });
}

/// Over `axes`. None means none, not all.
inline Value reduce(Reduction kind, const Value& x, const Dims& axes, bool keep_axes) {
  if (axes.empty()) return reduce(kind, unsqueeze(x, {0}), {0}, false);
  constexpr std::pair<Reduction, fold::Binary> foldable[] = {
      {Reduction::sum, fold::Binary::add},        {Reduction::product, fold::Binary::multiply},
      {Reduction::min, fold::Binary::min},        {Reduction::max, fold::Binary::max},
      {Reduction::any, fold::Binary::logical_or}, {Reduction::all, fold::Binary::logical_and}};
  Folder folder;
  for (const auto& entry : foldable)
    if (entry.first == kind)
      folder = [=](const Arguments& in) { return fold::reduce(entry.second, *in[0], axes, keep_axes); };
  return x.lowering().apply(Reduce{kind, axes_of(x, axes), keep_axes}, {x}, std::move(folder));
}

inline Value softmax(const Value& x, Dim axis) { return x.lowering().apply(Softmax{axis_of(x, axis)}, {x}); }
inline Value log_softmax(const Value& x, Dim axis) { return x.lowering().apply(LogSoftmax{axis_of(x, axis)}, {x}); }

inline Value matmul(const Value& a, const Value& b, bool transpose_a = false, bool transpose_b = false) {
  return a.lowering().apply(MatMul{transpose_a, transpose_b}, {a, b});
}

/// The type that sums of products of `x` are kept in: int32 for quantized integers.
inline ElementType accumulator_of(const Value& x) {
  return is_float(x.type()) || bit_size(x.type()) > 16 ? x.type() : ElementType::int32;
}

inline Value widened_matmul(const Value& a, const Value& b, bool transpose_a = false, bool transpose_b = false) {
  return a.lowering().apply_all(MatMul{transpose_a, transpose_b}, {a, b}, {}, {}, accumulator_of(a))[0];
}

}  // namespace flopwise::detail::steps
