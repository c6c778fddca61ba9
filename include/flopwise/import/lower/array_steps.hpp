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
  std::optional<Dim> start{}, stop{};
  Dim step = 1;
};

inline Value subscript(const Value& x, const std::vector<Subscript>& entries) {
  using enum Subscript::Kind;
  const auto named = static_cast<std::size_t>(std::ranges::count(entries, range, &Subscript::kind) +
                                              std::ranges::count(entries, index, &Subscript::kind));
  if (named > x.rank()) fail_import("it indexes " + std::to_string(named) + " axes of " + dims_text(x.dims()));
  std::vector<AxisRange> ranges = whole_ranges(x);
  Dims shape;
  std::size_t axis = 0, unnamed = x.rank() - named;
  for (const auto& [kind, start, stop, step] : entries) {
    if (kind == new_axis) {
      shape.push_back(1);
    } else if (kind == ellipsis) {
      for (; unnamed > 0; --unnamed) shape.push_back(x.dims()[axis++]);
    } else if (const Dim size = x.dims()[axis]; kind == index) {
      ranges[axis++] = {fold::checked_index(start.value_or(0), size), 1, 1};
    } else {
      const Dim far = step > 0 ? largest_dim : -largest_dim;
      ranges[axis] = clamped_range(size, start.value_or(-far), stop.value_or(far), step);
      shape.push_back(ranges[axis++].count);
    }
  }
  return viewed(slice(x, ranges), joined({shape, part(x.dims(), axis)}));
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
  const Dim side = blocks.side, area = product(side, side), n = x.dim(0);
  const Dim given_depth = x.dim(first ? 1 : 3), given_rows = x.dim(first ? 2 : 1), given_columns = x.dim(first ? 3 : 2);
  const Dim depth = to_space ? exact_quotient(given_depth, area) : given_depth;
  const Dim rows = to_space ? given_rows : exact_quotient(given_rows, side);
  const Dim columns = to_space ? given_columns : exact_quotient(given_columns, side);
  // Both sides are arrangements of six axes: batch, depth, rows, row in the block, columns, column in the block.
  const Dims sizes{n, depth, rows, side, columns, side};
  const Dims channels = blocks.depth_first ? Dims{1, 3, 5} : Dims{3, 5, 1};
  const Dims spread = first ? Dims{0, 1, 2, 3, 4, 5} : Dims{0, 2, 3, 4, 5, 1};
  const Dims packed = first ? joined({{0}, channels, {2, 4}}) : joined({{0, 2, 4}, channels});
  const Dims &from = to_space ? packed : spread, &to = to_space ? spread : packed;
  Dims split, order;
  for (const Dim axis : from) split.push_back(sizes[static_cast<std::size_t>(axis)]);
  for (const Dim axis : to) order.push_back(std::ranges::find(from, axis) - from.begin());
  const Dims deep{to_space ? depth : product(depth, area)};
  const Dims wide = to_space ? Dims{product(rows, side), product(columns, side)} : Dims{rows, columns};
  return reshape(permute(reshape(x, split), order), first ? joined({{n}, deep, wide}) : joined({{n}, wide, deep}));
}

}  // namespace flopwise::detail::steps
