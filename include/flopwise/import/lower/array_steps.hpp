// What array libraries offer beyond the basic layout ops: Python's indexing, rolling, and moving blocks of an image.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "flopwise/import/lower/layout_steps.hpp"
#include "flopwise/ops/block_permutation.hpp"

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
      const Dim beyond = step > 0 ? largest_dim : -largest_dim;
      ranges[axis] = clamped_range(size, start.value_or(-beyond), stop.value_or(beyond), step);
      shape.push_back(ranges[axis++].count);
    }
  }
  return viewed(slice(x, ranges), chained({shape, sizes.part(axis)}));
}

/// A shift for each of the `axes`; those along the same axis add up. No size depends on them, so they may vary.
inline Value roll(const Value& x, const Dims& axes, const Lengths& shifts) {
  Lengths sums(x.rank(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) sums[normal_axis(axes[i], x.rank())] += shifts.at(i);
  Roll<> op;
  for (std::size_t axis = 0; axis < sums.size(); ++axis)
    if (!identical(sums[axis], 0)) op = op.also(static_cast<int>(axis), sums[axis].sample());
  if (op.axes.empty()) return x;
  return x.lowering().apply(op, {x}, [sums](const Arguments& in) {
    Constant rolled = *in[0];
    for (std::size_t axis = 0; axis < sums.size(); ++axis) rolled = fold::roll(rolled, axis, sums[axis].fixed());
    return rolled;
  });
}

/// Moves each block of a batch of images into the channels, or out of them.
inline Value move_blocks(const Value& x, const BlockShuffle& op) {
  if (x.rank() != 4) fail_import("it takes four axes, not " + shape_text(x));
  return x.lowering().apply(op, {x}, [op](const Arguments& in) {
    const std::array<TensorSpec<>, 1> given{shape_from(in[0]->shape)};
    const auto [sizes, order] = as_permutation(op, given[0].shape);
    Checker<Dim> unheard;
    const Shape<> result = op.shape(unheard, Specs<Dim>(given)).shape;
    const Constant apart = fold::reshape(*in[0], {sizes.values.begin(), sizes.values.end()});
    return fold::reshape(fold::permute(apart, {order.values.begin(), order.values.end()}),
                         {result.begin(), result.end()});
  });
}

}  // namespace flopwise::detail::steps
