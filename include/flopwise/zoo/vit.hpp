#pragma once

#include "flopwise/zoo/transformer_blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `vit_b_16`.
template <class D = Dim>
struct ViTOptions {
  int layers = 12;
  Size<D> width = 768;
  Size<D> heads = 12;
  Size<D> hidden = 3072;  ///< Of the MLPs.
  int patch = 16;
  Size<D> classes = 1000;
};

/// The Vision Transformer ViT-B/16, on images of any size that the patch divides. Its table of positions has a row
/// for each patch, so the parameters depend on that size.
template <class D = Dim>
constexpr auto vit_b_16(const ViTOptions<D>& options = {}) {
  return [options](auto image) {
    using E = typename decltype(image)::Dimension;
    if (!detail::in_range(image, options.layers)) return image;
    const E width(options.width);
    const auto embed = [&](auto x) {
      const auto patches = x | Conv2D<E>(width, options.patch, {.stride = options.patch});
      flopwise::detail::require_sizes(x, "patches", [&](Checker<E>& check) {
        for (const int axis : {2, 3})
          check.divisible(x.shape()[axis], E(options.patch), "an image side of {0} is not divisible by the patch {1}");
      });
      const auto token = parameter(x, Shape<E>(1, 1, width)) | Expand(Shape<E>(x.shape()[0], 1, width));
      x = call(Concat{1}, token, patches | Flatten{2} | Permute(0, 2, 1));
      return x + parameter(x, Shape<E>(x.shape()[1], width));
    };
    const LayerNorm norm{.epsilon = 1e-6};
    const auto block = [&](auto x) {
      x += x | norm | scope("attention", MultiHeadAttention<D>(options.heads));
      return x + (x | norm | detail::mlp(width, E(options.hidden), GELU{}));
    };
    const auto head = [&](auto x) { return detail::token_at(x | norm, 0) | Flatten{} | Linear<D>(options.classes); };
    return image | scope("embedding", embed) | detail::equal_blocks(options.layers, block) | scope("head", head);
  };
}

}  // namespace flopwise::zoo
