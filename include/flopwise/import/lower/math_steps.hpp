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
inline Value whole(const Value& x, Length value) { return x.lowering().constant(Constant::scalar_of(value), x.type()); }

/// The int64 list `0, 1, ...` of `count` elements, in the graph of `x`.
inline Value iota(const Value& x, Length count) {
  return x.lowering().folded_lazily({}, {count}, ElementType::int64, [count](const Arguments&) {
    return fold::range(Constant::scalar(0), Constant::scalar(1), count.fixed());
  });
}

inline Value cast(const Value& x, ElementType type) {
  if (is_traced(x) && x.type() == type) return x;
  const Folder copy = [](const Arguments& in) { return *in[0]; };
  return x.lowering().apply(Cast{type}, {x}, bit_size(type) < 16 && is_float(type) ? Folder{} : copy);
}

/// `a` and `b` are the constants of `Pointwise`.
inline Value unary(Unary function, const Value& x, double a = 0, double b = 0) {
  Folder folder;
  const auto with = [](Binary second, const Constant& values, double number) {
    return fold::binary(second, values, Constant::real(number, Constant::Kind::float64));
  };
  if (fold::can_fold(function))
    folder = [function](const Arguments& in) { return fold::unary(function, *in[0]); };
  else if (function == Unary::scale || function == Unary::shift)
    folder = [=](const Arguments& in) {
      return with(function == Unary::scale ? Binary::multiply : Binary::add, *in[0], a);
    };
  else if (function == Unary::clip)
    folder = [=](const Arguments& in) { return with(Binary::minimum, with(Binary::maximum, *in[0], a), b); };
  else if (function == Unary::relu)
    folder = [=](const Arguments& in) { return with(Binary::maximum, *in[0], 0); };
  return x.lowering().apply(Pointwise{function, a, b}, {x}, std::move(folder));
}

/// A known condition and one that depends on data, as in a loop's test: the result is the one that decides.
inline Value partly_known(const Value& known, const Value& open) {
  if (known.facts().values->get().real_at(0) == 0) return known;
  if (open.facts().foreseen || open.facts().bounded) return open;
  Value::Facts facts = open.facts();
  facts.bounded = std::make_shared<const Value>(open);
  return Value(std::move(facts));
}

inline Value binary(Binary function, const Value& a, const Value& b) {
  if (function == Binary::logical_and && a.rank() + b.rank() == 0 && a.has_values() != b.has_values())
    return a.has_values() ? partly_known(a, b) : partly_known(b, a);
  Folder folder;
  if (fold::can_fold(function))
    folder = [function](const Arguments& in) { return fold::binary(function, *in[0], *in[1]); };
  return a.lowering().apply(Elementwise{function}, {a, b}, std::move(folder));
}

// C++ leaves open which operand is evaluated first, and peak memory depends on the order of the nodes. So at most one
// operand of an operator should add nodes; name the other first. A number adds none.
inline Value operator+(const Value& a, const Value& b) { return binary(Binary::add, a, b); }
inline Value operator-(const Value& a, const Value& b) { return binary(Binary::subtract, a, b); }
inline Value operator*(const Value& a, const Value& b) { return binary(Binary::multiply, a, b); }
inline Value operator/(const Value& a, const Value& b) { return binary(Binary::divide, a, b); }
inline Value operator+(const Value& a, double b) { return a + like(a, b); }
inline Value operator-(double a, const Value& b) { return like(b, a) - b; }
inline Value operator*(const Value& a, double b) { return a * like(a, b); }
inline Value operator/(const Value& a, double b) { return a / like(a, b); }
inline Value operator<(const Value& a, double b) { return binary(Binary::less, a, like(a, b)); }
inline Value operator>(const Value& a, double b) { return binary(Binary::greater, a, like(a, b)); }
inline Value operator-(const Value& x) { return unary(Unary::negate, x); }
inline Value squared(const Value& x) { return unary(Unary::square, x); }
inline Value root(const Value& x) { return unary(Unary::sqrt, x); }
inline Value inverse_root(const Value& x) { return unary(Unary::rsqrt, x); }

/// These add nothing to the graph where they would change nothing.
inline Value scaled(const Value& x, double factor) { return factor == 1 ? x : unary(Unary::scale, x, factor); }
inline Value shifted(const Value& x, double term) { return term == 0 ? x : unary(Unary::shift, x, term); }

inline Value where(const Value& condition, const Value& a, const Value& b) {
  return a.lowering().apply(Where{}, {condition, a, b},
                            [](const Arguments& in) { return fold::where(*in[0], *in[1], *in[2]); });
}

/// Over `axes`. None means none, not all.
inline Value reduce(Reduction kind, const Value& x, const Dims& axes, bool keep_axes) {
  if (axes.empty()) return is_traced(x) ? x : reduce(kind, unsqueeze(x, {0}), {0}, false);
  constexpr std::pair<Reduction, Binary> foldable[] = {
      {Reduction::sum, Binary::add},     {Reduction::product, Binary::multiply}, {Reduction::min, Binary::minimum},
      {Reduction::max, Binary::maximum}, {Reduction::any, Binary::logical_or},   {Reduction::all, Binary::logical_and}};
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

/// Applies an op to `x` and to those of its `weights` that are there.
inline Value apply_layer(const AnyOp& op, const Value& x, Values weights = {}) {
  std::erase_if(weights, [](const Value& weight) { return !weight; });
  const ElementType sums = accumulator_of(x);
  return x.lowering().apply_all(op, {x}, weights, {}, sums == x.type() ? std::nullopt : std::optional(sums))[0];
}

}  // namespace flopwise::detail::steps
