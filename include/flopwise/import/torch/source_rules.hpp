// Ops that make a tensor from no other: constants, ranges and random numbers.
#pragma once

#include <algorithm>

#include "flopwise/import/torch/call.hpp"
#include "flopwise/ops/data_dependent.hpp"

namespace flopwise::detail::aten {

inline void fill_with(Call& call, double value) {
  const Lengths shape = call.shape();
  call.result(call.apply_sized(Zeros(sample_shape(shape), value), {}, shape));
}
inline void lower_zeros(Call& call) { fill_with(call, 0); }
inline void lower_ones(Call& call) { fill_with(call, 1); }

inline void lower_full(Call& call) {
  const Key value = "fill_value|value|s";
  if (!call.is_tensor(value)) return fill_with(call, call.real(value));
  const Value spread = cast(call.tensor(value), call.type());
  call.result(call.apply_sized(Expand<>(sample_shape(call.shape())), {spread}, call.shape()));
}

/// Counting is no arithmetic.
inline void count_up(Call& call, double start, double step) {
  const Length count = call.shape().elements();
  const auto real = [](double value) { return Constant::real(value, Constant::Kind::float64); };
  call.result(call.lowering().folded_lazily(
      {}, {count}, call.type(), [=](const Arguments&) { return fold::range(real(start), real(step), count.fixed()); }));
}
inline void lower_arange(Call& call) { count_up(call, call.real("start"), call.real("step", 1)); }

inline void lower_linspace(Call& call) {
  if (const Values ends = call.operands(); !ends.empty()) return call.result(rearranged(ends, call.shape()));
  const double start = call.real("start"), gaps = call.real("steps") - 1;
  count_up(call, start, gaps > 0 ? (call.real("end") - start) / gaps : 0);
}

/// A table such as an identity matrix or a window, which is prepared like a constant.
inline void lower_table(Call& call) { call.result(unforeseen(call.lowering(), call.shape(), call.type())); }

inline Value random_numbers(const Call& call, ElementType type) {
  call.lowering().site().stands_in = true;
  Lengths shape = call.shape();
  const RandomFill op(sample_shape(shape), type, call.named("randn") || call.named("normal"));
  return call.lowering().apply_sized(op, {}, [&] { return shape; })[0];
}
inline void lower_random(Call& call) { call.result(random_numbers(call, call.type())); }

inline void lower_bernoulli(Call& call) {
  const Value chance = call.is_tensor("p") ? call.tensor("p") : call.number(call.real("p", 0.5), ElementType::float32);
  call.result(binary(Binary::less, random_numbers(call, ElementType::float32), chance));
}

/// Each chance is divided by a random number, and the largest quotients are drawn.
inline void lower_multinomial(Call& call) {
  const Value chances = stand_in(call.tensor());
  const Value quotients = chances / unforeseen(call.lowering(), chances.lengths(), chances.type());
  const Dim draws = std::min(call.integer("num_samples"), chances.dim(-1));
  call.result(picked(call.lowering().apply_all(TopK{draws}, {quotients})[1], call.shape()));
}

inline constexpr Rule source_rules[] = {
    {"empty empty_like empty_strided empty_permuted new_empty new_empty_strided _efficientzerotensor", lower_zeros,
     Form::allocation},
    {"zeros zeros_like new_zeros zero", lower_zeros, Form::copy},
    {"ones ones_like new_ones", lower_ones, Form::copy},
    {"full full_like new_full fill scalar_tensor", lower_full, Form::copy},
    {"arange range", lower_arange},
    {"linspace", lower_linspace},
    {"eye logspace hann_window hamming_window blackman_window bartlett_window kaiser_window tril_indices triu_indices "
     "fft_fftfreq fft_rfftfreq _shape_as_tensor _dim_arange",
     lower_table},
    {"rand rand_like randn randn_like randint randint_like randperm random uniform normal normal_functional "
     "exponential geometric log_normal cauchy",
     lower_random},
    {"bernoulli", lower_bernoulli},
    {"multinomial", lower_multinomial},
};

}  // namespace flopwise::detail::aten
