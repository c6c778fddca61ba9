#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "flopwise/zoo/transformer_blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `swin_t`.
template <class D = Dim>
struct SwinOptions {
  std::array<int, 4> depths{2, 2, 6, 2};  ///< Blocks in each stage. Swin-S and Swin-B have 2, 2, 18, 2.
  Size<D> width = 96;                     ///< Of the first stage; each later one doubles it.
  std::array<int, 4> heads{3, 6, 12, 24};
  int window = 7;
  Size<D> classes = 1000;
};

namespace detail {

// Applies a layer that keeps the shape if `times` is 1, and not if it is 0. A formula cannot branch on that, so there
// the layer is charged for a tensor whose second axis is `times` as long.
template <class X, class Layer>
constexpr X applied_if(const typename X::Dimension& times, X x, const Layer& layer) {
  if constexpr (std::is_same_v<typename X::Dimension, Dim>) {
    return times > 0 ? x | layer : x;
  } else {
    X part = x;
    part.spec.shape = x.shape().with(1, x.shape()[1] * times);
    static_cast<void>(part | layer);
    return x;
  }
}

// A learned bias for each head and each offset between two places of a window, as heads x places x places.
template <class X>
constexpr X relative_position_bias(const X& x, Dim window, Dim heads) {
  const X table = parameter(x, Shape{(2 * window - 1) * (2 * window - 1), heads});
  const X offsets = x | with_types({.weights = ElementType::int64}, [&](X y) {
                      return buffer(y, Shape{window * window, window * window});
                    });
  return call(Gather{}, table, offsets) | Permute(2, 0, 1);
}

// Attention within each window of batch x windows x places x width. If the image was `rolled`, a mask keeps apart the
// places that came from opposite edges. That depends on the sizes alone, so making it is not arithmetic on data.
template <class X, class E = typename X::Dimension>
constexpr X attend_in_windows(const X& x, Dim window, Dim heads, const E& rolled) {
  const Shape<E> given = x.shape();
  const E size = floor_div(given[3], heads);
  const auto qkv = x | Linear<E>(given[3] * 3) | Reshape<E>(given[0], given[1], given[2], 3 * heads, size) |
                   Permute(0, 1, 3, 2, 4) | Split(3, 2);
  const X products = call(MatMul{.transpose_b = true}, qkv[0] * flopwise::detail::inverse_root_of(size), qkv[1]);
  const X scores = applied_if(rolled, products + relative_position_bias(x, window, heads),
                              [&](X y) { return y + (y | Zeros<E>(Shape<E>(y.shape()[1], 1, given[2], given[2]))); });
  return call(MatMul{}, scores | Softmax{}, qkv[2]) | Permute(0, 1, 3, 2, 4) | Flatten{3} | Linear<E>(given[3]);
}

// Pads a channels-last image to whole windows, attends within each, and crops it again. A `shifted` block first rolls
// the image by half a window, along each axis that has more than one.
template <class X, class E = typename X::Dimension>
constexpr X window_attention(X x, Dim window, Dim heads, bool shifted) {
  const Shape<E> given = x.shape();
  const E rows = ceil_div(given[1], window), columns = ceil_div(given[2], window);
  const Dim shift = shifted ? window / 2 : 0;
  const E down = minimum(rows - 1, 1) * shift, across = minimum(columns - 1, 1) * shift;
  const E rolled = shift > 0 ? E(minimum(rows + columns - 2, 1)) : E(0);
  const Permute swap(0, 1, 3, 2, 4, 5);
  x = x | Pad<E>(1, 0, rows * window - given[1]).also(2, 0, columns * window - given[2]);
  const Shape<E> padded = x.shape();
  x = applied_if(rolled, x, Roll<E>(1, E(0) - down).also(2, E(0) - across));
  x = x | Reshape<E>(given[0], rows, window, columns, window, given[3]) | swap |
      Reshape<E>(given[0], rows * columns, window * window, given[3]);
  x = attend_in_windows(x, window, heads, rolled);
  x = x | Reshape<E>(given[0], rows, columns, window, window, given[3]) | swap | Reshape<E>(padded);
  return applied_if(rolled, x, Roll<E>(1, down).also(2, across)) | Slice<E>(1, 0, given[1]).also(2, 0, given[2]);
}

// Joins each 2 x 2 block of a channels-last image, padded to even sides, and projects it to `width`.
template <class X, class E = typename X::Dimension>
constexpr X merge_patches(const X& x, const E& width) {
  const auto odd = [&](int axis) { return ceil_div(x.shape()[axis], 2) * 2 - x.shape()[axis]; };
  return x | Pad<E>(1, 0, odd(1)).also(2, 0, odd(2)) | SpaceToDepth(2, {.layout = Layout::channels_last}) |
         LayerNorm{} | Linear<E>(width, {.bias = false});
}

}  // namespace detail

/// Swin-T, as in torchvision: attention within windows, which every second block shifts. Images of any size are padded
/// to whole windows in each block. The indices of the relative positions are its `buffers`. The mask of a shifted block
/// depends on the sizes alone, so adding it is counted and making it is not.
template <class D = Dim>
constexpr auto swin_t(const SwinOptions<D>& options = {}) {
  return [options](auto x) {
    using X = decltype(x);
    using E = typename X::Dimension;
    if (!detail::in_range(x, options.depths) || !detail::in_range(x, options.width) ||
        !detail::in_range(x, options.heads) ||
        !require(x, options.window > 0 && options.window <= 1024, "the window is {0}, but must be from 1 to 1024",
                 options.window))
      return x;
    x = x | scope("stem", Sequential{Conv2D(options.width, 4, {.stride = 4}), Permute(0, 2, 3, 1), LayerNorm{}});
    for (std::size_t stage = 0; stage < options.depths.size() && x.ok(); ++stage) {
      const E width = E(options.width) * (Dim{1} << stage);
      const Dim heads = options.heads[stage];
      x = x | scope("stage", stage + 1, [&](X y) {
            flopwise::detail::require_sizes(y, "heads", [&](Checker<E>& check) {
              check.divisible(width, E(heads), "a width of {0} is not divisible by {1} heads");
            });
            if (stage > 0) y = y | scope("merge", [&](X z) { return detail::merge_patches(z, width); });
            for (int index = 0; index < options.depths[stage] && y.ok(); ++index) {
              const auto attention = [&](X z) {
                return detail::window_attention(z, options.window, heads, index % 2 == 1);
              };
              y = y | scope("block", index + 1, [&](X z) {
                    z += z | LayerNorm{} | scope("attention", attention);
                    return z + (z | LayerNorm{} | detail::mlp(width, E(width * 4), GELU{}));
                  });
            }
            return y;
          });
    }
    return x | scope("head",
                     Sequential{LayerNorm{}, Permute(0, 3, 1, 2), GlobalAvgPool{}, Flatten{}, Linear(options.classes)});
  };
}

}  // namespace flopwise::zoo
