// Slices. Their place often depends on data, as the position in a decoder does, while their size does not.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "flopwise/import/lower/bound_steps.hpp"
#include "flopwise/import/lower/slicing_steps.hpp"
#include "flopwise/import/tflite/call.hpp"

namespace flopwise::detail::tflite {

/// Keeps the `operands` of a list of integers or of their sum, if that depends on data, for a slice that it may bound.
inline Value with_operands(const Value& made, Values operands) {
  const auto is_scalar = [](const Value& x) { return x.rank() == 0; };
  if (is_float(made.type()) || made.has_values() || is_predictable(made) || std::ssize(operands) > max_rank ||
      !std::ranges::all_of(operands, is_scalar))
    return made;
  // Holding the result keeps its address its own.
  operands.push_back(made);
  made.lowering().remembered(&made.facts().dims) = made.lowering().sequence(std::move(operands));
  return made;
}

/// Empty if none were kept.
inline Values operands_of(const Value& made) {
  const Value& kept = made.lowering().remembered(&made.facts().dims);
  return kept ? Values(kept.items().begin(), kept.items().end() - 1) : Values{};
}

/// An entry of a list of bounds: a known `offset` from a `base` that depends on data, or from 0 if there is none.
struct Bound {
  const void* base = nullptr;
  Length offset = 0;
};

inline Bound bound_of(const Value& scalar) {
  if (scalar.has_values()) return {nullptr, known_lengths(scalar, 1)[0]};
  const Values terms = operands_of(scalar);
  for (std::size_t i = 0; i < terms.size(); ++i)
    if (terms[i].has_values()) return {&terms[1 - i].facts(), known_lengths(terms[i], 1)[0]};
  return {&scalar.facts()};
}

/// The `count` entries of a list. Absent if nothing is known of them.
inline std::optional<std::vector<Bound>> bounds_of(const Value& list, std::size_t count) {
  std::vector<Bound> bounds;
  if (list.has_values())
    for (const Length entry : known_lengths(list, count)) bounds.push_back({nullptr, entry});
  else if (list.rank() == 1)
    for (const Value& entry : operands_of(list)) bounds.push_back(bound_of(entry));
  return bounds.size() == count ? std::optional(bounds) : std::nullopt;
}

/// The bounds as a constant, with 0 for those that depend on data.
inline Value list_at_zero(const Call& c, const std::vector<Bound>& bounds) {
  Lengths entries;
  for (const Bound& bound : bounds) entries.push_back(bound.base != nullptr ? 0 : bound.offset);
  return c.lowering.constant(Constant::list_of(entries));
}

inline Values lower_slice(const Call& c) {
  // A list that is cut to a length which depends on data, as that of the boxes that were kept, goes on whole.
  if (c[0].rank() == 1 && !c[2].has_values() && !is_predictable(c[2]))
    return {narrow(read_anywhere(c[0], c[2]), 0, 0, size_or_bound(c[2], {}, {-1}, c[0].dim(0)))};
  const Lengths sizes = c.sizes(2, c[0].rank());
  const auto begin = c[1].has_values() ? std::nullopt : bounds_of(c[1], sizes.size());
  bool sized = begin.has_value();
  for (std::size_t i = 0; sized && i < sizes.size(); ++i) sized = (*begin)[i].base == nullptr || sizes[i] != -1;
  return {sized ? slice_from(read_anywhere(c[0], c[1]), list_at_zero(c, *begin), sizes)
                : slice_from(c[0], c[1], sizes)};
}

/// A slice such as `x[1:, i]` or `x[i:i + 2]`, where `i` depends on data. The second is shorter at the end of its axis,
/// so its length is a bound. No tensor if the bounds are known, or tell no length.
inline Value slice_anywhere(const Call& c, const Dims& strides, const SliceMasks& masks) {
  if (c[1].has_values() && c[2].has_values()) return {};
  const auto begin = bounds_of(c[1], strides.size());
  auto end = bounds_of(c[2], strides.size());
  if (!begin || !end) return {};
  bool may_be_shorter = false;
  for (std::size_t i = 0; i < strides.size(); ++i) {
    const auto is = [&](std::int64_t mask) { return (mask >> i & 1) != 0; };
    const void* from = is(masks.open_begin) ? nullptr : (*begin)[i].base;
    const void* to = is(masks.open_end) ? nullptr : (*end)[i].base;
    if (is(masks.ellipsis | masks.new_axis | masks.index) || (from == nullptr && to == nullptr)) continue;
    if (from != to || strides[i] < 1 || (*end)[i].offset <= (*begin)[i].offset) return {};
    (*end)[i] = {nullptr, (*end)[i].offset - (*begin)[i].offset};
    may_be_shorter = true;
  }
  const Value from = list_at_zero(c, *begin), to = list_at_zero(c, *end);
  Value part = masked_slice(read_anywhere(c[0], c[1].has_values() ? c[2] : c[1]), from, to, strides, masks);
  if (may_be_shorter) c.lowering.note_bound({}, part.facts().dims, 0);
  return part;
}

/// The third input holds how far each range runs. That alone decides its length, wherever it starts.
inline Value slice_by_offsets(const Call& c, const Dims& strides, const SliceMasks& masks) {
  const std::size_t rank = c[0].rank();
  if (masks.ellipsis != 0 || masks.new_axis != 0 || strides.size() != rank)
    throw Uncountable("offsets are supported only in a slice that names each axis once");
  const Lengths spans = c.sizes(2, rank);
  std::vector<AxisRange> ranges;
  Lengths shape;
  bool placed = c[1].has_values() && masks.open_begin == 0;
  for (std::size_t i = 0; i < rank; ++i) {
    const Length size = c[0].length(static_cast<Dim>(i));
    const Dim step = strides[i];
    if (step == 0) fail_import("a slice's step is 0");
    const bool index = (masks.index >> i & 1) != 0;
    const Length span = index ? 1 : larger(step > 0 ? spans[i] : 0 - spans[i], 0);
    const Length count = span == 0 ? span : divide_down(span - 1, larger(step, 0 - Length(step))) + 1;
    if (count > size) throw Uncountable("its offsets reach past the end of an axis");
    const Length start = placed ? c.sizes(1, rank)[i] : 0;
    placed = placed && step > 0 && start >= 0 && start + span <= size;
    ranges.push_back({start, count, step});
    if (!index) shape.push_back(count);
  }
  if (placed) return viewed(slice(c[0], ranges), shape);
  for (AxisRange& range : ranges) range = {0, range.count, 1};
  return viewed(slice(read_anywhere(c[0], opaque(c[1], c[1].facts().foreseen)), ranges), shape);
}

inline Values lower_strided_slice(const Call& c) {
  const auto mask = [&](int field) { return c.options.integer(field); };
  const SliceMasks masks{mask(0), mask(1), mask(2), mask(3), mask(4)};
  const Dims strides = c.integers(3);
  if (strides.size() > 32) fail_import("it has more entries than its masks have bits");
  if (c.options.flag(5)) return {slice_by_offsets(c, strides, masks)};
  const Value part = slice_anywhere(c, strides, masks);
  return {part ? part : masked_slice(c[0], c[1], c[2], strides, masks)};
}

}  // namespace flopwise::detail::tflite
