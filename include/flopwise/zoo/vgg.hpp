#pragma once

#include <array>
#include <cstddef>

#include "flopwise/zoo/blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `vgg16`.
template <class D = Dim>
struct VGGOptions {
  std::array<int, 5> depths{2, 2, 3, 3, 3};  ///< Convolutions in each stage. VGG-19 has 2, 2, 4, 4, 4.
  std::array<Size<D>, 5> widths{64, 128, 256, 512, 512};
  Size<D> hidden = 4096;  ///< Units of the two hidden linear layers.
  Size<D> classes = 1000;
};

/// VGG-16, without batch normalisation.
template <class D = Dim>
constexpr auto vgg16(const VGGOptions<D>& options = {}) {
  return [options](auto x) {
    if (!detail::in_range(x, options.depths)) return x;
    for (std::size_t stage = 0; stage < options.depths.size(); ++stage) {
      const Sequential layer{Conv2D(options.widths[stage], 3, {.padding = 1}), ReLU{}};
      x = x | scope("stage", stage + 1, Sequential{repeat(options.depths[stage], layer), MaxPool2D(2)});
    }
    return x | scope("head", Sequential{AdaptiveAvgPool2D(7), Flatten{},
                                        repeat(2, Sequential{Linear(options.hidden), ReLU{}, Dropout{}}),
                                        Linear(options.classes)});
  };
}

}  // namespace flopwise::zoo
