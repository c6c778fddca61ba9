// DFT and STFT. The last axis of their input holds a real value, or a real and an imaginary one.
#pragma once

#include "flopwise/import/lower/fourier_steps.hpp"
#include "flopwise/import/onnx/layout_rules.hpp"

namespace flopwise::detail::onnx {

/// Transforms along the last axis but one.
inline Value fourier(const Value& x, bool inverse, bool one_sided) {
  if (x.dim(-1) != 1 && x.dim(-1) != 2) fail_import("the last axis must have a size of 1 or 2");
  const Dim length = x.dim(-2);
  if (one_sided && x.dim(-1) == 1) return real_fft(squeeze(x, {-1}), {length});
  const Value spectrum = fft(with_length(x, -1, 2), -2, inverse);
  return one_sided ? narrow(spectrum, -2, 0, length / 2 + 1) : spectrum;
}

inline void lower_dft(OnnxNode& node) {
  const Dim given = node.opset() < 20 ? node.integer("axis", 1) : node.has_input(2) ? input_integer(node, 2) : -2;
  const bool inverse = node.flag("inverse"), one_sided = node.flag("onesided");
  if (axis_of(node.input(0), given) == axis_of(node.input(0), -1)) fail_import("the last axis cannot be transformed");
  const Value x = move_axis(node.input(0), given, -2);
  if (inverse && one_sided) {
    const Dim length = node.has_input(1) ? input_integer(node, 1) : product(x.dim(-2) - 1, 2);
    return node.output(move_axis(unsqueeze(inverse_real_fft(x, {length}), {-1}), -2, given));
  }
  const Value fitted = node.has_input(1) ? with_length(x, -2, input_integer(node, 1)) : x;
  node.output(move_axis(fourier(fitted, inverse, one_sided), -2, given));
}

inline void lower_stft(OnnxNode& node) {
  const Value signal = node.input(0).rank() == 2 ? unsqueeze(node.input(0), {2}) : node.input(0);
  const Dim step = input_integer(node, 1), length = node.has_input(2) ? node.input(2).dim(0) : input_integer(node, 3);
  if (!require_at_least(signal.length(1), length)) fail_import("the frames do not fit the signal");
  const Value window = node.has_input(2) ? node.input(2) : Value{};
  const bool one_sided = node.flag("onesided", true);
  if (one_sided && signal.dim(-1) == 1) return node.output(stft(squeeze(signal, {-1}), {length, step, window}));
  // As in DFT, the whole spectrum, or that of a complex signal, takes the complex transform.
  const Value framed = frames(signal, 1, length, step);
  node.output(fourier(window ? framed * unsqueeze(window, {1}) : framed, false, one_sided));
}

inline constexpr Rule fourier_rules[] = {{"DFT", lower_dft}, {"STFT", lower_stft}};

}  // namespace flopwise::detail::onnx
