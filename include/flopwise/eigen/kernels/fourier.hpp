// The kernel of the Fourier transform. The roots of unity depend on the length alone, so they are worked out in
// `double` and are not counted.
#pragma once

#include <cmath>
#include <numbers>

#include "flopwise/eigen/kernel.hpp"
#include "flopwise/ops/fourier.hpp"

namespace flopwise {
namespace detail {

// std::complex is defined only for the built-in scalars.
template <class S>
struct ComplexNumber {
  S real{}, imaginary{};

  static ComplexNumber at(const S* pairs, Dim index) { return {pairs[2 * index], pairs[2 * index + 1]}; }
  void store(S* pairs, Dim index) const {
    pairs[2 * index] = real;
    pairs[2 * index + 1] = imaginary;
  }

  [[nodiscard]] ComplexNumber conjugate() const { return {real, -imaginary}; }
  ComplexNumber operator+(const ComplexNumber& z) const { return {real + z.real, imaginary + z.imaginary}; }
  ComplexNumber operator-(const ComplexNumber& z) const { return {real - z.real, imaginary - z.imaginary}; }
  ComplexNumber operator*(const ComplexNumber& z) const {
    return {real * z.real - imaginary * z.imaginary, real * z.imaginary + imaginary * z.real};
  }
};

// The angle of the root of unity number `k` of `n`, which turns clockwise in a forward transform.
inline double root_angle(Dim k, Dim n, bool inverse) {
  return (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(k % n) / static_cast<double>(n);
}

// Writes to `y` the transform of `n` complex points of `x` that lie `stride` points apart. `spare` has room for `n`.
template <class S>
void transform_points(const S* x, Dim stride, Dim n, bool inverse, S* y, S* spare) {
  using Z = ComplexNumber<S>;
  if (n == 1) return Z::at(x, 0).store(y, 0);
  const Dim radix = smallest_radix(n), rest = n / radix;
  for (Dim part = 0; part < radix; ++part)
    transform_points(x + 2 * part * stride, stride * radix, rest, inverse, spare + 2 * part * rest, y);
  const auto turned = [&](Dim part, Dim k) {
    const double angle = root_angle(part * k, n, inverse);
    return Z::at(spare, part * rest + k % rest) * Z{static_cast<S>(std::cos(angle)), static_cast<S>(std::sin(angle))};
  };
  for (Dim k = 0; radix == 2 && k < rest; ++k) {
    const Z odd = turned(1, k);
    (Z::at(spare, k) + odd).store(y, k);
    (Z::at(spare, k) - odd).store(y, k + rest);
  }
  for (Dim k = 0; radix > 2 && k < n; ++k) {
    Z sum = Z::at(spare, k % rest);
    for (Dim part = 1; part < radix; ++part) sum = sum + turned(part, k);
    sum.store(y, k);
  }
}

// Converts between the spectrum of `n` real points and that of the same points read as n / 2 complex ones. Bin `k` of
// either follows from the bins `k` and n / 2 - k of the other.
template <class S>
ComplexNumber<S> untangled(const ComplexNumber<S>& bin, const ComplexNumber<S>& mirror, Dim k, Dim n, bool inverse) {
  const double angle = root_angle(k, n, false);
  const ComplexNumber<S> factor{static_cast<S>((1 + std::sin(angle)) / 2), static_cast<S>(-std::cos(angle) / 2)};
  return mirror.conjugate() + (inverse ? factor.conjugate() : factor) * (bin - mirror.conjugate());
}

// One line. Each of the three rows of `room` holds `op.length` complex points.
template <class S>
void transform_line(const Fourier& op, const S* x, S* y, NdArray<S>& room) {
  using Z = ComplexNumber<S>;
  const Dim n = op.length, half = n / 2;
  S *const points = room.data(), *const result = points + 2 * n, *const spare = result + 2 * n;
  // The spectrum of a real signal is its own mirror image, so the bins that mirror themselves are real.
  const auto bin = [&](Dim k) { return k == 0 || 2 * k == n ? Z{x[2 * k], S(0)} : Z::at(x, k); };
  if (!op.real) {
    transform_points(x, 1, n, op.inverse, y, spare);
  } else if (n % 2 == 0 && op.inverse) {
    for (Dim k = 0; k < half; ++k) untangled(bin(k), bin(half - k), k, n, true).store(points, k);
    transform_points(points, 1, half, true, y, spare);
  } else if (n % 2 == 0) {
    transform_points(x, 1, half, false, result, spare);
    for (Dim k = 0; k <= half; ++k)
      untangled(Z::at(result, k % half), Z::at(result, (half - k) % half), k, n, false).store(y, k);
  } else if (op.inverse) {
    for (Dim k = 0; k < n; ++k) (k <= half ? bin(k) : bin(n - k).conjugate()).store(points, k);
    transform_points(points, 1, n, true, result, spare);
    for (Dim k = 0; k < n; ++k) y[k] = result[2 * k];
  } else {
    for (Dim k = 0; k < n; ++k) Z{x[k], S(0)}.store(points, k);
    transform_points(points, 1, n, false, result, spare);
    for (Dim k = 0; k <= half; ++k) Z::at(result, k).store(y, k);
  }
}

}  // namespace detail

template <class S>
void kernel(const Fourier& op, KernelCall<S>& call) {
  const NdArray<S>& x = call.input();
  const bool real_in = op.real && !op.inverse, real_out = op.real && op.inverse;
  Shape<> shape = Shape<>::generate(x.rank() - (real_in ? 1 : 2), [&](int axis) { return x.size(axis); });
  const Dim lines = shape.elements();
  shape.push_back(real_in ? op.length / 2 + 1 : op.length);
  if (!real_out) shape.push_back(2);
  NdArray<S>& y = call.output(shape);
  if (lines == 0) return;
  NdArray<S> room(Shape<>(3, op.length, 2));
  for (Dim line = 0; line < lines; ++line)
    detail::transform_line(op, x.data() + line * (x.size() / lines), y.data() + line * (y.size() / lines), room);
  // An inverse real transform of even length has summed only half as many points.
  const Dim summed = real_out && op.length % 2 == 0 ? op.length / 2 : op.length;
  if (op.inverse) y.array() *= static_cast<S>(1 / static_cast<double>(summed));
}

}  // namespace flopwise
