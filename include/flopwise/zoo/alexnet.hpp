#pragma once

#include "flopwise/zoo/blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `alexnet`.
template <class D = Dim>
struct AlexNetOptions {
  Size<D> width = 64;     ///< Filters of the first convolution. The others have 3, 6, 4 and 4 times as many.
  Size<D> hidden = 4096;  ///< Units of the two hidden linear layers.
  Size<D> classes = 1000;
};

/// AlexNet in torchvision's form: one tower, without local response normalisation.
template <class D = Dim>
constexpr auto alexnet(const AlexNetOptions<D>& options = {}) {
  return [options](auto x) {
    if (!detail::in_range(x, options.width)) return x;
    const D width = options.width;
    const MaxPool2D pool(3, {.stride = 2});
    x = x | scope("features", [&](auto y) {
          y = y | Conv2D(width, 11, {.stride = 4, .padding = 2}) | ReLU{} | pool;
          y = y | Conv2D(width * 3, 5, {.padding = 2}) | ReLU{} | pool;
          for (const int times : {6, 4, 4}) y = y | Conv2D(width * times, 3, {.padding = 1}) | ReLU{};
          return y | pool;
        });
    return x | scope("head", Sequential{AdaptiveAvgPool2D(6), Flatten{},
                                        repeat(2, Sequential{Dropout{}, Linear(options.hidden), ReLU{}}),
                                        Linear(options.classes)});
  };
}

}  // namespace flopwise::zoo
