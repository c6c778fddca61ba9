// Fourier transforms and spectrograms. Keras holds complex numbers as a pair of real tensors.
#pragma once

#include <string>

#include "flopwise/import/keras/layer_call.hpp"
#include "flopwise/import/lower/fourier_steps.hpp"
#include "flopwise/import/lower/window_steps.hpp"

namespace flopwise::detail::keras {

inline Complex complex_input(const LayerCall& call) {
  const Values parts = call.inputs();
  if (parts.size() != 2) fail_import("it needs a real and an imaginary part");
  return {parts[0], parts[1]};
}

inline Values both_parts(const Complex& z) { return {z.real, z.imaginary}; }

// Keras pads the window to the length of the transform, and cuts frames of that length.
inline Framing framing_of(const LayerCall& call, const Value& x) {
  const Dim length = call.size("fft_length");
  if (const Json& window = call.option("window"); !window.is_null() && window != "hann")
    call.lowering.site().stands_in = true;
  return {length, call.size("sequence_stride"), call.option("window").is_null() ? Value{} : hann_window(x, length)};
}

inline Complex short_time_transform(const LayerCall& call, const Value& x, bool centred) {
  return from_pairs(stft(x, framing_of(call, x), centred));
}

inline Values inverse_short_time_transform(LayerCall& call) {
  const Complex z = complex_input(call);
  const Framing framing = framing_of(call, z.real);
  const Value signal = inverse_stft(as_pairs(z), framing);
  const Dim start = call.flag("center", true) ? framing.length / 2 : 0;
  const Length rest = signal.length(-1) - start;
  return {
      narrow(signal, -1, start, call.option("length").is_null() ? rest - start : smaller(call.size("length"), rest))};
}

inline Values mel_spectrogram(LayerCall& call) {
  const Value length = magnitude(short_time_transform(call, call.float_input(), true));
  const Value power = unary(Unary::power, length, call.number({"mag_exp"}, 2));
  Value y = matmul(power, call.constant({power.dim(-1), call.size("num_mel_bins")}));
  if (call.flag("power_to_db", true)) {
    y = unary(Unary::scale, unary(Unary::log, binary(Binary::maximum, y, call.constant({}))), 10);
    y = y - call.constant({});
    const Value loudest = reduce(Reduction::max, y, first_axes(y.rank()), false);
    y = binary(Binary::maximum, y, loudest - call.constant({}));
  }
  return {move_axis(y, -1, -2)};
}

// The smallest power of two that holds a frame.
inline Dim usual_fft_length(Dim frame) {
  Dim length = 1;
  while (length < frame) length *= 2;
  return length;
}

// This layer runs no FFT: it convolves each channel with a real and an imaginary kernel, which can be trained.
inline Values stft_spectrogram(LayerCall& call) {
  const std::string mode = text_of(call.option("mode"));
  if (!has_word("log magnitude psd real imag angle stft", mode)) throw Uncountable(unknown_key("mode", Json(mode)));
  const bool last = call.layout() == Layout::channels_last;
  const Value x = last ? move_axis(call.float_input(), -1, 1) : call.float_input();
  const Dim frame = call.size("frame_length"), bins = call.size("fft_length", usual_fft_length(frame)) / 2 + 1;
  Sliding window = Sliding::over({frame});
  window.stride = {call.size("frame_step", frame / 2)};
  window.rule = call.option("padding") == "same" ? same : valid;
  const Value lines = unsqueeze(call.apply(Flatten{0, 1}, x), {1});
  const auto convolved = [&] { return call.apply(convolution_op(window, bins, 1, false), lines); };
  Value y = convolved();
  if (mode != "real" && mode != "imag") {
    const Complex z{y, convolved()};
    y = mode == "angle" ? phase(z) : mode == "stft" ? concat(both_parts(z), 1) : squared_magnitude(z);
  }
  if (mode == "psd") y = y + pad(narrow(y, 1, 1, bins - 2), {0, 1, 0}, {0, 1, 0}, PadMode::constant, 0);
  if (mode == "magnitude" || mode == "log") y = root(binary(Binary::maximum, y, call.constant({})));
  if (mode == "log") y = unary(Unary::log, binary(Binary::maximum, y, call.constant({})));
  y = reshape(y, {x.length(0), x.length(1), y.length(1), y.length(2)});
  if (call.flag("expand_dims", false)) return {permute(y, last ? Dims{0, 3, 2, 1} : Dims{0, 1, 3, 2})};
  y = call.apply(Flatten{1, 2}, y);
  return {last ? move_axis(y, 1, -1) : y};
}

inline void add_signal_layers(Rules& layers) {
  layers["MelSpectrogram"] = {mel_spectrogram,
                              {"fft_length sequence_stride window num_mel_bins power_to_db mag_exp",
                               "sequence_length sampling_rate min_freq max_freq top_db min_power ref_power",
                               "sequence_stride fft_length num_mel_bins power_to_db"}};
  layers["STFTSpectrogram"] = {stft_spectrogram,
                               {"mode frame_length frame_step fft_length padding data_format expand_dims",
                                "window periodic scaling", "mode frame_length frame_step"}};
}

inline void add_signal_operations(Rules& ops) {
  ops["fft"] = function([](LayerCall& c) { return both_parts(fft(complex_input(c), 1, false)); }, {}, "axis");
  ops["fft2"] = function([](LayerCall& c) { return both_parts(fft(complex_input(c), 2, false)); });
  ops["ifft2"] = function([](LayerCall& c) { return both_parts(fft(complex_input(c), 2, true)); });
  ops["rfft"] = function(
      [](LayerCall& c) {
        return both_parts(from_pairs(real_fft(c.input(), {c.size("fft_length", c.input().dim(-1))})));
      },
      "fft_length");
  ops["irfft"] = function(
      [](LayerCall& c) {
        const Complex z = complex_input(c);
        return Values{inverse_real_fft(as_pairs(z), {c.size("fft_length", 2 * (z.real.dim(-1) - 1))})};
      },
      "fft_length");
  ops["stft"] =
      function([](LayerCall& c) { return both_parts(short_time_transform(c, c.input(), c.flag("center", true))); },
               "sequence_stride fft_length window center", "sequence_length");
  ops["istft"] =
      function(inverse_short_time_transform, "sequence_stride fft_length length window center", "sequence_length");
  ops["extractsequences"] = function(
      [](LayerCall& c) { return Values{frames(c.input(), -1, c.size("sequence_length"), c.size("sequence_stride"))}; },
      "sequence_length sequence_stride");
}

}  // namespace flopwise::detail::keras
