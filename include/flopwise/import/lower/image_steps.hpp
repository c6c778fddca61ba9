// Steps on a batch of images whose channels come last.
#pragma once

#include <cstddef>
#include <vector>

#include "flopwise/import/lower/slicing_steps.hpp"
#include "flopwise/ops/normalization.hpp"
#include "flopwise/ops/resize.hpp"

namespace flopwise::detail::steps {

/// The shape of `x`, which is required to have a batch and an axis for each side of a `block`.
inline Lengths blocked_shape(const Value& x, const Dims& block) {
  if (x.rank() <= block.size()) fail_import("its input (" + shape_text(x) + ") has the wrong number of axes");
  return x.lengths();
}

/// Pads the axes after the batch by the `pairs`, and makes an image of each position in a `block`.
inline Value space_to_batch(const Value& x, const Dims& block, const Lengths& pairs) {
  const Lengths rest(blocked_shape(x, block).size() - block.size() - 1, 0);
  const Value padded = pad(x, chained({{0}, every_other(pairs, 0), rest}), chained({{0}, every_other(pairs, 1), rest}),
                           PadMode::constant, 0);
  const Lengths shape = padded.lengths();
  Lengths apart{shape[0]}, result{shape[0]};
  Dims order, outer{0};
  for (std::size_t i = 0; i < block.size(); ++i) {
    result.push_back(divide_exactly(shape[i + 1], block[i]));
    result[0] *= block[i];
    outer.push_back(std::ssize(apart));
    order.push_back(std::ssize(apart) + 1);
    apart = chained({apart, {result.back(), block[i]}});
  }
  const Lengths tail = shape.part(block.size() + 1);
  const Value cut = reshape(padded, chained({apart, {tail.elements()}}));
  return reshape(permute(cut, joined({order, outer, {std::ssize(apart)}})), chained({result, tail}));
}

/// The reverse, which ends by taking off the `crops`.
inline Value batch_to_space(const Value& x, const Dims& block, const Lengths& crops) {
  const Lengths shape = blocked_shape(x, block);
  const Length batch = divide_exactly(shape[0], element_count(block));
  const Dim axes = std::ssize(block);
  const Lengths tail = shape.part(block.size() + 1);
  const Value cut = reshape(x, chained({block, {batch}, shape.part(1, block.size() + 1), {tail.elements()}}));
  Dims order{axes};
  Lengths sides{batch};
  for (std::size_t i = 0; i < block.size(); ++i) {
    order = joined({order, {axes + 1 + static_cast<Dim>(i), static_cast<Dim>(i)}});
    sides.push_back(shape[i + 1] * block[i]);
  }
  const Value woven = reshape(permute(cut, joined({order, {2 * axes + 1}})), chained({sides, tail}));
  std::vector<AxisRange> ranges = whole_ranges(woven);
  for (std::size_t i = 0; i < block.size(); ++i)
    ranges[i + 1] = {crops[2 * i], sides[i + 1] - crops[2 * i] - crops[2 * i + 1], 1};
  return slice(woven, ranges);
}

/// To a height and a width. Aligned corners take precedence over centres at half pixels.
inline Value resize_images(const Value& x, const Lengths& sides, Interpolation mode, bool align_corners,
                           bool half_pixel, ElementType type) {
  ResizeOptions options{.mode = mode, .alignment = Alignment::asymmetric, .layout = Layout::channels_last};
  if (half_pixel) options.alignment = Alignment::half_pixel;
  if (align_corners) options.alignment = Alignment::align_corners;
  if (options.alignment == Alignment::asymmetric) options.rounding = NearestRounding::down;
  const auto result = [&] { return chained({{x.length(0)}, sides, {x.length(-1)}}); };
  return x.lowering().apply_sized(Resize<>(sample_shape(sides), options), {x}, result, {}, type)[0];
}

/// The channels within `radius` of one, with that one.
inline Dim channels_within(Dim radius) { return plus(product(radius, 2), 1); }

/// `alpha` multiplies the sum of the squares, not their mean.
inline Value response_norm(const Value& x, Dim radius, double bias, double alpha, double beta) {
  const Dim size = channels_within(radius);
  return x.lowering().apply(
      LocalResponseNorm{size, alpha * static_cast<double>(size), beta, bias, Layout::channels_last}, {x});
}

}  // namespace flopwise::detail::steps
