#pragma once
// Random members of well-known families of networks. Calibration runs none of these.

#include <array>
#include <string>

#include "flopwise/eigen/calibration/network_builder.hpp"
#include "flopwise/eigen/calibration/random_choices.hpp"

namespace study {

using namespace flopwise;
using namespace flopwise::detail::calibration;

class RandomNetwork {
 public:
  static constexpr std::array families{"ResNet",    "RegNet",   "VGG",   "MobileNetV2", "EfficientNet", "DenseNet",
                                       "Inception", "ConvNeXt", "U-Net", "ViT",         "Text encoder", "MLP-Mixer"};

  static Graph make(std::size_t family, std::uint32_t seed) {
    using R = RandomNetwork;
    constexpr std::array builders{&R::resnet,    &R::regnet,   &R::vgg,  &R::mobilenet, &R::efficientnet, &R::densenet,
                                  &R::inception, &R::convnext, &R::unet, &R::vit,       &R::encoder,      &R::mixer};
    RandomNetwork network(seed);
    return network.net_.finish((network.*builders[family])());
  }

 private:
  using Id = NetworkBuilder::Id;
  using enum Unary;

  explicit RandomNetwork(std::uint32_t seed) : random_(seed) {}

  Id image(Dim most = 224) {
    const Dim side = 32 * random_.between(2, most / 32);
    return net_.input(Shape{random_.pick<Dim>({1, 1, 1, 2}), 3, side, side});
  }
  [[nodiscard]] Dim channels(Id x) const { return net_.shape(x)[1]; }
  Id normed(Id x, Dim width, Dim kernel, Dim stride = 1, Dim groups = 1) {
    return net_.batch_norm(net_.conv(x, width, kernel, stride, groups));
  }
  Id unit(Id x, Dim width, Dim kernel, Dim stride = 1, Dim groups = 1, Unary kind = relu) {
    return net_.activate(normed(x, width, kernel, stride, groups), kind);
  }
  Id flat(Id x) { return net_.reshape(x, Shape{net_.shape(x)[0], net_.shape(x).elements(1, 4)}); }
  Id classify(Id x) { return net_.linear(flat(net_.global_pool(x)), random_.pick<Dim>({10, 100, 1000})); }
  Id rejoin(Id x, Id y, Dim stride) {
    return net_.activate(net_.add(y, net_.shape(x) == net_.shape(y) ? x : normed(x, channels(y), 1, stride)), relu);
  }
  Id mlp(Id x, Dim hidden) { return net_.linear(net_.activate(net_.linear(x, hidden), gelu), net_.shape(x)[-1]); }

  Id resnet() {
    const bool bottleneck = random_.chance(0.5);
    Dim width = random_.multiple(8, 16, 64);
    Id x = net_.pool(unit(image(), width, 7, 2), Pooling::max, 3, 2);
    for (int stage = 0; stage < 4; ++stage, width *= 2)
      for (Dim block = 0, blocks = random_.between(1, 4); block < blocks; ++block) {
        const Dim stride = stage > 0 && block == 0 ? 2 : 1;
        x = rejoin(x,
                   bottleneck ? normed(unit(unit(x, width, 1), width, 3, stride), 4 * width, 1)
                              : normed(unit(x, width, 3, stride), width, 3),
                   stride);
      }
    return classify(x);
  }

  Id regnet() {
    const Dim group = random_.pick<Dim>({8, 16, 24, 32});
    Dim width = random_.multiple(group, 24, 80);
    Id x = unit(image(), 32, 3, 2);
    for (int stage = 0; stage < 4; ++stage, width = (width * 9 / 4 / group) * group)
      for (Dim block = 0, blocks = random_.between(1, 2 + stage); block < blocks; ++block) {
        const Dim stride = block == 0 ? 2 : 1;
        x = rejoin(x, normed(unit(unit(x, width, 1), width, 3, stride, width / group), width, 1), stride);
      }
    return classify(x);
  }

  Id vgg() {
    Dim width = random_.multiple(8, 8, 40);
    Id x = image(160);
    for (int stage = 0; stage < 5; ++stage, width *= stage < 4 ? 2 : 1) {
      for (Dim layers = random_.between(1, 3); layers > 0; --layers) x = net_.activate(net_.conv(x, width, 3), relu);
      x = net_.pool(x, Pooling::max, 2, 2);
    }
    return net_.linear(net_.activate(net_.linear(flat(x), random_.multiple(64, 256, 2048)), relu), 1000);
  }

  Id inverted_residuals(Unary kind, bool excite) {
    const double factor = random_.scale(0.35, 1.4);
    const auto scaled = [&](double width) { return std::max<Dim>(8, std::llround(width * factor / 8) * 8); };
    Id x = unit(image(), scaled(32), 3, 2, 1, kind);
    for (const auto& [width, first_stride] :
         {std::pair{16, 1}, {24, 2}, {40, 2}, {80, 2}, {112, 1}, {192, 2}, {320, 1}})
      for (Dim block = 0, blocks = random_.between(1, 3); block < blocks; ++block) {
        const Dim hidden = channels(x) * (width == 16 ? 1 : random_.pick<Dim>({3, 4, 6}));
        Id y = hidden == channels(x) ? x : unit(x, hidden, 1, 1, 1, kind);
        y = unit(y, hidden, random_.pick<Dim>({3, 3, 5, 7}), block == 0 ? first_stride : 1, hidden, kind);
        if (excite) {
          const Id squeezed = net_.activate(net_.conv(net_.global_pool(y), channels(x) / 4, 1), kind);
          y = net_.multiply(y, net_.activate(net_.conv(squeezed, hidden, 1), sigmoid));
        }
        y = normed(y, scaled(width), 1);
        x = net_.shape(x) == net_.shape(y) ? net_.add(y, x) : y;
      }
    return classify(unit(x, 1280, 1, 1, 1, kind));
  }
  Id mobilenet() { return inverted_residuals(relu6, false); }
  Id efficientnet() { return inverted_residuals(random_.pick({silu, hard_swish}), true); }

  Id densenet() {
    const Dim growth = random_.pick<Dim>({12, 16, 24, 32});
    const auto ready = [&](Id x) { return net_.activate(net_.batch_norm(x), relu); };
    Id x = net_.pool(unit(image(), 2 * growth, 7, 2), Pooling::max, 3, 2);
    for (int stage = 0; stage < 4; ++stage) {
      for (Dim layers = random_.between(2, 8); layers > 0; --layers)
        x = net_.concat({x, net_.conv(unit(ready(x), 4 * growth, 1), growth, 3)});
      if (stage < 3) x = net_.pool(net_.conv(ready(x), channels(x) / 2, 1), Pooling::average, 2, 2);
    }
    return classify(ready(x));
  }

  Id inception() {
    Dim width = random_.multiple(8, 16, 64);
    Id x = unit(net_.pool(unit(image(), width, 7, 2), Pooling::max, 3, 2), 2 * width, 3);
    for (int stage = 0; stage < 3; ++stage, width += width / 16 * 8) {
      x = net_.pool(x, Pooling::max, 3, 2);
      for (Dim blocks = random_.between(1, 4); blocks > 0; --blocks)
        x = net_.concat({unit(x, width, 1), unit(unit(x, width, 1), 2 * width, 3),
                         unit(unit(x, width / 2, 1), width, 5), unit(net_.pool(x, Pooling::max, 3, 1), width / 2, 1)});
    }
    return classify(x);
  }

  Id convnext() {
    Dim width = random_.multiple(8, 24, 80);
    Id x = image();
    for (int stage = 0; stage < 4; ++stage, width *= 2) {
      x = stage == 0 ? net_.conv(x, width, 4, 4) : net_.conv(x, width, 2, 2);
      for (Dim blocks = random_.between(1, 3); blocks > 0; --blocks) {
        const Id y = net_.layer_norm(net_.permute(net_.conv(x, width, 7, 1, width), {0, 2, 3, 1}));
        x = net_.add(net_.permute(mlp(y, 4 * width), {0, 3, 1, 2}), x);
      }
    }
    return classify(x);
  }

  Id unet() {
    Dim width = random_.multiple(8, 8, 32);
    Id x = image(128);
    std::vector<Id> skips;
    for (Dim levels = random_.between(2, 4); levels > 0; --levels, width *= 2) {
      skips.push_back(unit(unit(x, width, 3), width, 3));
      x = net_.pool(skips.back(), Pooling::max, 2, 2);
    }
    for (x = unit(x, width, 3); !skips.empty(); skips.pop_back()) {
      width /= 2;
      x = unit(unit(net_.concat({skips.back(), net_.upconv(x, width)}), width, 3), width, 3);
    }
    return net_.conv(x, 2, 1);
  }

  Id patches(Dim width) {
    const Id x = net_.conv(image(), width, 16, 16);
    return net_.permute(net_.reshape(x, Shape{net_.shape(x)[0], width, net_.shape(x).elements(2, 4)}), {0, 2, 1});
  }

  Id self_attention(Id x, Dim head) {
    const Shape<> shape = net_.shape(x);
    const auto heads = [&] {
      return net_.permute(net_.reshape(net_.linear(x, shape[2]), Shape{shape[0], shape[1], shape[2] / head, head}),
                          {0, 2, 1, 3});
    };
    const Id query = heads(), keys = heads(), values = heads();
    return net_.linear(net_.reshape(net_.permute(net_.attention(query, keys, values), {0, 2, 1, 3}), shape), shape[2]);
  }

  Id vit() {
    const Dim head = random_.pick<Dim>({32, 64}), width = random_.multiple(head, 96, 384);
    Id x = patches(width);
    for (Dim layers = random_.between(2, 8); layers > 0; --layers) {
      x = net_.add(self_attention(net_.layer_norm(x), head), x);
      x = net_.add(mlp(net_.layer_norm(x), 4 * width), x);
    }
    return net_.layer_norm(x);
  }

  Id encoder() {
    const Dim width = random_.multiple(64, 128, 640), length = random_.multiple(1, 8, 256);
    Id x = net_.input(Shape{1, length, width});
    for (Dim layers = random_.between(2, 6); layers > 0; --layers) {
      x = net_.layer_norm(net_.add(self_attention(x, 64), x));
      x = net_.layer_norm(net_.add(mlp(x, 4 * width), x));
    }
    return x;
  }

  Id mixer() {
    const Dim width = random_.multiple(32, 96, 384);
    Id x = patches(width);
    for (Dim layers = random_.between(2, 8); layers > 0; --layers) {
      x = net_.add(x, net_.permute(mlp(net_.permute(net_.layer_norm(x), {0, 2, 1}), width / 2), {0, 2, 1}));
      x = net_.add(x, mlp(net_.layer_norm(x), 4 * width));
    }
    return net_.layer_norm(x);
  }

  RandomChoices random_;
  NetworkBuilder net_;
};

}  // namespace study
