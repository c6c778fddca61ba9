// The discrete Fourier transform, priced as the mixed-radix algorithm of Cooley and Tukey.
#pragma once

#include "flopwise/core/op.hpp"

namespace flopwise {
namespace detail {

// The radix that a transform of `points` is split by: their smallest factor. The search is bounded, so a number with
// no factor below 1024 is taken whole.
constexpr Dim smallest_radix(Dim points) {
  for (Dim factor = 2; factor < 1024 && factor * factor <= points; ++factor)
    if (points % factor == 0) return factor;
  return points;
}

// A stage of radix 2 has one complex product and two complex sums for each pair of points, which makes the familiar
// 5 n log2(n). In a stage of odd radix p, each point takes p - 1 complex products and sums. A real signal of even
// length is transformed as half as many complex points, and each bin then takes one more product and two more sums.
template <class N>
constexpr void transform_lines(Work<N>& work, const N& lines, Dim length, bool real, bool inverse) {
  const bool halved = real && length % 2 == 0;
  const Dim points = halved ? length / 2 : length;
  Dim twos = 0;
  Dim odd_terms = 0;
  for (Dim rest = points; rest > 1;) {
    const Dim radix = smallest_radix(rest);
    (radix == 2 ? twos : odd_terms) += radix - 1;
    rest /= radix;
  }
  const N bins(halved ? points + (inverse ? 0 : 1) : Dim{0});
  const N odd = N(odd_terms) * N(4);
  work.adds = lines * (N(points) * (N(twos * 3) + odd) + bins * N(6));
  work.multiplies = lines * (N(points) * (N(twos * 2) + odd) + bins * N(4));
}

}  // namespace detail

/// The fast Fourier transform of each line of `length` points. A complex number is a last axis of size 2. The inverse
/// divides by the length. With n for the length, the shapes are:
///
///     complex          [..., n, 2]          to  [..., n, 2]
///     real             [..., n]             to  [..., n / 2 + 1, 2]
///     real, inverse    [..., n / 2 + 1, 2]  to  [..., n]
///
/// The length is an option, as a window's size is, because the count follows from its factors. It cannot be a symbol. A
/// transform over two axes is two of these with a `Permute` between them.
struct Fourier {
  using Forwards = Fourier;

  Dim length = 1;
  bool real = false;  ///< The signal is real, so the spectrum is only its first half.
  bool inverse = false;

  [[nodiscard]] constexpr const char* name() const {
    if (real) return inverse ? "InverseRealFFT" : "RealFFT";
    return inverse ? "InverseFFT" : "FFT";
  }

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const Shape<D>& x = in[0].shape;
    const int lines = x.rank() - line_axes();
    if (!check.that(length > 0, "a transform cannot have a length of {0}", length) ||
        !check.rank_at_least(in[0], line_axes()))
      return {};
    const Dim bins = real ? length / 2 + 1 : length;
    check.equal(x[lines], D(inverse ? bins : length), "a line has {0} points but the transform takes {1}");
    if (line_axes() == 2) check.equal(x[lines + 1], D(2), "the last axis has size {0}, but a complex number has {1}");
    Shape<D> sizes;
    for (int axis = 0; axis < lines; ++axis) sizes.push_back(x[axis]);
    sizes.push_back(D(inverse ? length : bins));
    if (!real || !inverse) sizes.push_back(D(2));
    return in[0].with(sizes);
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    detail::transform_lines(work, N(in[0].shape.elements(0, in[0].rank() - line_axes())), length, real, inverse);
    if (inverse) work.multiplies += N(out[0].elements());
  }

 private:
  // How many of the input's last axes make one line.
  [[nodiscard]] constexpr int line_axes() const { return real && !inverse ? 1 : 2; }
};

/// The complex transform, from [..., length, 2] to the same shape: `FFT(512)`.
struct FFT : Fourier {
  constexpr explicit FFT(Size<Dim> points) : Fourier{points, false, false} {}
};

/// Undoes `FFT`.
struct InverseFFT : Fourier {
  constexpr explicit InverseFFT(Size<Dim> points) : Fourier{points, false, true} {}
};

/// The transform of a real signal, from [..., length] to [..., length / 2 + 1, 2]: `RealFFT(400)`.
struct RealFFT : Fourier {
  constexpr explicit RealFFT(Size<Dim> points) : Fourier{points, true, false} {}
};

/// Undoes `RealFFT`. Its length is that of the signal, not the number of bins.
struct InverseRealFFT : Fourier {
  constexpr explicit InverseRealFFT(Size<Dim> points) : Fourier{points, true, true} {}
};

}  // namespace flopwise
