#pragma once
// Builds the tables behind `Taps`.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "flopwise/latency/cpu/outline.hpp"

namespace flopwise::detail::cpu::engine {

/// The spatial sizes of a tensor whose first axis is the batch, filled up to three with 1.
inline std::array<Dim, 3> spatial_sizes(const Shape<>& shape, int channel_axis) {
  std::array<Dim, 3> sizes{1, 1, 1};
  std::size_t next = 0;
  for (int axis = 1; axis < shape.rank(); ++axis)
    if (axis != channel_axis) sizes[next++] = shape[axis];
  return sizes;
}

struct TapTable {
  std::vector<std::int32_t> pixels;
  std::vector<float> shares;  // for an average: one over the taps that count
};

/// For each place where the window stops in `stops`, the pixels of `image` under it.
inline TapTable make_tap_table(const Layer& layer, const Shape<>& image, const Shape<>& stops) {
  const std::array<Dim, 3> size = spatial_sizes(image, layer.axis), count = spatial_sizes(stops, layer.axis);
  const auto& window = layer.window;
  const Dim taps = window[0].size * window[1].size * window[2].size, places = count[0] * count[1] * count[2];
  TapTable table;
  table.pixels.reserve(static_cast<std::size_t>(image[0] * places * taps));
  std::array<std::vector<Dim>, 3> under;
  for (Dim stop = 0; stop < image[0] * places; ++stop) {
    const std::array<Dim, 3> place{stop % places / (count[1] * count[2]), stop / count[2] % count[1], stop % count[2]};
    Dim counted = 1;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const Sweep& w = window[axis];
      under[axis].clear();
      Dim along = 0;
      for (Dim tap = 0; tap < w.size; ++tap) {
        const Dim at = place[axis] * w.stride + tap * w.dilation - w.before;
        const bool inside = at >= 0 && at < size[axis];
        under[axis].push_back(inside ? at : -1);
        along += inside || (layer.counts_padding && at < size[axis] + w.after) ? 1 : 0;
      }
      counted *= along;
    }
    table.shares.push_back(1 / static_cast<float>(std::max<Dim>(counted, 1)));
    const Dim sample = stop / places;
    for (const Dim z : under[0])
      for (const Dim y : under[1])
        for (const Dim x : under[2])
          table.pixels.push_back(
              (z | y | x) < 0 ? -1 : static_cast<std::int32_t>(((sample * size[0] + z) * size[1] + y) * size[2] + x));
  }
  return table;
}

}  // namespace flopwise::detail::cpu::engine
