// A Once-for-All-like space of MobileNets: 10 to 20 blocks, each with a kernel, an expansion, an activation and a
// precision from the genome. It is ordinary user code: nothing in it asks for inlining.
#pragma once

#include <flopwise/search.hpp>

#include <array>
#include <cstddef>
#include <random>
#include <vector>

namespace ofa {

using namespace flopwise;

struct Block {
  int kernel, expansion;
  Unary activation;
  ElementType precision;
};

struct Stage {
  std::size_t depth;
  std::array<Block, 4> blocks;
};

inline auto inverted_residual(const Block& block, Dim width, Dim stride) {
  const auto [kernel, expansion, function, precision] = block;
  const auto body = [kernel = kernel, expansion = expansion, activation = Pointwise{function}, width, stride](auto x) {
    const Dim channels = x.shape()[1];
    auto y = x | Conv2D(channels * expansion, 1, {.bias = false}) | BatchNorm{} | activation |
             DepthwiseConv2D(kernel, {.stride = stride, .padding = kernel / 2, .bias = false}) | BatchNorm{} |
             activation | Conv2D(width, 1, {.bias = false}) | BatchNorm{};
    return stride == 1 && channels == width ? x + y : y;
  };
  return keyed(BlockKey{"mbconv", kernel, expansion, function, precision, width, stride},
               with_types({.weights = precision, .activations = precision}, body));
}

struct Net {
  std::array<Stage, 5> stages;

  auto operator()(auto x) const {
    constexpr std::array<Dim, 5> widths{24, 40, 80, 112, 160}, strides{2, 2, 2, 1, 2};
    x = x | keyed(BlockKey{"stem"}, [](auto y) {
          return y | Conv2D(16, 3, {.stride = 2, .padding = 1, .bias = false}) | BatchNorm{} | HardSwish{};
        });
    for (std::size_t s = 0; s < stages.size(); ++s)
      for (std::size_t b = 0; b < stages[s].depth; ++b)
        x = x | inverted_residual(stages[s].blocks[b], widths[s], b == 0 ? strides[s] : 1);
    return x | keyed(BlockKey{"head"}, [](auto y) {
             return y | Conv2D(960, 1, {.bias = false}) | BatchNorm{} | HardSwish{} | GlobalAvgPool{} | Flatten{} |
                    Linear(1280) | HardSwish{} | Linear(1000);
           });
  }

  Dim side;

  [[nodiscard]] Shape<> image() const { return {1, 3, side, side}; }
};

inline std::vector<Net> draw(std::size_t count, unsigned seed, const std::vector<Dim>& sides) {
  std::mt19937 random(seed);
  const auto one_of = [&]<class T>(const std::vector<T>& choices) { return choices[random() % choices.size()]; };
  std::vector<Net> nets(count);
  for (Net& net : nets) {
    net.side = one_of(sides);
    for (Stage& stage : net.stages) {
      stage.depth = one_of(std::vector<std::size_t>{2, 3, 4});
      for (Block& block : stage.blocks)
        block = {one_of(std::vector{3, 5, 7}), one_of(std::vector{3, 4, 6}),
                 one_of(std::vector{Unary::relu, Unary::hard_swish, Unary::silu}),
                 one_of(std::vector{ElementType::int4, ElementType::int8, ElementType::float16})};
    }
  }
  return nets;
}

}  // namespace ofa
