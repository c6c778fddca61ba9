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
      switch (random_.between(0, 4)) {
        case 3: spelled_out(); break;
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
         std::initializer_list<AnyOp>{Pointwise{Unary::sin}, CumSum{}, Triangle{}, Pointwise{Unary::floor},
                                      Slice(3, side - 1, -1, -1), AdaptiveAvgPool2D(side - 1)})
      x_ = net_.apply(op, {x_});
    return net_.finish(net_.apply(Attention<>({.window = side / 2}), {x_, x_, x_}));
  }

  /// Tokens that are looked up, and recurrent layers.
  Graph sequences() {
    const Dim batch = random_.pick<Dim>({1, 1, 1, 2, 8}), steps = random_.multiple(1, 4, 8 + 120 * scale_);
    const auto size = [&] { return random_.multiple(random_.pick<Dim>({4, 32}), 24, 32 + 700 * std::sqrt(scale_)); };
    const Dim width = size();
    x_ = net_.apply(Embedding(100, width), {net_.input(Shape{batch, steps}, ElementType::int64)});
    for (int layer = 0; layer < 6 && work_ < 1.5e8 * scale_; ++layer) {
      const Dim hidden = size();
      const Cell cell = random_.pick({Cell::lstm, Cell::lstm, Cell::gru, Cell::gru, Cell::rnn});
      const TimeDirection direction = random_.chance(0.3) ? TimeDirection::both : TimeDirection::forward;
      work_ += static_cast<double>(4 * steps * hidden * (hidden * (batch + 3) + batch * net_.shape(x_)[2]));
      x_ = net_.apply(Recurrent(cell, hidden, {.direction = direction}), {x_});
    }
    return net_.finish(x_);
  }

  Graph tokens() {
    const Dim batch = random_.pick<Dim>({1, 1, 2}),
              length = random_.chance(0.2) ? 1 : random_.multiple(1, 4, 8 + 400 * scale_);
    const auto size = [&] { return random_.multiple(random_.pick<Dim>({16, 64}), 64, 64 + 2500 * std::sqrt(scale_)); };
    x_ = net_.input(Shape{batch, length, size()});
    for (Dim layers = random_.between(8, 36); layers > 0 && work_ < 1.2e9 * scale_; --layers) {
      const Shape<> shape = net_.shape(x_);
      switch (random_.between(0, 10)) {
        case 4:
        case 5: spelled_out(); break;
        case 6: rearrange(); break;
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
    switch (random_.between(0, 23)) {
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
      case 14:
      case 15: return spelled_out();
      case 16: return rearrange();
      case 17: {
        const Dim target = small && side < 128 ? 2 * side : std::max<Dim>(2, side * 3 / 4);
        const Interpolation mode = random_.pick({Interpolation::nearest, Interpolation::linear, Interpolation::linear});
        x_ = net_.apply(Resize(Shape{target, target}, {.mode = mode}), {x_});
        return;
      }
      default: return convolve(1, 1, 1, next);
    }
  }

  /// Exporters write many layers as a few passes of plain arithmetic, which nothing fuses.
  void spelled_out() {
    const auto number = [&] { return net_.weight({}); };
    const auto last_axis = [&](Reduction kind, NetworkBuilder::Id x) {
      return net_.apply(Reduce{kind, -1, true}, {x});
    };
    const NetworkBuilder::Id x = x_;
    work_ += 30 * static_cast<double>(net_.shape(x).elements());
    switch (random_.between(0, 5)) {
      case 0: {
        const Unary curve = random_.pick({Unary::erf, Unary::tanh, Unary::sigmoid});
        x_ = net_.multiply(x, net_.activate(net_.divide(x, number()), curve));
        return;
      }
      case 1: {
        const NetworkBuilder::Id centred = net_.subtract(x, last_axis(Reduction::mean, x));
        const NetworkBuilder::Id spread = last_axis(Reduction::mean, net_.activate(centred, Unary::square));
        x_ = net_.divide(centred, net_.activate(net_.add(spread, number()), Unary::sqrt));
        return;
      }
      case 2: x_ = net_.apply(Where{}, {net_.apply(Elementwise{Binary::less}, {x, number()}), number(), x}); return;
      case 3: x_ = net_.multiply(x, net_.apply(Reduce{Reduction::max}, {x})); return;
      case 4: x_ = net_.apply(Dequantize{}, {net_.apply(Quantize{}, {x})}); return;
      default: x_ = net_.add(net_.multiply(x, number()), net_.weight(Shape{net_.shape(x)[-1]}));
    }
  }

  /// Copies in pieces of every length, down to single values.
  void rearrange() {
    const Shape<> shape = net_.shape(x_);
    const int axis = static_cast<int>(random_.between(1, shape.rank() - 1));
    const Dim size = shape[axis];
    work_ += 30 * static_cast<double>(shape.elements());
    if (random_.chance(0.3)) {
      x_ = net_.apply(Gather{axis}, {x_, net_.input(Shape{size}, ElementType::int64)});
    } else if (size % 2 != 0 || random_.chance(0.3)) {
      x_ = net_.apply(Roll(axis, size / 2), {x_});
    } else {
      Shape<> halves;
      Axes order;
      for (int i = 0; i <= shape.rank(); ++i) {
        halves.push_back(i == axis ? 2 : i == axis + 1 ? size / 2 : shape[i < axis ? i : i - 1]);
        order.push_back(i == axis ? i + 1 : i == axis + 1 ? axis : i);
      }
      x_ = net_.reshape(net_.permute(net_.reshape(x_, halves), order), shape);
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
  if (index % 12 == 8) return probe.sequences();
  return index % 4 == 3 ? probe.tokens() : index % 24 == 10 ? probe.bulk() : probe.images();
}

}  // namespace flopwise::detail::calibration
