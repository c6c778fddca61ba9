#pragma once
// The one contraction behind convolution, Linear, MatMul and attention: packed weights, and a tile of the output held
// in registers. The input is never copied.

#include "flopwise/eigen/engine/elementwise.hpp"

namespace flopwise::detail::cpu::engine::FLOPWISE_ISA {

/// The columns of one panel. When they do not fill the last register, it moves left to overlap its neighbour,
/// which the same panel always holds, since the wider panels come last.
struct Panel {
  Dim first = 0, width = 0, vectors = 0;

  [[nodiscard]] Dim offset(Dim vector) const { return width < lanes ? 0 : least(vector * lanes, width - lanes); }
};

inline Panel panel_at(const Tiling& tiling, Dim index) {
  const Dim narrow = tiling.vectors / tiling.panels;
  const Dim wide_before = index - (tiling.panels - tiling.vectors % tiling.panels);
  const Dim first = (index * narrow + (wide_before > 0 ? wide_before : 0)) * lanes;
  const Dim vectors = narrow + (wide_before >= 0 ? 1 : 0);
  return {first, least(vectors * lanes, tiling.columns - first), vectors};
}

inline void pack(const PackCall& call) {
  const Tiling& tiling = call.tiling;
  float* to = call.to;
  for (Dim index = 0; index < tiling.panels; ++index) {
    const Panel panel = panel_at(tiling, index);
    const Dim width = panel.vectors * lanes;
    for (Dim channel = 0; channel < tiling.channels; channel += tiling.chunk) {
      const Dim depth = least(tiling.chunk, tiling.channels - channel);
      for (Dim tap = 0; tap < tiling.taps; ++tap, to += depth * width) {
        const float* from = call.from + channel * call.channel_stride + tap * call.tap_stride;
        if (panel.width < lanes)
          for (Dim i = 0; i < depth; ++i) store(to + i * lanes, splat(0));
        for (Dim v = 0; v < panel.vectors; ++v)
          copy(depth, least(lanes, panel.width),
               {from + (panel.first + panel.offset(v)) * call.column_stride, call.channel_stride, call.column_stride},
               to + v * lanes, width);
      }
    }
  }
}

/// One visit to one tile of the output.
struct Tile {
  Dim row = 0, rows = 0;
  Dim channel = 0, depth = 0;
  const float* weights = nullptr;
  const float* upcoming = nullptr;  // weights to fetch from memory meanwhile, a cache line a step
  const float* bias = nullptr;
  const float* start = nullptr;  // the residual, or the sums of earlier chunks
  float* out = nullptr;
  Dim stride = 0;
  Dim last = 0;  // where the last register starts
  float low = 0, high = 0;
};

/// Rows past `tile.rows` repeat the last one and are not stored.
template <std::size_t Rows, std::size_t Vectors>
[[gnu::noinline]] void multiply_tile(const GemmCall& call, const Tile& tile) {
  const auto offset = [last = tile.last](std::size_t v) { return v + 1 == Vectors ? last : Dim(v) * lanes; };
  const auto row_of = [last = tile.rows - 1](std::size_t r) { return least(Dim(r), last); };
  Packet sums[Rows][Vectors];
#pragma GCC unroll 4
  for (std::size_t v = 0; v < Vectors; ++v) {
    const Packet bias = tile.bias != nullptr ? load(tile.bias + offset(v)) : splat(0);
#pragma GCC unroll 6
    for (std::size_t r = 0; r < Rows; ++r) {
      sums[r][v] = bias;
      // A tile is a few lines from each of several rows, which the hardware does not see coming.
      const Dim at = row_of(r) * tile.stride + offset(v);
      __builtin_prefetch(tile.out + at, 1);
      if (tile.start != nullptr) __builtin_prefetch(tile.start + at);
    }
  }

  const float* weights = tile.weights;
  const float* upcoming = tile.upcoming;
  const Dim taps = call.tiling.taps, depth = tile.depth;
  for (Dim tap = 0; tap < taps; ++tap) {
    const float* in[Rows];
#pragma GCC unroll 6
    for (std::size_t r = 0; r < Rows; ++r) {
      const Dim row = tile.row + row_of(r);
      const Dim pixel = call.taps.pixels != nullptr ? call.taps.pixels[row * taps + tap] : row;
      in[r] = pixel < 0 ? call.taps.padding : call.in + pixel * call.in_stride + tile.channel;
    }
    for (Dim k = 0; k < depth; ++k, weights += Dim{Vectors} * lanes, upcoming += lanes) {
      __builtin_prefetch(upcoming, 0, 2);
      Packet w[Vectors];
#pragma GCC unroll 4
      for (std::size_t v = 0; v < Vectors; ++v) w[v] = load(weights + Dim(v) * lanes);
#pragma GCC unroll 6
      for (std::size_t r = 0; r < Rows; ++r) {
        const Packet x = splat(in[r][k]);
#pragma GCC unroll 4
        for (std::size_t v = 0; v < Vectors; ++v) sums[r][v] = pmadd(x, w[v], sums[r][v]);
      }
    }
  }

  const Packet low = splat(tile.low), high = splat(tile.high);
  const Dim rows = tile.rows, stride = tile.stride;
  const float* const start = tile.start;
  float* const out = tile.out;
#pragma GCC unroll 6
  for (std::size_t r = 0; r < Rows; ++r) {
    if (Dim(r) >= rows) break;
    if (start != nullptr) {
#pragma GCC unroll 4
      for (std::size_t v = 0; v < Vectors; ++v)
        sums[r][v] = padd(sums[r][v], load(start + Dim(r) * stride + offset(v)));
    }
#pragma GCC unroll 4
    for (std::size_t v = 0; v < Vectors; ++v) store(out + Dim(r) * stride + offset(v), clamp(sums[r][v], low, high));
  }
}

template <std::size_t Vectors = panel_vectors>
inline void multiply(const GemmCall& call, const Tile& tile, Dim vectors) {
  if constexpr (Vectors > 1) {
    if (vectors < Dim{Vectors}) return multiply<Vectors - 1>(call, tile, vectors);
  }
  if (tile.rows > 3) return multiply_tile<tile_rows, Vectors>(call, tile);
  if (tile.rows > 1) return multiply_tile<3, Vectors>(call, tile);
  multiply_tile<1, Vectors>(call, tile);
}

/// An output narrower than a register goes through a tile of full width.
inline void multiply_narrow(const GemmCall& call, const Tile& tile, Dim width) {
  float bias[lanes], sums[tile_rows * lanes];
  Tile wide = tile;
  wide.out = sums;
  wide.stride = lanes;
  if (tile.bias != nullptr) {
    store(bias, load_few(tile.bias, width));
    wide.bias = bias;
  }
  if (tile.start != nullptr) {
    for (Dim r = 0; r < tile.rows; ++r) store(sums + r * lanes, load_few(tile.start + r * tile.stride, width));
    wide.start = sums;
  }
  multiply<1>(call, wide, 1);
  for (Dim r = 0; r < tile.rows; ++r) store_few(tile.out + r * tile.stride, load(sums + r * lanes), width);
}

/// Adds one chunk of one panel to the rows from `top` to `bottom`.
inline void multiply_chunk(const GemmCall& call, const Panel& panel, Tile tile, Dim top, Dim bottom) {
  const Tiling& tiling = call.tiling;
  const bool first = tile.channel == 0, last = tile.channel + tile.depth == tiling.channels;
  const bool clamps = call.then.curve == Curve::clamp;
  tile.bias = first && call.bias != nullptr ? call.bias + panel.first : nullptr;
  tile.low = last && clamps ? call.then.low : -unbounded;
  tile.high = last && clamps ? call.then.high : unbounded;
  tile.stride = call.out_stride;
  tile.last = panel.offset(panel.vectors - 1);
  const float* const start = first ? call.residual : call.out;
  const Dim share = tile.depth * tiling.taps * lanes;  // what one tile prefetches
  const Dim next = tile.weights - call.weights + share * panel.vectors;
  Dim fetched = 0;
  for (tile.row = top; tile.row < bottom; tile.row += tile_rows, ++fetched) {
    const Dim at = tile.row * call.out_stride + panel.first;
    const bool more = fetched < panel.vectors && next + (fetched + 1) * share <= tiling.packed_size;
    tile.upcoming = more ? call.weights + next + fetched * share : tile.weights;
    tile.rows = least(tile_rows, bottom - tile.row);
    tile.start = start != nullptr ? start + at : nullptr;
    tile.out = call.out + at;
    if (panel.width < lanes) {
      multiply_narrow(call, tile, panel.width);
    } else {
      multiply(call, tile, panel.vectors);
    }
  }
}

/// The depth must not be zero.
inline void gemm(const GemmCall& call) {
  const Tiling& tiling = call.tiling;
  for (Dim top = 0; top < call.rows; top += tiling.row_block) {
    const Dim bottom = least(top + tiling.row_block, call.rows);
    Tile tile{.weights = call.weights};
    for (Dim index = 0; index < tiling.panels; ++index) {
      const Panel panel = panel_at(tiling, index);
      for (tile.channel = 0; tile.channel < tiling.channels; tile.channel += tiling.chunk) {
        tile.depth = least(tiling.chunk, tiling.channels - tile.channel);
        multiply_chunk(call, panel, tile, top, bottom);
        tile.weights += tile.depth * tiling.taps * panel.vectors * lanes;
      }
    }
    if (call.then.curve == Curve::clamp) continue;
    float* out = call.out + top * call.out_stride;
    if (call.out_stride == tiling.columns) {
      map(call.then, out, out, (bottom - top) * tiling.columns);
    } else {
      for (Dim row = top; row < bottom; ++row, out += call.out_stride) map(call.then, out, out, tiling.columns);
    }
  }
}

}  // namespace flopwise::detail::cpu::engine::FLOPWISE_ISA
