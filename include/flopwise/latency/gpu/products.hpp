// The formulas of products and convolutions: launch time, tiles and waves, cache and bandwidth.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "flopwise/latency/gpu/estimate.hpp"

namespace flopwise::detail::gpu {

/// The values here are where fitting starts.
struct TiledConstants {
  double launch = 2e-6;           ///< seconds
  double peak_share = 0.8;        ///< that tiles of 128 x 256 reach
  double medium_tile = 1.2;       ///< the cost of a FLOP in tiles of 128 x 128, against those
  double small_tile = 2;          ///< in tiles of 64 x 64
  double thin_tile = 6;           ///< in tiles of 16 x 32
  double epilogue = 64;           ///< filling the pipeline and storing a tile, in steps of depth
  double tail = 0.5;              ///< the share of a last wave's idle places that is paid for
  double unsplit = 1024;          ///< the depth from which idle multiprocessors share a tile
  double split_power = 0.5;       ///< see `after_splitting`
  double step = 1e-9;             ///< the seconds that a step of depth waits, whatever the tile
  double bandwidth_share = 0.85;  ///< that weights reach
  double activation_share = 0.8;  ///< that activations reach
  double l2_rate = 24;            ///< bytes a cycle and multiprocessor
  double l2_share = 0.6;          ///< of the cache that holds activations
  double exposed = 0.3;           ///< see `overlapped`
  double input_passes = 0.05;     ///< further passes over the input, to quantize, pad or rearrange it
  double output_passes = 0.05;    ///< the same over the output
  double ragged_slowdown = 1.5;   ///< of an odd size in a ragged product, or of ragged channels in a convolution
  double extra_launch = 3e-7;     ///< seconds for a bias, to pad channels, or for a group that runs alone
  double throttling = 2;          ///< see `power_slowdown`
  double bias_splitting = 1;      ///< multiplies `split_power` under a bias, for which the library has fewer kernels
  double shared_issue = 1.2;  ///< the slowdown of float32 with 128 lanes, where each load takes the turn of a product
};

/// A product, or a convolution seen as one.
struct TiledWork {
  double batch, m, n, k;
  double peak;
  double input, output, weights;  ///< bytes
  bool resident, slowed;
  double extra_launches;
  bool bias = false;
};

struct TiledTime {
  double seconds, compute, memory, waves;
};

inline TiledTime tiled_time(const GpuSheet& sheet, const TiledConstants& fit, const TiledWork& work) {
  const double shorter = std::min(work.m, work.n), longer = std::max(work.m, work.n);
  const double depth = work.k + fit.epilogue,
               serial = after_splitting(depth, fit.unsplit, fit.split_power * (work.bias ? fit.bias_splitting : 1));
  const double share = work.batch / sheet.multiprocessors;
  // The library picks the tile that finishes first. Four floats side by side let a compiler try all at once.
  constexpr std::array<float, 4> rows{128, 128, 64, 16}, columns{256, 128, 64, 32};
  const auto single = [](double value) { return static_cast<float>(std::min(value, 2e9)); };
  const auto whole = [](float value) {
    const float nearest = (value + 0x1p23F) - 0x1p23F;
    return nearest + (nearest < value ? 1.0F : 0.0F);
  };
  const float height = single(shorter), width = single(longer), copies = single(share), full = single(depth);
  const float alone = single(serial), last = single(fit.tail * depth);
  std::array<float, 4> waves{}, steps{};
  for (std::size_t tile = 0; tile < 4; ++tile) {
    waves[tile] = copies * whole(height / rows[tile]) * whole(width / columns[tile]);
    steps[tile] = waves[tile] * full + (whole(waves[tile]) - waves[tile]) * (waves[tile] < 1 ? alone : last);
  }
  const double macs = std::min(std::min(128.0 * 256 * steps[0], 128 * 128 * fit.medium_tile * steps[1]),
                               std::min(64 * 64 * fit.small_tile * steps[2], 16 * 32 * fit.thin_tile * steps[3]));
  double compute = 2 * macs * sheet.multiprocessors / (work.peak * fit.peak_share) + serial * fit.step;
  if (work.slowed) compute *= fit.ragged_slowdown;
  if (work.peak == sheet.float32 && work.peak > 192 * sheet.multiprocessors * sheet.hertz) compute *= fit.shared_issue;
  compute *= power_slowdown(sheet, fit.throttling);

  const double from_memory = 1 / sheet.bandwidth, from_l2 = 1 / (fit.l2_rate * sheet.multiprocessors * sheet.hertz);
  const double activations = work.input + work.output;
  const double missed = spilled(activations, fit.l2_share * sheet.l2_bytes);
  const double a_byte = from_l2 + missed * (from_memory / fit.activation_share - from_l2);
  const double memory =
      activations * a_byte + work.weights * (work.resident ? from_l2 : from_memory / fit.bandwidth_share);
  const double passes = (fit.input_passes * work.input + fit.output_passes * work.output) * a_byte;
  const double launch = fit.launch + work.extra_launches * fit.extra_launch;
  return {launch + passes + overlapped(compute, memory, fit.exposed), compute, memory, waves[1]};
}

/// Activations that fit in L2 need not cross the memory bus, so the bound leaves them out.
inline double least_bytes_seconds(const GpuSheet& sheet, double activations, double from_memory) {
  return (std::max(0.0, activations - sheet.l2_bytes) + from_memory) / sheet.bandwidth;
}

/// Tensor cores load rows in pieces of 16 bytes, and rows of another length fall back on older kernels.
inline bool is_ragged(const Product& product) {
  return std::min(alignment(product.n), alignment(product.k)) < (product.math == Math::tf32 ? 2 : 3);
}

inline Family family_of(const Product& product, Library library) {
  const bool serving = library == Library::serving;
  if (product.math == Math::float32) return product.linear ? Family::linear_float32 : Family::batched_float32;
  if (product.math == Math::byte) return serving ? Family::serving_linear_byte : Family::linear_byte;
  if (product.math == Math::tf32) return is_ragged(product) ? Family::linear_tf32_ragged : Family::linear_tf32;
  if (is_ragged(product)) return product.linear ? Family::linear_half_ragged : Family::batched_half_ragged;
  if (!product.linear) return Family::batched_half;
  return serving ? Family::serving_linear_half : Family::linear_half;
}

/// Whether a family's timings are of kernels like this one, or only the nearest that there are.
inline bool is_typical(const Product& product) {
  if (product.math == Math::byte) return product.linear && product.other_bytes == 1;
  return product.other_bytes == product.input_bytes && (product.linear || product.math != Math::tf32);
}

inline Estimate<8> estimate(const GpuSheet& sheet, const Constants& constants, const Product& product, Family family) {
  const auto& [batch, m, n, k, math, input_bytes, other_bytes, output_bytes, linear, bias, resident] = product;
  const bool ragged = family == Family::linear_half_ragged || family == Family::batched_half_ragged ||
                      family == Family::linear_tf32_ragged;
  const double peak = peak_of(sheet, math);
  const int n_alignment = alignment(n), k_alignment = alignment(k);
  // The older kernels use the instructions of the A100, and gain nothing from wider tensor cores.
  const double usable = ragged ? std::min(peak, 4096 / input_bytes * sheet.multiprocessors * sheet.hertz) : peak;
  const double other = batch * k * n * other_bytes, weights = linear ? other : 0;
  const double input = batch * m * k * input_bytes + (other - weights), output = batch * m * n * output_bytes;
  const bool odd = std::min(n_alignment, k_alignment) < (math == Math::float32 ? 2 : 1);
  const TiledTime time =
      tiled_time(sheet, named<TiledConstants>(constants),
                 {batch, m, n, k, usable, input, output, weights, resident, odd, bias ? 1.0 : 0.0, bias});
  const bool serving = family == Family::serving_linear_half || family == Family::serving_linear_byte;
  return {
      time.seconds,
      2 * batch * m * n * k / peak,
      least_bytes_seconds(sheet, input + output, resident ? 0 : weights),
      family == Family::serving_linear_byte ? 2.0 : 1.0,
      {place_of(m, 0, 16), place_of(n, 4, 12), place_of(k, 4, 12), place_of_ratio(time.compute / time.memory),
       place_of_time(time.seconds), serving ? place_of(m, 0, 8) : at_knot(std::min(n_alignment, 3) + (bias ? 5 : 0)),
       serving  ? place_of(weights + input, 16, 16)
       : ragged ? at_knot(k_alignment)
                : place_of(time.waves, -6, 10),
       place_of_ratio(time.waves)}};
}

struct DepthwiseConstants {
  double launch = 2e-6;
  double tap_wait = 5e-8;        ///< the seconds that a thread waits for each tap
  double output_cycles = 0.1;    ///< of a multiprocessor, for each output
  double tap_cycles = 0.02;      ///< and for each of its taps
  double wide_slowdown = 1.5;    ///< of a window beyond 5 x 5
  double stride_slowdown = 1.2;  ///< of a stride, which leaves neighbours fewer inputs to share
  double ragged_slowdown = 1.5;  ///< of channels that are no multiple of 8
  double few_wait = 5e-8;        ///< `tap_wait` at a batch under 8, for which cuDNN has a plainer kernel
  double few_output_cycles = 0.1;
  double few_tap_cycles = 0.03;
  double few_launch = 1;  ///< against `launch`
  double bandwidth_share = 0.7;
  double exposed = 0.5;
};

inline bool is_depthwise(const Convolution& layer) { return layer.groups > 1 && layer.groups == layer.channels; }

/// cuDNN has kernels for groups of 4, 8, 16 channels and so on. Other groups are first copied into such ones.
inline bool has_regular_groups(const Convolution& layer) {
  const double channels = layer.channels / layer.groups;
  return channels >= 4 && channels == from_octaves(alignment(channels)) && alignment(layer.channels) >= 3;
}

inline Family family_of(const Convolution& layer, Library) {
  const bool half = layer.math >= Math::half;
  if (is_depthwise(layer)) return half ? Family::depthwise_half : Family::depthwise_float32;
  if (layer.groups > 1 && has_regular_groups(layer)) return half ? Family::grouped_half : Family::grouped_tf32;
  if (layer.groups > 1) return half ? Family::grouped_half_ragged : Family::grouped_tf32_ragged;
  if (layer.math == Math::float32) return Family::convolution_float32;
  if (layer.taps > 1 && layer.channels < 8) return half ? Family::stem_half : Family::stem_tf32;
  if (layer.taps == 1 && layer.stride == 1) return half ? Family::pointwise_half : Family::pointwise_tf32;
  return half ? Family::convolution_half : Family::convolution_tf32;
}

inline bool is_typical(const Convolution& layer) {
  return layer.math != Math::byte && (layer.math != Math::float32 || layer.groups == 1 || is_depthwise(layer));
}

inline Estimate<8> estimate(const GpuSheet& sheet, const Constants& constants, const Convolution& layer,
                            Family family) {
  const double channels = layer.channels / layer.groups, filters = layer.filters / layer.groups;
  const double positions = layer.batch * layer.output_positions, outputs = positions * layer.filters;
  const double input = layer.batch * layer.input_positions * layer.channels * layer.element_bytes;
  const double output = outputs * layer.element_bytes, depth = channels * layer.taps;
  const double weights = layer.filters * depth * layer.element_bytes, peak = peak_of(sheet, layer.math);
  // A stride beyond the window skips inputs.
  const double read = std::min(input, positions * layer.taps * layer.channels * layer.element_bytes);
  Estimate<8> result{0, 2 * outputs * depth / peak, least_bytes_seconds(sheet, read + output, weights)};
  const int window = std::min(at_knot(7), place_of(layer.taps, 0, 8)), strided = at_knot(layer.stride > 1 ? 8 : 0);
  if (is_depthwise(layer)) {
    auto fit = named<DepthwiseConstants>(constants);
    const bool few = family == Family::depthwise_half && layer.batch < 8;
    const double cycles = few ? fit.few_output_cycles + fit.few_tap_cycles * layer.taps
                              : (fit.output_cycles + fit.tap_cycles * layer.taps) *
                                    (layer.taps > 25 ? fit.wide_slowdown : 1) *
                                    (layer.stride > 1 ? fit.stride_slowdown : 1);
    const double compute = outputs * cycles * (alignment(layer.channels) < 3 ? fit.ragged_slowdown : 1) /
                           (sheet.multiprocessors * sheet.hertz);
    const double memory = (input + output + weights) / (sheet.bandwidth * fit.bandwidth_share);
    result.seconds =
        (few ? fit.launch * fit.few_launch + fit.few_wait * layer.taps : fit.launch + fit.tap_wait * layer.taps) +
        overlapped(compute, memory, fit.exposed);
    result.place = {place_of(layer.output_positions, 0, 16),
                    place_of(layer.channels, 0, 12),
                    window,
                    at_knot(few ? 0 : 8),
                    place_of_time(result.seconds),
                    window,
                    strided,
                    window};
    return result;
  }
  const int aligned = std::min(alignment(channels), alignment(filters));
  const bool ragged = aligned < (layer.element_bytes > 2 ? 2 : 3);
  TiledWork work{1,     positions, filters,           padded(channels, 8) * layer.taps, peak, read, output, weights,
                 false, ragged,    ragged ? 1.0 : 0.0};
  if (family == Family::stem_half || family == Family::stem_tf32) work.n = padded(filters, layer.taps > 9 ? 64 : 32);
  // Each tap's channels fill whole steps of a tile's depth.
  if (family == Family::convolution_half || family == Family::convolution_tf32)
    work.k = padded(channels, 32) * layer.taps;
  // Memory is read in sectors of 32 bytes.
  if (family == Family::convolution_half) work.slowed = alignment(channels) < 4 || ragged;
  if (layer.groups > 1) {
    // Narrow groups share a tile of 64 channels, most of whose weights are zero. Wide ones over few positions, and very
    // few narrow ones, are launched one by one.
    const double together = std::min(layer.groups, whole_above(64 / channels));
    const bool one_by_one =
        family == Family::grouped_half && (channels >= 64 ? positions < 4096 : channels >= 16 && layer.channels <= 64);
    work.batch = whole_above(layer.groups / together);
    work.n = filters * together;
    work.k = padded(channels * together, 8) * layer.taps;
    work.slowed = has_regular_groups(layer) ? layer.channels <= 64 : alignment(layer.channels) < 3;
    work.extra_launches = one_by_one ? 8 * layer.groups : 0;
  }
  const TiledTime time = tiled_time(sheet, named<TiledConstants>(constants), work);
  result.seconds = time.seconds;
  // Tensor cores want channels last, so the input, the weights and the output are each rearranged.
  result.launches = family == Family::convolution_tf32 || family == Family::grouped_tf32 ? 4 : 1;
  result.place = {place_of(positions, 0, 24),
                  place_of(filters, 0, 12),
                  place_of(channels, 0, 12),
                  place_of_ratio(time.compute / time.memory),
                  place_of_time(time.seconds),
                  layer.groups > 1
                      ? place_of(layer.groups, 0, 8)
                      : at_knot(family == Family::pointwise_tf32 ? alignment(layer.output_positions) : aligned),
                  strided,
                  window};
  return result;
}

}  // namespace flopwise::detail::gpu
