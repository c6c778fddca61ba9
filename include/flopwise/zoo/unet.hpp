#pragma once

#include <array>
#include <cstddef>

#include "flopwise/model/transformer_layers.hpp"
#include "flopwise/zoo/blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `unet`.
template <class D = Dim>
struct UNetOptions {
  int levels = 4;      ///< How often the image is halved, at most 16. Each time doubles the width.
  Size<D> width = 32;  ///< At full size.
  Size<D> classes = 1;
};

/// The U-Net of Buda, Saha and Mazurowski (2019), as in `mateuszbuda/brain-segmentation-pytorch` on PyTorch Hub: padded
/// convolutions with batch norms, transposed convolutions on the way up, and a sigmoid. The image's sides must be
/// multiples of 2 to the power of `levels`.
template <class D = Dim>
constexpr auto unet(const UNetOptions<D>& options = {}) {
  return [options](auto x) {
    constexpr int most_levels = 16;
    if (!detail::in_range(x, options.width) ||
        !require(x, options.levels > 0 && options.levels <= most_levels, "a U-Net has 1 to {1} levels, not {0}",
                 options.levels, most_levels))
      return x;
    using E = typename decltype(x)::Dimension;
    flopwise::detail::require_sizes(x, "input", [&](Checker<E>& check) {
      for (int axis = 2; axis < x.spec.rank(); ++axis)
        check.divisible(x.shape()[axis], E(Dim{1} << options.levels),
                        "the image has a side of {0}, which is no multiple of {1}");
    });
    const auto width_at = [&](int level) { return D(options.width) * (Dim{1} << level); };
    const auto block = [&](int level) {
      const auto convolution = detail::conv_norm(width_at(level), 3);
      return Sequential{convolution, ReLU{}, convolution, ReLU{}};
    };
    std::array<decltype(x), most_levels> skipped{};
    for (int level = 0; level < options.levels; ++level)
      x = x | scope("encoder", level + 1, [&](auto y) {
            return (skipped[static_cast<std::size_t>(level)] = y | block(level)) | MaxPool2D(2);
          });
    x = x | scope("bottleneck", block(options.levels));
    for (int level = options.levels - 1; level >= 0; --level)
      x = x | scope("decoder", level + 1, [&](auto y) {
            const auto enlarged = y | ConvTranspose2D(width_at(level), 2, {.stride = 2});
            return call(Concat{}, enlarged, skipped[static_cast<std::size_t>(level)]) | block(level);
          });
    return x | scope("head", Sequential{Conv2D(options.classes, 1), Sigmoid{}});
  };
}

}  // namespace flopwise::zoo
