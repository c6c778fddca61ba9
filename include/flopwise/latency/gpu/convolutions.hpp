// The formulas of convolutions, as cuDNN runs them.
#pragma once

#include <algorithm>

#include "flopwise/latency/gpu/products.hpp"

namespace flopwise::detail::gpu {

/// The values here are where fitting starts.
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

/// Apart from a network's first layer, only channels that are a multiple of 8 were timed without groups.
inline bool is_typical(const Convolution& layer) {
  if (layer.math == Math::byte) return false;
  if (layer.groups > 1) return layer.math != Math::float32 || is_depthwise(layer);
  return alignment(layer.filters) >= 3 && (layer.channels < 8 || alignment(layer.channels) >= 3);
}

/// Whether it is the plainer kernel of small batches.
inline bool has_few_images(const Convolution& layer) { return layer.math >= Math::half && layer.batch < 8; }

inline double depthwise_seconds(const GpuSheet& sheet, const DepthwiseConstants& fit, const Convolution& layer,
                                double bytes) {
  double start = fit.launch + fit.tap_wait * layer.taps, cycles = fit.output_cycles + fit.tap_cycles * layer.taps;
  if (layer.taps > 25) cycles *= fit.wide_slowdown;
  if (layer.stride > 1) cycles *= fit.stride_slowdown;
  if (has_few_images(layer)) {
    start = fit.launch * fit.few_launch + fit.few_wait * layer.taps;
    cycles = fit.few_output_cycles + fit.few_tap_cycles * layer.taps;
  }
  if (alignment(layer.channels) < 3) cycles *= fit.ragged_slowdown;
  const double compute =
      layer.batch * layer.output_positions * layer.filters * cycles / (sheet.multiprocessors * sheet.hertz);
  return start + overlapped(compute, bytes / (sheet.bandwidth * fit.bandwidth_share), fit.exposed);
}

/// Narrow groups share a tile of 64 channels, most of whose weights are zero. Wide ones over few positions, and very
/// few narrow ones, are launched one by one.
inline void pack_groups(TiledWork& work, const Convolution& layer, Family family) {
  const double channels = layer.channels / layer.groups, together = std::min(layer.groups, whole_above(64 / channels));
  const bool one_by_one = channels >= 64 ? work.m < 4096 : channels >= 16 && layer.channels <= 64;
  constexpr double launches_a_group = 8;  // in units of `extra_launch`, which start at a part of a launch
  work.batch = whole_above(layer.groups / together);
  work.n *= together;
  work.k = padded(channels * together, 8) * layer.taps;
  work.slowed = has_regular_groups(layer) ? layer.channels <= 64 : alignment(layer.channels) < 3;
  work.extra_launches = family == Family::grouped_half && one_by_one ? launches_a_group * layer.groups : 0;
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
  const int window = place_of(std::min(layer.taps, 128.0), 0, 8), strided = at_knot(layer.stride > 1 ? 8 : 0);
  if (is_depthwise(layer)) {
    result.seconds = depthwise_seconds(sheet, named<DepthwiseConstants>(constants), layer, input + output + weights);
    result.place = {place_of(layer.output_positions, 0, 16),
                    place_of(layer.channels, 0, 12),
                    window,
                    at_knot(has_few_images(layer) ? 0 : 8),
                    place_of_time(result.seconds),
                    window,
                    strided,
                    window};
    return result;
  }

  const int aligned = std::min(alignment(channels), alignment(filters));
  const bool ragged = aligned < (layer.element_bytes > 2 ? 2 : 3);
  // Each tap's channels fill whole steps of a tile's depth.
  const bool dense = family == Family::convolution_half || family == Family::convolution_tf32;
  const double padded_depth = padded(channels, dense ? 32 : 8) * layer.taps;
  TiledWork work{1, positions, filters, padded_depth, peak, read, output, weights};
  // Memory is read in sectors of 32 bytes.
  work.slowed = ragged || (family == Family::convolution_half && alignment(channels) < 4);
  work.extra_launches = ragged ? 1 : 0;
  if (family == Family::stem_half || family == Family::stem_tf32) work.n = padded(filters, layer.taps > 9 ? 64 : 32);
  if (layer.groups > 1) pack_groups(work, layer, family);
  const TiledTime time = tiled_time(sheet, named<TiledConstants>(constants), work);
  result.seconds = time.seconds;
  // Tensor cores want channels last, so the input, the weights and the output are each rearranged. Ragged groups are
  // copied as well.
  if (family == Family::convolution_tf32 || family == Family::grouped_tf32) result.launches = 4;
  if (family == Family::grouped_half_ragged || family == Family::grouped_tf32_ragged) result.launches = 6;
  // With channels first, the rows of a pointwise product are an image's positions.
  int layout = at_knot(family == Family::pointwise_tf32 ? alignment(layer.output_positions) : aligned);
  if (layer.groups > 1) layout = place_of(layer.groups, 0, 8);
  result.place = {place_of(positions, 0, 24),
                  place_of(filters, 0, 12),
                  place_of(channels, 0, 12),
                  place_of_ratio(time.compute / time.memory),
                  place_of_time(time.seconds),
                  layout,
                  strided,
                  window};
  return result;
}

}  // namespace flopwise::detail::gpu
