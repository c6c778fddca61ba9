#pragma once

#include "flopwise/eigen/engine/stopwatch.hpp"
#include "flopwise/latency/device.hpp"

namespace flopwise {

/// What one thread of this machine reaches with these kernels: a product that stays in the caches, and
/// a sweep over 256 MiB. It takes a fraction of a second; an `effort` below 1 shortens both in proportion.
inline Roofline measure_roofline(const FastKernels& kernels, double effort = 1) {
  using namespace detail::cpu;
  using namespace detail::cpu::engine;
  FloatPool pool;
  const Dim rows = 4 * tile_rows, depth = 512;
  const Dim columns = Dim{kernels.unit.lanes} * kernels.unit.panel_vectors;
  const GemmCall product{.tiling = tile(kernels.unit, columns, depth, 1),
                         .rows = rows,
                         .in = pool.take(depth),
                         .weights = pool.take(depth * columns),
                         .out = pool.take(rows * columns),
                         .out_stride = columns};
  constexpr Dim calls = 10, line = 1024;
  const double multiplying = fastest_of(2 + static_cast<int>(400 * effort), [&] {
    for (Dim i = 0; i < calls; ++i) kernels.gemm(product);
  });
  const Dim lines = 1 + static_cast<Dim>(65536 * effort);
  const RowsCall sweep{lines, line, pool.take(lines * line), pool.take(line)};
  const double reading = fastest_of(4, [&] { kernels.column_means(sweep, nullptr); });
  return {static_cast<double>(2 * calls * rows * depth * columns) / multiplying,
          static_cast<double>(lines * line * 4) / reading};
}

}  // namespace flopwise
