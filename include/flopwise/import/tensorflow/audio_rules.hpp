// TensorFlow's audio front end: from the bytes of a WAV file to cepstral coefficients.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "flopwise/import/lower/fourier_steps.hpp"
#include "flopwise/import/tensorflow/call.hpp"

namespace flopwise::detail::tf {

/// The file's 16-bit samples stand as the graph's input, since its bytes have no shape.
inline Values lower_decode_wav(const Call& c) {
  const Dims shape{c.def.integer("desired_samples", -1), c.def.integer("desired_channels", -1)};
  if (shape[0] < 0 || shape[1] < 0) throw Uncountable("the number of samples or of channels depends on the WAV file");
  const Value samples = c.lowering.input(c.lowering.site().name + ".samples", spec_of(shape, ElementType::int16));
  return {scaled(cast(samples, ElementType::float32), 1.0 / 32768), unforeseen(c.lowering, {}, ElementType::int32)};
}

/// From [samples, channels] to [channels, frames, bins]. Each frame is filled up to a power of two. Filling it at both
/// ends, not at its end alone, changes only the phases.
inline Values lower_audio_spectrogram(const Call& c) {
  const Dim length = c.def.integer("window_size");
  if (c[0].rank() != 2 || length < 2 || length > INT32_MAX)
    fail_import("it takes samples by channels, and a window of at least 2 samples");
  const auto points = static_cast<Dim>(std::bit_ceil(static_cast<std::uint64_t>(length)));
  const Dim lead = (points - length) / 2;
  const Value signals = pad(permute(c[0], {1, 0}), {0, lead}, {0, points - length - lead}, PadMode::constant, 0);
  const Framing framing{points, c.def.integer("stride"), hann_window(c[0], length)};
  const Value power = reduce(Reduction::sum_of_squares, stft(signals, framing), {-1}, false);
  return {c.def.flag("magnitude_squared") ? power : root(power)};
}

/// The matrix of the type II cosine transform, scaled as TensorFlow scales it.
inline Value cosine_transform(const Value& x, Dim bands, Dim coefficients) {
  return x.lowering().folded_lazily({}, {bands, coefficients}, x.type(), [=](const Arguments&) {
    Constant matrix = blank_constant(Constant::Kind::float64, {bands, coefficients});
    const auto size = static_cast<double>(bands);
    for (Dim band = 0; band < bands; ++band)
      for (Dim k = 0; k < coefficients; ++k)
        matrix.push(std::sqrt(2 / size) *
                    std::cos(std::numbers::pi / size * static_cast<double>(k) * (static_cast<double>(band) + 0.5)));
    return matrix;
  });
}

/// The magnitude of each bin is shared between two neighbouring mel bands, whose logarithms are then transformed.
/// All bins count: which ones the frequency limits leave out depends on the sample rate, which is data.
inline Values lower_mfcc(const Call& c) {
  const Lengths shape = c.shape(0, 3, 3);
  const Dim bands = c.def.integer("filterbank_channel_count", 40);
  const Dim coefficients = c.def.integer("dct_coefficient_count", 13);
  if (coefficients < 1 || coefficients > bands) fail_import("it needs from one coefficient to as many as it has bands");
  c.lowering.note(
      "Mfcc was counted on every bin; which bins its frequency limits leave out depends on the sample rate");
  const Value magnitudes = root(c[0]);
  const Value lower_shares = magnitudes * 0.5;
  const Value shares = stack({lower_shares, magnitudes - lower_shares}, 0);
  const Value energies = spread_over(shares, {shape[0], shape[1], bands});
  const Value logs = unary(Unary::log, binary(Binary::maximum, energies, like(energies, 1e-12)));
  return {matmul(logs, cosine_transform(logs, bands, coefficients))};
}

inline constexpr Rule audio_rules[] = {
    {"DecodeWav", lower_decode_wav},
    {"AudioSpectrogram", lower_audio_spectrogram},
    {"Mfcc", lower_mfcc},
};

}  // namespace flopwise::detail::tf
