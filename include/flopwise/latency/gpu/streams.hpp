// The formulas of kernels that mostly move bytes, within a GPU or between several.
#pragma once

#include <algorithm>
#include <cstddef>

#include "flopwise/latency/gpu/estimate.hpp"

namespace flopwise::detail::gpu {

/// The values here are where fitting starts.
struct StreamConstants {
  double launch = 1.5e-6;        ///< seconds
  double column_wait = 5e-10;    ///< the seconds that a row's one block takes for each column
  double longest_wait = 2e-5;    ///< beyond which a row is shared between blocks
  double element_cycles = 0.2;   ///< of a multiprocessor, for each element
  double row_cycles = 60;        ///< and for each row
  double ragged_slowdown = 1.3;  ///< of rows that cannot be loaded four elements at a time
  double l2_cycles = 0.03;       ///< of a multiprocessor, for each byte from L2
  double l2_share = 0.6;         ///< of the cache that holds the operands
  double exposed = 0.1;          ///< see `overlapped`
};

/// Of the data sheet's bandwidth. It is not fitted: on one GPU a slow kernel's instructions cannot be told from its
/// bytes, and only the bytes get dearer on a GPU with slower memory.
inline constexpr double stream_bandwidth_share = 0.92;

inline Family family_of(const Stream& stream, Library) {
  const std::size_t pair = index_of(Family::elementwise_float32) + 2 * static_cast<std::size_t>(stream.kind);
  return static_cast<Family>(stream.element_bytes > 2 ? pair : pair + 1);
}

inline bool is_typical(const Stream& stream) { return stream.element_bytes == 2 || stream.element_bytes == 4; }

inline Estimate<2> estimate(const GpuSheet& sheet, const Constants& constants, const Stream& stream, Family family) {
  auto fit = named<StreamConstants>(constants);
  const double cycle = 1 / (sheet.multiprocessors * sheet.hertz), from_memory = 1 / sheet.bandwidth;
  const double from_l2 = fit.l2_cycles * cycle, missed = spilled(stream.bytes, fit.l2_share * sheet.l2_bytes);
  const double memory = stream.bytes * (from_l2 + missed * (from_memory * (1 / stream_bandwidth_share) - from_l2));
  const double least = std::max(0.0, stream.bytes - sheet.l2_bytes) * from_memory,
               elements = stream.rows * stream.columns;
  if (is_flat(family))
    return {fit.launch + overlapped(elements * fit.element_cycles * cycle, memory, fit.exposed), 0, least};

  const double window = stream.taps > 0 ? stream.taps * (stream.kind == StreamKind::max_pool ? 1.0 / 9 : 1.0 / 4) : 1;
  double rows = stream.rows, columns = stream.columns;
  if (stream.kind >= StreamKind::batch_norm && stream.kind <= StreamKind::average_pool) {
    // With channels first, a block takes one plane. With channels last, it takes a patch of an image.
    const double positions = stream.rows / stream.images;
    rows = stream.element_bytes > 2 ? stream.images * stream.columns : stream.rows;
    columns = 4 * (stream.element_bytes > 2 ? positions : std::min(positions, 64.0) * std::min(stream.columns, 96.0));
  }
  const double slowdown = alignment(columns) < 2 ? fit.ragged_slowdown : 1;
  const double compute = (elements * window * fit.element_cycles + rows * fit.row_cycles) * cycle * slowdown;
  const double wait = std::min(columns * fit.column_wait, fit.longest_wait) * window;

  return {fit.launch + wait + overlapped(compute, memory, fit.exposed),
          0,
          least,
          stream.kind == StreamKind::batch_norm && stream.element_bytes <= 2 ? 3.0 : 1.0,
          {place_of(elements, 12, 20), place_of(columns, 5, 10)}};
}

struct AllReduceConstants {
  double launch = 4e-6;     ///< seconds
  double hop = 3e-7;        ///< seconds for each further device
  double link_share = 0.7;  ///< that a pair of devices reaches
  double crowding = 1.1;    ///< the slowdown when more than two share the links
};

inline Family family_of(const AllReduce&, Library) { return Family::all_reduce; }

inline bool is_typical(const AllReduce& sum) { return sum.devices <= 8; }

inline Estimate<2> estimate(const GpuSheet& sheet, const Constants& constants, const AllReduce& sum, Family) {
  if (sum.devices <= 1) return {0, 0, 0, 0};
  auto fit = named<AllReduceConstants>(constants);
  // In a ring each device sends all but its own part twice: to be summed, and then summed.
  const double sending = 2 * sum.bytes * (sum.devices - 1) / (sum.devices * sheet.link_bandwidth);
  const double seconds =
      fit.launch + fit.hop * (sum.devices - 1) + sending / fit.link_share * (sum.devices > 2 ? fit.crowding : 1);
  // A switch that adds lets each device send its tensor only once, which is the bound.
  return {seconds, 0, sum.bytes / sheet.link_bandwidth, 1, {place_of(sum.devices, 1, 4), place_of(sum.bytes, 13, 16)}};
}

}  // namespace flopwise::detail::gpu
