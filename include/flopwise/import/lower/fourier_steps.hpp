// Complex arithmetic, Fourier transforms and short-time transforms, on an importer's tensors.
#pragma once

#include <cmath>
#include <cstddef>
#include <numbers>
#include <string>

#include "flopwise/import/lower/stand_in_steps.hpp"
#include "flopwise/ops/stft.hpp"

namespace flopwise::detail::steps {

/// A tensor of complex numbers, as two real tensors of one shape.
struct Complex {
  Value real, imaginary;
};

inline Value zeros_like(const Value& x) { return zeros(x.lowering(), x.lengths(), x.type()); }
inline Complex as_complex(const Value& x) { return {x, zeros_like(x)}; }

/// To and from the form that the transforms work on, with the two parts along a last axis.
inline Value as_pairs(const Complex& z) { return stack({z.real, z.imaginary}, -1); }
inline Complex from_pairs(const Value& pairs) { return {pick(pairs, -1, 0), pick(pairs, -1, 1)}; }

/// The four real products and two sums that any product of complex tensors comes to, be it elementwise or of matrices.
Complex complex_product(const Complex& a, const Complex& b, const auto& product) {
  const Value reals = product(a.real, b.real), real = reals - product(a.imaginary, b.imaginary);
  const Value mixed = product(a.real, b.imaginary);
  return {real, mixed + product(a.imaginary, b.real)};
}

inline Complex conjugate(const Complex& z) { return {z.real, -z.imaginary}; }
inline Value squared_magnitude(const Complex& z) {
  const Value first = squared(z.real);
  return first + squared(z.imaginary);
}
inline Value magnitude(const Complex& z) { return root(squared_magnitude(z)); }
inline Value phase(const Complex& z) { return binary(Binary::atan2, z.imaginary, z.real); }

inline Complex operator+(const Complex& a, const Complex& b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
inline Complex operator-(const Complex& a, const Complex& b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
inline Complex operator*(const Complex& a, const Value& b) { return {a.real * b, a.imaginary * b}; }
inline Complex operator/(const Complex& a, const Value& b) { return {a.real / b, a.imaginary / b}; }
inline Complex operator*(const Complex& a, const Complex& b) {
  return complex_product(a, b, [](const Value& x, const Value& y) { return x * y; });
}
inline Complex operator/(const Complex& a, const Complex& b) {
  const Complex numerator = a * conjugate(b);
  return numerator / squared_magnitude(b);
}

/// `length` times exp(i angle).
inline Complex from_polar(const Value& length, const Value& angle) {
  return Complex{unary(Unary::cos, angle), unary(Unary::sin, angle)} * length;
}

/// Cuts an axis to `length`, or fills it up with zeros.
inline Value with_length(const Value& x, Dim axis, Dim length) {
  if (length < 0) fail_import("a length cannot be " + std::to_string(length));
  if (length <= x.length(axis)) return identical(length, x.length(axis)) ? x : narrow(x, axis, 0, length);
  Lengths after(x.rank());
  after[normal_axis(axis, x.rank())] = length - x.length(axis);
  return pad(x, Dims(x.rank()), after, PadMode::constant, 0);
}

/// The complex transform of `pairs` along one of its axes before the last.
inline Value fft(const Value& pairs, Dim axis, bool inverse) {
  const Value lines = move_axis(pairs, axis, -2);
  return move_axis(pairs.lowering().apply(Fourier{lines.dim(-2), false, inverse}, {lines}), -2, axis);
}

/// The complex transform over the last `axes` axes.
inline Complex fft(const Complex& z, Dim axes, bool inverse) {
  Value pairs = as_pairs(z);
  for (Dim back = 0; back < axes; ++back) pairs = fft(pairs, -2 - back, inverse);
  return from_pairs(pairs);
}

/// The transform of a real signal over its last axes, each cut or filled to one of the `lengths`. It gives pairs, and
/// of the last of those axes only the first n / 2 + 1 bins.
inline Value real_fft(Value x, const Dims& lengths) {
  const Dim axes = std::ssize(lengths);
  if (axes == 0) fail_import("a transform needs an axis");
  for (Dim axis = -axes; const Dim length : lengths) x = with_length(x, axis++, length);
  Value pairs = x.lowering().apply(Fourier{lengths.back(), true, false}, {x});
  for (Dim back = 1; back < axes; ++back) pairs = fft(pairs, -2 - back, false);
  return pairs;
}

/// The real signal whose last axes have the `lengths`, from the `pairs` of its spectrum, which are cut or filled to
/// fit.
inline Value inverse_real_fft(Value pairs, const Dims& lengths) {
  const Dim axes = std::ssize(lengths);
  if (axes == 0) fail_import("a transform needs an axis");
  pairs = with_length(pairs, -2, lengths.back() / 2 + 1);
  for (Dim back = 1; back < axes; ++back)
    pairs = fft(with_length(pairs, -2 - back, lengths.rbegin()[back]), -2 - back, true);
  return pairs.lowering().apply(Fourier{lengths.back(), true, true}, {pairs});
}

/// The place in a signal of each sample of `count` frames.
inline Value frame_positions(Lowering& lowering, Length count, Dim length, Dim step) {
  return lowering.folded_lazily({}, {count, length}, ElementType::int64, [=](const Arguments&) {
    Constant places = blank_constant(kind_of(ElementType::int64), {count.fixed(), length});
    for (Dim frame = 0; frame < count.fixed(); ++frame)
      for (Dim sample = 0; sample < length; ++sample) places.push(frame * step + sample);
    return places;
  });
}

/// Turns `axis` into two: the frames that fit in it, `step` apart, and the `length` samples of each.
inline Value frames(const Value& x, Dim axis, Dim length, Dim step) {
  if (length < 1 || step < 1) fail_import("the length of a frame and the step between frames must be positive");
  const Length count = x.length(axis) < length ? 0 : divide_down(x.length(axis) - length, step) + 1;
  return gather(x, frame_positions(x.lowering(), count, length, step), axis);
}

/// The reverse of `frames` on the last two axes: one add for each sample of each frame.
inline Value overlap_add(const Value& x, Dim step) {
  if (step < 1) fail_import("the step between frames must be positive");
  const Dim length = x.dim(-1);
  const Length count = x.length(-2), samples = (count - 1) * step + length;
  const Lengths lines = x.lengths().part(0, x.rank() - 2);
  const Value places = flat(frame_positions(x.lowering(), count, length, step));
  const Value terms = reshape(x, chained({lines, {places.element_length()}}));
  const Value sums = zeros(x.lowering(), chained({lines, {samples}}), x.type());
  return scatter_elements(sums, expand(places, terms.lengths()), terms, -1, Binary::add);
}

/// The periodic Hann window in the type of `x`, as a constant. Any other fixed window costs the same.
inline Value hann_window(const Value& x, Dim length) {
  return x.lowering().folded_lazily({}, {length}, x.type(), [length](const Arguments&) {
    Constant values = blank_constant(Constant::Kind::float64, {length});
    for (Dim i = 0; i < length; ++i)
      values.push((1 - std::cos(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length))) / 2);
    return values;
  });
}

/// How a short-time transform cuts a signal up.
struct Framing {
  Dim length = 1;
  Dim step = 1;
  /// Without one, the frames are not multiplied. In the forward transform it may be shorter, and lies in their middle.
  Value window{};
};

/// From a real signal [..., samples] to the pairs [..., frames, bins, 2]. If it is `centred`, the signal is first
/// mirrored by half a frame at each end. One that is shorter than a frame has none.
inline Value stft(const Value& x, const Framing& framing, bool centred = false) {
  STFTOptions options{.hop = framing.step, .center = centred, .layout = Layout::channels_last};
  if (framing.window) options.window_length = framing.window.dim(0);
  if (!centred && x.length(-1) < framing.length)
    return real_fft(frames(x, -1, framing.length, framing.step), {framing.length});
  return x.lowering().apply(STFT(framing.length, options), framing.window ? Values{x, framing.window} : Values{x});
}

/// From the pairs [..., frames, bins, 2] to a real signal [..., samples].
inline Value inverse_stft(const Value& pairs, const Framing& framing) {
  const Value framed = inverse_real_fft(pairs, {framing.length});
  return overlap_add(framing.window ? framed * framing.window : framed, framing.step);
}

}  // namespace flopwise::detail::steps
