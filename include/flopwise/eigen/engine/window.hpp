#pragma once
// Depthwise convolution and pooling, vectorised across channels.

#include "flopwise/eigen/engine/elementwise.hpp"

namespace flopwise::detail::cpu::engine::FLOPWISE_ISA {

/// `Vectors` registers of channels, from `channel` on, of the pixels whose taps are in `call.scratch`.
template <WindowKind Kind, std::size_t Vectors, class Read, class Write>
[[gnu::always_inline]] inline void window_tile(const WindowCall& call, Dim pixel, Dim channel, Read read, Write write) {
  constexpr std::size_t pixels = window_pixels;
  Packet sums[pixels][Vectors];
#pragma GCC unroll 2
  for (std::size_t v = 0; v < Vectors; ++v) {
    Packet start = splat(Kind == WindowKind::maximum ? -unbounded : 0);
    if constexpr (Kind == WindowKind::weighted) start = read(call.bias + channel + Dim(v) * lanes);
#pragma GCC unroll 4
    for (std::size_t p = 0; p < pixels; ++p) sums[p][v] = start;
  }
  for (Dim tap = 0; tap < call.tap_count; ++tap) {
    const float* const* in = call.scratch + tap * window_pixels;
#pragma GCC unroll 2
    for (std::size_t v = 0; v < Vectors; ++v) {
      const Dim at = channel + Dim(v) * lanes;
      [[maybe_unused]] Packet weight = splat(0);
      if constexpr (Kind == WindowKind::weighted) weight = read(call.weights + tap * call.channels + at);
#pragma GCC unroll 4
      for (std::size_t p = 0; p < pixels; ++p) {
        const Packet x = read(in[p] + at);
        if constexpr (Kind == WindowKind::weighted) sums[p][v] = pmadd(x, weight, sums[p][v]);
        if constexpr (Kind == WindowKind::maximum) sums[p][v] = pmax(sums[p][v], x);
        if constexpr (Kind == WindowKind::sum) sums[p][v] = padd(sums[p][v], x);
      }
    }
  }
  const Packet low = splat(call.then.low), high = splat(call.then.high);
#pragma GCC unroll 4
  for (std::size_t p = 0; p < pixels; ++p) {
    const Dim at = least(pixel + Dim(p), call.pixels - 1);
#pragma GCC unroll 2
    for (std::size_t v = 0; v < Vectors; ++v) {
      if constexpr (Kind == WindowKind::sum) sums[p][v] = pmul(sums[p][v], splat(call.weights[at]));
      write(call.out + at * call.channels + channel + Dim(v) * lanes, clamp(sums[p][v], low, high));
    }
  }
}

/// The call is taken by value: a local copy cannot be changed by the stores, so it stays in registers.
template <WindowKind Kind>
inline void window_of(const WindowCall call) {
  const Dim channels = call.channels;
  const auto read = [](const float* from) { return load(from); };
  const auto write = [](float* to, Packet value) { store(to, value); };
  const auto read_few = [channels](const float* from) { return load_few(from, channels); };
  const auto write_few = [channels](float* to, Packet value) { store_few(to, value, channels); };
  const UnaryFunction then = call.then;
  for (Dim pixel = 0; pixel < call.pixels; pixel += window_pixels) {
    for (Dim p = 0; p < window_pixels; ++p) {
      const std::int32_t* sources = call.taps.pixels + least(pixel + p, call.pixels - 1) * call.tap_count;
      for (Dim tap = 0; tap < call.tap_count; ++tap)
        call.scratch[tap * window_pixels + p] =
            sources[tap] < 0 ? call.taps.padding : call.in + sources[tap] * channels;
    }
    if (channels < lanes) {
      window_tile<Kind, 1>(call, pixel, 0, read_few, write_few);
    } else {
      Dim channel = 0;
      for (; channel + 2 * lanes <= channels; channel += 2 * lanes)
        window_tile<Kind, 2>(call, pixel, channel, read, write);
      for (; channel < channels; channel += lanes)
        window_tile<Kind, 1>(call, pixel, least(channel, channels - lanes), read, write);
    }
    float* const done = call.out + pixel * channels;
    if (then.curve != Curve::clamp) map(then, done, done, least(window_pixels, call.pixels - pixel) * channels);
  }
}

inline void window(const WindowCall& call) {
  switch (call.kind) {
    case WindowKind::weighted: return window_of<WindowKind::weighted>(call);
    case WindowKind::maximum: return window_of<WindowKind::maximum>(call);
    case WindowKind::sum: return window_of<WindowKind::sum>(call);
  }
}

}  // namespace flopwise::detail::cpu::engine::FLOPWISE_ISA
