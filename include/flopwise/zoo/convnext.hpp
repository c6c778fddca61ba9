#pragma once

#include <array>
#include <cstddef>

#include "flopwise/zoo/blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `convnext_tiny`.
template <class D = Dim>
struct ConvNeXtOptions {
  std::array<int, 4> depths{3, 3, 9, 3};  ///< Blocks in each stage. The larger ConvNeXts have 3, 3, 27, 3.
  std::array<Size<D>, 4> widths{96, 192, 384, 768};
  Size<D> classes = 1000;
};

namespace detail {

// Applies a layer along the channels, by moving them last and back.
template <class Layer>
constexpr auto on_channels(Layer layer) {
  return Sequential{Permute{0, 2, 3, 1}, layer, Permute{0, 3, 1, 2}};
}

}  // namespace detail

/// ConvNeXt-Tiny, with a learned scale for each channel of a block's output.
template <class D = Dim>
constexpr auto convnext_tiny(const ConvNeXtOptions<D>& options = {}) {
  return [options](auto x) {
    if (!detail::in_range(x, options.depths) || !detail::in_range(x, options.widths)) return x;
    const auto norm = detail::on_channels(LayerNorm{});
    x = x | scope("stem", Sequential{Conv2D(options.widths[0], 4, {.stride = 4}), norm});
    for (std::size_t stage = 0; stage < options.depths.size(); ++stage) {
      const D width = options.widths[stage];
      const auto block = [&](auto input, bool /*first*/) {
        const auto y = input | Conv2D(width, 7, {.padding = 3, .groups = width}) |
                       detail::on_channels(Sequential{LayerNorm{}, Linear(width * 4), GELU{}, Linear(width)});
        return input + y * parameter(y, Shape{width, 1, 1});
      };
      x = x | scope("stage", stage + 1, [&](auto y) {
            if (stage > 0) y = y | scope("downsample", Sequential{norm, Conv2D(width, 2, {.stride = 2})});
            return y | detail::blocks(options.depths[stage], block);
          });
    }
    return x | scope("head", Sequential{GlobalAvgPool{}, Flatten{}, LayerNorm{}, Linear(options.classes)});
  };
}

}  // namespace flopwise::zoo
