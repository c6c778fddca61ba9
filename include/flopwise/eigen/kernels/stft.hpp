// The kernel of the short-time Fourier transform.
#pragma once

#include <cmath>

#include "flopwise/eigen/kernels/fourier.hpp"
#include "flopwise/eigen/kernels/movement.hpp"
#include "flopwise/ops/stft.hpp"

namespace flopwise {

template <class S>
void kernel(const STFT& op, KernelCall<S>& call) {
  using Z = detail::ComplexNumber<S>;
  const NdArray<S>& x = call.input();
  const Dim n = op.length, samples = x.size(-1), margin = op.options.center ? n / 2 : 0;
  const Dim half = n / 2 + 1, bins = op.options.onesided ? half : n;
  const Dim lead = (n - op.window_length()) / 2;
  Dim frames = 1;
  for (Dim room = samples + 2 * margin - n; room >= op.hop(); room -= op.hop()) ++frames;
  NdArray<S> y(detail::joined(x.shape().with(-1, frames), {bins, 2}));
  NdArray<S> frame{Shape<>(n)}, room(Shape<>(3, n, 2));
  for (Cursor at(Shape<>(x.lines(-1), frames)); at; ++at) {
    for (Dim i = 0; i < op.window_length(); ++i) {
      const Dim source = detail::padded_from(op.options.pad_mode, at[1] * op.hop() + lead + i - margin, samples);
      frame[lead + i] = source < 0 ? S(0) : x[at[0] * samples + source];
      if (call.inputs.size() > 1) frame[lead + i] *= call.input(1)[i];
    }
    S* spectrum = y.data() + at.flat() * bins * 2;
    detail::transform_line(RealFFT(n), frame.data(), spectrum, room);
    for (Dim i = 0; op.options.normalized && i < half * 2; ++i)
      spectrum[i] *= static_cast<S>(1 / std::sqrt(static_cast<double>(n)));
    for (Dim k = half; k < bins; ++k) Z::at(spectrum, n - k).conjugate().store(spectrum, k);
  }
  const int first = y.rank() - 3;
  call.output(detail::with_axis_moved(y, first, op.options.layout == Layout::channels_first ? first + 1 : first));
}

}  // namespace flopwise
