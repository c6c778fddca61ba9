// The random networks that a calibration of onnxruntime times. Each is a short chain that a few kernels dominate.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "flopwise/eigen/calibration/random_choices.hpp"
#include "probe_file.hpp"

namespace flopwise::cli::ort {

class Probe {
 public:
  /// So many probes in a row have every kind of work.
  static constexpr std::size_t round = 77;

  /// The ONNX file of a probe, which is always the same.
  static std::string model(std::size_t index) {
    Probe probe(index);
    const Value result = probe.build(index % round);
    return std::move(probe.f_).finish(result);
  }

  /// A short one, of the kind that a busy neighbour slows most. Its threads pass little data to each other.
  static std::string gauge(int threads) {
    ProbeFile file;
    Value x = file.input({1, 16 * Dim{threads}, 28, 28});
    for (int layer = 0; layer < 3; ++layer) x = file.convolution(x, {x.dim(1), 11, 1, x.dim(1)});
    return std::move(file).finish(x);
  }

 private:
  enum class SequenceOp {
    clamp,
    ramp,
    sigmoid,
    silu,
    gelu,
    gelu_tanh,
    root,
    square,
    arithmetic,
    broadcast,
    divide,
    select,
    rounding,
    softmax,
    norm,
    skip_norm,
    rms_norm,
    mean,
    column_mean,
    length,
    column_length,
    roll,
    pad,
    swap_rows,
    swap_matrices,
    swap_elements,
    count
  };
  enum class ImageOp {
    dense_norm,
    blocked_pool,
    gate,
    channel_norm,
    blocked_resize,
    instance_norm,
    batch_norm,
    max_pool,
    average_pool,
    global_pool,
    nearest_resize,
    linear_resize,
    count
  };

  explicit Probe(std::size_t index) : r_(static_cast<std::uint32_t>(index)), turn_(index / round) {}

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

  static double real(Dim size) { return static_cast<double>(size); }
  Dim whole(double least, double most) { return r_.multiple(1, least, most); }
  Dim width(double about, Dim step) { return r_.multiple(step, about / 1.5, about * 1.5); }
  Dim some_side() { return r_.chance(0.7) ? r_.pick<Dim>({7, 7, 8, 14, 14, 16, 28, 32, 56, 64}) : whole(5, 112); }
  // Steps of the golden ratio cover a range evenly, however few the rounds are.
  [[nodiscard]] double spread(double least, double most) const {
    return least * std::pow(most / least, std::fmod(0.85 + 0.618034 * static_cast<double>(turn_), 1.0));
  }

  Value activate(const Value& x, Dim kind) {
    if (f_.quantized) return x;
    switch (kind) {
      case 0: return f_.apply("Relu", x);
      case 1: return f_.clip(x);
      case 2: return f_.apply("HardSwish", x);
      case 3: return f_.silu(x);
      default: return f_.gelu(x);
    }
  }

  Value convolutions() {
    const Dim side = some_side(), kernel = r_.pick<Dim>({3, 3, 3, 3, 3, 5});
    const Dim groups = r_.chance(0.25) && !f_.quantized ? whole(2, 24) : 1, step = groups > 1 ? 16 : 8;
    const double each =
        std::clamp(std::sqrt(r_.scale(6e6, 5e7) / real(side * side * kernel * kernel * groups)), 8., 256.);
    Value x = f_.input({1, groups * width(each, step), side, side});
    for (Dim layer = r_.between(2, 3); layer > 0; --layer) {
      const Dim stride = x.dim(2) > 12 && r_.chance(0.2) ? 2 : 1, dilation = r_.chance(0.1) ? whole(2, 12) : 1;
      x = activate(f_.convolution(x, {groups * width(each, step), kernel, stride, groups, dilation}), 0);
    }
    return x;
  }

  Value projections() {
    const Dim side = some_side(), ratio = r_.pick<Dim>({1, 2, 4, 6}), kind = r_.between(0, 2);
    const double thin = std::clamp(std::sqrt(r_.scale(2e6, 3e7) / real(side * side * ratio)), 16.0, 400.0);
    Value x = f_.input({1, width(thin, 8), side, side});
    for (Dim pair = r_.between(2, 3); pair > 0; --pair) {
      const Dim stride = x.dim(2) > 12 && r_.chance(0.1) ? 2 : 1;
      const Value y =
          f_.convolution(activate(f_.convolution(x, {width(thin * real(ratio), 8), 1, stride}), kind), {x.dim(1)});
      x = stride == 1 && r_.chance(0.5) ? f_.add(x, y) : y;
    }
    return x;
  }

  Value stem() {
    const Dim kernel = r_.pick<Dim>({3, 3, 3, 4, 5, 7, 7, 11, 16, 32}), side = r_.multiple(32, 96, 320);
    const bool patches = kernel % 2 == 0;
    const Dim filters = kernel > 11 ? r_.multiple(32, 96, 256) : r_.multiple(8, 16, 80);
    const Value x = f_.input({1, r_.pick<Dim>({3, 3, 3, 1}), side, side});
    const Value y = f_.convolution(x, {filters, kernel, patches ? kernel : kernel > 7 ? 4 : 2, 1, 1, !patches});
    return r_.chance(0.5) ? f_.pool("MaxPool", y, 3, 2) : f_.global_pool(y);
  }

  Value depthwise_layers(Dim side, Dim channels, Dim layers) {
    const Dim kernel = f_.quantized ? r_.pick<Dim>({3, 3, 3, 5}) : r_.pick<Dim>({3, 3, 3, 5, 7}),
              kind = r_.between(0, 1);
    Value x = f_.input({1, channels, side, side});
    for (Dim layer = 0; layer < layers; ++layer) {
      const Dim stride = x.dim(2) > 12 && r_.chance(0.2) ? 2 : 1;
      x = activate(f_.convolution(x, {channels, kernel, stride, channels}), kind);
    }
    return x;
  }
  Value depthwise() {
    const Dim side = some_side();
    return depthwise_layers(side, width(r_.scale(1500, 9000) / real(side), 8), 8);
  }
  Value plain_depthwise() {
    const Dim side = some_side();
    return depthwise_layers(side, width(r_.scale(500, 3000) / real(side), 4) + 2, 4);
  }

  Value gated(const Value& x) {
    const Value squeezed = f_.apply("Relu", f_.convolution(f_.global_pool(x), {width(real(x.dim(1)) / 6, 4)}));
    return f_.apply("Mul", x, {f_.apply("Sigmoid", f_.convolution(squeezed, {x.dim(1)})).name});
  }

  Value mobile_blocks() {
    const Dim side = some_side(), thin = width(r_.scale(600, 1400) / real(side), 8), kind = r_.between(0, 4);
    const bool gates = r_.chance(0.4) && !f_.quantized;
    Value x = f_.convolution(f_.input({1, thin, side, side}), {thin});
    for (int block = 0; block < 3; ++block) {
      const Dim wide = thin * r_.between(2, 6), stride = x.dim(2) > 12 && r_.chance(0.25) ? 2 : 1;
      Value y = activate(f_.convolution(x, {wide}), kind);
      y = activate(f_.convolution(y, {wide, r_.pick<Dim>({3, 3, 5}), stride, wide}), kind);
      y = f_.convolution(gates ? gated(y) : y, {thin});
      x = stride == 1 ? f_.add(x, y) : y;
    }
    return x;
  }

  // Channels that are no multiple of four, or a single axis.
  Value plain_images() {
    const Dim side = some_side(), kernel = r_.pick<Dim>({1, 3});
    const double about = std::clamp(std::sqrt(r_.scale(2e6, 2e7)) / real(side * kernel), 12.0, 300.0);
    const Dim first = width(about, 4) + 2;
    Value x = f_.input(r_.chance(0.3) ? Dims{1, first, side * side} : Dims{1, first, side, side});
    for (int layer = 0; layer < 3; ++layer)
      x = f_.apply("Relu", f_.convolution(x, {width(about, 4) + 2, kernel, r_.chance(0.25) ? 2 : 1}));
    return x;
  }

  Value integer_stem() { return quantized(&Probe::stem); }
  Value integer_images() { return quantized(r_.chance(0.5) ? &Probe::convolutions : &Probe::projections); }
  Value integer_depthwise() { return quantized(&Probe::depthwise); }
  Value integer_blocks() { return quantized(&Probe::mobile_blocks); }
  Value integer_sums() {
    f_.quantized = true;
    const Dim side = some_side();
    Value x = f_.input({1, width(spread(2e4, 4e5) / real(side * side), 16), side, side});
    const Value other = f_.input(x.dims);
    for (Dim layer = whole(6, 20); layer > 0; --layer) x = f_.add(x, other);
    return x;
  }
  Value quantized(Value (Probe::*family)()) {
    f_.quantized = true;
    return (this->*family)();
  }

  Value linear_layers(bool integers) {
    const Dim rows = r_.chance(0.15) ? r_.between(1, 4) : whole(8, 3000), ratio = r_.pick<Dim>({1, 2, 3, 4});
    const double about = std::clamp(std::sqrt(r_.scale(4e6, 4e7) / real(rows * ratio)), 24.0, 420.0);
    const Dim thin = width(about, r_.pick<Dim>({8, 32, 32, 64}));
    Value x = f_.input({1, rows, thin});
    for (const Dim units : {thin * ratio, thin, thin * ratio, thin})
      x = integers ? f_.integer_linear(x, units) : f_.linear(x, units);
    return x;
  }
  Value linears() { return linear_layers(false); }
  Value integer_linears() { return linear_layers(true); }

  Value attend(const Value& q, const Value& k, const Value& v) {
    const Value scores = f_.with_number("Mul", f_.matmul(q, k), 0.125);
    return f_.matmul(f_.apply("Softmax", scores), v);
  }

  Value attention() {
    const Dim tokens = whole(16, 300), size = r_.pick<Dim>({16, 32, 32, 48, 64, 64});
    const Dim heads = std::clamp<Dim>(std::llround(r_.scale(2e6, 1.5e7) / real(tokens * tokens * size)), 1, 200);
    Value x = f_.input({heads, tokens, size});
    for (int layer = 0; layer < 2; ++layer) x = attend(x, f_.transpose(x, {0, 2, 1}), x);
    return x;
  }

  Value transformer() {
    const Dim tokens = whole(24, 260), size = r_.pick<Dim>({32, 64});
    const Dim features = width(std::sqrt(r_.scale(2e6, 8e6) / real(tokens)), size);
    const bool norms_first = r_.chance(0.5);
    const auto heads = [&](const Value& x, const Dims& order) {
      return f_.transpose(f_.reshape(f_.linear(x, features), {1, tokens, features / size, size}), order);
    };
    const Value x = f_.input({1, tokens, features}), seen = norms_first ? f_.layer_norm(x) : x;
    const Value q = heads(seen, {0, 2, 1, 3}), k = heads(seen, {0, 2, 3, 1}), v = heads(seen, {0, 2, 1, 3});
    const Value sum = f_.add(x, f_.linear(f_.reshape(f_.transpose(attend(q, k, v), {0, 2, 1, 3}), x.dims), features));
    const Value normed = f_.layer_norm(sum), hidden = f_.gelu(f_.linear(normed, 4 * features));
    const Value y = f_.add(norms_first ? sum : normed, f_.linear(hidden, features));
    return norms_first ? y : f_.layer_norm(y);
  }

  Value recurrent() {
    const Dim hidden = r_.multiple(16, 48, 640), directions = r_.between(1, 2), batch = r_.pick<Dim>({1, 1, 1, 1, 4});
    const Dim steps = std::clamp<Dim>(8'000'000 / (hidden * hidden * directions * batch), 16, 200);
    const Value x = f_.input({steps, batch, r_.multiple(8, 16, 256)});
    return f_.recurrent(x, r_.chance(0.5), hidden, directions);
  }

  // These three have more weights than a cache holds.
  Value large_layers(Dim rows, double bytes) {
    const Dim features = r_.multiple(64, 384, 1100);
    Value x = f_.input({1, rows, features});
    for (double left = bytes; left > 0; left -= real(8 * features * features))
      x = f_.linear(x, x.dim(2) == features ? 2 * features : features);
    return x;
  }
  Value large_vectors() { return large_layers(1, spread(6e6, 1e8)); }
  Value large_products() { return large_layers(whole(12, 50), spread(6e6, 8e7)); }
  Value large_convolutions() {
    const Dim kernel = r_.pick<Dim>({1, 3}), channels = r_.multiple(32, 500, 1100) / kernel / 8 * 8,
              side = r_.between(5, 7);
    Value x = f_.input({1, channels, side, side});
    for (double left = spread(6e6, 8e7); left > 0; left -= real(4 * channels * channels * kernel * kernel))
      x = f_.apply("Relu", f_.convolution(x, {channels, kernel}));
    return x;
  }

  // And this one more activations.
  Value large_sweeps() {
    const Value x = f_.input({1, std::llround(spread(1e6, 6e6) / 1024), 1024});
    return f_.add(x, f_.apply("Neg", f_.apply("Abs", x)));
  }

  // The cost of a node, and of a pass.
  Value tiny_layers() {
    Value x = f_.input({1, 4, 16});
    const bool views = turn_ % 2 == 0;
    for (Dim layer = whole(1, 60); layer > 0; --layer) {
      x = f_.apply("Mul", f_.apply("Abs", x), {f_.weight({x.dim(-1)})});
      if (views) x = f_.reshape(x, {1, x.dim(2), x.dim(1)});
    }
    return x;
  }

  static Dim repeats_for(const Value& x) { return std::clamp<Dim>(1'500'000 / product_of(x.dims), 3, 16); }

  Value sequence_sweeps(SequenceOp op) {
    const Dim columns = r_.multiple(16, 32, 768);
    Value x = f_.input({1, 4 * std::max<Dim>(2, std::llround(spread(1e4, 8e5) / real(4 * columns))), columns});
    x = f_.apply("Abs", x);  // Some patterns are not recognised on an input.
    for (Dim layer = repeats_for(x); layer > 0; --layer) x = sweep(op, x);
    return x;
  }

  Value sweep(SequenceOp op, const Value& x) {
    const Dim rows = x.dim(1), columns = x.dim(2);
    const auto shuffled = [&](const Dims& dims, const Dims& order) {
      // Without an op between them, the reshapes and transposes of a chain would merge.
      return f_.apply("Neg", f_.reshape(f_.transpose(f_.reshape(x, dims), order), x.dims));
    };
    switch (op) {
      case SequenceOp::clamp: return f_.apply("Relu", f_.apply("Neg", x));
      case SequenceOp::ramp: return f_.apply(turn_ % 2 == 0 ? "HardSwish" : "HardSigmoid", x);
      case SequenceOp::sigmoid: return f_.apply(turn_ % 2 == 0 ? "Sigmoid" : "Tanh", x);
      case SequenceOp::silu: return f_.silu(x);
      case SequenceOp::gelu: return f_.gelu(x);
      case SequenceOp::gelu_tanh: return f_.gelu_tanh(x);
      case SequenceOp::root: return f_.apply("Sqrt", x);
      case SequenceOp::square: return f_.with_number("Pow", f_.apply("HardSigmoid", x), 2);
      case SequenceOp::arithmetic: return f_.add(x, f_.apply("Neg", x));
      case SequenceOp::broadcast:
        return f_.apply("Add", x, {f_.weight(r_.chance(0.5) ? Dims{columns} : Dims{rows, 1})});
      case SequenceOp::divide: return f_.apply("Div", x, {f_.apply("Exp", {f_.weight({rows, 1})}).name});
      case SequenceOp::select: return f_.select(x);
      case SequenceOp::rounding: return f_.apply("Neg", f_.rounded(x));
      case SequenceOp::softmax: return f_.apply("Softmax", x);
      case SequenceOp::norm: return f_.layer_norm(x);
      case SequenceOp::skip_norm: return f_.layer_norm(f_.add(x, f_.apply("Neg", x)));
      case SequenceOp::mean: return f_.add(x, f_.reduce("ReduceMean", x, {2}));
      case SequenceOp::column_mean: return f_.add(x, f_.reduce("ReduceMean", x, {1}));
      case SequenceOp::rms_norm: return f_.rms_norm(x);
      case SequenceOp::length: return f_.add(x, f_.reduce("ReduceL2", x, {2}));
      case SequenceOp::column_length: return f_.add(x, f_.reduce("ReduceL2", x, {1}));
      case SequenceOp::roll: {
        const int axis = 1 + static_cast<int>(turn_ % 2);
        const Value first = f_.slice(x, axis, 0, x.dim(axis) / 2);
        return f_.concat(f_.slice(x, axis, x.dim(axis) / 2, x.dim(axis)), first, axis);
      }
      case SequenceOp::pad: return f_.apply("Neg", f_.pad(x, 1 + static_cast<int>(turn_ % 2), 1));
      case SequenceOp::swap_rows: return shuffled({rows / 4, 4, 2, columns / 2}, {0, 2, 1, 3});
      case SequenceOp::swap_matrices: return shuffled({2, rows / 2, columns}, {0, 2, 1});
      default: return shuffled({2, rows / 2, 2, columns / 2}, {2, 0, 3, 1});
    }
  }

  Value image_sweeps(ImageOp op) {
    const Dim side = 2 * ((some_side() + 1) / 2);
    const bool blocked = op <= ImageOp::blocked_resize,
               resizes = op == ImageOp::blocked_resize || op >= ImageOp::nearest_resize;
    const Dim channels = std::min<Dim>(width(spread(2e4, resizes ? 2e5 : 7e5) / real(side * side), 16), 1024);
    Value x = f_.input({1, channels + (blocked ? 0 : 2), side, side});
    if (blocked) x = f_.pool("MaxPool", x, 1, 1);
    for (Dim layer = std::max<Dim>(2, repeats_for(x) / 3); layer > 0; --layer) x = sweep(op, x, side);
    return x;
  }

  Value sweep(ImageOp op, const Value& x, Dim side) {
    const auto pooled = [&](const char* type) {
      return x.dim(2) > 12 && r_.chance(0.3) ? f_.pool(type, x, r_.between(2, 3), 2)
                                             : f_.pool(type, x, turn_ % 2 == 0 ? 3 : 5, 1);
    };
    switch (op) {
      case ImageOp::dense_norm: return f_.concat(x, f_.convolution(f_.apply("Relu", f_.batch_norm(x)), {16}), 1);
      case ImageOp::blocked_pool: return pooled(r_.chance(0.5) ? "MaxPool" : "AveragePool");
      case ImageOp::gate: return f_.convolution(gated(x), {x.dim(1), 1, 1, x.dim(1)});
      case ImageOp::channel_norm: {
        const Value normed = f_.transpose(f_.layer_norm(f_.transpose(x, {0, 2, 3, 1})), {0, 3, 1, 2});
        return f_.convolution(normed, {x.dim(1), 1, 1, x.dim(1)});
      }
      case ImageOp::blocked_resize: return f_.pool("MaxPool", f_.resize(x, "linear", 2 * side), 2, 2);
      case ImageOp::instance_norm: return f_.instance_norm(x);
      case ImageOp::batch_norm: return f_.batch_norm(x);
      case ImageOp::max_pool: return pooled("MaxPool");
      case ImageOp::average_pool: return pooled("AveragePool");
      case ImageOp::global_pool: return f_.add(x, f_.global_pool(x));
      default:
        return f_.resize(x, op == ImageOp::linear_resize ? "linear" : "nearest", x.dim(2) == side ? 2 * side : side);
    }
  }

  detail::calibration::RandomChoices r_;
  std::size_t turn_;
  ProbeFile f_;
};

}  // namespace flopwise::cli::ort
