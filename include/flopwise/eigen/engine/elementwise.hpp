#pragma once
// Activations, broadcast arithmetic and strided copies.

#include "flopwise/eigen/engine/packet.hpp"

namespace flopwise::detail::cpu::engine::FLOPWISE_ISA {

/// The exponential, away from the range where it overflows or turns subnormal, which is slow.
[[gnu::always_inline]] inline Packet bounded_exp(Packet x) { return pexp(clamp(x, splat(-80), splat(80))); }

[[gnu::always_inline]] inline Packet over_one_plus_exp(Packet numerator, Packet x) {
  return pdiv(numerator, padd(splat(1), bounded_exp(x)));
}

/// erf(|x|) by Abramowitz and Stegun 7.1.28: one less the inverse 16th power of a polynomial, within 3e-7.
[[gnu::always_inline]] inline Packet erf_of_magnitude(Packet x) {
  const Packet a = pmin(pabs(x), splat(6));
  Packet p = pmadd(a, splat(0.0000430638F), splat(0.0002765672F));
  p = pmadd(a, p, splat(0.0001520143F));
  p = pmadd(a, p, splat(0.0092705272F));
  p = pmadd(a, p, splat(0.0422820123F));
  p = pmadd(a, p, splat(0.0705230784F));
  p = pmadd(a, p, splat(1));
  p = pmul(p, p);
  p = pmul(p, p);
  p = pmul(p, p);
  return psub(splat(1), pdiv(splat(1), pmul(p, p)));
}

[[gnu::always_inline]] inline Packet one_if(Packet mask) { return pselect(mask, splat(1), splat(0)); }
[[gnu::always_inline]] inline Packet one_unless(Packet mask) { return pselect(mask, splat(0), splat(1)); }

template <class Function>
[[gnu::flatten]] inline void map_with(const float* in, float* out, Dim count, Function function) {
  fill(out, count, [&](auto read, Dim i) { return function(read(in + i)); });
}

inline void map(const UnaryFunction& f, const float* in, float* out, Dim count) {
  const auto apply = [&](auto function) { map_with(in, out, count, function); };
  const Packet zero = splat(0), one = splat(1), half = splat(0.5F), alpha = splat(f.alpha), beta = splat(f.beta);
  switch (f.curve) {
    case Curve::clamp:
      return apply([low = splat(f.low), high = splat(f.high)](Packet x) { return clamp(x, low, high); });
    case Curve::linear: return apply([=](Packet x) { return pmadd(x, alpha, beta); });
    case Curve::leaky: return apply([=](Packet x) { return pmadd(pmin(x, zero), alpha, pmax(x, zero)); });
    case Curve::hard_sigmoid: return apply([=](Packet x) { return clamp(pmadd(x, alpha, beta), zero, one); });
    case Curve::hard_swish: return apply([=](Packet x) { return pmul(x, clamp(pmadd(x, alpha, beta), zero, one)); });
    case Curve::square: return apply([](Packet x) { return pmul(x, x); });
    case Curve::sqrt: return apply([](Packet x) { return psqrt(x); });
    case Curve::exp: return apply([](Packet x) { return pexp(x); });
    case Curve::elu:
      return apply([=](Packet x) { return pmadd(psub(bounded_exp(pmin(x, zero)), one), alpha, pmax(x, zero)); });
    case Curve::sigmoid: return apply([=](Packet x) { return over_one_plus_exp(one, pnegate(x)); });
    case Curve::silu: return apply([](Packet x) { return over_one_plus_exp(x, pnegate(x)); });
    case Curve::tanh: return apply([](Packet x) { return ptanh(x); });
    case Curve::erf:
      return apply([=](Packet x) {
        const Packet magnitude = erf_of_magnitude(x);
        return pselect(pcmp_lt(x, zero), pnegate(magnitude), magnitude);
      });
    case Curve::gelu:  // x erf(x) is even
      return apply(
          [=](Packet x) { return pmul(half, pmadd(pabs(x), erf_of_magnitude(pmul(x, splat(0.70710678F))), x)); });
    case Curve::gelu_tanh:  // (1 + tanh(u)) / 2 is the sigmoid of 2u
      return apply([](Packet x) {
        return over_one_plus_exp(x, pmul(x, pmadd(pmul(x, x), splat(-0.07135482F), splat(-1.59576912F))));
      });
    case Curve::cube: return apply([](Packet x) { return pmul(pmul(x, x), x); });
    case Curve::truncate:
      return apply([=](Packet x) { return pselect(pcmp_lt(x, zero), pnegate(pfloor(pnegate(x))), pfloor(x)); });
    case Curve::is_zero: return apply([=](Packet x) { return one_if(pcmp_eq(x, zero)); });
    case Curve::is_set: return apply([=](Packet x) { return one_unless(pcmp_eq(x, zero)); });
    case Curve::is_nan: return apply([](Packet x) { return one_unless(pcmp_eq(x, x)); });
    case Curve::reciprocal: return apply([=](Packet x) { return pdiv(one, x); });
    case Curve::rsqrt: return apply([=](Packet x) { return pdiv(one, psqrt(x)); });
    case Curve::mish:  // with e = exp(x) and n = e (e + 2), tanh(log(1 + e)) is n / (n + 2)
      return apply([](Packet x) {
        const Packet e = bounded_exp(pmin(x, splat(20))), n = pmul(e, padd(e, splat(2)));
        return pdiv(pmul(x, n), padd(n, splat(2)));
      });
    case Curve::log: return apply([](Packet x) { return plog(x); });
    case Curve::erfc:
      return apply(
          [=](Packet x) { return pmadd(erf_of_magnitude(x), pselect(pcmp_lt(x, zero), one, splat(-1)), one); });
    case Curve::softplus:
      return apply([=](Packet x) { return padd(pmax(x, zero), plog(padd(one, bounded_exp(pnegate(pabs(x)))))); });
  }
}

template <class Function>
inline void combine_with(Dim rows, Dim columns, Strided a, Strided b, float* out, Function function) {
  for (Dim row = 0; row < rows; ++row, out += columns) {
    const float* x = a.data + row * a.row_stride;
    const float* y = b.data + row * b.row_stride;
    fill(out, columns, [&](auto read, Dim i) {
      return function(a.column_stride == 0 ? splat(*x) : read(x + i), b.column_stride == 0 ? splat(*y) : read(y + i));
    });
  }
}

/// Column strides are 0 or 1.
inline void combine(Arithmetic how, Dim rows, Dim columns, Strided a, Strided b, float* out) {
  const auto apply = [&](auto function) { combine_with(rows, columns, a, b, out, function); };
  switch (how) {
    case Arithmetic::add: return apply([](Packet x, Packet y) { return padd(x, y); });
    case Arithmetic::subtract: return apply([](Packet x, Packet y) { return psub(x, y); });
    case Arithmetic::multiply: return apply([](Packet x, Packet y) { return pmul(x, y); });
    case Arithmetic::divide: return apply([](Packet x, Packet y) { return pdiv(x, y); });
    case Arithmetic::maximum: return apply([](Packet x, Packet y) { return pmax(x, y); });
    case Arithmetic::minimum: return apply([](Packet x, Packet y) { return pmin(x, y); });
    case Arithmetic::leaky:
      return apply([](Packet x, Packet y) { return pmadd(pmin(x, splat(0)), y, pmax(x, splat(0))); });
    case Arithmetic::squared_difference: return apply([](Packet x, Packet y) { return pmul(psub(x, y), psub(x, y)); });
    case Arithmetic::equal: return apply([](Packet x, Packet y) { return one_if(pcmp_eq(x, y)); });
    case Arithmetic::not_equal: return apply([](Packet x, Packet y) { return one_unless(pcmp_eq(x, y)); });
    case Arithmetic::less: return apply([](Packet x, Packet y) { return one_if(pcmp_lt(x, y)); });
    case Arithmetic::less_equal: return apply([](Packet x, Packet y) { return one_if(pcmp_le(x, y)); });
  }
}

/// The call is taken by value, so that the stores cannot change it.
template <class Function>
inline void ternary_with(const TernaryCall call, Function function) {
  for (Dim row = 0; row < call.rows; ++row)
    fill(call.out + row * call.columns, call.columns, [&](auto read, Dim i) {
      const auto at = [&](const Strided& x) {
        return x.column_stride == 0 ? splat(x.data[row * x.row_stride]) : read(x.data + row * x.row_stride + i);
      };
      return function(at(call.a), at(call.b), at(call.c));
    });
}

[[gnu::flatten]] inline void ternary(const TernaryCall& call) {
  const auto apply = [&](auto function) { ternary_with(call, function); };
  switch (call.how) {
    case Ternary::select:
      return apply([](Packet a, Packet b, Packet c) { return pselect(pcmp_eq(a, splat(0)), c, b); });
    case Ternary::multiply_add: return apply([](Packet a, Packet b, Packet c) { return pmadd(a, b, c); });
    case Ternary::quantize:
      return apply([low = splat(call.low), high = splat(call.high)](Packet a, Packet b, Packet c) {
        return clamp(padd(print(pdiv(a, b)), c), low, high);
      });
    case Ternary::dequantize: return apply([](Packet a, Packet b, Packet c) { return pmul(psub(a, c), b); });
  }
}

/// For a source whose columns are contiguous, both sizes filling a register. The last blocks overlap their neighbours.
inline void transpose(Dim rows, Dim columns, Strided in, float* out, Dim out_stride) {
  for (Dim row = 0; row < rows; row += lanes) {
    for (Dim column = 0; column < columns; column += lanes) {
      const Dim top = least(row, rows - lanes), left = least(column, columns - lanes);
      SquareBlock block;
#pragma GCC unroll 16
      for (Dim i = 0; i < lanes; ++i) block.packet[i] = load(in.data + top + (left + i) * in.column_stride);
      Eigen::internal::ptranspose(block);
#pragma GCC unroll 16
      for (Dim i = 0; i < lanes; ++i) store(out + (top + i) * out_stride + left, block.packet[i]);
    }
  }
}

inline void copy(Dim rows, Dim columns, Strided in, float* out, Dim out_stride) {
  if (in.column_stride == 1 && columns >= lanes) {
    for (Dim row = 0; row < rows; ++row)
      fill(out + row * out_stride, columns, [&](auto read, Dim i) { return read(in.data + row * in.row_stride + i); });
    return;
  }
  if (in.row_stride == 1 && rows >= lanes && columns >= lanes) return transpose(rows, columns, in, out, out_stride);
  // The rest goes in blocks too, so that it uses each cache line whole on both sides.
  constexpr Dim block = 16;
  for (Dim top = 0; top < rows; top += block)
    for (Dim left = 0; left < columns; left += block)
      for (Dim row = top; row < least(top + block, rows); ++row)
        for (Dim column = left; column < least(left + block, columns); ++column)
          out[row * out_stride + column] = in.data[row * in.row_stride + column * in.column_stride];
}

}  // namespace flopwise::detail::cpu::engine::FLOPWISE_ISA
