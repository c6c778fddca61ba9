// Where batch, channels and spatial axes lie in a tensor.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "flopwise/core/op.hpp"

namespace flopwise {

/// The order of a tensor's axes. The batch is first in both.
enum class Layout : std::uint8_t {
  channels_first,  ///< [batch, channels, sides...], or NCHW.
  channels_last,   ///< [batch, sides..., channels], or NHWC.
};

/// One value for each spatial axis: `3` for all of them, or `{3, 1}`.
template <int Rank>
struct PerAxis {
  std::array<Dim, static_cast<std::size_t>(Rank)> values{};

  constexpr PerAxis() = default;
  template <detail::Integer T>
  FLOPWISE_INLINE constexpr PerAxis(T all) {
    detail::unrolled<Rank>([&](std::size_t axis) FLOPWISE_INLINE_LAMBDA { values[axis] = static_cast<Dim>(all); });
  }
  template <detail::Integer... Ts>
  requires(sizeof...(Ts) == Rank && Rank > 1) FLOPWISE_INLINE constexpr PerAxis(Ts... each)
      : values{static_cast<Dim>(each)...} {}

  FLOPWISE_INLINE constexpr Dim operator[](int axis) const { return values[static_cast<std::size_t>(axis)]; }
  constexpr Dim& operator[](int axis) { return values[static_cast<std::size_t>(axis)]; }

  /// The product of the values, in number type `N`.
  template <class N>
  [[nodiscard]] FLOPWISE_INLINE constexpr N product() const {
    N result(1);
    detail::unrolled<Rank>([&](std::size_t axis) FLOPWISE_INLINE_LAMBDA { result = result * N(values[axis]); });
    return result;
  }

  friend constexpr bool operator==(const PerAxis&, const PerAxis&) = default;
};

/// The position of the channel axis in a tensor of that rank.
FLOPWISE_INLINE constexpr int channel_axis(Layout layout, int rank) {
  return layout == Layout::channels_first ? 1 : rank - 1;
}

/// The position of the spatial axis `index`.
FLOPWISE_INLINE constexpr int spatial_axis(Layout layout, int index) {
  return index + (layout == Layout::channels_first ? 2 : 1);
}

namespace detail {

template <class D>
FLOPWISE_INLINE constexpr D channels_of(const TensorSpec<D>& x, Layout layout) {
  return layout == Layout::channels_first ? x.shape[1] : x.shape[-1];
}

template <class D, std::size_t... Axis>
FLOPWISE_INLINE constexpr Shape<D> image_shape(Layout layout, const D& batch, const D& channels,
                                               const std::array<D, sizeof...(Axis)>& sides,
                                               std::index_sequence<Axis...> /*axes*/) {
  if (layout == Layout::channels_first) return Shape<D>(batch, channels, sides[Axis]...);
  return Shape<D>(batch, sides[Axis]..., channels);
}

// A batch of images with the batch size and type of `x`.
template <class D, std::size_t Rank>
FLOPWISE_INLINE constexpr TensorSpec<D> image_like(const TensorSpec<D>& x, Layout layout, const D& channels,
                                                   const std::array<D, Rank>& sides) {
  return x.with(image_shape(layout, x.shape[0], channels, sides, std::make_index_sequence<Rank>{}));
}

template <int Rank>
constexpr const char* by_rank(const char* one, const char* two, const char* three) {
  static_assert(Rank >= 1 && Rank <= 3, "spatial ops have 1 to 3 spatial axes");
  return Rank == 1 ? one : Rank == 2 ? two : three;
}

}  // namespace detail
}  // namespace flopwise
