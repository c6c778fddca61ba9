// Ops that move elements, or tell and build shapes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "flopwise/import/lower/image_steps.hpp"
#include "flopwise/import/lower/value_kinds.hpp"
#include "flopwise/import/tflite/call.hpp"
#include "flopwise/import/tflite/slice_rules.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::tflite {

/// The shape is the second input if that is a list, and else an option, in which old files write `[0]` for a scalar.
/// Files for microcontrollers may have neither, since that interpreter reads only the result's stored shape.
inline Values lower_reshape(const Call& c) {
  const bool listed = c.has(1) && c[1].rank() == 1;
  Lengths shape = listed ? c.sizes(1) : Lengths(c.options.integers(0));
  if (!listed && shape.empty()) shape = c.output().shape;
  if (!listed && shape == Lengths{0}) shape.clear();
  if (std::ranges::count(shape.samples(), 0) == 0 || c[0].element_length() != 0)
    return {reshape(c[0], completed(shape, c[0].element_length()))};
  // Between two empty shapes, the open size follows from the axes that are not empty.
  const auto filled = [](Lengths sizes) {
    for (Length& size : sizes) size = size == 0 ? 1 : size;
    return sizes;
  };
  const Lengths whole = completed(filled(shape), filled(c[0].lengths()).elements());
  for (std::size_t i = 0; i < shape.size(); ++i)
    if (shape[i] != 0) shape[i] = whole[i];
  return {reshape(c[0], shape)};
}

inline Values lower_squeeze(const Call& c) {
  const Dims axes = c.options.integers(0);
  return {squeeze(c[0], axes.empty() ? unit_axes(c[0]) : axes)};
}

inline Values lower_split(const Call& c) {
  return split(c[1], c.integer(0), equal_parts(c[1], c.integer(0), c.options.integer(0)));
}

/// An unrolled loop begins with this, and has a copy of its body for each part.
inline Values lower_unpack(const Call& c) {
  const Length parts = c[0].length(c.options.integer(1));
  if (parts != std::ssize(c.op.outputs))
    fail_import("it has " + counted_noun(c.op.outputs.size(), "result") + " built in, but its axis has a size of " +
                std::to_string(parts.sample()));
  return unstack(c[0], c.options.integer(1));
}

inline Values lower_concatenation(const Call& c) { return {c.activated(concat(c.tensors(), c.options.integer(0)), 1)}; }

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

inline Values lower_set_diagonal(const Call& c) {
  const Value diagonal = flat(c[1]), matrices = flat(stand_in(c.ranked(0, 2, max_rank)));
  return {viewed(scatter_elements(matrices, positions(c.lowering, diagonal.lengths()), diagonal, 0), c[0].lengths())};
}

/// The lengths, one for each entry of the batch, stand in for the positions that follow from them.
inline Values lower_reverse_sequence(const Call& c) {
  const Value lengths = along_axis(opaque(stand_in(c[1])), c.options.integer(1), c[0].rank());
  return {gather_elements(c[0], expand(lengths, c[0].lengths()), c.options.integer(0))};
}

/// The ops that only move elements, and so serve for complex numbers and text too.
inline constexpr Rule moving_rules[] = {
    {"RESHAPE", lower_reshape},
    {"EXPAND_DIMS", [](const Call& c) { return Values{unsqueeze(c[0], c.integers(1, 1))}; }},
    {"SQUEEZE", lower_squeeze},
    {"TRANSPOSE", [](const Call& c) { return Values{permute(c[0], c.integers(1))}; }},
    {"CONCATENATION", lower_concatenation},
    {"PACK", [](const Call& c) { return Values{with_operands(stack(c.tensors(), c.options.integer(1)), c.in)}; }},
    {"UNPACK", lower_unpack},
    {"SPLIT", lower_split},
    {"SPLIT_V", [](const Call& c) { return split_with_rest(c[0], c.integer(2), c.sizes(1)); }},
    {"SLICE", lower_slice},
    {"STRIDED_SLICE", lower_strided_slice},
    {"DYNAMIC_UPDATE_SLICE", lower_update_slice},
    {"REVERSE_V2", [](const Call& c) { return Values{reverse(c[0], c.integers(1))}; }},
    {"REVERSE_SEQUENCE", lower_reverse_sequence},
    {"MATRIX_SET_DIAG", lower_set_diagonal},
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
  const auto move = [&](const Values& in) {
    return rule->lower({c.lowering, c.subgraph, c.op, c.options, in, c.file});
  };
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
