#pragma once
// Folding of the ops that only move values. Each function checks its arguments, and refuses bad ones.
#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "flopwise/import/lower/constant.hpp"

namespace flopwise::detail {

/// The indices `start, start + step, ...`, `count` of them, along one axis.
struct AxisRange {
  Length start = 0, count = 0;
  std::int64_t step = 1;
};

/// A position between 0 and `end`. Cutting an axis that varies at a place well inside the usual sizes gives a minimum.
/// Elsewhere one side is the one that a model is meant for, and a formula is simpler for being limited to it.
inline Length clamped(Length at, Length end) {
  const auto is_landmark = [](Length place) { return !place.varies() && place > 8 && place < (1 << 29); };
  if (at < 0) return 0;
  if (end.varies() && is_landmark(at)) return smaller(at, end);
  return at <= end ? at : end;
}

/// Python's `start:end:step` on an axis of `size`: negative ends count from the back, and all are clamped.
inline AxisRange clamped_range(Length size, Length start, Length end, std::int64_t step) {
  if (step == 0) fail_import("a slice has a step of 0");
  const std::int64_t longest = size.varies() ? INT64_MAX : std::max<std::int64_t>(size.sample(), 1);
  step = std::clamp(step, -longest, longest);
  // A backward range is worked out one place further on, where its bounds are from 0 to the size as well.
  const Length shift = step > 0 ? 0 : 1;
  const auto place = [&](Length at) {
    if (identical(at, INT64_MAX) || identical(at, INT64_MIN)) return at > 0 ? size : Length(0);
    return at < 0 ? size - clamped(-(at + shift), size) : clamped(at + shift, size);
  };
  const Length first = place(start), last = place(end), span = step > 0 ? last - first : first - last;
  if (span.varies() ? span < 0 : span <= 0) return {0, 0, 1};
  return {first - shift, divide_up(span, step > 0 ? step : -step), step};
}

/// NumPy's broadcasting of two shapes.
inline Dims broadcast_dims(Dims a, Dims b) {
  if (a.size() < b.size()) std::swap(a, b);
  Dims result = a;
  for (std::size_t i = 0, lead = a.size() - b.size(); i < b.size(); ++i) {
    if (a[lead + i] == 1) result[lead + i] = b[i];
    if (b[i] != 1 && b[i] != result[lead + i])
      fail_import("shapes " + dims_text(a) + " and " + dims_text(b) + " do not broadcast");
  }
  return result;
}

namespace fold {

inline Dims strides_of(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

/// The elements of `x` at `offset + index . strides` for every index of `shape`. All must lie inside `x`.
inline Constant strided(const Constant& x, const Dims& shape, std::int64_t offset, const Dims& strides) {
  Constant result = blank_constant(x.kind, shape);
  Dims index(shape.size());
  for (std::int64_t left = element_count(shape); left > 0; --left) {
    result.push(x, static_cast<std::size_t>(offset));
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

inline Constant reshape(Constant x, Dims shape) {
  if (element_count(shape) != element_count(x.shape))
    fail_import("cannot reshape " + dims_text(x.shape) + " to " + dims_text(shape));
  x.shape = std::move(shape);
  return x;
}

/// Broadcasts `x` against `shape`. Of a scalar, this fills a tensor.
inline Constant expand(const Constant& x, const Dims& shape) {
  if (x.shape == shape) return x;
  const Dims result = broadcast_dims(x.shape, shape), own = strides_of(x.shape);
  Dims strides(result.size(), 0);
  for (std::size_t i = 0; i < own.size(); ++i) strides[result.size() - own.size() + i] = x.shape[i] == 1 ? 0 : own[i];
  return strided(x, result, 0, strides);
}

inline Constant permute(const Constant& x, const Dims& order) {
  const Dims own = strides_of(x.shape);
  Dims shape, strides;
  std::vector<bool> seen(own.size());
  for (const std::int64_t from : order) {
    const std::size_t axis = normal_axis(from, own.size());
    if (seen[axis] || order.size() != own.size()) fail_import("a permutation must name each axis once");
    seen[axis] = true;
    shape.push_back(x.shape[axis]);
    strides.push_back(own[axis]);
  }
  return strided(x, shape, 0, strides);
}

/// One range for each axis, as `clamped_range` gives them.
inline Constant slice(const Constant& x, std::span<const AxisRange> ranges) {
  if (ranges.size() != x.shape.size()) fail_import("a slice must give a range for each axis");
  Dims shape, strides = strides_of(x.shape);
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < ranges.size(); ++axis) {
    const std::int64_t start = ranges[axis].start.fixed(), count = ranges[axis].count.fixed();
    const std::int64_t step = ranges[axis].step, size = x.shape[axis];
    if (count > 0 && (count > size || start < 0 || start >= size || step < -size || step > size ||
                      (x.size() > 0 && (start + (count - 1) * step < 0 || start + (count - 1) * step >= size))))
      fail_import("a slice lies outside " + dims_text(x.shape));
    shape.push_back(count);
    offset += count > 0 ? start * strides[axis] : 0;
    strides[axis] *= count > 0 ? step : 0;
  }
  return strided(x, shape, offset, strides);
}

inline Constant tile(const Constant& x, const Dims& repeats) {
  if (repeats.size() != x.shape.size()) fail_import("a tiling must give a count for each axis");
  const Dims own = strides_of(x.shape);
  Dims split, strides, shape;
  for (std::size_t i = 0; i < own.size(); ++i) {
    split.insert(split.end(), {repeats[i], x.shape[i]});
    strides.insert(strides.end(), {0, own[i]});
    shape.push_back(element_count(Dims{repeats[i], x.shape[i]}));
  }
  return reshape(strided(x, split, 0, strides), shape);
}

inline Constant concat(std::span<const Constant* const> parts, std::int64_t along) {
  if (parts.empty()) fail_import("a concatenation needs an input");
  Dims shape = parts[0]->shape;
  const std::size_t axis = normal_axis(along, shape.size());
  shape[axis] = 0;
  for (const Constant* part : parts) {
    Dims other = part->shape;
    if (other.size() == shape.size()) other[axis] = shape[axis];
    if (other != shape || __builtin_add_overflow(shape[axis], part->shape[axis], &shape[axis]))
      fail_import("cannot concatenate " + dims_text(parts[0]->shape) + " and " + dims_text(part->shape));
  }
  Constant result = blank_constant(parts[0]->kind, shape);
  if (element_count(shape) == 0) return result;
  const auto rows = static_cast<std::size_t>(element_count(std::span(shape).first(axis)));
  for (std::size_t row = 0; row < rows; ++row)
    for (const Constant* part : parts)
      for (std::size_t i = 0, length = part->size() / rows; i < length; ++i) result.push(*part, row * length + i);
  return result;
}

/// The parts have one shape, and `axis` is a position in the result.
inline Constant stack(std::span<const Constant* const> parts, std::size_t axis) {
  const Dims& each = parts[0]->shape;
  Dims shape = each;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), std::ssize(parts));
  // Joining along an axis puts the elements in the same order as stacking just before it.
  if (axis < each.size()) return reshape(concat(parts, static_cast<std::int64_t>(axis)), shape);
  std::vector<Constant> columns;
  std::vector<const Constant*> listed;
  columns.reserve(parts.size());
  listed.reserve(parts.size());
  for (const Constant* part : parts) listed.push_back(&columns.emplace_back(reshape(*part, {element_count(each), 1})));
  return reshape(concat(listed, 1), shape);
}

/// Moves the elements `shift` places along an axis, round its end.
inline Constant roll(const Constant& x, std::size_t axis, std::int64_t shift) {
  if (x.size() == 0) return x;
  const std::int64_t size = x.shape[axis], moved = shift % size + (shift % size < 0 ? size : 0);
  std::vector<AxisRange> ranges;
  for (const std::int64_t whole : x.shape) ranges.push_back({0, whole, 1});
  ranges[axis] = {size - moved, moved, 1};
  const Constant first = slice(x, ranges);
  ranges[axis] = {0, size - moved, 1};
  const Constant second = slice(x, ranges);
  return concat(std::vector{&first, &second}, static_cast<std::int64_t>(axis));
}

/// NumPy's `take`: the axes of `indices` replace the one gathered along. Negative indices count from the back.
inline Constant gather(const Constant& x, const Constant& indices, std::int64_t along) {
  const std::size_t axis = normal_axis(along, x.shape.size());
  const auto at = x.shape.begin() + static_cast<std::ptrdiff_t>(axis);
  Dims shape(x.shape.begin(), at);
  const std::int64_t rows = element_count(shape), size = *at, length = strides_of(x.shape)[axis];
  shape.insert(shape.end(), indices.shape.begin(), indices.shape.end());
  shape.insert(shape.end(), at + 1, x.shape.end());
  Constant result = blank_constant(x.kind, shape);
  if (element_count(shape) == 0) return result;
  for (std::int64_t row = 0; row < rows; ++row)
    for (const std::int64_t index : indices.as_integers()) {
      if (index < -size || index >= size)
        fail_import("index " + std::to_string(index) + " is out of range for a size of " + std::to_string(size));
      const std::int64_t start = (row * size + (index < 0 ? index + size : index)) * length;
      for (std::int64_t i = 0; i < length; ++i) result.push(x, static_cast<std::size_t>(start + i));
    }
  return result;
}

}  // namespace fold
}  // namespace flopwise::detail
