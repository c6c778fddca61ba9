// Ops that rearrange a tensor. A view moves no bytes; the others read their input and write their output.
#pragma once

#include "flopwise/ops/axes.hpp"
#include "flopwise/ops/elementwise.hpp"

namespace flopwise {

/// Passes its input on, as a view.
struct Identity : detail::NoArithmetic {
  static constexpr const char* name = "Identity";
  static constexpr bool aliases = true;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& /*check*/, Specs<D> in) const {
    return in[0];
  }
};

/// A view that merges the axes from `first` to `last`, both included, by default all but the batch.
struct Flatten {
  static constexpr const char* name = "Flatten";
  static constexpr bool pure = true;

  static constexpr bool aliases = true;

  int first = 1;
  int last = -1;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const Shape<D>& x = in[0].shape;
    if (!check.axis(first, x.rank()) || !check.axis(last, x.rank())) return {};
    const int from = axis_index(first, x.rank());
    const int to = axis_index(last, x.rank());
    if (!check.that(from <= to, "the first axis {0} comes after the last, {1}", from, to)) return {};
    const D merged = x.elements(from, to + 1);
    return in[0].with(Shape<D>::generate(x.rank() - (to - from), [&](int axis) FLOPWISE_INLINE_LAMBDA {
      return axis < from ? x[axis] : axis == from ? merged : x[axis + to - from];
    }));
  }

  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& /*work*/, Specs<D> /*in*/, Specs<D> /*out*/) const {}
};

/// A view in another shape: `Reshape(batch, -1, 64)` or `Reshape(shape)`. One size may be -1, for what is left.
template <class D = Dim>
struct Reshape : detail::NoArithmetic {
  using Forwards = Reshape;
  static constexpr const char* name = "Reshape";
  static constexpr bool aliases = true;

  Shape<D> target;    ///< With 1 at the inferred axis.
  int inferred = -1;  ///< The axis that was given as -1, if any.

  FLOPWISE_INLINE constexpr explicit Reshape(const Shape<D>& sizes) : target(sizes) {
    if constexpr (std::is_same_v<D, Dim>)
      for (int axis = 0; !target.possible() && axis < target.rank(); ++axis) note(axis, target[axis]);
  }
  template <class... Ts>
  requires(sizeof...(Ts) > 0 && (std::is_convertible_v<const Ts&, Size<D>> && ...))
      FLOPWISE_INLINE constexpr explicit Reshape(const Ts&... sizes)
      : target(sizes...) {
    int axis = 0;
    (note(axis++, sizes), ...);
  }
  // Without this one, `{2, -1}` could be a shape or a Reshape to copy.
  template <std::size_t Rank>
  constexpr explicit Reshape(const Dim (&sizes)[Rank])  // NOLINT(*-avoid-c-arrays)
      : target(Shape<D>::generate(static_cast<int>(Rank), [&](int axis) { return D(sizes[axis]); })) {
    for (int axis = 0; axis < target.rank(); ++axis) note(axis, sizes[axis]);
  }

  template <class E>
  FLOPWISE_INLINE constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    Shape<E> sizes = detail::converted<E>(target);
    if (!check.possible(sizes)) return {};
    if (inferred < 0) {
      check.equal(in[0].elements(), sizes.elements(), "{0} elements cannot be reshaped to {1}");
      return in[0].with(sizes);
    }
    check.divisible(in[0].elements(), sizes.elements(),
                    "{0} elements are not divisible by {1}, the product of the given sizes");
    return in[0].with(sizes.with(inferred, floor_div(in[0].elements(), sizes.elements())));
  }

 private:
  // A second -1 stays, and is refused as a negative size.
  template <class T>
  FLOPWISE_INLINE constexpr void note(int axis, const T& size) {
    if constexpr (detail::Integer<T>) {
      if (static_cast<Dim>(size) != -1 || inferred >= 0) return;
      inferred = axis;
      target = target.with(axis, D(1));
    }
  }
};

template <class D>
Reshape(Shape<D>) -> Reshape<D>;
template <class... Ts>
Reshape(Ts...) -> Reshape<DimOf<Ts...>>;

/// Reorders the axes, as a copy: output axis `i` is input axis `order[i]`. Write `Permute(0, 2, 1)` or
/// `Permute({0, 2, 1})`.
struct Permute : detail::NoArithmetic {
  static constexpr const char* name = "Permute";

  Axes order;

  FLOPWISE_INLINE constexpr explicit Permute(const Axes& axes) : order(axes) {}
  template <detail::Integer... Ts>
  FLOPWISE_INLINE constexpr explicit Permute(Ts... axes) : order(axes...) {}
  // Without this one, `{0, 2, 1}` could be the axes or a Permute to copy.
  template <std::size_t Rank>
  FLOPWISE_INLINE constexpr explicit Permute(const Dim (&axes)[Rank]) {  // NOLINT(*-avoid-c-arrays)
    detail::unrolled<Rank>([&](std::size_t i) FLOPWISE_INLINE_LAMBDA { order.push_back(axes[i]); });
  }

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.rank(in[0], order.size()) || !order.distinct(check, order.size())) return {};
    return in[0].with(
        Shape<D>::generate(order.size(), [&](int axis) FLOPWISE_INLINE_LAMBDA { return in[0].shape[order[axis]]; }));
  }
};

/// Broadcasts its input with a shape, as a copy.
template <class D = Dim>
struct Expand : detail::NoArithmetic {
  static constexpr const char* name = "Expand";

  Shape<D> target;

  constexpr explicit Expand(const Shape<D>& sizes) : target(sizes) {}

  template <class E>
  constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    Shape<E> sizes = detail::converted<E>(target);
    if (!check.possible(sizes)) return {};
    return in[0].with(detail::broadcast_shapes(check, in[0].shape, sizes));
  }
};

/// Repeats its whole input `times[i]` times along each axis `i`, as a copy.
struct Tile : detail::NoArithmetic {
  static constexpr const char* name = "Tile";

  Shape<> times;

  constexpr explicit Tile(const Shape<>& repeats) : times(repeats) {}

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.that(times.possible(), "the repeats are negative or too many") || !check.rank(in[0], times.rank()))
      return {};
    return in[0].with(Shape<D>::generate(times.rank(), [&](int axis) FLOPWISE_INLINE_LAMBDA {
      return check.product(in[0].shape[axis], D(times[axis]));
    }));
  }
};

}  // namespace flopwise
