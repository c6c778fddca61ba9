// The formulas of kernels that mostly move bytes, within a GPU or between several.
#pragma once

#include <algorithm>
#include <cstddef>

#include "flopwise/latency/gpu/estimate.hpp"

namespace flopwise::detail::gpu {

/// The values here are where fitting starts.
struct StreamConstants {
  double launch = 1.5e-6;         ///< seconds
  double column_wait = 1e-10;     ///< the seconds that a row's one block takes for each column
  double element_cycles = 0.1;    ///< of a multiprocessor, for each element
  double row_cycles = 2;          ///< and for each row
  double ragged_slowdown = 1.1;   ///< of rows that cannot be loaded four elements at a time
  double memory_slowdown = 1.15;  ///< against the data sheet's bandwidth
  double l2_cycles = 0.04;        ///< of a multiprocessor, for each byte from L2
  double l2_share = 0.6;          ///< of the cache that holds the operands
};

inline Family family_of(const Stream& stream, Library) {
  const std::size_t pair = index_of(Family::elementwise_float32) + 2 * static_cast<std::size_t>(stream.kind);
  return static_cast<Family>(stream.element_bytes > 2 ? pair : pair + 1);
}

inline bool is_typical(const Stream& stream) { return stream.element_bytes == 2 || stream.element_bytes == 4; }

inline Estimate<2> estimate(const GpuSheet& sheet, const Constants& constants, const Stream& stream, Family) {
  const auto fit = named<StreamConstants>(constants);
  const double cycle = 1 / (sheet.multiprocessors * sheet.hertz), from_memory = 1 / sheet.bandwidth;
  const double window = stream.taps > 0 ? stream.taps * (stream.kind == StreamKind::max_pool ? 1.0 / 9 : 1.0 / 4) : 1;
  // An elementwise kernel sees one flat array, however its caller divides that into rows.
  const bool flat = stream.kind <= StreamKind::broadcast || stream.kind == StreamKind::cast;
  const double elements = stream.rows * stream.columns;
  const double rows = flat ? 1 : stream.rows, columns = flat ? 256 : stream.columns;
  double compute = (elements * window * fit.element_cycles + rows * fit.row_cycles) * cycle;
  double wait = columns * window * fit.column_wait;
  if (alignment(columns) < 2) compute *= fit.ragged_slowdown, wait *= fit.ragged_slowdown;
  const double from_l2 = fit.l2_cycles * cycle, missed = spilled(stream.bytes, fit.l2_share * sheet.l2_bytes);
  const double memory = stream.bytes * (from_l2 + missed * (fit.memory_slowdown * from_memory - from_l2));
  return {fit.launch + std::max(wait, std::max(compute, memory)),
          0,
          std::max(0.0, stream.bytes - sheet.l2_bytes) * from_memory,
          stream.kind == StreamKind::batch_norm && stream.element_bytes <= 2 ? 3.0 : 1.0,
          {std::max(0.0, octaves(elements) - 12) * 0.4, std::max(0.0, octaves(columns) - 4) * (1 / 1.5)}};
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
  const auto fit = named<AllReduceConstants>(constants);
  // In a ring each device sends all but its own part twice: to be summed, and then summed.
  const double sending = 2 * sum.bytes * (sum.devices - 1) / (sum.devices * sheet.link_bandwidth);
  const double seconds =
      fit.launch + fit.hop * (sum.devices - 1) + sending / fit.link_share * (sum.devices > 2 ? fit.crowding : 1);
  // A switch that adds lets each device send its tensor only once, which is the bound.
  return {seconds,
          0,
          sum.bytes / sheet.link_bandwidth,
          1,
          {std::min(8.0, std::max(0.0, octaves(sum.bytes) - 13) / 2), std::min(8.0, 2 * (octaves(sum.devices) - 1))}};
}

}  // namespace flopwise::detail::gpu
