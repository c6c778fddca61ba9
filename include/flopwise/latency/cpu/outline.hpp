#pragma once
// A model as the fast kernels see it: the few kinds of layer that they tell apart, without names or weights.

#include <algorithm>
#include <any>
#include <cstdint>
#include <vector>

#include "flopwise/core/small_vector.hpp"
#include "flopwise/latency/cpu/strided_view.hpp"
#include "flopwise/latency/cpu/unary_function.hpp"
#include "flopwise/ops/recurrent.hpp"

namespace flopwise::detail::cpu {

enum class LayerKind : std::uint8_t {
  other,     // runs on its reference kernel
  constant,  // does not run: its outputs are there beforehand
  reshape,
  permute,
  slice,  // one output or, for a split, several in a row along `axis`
  concat,
  stack,
  pad,
  roll,
  blocks,  // a permutation of the input seen with six axes
  unfold,
  convolution,
  transposed_convolution,
  linear,
  matmul,
  attention,
  max_pool,
  average_pool,
  mean,
  batch_norm,
  layer_norm,
  rms_norm,
  group_norm,
  softmax,
  activation,
  arithmetic,
  // Version 0.1.0 has none of these.
  expand,  // also a cast that changes no value
  tile,
  pick,  // a gather of one slice that is known beforehand
  gather,
  embedding,
  resize,
  mirror,  // padding with the input's own values
  reduce,
  log_softmax,
  batch_statistics,  // a BatchNorm that takes them from its input
  power,             // an activation that was written as a power
  where,
  prelu,
  quantize,
  dequantize,
  rotary,
  einsum,
  recurrent,
};

/// One spatial axis of a sliding window.
struct Sweep {
  Dim size = 1, stride = 1, dilation = 1, before = 0, after = 0;
};

/// Of attention.
struct HeadLayout {
  Dim queries = 1, keys = 1;  // how many heads each has
  bool packed = false;        // [batch, tokens, heads * size] rather than [batch, heads, tokens, size]
  Dim cached = -1;            // positions in the cache before this call, if there is one
  Dim diagonal = -1;          // if causal, the last key that the first query sees
  bool boolean_mask = false;  // rather than one that is added
};

struct RecurrentLayer {
  Recurrent<> op;
  RecurrentSizes<Dim> sizes;
  UnaryFunction activation, gate_activation;
};

struct Layer {
  LayerKind kind = LayerKind::other;
  std::size_t node = 0;  // its own place, here and in the graph
  SmallVector<std::size_t, 4> in, out;

  int axis = 0;          // of channels, or the one that the layer works along; for a norm, the first such
  unsigned reduced = 0;  // the axes of a mean or another reduction, as bits
  Dim groups = 1;
  std::array<Sweep, 3> window{};
  bool counts_padding = false;  // in an average
  bool convolves = false;       // of the kind `other`: its MACs are a convolution's
  bool transpose_a = false, transpose_b = false;
  bool swapped = false;   // the arithmetic takes the second input first
  bool prepared = false;  // it computes from weights alone, which is done at load
  HeadLayout heads{};
  float number = 0;  // a norm's epsilon, the scale of attention, or the value of padding
  UnaryFunction function{};
  Arithmetic arithmetic = Arithmetic::add;
  AxisOrder permutation{};
  AxisValues start{}, step = 1;  // of a slice; `start` also places the input of a pad or a roll
  PerAxis<6> sizes{};            // the six axes of blocks; how many windows an unfold has along each axis
  std::any options{};            // of the rarer kinds: the op, or what its `describe` says

  double flops = 0, macs = 0, bytes = 0, weight_values = 0;  // as counted, for one run
  double runs = 1;

  template <class T>
  [[nodiscard]] const T& options_as() const {
    return std::any_cast<const T&>(options);
  }
};

struct OutlineValue {
  Shape<> shape;
  double bytes = 0;
  bool fixed = false;  // a weight or a constant
  int uses = 0;        // by layers, and as an output of the model
};

struct Outline {
  std::vector<OutlineValue> values;
  std::vector<Layer> layers;
  std::vector<std::size_t> inputs, outputs;
  bool complete = true;

  [[nodiscard]] bool is_empty(std::size_t value) const { return values[value].shape.elements() == 0; }

  [[nodiscard]] bool touches_empty(const Layer& layer) const {
    const auto empty = [&](std::size_t value) { return is_empty(value); };
    return std::any_of(layer.in.begin(), layer.in.end(), empty) ||
           std::any_of(layer.out.begin(), layer.out.end(), empty);
  }
};

}  // namespace flopwise::detail::cpu
