// StableHLO's convolution and product, whose options say which axis is which.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "flopwise/import/tflite/layer_rules.hpp"
#include "flopwise/import/tflite/stablehlo_rules.hpp"

namespace flopwise::detail::tflite {

/// The `order`, which is required to name each axis of `x` once.
inline Dims checked_order(const Value& x, Dims order) {
  if (!std::ranges::is_permutation(order, first_axes(x.rank())))
    fail_import("its options do not name each axis of " + shape_text(x) + " once");
  return order;
}

/// Three fields in a row name two axes of a convolution's tensor, and then its spatial ones.
inline Dims named_axes(const Call& c, int field) {
  const Dims pair{c.options.scalar<std::int64_t>(field), c.options.scalar<std::int64_t>(field + 1)};
  return checked_order(c[0], joined({pair, long_list(c, field + 2)}));
}

/// Spreading the input out by `steps` makes a transposed convolution, in which the zeros between are not multiplied.
/// The `filter_axes` are those of the inputs, the outputs and the taps.
inline Value convolve_spread(const Call& c, const Value& x, const Dims& filter_axes, const Sliding& given,
                             const Dims& steps, Dim groups) {
  if (std::ranges::max(given.stride) > 1) throw Uncountable("it has both strides and a dilated input");
  Sliding window = Sliding::over(given.kernel);
  window.stride = steps;
  window.dilation = given.dilation;
  const Dim filters = c[1].dim(filter_axes[1]);
  const AnyOp op = transposed_op(window, filters, Dims(steps.size(), 0), groups, false);
  const Dims grouped = joined({{x.dim(1), channel_ratio(c, filters, groups)}, window.kernel});
  const Value whole =
      groups == 1 ? convolve(c, op, x, filter_axes, {}) : weighted(op, x, reshape(c[1], grouped), {}, c.output_type());
  Lengths pairs(4, 0);
  for (std::size_t i = 0; i < steps.size(); ++i)
    for (const Dim amount : {given.before[i], given.after[i]}) pairs.push_back(minus(amount, window.span(i) - 1));
  return pad_by_pairs(whole, pairs, PadMode::constant);
}

/// Reversed windows cost the same, so the values are not followed.
inline Values lower_general_convolution(const Call& c) {
  const std::size_t rank = c.ranked(0, 3, max_rank).rank(), spatial = rank - 2;
  if (c.options.scalar<std::int64_t>(15) > 1) throw Uncountable("groups along the batch are not supported");
  const Value& filter = c.ranked(1, rank, rank);
  Dims filter_axes = named_axes(c, 8), kernel;
  for (const Dim axis : part(filter_axes, 2, rank)) kernel.push_back(filter.dim(axis));
  const Dims pairs = long_list(c, 1, 2 * spatial, 0), steps = long_list(c, 2, spatial, 1);
  Sliding window = Sliding::over(kernel);
  window.stride = long_list(c, 0, spatial, 1);
  window.dilation = long_list(c, 3, spatial, 1);
  window.before = every_other(pairs, 0);
  window.after = every_other(pairs, 1);
  if (std::ranges::min(joined({kernel, window.stride, window.dilation, steps})) < 1)
    fail_import("a window's size, stride and dilation must be positive");

  Value x = permute(stand_in(c[0]), named_axes(c, 5));
  const Dim groups = channel_ratio(c, x.dim(1), filter.dim(filter_axes[0]));
  if (groups < 1) fail_import("its input has no channels");
  if (std::ranges::max(steps) > 1) {
    x = convolve_spread(c, x, filter_axes, window, steps, groups);
  } else {
    if (std::ranges::min(pairs) < 0) {
      x = pad_by_pairs(x, joined({Dims(4, 0), pairs}), PadMode::constant);
      window.before = window.after = Dims(spatial, 0);
    }
    std::swap(filter_axes[0], filter_axes[1]);
    x = convolve(c, convolution_op(window, filter.dim(filter_axes[0]), groups, false), x, filter_axes, {});
  }
  const Dims places = named_axes(c, 11);
  Dims order(rank);
  for (std::size_t i = 0; i < rank; ++i) order[static_cast<std::size_t>(places[i])] = static_cast<Dim>(i);
  return {permute(x, order)};
}

/// An operand of a general product as a stack of matrices, whose rows are summed over.
struct StackedRows {
  Value stack;
  Lengths batch, free, summed;
};

inline StackedRows stacked_rows(const Value& x, const Dims& batch_axes, const Dims& summed_axes) {
  Dims free_axes = first_axes(x.rank());
  const Dims named = joined({batch_axes, summed_axes});
  std::erase_if(free_axes, [&](Dim axis) { return std::ranges::count(named, axis) > 0; });
  const Value ordered = permute(x, checked_order(x, joined({batch_axes, free_axes, summed_axes})));
  const Lengths shape = ordered.lengths();
  const std::size_t first = batch_axes.size(), last = first + free_axes.size();
  const Lengths batch = shape.part(0, first), free = shape.part(first, last), summed = shape.part(last);
  return {viewed(ordered, {batch.elements(), free.elements(), summed.elements()}), batch, free, summed};
}

inline Values lower_general_product(const Call& c) {
  const StackedRows left = stacked_rows(c[0], long_list(c, 0), long_list(c, 2));
  const StackedRows right = stacked_rows(c[1], long_list(c, 1), long_list(c, 3));
  if (left.batch.samples() != right.batch.samples() || left.summed.samples() != right.summed.samples())
    fail_import("the axes that it pairs differ between " + shape_text(c[0]) + " and " + shape_text(c[1]));
  const Values operands{operand_for(right.stack, left.stack), right.stack};
  const Value stack = c.lowering.apply_all(MatMul{false, true}, operands, {}, {}, c.output_type())[0];
  return {viewed(stack, chained({left.batch, left.free, right.free}))};
}

inline constexpr Rule stablehlo_product_rules[] = {
    {"STABLEHLO_CONVOLUTION", lower_general_convolution},
    {"STABLEHLO_DOT_GENERAL", lower_general_product},
};

}  // namespace flopwise::detail::tflite
