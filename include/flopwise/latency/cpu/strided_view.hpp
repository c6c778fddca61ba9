#pragma once
// Tensors as strides over a buffer. Permuting, slicing and most reshaping cost nothing; a kernel that needs another
// order in memory gets a copy.

#include <array>
#include <cstddef>
#include <optional>
#include <utility>

#include "flopwise/ops/layout.hpp"

namespace flopwise::detail::cpu {

/// A value for each axis, indexed as shapes are.
using AxisValues = PerAxis<max_rank>;

/// The axes in memory, from the outermost in.
struct AxisOrder {
  std::array<int, max_rank> axes{0, 1, 2, 3, 4, 5, 6, 7};

  constexpr int& operator[](int place) { return axes[static_cast<std::size_t>(place)]; }
  constexpr int operator[](int place) const { return axes[static_cast<std::size_t>(place)]; }

  [[nodiscard]] constexpr AxisOrder with_innermost(int axis, int rank) const {
    AxisOrder order = *this;
    for (int place = 0; place + 1 < rank; ++place)
      if (order[place] == axis) std::swap(order[place], order[place + 1]);
    return order;
  }
};

struct StridedView {
  Shape<> shape;
  AxisValues strides{};
  Dim offset = 0;
  std::size_t buffer = 0;

  [[nodiscard]] int rank() const { return shape.rank(); }

  /// As floats, a repeated element once.
  [[nodiscard]] double bytes() const {
    Dim distinct = 1;
    for (int axis = 0; axis < rank(); ++axis) distinct *= strides[axis] == 0 ? 1 : shape[axis];
    return sizeof(float) * static_cast<double>(distinct);
  }

  [[nodiscard]] bool dense_in(const AxisOrder& order) const {
    Dim expected = 1;
    for (int place = rank() - 1; place >= 0; --place) {
      const int axis = order[place];
      if (shape[axis] != 1 && strides[axis] != expected) return false;
      expected *= shape[axis];
    }
    return true;
  }

  /// The order that is nearest to how it lies.
  [[nodiscard]] AxisOrder order() const {
    AxisOrder order;
    for (int sorted = 1; sorted < rank(); ++sorted)
      for (int place = sorted; place > 0 && strides[order[place - 1]] < strides[order[place]]; --place)
        std::swap(order[place - 1], order[place]);
    return order;
  }
};

inline StridedView dense_view(const Shape<>& shape, const AxisOrder& order, std::size_t buffer) {
  StridedView view{.shape = shape, .buffer = buffer};
  Dim stride = 1;
  for (int place = shape.rank() - 1; place >= 0; --place) {
    view.strides[order[place]] = stride;
    stride *= shape[order[place]];
  }
  return view;
}

/// Axis i of the result is axis `axes[i]` of the view.
inline StridedView permuted(const StridedView& view, const AxisOrder& axes) {
  StridedView result{.shape = {}, .offset = view.offset, .buffer = view.buffer};
  for (int axis = 0; axis < view.rank(); ++axis) {
    result.shape.push_back(view.shape[axes[axis]]);
    result.strides[axis] = view.strides[axes[axis]];
  }
  return result;
}

/// `count` positions of an axis, from `first` on.
inline StridedView narrowed(StridedView view, int axis, Dim first, Dim count) {
  view.offset += first * view.strides[axis];
  view.shape = view.shape.with(axis, count);
  return view;
}

inline StridedView broadcast(const StridedView& view, const Shape<>& shape) {
  StridedView result{.shape = shape, .offset = view.offset, .buffer = view.buffer};
  for (int axis = 0; axis < view.rank(); ++axis)
    result.strides[axis + shape.rank() - view.rank()] = view.shape[axis] == 1 ? 0 : view.strides[axis];
  return result;
}

/// The same elements in another shape, if strides can say so: axes that merge must lie one inside the other.
inline std::optional<StridedView> reshaped(const StridedView& view, const Shape<>& shape) {
  StridedView result{.shape = shape, .offset = view.offset, .buffer = view.buffer};
  int source = view.rank();
  Dim left = 1, stride = 1;  // what remains of the run of evenly spaced elements being cut up
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    while (left % shape[axis] != 0) {
      if (view.shape[--source] == 1) continue;
      if (left != 1 && view.strides[source] != left * stride) return std::nullopt;
      if (left == 1) stride = view.strides[source];
      left *= view.shape[source];
    }
    result.strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return result;
}

/// Loops over several views of one shape, with neighbouring axes merged where every view allows.
/// Loop 0 is the innermost; unused loops run once.
template <std::size_t Views>
struct LoopsOver {
  using Offsets = std::array<Dim, Views>;
  struct Loop {
    Dim size = 1;
    Offsets strides = [] {
      Offsets ones{};
      ones.fill(1);
      return ones;
    }();
  };
  std::array<Loop, max_rank + 1> loops{};

  /// In the order of `out`, whose stride in loop 0 is always 1.
  template <class... Others>
  explicit LoopsOver(const StridedView& out, const Others&... others) {
    const AxisOrder order = out.order();
    std::size_t last = 0;
    for (int place = out.rank() - 1; place >= 0; --place) {
      const int axis = order[place];
      const Loop next{out.shape[axis], {out.strides[axis], others.strides[axis]...}};
      if (next.size == 1) continue;
      Loop& inner = loops[last];
      bool merges = true;
      for (std::size_t i = 0; i < Views; ++i) merges = merges && next.strides[i] == inner.strides[i] * inner.size;
      if (merges) {
        inner.size *= next.size;
      } else {
        loops[inner.size == 1 && next.strides[0] == 1 ? last : ++last] = next;
      }
    }
  }

  /// For a copy that transposes: brings in the loop along which the source is contiguous.
  void pair_for_transposing() {
    for (std::size_t i = 2; i < loops.size(); ++i)
      if (loops[0].strides[1] != 1 && loops[i].size > 1 && loops[i].strides[1] == 1) std::swap(loops[1], loops[i]);
  }

  /// How many times the loops from `first` outwards run.
  [[nodiscard]] Dim count(std::size_t first) const {
    Dim total = 1;
    for (std::size_t i = first; i < loops.size(); ++i) total *= loops[i].size;
    return total;
  }

  /// The offset into each view at one turn of those loops.
  [[nodiscard]] Offsets offsets(std::size_t first, Dim turn) const {
    Offsets result{};
    for (std::size_t i = first; turn > 0; turn /= loops[i++].size)
      for (std::size_t view = 0; view < Views; ++view) result[view] += turn % loops[i].size * loops[i].strides[view];
    return result;
  }
};

using LoopNest = LoopsOver<3>;

}  // namespace flopwise::detail::cpu
