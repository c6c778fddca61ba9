// Folding of gathers and scatters, through the flat positions that their indices address.
#pragma once

#include <string>

#include "flopwise/import/lower/fold_layout.hpp"

namespace flopwise::detail::fold {

inline std::int64_t checked_index(std::int64_t index, std::int64_t size) {
  if (index < -size || index >= size)
    fail_import("index " + std::to_string(index) + " is out of range for a size of " + std::to_string(size));
  return index < 0 ? index + size : index;
}

/// Each index replaces the coordinate along `axis` of its own place, as in GatherElements.
inline Constant element_positions(const Dims& shape, const Constant& indices, std::int64_t axis) {
  if (indices.shape.size() != shape.size()) fail_import("the indices must have the rank of the data");
  const Dims strides = strides_of(shape), own = strides_of(indices.shape);
  const std::size_t along = normal_axis(axis, shape.size());
  Constant positions = blank_constant(Constant::Kind::integer, indices.shape);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    std::int64_t position = 0;
    for (std::size_t k = 0; k < shape.size(); ++k)
      position += strides[k] * checked_index(k == along ? indices.integer_at(i)
                                                        : static_cast<std::int64_t>(i) / own[k] % indices.shape[k],
                                             shape[k]);
    positions.push(position);
  }
  return positions;
}

/// The last axis of the indices holds coordinates on the leading axes, as in GatherND.
inline Constant tuple_positions(const Dims& shape, const Constant& indices) {
  if (indices.shape.empty() || indices.shape.back() > std::ssize(shape))
    fail_import("the index tuples do not fit the data");
  const auto length = static_cast<std::size_t>(indices.shape.back());
  const Dims strides = strides_of(shape);
  Dims result(indices.shape.begin(), indices.shape.end() - 1);
  const auto tuples = static_cast<std::size_t>(element_count(result));
  result.insert(result.end(), shape.begin() + indices.shape.back(), shape.end());
  Constant positions = blank_constant(Constant::Kind::integer, result);
  const std::int64_t run = element_count(std::span(shape).subspan(length));
  for (std::size_t i = 0; i < tuples && run > 0; ++i) {
    std::int64_t start = 0;
    for (std::size_t k = 0; k < length; ++k)
      start += strides[k] * checked_index(indices.integer_at(i * length + k), shape[k]);
    for (std::int64_t offset = 0; offset < run; ++offset) positions.push(start + offset);
  }
  return positions;
}

inline Constant take(const Constant& x, const Constant& positions) {
  Constant result = blank_constant(x.kind, positions.shape);
  for (const std::int64_t position : positions.integers) result.push(x, static_cast<std::size_t>(position));
  return result;
}

inline Constant put(Constant x, const Constant& positions, const Constant& updates) {
  if (updates.size() != positions.size()) fail_import("the updates do not fit the indices");
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const auto position = static_cast<std::size_t>(positions.integers[i]);
    const Length whole = x.is_real() ? Length{} : updates.length_at(i);
    if (x.is_real())
      x.reals[position] = updates.real_at(i);
    else
      x.integers[position] = whole.sample();
    x.set_shadow(position, whole.shadow());
  }
  return x;
}

/// Surrounds `x` with `value`. No amount is negative.
inline Constant pad(Constant x, const Dims& before, const Dims& after, double value) {
  const Constant fill = Constant::real(value, Constant::Kind::float64);
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    const auto margin = [&](std::int64_t amount) {
      Dims shape = x.shape;
      shape[axis] = amount;
      Constant one{x.kind};
      one.push(fill, 0);
      return expand(one, shape);
    };
    const Constant first = margin(before[axis]), last = margin(after[axis]);
    x = concat(std::vector<const Constant*>{&first, &x, &last}, static_cast<std::int64_t>(axis));
  }
  return x;
}

}  // namespace flopwise::detail::fold
