// Arithmetic on complex tensors, and the Fourier transforms. A complex tensor is two real ones, so a complex weight is
// two parameters, and an op costs what its spelling in real ops does.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "flopwise/import/tensorflow/call.hpp"

namespace flopwise::detail::tf {

inline Complex complex_input(const Call& c, std::size_t i) { return complex_of(is_complex(c.any(i)) ? c.in[i] : c[i]); }

inline Values complex_result(const Complex& z) { return {complex_value(z)}; }

/// The ops that are linear over the real numbers: their rule for real tensors serves for each part.
inline constexpr std::string_view partwise_ops =
    "Add AddV2 Sub Neg AddN AccumulateNV2 BiasAdd BiasAddGrad Sum Mean Cumsum UnsortedSegmentSum ZerosLike Reshape "
    "ExpandDims Squeeze Transpose ConcatV2 Concat Pack Unpack Split SplitV Slice StridedSlice StridedSliceGrad "
    "ReverseV2 Roll Pad PadV2 MirrorPad Tile BroadcastTo Fill Gather GatherV2 GatherNd ResourceGather Select SelectV2 "
    "ScatterNd TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorStridedSliceUpdate SpaceToBatchND "
    "BatchToSpaceND SpaceToDepth DepthToSpace MatrixBandPart MatrixDiagV3 MatrixDiagPartV3 MatrixSetDiagV3 Einsum";

inline Values lower_partwise(const Call& c, const Rule& rule) {
  const Values reals = with_part(c.in, 0), imaginaries = with_part(c.in, 1);
  Values results = rule.lower({c.lowering, c.def, reals});
  const Values seconds = rule.lower({c.lowering, c.def, imaginaries});
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = complex_value({results[i], seconds[i]});
  return results;
}

/// The ops that are linear in each of two inputs: their rule for real tensors is applied four times.
inline constexpr std::string_view bilinear_ops = "Mul MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum";

inline Values lower_bilinear(const Call& c, const Rule& rule) {
  const auto operand = [&](std::size_t i, std::string_view adjoint) {
    return c.def.flag(adjoint) ? conjugate(complex_input(c, i)) : complex_input(c, i);
  };
  const Complex a = operand(0, "adj_x"), b = operand(1, "adj_y");
  const auto product = [&](const Value& x, const Value& y) { return rule.lower({c.lowering, c.def, {x, y}})[0]; };
  return complex_result(complex_product(a, b, product));
}

inline Values lower_make_complex(const Call& c) {
  const Lengths shape = broadcast_lengths(c.shape(0), c.shape(1));
  return complex_result({expand(c[0], shape), expand(c[1], shape)});
}

/// A cast to a real type drops the imaginary part.
inline Values lower_complex_cast(const Call& c) {
  const auto type = complex_part_type(c.def.data_type("DstT", dt_float));
  if (!type) return {cast(real_part(c.any(0)), c.type("DstT"))};
  if (!is_complex(c.any(0))) return complex_result(as_complex(cast(c[0], *type)));
  const Complex z = complex_input(c, 0);
  return complex_result({cast(z.real, *type), cast(z.imaginary, *type)});
}

inline Complex complex_exp(const Complex& z) { return from_polar(unary(Unary::exp, z.real), z.imaginary); }
inline Complex complex_log(const Complex& z) { return {unary(Unary::log, magnitude(z)), phase(z)}; }
inline Complex complex_root(const Complex& z) {
  const Value length = root(magnitude(z));
  return from_polar(length, phase(z) * 0.5);
}
inline Complex complex_square(const Complex& z) { return z * z; }
inline Complex complex_sign(const Complex& z) { return z / magnitude(z); }
inline Complex complex_reciprocal(const Complex& z) {
  const Value size = squared_magnitude(z);
  return conjugate(z) / size;
}
inline Complex complex_ones(const Complex& z) { return as_complex(expand(like(z.real, 1), z.real.lengths())); }

template <Complex (*Function)(const Complex&)>
Values of_complex(const Call& c) {
  return complex_result(Function(complex_input(c, 0)));
}

inline Values lower_complex_quotient(const Call& c) {
  const Complex a = complex_input(c, 0), b = complex_input(c, 1);
  if (c.def.op != "DivNoNan") return complex_result(a / b);
  const Complex numerator = a * conjugate(b);
  const Value size = squared_magnitude(b), defined = size > 0, zero = like(size, 0);
  const Complex quotient = numerator / size;
  return complex_result({where(defined, quotient.real, zero), where(defined, quotient.imaginary, zero)});
}

inline Values lower_complex_power(const Call& c) {
  const Complex logarithm = complex_log(complex_input(c, 0));
  return complex_result(complex_exp(logarithm * complex_input(c, 1)));
}

inline Values lower_complex_equality(const Call& c) {
  const Complex a = complex_input(c, 0), b = complex_input(c, 1);
  const bool equal = c.def.op == "Equal";
  const Binary test = equal ? Binary::equal : Binary::not_equal;
  const Value reals = binary(test, a.real, b.real);
  return {binary(equal ? Binary::logical_and : Binary::logical_or, reals, binary(test, a.imaginary, b.imaginary))};
}

inline Values lower_conjugate_transpose(const Call& c) {
  const Complex z = conjugate(complex_input(c, 0));
  return complex_result({permute(z.real, c.integers(1)), permute(z.imaginary, c.integers(1))});
}

/// What takes the place of an op's rule when it reads or makes a complex tensor.
inline constexpr Rule complex_rules[] = {
    {"Cast", lower_complex_cast},
    {"RealDiv Div DivNoNan", lower_complex_quotient},
    {"Pow", lower_complex_power},
    {"Equal NotEqual", lower_complex_equality},
    {"ConjugateTranspose", lower_conjugate_transpose},
    {"Square", of_complex<complex_square>},
    {"Reciprocal Inv", of_complex<complex_reciprocal>},
    {"Exp", of_complex<complex_exp>},
    {"Log", of_complex<complex_log>},
    {"Sqrt", of_complex<complex_root>},
    {"Sign", of_complex<complex_sign>},
    {"OnesLike", of_complex<complex_ones>},
};

/// Lowers a node on complex tensors, given its `rule` for real ones.
inline Values lower_complex(const Call& c, const Rule& rule) {
  const std::string_view op = c.def.op;
  for (const Rule& own : complex_rules)
    if (has_word(own.ops, op)) return own.lower(c);
  if (has_word(bilinear_ops, op) && c.in.size() == 2) return lower_bilinear(c, rule);
  if (has_word(partwise_ops, op) && (op != "Einsum" || c.in.size() == 1)) return lower_partwise(c, rule);
  throw Uncountable("TensorFlow op " + in_quotes(op) + " is not supported on complex numbers");
}

/// How many of the last axes an op of the FFT family transforms.
inline std::size_t transformed_axes(const Call& c) {
  return c.def.op.ends_with("3D") ? 3 : c.def.op.ends_with("2D") ? 2 : 1;
}

inline Values lower_fft(const Call& c) {
  return complex_result(fft(complex_input(c, 0), static_cast<Dim>(transformed_axes(c)), c.def.op.starts_with('I')));
}

inline Values lower_real_fft(const Call& c) {
  return complex_result(from_pairs(real_fft(c[0], c.integers(1, transformed_axes(c)))));
}

inline Values lower_inverse_real_fft(const Call& c) {
  const Dims lengths = c.integers(1, transformed_axes(c));
  return {inverse_real_fft(as_pairs(complex_input(c, 0)), lengths)};
}

/// The ops that exist only for complex tensors.
inline constexpr Rule fourier_rules[] = {
    {"Complex", lower_make_complex},
    {"Real", [](const Call& c) { return Values{complex_input(c, 0).real}; }},
    {"Imag", [](const Call& c) { return Values{complex_input(c, 0).imaginary}; }},
    {"ComplexAbs", [](const Call& c) { return Values{magnitude(complex_input(c, 0))}; }},
    {"Angle", [](const Call& c) { return Values{phase(complex_input(c, 0))}; }},
    {"Conj", [](const Call& c) { return is_complex(c.any(0)) ? of_complex<conjugate>(c) : Values{c.any(0)}; }},
    {"FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", lower_fft},
    {"RFFT RFFT2D RFFT3D", lower_real_fft},
    {"IRFFT IRFFT2D IRFFT3D", lower_inverse_real_fft},
};

}  // namespace flopwise::detail::tf
