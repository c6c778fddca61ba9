#pragma once

#include <array>

#include "flopwise/zoo/inverted_residual.hpp"

namespace flopwise::zoo {

/// The sizes of `efficientnet_b0`. The larger EfficientNets only scale it: B3 has 140% depth and 120% width.
template <class D = Dim>
struct EfficientNetOptions {
  int depth_percent = 100;      ///< Scales the blocks in each stage, rounding up.
  Size<D> width_percent = 100;  ///< Widths round to a multiple of 8.
  Size<D> classes = 1000;
};

namespace detail {

inline constexpr std::array<InvertedStage, 7> efficientnet_stages{{
    {.expansion = 1, .window = 3, .stride = 1, .width = 16, .depth = 1},
    {.expansion = 6, .window = 3, .stride = 2, .width = 24, .depth = 2},
    {.expansion = 6, .window = 5, .stride = 2, .width = 40, .depth = 2},
    {.expansion = 6, .window = 3, .stride = 2, .width = 80, .depth = 3},
    {.expansion = 6, .window = 5, .stride = 1, .width = 112, .depth = 3},
    {.expansion = 6, .window = 5, .stride = 2, .width = 192, .depth = 4},
    {.expansion = 6, .window = 3, .stride = 1, .width = 320, .depth = 1},
}};

// Squeeze and excitation: scales each channel by a gate computed from the means of all of them.
template <class Width>
constexpr auto squeeze_excite(const Width& squeezed) {
  return scope("se", [=](auto x) {
    return x * (x | GlobalAvgPool{} | Conv2D(squeezed, 1) | SiLU{} | Conv2D(x.shape()[1], 1) | Sigmoid{});
  });
}

}  // namespace detail

/// EfficientNet-B0 in torchvision's form. As in `mobilenet_v2`, the first block of a stage never adds its input back.
template <class D = Dim>
constexpr auto efficientnet_b0(const EfficientNetOptions<D>& options = {}) {
  return [options](auto x) {
    if (!detail::in_range(x, options.depth_percent) || !detail::in_range(x, options.width_percent)) return x;
    const auto gate = [](const auto& width) { return detail::squeeze_excite(floor_div(width, 4)); };
    x = x | detail::inverted_residuals(detail::efficientnet_stages, options, SiLU{}, gate);
    return x | scope("head", Sequential{detail::conv_norm(x.shape()[1] * 4, 1), SiLU{}, GlobalAvgPool{}, Flatten{},
                                        Dropout{}, Linear(options.classes)});
  };
}

}  // namespace flopwise::zoo
