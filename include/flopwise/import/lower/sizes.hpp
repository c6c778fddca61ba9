// Arithmetic on sizes and on lists of them. They come from a file, so all of it is checked.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <numeric>
#include <string>

#include "flopwise/core/checker.hpp"
#include "flopwise/import/lower/value.hpp"

namespace flopwise::detail {

inline Dim plus(Dim a, Dim b) {
  if (__builtin_add_overflow(a, b, &a)) fail_import("a size is past 2^63");
  return a;
}
inline Dim minus(Dim a, Dim b) {
  if (__builtin_sub_overflow(a, b, &a)) fail_import("a size is past 2^63");
  return a;
}
inline Dim product(Dim a, Dim b) { return element_count(Dims{a, b}); }
inline Dim exact_quotient(Dim a, Dim b) {
  if (b <= 0 || a % b != 0) fail_import(std::to_string(a) + " is not divisible by " + std::to_string(b));
  return a / b;
}

/// `shape[first:last]`, within its rank.
inline Dims part(const Dims& shape, std::size_t first, std::size_t last = SIZE_MAX) {
  last = std::min(last, shape.size());
  return {shape.begin() + static_cast<std::ptrdiff_t>(std::min(first, last)),
          shape.begin() + static_cast<std::ptrdiff_t>(last)};
}

inline Dims joined(std::initializer_list<Dims> parts) {
  Dims all;
  for (const Dims& each : parts) all.insert(all.end(), each.begin(), each.end());
  return all;
}

/// `first, first + 1, ...`, without `end`.
inline Dims axes_from(std::size_t first, std::size_t end) {
  Dims axes(end > first ? end - first : 0);
  std::iota(axes.begin(), axes.end(), static_cast<Dim>(first));
  return axes;
}
inline Dims first_axes(std::size_t count) { return axes_from(0, count); }

/// Replaces a size of -1 with the one that gives the shape that many `elements`.
inline Lengths completed(Lengths shape, Length elements) {
  if (const auto open = std::ranges::find(shape, -1, &Length::sample); open != shape.end() && *open == -1) {
    *open = 1;
    const Length rest = shape.elements();
    *open = rest.sample() == 0 && rest == 0 ? 0 : divide_exactly(elements, rest);
  }
  return shape;
}

/// Refuses sizes that no tensor can have. More axes than a `Shape` holds leave the node uncounted.
inline Shape<> shape_from(const Dims& dims) {
  if (std::ssize(dims) > max_rank) throw Uncountable(rank_rule);
  element_count(dims);
  return Shape<>(dims);
}
/// For an op's settings. The step that uses it gives the lengths of the op's results too.
inline Shape<> sample_shape(const Lengths& lengths) { return shape_from(lengths.samples()); }
inline TensorSpec<> spec_of(const Dims& dims, ElementType type) { return {shape_from(dims), type}; }

}  // namespace flopwise::detail
