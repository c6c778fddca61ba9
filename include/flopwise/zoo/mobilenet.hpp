#pragma once

#include <array>

#include "flopwise/zoo/inverted_residual.hpp"

namespace flopwise::zoo {

/// The sizes of `mobilenet_v2`.
template <class D = Dim>
struct MobileNetOptions {
  int depth_percent = 100;      ///< Scales the blocks in each stage, rounding up.
  Size<D> width_percent = 100;  ///< The width multiplier. Widths round to a multiple of 8.
  Size<D> classes = 1000;
};

namespace detail {

inline constexpr std::array<InvertedStage, 7> mobilenet_stages{{
    {.expansion = 1, .window = 3, .stride = 1, .width = 16, .depth = 1},
    {.expansion = 6, .window = 3, .stride = 2, .width = 24, .depth = 2},
    {.expansion = 6, .window = 3, .stride = 2, .width = 32, .depth = 3},
    {.expansion = 6, .window = 3, .stride = 2, .width = 64, .depth = 4},
    {.expansion = 6, .window = 3, .stride = 1, .width = 96, .depth = 3},
    {.expansion = 6, .window = 3, .stride = 2, .width = 160, .depth = 3},
    {.expansion = 6, .window = 3, .stride = 1, .width = 320, .depth = 1},
}};

}  // namespace detail

/// MobileNetV2. A width multiplier below 100% leaves the last convolution at 1,280 filters. The first block of a stage
/// never adds its input back. In torchvision it does if rounding leaves its width unchanged, as at 25%. That changes a
/// few adds, and no MACs or parameters.
template <class D = Dim>
constexpr auto mobilenet_v2(const MobileNetOptions<D>& options = {}) {
  return [options](auto x) {
    if (!detail::in_range(x, options.depth_percent) || !detail::in_range(x, options.width_percent)) return x;
    const auto no_gate = [](const auto& /*width*/) { return [](auto y) { return y; }; };
    const D features = maximum(detail::scaled(1280, options.width_percent), D(1280));
    return x | detail::inverted_residuals(detail::mobilenet_stages, options, ReLU6{}, no_gate) |
           scope("head", Sequential{detail::conv_norm(features, 1), ReLU6{}, GlobalAvgPool{}, Flatten{}, Dropout{},
                                    Linear(options.classes)});
  };
}

}  // namespace flopwise::zoo
