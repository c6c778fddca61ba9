// Ops that keep every element once, and change only the axes or the order.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "flopwise/ops/axes.hpp"
#include "flopwise/ops/layout.hpp"

namespace flopwise {
namespace detail {

// A view that is given its axes one by one, in braces, or as `Axes`.
struct UnitAxesView : NoArithmetic {
  static constexpr bool aliases = true;

  Axes axes;

  constexpr explicit UnitAxesView(const Axes& named) : axes(named) {}
  template <Integer T, Integer... Ts>
  constexpr explicit UnitAxesView(T first, Ts... rest) : axes(first, rest...) {}
  constexpr explicit UnitAxesView(std::initializer_list<Whole> named) {
    for (const Dim axis : named) axes.push_back(axis);
  }
};

}  // namespace detail

/// A view without the named axes, which must have size 1: `Squeeze(2, 3)`. They are always named, because the rank of
/// the result may not depend on a size.
struct Squeeze : detail::UnitAxesView {
  static constexpr const char* name = "Squeeze";

  using UnitAxesView::UnitAxesView;

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const Shape<D>& x = in[0].shape;
    if (!check.that(!axes.empty(), "no axis is named") || !axes.distinct(check, x.rank())) return {};
    Shape<D> sizes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (axes.contains(axis, x.rank()))
        check.equal(x[axis], D(1), "an axis of size {0} cannot be squeezed");
      else
        sizes.push_back(x[axis]);
    }
    return in[0].with(sizes);
  }
};

/// A view with new axes of size 1, at these positions of the result: `Unsqueeze(1)`.
struct Unsqueeze : detail::UnitAxesView {
  static constexpr const char* name = "Unsqueeze";

  using UnitAxesView::UnitAxesView;

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const int rank = in[0].rank() + axes.size();
    if (!check.that(rank <= max_rank, detail::rank_rule) || !axes.distinct(check, rank)) return {};
    int next = 0;
    return in[0].with(
        Shape<D>::generate(rank, [&](int axis) { return axes.contains(axis, rank) ? D(1) : in[0].shape[next++]; }));
  }
};

/// Joins tensors of one shape along a new axis, by default the first, as a copy: `call(Stack{1}, a, b)`, or
/// with a range of tensors.
struct Stack {
  static constexpr const char* name = "Stack";
  static constexpr Arity arity{1, any_number};

  int axis = 0;  ///< A position in the result.

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const Shape<D>& first = in[0].shape;
    const int rank = first.rank() + 1;
    if (!check.that(rank <= max_rank, detail::rank_rule) || !check.axis(axis, rank)) return {};
    for (const TensorSpec<D>& x : in.subspan(1)) {
      if (!check.rank(x, first.rank())) return {};
      for (int i = 0; i < first.rank(); ++i)
        check.equal(first[i], x.shape[i], "sizes {0} and {1} differ, but stacked tensors have one shape");
    }
    const int at = axis_index(axis, rank);
    return in[0].with(Shape<D>::generate(
        rank, [&](int i) { return i == at ? D(static_cast<Dim>(in.size())) : first[i < at ? i : i - 1]; }));
  }

  template <class N, class D>
  constexpr void cost(Work<N>& /*work*/, Specs<D> /*in*/, Specs<D> /*out*/) const {}
};

/// Moves the elements along an axis, and those that leave one end come in at the other, as a copy: `Roll(1, -3)`, and
/// for more axes `Roll(1, -3).also(2, -3)`. A positive shift moves towards the end. Each axis may be named once.
template <class D = Dim>
struct Roll : detail::NoArithmetic {
  using Forwards = Roll;
  static constexpr const char* name = "Roll";

  Axes axes{};
  std::array<D, max_rank> shifts{};  ///< One for each of `axes`.

  constexpr Roll() = default;
  constexpr Roll(int axis, const Size<D>& shift) { *this = also(axis, shift); }

  /// This roll, along one more axis.
  [[nodiscard]] constexpr Roll also(int axis, const Size<D>& shift) const {
    Roll roll = *this;
    if (axes.size() < max_rank) roll.shifts[static_cast<std::size_t>(axes.size())] = shift;
    roll.axes.push_back(axis);
    return roll;
  }

  template <class E>
  constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    axes.distinct(check, in[0].rank());
    return in[0];
  }
};

template <class T>
Roll(int, T) -> Roll<DimOf<T>>;

/// How the elements of a block of an image lie among the channels that they are packed into.
enum class BlockOrder : std::uint8_t {
  block_first,    ///< Row in the block, column, channel: TensorFlow's order, and ONNX's "DCR".
  channel_first,  ///< Channel, row in the block, column: PyTorch's order, and ONNX's "CRD".
};

/// Options of `SpaceToDepth` and `DepthToSpace`. The order changes values only, never counts.
struct BlockShuffleOptions {
  BlockOrder order = BlockOrder::block_first;
  Layout layout = Layout::channels_first;
};

/// Moves each square block of an image into its channels, or out of them, as a copy. The image is the last three axes.
/// Write `SpaceToDepth`, `DepthToSpace`, `PixelUnshuffle` or `PixelShuffle`. With r for the side of a block, the shapes
/// are [..., C, H * r, W * r] and [..., C * r * r, H, W].
///
/// Reports name the op by its order, so `DepthToSpace(2, {.order =
/// BlockOrder::channel_first})` appears as `PixelShuffle`.
struct BlockShuffle {
  using Forwards = BlockShuffle;

  Dim side = 1;
  bool to_space = false;
  BlockShuffleOptions options{};

  [[nodiscard]] constexpr const char* name() const {
    if (options.order == BlockOrder::channel_first) return to_space ? "PixelShuffle" : "PixelUnshuffle";
    return to_space ? "DepthToSpace" : "SpaceToDepth";
  }

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.that(side > 0, "the side of a block is {0}, but must be positive", side) ||
        !check.rank_at_least(in[0], 3))
      return {};
    const Shape<D>& x = in[0].shape;
    const D area = check.product(D(side), D(side));
    const int channels = x.rank() - (options.layout == Layout::channels_first ? 3 : 1);
    return in[0].with(Shape<D>::generate(x.rank(), [&](int axis) {
      if (axis < x.rank() - 3) return x[axis];
      const D factor = axis == channels ? area : D(side);
      if (to_space != (axis == channels)) return check.product(x[axis], factor);
      check.divisible(x[axis], factor,
                      to_space ? "{0} channels are not divisible by the {1} elements of a block"
                               : "an image side of {0} is not divisible into blocks of {1}");
      return D(floor_div(x[axis], factor));
    }));
  }

  template <class N, class D>
  constexpr void cost(Work<N>& /*work*/, Specs<D> /*in*/, Specs<D> /*out*/) const {}
};

/// Packs each block of `block` x `block` pixels into the channels: `SpaceToDepth(2)`.
struct SpaceToDepth : BlockShuffle {
  constexpr explicit SpaceToDepth(Size<Dim> block, BlockShuffleOptions chosen = {})
      : BlockShuffle{block, false, chosen} {}
};

/// Undoes `SpaceToDepth`.
struct DepthToSpace : BlockShuffle {
  constexpr explicit DepthToSpace(Size<Dim> block, BlockShuffleOptions chosen = {})
      : BlockShuffle{block, true, chosen} {}
};

/// `SpaceToDepth` in PyTorch's order: `PixelUnshuffle(2)`.
struct PixelUnshuffle : BlockShuffle {
  constexpr explicit PixelUnshuffle(Size<Dim> factor, Layout layout = Layout::channels_first)
      : BlockShuffle{factor, false, {BlockOrder::channel_first, layout}} {}
};

/// `DepthToSpace` in PyTorch's order: `PixelShuffle(2)`.
struct PixelShuffle : BlockShuffle {
  constexpr explicit PixelShuffle(Size<Dim> factor, Layout layout = Layout::channels_first)
      : BlockShuffle{factor, true, {BlockOrder::channel_first, layout}} {}
};

}  // namespace flopwise
