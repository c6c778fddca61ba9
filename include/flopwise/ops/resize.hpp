// Resizing the spatial axes of a batch, however many there are.
#pragma once

#include <cstdint>

#include "flopwise/ops/layout.hpp"

namespace flopwise {

/// How a resize finds values between input positions.
enum class Interpolation : std::uint8_t { nearest, linear, cubic };

/// Where output position `i` of `m` lies among `n` inputs. These change values only, never counts.
enum class Alignment : std::uint8_t {
  half_pixel,     ///< (i + 0.5) n / m - 0.5
  align_corners,  ///< i (n - 1) / (m - 1)
  asymmetric,     ///< i n / m
};

/// How nearest-neighbour resizing rounds that position.
enum class NearestRounding : std::uint8_t { half_up, half_down, down, up };

/// Options of `Resize` and `Upsample`.
struct ResizeOptions {
  Interpolation mode = Interpolation::nearest;
  Alignment alignment = Alignment::half_pixel;
  NearestRounding rounding = NearestRounding::half_up;
  Layout layout = Layout::channels_first;
};

namespace detail {

template <class D, class SideOf>
constexpr TensorSpec<D> resized(Checker<D>& check, const TensorSpec<D>& x, Layout layout, SideOf&& side_of) {
  Shape<D> sizes = x.shape;
  for (int index = 0; index < x.rank() - 2; ++index) {
    const int axis = spatial_axis(layout, index);
    const D side = side_of(index, x.shape[axis]);
    check.positive(x.shape[axis], "an axis of size {0} cannot be resized");
    check.positive(side, "the output size is {0}, but must be positive");
    sizes = sizes.with(axis, side);
  }
  return x.with(sizes);
}

// Each output is a weighted sum of 2 (linear) or 4 (cubic) neighbours along each spatial axis: a multiply and an add
// for each neighbour. Positions and weights depend on the sizes alone, and are not arithmetic on the data.
template <class N, class D>
constexpr void interpolate(Work<N>& work, Interpolation mode, const TensorSpec<D>& out) {
  if (mode == Interpolation::nearest) return;
  const int bits = (mode == Interpolation::linear ? 1 : 2) * (out.rank() - 2);
  work.multiplies = work.adds = N(out.elements()) * N(Dim{1} << bits);
}

}  // namespace detail

/// Resizes to the given spatial sizes: `Resize({64, 64}, {.mode = Interpolation::linear})`.
template <class D = Dim>
struct Resize {
  using Forwards = Resize;
  static constexpr const char* name = "Resize";

  Shape<D> sides;
  ResizeOptions options;

  constexpr explicit Resize(const Shape<D>& sizes, const ResizeOptions& chosen = {}) : sides(sizes), options(chosen) {}

  template <class E>
  constexpr TensorSpec<E> shape(Checker<E>& check, Specs<E> in) const {
    if (!check.rank(in[0], sides.rank() + 2)) return {};
    return detail::resized(check, in[0], options.layout, [&](int index, const E&) { return E(sides[index]); });
  }

  template <class N, class E>
  constexpr void cost(Work<N>& work, Specs<E> /*in*/, Specs<E> out) const {
    detail::interpolate(work, options.mode, out[0]);
  }
};

/// An exact scale factor: `2`, `2.5` or `Factor(1, 3)`. A floating-point one is read as the simplest fraction that
/// rounds to it, so that `1.0 / 3` is a third.
struct Factor {
  Dim numerator = 1;
  Dim denominator = 1;

  constexpr Factor() = default;
  constexpr Factor(Size<Dim> top, Size<Dim> bottom) : numerator(top), denominator(bottom) {}
  template <detail::Integer T>
  constexpr Factor(T whole) : numerator(static_cast<Dim>(whole)) {}

  // By continued fractions. A value that is not positive, or absurd, becomes 0, which every rule refuses.
  template <class T>
  requires std::is_floating_point_v<T>
  constexpr Factor(T value) : numerator(1), denominator(0) {
    constexpr double limit = 1 << 30;
    Dim earlier_top = 0;
    Dim earlier_bottom = 1;
    for (auto rest = static_cast<double>(value); rest > 1 / limit && rest < limit;) {
      const auto whole = static_cast<Dim>(rest);
      earlier_top = std::exchange(numerator, whole * numerator + earlier_top);
      earlier_bottom = std::exchange(denominator, whole * denominator + earlier_bottom);
      const double fraction = rest - static_cast<double>(whole);
      const auto top = static_cast<double>(numerator);
      const auto bottom = static_cast<double>(denominator);
      if (fraction == 0 || static_cast<T>(top / bottom) == value || top > limit || bottom > limit) break;
      rest = 1 / fraction;
    }
    if (denominator == 0) *this = Factor(0, 1);
  }
};

/// One `Factor` for all spatial axes, or one for each: `2` or `{2, 0.5}`.
struct Factors {
  std::array<Factor, 3> each;
  int count;

  template <class... Ts>
  requires(sizeof...(Ts) >= 1 && sizeof...(Ts) <= 3 &&
           (std::is_convertible_v<Ts, Factor> && ...)) constexpr Factors(Ts... factors)
      : each{Factor(factors)...}, count(sizeof...(Ts)) {}

  constexpr const Factor& operator[](int axis) const { return each[static_cast<std::size_t>(count == 1 ? 0 : axis)]; }
};

/// Resizes by a factor, rounding each size down: `Upsample(2)`.
struct Upsample {
  static constexpr const char* name = "Upsample";

  Factors factors;
  ResizeOptions options;

  constexpr explicit Upsample(const Factors& scale, const ResizeOptions& chosen = {})
      : factors(scale), options(chosen) {}

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!(factors.count == 1 ? check.rank_at_least(in[0], 3) : check.rank(in[0], factors.count + 2))) return {};
    return detail::resized(check, in[0], options.layout, [&](int index, const D& side) {
      const auto& [top, bottom] = factors[index];
      check.that(top > 0 && bottom > 0, "the scale factor is {0}/{1}, but must be positive", top, bottom);
      return floor_div(check.product(side, D(top)), bottom);
    });
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> /*in*/, Specs<D> out) const {
    detail::interpolate(work, options.mode, out[0]);
  }
};

}  // namespace flopwise
