// The probes of the kernels that sweep over a tensor, and the random sizes that all probes draw.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "flopwise/eigen/calibration/random_choices.hpp"
#include "probe_file.hpp"

namespace flopwise::cli::ort {

/// Repeats one op. `turn` counts the earlier probes of the same kind.
class SweepProbe {
 protected:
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

  SweepProbe(std::uint32_t seed, std::size_t turn) : random_(seed), turn_(turn) {}

  static double real(Dim size) { return static_cast<double>(size); }
  Dim whole(double least, double most) { return random_.multiple(1, least, most); }
  Dim width(double about, Dim step) { return random_.multiple(step, about / 1.5, about * 1.5); }
  Dim some_side() {
    return random_.chance(0.7) ? random_.pick<Dim>({7, 7, 8, 14, 14, 16, 28, 32, 56, 64}) : whole(5, 112);
  }
  // Steps of the golden ratio cover a range evenly, however few the rounds are.
  [[nodiscard]] double spread(double least, double most) const {
    return least * std::pow(most / least, std::fmod(0.85 + 0.618034 * static_cast<double>(turn_), 1.0));
  }

  Value gated(const Value& x) {
    const Value squeezed = file_.apply("Relu", file_.convolution(file_.global_pool(x), {width(real(x.dim(1)) / 6, 4)}));
    return file_.apply("Mul", x, {file_.apply("Sigmoid", file_.convolution(squeezed, {x.dim(1)})).name});
  }

  static Dim repeats_for(const Value& x) { return std::clamp<Dim>(1'500'000 / product_of(x.dims), 3, 16); }

  Value sequence_sweeps(SequenceOp op) {
    const Dim columns = random_.multiple(16, 32, 768);
    Value x = file_.input({1, 4 * std::max<Dim>(2, std::llround(spread(1e4, 8e5) / real(4 * columns))), columns});
    x = file_.apply("Abs", x);  // Some patterns are not recognised on an input.
    for (Dim layer = repeats_for(x); layer > 0; --layer) x = sweep(op, x);
    return x;
  }

  Value sweep(SequenceOp op, const Value& x) {
    const Dim rows = x.dim(1), columns = x.dim(2);
    const auto shuffled = [&](const Dims& dims, const Dims& order) {
      // Without an op between them, the reshapes and transposes of a chain would merge.
      return file_.apply("Neg", file_.reshape(file_.transpose(file_.reshape(x, dims), order), x.dims));
    };
    switch (op) {
      case SequenceOp::clamp: return file_.apply("Relu", file_.apply("Neg", x));
      case SequenceOp::ramp: return file_.apply(turn_ % 2 == 0 ? "HardSwish" : "HardSigmoid", x);
      case SequenceOp::sigmoid: return file_.apply(turn_ % 2 == 0 ? "Sigmoid" : "Tanh", x);
      case SequenceOp::silu: return file_.silu(x);
      case SequenceOp::gelu: return file_.gelu(x);
      case SequenceOp::gelu_tanh: return file_.gelu_tanh(x);
      case SequenceOp::root: return file_.apply("Sqrt", x);
      case SequenceOp::square: return file_.with_number("Pow", file_.apply("HardSigmoid", x), 2);
      case SequenceOp::arithmetic: return file_.add(x, file_.apply("Neg", x));
      case SequenceOp::broadcast:
        return file_.apply("Add", x, {file_.weight(random_.chance(0.5) ? Dims{columns} : Dims{rows, 1})});
      case SequenceOp::divide: return file_.apply("Div", x, {file_.apply("Exp", {file_.weight({rows, 1})}).name});
      case SequenceOp::select: return file_.select(x);
      case SequenceOp::rounding: return file_.apply("Neg", file_.rounded(x));
      case SequenceOp::softmax: return file_.apply("Softmax", x);
      case SequenceOp::norm: return file_.layer_norm(x);
      case SequenceOp::skip_norm: return file_.layer_norm(file_.add(x, file_.apply("Neg", x)));
      case SequenceOp::mean: return file_.add(x, file_.reduce("ReduceMean", x, {2}));
      case SequenceOp::column_mean: return file_.add(x, file_.reduce("ReduceMean", x, {1}));
      case SequenceOp::rms_norm: return file_.rms_norm(x);
      case SequenceOp::length: return file_.add(x, file_.reduce("ReduceL2", x, {2}));
      case SequenceOp::column_length: return file_.add(x, file_.reduce("ReduceL2", x, {1}));
      case SequenceOp::roll: {
        const int axis = 1 + static_cast<int>(turn_ % 2);
        const Value first = file_.slice(x, axis, 0, x.dim(axis) / 2);
        return file_.concat(file_.slice(x, axis, x.dim(axis) / 2, x.dim(axis)), first, axis);
      }
      case SequenceOp::pad: return file_.apply("Neg", file_.pad(x, 1 + static_cast<int>(turn_ % 2), 1));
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
    Value x = file_.input({1, channels + (blocked ? 0 : 2), side, side});
    if (blocked) x = file_.pool("MaxPool", x, 1, 1);
    for (Dim layer = std::max<Dim>(2, repeats_for(x) / 3); layer > 0; --layer) x = sweep(op, x, side);
    return x;
  }

  Value sweep(ImageOp op, const Value& x, Dim side) {
    const auto pooled = [&](const char* type) {
      return x.dim(2) > 12 && random_.chance(0.3) ? file_.pool(type, x, random_.between(2, 3), 2)
                                                  : file_.pool(type, x, turn_ % 2 == 0 ? 3 : 5, 1);
    };
    switch (op) {
      case ImageOp::dense_norm:
        return file_.concat(x, file_.convolution(file_.apply("Relu", file_.batch_norm(x)), {16}), 1);
      case ImageOp::blocked_pool: return pooled(random_.chance(0.5) ? "MaxPool" : "AveragePool");
      case ImageOp::gate: return file_.convolution(gated(x), {x.dim(1), 1, 1, x.dim(1)});
      case ImageOp::channel_norm: {
        const Value normed = file_.transpose(file_.layer_norm(file_.transpose(x, {0, 2, 3, 1})), {0, 3, 1, 2});
        return file_.convolution(normed, {x.dim(1), 1, 1, x.dim(1)});
      }
      case ImageOp::blocked_resize: return file_.pool("MaxPool", file_.resize(x, "linear", 2 * side), 2, 2);
      case ImageOp::instance_norm: return file_.instance_norm(x);
      case ImageOp::batch_norm: return file_.batch_norm(x);
      case ImageOp::max_pool: return pooled("MaxPool");
      case ImageOp::average_pool: return pooled("AveragePool");
      case ImageOp::global_pool: return file_.add(x, file_.global_pool(x));
      default:
        return file_.resize(x, op == ImageOp::linear_resize ? "linear" : "nearest", x.dim(2) == side ? 2 * side : side);
    }
  }

  detail::calibration::RandomChoices random_;
  std::size_t turn_;
  ProbeFile file_;
};

}  // namespace flopwise::cli::ort
