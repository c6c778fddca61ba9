// DFT and STFT, as a mixed-radix Cooley-Tukey transform made of the library's ops.
#pragma once

#include <cmath>
#include <numbers>

#include "flopwise/import/onnx/layout_rules.hpp"

namespace flopwise::detail::onnx {

struct Complex {
  Value real, imaginary;
};

/// A factor of `n`: the smallest, or `n` itself if it has no small one.
inline Dim radix_of(Dim n) {
  for (Dim factor = 2; factor < 1024 && factor < n; ++factor)
    if (n % factor == 0) return factor;
  return n;
}

/// `cos(2 pi j k / n + phase)` for each `j` below `radix` and `k` below `n`.
inline Value twiddles(const Value& model, Dim radix, Dim n, double phase) {
  const Dims shape{radix, radix, n / radix};
  return model.lowering().folded_lazily({}, shape, model.type(), [=](const Arguments&) {
    Constant values = blank_constant(Constant::Kind::float64, shape);
    for (Dim j = 0; j < radix; ++j)
      for (Dim k = 0; k < n; ++k)
        values.push(std::cos(2 * std::numbers::pi * static_cast<double>(j * k % n) / static_cast<double>(n) + phase));
    return values;
  });
}

/// Transforms the rows of a matrix: those of every `radix`-th element first, then sums of them.
inline Complex transform_rows(const Complex& x, bool inverse) {
  const Dim rows = x.real.dim(0), n = x.real.dim(1);
  if (n <= 1) return x;
  const Dim radix = radix_of(n), rest = n / radix;
  const auto deal = [&](const Value& part) {
    return reshape(permute(reshape(part, {rows, rest, radix}), {0, 2, 1}), {rows * radix, rest});
  };
  const Complex inner = transform_rows({deal(x.real), deal(x.imaginary)}, inverse);
  const Value a = reshape(inner.real, {rows, radix, 1, rest}), b = reshape(inner.imaginary, {rows, radix, 1, rest});
  const Value c = twiddles(a, radix, n, 0), s = twiddles(a, radix, n, (inverse ? -1 : 1) * std::numbers::pi / 2);
  const auto sum = [&](const Value& terms) { return reshape(reduce(Reduction::sum, terms, {1}, false), {rows, n}); };
  const Value real = sum(a * c - b * s);
  return {real, sum(a * s + b * c)};
}

/// Transforms along the last axis but one. The last holds a real value, or a real and an imaginary one.
inline Value fourier(const Value& x, bool inverse, bool one_sided) {
  if (x.dim(-1) != 1 && x.dim(-1) != 2) fail_import("the last axis must have a size of 1 or 2");
  const Dim n = x.dim(-2);
  const Value real = as_matrix(pick(x, -1, 0), -1),
              imaginary = x.dim(-1) == 2 ? as_matrix(pick(x, -1, 1), -1) : expand(like(x, 0), real.dims());
  const Complex y = transform_rows({real, imaginary}, inverse);
  Dims shape = x.dims();
  shape.back() = 2;
  const Value both_parts =
      scaled(reshape(stack({y.real, y.imaginary}, -1), shape), inverse ? 1 / static_cast<double>(n) : 1);
  return one_sided ? narrow(both_parts, -2, 0, n / 2 + 1) : both_parts;
}

inline void lower_dft(OnnxNode& node) {
  const Dim given = node.opset() < 20 ? node.integer("axis", 1) : node.has_input(2) ? input_integer(node, 2) : -2;
  const bool inverse = node.flag("inverse"), one_sided = node.flag("onesided");
  if (inverse && one_sided) OnnxNode::give_up("the one-sided inverse transform is not supported");
  Value x = move_axis(node.input(0), given, -2);
  if (node.has_input(1)) {
    Dims after(x.rank());
    after[x.rank() - 2] = element_count(Dims{input_integer(node, 1)}) - x.dim(-2);
    x = pad(x, Dims(x.rank()), after, PadMode::constant, 0);
  }
  node.output(move_axis(fourier(x, inverse, one_sided), -2, given));
}

inline void lower_stft(OnnxNode& node) {
  const Value signal = node.input(0).rank() == 2 ? unsqueeze(node.input(0), {2}) : node.input(0);
  const Dim step = input_integer(node, 1), length = node.has_input(2) ? node.input(2).dim(0) : input_integer(node, 3);
  if (step < 1 || length < 1 || length > signal.dim(1)) fail_import("the frames do not fit the signal");
  const Value counter = iota(signal, (signal.dim(1) - length) / step + 1);
  const Value frames = gather(signal, unsqueeze(counter * whole(counter, step), {1}) + iota(signal, length), 1);
  node.output(
      fourier(node.has_input(2) ? frames * unsqueeze(node.input(2), {1}) : frames, false, node.flag("onesided", true)));
}

inline constexpr Rule fourier_rules[] = {{"DFT", lower_dft}, {"STFT", lower_stft}};

}  // namespace flopwise::detail::onnx
