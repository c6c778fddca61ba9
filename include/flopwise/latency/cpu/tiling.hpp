#pragma once
// How the fast kernels cut a contraction into tiles. The kernels follow it and the predictor counts it.

#include <algorithm>

#include "flopwise/core/dim.hpp"
#include "flopwise/latency/device.hpp"

namespace flopwise::detail::cpu {

/// Rows of a full tile: 6 x `panel_vectors` accumulators leave registers for the operands.
inline constexpr Dim tile_rows = 6;
/// Pixels that a depthwise or pooling kernel works on at once.
inline constexpr Dim window_pixels = 4;

constexpr Dim parts(Dim whole, Dim part) { return whole / part + (whole % part != 0 ? 1 : 0); }

/// The weights of a contraction are stored as [panel][chunk][tap][channel][column], in the order they are read.
struct Tiling {
  Dim columns = 0;
  Dim channels = 0;  // the depth of one tap
  Dim taps = 1;
  Dim vectors = 0;    // registers across all columns
  Dim panels = 0;     // of nearly equal width, the wider ones last
  Dim chunk = 1;      // channels between two visits to the output
  Dim row_block = 1;  // rows that share one pass over the weights
  Dim packed_size = 0;
};

constexpr Tiling tile(VectorUnit unit, Dim columns, Dim channels, Dim taps) {
  // A chunk of a panel, and the next one being prefetched, stay within any second-level cache.
  constexpr Dim chunk_depth = 576;
  // Weights this small stay cached, so short row blocks keep the output cached too.
  constexpr Dim resident_weights = Dim{64} * 1024;
  Tiling t{.columns = columns, .channels = channels, .taps = taps};
  t.vectors = parts(columns, unit.lanes);
  t.panels = parts(t.vectors, unit.panel_vectors);
  const Dim chunks = parts(channels, std::max<Dim>(16, chunk_depth / std::max<Dim>(taps, 1)));
  t.chunk = chunks <= 1 ? std::max<Dim>(channels, 1) : parts(parts(channels, chunks), 16) * 16;
  t.packed_size = t.vectors * unit.lanes * channels * taps;
  t.row_block = tile_rows * (t.packed_size <= resident_weights ? 4 : 44);
  return t;
}

}  // namespace flopwise::detail::cpu
