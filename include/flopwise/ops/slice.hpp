// Cutting and padding, both as copies. Each names the axes that it changes, and leaves the others whole.
#pragma once

#include <cstdint>

#include "flopwise/ops/axes.hpp"

namespace flopwise {

/// Copies the positions `start`, `start + step` and so on, up to but without `stop`: `Slice(1, 0, 8)`, and for more
/// axes `Slice(2, 1, 5).also(3, 1, 5)`. Positions do not count from the end and are not clamped; with a negative step,
/// a `stop` of -1 reaches position 0.
template <class D = Dim>
struct Slice : detail::NoArithmetic {
  using Forwards = Slice;
  static constexpr const char* name = "Slice";

  struct Cut {
    D start{};
    D stop{};
    Dim step = 1;
  };

  Axes axes{};
  std::array<Cut, max_rank> cuts{};  ///< One for each of `axes`.

  constexpr Slice() = default;
  constexpr Slice(int axis, const Size<D>& start, const Size<D>& stop, Size<Dim> step = 1) {
    *this = also(axis, start, stop, step);
  }

  /// This slice, cutting one more axis.
  [[nodiscard]] constexpr Slice also(int axis, const Size<D>& start, const Size<D>& stop, Size<Dim> step = 1) const {
    Slice slice = *this;
    if (axes.size() < max_rank) slice.cuts[static_cast<std::size_t>(axes.size())] = {start, stop, step};
    slice.axes.push_back(axis);
    return slice;
  }

  template <class E>
  constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    Shape<E> sizes = in[0].shape;
    if (!axes.distinct(check, sizes.rank())) return {};
    for (int i = 0; i < axes.size(); ++i) {
      const Cut& cut = cuts[static_cast<std::size_t>(i)];
      const int axis = axis_index(axes[i], sizes.rank());
      if (!check.that(cut.step != 0 && cut.step >= -detail::largest_dim, "the step cannot be {0}", cut.step)) return {};
      const E low = cut.step > 0 ? E(cut.start) : check.sum(E(cut.stop), E(1));
      const E high = cut.step > 0 ? E(cut.stop) : check.sum(E(cut.start), E(1));
      check.at_least(low, E(0), "the slice reaches position {0}, before the start of its axis");
      check.at_least(high, low, "the slice ends at {0}, before its start at {1}");
      check.at_least(sizes[axis], high, "an axis of size {0} cannot be sliced up to {1}");
      if (!check.ok()) return {};
      sizes = sizes.with(axis, ceil_div(high - low, cut.step > 0 ? cut.step : -cut.step));
    }
    return in[0].with(sizes);
  }

  // Only what is kept is read.
  template <class N, class E>
  constexpr void traffic(Traffic<N>& bytes, Specs<E> in, Specs<E> out) const {
    bytes.read(in[0], N(out[0].elements()));
  }
};

template <class A, class B>
Slice(int, A, B, Size<Dim> = 1) -> Slice<DimOf<A, B>>;

/// What padding is filled with.
enum class PadMode : std::uint8_t {
  constant,
  reflect,    ///< Mirrored around the edge element.
  symmetric,  ///< Mirrored, the edge element included.
  edge,
  wrap,
};

/// Adds elements before and after an axis, as a copy: `Pad(2, 1, 1)`, and for more axes `Pad(2, 1, 1).also(3, 1, 1)`. A
/// negative amount crops.
template <class D = Dim>
struct Pad : detail::NoArithmetic {
  using Forwards = Pad;
  static constexpr const char* name = "Pad";

  struct Margin {
    D before{};
    D after{};
  };

  Axes axes{};
  std::array<Margin, max_rank> margins{};  ///< One for each of `axes`.
  PadMode mode = PadMode::constant;
  double value = 0;  ///< For `PadMode::constant`.

  constexpr Pad() = default;
  constexpr Pad(int axis, const Size<D>& before, const Size<D>& after, PadMode fill = PadMode::constant) : mode(fill) {
    *this = also(axis, before, after);
  }

  /// This padding, on one more axis.
  [[nodiscard]] constexpr Pad also(int axis, const Size<D>& before, const Size<D>& after) const {
    Pad pad = *this;
    if (axes.size() < max_rank) pad.margins[static_cast<std::size_t>(axes.size())] = {before, after};
    pad.axes.push_back(axis);
    return pad;
  }

  template <class E>
  constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    Shape<E> sizes = in[0].shape;
    if (!axes.distinct(check, sizes.rank())) return {};
    for (int i = 0; i < axes.size(); ++i) {
      const Margin& margin = margins[static_cast<std::size_t>(i)];
      const int axis = axis_index(axes[i], sizes.rank());
      if (mode != PadMode::constant) check.positive(sizes[axis], "an axis of size {0} has nothing to pad with");
      const E padded = check.sum(sizes[axis], check.sum(E(margin.before), E(margin.after)));
      check.at_least(padded, E(0), "the cropping leaves an axis of size {0}");
      sizes = sizes.with(axis, padded);
    }
    return in[0].with(sizes);
  }
};

template <class A, class B>
Pad(int, A, B, PadMode = PadMode::constant) -> Pad<DimOf<A, B>>;

/// Zeroes the last two axes below a diagonal, or with `upper = false` above it. Diagonal 0 is the main one.
struct Triangle {
  static constexpr const char* name = "Triangle";

  bool upper = true;
  Size<Dim> diagonal = 0;

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.rank_at_least(in[0], 2);
    return in[0];
  }

  template <class N, class D>
  constexpr void cost(Work<N>& /*work*/, Specs<D> /*in*/, Specs<D> /*out*/) const {}
};

}  // namespace flopwise
