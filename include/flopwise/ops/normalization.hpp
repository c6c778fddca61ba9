// Normalization layers.
//
// Standardising a set of n elements takes its mean (n adds, 1 divide), centres it (n adds), takes the variance
// (n multiplies, n adds, 1 divide), forms 1 / sqrt(variance + epsilon) (1 add, 1 root, 1 divide) and scales by that
// (n multiplies). A learned scale and shift are then one multiply and one add for each element.
#pragma once

#include "flopwise/ops/input_sizes.hpp"
#include "flopwise/ops/layout.hpp"

namespace flopwise {
namespace detail {

template <class N>
FLOPWISE_INLINE constexpr void standardise(Work<N>& work, const N& elements, const N& sets, bool scale, bool shift) {
  work.adds = elements * N(shift ? 4 : 3) + sets;
  work.multiplies = elements * N(scale ? 3 : 2);
  work.divides = sets * N(3);
  work.transcendentals = sets;
}

// With stored statistics a layer is x * s + t. The factors s and t depend on the weights alone, so they are worked
// out once, when the weights are loaded, and are no part of a call.
template <class N>
FLOPWISE_INLINE constexpr void scale_and_shift(Work<N>& work, const N& elements) {
  work.multiplies = work.adds = elements;
}

template <class D>
FLOPWISE_INLINE constexpr void norm_weights(auto& own, const Shape<D>& shape, bool scale, bool shift, bool running) {
  if (scale) own.param("weight", shape);
  if (shift) own.bias("bias", shape);
  if (running) {
    own.buffer("running_mean", shape);
    own.buffer("running_var", shape);
  }
}

template <class D>
FLOPWISE_INLINE constexpr Shape<D> last_axes(const Shape<D>& shape, int count) {
  return Shape<D>::generate(count, [&](int axis) FLOPWISE_INLINE_LAMBDA { return shape[axis - count]; });
}

template <class D>
FLOPWISE_INLINE constexpr TensorSpec<D> over_last_axes(Checker<D>& check, const TensorSpec<D>& x, int axes) {
  check.that(axes > 0, "it normalizes {0} axes, but needs at least one", axes);
  check.that(axes <= max_rank, "{0} is read as a number of axes: give no size, as it comes from the input", axes);
  check.rank_at_least(x, axes);
  return x;
}

}  // namespace detail

/// Batch normalization over every axis but the channels. By default it is at inference, with stored statistics. The
/// scale and the shift are parameters, with one element for each channel. The stored mean and variance are buffers.
struct BatchNorm {
  static constexpr const char* name = "BatchNorm";
  static constexpr bool in_place = true;
  static constexpr bool pure = true;

  detail::Flag training = false;  ///< Uses the batch's statistics, and updates the stored ones.
  bool scale = true;              ///< Has a learned scale.
  bool shift = true;              ///< Has a learned shift.
  bool running_stats = true;      ///< Has stored statistics. Without, it always uses the batch's.
  Layout layout = Layout::channels_first;
  double epsilon = 1e-5;
  double momentum = 0.1;

  [[nodiscard]] FLOPWISE_INLINE constexpr bool uses_batch_statistics() const { return training || !running_stats; }

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.rank_at_least(in[0], 2);
    return in[0];
  }

  template <class D>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<D> in) const {
    detail::norm_weights(own, Shape<D>(detail::channels_of(in[0], layout)), scale, shift, running_stats);
  }

  // Updating a stored mean or variance is r + momentum * (s - r): two adds and a multiply.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    if (!uses_batch_statistics()) return detail::scale_and_shift(work, N(in[0].elements()));
    N channels(detail::channels_of(in[0], layout));
    detail::standardise(work, N(in[0].elements()), channels, scale, shift);
    if (!running_stats) return;
    work.adds += channels * N(4);
    work.multiplies += channels * N(2);
  }
};

/// Layer normalization over the last `axes` axes. The scale and the shift have the shape of those axes.
struct LayerNorm {
  static constexpr const char* name = "LayerNorm";
  static constexpr bool in_place = true;
  static constexpr bool pure = true;

  int axes = 1;  ///< How many axes are normalized, not their size.
  bool scale = true;
  bool shift = true;
  double epsilon = 1e-5;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    return detail::over_last_axes(check, in[0], axes);
  }

  template <class D>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<D> in) const {
    detail::norm_weights(own, detail::last_axes(in[0].shape, axes), scale, shift, false);
  }

  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    detail::standardise(work, N(in[0].elements()), N(in[0].shape.elements(0, in[0].rank() - axes)), scale, shift);
  }
};

/// Divides by the root mean square of the last `axes` axes. The scale has the shape of those axes.
struct RMSNorm {
  static constexpr const char* name = "RMSNorm";
  static constexpr bool in_place = true;
  static constexpr bool pure = true;

  int axes = 1;
  bool scale = true;
  double epsilon = 1e-6;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    return detail::over_last_axes(check, in[0], axes);
  }

  template <class D>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<D> in) const {
    detail::norm_weights(own, detail::last_axes(in[0].shape, axes), scale, false, false);
  }

  // Standardising without the mean and the centring.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    N elements(in[0].elements());
    N sets(in[0].shape.elements(0, in[0].rank() - axes));
    work.adds = elements + sets;
    work.multiplies = elements * N(scale ? 3 : 2);
    work.divides = sets * N(2);
    work.transcendentals = sets;
  }
};

/// Options of `GroupNorm`.
struct GroupNormOptions {
  bool scale = true;
  bool shift = true;
  Layout layout = Layout::channels_first;
  double epsilon = 1e-5;
};

/// Standardises each group of channels of each sample: `GroupNorm(32)`. The groups must divide the channels. The scale
/// and the shift have one element for each channel.
template <class D = Dim>
struct GroupNorm {
  using Forwards = GroupNorm;
  static constexpr const char* name = "GroupNorm";
  static constexpr bool in_place = true;
  static constexpr bool pure = true;

  Size<D> groups;
  GroupNormOptions options;

  FLOPWISE_INLINE constexpr explicit GroupNorm(const Size<D>& count, const GroupNormOptions& chosen = {})
      : groups(count), options(chosen) {}

  // PyTorch's arguments, refused with the cure.
  template <class Channels, class... Rest>
  requires(!std::is_convertible_v<Channels, GroupNormOptions>) constexpr GroupNorm(const Size<D>& count, Channels,
                                                                                   Rest...)
      : GroupNorm(count) {
    static_assert(detail::never<Channels>, "layers take no input size: write GroupNorm(groups, {options})");
  }

  template <class E>
  FLOPWISE_INLINE constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    if (!check.rank_at_least(in[0], 2)) return {};
    check.positive(E(groups), "the number of groups is {0}, but must be positive");
    check.divisible(detail::channels_of(in[0], options.layout), E(groups),
                    "{0} channels are not divisible by {1} groups");
    return in[0];
  }

  template <class E>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<E> in) const {
    detail::norm_weights(own, Shape<E>(detail::channels_of(in[0], options.layout)), options.scale, options.shift,
                         false);
  }

  template <class N, class E>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<E> in, Specs<E> /*out*/) const {
    detail::standardise(work, N(in[0].elements()), N(in[0].shape[0]) * N(E(groups)), options.scale, options.shift);
  }
};

template <class T>
GroupNorm(T, GroupNormOptions = {}) -> GroupNorm<DimOf<T>>;

/// Standardises each channel of each sample. As in PyTorch, it has no weights unless asked.
struct InstanceNorm {
  static constexpr const char* name = "InstanceNorm";
  static constexpr bool in_place = true;
  static constexpr bool pure = true;

  detail::Flag scale = false;
  bool shift = false;
  bool running_stats = false;  ///< Uses stored statistics, like `BatchNorm` at inference.
  Layout layout = Layout::channels_first;
  double epsilon = 1e-5;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.rank_at_least(in[0], 3);
    return in[0];
  }

  template <class D>
  FLOPWISE_INLINE constexpr void weights(auto& own, Specs<D> in) const {
    detail::norm_weights(own, Shape<D>(detail::channels_of(in[0], layout)), scale, shift, running_stats);
  }

  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    if (running_stats) return detail::scale_and_shift(work, N(in[0].elements()));
    detail::standardise(work, N(in[0].elements()), N(in[0].shape[0]) * N(detail::channels_of(in[0], layout)), scale,
                        shift);
  }
};

/// Computes `x / (k + alpha / size * s) ^ beta`, where s is the sum of squares over `size` neighbouring channels. The
/// window of channel c starts at c - (size - 1) / 2, rounded down.
struct LocalResponseNorm {
  static constexpr const char* name = "LocalResponseNorm";

  Size<Dim> size = 5;
  double alpha = 1e-4;
  double beta = 0.75;
  double k = 1;
  Layout layout = Layout::channels_first;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.that(size > 0, "the window size is {0}, but must be positive", size);
    check.rank_at_least(in[0], 3);
    return in[0];
  }

  // For each element: its square, `size` adds (channels past the edge included), a multiply, an add, a power and
  // a divide.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    N elements(in[0].elements());
    work.adds = elements * (N(size) + N(1));
    work.multiplies = elements * N(2);
    work.divides = work.transcendentals = elements;
  }
};

}  // namespace flopwise
