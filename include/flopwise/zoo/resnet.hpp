#pragma once

#include <array>
#include <cstddef>

#include "flopwise/zoo/blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `resnet18`.
template <class D = Dim>
struct ResNet18Options {
  std::array<int, 4> depths{2, 2, 2, 2};             ///< Blocks in each stage. ResNet-34 has 3, 4, 6, 3.
  std::array<Size<D>, 4> widths{64, 128, 256, 512};  ///< The stem has the first.
  Size<D> classes = 1000;
};

/// The sizes of `resnet50`.
template <class D = Dim>
struct ResNet50Options {
  std::array<int, 4> depths{3, 4, 6, 3};             ///< Blocks in each stage. ResNet-101 has 3, 4, 23, 3.
  std::array<Size<D>, 4> widths{64, 128, 256, 512};  ///< Inside the blocks, which give 4 times as many channels.
  Size<D> classes = 1000;
};

namespace detail {

template <class Width>
constexpr auto resnet_stem(const Width& width) {
  return Sequential{conv_norm(width, 7, 2), ReLU{}, MaxPool2D(3, {.stride = 2, .padding = 1})};
}

// The blocks of a stage. `residual(width, stride)` is the main path of each, and gives `expansion * width` channels.
template <class Width, class Residual>
constexpr auto resnet_stage(std::size_t stage, int depth, const Width& width, int expansion, Residual residual) {
  return blocks(depth, [=](auto shortcut, bool first) {
    const int stride = first && stage > 0 ? 2 : 1;
    const auto y = shortcut | residual(width, stride);
    if (first && (stride > 1 || expansion > 1))
      shortcut = shortcut | scope("shortcut", conv_norm(width * expansion, 1, stride));
    return (y + shortcut) | ReLU{};
  });
}

// The main path of ResNet-50's blocks.
template <class D>
struct Bottleneck {
  static constexpr int expansion = 4;

  constexpr auto operator()(const D& width, int stride) const {
    return Sequential{conv_norm(width, 1), ReLU{}, conv_norm(width, 3, stride), ReLU{},
                      conv_norm(width * expansion, 1)};
  }
};

template <class Options, class Residual>
constexpr auto resnet(const Options& options, int expansion, Residual residual) {
  return [=](auto x) {
    if (!in_range(x, options.depths) || !in_range(x, options.widths)) return x;
    x = x | scope("stem", resnet_stem(options.widths[0]));
    for (std::size_t stage = 0; stage < options.depths.size(); ++stage)
      x = x | scope("stage", stage + 1,
                    resnet_stage(stage, options.depths[stage], options.widths[stage], expansion, residual));
    return x | scope("head", Sequential{GlobalAvgPool{}, Flatten{}, Linear(options.classes)});
  };
}

}  // namespace detail

/// ResNet-18: residual blocks of two 3x3 convolutions.
template <class D = Dim>
constexpr auto resnet18(const ResNet18Options<D>& options = {}) {
  return detail::resnet(options, 1, [](const D& width, int stride) {
    return Sequential{detail::conv_norm(width, 3, stride), ReLU{}, detail::conv_norm(width, 3)};
  });
}

/// ResNet-50: bottleneck blocks. As in torchvision ("v1.5"), the stride is on the 3x3 convolution.
template <class D = Dim>
constexpr auto resnet50(const ResNet50Options<D>& options = {}) {
  return detail::resnet(options, detail::Bottleneck<D>::expansion, detail::Bottleneck<D>{});
}

}  // namespace flopwise::zoo
