#pragma once

#include <array>
#include <cstddef>

#include "flopwise/zoo/resnet.hpp"

namespace flopwise::zoo {

/// The sizes of `retinanet`.
template <class D = Dim>
struct RetinaNetOptions {
  std::array<int, 4> depths{3, 4, 6, 3};             ///< Of the backbone, as in `ResNet50Options`.
  std::array<Size<D>, 4> widths{64, 128, 256, 512};  ///< Likewise.
  Size<D> pyramid_width = 256;                       ///< Of the pyramid and the heads.
  int head_depth = 4;                                ///< Convolutions in each head before the last.
  Size<D> anchors = 9;                               ///< At each position.
  Size<D> classes = 91;
};

namespace detail {

// Five levels from three stages. Going down from the coarsest, each stage is projected and added to the enlarged sum
// above it. Two strided convolutions go on from the coarsest level.
template <class X, class D>
constexpr std::array<X, 5> feature_pyramid(const std::array<X, 3>& stages, const D& width) {
  using E = typename X::Dimension;
  std::array<X, 5> levels{};
  X above{};
  for (std::size_t i = stages.size(); i-- > 0;)
    levels[i] = stages[i] | scope("level", i + 3, [&](X x) {
                  x = x | Conv2D<D>(width, 1);
                  const Resize<E> enlarge(Shape<E>(x.shape()[2], x.shape()[3]),
                                          {.alignment = Alignment::asymmetric, .rounding = NearestRounding::down});
                  above = i + 1 < stages.size() ? x + (above | enlarge) : x;
                  return above | Conv2D<D>(width, 3, {.padding = 1});
                });
  const Conv2D<D> halve(width, 3, {.stride = 2, .padding = 1});
  levels[3] = levels[2] | scope("level", 6, halve);
  levels[4] = levels[3] | scope("level", 7, Sequential{ReLU{}, halve});
  return levels;
}

// One head for all levels. It gives batch x the anchors of all levels x `outputs`.
template <class D>
constexpr auto anchor_head(const RetinaNetOptions<D>& options, const D& outputs) {
  return [&options, outputs](auto levels) {
    using E = typename decltype(levels)::value_type::Dimension;
    const D anchors(options.anchors);
    const Sequential hidden{Conv2D<D>(options.pyramid_width, 3, {.padding = 1}), ReLU{}};
    const auto head = share(
        levels[0], Sequential{repeat(options.head_depth, hidden), Conv2D<D>(anchors * outputs, 3, {.padding = 1})});
    for (std::size_t i = 0; i < levels.size(); ++i)
      levels[i] = levels[i] | scope("level", i + 3, [&](auto x) {
                    x = x | head | Permute(0, 2, 3, 1);
                    return x | Reshape<E>(x.shape()[0], x.shape().elements(1, 3) * anchors, outputs);
                  });
    return concat(levels);
  };
}

}  // namespace detail

/// torchvision's RetinaNet on a ResNet-50 with a feature pyramid, from the batched image to the outputs of its heads:
/// the class logits and the four box offsets of each anchor. Resizing the image and picking the boxes are not part of
/// it. It is the model without pretrained weights, whose batch norms are trained. The outputs are
/// [batch, anchors, classes] and [batch, anchors, 4].
template <class D = Dim>
constexpr auto retinanet(const RetinaNetOptions<D>& options = {}) {
  return [options](auto image) {
    using X = decltype(image);
    using Residual = detail::Bottleneck<D>;
    if (!detail::in_range(image, options.depths) || !detail::in_range(image, options.widths) ||
        !detail::in_range(image, options.head_depth) || !detail::in_range(image, options.anchors) ||
        !detail::in_range(image, options.classes))
      return std::array{image, image};
    const auto backbone = [&](X x) {
      std::array<X, 3> stages{};
      x = x | scope("stem", detail::resnet_stem(options.widths[0]));
      for (std::size_t i = 0; i < options.depths.size(); ++i) {
        x = x | scope("stage", i + 1,
                      detail::resnet_stage(i, options.depths[i], options.widths[i], Residual::expansion, Residual{}));
        if (i > 0) stages[i - 1] = x;
      }
      return stages;
    };
    const auto pyramid = [&](const auto& stages) { return detail::feature_pyramid(stages, D(options.pyramid_width)); };
    const auto levels = call(scope("pyramid", pyramid), image | scope("backbone", backbone));
    return std::array{call(scope("classification", detail::anchor_head(options, D(options.classes))), levels),
                      call(scope("regression", detail::anchor_head(options, D(4))), levels)};
  };
}

}  // namespace flopwise::zoo
