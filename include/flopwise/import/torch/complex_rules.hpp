// Calls that take or give complex numbers, which the graph has as pairs along a last axis.
#pragma once

#include <algorithm>
#include <string_view>

#include "flopwise/import/lower/fourier_steps.hpp"
#include "flopwise/import/torch/layout_rules.hpp"
#include "flopwise/ops/einsum.hpp"

namespace flopwise::detail::aten {

inline bool is_complex(const Call& call, Key key) { return call.is_tensor(key) && call.traced(key).complex; }

inline Complex complex_operand(const Call& call, Key key) {
  return is_complex(call, key) ? from_pairs(call.tensor(key)) : as_complex(call.operand(key));
}

inline void give_complex(Call& call, const Complex& z) {
  const Lengths shape = call.traced_result().shape;
  const Value real = expand(z.real, shape);
  call.result(as_pairs({real, expand(z.imaginary, shape)}));
}

inline void lower_as_pairs(Call& call) { call.result(call.tensor()); }
inline void lower_imaginary(Call& call) { call.result(pick(call.tensor(), -1, 1)); }
inline void lower_angle(Call& call) { call.result(phase(complex_operand(call, 0))); }
inline void lower_from_parts(Call& call) { give_complex(call, {call.tensor(0), call.tensor(1)}); }
inline void lower_polar(Call& call) {
  const Value length = call.tensor(0);
  give_complex(call, from_polar(length, call.tensor(1)));
}

/// Scaling by the length is counted as the library's transforms do it: in the inverse alone.
inline void lower_transform(Call& call) {
  const bool from_real = !is_complex(call, 0), to_real = !call.traced_result().complex;
  const bool inverse = to_real || call.named("_i") || !call.flag("forward", true);
  const Lengths shape = call.traced_result().shape;
  Dims axes = call.integers("dim");
  if (axes.empty()) {
    const std::size_t given = call.lengths("s").size();
    const std::size_t count = given > 0 ? given : call.named("fftn") ? shape.size() : call.named("fft2") ? 2 : 1;
    axes = axes_from(shape.size() - std::min(count, shape.size()), shape.size());
  }
  for (Dim& axis : axes) axis = static_cast<Dim>(normal_axis(axis, shape.size()));
  if (axes.empty()) fail_import("a transform needs an axis");
  const Dim last = axes.back();
  axes.pop_back();
  const auto side = [&](Dim axis) { return shape[static_cast<std::size_t>(axis)].fixed(); };

  Value x = stand_in(call.tensor());
  if (from_real) {
    const bool halved = call.named("rfft") || call.named("r2c");
    const Dims given = call.integers("n|s");
    const Dim length = !halved ? side(last) : !given.empty() && given.back() > 0 ? given.back() : x.dim(last);
    x = move_axis(real_fft(move_axis(x, last, -1), {length}), -2, last);
  } else if (!to_real) {
    axes.push_back(last);
  }
  for (const Dim axis : axes) x = fft(with_length(x, axis, side(axis)), axis, inverse);
  if (to_real) x = inverse_real_fft(move_axis(x, last, -2), {side(last)});
  call.result(picked(x, call.shape()));
}

inline void lower_stft(Call& call) {
  if (is_complex(call, 0)) throw Uncountable("only the transform of a real signal is supported");
  STFTOptions options{.center = call.flag("center", call.has("pad_mode")),
                      .normalized = call.flag("normalized"),
                      .onesided = call.flag("onesided", true)};
  if (call.has("hop_length")) options.hop = call.integer("hop_length");
  if (call.has("win_length")) options.window_length = call.integer("win_length");
  if (call.text("pad_mode", "reflect") != "reflect") call.lowering().site().stands_in = true;
  call.result(call.apply(STFT(call.integer("n_fft"), options), call.operands()));
}

/// These take complex tensors as they are.
inline constexpr Rule complex_rules[] = {
    {"view_as_real view_as_complex", lower_as_pairs, Form::view},
    {"imag", lower_imaginary, Form::view},
    {"_conj _neg_view conj_physical _conj_physical", lower_rearranging, Form::view},
    {"angle", lower_angle},
    {"complex", lower_from_parts},
    {"polar", lower_polar},
    {"_fft_r2c _fft_c2r _fft_c2c fft_fft fft_fft2 fft_fftn fft_ifft fft_ifft2 fft_ifftn fft_rfft fft_rfft2 fft_rfftn "
     "fft_irfft fft_irfft2 fft_irfftn",
     lower_transform},
    {"stft", lower_stft},
};

/// A product or quotient with a real factor works on both parts alike.
inline Complex complex_scaling(const Call& call, bool divides) {
  if (!divides && !is_complex(call, 0) && is_complex(call, 1)) {
    const Complex z = complex_operand(call, 1);
    return z * call.operand(0);
  }
  const Complex z = complex_operand(call, 0);
  if (!is_complex(call, 1)) {
    const Value factor = call.is_tensor(1) ? call.operand(1) : stand_in(call.operand(1));
    return divides ? z / factor : z * factor;
  }
  return divides ? z / complex_operand(call, 1) : z * complex_operand(call, 1);
}

inline Complex complex_contraction(const Call& call, std::string_view name) {
  const auto of_matrices = [&](Key left, Key right) {
    const Complex a = complex_operand(call, left), b = complex_operand(call, right);
    return complex_product(a, b, [&](const Value& x, const Value& y) { return matmul(x, y, false, name == "linear"); });
  };
  if (name == "mm" || name == "bmm" || name == "matmul" || name == "linear") {
    const Complex y = of_matrices(0, 1);
    return call.has("bias") ? y + complex_operand(call, "bias") : y;
  }
  if (name == "addmm" && call.is_usual("alpha", 1) && call.is_usual("beta", 1)) {
    const Complex y = of_matrices(1, 2);
    return y + complex_operand(call, 0);
  }
  const Values factors = call.tensors("tensors");
  if (name != "einsum" || factors.size() != 2) throw Uncountable("it is not supported on complex numbers");
  const Complex a = from_pairs(factors[0]), b = from_pairs(factors[1]);
  const Einsum op(call.text("equation"));
  return complex_product(a, b, [&](const Value& x, const Value& y) { return call.apply(op, {x, y}); });
}

/// `name` is that of the op in the table, and `rule` its mapping there.
inline void lower_complex(Call& call, std::string_view name, const Rule& rule) {
  const auto is_own = [&](const Rule& own) { return &own == &rule; };
  if (std::ranges::any_of(complex_rules, is_own)) return rule.lower(call);
  if (name == "real") return call.result(pick(call.tensor(), -1, 0));
  if (rule.form == Form::view || rule.form == Form::copy || rule.form == Form::allocation)
    return lower_rearranging(call);
  if (name == "abs") return call.result(magnitude(complex_operand(call, 0)));
  if (name == "neg") return call.result(-call.tensor());
  if (name == "mul" || name == "div") return give_complex(call, complex_scaling(call, name == "div"));
  if ((name == "add" || name == "sub") && call.is_usual("alpha", 1)) {
    const Complex a = complex_operand(call, 0), b = complex_operand(call, 1);
    return give_complex(call, name == "add" ? a + b : a - b);
  }
  if (name == "exp") {
    const Complex z = complex_operand(call, 0);
    return give_complex(call, from_polar(unary(Unary::exp, z.real), z.imaginary));
  }
  give_complex(call, complex_contraction(call, name));
}

}  // namespace flopwise::detail::aten
