// What array libraries offer beyond the library's own ops: Python's indexing, and moving blocks of an image.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "flopwise/import/lower/layout_steps.hpp"
#include "flopwise/ops/layout.hpp"

namespace flopwise::detail::steps {

/// One entry between Python's square brackets. A range's missing bound is the end of the axis.
struct Subscript {
  enum class Kind : std::uint8_t { range, index, new_axis, ellipsis };

  Kind kind = Kind::range;
  std::optional<Length> start{}, stop{};
  Dim step = 1;
};

inline Value subscript(const Value& x, const std::vector<Subscript>& entries) {
  using enum Subscript::Kind;
  const auto named = static_cast<std::size_t>(std::ranges::count(entries, range, &Subscript::kind) +
                                              std::ranges::count(entries, index, &Subscript::kind));
  if (named > x.rank()) fail_import("it indexes " + std::to_string(named) + " axes of " + shape_text(x));
  std::vector<AxisRange> ranges = whole_ranges(x);
  const Lengths sizes = x.lengths();
  Lengths shape;
  std::size_t axis = 0, unnamed = x.rank() - named;
  for (const auto& [kind, start, stop, step] : entries) {
    if (kind == new_axis) {
      shape.push_back(1);
    } else if (kind == ellipsis) {
      for (; unnamed > 0; --unnamed) shape.push_back(sizes[axis++]);
    } else if (const Length size = sizes[axis]; kind == index) {
      const Length given = start.value_or(0), at = given < 0 ? given + size : given;
      if (!require_at_least(at, 0) || !require_at_least(size - 1, at))
        fold::checked_index(given.sample(), size.sample());
      ranges[axis++] = {at, 1, 1};
    } else {
      const Dim far = step > 0 ? largest_dim : -largest_dim;
      ranges[axis] = clamped_range(size, start.value_or(-far), stop.value_or(far), step);
      shape.push_back(ranges[axis++].count);
    }
  }
  return viewed(slice(x, ranges), chained({shape, sizes.part(axis)}));
}

/// An image, and the side of the square blocks that move between its space and its channels.
struct Blocks {
  Dim side = 1;
  Layout layout = Layout::channels_first;
  bool depth_first = false;  ///< Among the channels, a block's elements lie together, as in a pixel shuffle.
};

/// Moves each block into the channels or, if `to_space`, out of them.
inline Value move_blocks(const Value& x, const Blocks& blocks, bool to_space) {
  if (x.rank() != 4 || blocks.side < 1) fail_import("it takes four axes and a positive block size");
  const bool first = blocks.layout == Layout::channels_first;
  const Dim side = blocks.side, area = product(side, side);
  const Length n = x.length(0), given_depth = x.length(first ? 1 : 3);
  const Length given_rows = x.length(first ? 2 : 1), given_columns = x.length(first ? 3 : 2);
  const Length depth = to_space ? divide_exactly(given_depth, area) : given_depth;
  const Length rows = to_space ? given_rows : divide_exactly(given_rows, side);
  const Length columns = to_space ? given_columns : divide_exactly(given_columns, side);
  // Both sides are arrangements of six axes: batch, depth, rows, row in the block, columns, column in the block.
  const Lengths sizes{n, depth, rows, side, columns, side};
  const Dims channels = blocks.depth_first ? Dims{1, 3, 5} : Dims{3, 5, 1};
  const Dims spread = first ? Dims{0, 1, 2, 3, 4, 5} : Dims{0, 2, 3, 4, 5, 1};
  const Dims packed = first ? joined({{0}, channels, {2, 4}}) : joined({{0, 2, 4}, channels});
  const Dims &from = to_space ? packed : spread, &to = to_space ? spread : packed;
  Lengths split;
  Dims order;
  for (const Dim axis : from) split.push_back(sizes[static_cast<std::size_t>(axis)]);
  for (const Dim axis : to) order.push_back(std::ranges::find(from, axis) - from.begin());
  const Lengths deep{to_space ? depth : depth * area};
  const Lengths wide = to_space ? Lengths{rows * side, columns * side} : Lengths{rows, columns};
  return reshape(permute(reshape(x, split), order), first ? chained({{n}, deep, wide}) : chained({{n}, wide, deep}));
}

}  // namespace flopwise::detail::steps
