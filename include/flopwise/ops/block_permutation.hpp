// A `BlockShuffle` as the permutation that it is, for code that works on strides or on constants.
#pragma once

#include "flopwise/ops/rearrange.hpp"

namespace flopwise::detail {

// The input is seen with six axes of these `sizes`. Axis i of the result is axis `order[i]` of those.
struct BlockPermutation {
  PerAxis<6> sizes, order;
};

// For an input that the op accepts. Both sides are arrangements of the same six axes: batch, channels, rows, row in
// the block, columns, column in the block.
inline BlockPermutation as_permutation(const BlockShuffle& op, const Shape<>& x) {
  const bool first = op.options.layout == Layout::channels_first;
  const bool together = op.options.order == BlockOrder::channel_first;
  const Dim per_channel = op.to_space ? op.side * op.side : 1, per_side = op.to_space ? 1 : op.side;
  const PerAxis<6> sizes{x.elements(0, x.rank() - 3),   x[first ? -3 : -1] / per_channel,
                         x[first ? -2 : -3] / per_side, op.side,
                         x[first ? -1 : -2] / per_side, op.side};
  const PerAxis<6> spread = first ? PerAxis<6>{0, 1, 2, 3, 4, 5} : PerAxis<6>{0, 2, 3, 4, 5, 1};
  const PerAxis<3> depth = together ? PerAxis<3>{1, 3, 5} : PerAxis<3>{3, 5, 1};
  const PerAxis<6> packed =
      first ? PerAxis<6>{0, depth[0], depth[1], depth[2], 2, 4} : PerAxis<6>{0, 2, 4, depth[0], depth[1], depth[2]};
  const PerAxis<6>&from = op.to_space ? packed : spread, &to = op.to_space ? spread : packed;
  BlockPermutation result;
  for (int i = 0; i < 6; ++i) {
    result.sizes[i] = sizes[static_cast<int>(from[i])];
    for (int j = 0; j < 6; ++j)
      if (to[j] == from[i]) result.order[j] = i;
  }
  return result;
}

}  // namespace flopwise::detail
