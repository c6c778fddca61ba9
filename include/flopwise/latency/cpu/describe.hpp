#pragma once
// Which ops have a fast kernel, and with what geometry. An op, or a form of one, that is not described here keeps the
// kind `other`. Ops come as pointers so that one that derives from a known op finds its base before `void`.

#include <cmath>

#include "flopwise/latency/cpu/outline.hpp"
#include "flopwise/model/graph_edit.hpp"
#include "flopwise/ops/block_permutation.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail::cpu {

using FastOps =
    OpList<Pointwise, Conv<2>, BatchNorm, Elementwise, Linear<>, MatMul, Permute, Conv<1>, Conv<3>, DepthwiseConv<1>,
           DepthwiseConv<2>, DepthwiseConv<3>, ConvTranspose<1>, ConvTranspose<2>, ConvTranspose<3>, Pool<1>, Pool<2>,
           Pool<3>, AdaptivePool<1>, AdaptivePool<2>, AdaptivePool<3>, GlobalPool, LayerNorm, RMSNorm, GroupNorm<>,
           InstanceNorm, Reduce, Softmax, Concat, Split<>, Slice<>, Pad<>, Attention<>, Stack, Roll<>, BlockShuffle,
           Unfold<1>, Unfold<2>, Unfold<3>, DeformConv<1>, DeformConv<2>, DeformConv<3>>;

/// Integers of up to 16 bits are taken for quantized real numbers, and wider ones for sizes and indices.
inline bool is_real(ElementType type) { return is_float(type) || is_quantized_type(type); }

inline void describe(const void* /*op*/, Specs<Dim> /*in*/, Layer& /*layer*/) {}

template <class T>
void describe_window(const T& op, const TensorSpec<>& x, Layer& layer) {
  layer.axis = channel_axis(op.options.layout, x.rank());
  for (int axis = 0; axis < T::spatial_rank; ++axis) {
    const WindowAxis<Dim> w = window_of(op, x, axis);
    layer.window[static_cast<std::size_t>(axis)] = {w.kernel, w.stride, w.dilation, w.before, w.after};
  }
}

template <class Self, int Rank, bool Transposed>
void describe(const ConvRules<Self, Rank, Transposed>* op, Specs<Dim> in, Layer& layer) {
  layer.kind = Transposed ? LayerKind::transposed_convolution : LayerKind::convolution;
  layer.groups = op->connections(in[0]).groups;
  describe_window(static_cast<const Self&>(*op), in[0], layer);
}

template <int Rank>
void describe(const Pool<Rank>* op, Specs<Dim> in, Layer& layer) {
  layer.kind = op->kind == Pooling::max ? LayerKind::max_pool : LayerKind::average_pool;
  layer.counts_padding = op->options.count_include_pad;
  describe_window(*op, in[0], layer);
}

inline void describe(const GlobalPool* op, Specs<Dim> in, Layer& layer) {
  const int rank = in[0].rank();
  layer.kind = op->kind == Pooling::average ? LayerKind::mean : LayerKind::reduce;
  if (op->kind == Pooling::max) layer.options = Reduction::max;
  layer.reduced = (1U << rank) - 2 - (1U << channel_axis(op->options.layout, rank));
}

/// When each side divides evenly it is a plain pool.
template <int Rank>
void describe(const AdaptivePool<Rank>* op, Specs<Dim> in, Layer& layer) {
  const Layout layout = op->options.layout;
  if (op->kind == Pooling::average && op->size == 1) {
    const GlobalPool global{op->kind, {.layout = layout}};
    return describe(&global, in, layer);
  }
  Pool<Rank> pool{op->kind, 1, {.layout = layout}};
  for (int axis = 0; axis < Rank; ++axis) {
    const Dim side = in[0].shape[spatial_axis(layout, axis)];
    if (side % op->size[axis] != 0) return;
    pool.kernel[axis] = side / op->size[axis];
  }
  describe(&pool, in, layer);
}

inline void describe(const Reduce* op, Specs<Dim> in, Layer& layer) {
  using enum Reduction;
  if (op->kind == mean) {
    if (!is_real(in[0].type)) return;
    layer.kind = LayerKind::mean;
  } else {
    if (op->kind == product || op->kind == log_sum_exp) return;
    layer.kind = LayerKind::reduce;
    layer.options = op->kind;
  }
  for (int axis = 0; axis < in[0].rank(); ++axis) layer.reduced |= op->reduces(axis, in[0].rank()) ? 1U << axis : 0;
}

inline void describe(const Linear<>* /*op*/, Specs<Dim> in, Layer& layer) {
  layer.kind = LayerKind::linear;
  layer.axis = in[0].rank() - 1;
}

inline void describe(const MatMul* op, Specs<Dim> in, Layer& layer) {
  if (in[0].rank() < 2 || in[1].rank() < 2) return;
  layer.kind = LayerKind::matmul;
  layer.transpose_a = op->transpose_a;
  layer.transpose_b = op->transpose_b;
}

inline void describe(const Attention<>* op, Specs<Dim> in, Layer& layer) {
  const AttentionOptions<>& options = op->options;
  if (options.chunk || options.sink != AttentionSink::none || options.values_in_keys || options.latent_size) return;
  const AttentionSizes<Dim> sizes = op->sizes(in);
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(sizes.key_size)));
  const bool causal_mask = options.causal != Causal::none;
  const bool boolean_mask = in.size() > 3 && in[3].type == ElementType::boolean;
  if (sizes.batch.rank() != 1 || in[0].shape[0] != in[1].shape[0] || in[0].shape[0] != in[2].shape[0] ||
      (options.window && *options.window < sizes.keys + sizes.queries) || options.softcap > 0 || !(scale > 0) ||
      (causal_mask && sizes.first_position < 0) ||
      (in.size() > 3 && (!(is_float(in[3].type) || boolean_mask) || in[3].rank() == 0)))
    return;
  layer.kind = LayerKind::attention;
  layer.number = static_cast<float>(scale);
  layer.heads = {sizes.heads,
                 sizes.kv_heads,
                 options.heads.has_value(),
                 options.cached ? Dim{*options.cached} : -1,
                 causal_mask ? sizes.first_position : -1,
                 boolean_mask};
}

inline void describe_norm(LayerKind kind, int axis, double epsilon, Layer& layer) {
  layer.kind = kind;
  layer.axis = axis;
  layer.number = static_cast<float>(epsilon);
}

inline void describe(const BatchNorm* op, Specs<Dim> in, Layer& layer) {
  describe_norm(op->uses_batch_statistics() ? LayerKind::batch_statistics : LayerKind::batch_norm,
                channel_axis(op->layout, in[0].rank()), op->epsilon, layer);
  if (op->uses_batch_statistics()) layer.groups = in[0].shape[layer.axis];
}

inline void describe(const LayerNorm* op, Specs<Dim> in, Layer& layer) {
  describe_norm(LayerKind::layer_norm, in[0].rank() - op->axes, op->epsilon, layer);
}

inline void describe(const RMSNorm* op, Specs<Dim> in, Layer& layer) {
  describe_norm(LayerKind::rms_norm, in[0].rank() - op->axes, op->epsilon, layer);
}

inline void describe(const GroupNorm<>* op, Specs<Dim> in, Layer& layer) {
  describe_norm(LayerKind::group_norm, channel_axis(op->options.layout, in[0].rank()), op->options.epsilon, layer);
  layer.groups = op->groups;
}

inline void describe(const InstanceNorm* op, Specs<Dim> in, Layer& layer) {
  describe_norm(op->running_stats ? LayerKind::batch_norm : LayerKind::group_norm,
                channel_axis(op->layout, in[0].rank()), op->epsilon, layer);
  layer.groups = in[0].shape[layer.axis];
}

inline void describe(const Softmax* op, Specs<Dim> in, Layer& layer) {
  layer.kind = LayerKind::softmax;
  layer.axis = axis_index(op->axis, in[0].rank());
}

inline std::optional<UnaryFunction> power_of(double exponent) {
  for (const auto& [known, curve] : {std::pair{2.0, Curve::square},
                                     {3, Curve::cube},
                                     {0.5, Curve::sqrt},
                                     {-0.5, Curve::rsqrt},
                                     {-1, Curve::reciprocal}})
    if (exponent == known) return UnaryFunction{curve};
  return std::nullopt;
}

inline std::optional<UnaryFunction> function_of(const Pointwise& op) {
  const auto a = static_cast<float>(op.a), b = static_cast<float>(op.b);
  const auto line = [](float slope, float offset) {
    return UnaryFunction{.curve = Curve::linear, .alpha = slope, .beta = offset};
  };
  switch (op.function) {
    case Unary::relu: return UnaryFunction{.low = 0};
    case Unary::relu6: return UnaryFunction{.low = 0, .high = 6};
    case Unary::clip: return UnaryFunction{.low = a, .high = b};
    case Unary::shift: return line(1, a);
    case Unary::subtract_from: return line(-1, a);
    case Unary::scale: return line(a, 0);
    case Unary::divide_by: return line(1 / a, 0);
    case Unary::negate: return line(-1, 0);
    case Unary::leaky_relu: return UnaryFunction{.curve = Curve::leaky, .alpha = a};
    case Unary::abs: return UnaryFunction{.curve = Curve::leaky, .alpha = -1};
    case Unary::elu: return UnaryFunction{.curve = Curve::elu, .alpha = a};
    case Unary::hard_sigmoid: return UnaryFunction{.curve = Curve::hard_sigmoid, .alpha = a, .beta = b};
    case Unary::hard_swish: return UnaryFunction{.curve = Curve::hard_swish, .alpha = a, .beta = b};
    case Unary::power: return power_of(op.a);
    case Unary::square: return UnaryFunction{Curve::square};
    case Unary::sqrt: return UnaryFunction{Curve::sqrt};
    case Unary::exp: return UnaryFunction{Curve::exp};
    case Unary::sigmoid: return UnaryFunction{Curve::sigmoid};
    case Unary::silu: return UnaryFunction{Curve::silu};
    case Unary::tanh: return UnaryFunction{Curve::tanh};
    case Unary::erf: return UnaryFunction{Curve::erf};
    case Unary::gelu: return UnaryFunction{Curve::gelu};
    case Unary::gelu_tanh: return UnaryFunction{Curve::gelu_tanh};
    case Unary::reciprocal: return UnaryFunction{Curve::reciprocal};
    case Unary::rsqrt: return UnaryFunction{Curve::rsqrt};
    case Unary::mish: return UnaryFunction{Curve::mish};
    case Unary::log: return UnaryFunction{Curve::log};
    case Unary::erfc: return UnaryFunction{Curve::erfc};
    case Unary::softplus: return UnaryFunction{Curve::softplus};
    case Unary::logical_not: return UnaryFunction{Curve::is_zero};
    case Unary::is_nan: return UnaryFunction{Curve::is_nan};
    default: return std::nullopt;
  }
}

inline void describe(const Pointwise* op, Specs<Dim> in, Layer& layer) {
  const std::optional<UnaryFunction> function = function_of(*op);
  if (!function || !(is_real(in[0].type) || op->function == Unary::logical_not)) return;
  layer.kind = op->function == Unary::power && op->a != 2 ? LayerKind::power : LayerKind::activation;
  layer.function = *function;
}

inline void describe(const Elementwise* op, Specs<Dim> in, Layer& layer) {
  if (in.size() != 2) return;
  switch (op->function) {
    case Binary::add: layer.arithmetic = Arithmetic::add; break;
    case Binary::subtract: layer.arithmetic = Arithmetic::subtract; break;
    case Binary::multiply: layer.arithmetic = Arithmetic::multiply; break;
    case Binary::divide:
      if (!is_real(in[0].type)) return;
      layer.arithmetic = Arithmetic::divide;
      break;
    case Binary::logical_or:
    case Binary::maximum: layer.arithmetic = Arithmetic::maximum; break;
    case Binary::logical_and:
    case Binary::minimum: layer.arithmetic = Arithmetic::minimum; break;
    case Binary::leaky: layer.arithmetic = Arithmetic::leaky; break;
    case Binary::squared_difference: layer.arithmetic = Arithmetic::squared_difference; break;
    case Binary::equal: layer.arithmetic = Arithmetic::equal; break;
    case Binary::logical_xor:
    case Binary::not_equal: layer.arithmetic = Arithmetic::not_equal; break;
    case Binary::greater:
    case Binary::less: layer.arithmetic = Arithmetic::less; break;
    case Binary::greater_equal:
    case Binary::less_equal: layer.arithmetic = Arithmetic::less_equal; break;
    default: return;
  }
  // Logic is that arithmetic only on ones and zeros.
  const bool logic =
      op->function == Binary::logical_or || op->function == Binary::logical_and || op->function == Binary::logical_xor;
  if (logic && (in[0].type != ElementType::boolean || in[1].type != ElementType::boolean)) return;
  layer.kind = LayerKind::arithmetic;
  layer.swapped = op->function == Binary::greater || op->function == Binary::greater_equal;
}

inline void describe(const Permute* op, Specs<Dim> in, Layer& layer) {
  layer.kind = LayerKind::permute;
  for (int axis = 0; axis < in[0].rank(); ++axis) layer.permutation[axis] = axis_index(op->order[axis], in[0].rank());
}

inline void describe(const Concat* op, Specs<Dim> in, Layer& layer) {
  layer.kind = LayerKind::concat;
  layer.axis = axis_index(op->axis, in[0].rank());
}

inline void describe(const Split<>* op, Specs<Dim> in, Layer& layer) {
  layer.kind = LayerKind::slice;
  layer.axis = axis_index(op->axis, in[0].rank());
}

inline void describe(const Slice<>* op, Specs<Dim> in, Layer& layer) {
  for (int i = 0; i < op->axes.size(); ++i) {
    const auto& cut = op->cuts[static_cast<std::size_t>(i)];
    const int axis = axis_index(op->axes[i], in[0].rank());
    if (cut.step < 0 || cut.step > in[0].shape[axis]) return;
    layer.start[axis] = cut.start;
    layer.step[axis] = cut.step;
  }
  layer.kind = in[0].rank() > 0 ? LayerKind::slice : LayerKind::reshape;
}

inline void describe(const Pad<>* op, Specs<Dim> in, Layer& layer) {
  for (int i = 0; i < op->axes.size(); ++i) {
    const auto& margin = op->margins[static_cast<std::size_t>(i)];
    if (margin.before < 0 || margin.after < 0) return;
    layer.start[axis_index(op->axes[i], in[0].rank())] = margin.before;
  }
  layer.kind = op->mode == PadMode::constant ? LayerKind::pad : LayerKind::mirror;
  if (layer.kind == LayerKind::mirror) layer.options = op->mode;
  layer.number = static_cast<float>(op->value);
}

inline void describe(const Stack* op, Specs<Dim> in, Layer& layer) {
  layer.kind = LayerKind::stack;
  layer.axis = axis_index(op->axis, in[0].rank() + 1);
}

inline void describe(const Roll<>* op, Specs<Dim> in, Layer& layer) {
  layer.kind = LayerKind::roll;
  for (int i = 0; i < op->axes.size(); ++i) {
    const int axis = axis_index(op->axes[i], in[0].rank());
    const Dim size = maximum(in[0].shape[axis], 1), rest = op->shifts[static_cast<std::size_t>(i)] % size;
    layer.start[axis] = rest < 0 ? rest + size : rest;
  }
}

inline void describe(const BlockShuffle* op, Specs<Dim> in, Layer& layer) {
  const BlockPermutation blocks = as_permutation(*op, in[0].shape);
  layer.kind = LayerKind::blocks;
  layer.sizes = blocks.sizes;
  for (int axis = 0; axis < 6; ++axis) layer.permutation[axis] = static_cast<int>(blocks.order[axis]);
}

/// The fast way pads a copy of the image, so it is not for padding that dwarfs the image.
template <int Rank>
void describe(const Unfold<Rank>* op, Specs<Dim> in, Layer& layer) {
  Shape<> padded = in[0].shape;
  for (int i = 0; i < Rank; ++i) {
    const WindowAxis<Dim> w = window_of(*op, in[0], i);
    if (w.before > w.input || w.after > w.input) return;
    padded = padded.with(spatial_axis(op->options.layout, i), w.before + w.input + w.after);
    layer.window[static_cast<std::size_t>(i)] = {w.kernel, w.stride, w.dilation, w.before, w.after};
    layer.sizes[i] = w.output;
  }
  layer.axis = channel_axis(op->options.layout, Rank + 2);
  if (padded.possible()) layer.kind = LayerKind::unfold;
}

template <int Rank>
void describe(const DeformConv<Rank>* /*op*/, Specs<Dim> /*in*/, Layer& layer) {
  layer.convolves = true;
}

}  // namespace flopwise::detail::cpu
