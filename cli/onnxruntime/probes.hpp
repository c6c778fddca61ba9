// The random networks that a calibration of onnxruntime times. Each is a short chain that a few kernels dominate.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "sweep_probe.hpp"

namespace flopwise::cli::ort {

class Probe : SweepProbe {
 public:
  /// So many probes in a row have every kind of work.
  static constexpr std::size_t round = 77;

  /// The ONNX file of a probe, which is always the same.
  static std::string model(std::size_t index) {
    Probe probe(index);
    const Value result = probe.build(index % round);
    return std::move(probe.file_).finish(result);
  }

  /// A short one, of the kind that a busy neighbour slows most. Its threads pass little data to each other.
  static std::string gauge(int threads) {
    ProbeFile file;
    Value x = file.input({1, 16 * Dim{threads}, 28, 28});
    for (int layer = 0; layer < 3; ++layer) x = file.convolution(x, {x.dim(1), 11, 1, x.dim(1)});
    return std::move(file).finish(x);
  }

 private:
  explicit Probe(std::size_t index) : SweepProbe(static_cast<std::uint32_t>(index), index / round) {}

  Value build(std::size_t slot) {
    constexpr auto sequence_ops = static_cast<std::size_t>(SequenceOp::count);
    constexpr auto image_ops = static_cast<std::size_t>(ImageOp::count);
    using P = Probe;
    constexpr std::array families{
        &P::convolutions, &P::projections,    &P::stem,           &P::depthwise,         &P::mobile_blocks,
        &P::linears,      &P::attention,      &P::transformer,    &P::recurrent,         &P::large_vectors,
        &P::convolutions, &P::projections,    &P::plain_images,   &P::plain_depthwise,   &P::mobile_blocks,
        &P::linears,      &P::integer_stem,   &P::integer_images, &P::integer_depthwise, &P::large_products,
        &P::convolutions, &P::projections,    &P::stem,           &P::depthwise,         &P::mobile_blocks,
        &P::linears,      &P::attention,      &P::integer_blocks, &P::integer_linears,   &P::large_convolutions,
        &P::recurrent,    &P::transformer,    &P::integer_images, &P::integer_linears,   &P::plain_images,
        &P::tiny_layers,  &P::integer_blocks, &P::integer_sums,   &P::large_sweeps};
    static_assert(families.size() + sequence_ops + image_ops == round);
    if (slot < families.size()) return (this->*families[slot])();
    slot -= families.size();
    return slot < sequence_ops ? sequence_sweeps(static_cast<SequenceOp>(slot))
                               : image_sweeps(static_cast<ImageOp>(slot - sequence_ops));
  }

  Value activate(const Value& x, Dim kind) {
    if (file_.quantized) return x;
    switch (kind) {
      case 0: return file_.apply("Relu", x);
      case 1: return file_.clip(x);
      case 2: return file_.apply("HardSwish", x);
      case 3: return file_.silu(x);
      default: return file_.gelu(x);
    }
  }

  Value convolutions() {
    const Dim side = some_side(), kernel = random_.pick<Dim>({3, 3, 3, 3, 3, 5});
    const Dim groups = random_.chance(0.25) && !file_.quantized ? whole(2, 24) : 1, step = groups > 1 ? 16 : 8;
    const double each =
        std::clamp(std::sqrt(random_.scale(6e6, 5e7) / real(side * side * kernel * kernel * groups)), 8., 256.);
    Value x = file_.input({1, groups * width(each, step), side, side});
    for (Dim layer = random_.between(2, 3); layer > 0; --layer) {
      const Dim stride = x.dim(2) > 12 && random_.chance(0.2) ? 2 : 1,
                dilation = random_.chance(0.1) ? whole(2, 12) : 1;
      x = activate(file_.convolution(x, {groups * width(each, step), kernel, stride, groups, dilation}), 0);
    }
    return x;
  }

  Value projections() {
    const Dim side = some_side(), ratio = random_.pick<Dim>({1, 2, 4, 6}), kind = random_.between(0, 2);
    const double thin = std::clamp(std::sqrt(random_.scale(2e6, 3e7) / real(side * side * ratio)), 16.0, 400.0);
    Value x = file_.input({1, width(thin, 8), side, side});
    for (Dim pair = random_.between(2, 3); pair > 0; --pair) {
      const Dim stride = x.dim(2) > 12 && random_.chance(0.1) ? 2 : 1;
      const Value y = file_.convolution(activate(file_.convolution(x, {width(thin * real(ratio), 8), 1, stride}), kind),
                                        {x.dim(1)});
      x = stride == 1 && random_.chance(0.5) ? file_.add(x, y) : y;
    }
    return x;
  }

  Value stem() {
    const Dim kernel = random_.pick<Dim>({3, 3, 3, 4, 5, 7, 7, 11, 16, 32}), side = random_.multiple(32, 96, 320);
    const bool patches = kernel % 2 == 0;
    const Dim filters = kernel > 11 ? random_.multiple(32, 96, 256) : random_.multiple(8, 16, 80);
    const Value x = file_.input({1, random_.pick<Dim>({3, 3, 3, 1}), side, side});
    const Value y = file_.convolution(x, {filters, kernel, patches ? kernel : kernel > 7 ? 4 : 2, 1, 1, !patches});
    return random_.chance(0.5) ? file_.pool("MaxPool", y, 3, 2) : file_.global_pool(y);
  }

  Value depthwise_layers(Dim side, Dim channels, Dim layers) {
    const Dim kernel = file_.quantized ? random_.pick<Dim>({3, 3, 3, 5}) : random_.pick<Dim>({3, 3, 3, 5, 7}),
              kind = random_.between(0, 1);
    Value x = file_.input({1, channels, side, side});
    for (Dim layer = 0; layer < layers; ++layer) {
      const Dim stride = x.dim(2) > 12 && random_.chance(0.2) ? 2 : 1;
      x = activate(file_.convolution(x, {channels, kernel, stride, channels}), kind);
    }
    return x;
  }
  Value depthwise() {
    const Dim side = some_side();
    return depthwise_layers(side, width(random_.scale(1500, 9000) / real(side), 8), 8);
  }
  Value plain_depthwise() {
    const Dim side = some_side();
    return depthwise_layers(side, width(random_.scale(500, 3000) / real(side), 4) + 2, 4);
  }

  Value mobile_blocks() {
    const Dim side = some_side(), thin = width(random_.scale(600, 1400) / real(side), 8), kind = random_.between(0, 4);
    const bool gates = random_.chance(0.4) && !file_.quantized;
    Value x = file_.convolution(file_.input({1, thin, side, side}), {thin});
    for (int block = 0; block < 3; ++block) {
      const Dim wide = thin * random_.between(2, 6), stride = x.dim(2) > 12 && random_.chance(0.25) ? 2 : 1;
      Value y = activate(file_.convolution(x, {wide}), kind);
      y = activate(file_.convolution(y, {wide, random_.pick<Dim>({3, 3, 5}), stride, wide}), kind);
      y = file_.convolution(gates ? gated(y) : y, {thin});
      x = stride == 1 ? file_.add(x, y) : y;
    }
    return x;
  }

  // Channels that are no multiple of four, or a single axis.
  Value plain_images() {
    const Dim side = some_side(), kernel = random_.pick<Dim>({1, 3});
    const double about = std::clamp(std::sqrt(random_.scale(2e6, 2e7)) / real(side * kernel), 12.0, 300.0);
    const Dim first = width(about, 4) + 2;
    Value x = file_.input(random_.chance(0.3) ? Dims{1, first, side * side} : Dims{1, first, side, side});
    for (int layer = 0; layer < 3; ++layer)
      x = file_.apply("Relu", file_.convolution(x, {width(about, 4) + 2, kernel, random_.chance(0.25) ? 2 : 1}));
    return x;
  }

  Value integer_stem() { return quantized(&Probe::stem); }
  Value integer_images() { return quantized(random_.chance(0.5) ? &Probe::convolutions : &Probe::projections); }
  Value integer_depthwise() { return quantized(&Probe::depthwise); }
  Value integer_blocks() { return quantized(&Probe::mobile_blocks); }
  Value integer_sums() {
    file_.quantized = true;
    const Dim side = some_side();
    Value x = file_.input({1, width(spread(2e4, 4e5) / real(side * side), 16), side, side});
    const Value other = file_.input(x.dims);
    for (Dim layer = whole(6, 20); layer > 0; --layer) x = file_.add(x, other);
    return x;
  }
  Value quantized(Value (Probe::*family)()) {
    file_.quantized = true;
    return (this->*family)();
  }

  Value linear_layers(bool integers) {
    const Dim rows = random_.chance(0.15) ? random_.between(1, 4) : whole(8, 3000),
              ratio = random_.pick<Dim>({1, 2, 3, 4});
    const double about = std::clamp(std::sqrt(random_.scale(4e6, 4e7) / real(rows * ratio)), 24.0, 420.0);
    const Dim thin = width(about, random_.pick<Dim>({8, 32, 32, 64}));
    Value x = file_.input({1, rows, thin});
    for (const Dim units : {thin * ratio, thin, thin * ratio, thin})
      x = integers ? file_.integer_linear(x, units) : file_.linear(x, units);
    return x;
  }
  Value linears() { return linear_layers(false); }
  Value integer_linears() { return linear_layers(true); }

  Value attend(const Value& q, const Value& k, const Value& v) {
    const Value scores = file_.with_number("Mul", file_.matmul(q, k), 0.125);
    return file_.matmul(file_.apply("Softmax", scores), v);
  }

  Value attention() {
    const Dim tokens = whole(16, 300), size = random_.pick<Dim>({16, 32, 32, 48, 64, 64});
    const Dim heads = std::clamp<Dim>(std::llround(random_.scale(2e6, 1.5e7) / real(tokens * tokens * size)), 1, 200);
    Value x = file_.input({heads, tokens, size});
    for (int layer = 0; layer < 2; ++layer) x = attend(x, file_.transpose(x, {0, 2, 1}), x);
    return x;
  }

  Value transformer() {
    const Dim tokens = whole(24, 260), size = random_.pick<Dim>({32, 64});
    const Dim features = width(std::sqrt(random_.scale(2e6, 8e6) / real(tokens)), size);
    const bool norms_first = random_.chance(0.5);
    const auto heads = [&](const Value& x, const Dims& order) {
      return file_.transpose(file_.reshape(file_.linear(x, features), {1, tokens, features / size, size}), order);
    };
    const Value x = file_.input({1, tokens, features}), seen = norms_first ? file_.layer_norm(x) : x;
    const Value q = heads(seen, {0, 2, 1, 3}), k = heads(seen, {0, 2, 3, 1}), v = heads(seen, {0, 2, 1, 3});
    const Value sum =
        file_.add(x, file_.linear(file_.reshape(file_.transpose(attend(q, k, v), {0, 2, 1, 3}), x.dims), features));
    const Value normed = file_.layer_norm(sum), hidden = file_.gelu(file_.linear(normed, 4 * features));
    const Value y = file_.add(norms_first ? sum : normed, file_.linear(hidden, features));
    return norms_first ? y : file_.layer_norm(y);
  }

  Value recurrent() {
    const Dim hidden = random_.multiple(16, 48, 640), directions = random_.between(1, 2),
              batch = random_.pick<Dim>({1, 1, 1, 1, 4});
    const Dim steps = std::clamp<Dim>(8'000'000 / (hidden * hidden * directions * batch), 16, 200);
    const Value x = file_.input({steps, batch, random_.multiple(8, 16, 256)});
    return file_.recurrent(x, random_.chance(0.5), hidden, directions);
  }

  // These three have more weights than a cache holds.
  Value large_layers(Dim rows, double bytes) {
    const Dim features = random_.multiple(64, 384, 1100);
    Value x = file_.input({1, rows, features});
    for (double left = bytes; left > 0; left -= real(8 * features * features))
      x = file_.linear(x, x.dim(2) == features ? 2 * features : features);
    return x;
  }
  Value large_vectors() { return large_layers(1, spread(6e6, 1e8)); }
  Value large_products() { return large_layers(whole(12, 50), spread(6e6, 8e7)); }
  Value large_convolutions() {
    const Dim kernel = random_.pick<Dim>({1, 3}), channels = random_.multiple(32, 500, 1100) / kernel / 8 * 8,
              side = random_.between(5, 7);
    Value x = file_.input({1, channels, side, side});
    for (double left = spread(6e6, 8e7); left > 0; left -= real(4 * channels * channels * kernel * kernel))
      x = file_.apply("Relu", file_.convolution(x, {channels, kernel}));
    return x;
  }

  // And this one more activations.
  Value large_sweeps() {
    const Value x = file_.input({1, std::llround(spread(1e6, 6e6) / 1024), 1024});
    return file_.add(x, file_.apply("Neg", file_.apply("Abs", x)));
  }

  // The cost of a node, and of a pass.
  Value tiny_layers() {
    Value x = file_.input({1, 4, 16});
    const bool views = turn_ % 2 == 0;
    for (Dim layer = whole(1, 60); layer > 0; --layer) {
      x = file_.apply("Mul", file_.apply("Abs", x), {file_.weight({x.dim(-1)})});
      if (views) x = file_.reshape(x, {1, x.dim(2), x.dim(1)});
    }
    return x;
  }
};

}  // namespace flopwise::cli::ort
