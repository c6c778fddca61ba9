// The Fourier transform, and the ops that make or read complex tensors.
#pragma once

#include "flopwise/import/lower/value_kinds.hpp"
#include "flopwise/import/tflite/call.hpp"

namespace flopwise::detail::tflite {

inline Values lower_real_fft(const Call& c) {
  Dims lengths = c.integers(1, 2);
  // The converter spells a transform along one axis as one over two, of which the first has the size 1.
  if (lengths[0] == 1 && identical(c.ranked(0, 2, max_rank).length(-2), 1)) lengths.erase(lengths.begin());
  return {complex_value(from_pairs(real_fft(c[0], lengths)))};
}

/// A cast to a real type drops the imaginary part.
inline Values lower_cast(const Call& c) {
  const TensorType type = c.output().type;
  if (type != TensorType::complex64 && type != TensorType::complex128)
    return {cast(is_complex(c.any(0)) ? real_part(c.any(0)) : c[0], c.output_type())};
  if (is_complex(c.any(0))) return {c.any(0)};
  return {complex_value(
      as_complex(cast(c[0], type == TensorType::complex64 ? ElementType::float32 : ElementType::float64)))};
}

inline constexpr Rule complex_rules[] = {
    {"RFFT2D", lower_real_fft},
    {"REAL", [](const Call& c) { return Values{complex_of(c.any(0)).real}; }},
    {"IMAG", [](const Call& c) { return Values{complex_of(c.any(0)).imaginary}; }},
    {"COMPLEX_ABS", [](const Call& c) { return Values{magnitude(complex_of(c.any(0)))}; }},
    {"CAST STABLEHLO_CONVERT", lower_cast},
};

}  // namespace flopwise::detail::tflite
