// Ops that move elements, or tell and build shapes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "flopwise/import/lower/bound_steps.hpp"
#include "flopwise/import/lower/image_steps.hpp"
#include "flopwise/import/lower/value_kinds.hpp"
#include "flopwise/import/tflite/call.hpp"

namespace flopwise::detail::tflite {

/// The shape is the second input if that is a list, and else an option, in which old files write `[0]` for a scalar.
/// Files for microcontrollers may have neither, since that interpreter reads only the result's stored shape.
inline Values lower_reshape(const Call& c) {
  const bool listed = c.has(1) && c[1].rank() == 1;
  Lengths shape = listed ? c.sizes(1) : Lengths(c.options.integers(0));
  if (!listed && shape.empty()) shape = c.output().shape;
  if (!listed && shape == Lengths{0}) shape.clear();
  return {reshape(c[0], completed(shape, c[0].element_length()))};
}

inline Values lower_squeeze(const Call& c) {
  const Dims axes = c.options.integers(0);
  return {squeeze(c[0], axes.empty() ? unit_axes(c[0]) : axes)};
}

inline Values lower_split(const Call& c) {
  return split(c[1], c.integer(0), equal_parts(c[1], c.integer(0), c.options.integer(0)));
}

/// A list that is cut to a length which depends on data, as that of the boxes that were kept, goes on whole.
inline Values lower_slice(const Call& c) {
  if (c[0].rank() != 1 || c[2].has_values() || is_predictable(c[2]))
    return {slice_from(c[0], c[1], c.sizes(2, c[0].rank()))};
  return {narrow(read_anywhere(c[0], c[2]), 0, 0, size_or_bound(c[2], {}, {-1}, c[0].dim(0)))};
}

/// With the option `offset`, the third input holds how far each range runs from its start, which need not be known.
inline Values lower_strided_slice(const Call& c) {
  const auto mask = [&](int field) { return c.options.integer(field); };
  const SliceMasks masks{mask(0), mask(1), mask(2), mask(3), mask(4)};
  const Dims strides = c.integers(3);
  if (!c.options.flag(5)) return {masked_slice(c[0], c[1], c[2], strides, masks)};
  if (masks.ellipsis != 0 || masks.new_axis != 0 || std::ranges::any_of(strides, [](Dim step) { return step < 1; }))
    throw Uncountable("offsets are supported only in a slice that runs forward and adds no axis");
  const bool placed = c[1].has_values() || masks.open_end != 0;
  Lengths begin = placed ? c.sizes(1, strides.size()) : Lengths(strides.size(), 0), end = c.sizes(2, strides.size());
  for (std::size_t i = 0; i < end.size(); ++i) {
    const Length size = c[0].length(static_cast<Dim>(i));
    if (begin[i] < 0) begin[i] = larger(begin[i] + size, 0);
    if ((masks.open_begin >> i & 1) == 0) end[i] += begin[i];
  }
  const auto list = [&](const Lengths& sizes) { return c.lowering.constant(Constant::list_of(sizes)); };
  return {masked_slice(placed ? c[0] : read_anywhere(c[0], c[1]), list(begin), list(end), strides, masks)};
}

/// Inputs: the target, a block, and where that goes. Any place costs the same.
inline Values lower_update_slice(const Call& c) {
  const Value target = stand_in(c[0]), block = c.ranked(1, c[0].rank(), c[0].rank());
  Dims partial;
  for (const Dim axis : first_axes(target.rank())) {
    if (!require_at_least(target.length(axis), block.length(axis)))
      fail_import("an update of " + shape_text(block) + " does not fit in " + shape_text(target));
    if (!identical(target.length(axis), block.length(axis))) partial.push_back(axis);
  }
  const auto write = [&](const Value& into, const Value& slices, int axis) {
    return c.apply(Scatter{axis, Indexing::slices}, {into, positions(c.lowering, {slices.length(axis)}), slices});
  };
  if (partial.size() == 1) return {write(target, block, axis_of(target, partial[0]))};
  const Value list = flat(target);
  return {viewed(write(list, flat(block), 0), target.lengths())};
}

inline Values lower_pad(const Call& c) {
  PadMode mode = PadMode::constant;
  if (c.op.name == "MIRROR_PAD") mode = c.options.flag(0) ? PadMode::symmetric : PadMode::reflect;
  return {pad_by_pairs(c[0], c.sizes(1, 2 * c[0].rank()), mode, c.optional(2))};
}

inline Values lower_space_and_batch(const Call& c) {
  const Dims block = c.integers(1);
  const Lengths pairs = c.sizes(2, 2 * block.size());
  return {c.op.name == "SPACE_TO_BATCH_ND" ? space_to_batch(c[0], block, pairs) : batch_to_space(c[0], block, pairs)};
}

inline Values lower_depth_and_space(const Call& c) {
  return {move_blocks(c[0], {c.options.integer(0), c.op.name == "DEPTH_TO_SPACE", {.layout = Layout::channels_last}})};
}

inline Values lower_gather(const Call& c) {
  return {batched_gather(c[0], c[1], c.options.integer(0), shared_axes(c[1], c.options.integer(1)))};
}

inline Values lower_diagonal(const Call& c) {
  return {picked(c[0], chained({c.ranked(0, 1, max_rank).lengths(), {c[0].length(-1)}}))};
}

/// The ops that only move elements, and so serve for complex numbers and text too.
inline constexpr Rule moving_rules[] = {
    {"RESHAPE", lower_reshape},
    {"EXPAND_DIMS", [](const Call& c) { return Values{unsqueeze(c[0], c.integers(1, 1))}; }},
    {"SQUEEZE", lower_squeeze},
    {"TRANSPOSE", [](const Call& c) { return Values{permute(c[0], c.integers(1))}; }},
    {"CONCATENATION", [](const Call& c) { return Values{c.activated(concat(c.tensors(), c.options.integer(0)), 1)}; }},
    {"PACK", [](const Call& c) { return Values{stack(c.tensors(), c.options.integer(1))}; }},
    {"UNPACK", [](const Call& c) { return unstack(c[0], c.options.integer(1)); }},
    {"SPLIT", lower_split},
    {"SPLIT_V", [](const Call& c) { return split_with_rest(c[0], c.integer(2), c.sizes(1)); }},
    {"SLICE", lower_slice},
    {"STRIDED_SLICE", lower_strided_slice},
    {"DYNAMIC_UPDATE_SLICE", lower_update_slice},
    {"REVERSE_V2", [](const Call& c) { return Values{reverse(c[0], c.integers(1))}; }},
    {"REVERSE_SEQUENCE MATRIX_SET_DIAG", [](const Call& c) { return Values{picked(c[0], c[0].lengths())}; }},
    {"MATRIX_DIAG", lower_diagonal},
    {"PAD PADV2 MIRROR_PAD", lower_pad},
    {"TILE", [](const Call& c) { return Values{tile(c[0], c.sizes(1, c[0].rank()))}; }},
    {"BROADCAST_TO", [](const Call& c) { return Values{expand(c[0], c.sizes(1))}; }},
    {"FILL", [](const Call& c) { return Values{expand(c[1], c.sizes(0))}; }},
    {"SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", lower_space_and_batch},
    {"SPACE_TO_DEPTH DEPTH_TO_SPACE", lower_depth_and_space},
    {"GATHER", lower_gather},
    {"GATHER_ND", [](const Call& c) { return Values{gather_nd(c[0], c[1], 0)}; }},
};

/// Complex numbers are moved part by part. Moving text is no work on tensors, so its rule is only tried, for shapes.
inline Values lower_move(const Call& c) {
  const Rule* rule = std::ranges::find_if(moving_rules, [&](const Rule& row) { return has_word(row.ops, c.op.name); });
  const auto move = [&](const Values& in) { return rule->lower({c.lowering, c.subgraph, c.op, c.options, in}); };
  Values results;
  if (c.output().type == TensorType::string) {
    {
      const Lowering::Trial trial(c.lowering);
      results = move(with_stand_ins(c.in));
    }
    for (Value& result : results) result = text_value(c.lowering, result.dims());
  } else if (std::ranges::any_of(c.in, is_complex)) {
    results = move(with_part(c.in, 0));
    const Values imaginary = move(with_part(c.in, 1));
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = complex_value({results[i], imaginary.at(i)});
  } else {
    results = rule->lower(c);
  }
  return results;
}

inline Values lower_shape(const Call& c) {
  const Value x = with_stand_ins({c.any(0)})[0];
  Constant told = c.op.name == "RANK" ? Constant::scalar(static_cast<Dim>(x.rank())) : Constant::list_of(x.lengths());
  return {c.lowering.folded({}, std::move(told), c.output_type())};
}

inline Values lower_broadcast_shapes(const Call& c) {
  const Lengths a = c.sizes(0), b = c.sizes(1);
  broadcast_dims(a.samples(), b.samples());  // Refuses shapes that do not fit.
  return {c.lowering.folded(c.in, Constant::list_of(broadcast_lengths(a, b)), c.output_type())};
}

inline Values lower_one_hot(const Call& c) {
  const auto axis = static_cast<int>(normal_axis(c.options.integer(0), c[0].rank() + 1));
  return c.lowering.apply_all(OneHot{c.integer(1), axis, level_of(c[2]), level_of(c[3])}, {c[0]}, {}, {}, c[2].type());
}

inline constexpr Rule shape_rules[] = {
    {"SHAPE RANK", lower_shape},
    {"BROADCAST_ARGS", lower_broadcast_shapes},
    {"RANGE", [](const Call& c) { return Values{range(c[0], c[1], c[2])}; }},
    {"ZEROS_LIKE", [](const Call& c) { return Values{zeros_like(c[0])}; }},
    {"ONE_HOT", lower_one_hot},
    {"BITCAST", [](const Call& c) { return Values{reinterpreted(c[0], c.output_type())}; }},
};

}  // namespace flopwise::detail::tflite
