// Padding, and the geometry of a sliding window along one axis, which convolution and pooling share.
#pragma once

#include <cstdint>

#include "flopwise/ops/layout.hpp"

namespace flopwise {

/// How padding is chosen.
enum class PaddingRule : std::uint8_t { given, same, same_lower, causal };

/// Pads so that the output has `ceil(input / stride)` positions; an odd element goes at the end.
inline constexpr PaddingRule same = PaddingRule::same;
/// As `same`, but an odd element goes at the start.
inline constexpr PaddingRule same_lower = PaddingRule::same_lower;
/// Pads the start only, so that no output sees a later input.
inline constexpr PaddingRule causal = PaddingRule::causal;
/// No padding.
inline constexpr PaddingRule valid = PaddingRule::given;

/// The padding of a convolution or pool.
///
/// - `1` or `{1, 0}` puts so many elements at both ends of each axis.
/// - `asymmetric({0, 0}, {1, 1})` gives the start of each axis, and then the end.
/// - `same`, `same_lower`, `causal` and `valid` are rules.
template <int Rank>
struct Padding {
  PaddingRule rule = PaddingRule::given;
  PerAxis<Rank> before{};
  PerAxis<Rank> after{};

  constexpr Padding() = default;
  FLOPWISE_INLINE constexpr Padding(PaddingRule chosen) : rule(chosen) {}
  template <detail::Integer... Ts>
  requires(sizeof...(Ts) == 1 || sizeof...(Ts) == Rank) FLOPWISE_INLINE constexpr Padding(Ts... sizes)
      : before(sizes...), after(sizes...) {}
  FLOPWISE_INLINE constexpr Padding(const PerAxis<Rank>& sizes) : before(sizes), after(sizes) {}
};

/// Padding that differs between the start and the end of each axis.
template <std::size_t Rank>
constexpr auto asymmetric(const Dim (&before)[Rank], const Dim (&after)[Rank]) {  // NOLINT(*-avoid-c-arrays)
  Padding<static_cast<int>(Rank)> padding;
  for (std::size_t axis = 0; axis < Rank; ++axis) {
    padding.before.values[axis] = before[axis];
    padding.after.values[axis] = after[axis];
  }
  return padding;
}

/// A window along one axis, with its padding worked out. Position `i` of the windowed side has its tap `t` at
/// `i * stride + t * dilation - before` on the other side. The windowed side is the output, except in a transposed
/// convolution.
template <class D>
struct WindowAxis {
  D input{};
  D output{};
  Dim kernel = 1;
  Dim stride = 1;
  Dim dilation = 1;
  D before{};
  D after{};
};

namespace detail {

// The options of a window along one axis.
struct Window {
  Dim kernel;
  Dim stride;
  Dim dilation;
  PaddingRule rule;
  Dim before;
  Dim after;

  // The distance from the first tap to the last, inclusive.
  template <class D>
  FLOPWISE_INLINE constexpr Dim span(Checker<D>& check) const {
    check.that(kernel > 0, "the window size is {0}, but must be positive", kernel);
    check.that(stride > 0, "the stride is {0}, but must be positive", stride);
    check.that(dilation > 0, "the dilation is {0}, but must be positive", dilation);
    check.that(before >= 0 && after >= 0, "the padding is {0} and {1}, but must not be negative", before, after);
    Dim reach = 0;
    if (!check.ok() || !check.that(!product_overflows(kernel - 1, dilation, reach) && reach < largest_dim,
                                   "a window of {0} dilated by {1} is past 2^63", kernel, dilation))
      return 1;
    return reach + 1;
  }

  // Shares out padding that the rule worked out.
  template <class D>
  FLOPWISE_INLINE constexpr void spread(const D& total, WindowAxis<D>& axis) const {
    axis.before = rule == PaddingRule::same ? floor_div(total, 2) : ceil_div(total, 2);
    axis.after = total - axis.before;
  }
};

// `check.sum` for terms that are not negative, whose overflow shows in the sign alone.
template <class D>
FLOPWISE_INLINE constexpr D sum_of_sizes(Checker<D>& check, const D& a, const D& b) {
  if constexpr (std::is_same_v<D, Dim>) {
    const auto sum = static_cast<Dim>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
    if (sum >= 0) [[likely]]
      return sum;
    check.that(false, "the size {0} + {1} is past 2^63", a, b);
    return 1;
  } else {
    return check.sum(a, b);
  }
}

// In ceil mode a last, partial window counts if it starts inside the input or the padding before it.
template <class D>
FLOPWISE_INLINE constexpr WindowAxis<D> slide(Checker<D>& check, const D& input, Window window, bool ceil_mode) {
  const Dim span = window.span(check);
  const Dim stride = window.stride;
  WindowAxis<D> axis{input, D(1), window.kernel, stride, window.dilation, D(window.before), D(window.after)};
  if (!check.ok()) return axis;
  if (window.rule == PaddingRule::same || window.rule == PaddingRule::same_lower) {
    axis.output = ceil_div(input, stride);
    const D covered = check.sum((axis.output - 1) * stride, D(span));
    window.spread(maximum(covered - input, D(0)), axis);
    return axis;
  }
  if (window.rule == PaddingRule::causal) axis.before = D(span - 1);
  const D padded = sum_of_sizes(check, input, sum_of_sizes(check, axis.before, axis.after));
  if (!check.ok()) return axis;
  if (ceil_mode) {
    check.at_least(padded, D(span < stride ? 1 : span - stride + 1),
                   "a window of {1} is larger than the padded input of {0}");
    axis.output = ceil_div(padded - span, stride) + 1;
    // The last window can only start too late if the stride reaches past what is left of the window.
    if (check.ok() && stride > span - window.after)
      axis.output = minimum(axis.output, maximum(ceil_div(input + axis.before, stride), axis.output - 1));
  } else {
    if (!check.at_least(padded, D(span), "a window of {1} is larger than the padded input of {0}")) return axis;
    axis.output = floor_div(padded - span, stride) + 1;
  }
  return axis;
}

// The reverse of `slide`: each input position spreads a window over the output, and padding crops it.
template <class D>
FLOPWISE_INLINE constexpr WindowAxis<D> spread_out(Checker<D>& check, const D& input, Window window, Dim extra) {
  const Dim span = window.span(check);
  WindowAxis<D> axis{input, D(1), window.kernel, window.stride, window.dilation, D(window.before), D(window.after)};
  check.that(extra >= 0 && extra < maximum(window.stride, window.dilation),
             "the output padding of {0} must be below the stride of {1} or the dilation of {2}, and not negative",
             extra, window.stride, window.dilation);
  if (!check.ok()) return axis;
  if (window.rule == PaddingRule::given) {
    const D full = check.sum(check.product(input - 1, D(window.stride)), check.sum(D(span), D(extra)));
    axis.output = check.sum(full, D(0) - check.sum(axis.before, axis.after));
    check.positive(axis.output, "the padding leaves an output of size {0}");
    return axis;
  }
  axis.output = check.sum(check.product(input, D(window.stride)), D(extra));
  const D cropped(maximum(span - window.stride, 0));
  if (window.rule == PaddingRule::causal)
    axis.after = cropped;
  else
    window.spread(cropped, axis);
  return axis;
}

template <class D, class T, std::size_t... Axis>
FLOPWISE_INLINE constexpr std::array<D, sizeof...(Axis)> window_outputs(const T& op, Checker<D>& check,
                                                                        const TensorSpec<D>& x,
                                                                        std::index_sequence<Axis...> /*axes*/) {
  return {op.window(check, x, static_cast<int>(Axis)).output...};
}

// The output sides of an op that has `window(check, x, axis)`.
template <int Rank, class D, class T>
FLOPWISE_INLINE constexpr auto window_outputs(const T& op, Checker<D>& check, const TensorSpec<D>& x) {
  return window_outputs(op, check, x, std::make_index_sequence<static_cast<std::size_t>(Rank)>{});
}

}  // namespace detail

/// The window of a convolution or pool along its spatial axis `axis`, for an input that the op accepts.
template <class T>
constexpr WindowAxis<Dim> window_of(const T& op, const TensorSpec<>& x, int axis) {
  Checker<Dim> check;
  return op.window(check, x, axis);
}

}  // namespace flopwise
