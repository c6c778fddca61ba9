// The formula of products: launch time, tiles and waves, cache and bandwidth.
#pragma once

#include <algorithm>
#include <utility>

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
  double ragged_slowdown = 1.5;   ///< of sizes that are aligned worse than most in the family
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
  bool resident = false, slowed = false;
  double extra_launches = 0;
  bool bias = false;
};

struct TiledTime {
  double seconds, compute, memory, waves;
};

inline TiledTime tiled_time(const GpuSheet& sheet, const TiledConstants& fit, const TiledWork& work) {
  const double shorter = std::min(work.m, work.n), longer = std::max(work.m, work.n);
  const double depth = work.k + fit.epilogue;
  const double serial = after_splitting(depth, fit.unsplit, fit.split_power * (work.bias ? fit.bias_splitting : 1));
  const double share = work.batch / sheet.multiprocessors;
  const auto waves_of = [&](double rows, double columns) {
    return share * whole_above(shorter / rows) * whole_above(longer / columns);
  };
  const auto steps = [&](double waves) {
    return waves * depth + std::max(0.0, whole_above(waves) - waves) * (waves < 1 ? serial : fit.tail * depth);
  };
  // The library picks the tile that finishes first.
  const double waves = waves_of(128, 128);
  const double macs =
      std::min({128 * 256 * steps(waves_of(128, 256)), 128 * 128 * fit.medium_tile * steps(waves),
                64 * 64 * fit.small_tile * steps(waves_of(64, 64)), 16 * 32 * fit.thin_tile * steps(waves_of(16, 32))});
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
  return {launch + passes + overlapped(compute, memory, fit.exposed), compute, memory, waves};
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
  // A serving engine's sizes are all aligned and have no bias, so that table is spent on small batches and the cache.
  const auto finer = serving ? std::pair(place_of(m, 0, 8), place_of(weights + input, 16, 16))
                             : std::pair(at_knot(std::min(n_alignment, 3) + (bias ? 5 : 0)),
                                         ragged ? at_knot(k_alignment) : place_of(time.waves, -6, 10));
  return {time.seconds,
          2 * batch * m * n * k / peak,
          least_bytes_seconds(sheet, input + output, resident ? 0 : weights),
          family == Family::serving_linear_byte ? 2.0 : 1.0,
          {place_of(m, 0, 16), place_of(n, 4, 12), place_of(k, 4, 12), place_of_ratio(time.compute / time.memory),
           place_of_time(time.seconds), finer.first, finer.second, place_of_ratio(time.waves)}};
}

}  // namespace flopwise::detail::gpu
