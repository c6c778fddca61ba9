// Slices, splits, paddings and lookups whose bounds are tensors too, and need not all be known.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "flopwise/import/lower/array_steps.hpp"
#include "flopwise/import/lower/stand_in_steps.hpp"

namespace flopwise::detail::steps {

/// The values of a list that decides a shape, which are required to be `count`.
inline Lengths known_lengths(const Value& list, std::size_t count) {
  const Constant& values = known_values(list);
  if (values.size() != count)
    fail_import("an input has " + std::to_string(values.size()) + " values but needs " + std::to_string(count));
  return values.as_lengths();
}

/// The value of a tensor that matters only to the executor; 0 if it is absent, or not one known number.
inline double level_of(const Value& x) {
  return x && x.has_values() && identical(x.element_length(), 1) ? known_values(x).shadowed_at(0).sample : 0;
}

/// The first or second of each pair in a list of paddings.
template <class List>
List every_other(const List& pairs, std::size_t first) {
  List taken;
  for (; first < pairs.size(); first += 2) taken.push_back(pairs[first]);
  return taken;
}

/// `pairs` has the amounts before and after each axis. Without a `filler` it pads with zeros.
inline Value pad_by_pairs(const Value& x, const Lengths& pairs, PadMode mode, const Value& filler = {}) {
  const Value source = filler && !filler.has_values() ? opaque(stand_in(x)) : x;
  return pad(source, every_other(pairs, 0), every_other(pairs, 1), mode, level_of(filler));
}

/// A size of -1 takes what the others leave.
inline Values split_with_rest(const Value& x, Dim axis, Lengths sizes) {
  Length rest = x.length(axis);
  for (const Length size : sizes) rest -= size >= 0 ? size : 0;
  for (Length& size : sizes) size = size == -1 ? rest : size;
  return split(x, axis, sizes);
}

/// One of the `sizes` for each axis, with -1 to run to its end. Only then does the place to `begin` matter to the cost.
inline Value slice_from(const Value& x, const Value& begin, const Lengths& sizes) {
  const Lengths shape = x.lengths();
  const bool placed = begin.has_values() || std::ranges::count(sizes, -1) > 0;
  const Lengths starts = placed ? known_lengths(begin, shape.size()) : Lengths(shape.size(), 0);
  std::vector<AxisRange> ranges;
  for (std::size_t i = 0; i < shape.size(); ++i)
    ranges.push_back({starts[i], sizes.at(i) == -1 ? shape[i] - starts[i] : sizes[i], 1});
  return slice(placed ? x : read_anywhere(x, begin), ranges);
}

/// Bit i of each mask says what kind of subscript entry i is.
struct SliceMasks {
  std::int64_t open_begin = 0, open_end = 0, ellipsis = 0, new_axis = 0, index = 0;
};

/// Python's indexing, with lists for the bounds. An index need not be known, for any costs the same.
inline Value masked_slice(const Value& x, const Value& begin, const Value& end, const Dims& strides,
                          const SliceMasks& masks) {
  if (strides.size() > 32) fail_import("it has more entries than its masks have bits");
  std::vector<Subscript> entries(strides.size());
  bool placed = true;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto is = [&](std::int64_t mask) { return (mask >> i & 1) != 0; };
    const auto bound = [&](const Value& list) { return known_lengths(list, strides.size())[i]; };
    if (is(masks.ellipsis) || is(masks.new_axis)) {
      entries[i] = {is(masks.ellipsis) ? Subscript::Kind::ellipsis : Subscript::Kind::new_axis};
    } else if (is(masks.index)) {
      placed = begin.has_values();
      entries[i] = {Subscript::Kind::index, placed ? bound(begin) : 0};
    } else {
      if (!is(masks.open_begin)) entries[i].start = bound(begin);
      if (!is(masks.open_end)) entries[i].stop = bound(end);
      entries[i].step = strides[i];
    }
  }
  return subscript(placed ? x : read_anywhere(x, begin), entries);
}

/// How many leading axes a lookup shares with its `indices`. A negative number counts from their end.
inline int shared_axes(const Value& indices, Dim given) {
  return given == 0 ? 0 : static_cast<int>(normal_axis(given, indices.rank() + (given > 0 ? 1 : 0)));
}

inline Value batched_gather(const Value& x, const Value& indices, Dim axis, int batch_axes) {
  if (batch_axes == 0) return gather(x, indices, axis);
  return x.lowering().apply(Gather{axis_of(x, axis), Indexing::slices, batch_axes}, {x, indices});
}

/// Joins each slice of `x` into that one of `count` segments which its entry in `ids` names. They start from zeros,
/// which gives the right values only to a sum.
inline Value reduce_segments(const Value& x, const Value& ids, Length count, Binary join) {
  const Value start = zeros(x.lowering(), chained({{count}, x.lengths().part(ids.rank())}), x.type());
  return x.lowering().apply(Scatter{0, Indexing::slices, join}, {start, ids, join == Binary::add ? x : stand_in(x)});
}

/// The same bits as another type. A narrower one adds a last axis, and a wider one takes that axis away.
inline Value reinterpreted(const Value& x, ElementType type) {
  Lengths shape = x.lengths();
  const int from = bit_size(x.type()), to = bit_size(type);
  if (from < to && shape.empty()) fail_import("a scalar cannot be read as a wider type");
  if (from > to) shape.push_back(from / to);
  if (from < to) shape.pop_back();
  return cast(from == to ? opaque(stand_in(x)) : picked(x, shape), type);
}

/// A `condition` that is a list chooses whole rows.
inline Value select_rows(const Value& condition, const Value& a, const Value& b) {
  const bool rows = condition.rank() == 1 && a.rank() > 1;
  return where(rows ? along_axis(condition, 0, a.rank()) : condition, a, b);
}

}  // namespace flopwise::detail::steps
