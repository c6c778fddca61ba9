// The formulas of fused attention and of a layer of experts.
#pragma once

#include <algorithm>

#include "flopwise/latency/gpu/estimate.hpp"

namespace flopwise::detail::gpu {

/// The values here are where fitting starts.
struct AttentionConstants {
  double launch = 5e-6;           ///< seconds
  double peak_share = 0.7;        ///< that the two products reach
  double score_cycles = 0.03;     ///< of a multiprocessor, for the softmax of one score
  double block_cycles = 1000;     ///< to start and finish a block of queries
  double tail = 0.5;              ///< the share of a last wave's idle places that is paid for
  double unsplit = 1024;          ///< the keys from which idle multiprocessors share a block
  double split_power = 0.5;       ///< see `after_splitting`
  double key_wait = 3e-9;         ///< the seconds that a block waits for each key
  double bandwidth_share = 0.85;  ///< that keys and values reach
  double query_share = 0.7;       ///< that queries and outputs reach
  double l2_rate = 20;            ///< bytes a cycle and multiprocessor
  double exposed = 0.3;           ///< see `overlapped`
  double combine = 1e-6;          ///< seconds to join the parts of split blocks
  double new_key_passes = 0.5;    ///< further passes over the new keys and values, to store them in the cache
  double repeated_reads = 0.05;   ///< the share of keys that each further head of a group reads again
  double least_part = 0.01;       ///< of its keys, that a block keeps however it is split
  double l2_share = 0.75;         ///< of the cache that holds the operands
};

inline Family family_of(const Attention& attention, Library library) {
  const bool decoding = attention.queries == 1;
  if (attention.math < Math::half) return Family::attention_float32;
  if (attention.flash2) return decoding ? Family::flash2_decoding : Family::flash2_attention;
  if (library == Library::serving) return decoding ? Family::serving_decoding : Family::serving_attention;
  return decoding ? Family::decoding_half : Family::attention_half;
}

inline bool is_typical(const Attention& attention) {
  return attention.math != Math::byte && attention.cache_bytes >= 2 &&
         (attention.window == 0 || attention.window >= attention.keys);
}

inline Estimate<8> estimate(const GpuSheet& sheet, const Constants& constants, const Attention& attention,
                            Family family) {
  auto fit = named<AttentionConstants>(constants);
  const double queries = attention.queries, size = attention.head_size, group = attention.heads / attention.kv_heads;
  const double reach = attention.window > 0 ? std::min(attention.window, attention.keys) : attention.keys;
  // Under a causal mask the first queries see fewer keys than the last.
  const double short_rows = attention.causal ? std::max(0.0, reach - std::max(0.0, attention.keys - queries)) : 0;
  const double seen = reach - short_rows * std::max(0.0, short_rows - 1) / (2 * queries);

  // A block is a tile of one head's queries. In decoding, it is the heads that share their keys.
  const bool packed = queries == 1 && family != Family::attention_float32;
  const double rows = packed ? 16 : queries <= 64 ? 64 : 128;
  const double blocks = attention.batch * (packed ? attention.kv_heads * whole_above(group / rows)
                                                  : attention.heads * whole_above(queries / rows));
  const double longest = padded(reach, 64), walked = std::min(longest, seen + (longest - reach) + rows / 2);
  const double peak = peak_of(sheet, attention.math == Math::float32 ? Math::tf32 : attention.math);
  const double a_key =
      rows * (4 * padded(size, 32) * sheet.multiprocessors / (peak * fit.peak_share) + fit.score_cycles / sheet.hertz);
  const double a_block = walked * a_key + fit.block_cycles / sheet.hertz, waves = blocks / sheet.multiprocessors;
  const double serial =
      (after_splitting(longest, fit.unsplit, fit.split_power) + fit.least_part * longest) * (a_key + fit.key_wait);
  const double compute = waves * a_block * power_slowdown(sheet) +
                         (whole_above(waves) - waves) * (waves < 1 ? serial : fit.tail * a_block);

  const double a_position = 2 * attention.batch * attention.kv_heads * size * attention.cache_bytes;
  const double cache = a_position * std::min(attention.keys, reach + queries - 1);
  const double fresh = a_position * std::min(queries, attention.keys);
  const double own = 2 * attention.batch * attention.heads * queries * size * (attention.math < Math::half ? 4 : 2);
  const double from_l2 = 1 / (fit.l2_rate * sheet.multiprocessors * sheet.hertz);
  const double missed = spilled(own + cache, fit.l2_share * sheet.l2_bytes);
  const auto a_byte = [&](double share, double from_memory) {
    return from_l2 + from_memory * (1 / (sheet.bandwidth * share) - from_l2);
  };
  const double old = attention.resident ? 0 : cache - fresh, cached_byte = a_byte(fit.bandwidth_share, missed);
  const double memory = own * a_byte(fit.query_share, missed) + old * a_byte(fit.bandwidth_share, 1) +
                        (cache - old) * cached_byte + cache * (group - 1) * fit.repeated_reads * from_l2;
  const bool split = waves < 1 && reach > 128;
  const double seconds = fit.launch + (split ? fit.combine : 0) + fit.new_key_passes * fresh * cached_byte +
                         overlapped(compute, memory, fit.exposed);
  return {seconds,
          4 * attention.batch * attention.heads * queries * seen * size / peak,
          (std::max(0.0, own + cache - old - sheet.l2_bytes) + old) / sheet.bandwidth,
          split && packed ? 2.0 : 1.0,
          {place_of(reach, 0, 17), place_of(blocks, 0, 18),
           packed ? place_of(attention.batch, 0, 12) : place_of(queries, 0, 16), place_of_ratio(compute / memory),
           place_of_time(seconds), place_of(group, 0, 5),
           packed ? place_of(reach, 4, 12) : place_of(attention.kv_heads, 0, 8), place_of(size, 5, 4)}};
}

struct ExpertsConstants {
  double launch = 2e-5;  ///< seconds, for all the layer's kernels
  double peak_share = 0.6;
  double padding = 32;            ///< the rows that fill up each expert's last tile
  double bandwidth_share = 0.85;  ///< that weights reach
  double activation_passes = 2;   ///< over what passes between the kernels
  double exposed = 0.3;           ///< see `overlapped`
  double favouritism = 1;         ///< the choices an expert at which a skewed router has reached half of them
  double step = 2e-9;             ///< the seconds that a step of depth waits
};

inline Family family_of(const Experts&, Library) { return Family::experts; }

inline bool is_typical(const Experts& layer) { return layer.math == Math::half && layer.weight_bytes == 2; }

inline Estimate<8> estimate(const GpuSheet& sheet, const Constants& constants, const Experts& layer, Family) {
  auto fit = named<ExpertsConstants>(constants);
  const double choices = layer.tokens * layer.active, later = choices - layer.active;
  // The first token reaches `active` experts, and later ones reach new experts ever more rarely.
  const double others = layer.experts - layer.active;
  const double reached = layer.even ? std::min(layer.experts, choices)
                                    : layer.active + others * later / (later + fit.favouritism * layer.experts);
  const double matrices = layer.gated ? 3 : 2, an_expert = matrices * layer.width * layer.hidden;
  const double peak = peak_of(sheet, layer.math), weights = an_expert * layer.weight_bytes;
  const double compute =
      2 * (choices + fit.padding * reached) * an_expert * power_slowdown(sheet) / (peak * fit.peak_share);
  const double memory = reached * weights / (sheet.bandwidth * fit.bandwidth_share);
  const double between = choices * (layer.width + matrices * layer.hidden) * (layer.math < Math::half ? 4 : 2);
  const double seconds = fit.launch + fit.step * (layer.width + layer.hidden) +
                         fit.activation_passes * between / sheet.bandwidth + overlapped(compute, memory, fit.exposed);
  const int load = place_of(choices / layer.experts, -6, 20);
  // Sorting, two products, the activation and the sum.
  return {seconds,
          2 * choices * an_expert / peak,
          layer.active * weights / sheet.bandwidth,
          5,
          {load, place_of(layer.experts, 2, 8), place_of(layer.hidden, 8, 8), place_of(layer.width, 10, 4),
           place_of(seconds, -17, 16), at_knot(layer.even ? 8 : 0), load, place_of(layer.tokens, 0, 16)}};
}

}  // namespace flopwise::detail::gpu
