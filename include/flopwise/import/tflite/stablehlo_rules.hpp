// The general gathers, scatters, paddings and windows, which models from JAX and PyTorch keep where no older op fits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/import/lower/slicing_steps.hpp"
#include "flopwise/import/tflite/call.hpp"

namespace flopwise::detail::tflite {

/// A list of int64 in the options, of at most two entries for each axis.
inline Dims long_list(const Call& c, int field) {
  const std::string_view bytes = c.options.bytes<std::int64_t>(field);
  if (bytes.size() > 2 * sizeof(Dim) * max_rank) fail_import("a list in its options is too long");
  Dims list(bytes.size() / sizeof(Dim));
  if (!list.empty()) std::memcpy(list.data(), bytes.data(), bytes.size());
  for (Dim& entry : list) entry = flatbuffers::EndianScalar(entry);
  return list;
}

/// The same with `count` entries. A list that was left out has the `usual` one throughout.
inline Dims long_list(const Call& c, int field, std::size_t count, Dim usual) {
  Dims list = long_list(c, field);
  if (list.empty()) list.assign(count, usual);
  if (list.size() != count)
    fail_import("a list in its options has " + std::to_string(list.size()) + " values but needs " +
                std::to_string(count));
  return list;
}

/// One of the ways in which an op joins two elements.
struct Join {
  std::string_view ops;
  Binary pairwise;
  Reduction reduction;
};

/// In the order in which the options of `REDUCE_WINDOW` number them, from 1.
inline constexpr Join joins[] = {
    {"ADD STABLEHLO_ADD", Binary::add, Reduction::sum},
    {"MUL STABLEHLO_MULTIPLY", Binary::multiply, Reduction::product},
    {"MINIMUM STABLEHLO_MINIMUM", Binary::minimum, Reduction::min},
    {"MAXIMUM STABLEHLO_MAXIMUM", Binary::maximum, Reduction::max},
    {"LOGICAL_AND STABLEHLO_AND", Binary::logical_and, Reduction::all},
    {"LOGICAL_OR STABLEHLO_OR", Binary::logical_or, Reduction::any},
};

inline constexpr const char* unknown_join = "it joins elements in a way that is not supported";

/// The one op of the subgraph that a `field` of the options names. Null if that has no ops.
inline const Join* join_of_body(const Call& c, int field) {
  const auto& body = c.file->subgraphs[c.file->subgraph_index(c.options.integer(field))].operators;
  if (body.empty()) return nullptr;
  const Join* found = std::ranges::find_if(joins, [&](const Join& join) { return has_word(join.ops, body[0].name); });
  if (body.size() > 1 || found == std::end(joins)) throw Uncountable(unknown_join);
  return found;
}

/// Positions of that shape, which stand for those that follow from the `indices`.
inline Value positions_from(const Value& indices, const Lengths& shape) {
  if (indices.element_length() == 0) return positions(indices.lowering(), shape);
  return expand(pick(flat(opaque(stand_in(indices))), 0, 0), shape);
}

/// The result has the axes of each slice that are not collapsed at the `offsets`, and elsewhere those of the indices.
inline Values lower_general_gather(const Call& c) {
  const Dims offsets = long_list(c, 0), collapsed = long_list(c, 1), sizes = long_list(c, 4, c[0].rank(), 0);
  const auto tuple_axis = c.options.scalar<std::int64_t>(3);
  Lengths kept, shape;
  for (const Dim axis : first_axes(c[0].rank())) {
    const Dim size = sizes[static_cast<std::size_t>(axis)];
    if (size < 0 || !require_at_least(c[0].length(axis), size))
      fail_import("slices of " + dims_text(sizes) + " do not fit in " + shape_text(c[0]));
    if (std::ranges::count(collapsed, axis) == 0) kept.push_back(size);
  }
  for (const Dim axis : first_axes(c[1].rank()))
    if (axis != tuple_axis) shape.push_back(c[1].length(axis));
  if (kept.size() != offsets.size()) fail_import("its options do not place each axis of a slice");
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    if (offsets[i] <= (i == 0 ? -1 : offsets[i - 1]) || offsets[i] > std::ssize(shape))
      fail_import("its options do not place each axis of a slice");
    shape.insert(shape.begin() + offsets[i], kept[i]);
  }
  const Value list = flat(c[0]);
  return {gather(list, positions_from(c[1], shape), 0)};
}

/// Each element of the updates, the third input, meets one of the target.
inline Values lower_general_scatter(const Call& c) {
  if (c.in.size() != 3) throw Uncountable("only one tensor can be updated at a time");
  const Join* join = join_of_body(c, 6);
  const Values lists{flat(c[0]), positions_from(c[1], {c[2].element_length()}), flat(c[2])};
  const auto combine = join != nullptr ? std::optional(join->pairwise) : std::nullopt;
  return {viewed(scatter_elements(lists[0], lists[1], lists[2], 0, combine), c[0].lengths())};
}

/// The size of an axis once its elements lie `step` apart.
inline Length spread_length(Length size, Dim step) {
  if (step < 1) fail_import("a dilation must be positive");
  return size == 0 ? size : (size - 1) * step + 1;
}

/// Pads between the elements, and then at the ends, where a negative amount crops.
inline Value spread_and_pad(const Value& x, const Dims& steps, const Dims& before, const Dims& after,
                            const Value& filler) {
  Lengths pairs;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Length size = x.length(static_cast<Dim>(i));
    pairs.push_back(before[i]);
    pairs.push_back(spread_length(size, steps[i]) - size + after[i]);
  }
  const bool at_the_ends = std::ranges::all_of(steps, [](Dim step) { return step == 1; });
  return pad_by_pairs(at_the_ends ? x : opaque(stand_in(x)), pairs, PadMode::constant, filler);
}

inline Values lower_general_pad(const Call& c) {
  const std::size_t rank = c[0].rank();
  Dims steps = long_list(c, 2, rank, 0);
  for (Dim& step : steps) step = plus(step, 1);
  return {spread_and_pad(c[0], steps, long_list(c, 0, rank, 0), long_list(c, 1, rank, 0), c[1])};
}

inline Values lower_dilate(const Call& c) {
  const Dims none(c[0].rank(), 0);
  return {spread_and_pad(c[0], c.integers(1, none.size()), none, none, c[2])};
}

/// Joins the elements of each window that fits in a tensor of that `extent`. Padded taps are counted, as in a pool.
inline Value reduce_windows(const Value& x, Lengths extent, const Dims& window, const Dims& strides,
                            const Dims& dilations, const Join& join) {
  for (std::size_t i = 0; i < extent.size(); ++i) {
    if (std::min(window[i], strides[i]) < 1) fail_import("a window's size and stride must be positive");
    const Length room = extent[i] - spread_length(window[i], dilations[i]);
    extent[i] = room < 0 ? 0 : divide_down(room, strides[i]) + 1;
  }
  const Value taps = picked(opaque(stand_in(x)), {extent.elements(), element_count(window)});
  return viewed(reduce(join.reduction, taps, {1}, false), extent);
}

inline Values lower_general_window(const Call& c) {
  const Join* join = join_of_body(c, 5);
  if (join == nullptr || c.in.size() != 2) throw Uncountable(unknown_join);
  const std::size_t rank = c[0].rank();
  const Dims steps = long_list(c, 2, rank, 1), pairs = long_list(c, 4, 2 * rank, 0);
  Lengths extent = c[0].lengths();
  for (std::size_t i = 0; i < rank; ++i)
    extent[i] = spread_length(extent[i], steps[i]) + pairs[2 * i] + pairs[2 * i + 1];
  return {reduce_windows(c[0], extent, long_list(c, 0, rank, 0), long_list(c, 1, rank, 1), long_list(c, 3, rank, 1),
                         *join)};
}

inline Values lower_general_reduction(const Call& c) {
  const Join* join = join_of_body(c, 1);
  if (join == nullptr || c.in.size() != 2) throw Uncountable(unknown_join);
  return {reduce(join->reduction, stand_in(c[0]), long_list(c, 0), false)};
}

inline Values lower_window(const Call& c) {
  const std::int64_t code = c.options.integer(0);
  if (code < 1 || code > std::ssize(joins)) throw Uncountable(unknown_join);
  const std::size_t rank = c[0].rank();
  return {reduce_windows(c[0], c[0].lengths(), c.integers(2, rank), c.integers(3, rank), c.integers(4, rank),
                         joins[code - 1])};
}

/// Gives the generator's next state, and bits whose shape only the stored result tells.
inline Values lower_random_bits(const Call& c) {
  return {picked(opaque(stand_in(c[0])), c[0].lengths()), unforeseen(c.lowering, c.output(1).shape, c.output_type(1))};
}

inline constexpr Rule stablehlo_rules[] = {
    {"STABLEHLO_GATHER", lower_general_gather},
    {"STABLEHLO_SCATTER", lower_general_scatter},
    {"STABLEHLO_PAD", lower_general_pad},
    {"DILATE", lower_dilate},
    {"STABLEHLO_REDUCE_WINDOW", lower_general_window},
    {"STABLEHLO_REDUCE", lower_general_reduction},
    {"REDUCE_WINDOW", lower_window},
    {"STABLEHLO_RNG_BIT_GENERATOR", lower_random_bits},
};

}  // namespace flopwise::detail::tflite
