// Which part of a tensor one device holds.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "flopwise/core/checker.hpp"
#include "flopwise/core/count.hpp"

namespace flopwise::detail::parallel {

// An axis seen as `outer` x `parts` x the rest, of which a device holds one of the parts. Fused queries, keys and
// values have an `outer` of 3. Where pieces of an axis are cut in different ways, only `size` is known.
struct Cut {
  Dim size = 0;  // What is left of the axis; 0 if it is whole.
  Dim outer = 1;
  Dim parts = 0;

  explicit operator bool() const { return size != 0; }
};

// A value for each axis of a tensor.
template <class T>
struct ByAxis {
  std::array<T, max_rank> values{};

  T& operator[](int axis) { return values.at(static_cast<std::size_t>(axis)); }
  const T& operator[](int axis) const { return values.at(static_cast<std::size_t>(axis)); }
};
using Cuts = ByAxis<Cut>;

inline Cut even_cut(Dim size, Dim parts, Dim outer = 1) {
  return parts == 1 ? Cut{} : Cut{ceil_div(size, parts), outer, parts};
}

inline bool divides(const Cut& cut, Dim size) { return size % cut.outer == 0 && size / cut.outer % cut.parts == 0; }

inline Shape<> cut_shape(const Shape<>& shape, const Cuts& cuts) {
  return Shape<>::generate(shape.rank(), [&](int axis) { return cuts[axis] ? cuts[axis].size : shape[axis]; });
}

// The product of the sizes before an axis. An empty axis counts as 1, so that those after it can be told apart.
inline Count before_axis(const Shape<>& shape, int axis) {
  Count product = 1;
  for (int i = 0; i < axis; ++i) product *= std::max<Dim>(shape[i], 1);
  return product;
}

// The same elements in another shape, or nothing if no cut describes them there. A cut may come to span two axes, as
// that of 32 heads into 16 parts does in 8 groups x 4 heads. One that does not divide is placed all the same, on the
// axis where it starts, so that the caller can name that size.
inline std::optional<Cuts> reshaped(const Cuts& cuts, const Shape<>& from, const Shape<>& to) {
  Cuts result;
  for (int axis = 0; axis < from.rank(); ++axis) {
    const Cut& cut = cuts[axis];
    if (!cut) continue;
    Count start = before_axis(from, axis);
    int at = 0;
    while (at < to.rank() && (before_axis(to, at) != start || to[at] != from[axis])) ++at;
    if (at < to.rank()) {
      result[at] = cut;
      continue;
    }
    if (cut.parts == 0) return std::nullopt;
    start *= cut.outer;
    Dim left = cut.parts;
    for (at = 0; at < to.rank() && left > 1; ++at) {
      if (before_axis(to, at + 1) <= start) continue;
      const Dim outer = (start / before_axis(to, at)).to_int64();
      if (before_axis(to, at) * outer != start || to[at] % outer != 0) return std::nullopt;
      const Dim room = to[at] / outer;
      const Dim parts = left % room == 0 ? room : left;
      const Cut earlier = result[at];
      if (earlier && earlier.outer * earlier.parts != outer) return std::nullopt;
      result[at] = earlier ? even_cut(to[at], earlier.parts * parts, earlier.outer) : even_cut(to[at], parts, outer);
      start *= parts;
      left /= parts;
    }
    if (left > 1) return std::nullopt;
  }
  return result;
}

}  // namespace flopwise::detail::parallel
