#pragma once
// What calibration runs: chains of layers of random kinds and sizes, which follow no real architecture.
// A kernel is timed inside a chain, never alone, so that it meets the caches as it would in a network.

#include <algorithm>
#include <numeric>

#include "flopwise/eigen/calibration/network_builder.hpp"
#include "flopwise/eigen/calibration/random_choices.hpp"

namespace flopwise::detail::calibration {

class Probe {
 public:
  /// `scale` shrinks every tensor, for a slow machine or a short budget.
  Probe(std::uint32_t seed, double scale) : random_(seed), scale_(scale) {}

  Graph images() {
    const Dim batch = random_.pick<Dim>({1, 1, 1, 2, 4}), side = random_.multiple(2, 24, 24 + 232 * std::sqrt(scale_));
    x_ = net_.input(Shape{batch, 3, side, side});
    const Dim first = width();
    const Dim kernel = random_.pick<Dim>({3, 3, 4, 7});
    finish(net_.conv(x_, std::min<Dim>(first, 96), kernel, kernel == 4 ? 4 : random_.between(1, 2)));
    for (Dim layers = random_.between(8, 36); layers > 0 && work_ < 8e8 * scale_; --layers) image_layer();
    x_ = net_.reshape(net_.global_pool(x_), Shape{batch, channels()});
    for (Dim layers = random_.between(1, 2); layers > 0; --layers)
      x_ = net_.linear(x_, random_.multiple(10, 10 + 400 * scale_, 10 + 2000 * scale_));
    return net_.finish(x_);
  }

  /// Cheap layers on tensors that outgrow the caches.
  Graph bulk() {
    const Dim width = random_.multiple(16, 16, 48), side = random_.multiple(2, 16 + 200 * scale_, 16 + 400 * scale_);
    x_ = net_.batch_norm(net_.input(Shape{1, width, side, side}));
    for (int layer = 0; layer < 6; ++layer) {
      switch (random_.between(0, 3)) {
        case 0: finish(net_.conv(x_, width, 1)); break;
        case 1: finish(net_.conv(x_, width, 3, 1, width)); break;
        case 2: x_ = net_.add(x_, net_.activate(x_, Unary::relu)); break;
        default: finish(net_.batch_norm(x_));
      }
    }
    return net_.finish(x_);
  }

  /// Ops without a fast kernel. They differ so much among themselves that their price is only rough.
  Graph fallbacks() {
    const Dim side = random_.multiple(2, 4, 4 + 28 * scale_);
    x_ = net_.input(Shape{1, random_.multiple(8, 16, 64), side, side});
    for (const AnyOp& op :
         std::initializer_list<AnyOp>{ConvTranspose2D(channels(), 3, {.groups = 2}), Softplus{}, LogSoftmax{},
                                      Pad(3, 1, 1, PadMode::edge), Cast{}, Upsample(2), GlobalMaxPool{}})
      x_ = net_.apply(op, {x_});
    return net_.finish(x_);
  }

  Graph tokens() {
    const Dim batch = random_.pick<Dim>({1, 1, 2}),
              length = random_.chance(0.2) ? 1 : random_.multiple(1, 4, 8 + 400 * scale_);
    const auto size = [&] { return random_.multiple(random_.pick<Dim>({16, 64}), 64, 64 + 2500 * std::sqrt(scale_)); };
    x_ = net_.input(Shape{batch, length, size()});
    for (Dim layers = random_.between(8, 36); layers > 0 && work_ < 1.2e9 * scale_; --layers) {
      const Shape<> shape = net_.shape(x_);
      switch (random_.between(0, 7)) {
        case 0: x_ = net_.layer_norm(x_); break;
        case 1: x_ = net_.softmax(x_); break;
        case 2: mix_tokens(random_.chance(0.6)); break;
        case 3: x_ = net_.permute(net_.linear(net_.permute(x_, {0, 2, 1}), length), {0, 2, 1}); break;
        default: {
          const Dim next = random_.chance(0.3) ? shape[2] : size();
          work_ += static_cast<double>((batch * length + 30) * shape[2] * next);
          finish(net_.linear(x_, next));
        }
      }
    }
    return net_.finish(x_);
  }

 private:
  [[nodiscard]] Dim channels() const { return net_.shape(x_)[1]; }
  [[nodiscard]] double pixels() const {
    return static_cast<double>(net_.shape(x_).elements()) / static_cast<double>(channels());
  }

  Dim width() {
    const double most = std::clamp(2.5e6 * scale_ / pixels(), 24.0, 24 + 1500 * std::sqrt(scale_));
    return random_.multiple(random_.pick<Dim>({4, 8, 8, 16, 32, 64}), std::max(8.0, most / 40), most);
  }

  Unary activation() {
    using enum Unary;
    return random_.pick({relu, relu, relu, relu, hard_swish, sigmoid, silu, gelu});
  }

  /// Moves on to `y`, perhaps by way of layers that fuse with it.
  void finish(NetworkBuilder::Id y) {
    if (net_.shape(y) == net_.shape(x_) && random_.chance(0.5)) y = net_.add(y, x_);
    x_ = random_.chance(0.7) ? net_.activate(y, activation()) : y;
  }

  void convolve(Dim kernel, Dim stride, Dim groups, Dim next) {
    // The time that a weight takes to arrive is worth some tens of pixels.
    const double each =
        (pixels() + 30) * static_cast<double>(channels() * kernel * kernel) / static_cast<double>(groups);
    if (each * 8 > 3e8 * scale_ && groups == 1) return;
    if (groups == 1) next = std::min(next, std::max<Dim>(8, static_cast<Dim>(1.5e8 * scale_ / each / 8) * 8));
    work_ += each * static_cast<double>(next);
    finish(net_.conv(x_, next, kernel, stride, groups));
  }

  void image_layer() {
    const Dim side = net_.shape(x_)[2], stride = side > 6 && random_.chance(0.3) ? 2 : 1;
    const Dim next = random_.chance(0.3) ? channels() : width();
    const bool small = pixels() * static_cast<double>(channels()) < 5e5 * scale_;
    work_ += 20 * pixels() * static_cast<double>(channels());
    switch (random_.between(0, 19)) {
      case 0:
      case 1:
      case 2: return convolve(random_.pick<Dim>({3, 3, 3, 3, 1, 5}), stride, 1, next);
      case 3:
      case 4:
      case 5: return convolve(random_.pick<Dim>({3, 3, 5, 7}), stride, channels(), channels());
      case 6: {
        const Dim group = random_.pick<Dim>({4, 8, 16, 24, 32});
        if (channels() % group == 0) convolve(random_.pick<Dim>({1, 3, 3}), stride, channels() / group, channels());
        return;
      }
      case 7:
      case 8: {
        const Dim window = stride == 2 ? random_.between(2, 3) : 3;
        x_ = net_.pool(x_, random_.pick({Pooling::max, Pooling::average}), window, stride);
        return;
      }
      case 9: return finish(net_.batch_norm(x_));
      case 10: x_ = net_.multiply(x_, net_.global_pool(x_)); return;
      case 11:
        if (small) x_ = net_.concat({x_, net_.activate(x_, activation())});
        return;
      case 12:
        if (small && side < 64 && channels() <= 256) x_ = net_.upconv(x_, std::max<Dim>(8, channels() / 16 * 8));
        return;
      case 13:
        x_ = random_.chance(0.4) ? net_.group_norm(x_, 4)
                                 : net_.permute(net_.layer_norm(net_.permute(x_, {0, 2, 3, 1})), {0, 3, 1, 2});
        return;
      default: return convolve(1, 1, 1, next);
    }
  }

  /// Attention, as one op or spelled out.
  void mix_tokens(bool fused) {
    const Shape<> shape = net_.shape(x_);
    const Dim size = std::gcd(shape[2], random_.pick<Dim>({32, 48, 64, 64}));
    const NetworkBuilder::Id heads =
        net_.permute(net_.reshape(x_, Shape{shape[0], shape[1], shape[2] / size, size}), {0, 2, 1, 3});
    const NetworkBuilder::Id mixed = fused ? net_.attention(heads, heads, heads)
                                           : net_.matmul(net_.softmax(net_.matmul(heads, heads, true)), heads, false);
    work_ += static_cast<double>(4 * shape.elements() * shape[1]);
    x_ = net_.reshape(net_.permute(mixed, {0, 2, 1, 3}), shape);
  }

  RandomChoices random_;
  double scale_;
  NetworkBuilder net_;
  NetworkBuilder::Id x_{};
  double work_ = 0;  // roughly, in MACs
};

inline Graph probe_network(std::uint32_t index, double scale) {
  // Two in five are small enough to stay in the caches.
  Probe probe(index, index % 5 == 0 ? scale / 40 : index % 5 == 2 ? scale / 6 : scale);
  if (index % 24 == 1) return probe.fallbacks();
  return index % 4 == 3 ? probe.tokens() : index % 24 == 10 ? probe.bulk() : probe.images();
}

}  // namespace flopwise::detail::calibration
