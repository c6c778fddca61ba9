// Random search candidates, as models and as the MAC formulas that people write by hand for them.
// The models are ordinary user code: nothing in them asks for inlining.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <flopwise/flopwise.hpp>
#include <random>
#include <vector>

namespace candidates {

using namespace flopwise;

inline Dim pick(std::mt19937& random, Dim low, Dim high) {
  return std::uniform_int_distribution<Dim>(low, high)(random);
}

// Sixteen bottleneck blocks, as ResNet-50 has, with random widths and image size.
struct ResNet {
  Dim side, stem;
  std::array<Dim, 4> depths, inner, outer;

  static ResNet draw(std::mt19937& random) {
    ResNet net{pick(random, 160, 288), 8 * pick(random, 4, 10), {3, 4, 6, 3}, {}, {}};
    for (std::size_t stage = 0; stage < 4; ++stage) {
      net.inner[stage] = (8 << stage) * pick(random, 5, 11);
      net.outer[stage] = (32 << stage) * pick(random, 5, 11);
    }
    return net;
  }
  void spoil(std::mt19937& random) { inner[static_cast<std::size_t>(pick(random, 0, 3))] = 0; }

  static auto block(auto x, Dim inner, Dim outer, Dim stride, bool project) {
    auto y = x | Conv2D(inner, 1, {.bias = false}) | BatchNorm{} | ReLU{} |
             Conv2D(inner, 3, {.stride = stride, .padding = 1, .bias = false}) | BatchNorm{} | ReLU{} |
             Conv2D(outer, 1, {.bias = false}) | BatchNorm{};
    if (project) x = x | Conv2D(outer, 1, {.stride = stride, .bias = false}) | BatchNorm{};
    return (x + y) | ReLU{};
  }

  auto operator()(auto x) const {
    x = x | Conv2D(stem, 7, {.stride = 2, .padding = 3, .bias = false}) | BatchNorm{} | ReLU{} |
        MaxPool2D(3, {.stride = 2, .padding = 1});
    for (std::size_t stage = 0; stage < 4; ++stage)
      for (Dim i = 0; i < depths[stage]; ++i)
        x = block(x, inner[stage], outer[stage], i == 0 && stage > 0 ? 2 : 1, i == 0);
    return x | GlobalAvgPool{} | Flatten{} | Linear(1000);
  }

  [[nodiscard]] Dim by_hand() const {
    Dim n = (side + 1) / 2;
    Dim macs = n * n * stem * 3 * 49;
    Dim channels = stem;
    n = (n + 1) / 2;
    for (std::size_t stage = 0; stage < 4; ++stage) {
      for (Dim i = 0; i < depths[stage]; ++i) {
        macs += n * n * channels * inner[stage];
        if (i == 0 && stage > 0) n = (n + 1) / 2;
        macs += n * n * inner[stage] * (9 * inner[stage] + outer[stage]);
        if (i == 0) macs += n * n * channels * outer[stage];
        channels = outer[stage];
      }
    }
    return macs + channels * 1000;
  }
};

// The same networks with the block as a layer, which `|` applies, in place of a helper function.
struct LayeredResNet : ResNet {
  static LayeredResNet draw(std::mt19937& random) { return {ResNet::draw(random)}; }

  static auto block(Dim inner, Dim outer, Dim stride, bool project) {
    return [=](auto x) {
      auto y = x | Conv2D(inner, 1, {.bias = false}) | BatchNorm{} | ReLU{} |
               Conv2D(inner, 3, {.stride = stride, .padding = 1, .bias = false}) | BatchNorm{} | ReLU{} |
               Conv2D(outer, 1, {.bias = false}) | BatchNorm{};
      if (project) x = x | Conv2D(outer, 1, {.stride = stride, .bias = false}) | BatchNorm{};
      return (x + y) | ReLU{};
    };
  }

  auto operator()(auto x) const {
    x = x | Conv2D(stem, 7, {.stride = 2, .padding = 3, .bias = false}) | BatchNorm{} | ReLU{} |
        MaxPool2D(3, {.stride = 2, .padding = 1});
    for (std::size_t stage = 0; stage < 4; ++stage)
      for (Dim i = 0; i < depths[stage]; ++i)
        x = x | block(inner[stage], outer[stage], i == 0 && stage > 0 ? 2 : 1, i == 0);
    return x | GlobalAvgPool{} | Flatten{} | Linear(1000);
  }
};

// Seventeen inverted residual blocks, as MobileNetV2 has, each with a random width, kernel and expansion.
struct MobileNet {
  struct Block {
    Dim width, kernel, expansion, stride;
  };
  Dim side;
  std::array<Block, 17> blocks;

  static MobileNet draw(std::mt19937& random) {
    constexpr std::array<std::array<Dim, 3>, 7> stages{
        {{2, 1, 1}, {3, 2, 2}, {4, 3, 2}, {8, 4, 2}, {12, 3, 1}, {20, 3, 2}, {40, 1, 1}}};
    MobileNet net{pick(random, 128, 256), {}};
    std::size_t next = 0;
    for (const auto& [base, depth, stride] : stages) {
      const Dim width = base * pick(random, 7, 9);
      for (Dim i = 0; i < depth; ++i)
        net.blocks[next++] = {width, 1 + 2 * pick(random, 1, 3), pick(random, 3, 6), i == 0 ? stride : 1};
    }
    return net;
  }
  void spoil(std::mt19937& random) { blocks[static_cast<std::size_t>(pick(random, 0, 16))].kernel = 0; }

  auto operator()(auto x) const {
    x = x | Conv2D(32, 3, {.stride = 2, .padding = 1, .bias = false}) | BatchNorm{} | ReLU6{};
    for (const Block& b : blocks) {
      const Dim channels = x.shape()[1];
      auto y = x | Conv2D(channels * b.expansion, 1, {.bias = false}) | BatchNorm{} | ReLU6{} |
               DepthwiseConv2D(b.kernel, {.stride = b.stride, .padding = b.kernel / 2, .bias = false}) | BatchNorm{} |
               ReLU6{} | Conv2D(b.width, 1, {.bias = false}) | BatchNorm{};
      x = b.stride == 1 && channels == b.width ? x + y : y;
    }
    return x | Conv2D(1280, 1, {.bias = false}) | BatchNorm{} | ReLU6{} | GlobalAvgPool{} | Flatten{} | Linear(1000);
  }

  [[nodiscard]] Dim by_hand() const {
    Dim n = (side + 1) / 2;
    Dim macs = n * n * 32 * 27;
    Dim channels = 32;
    for (const Block& b : blocks) {
      const Dim hidden = channels * b.expansion;
      macs += n * n * channels * hidden;
      n = (n + b.stride - 1) / b.stride;
      macs += n * n * hidden * (b.kernel * b.kernel + b.width);
      channels = b.width;
    }
    return macs + n * n * channels * 1280 + 1280 * 1000;
  }
};

template <class Net>
std::vector<Net> draw(bool spoiled) {
  std::mt19937 random(1);
  std::vector<Net> nets;
  while (nets.size() < 256) {
    nets.push_back(Net::draw(random));
    if (spoiled) nets.back().spoil(random);
  }
  return nets;
}

}  // namespace candidates
