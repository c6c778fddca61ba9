#pragma once
// The ops that lowering.hpp and einsum_lowering.hpp turn into steps, and the recurrent layers. See describe.hpp.

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "flopwise/latency/cpu/describe.hpp"

namespace flopwise::detail::cpu {

using LoweredOps = OpList<Gather, Embedding<>, Cast, Expand<>, Tile, Where, PReLU, Quantize, Dequantize, Resize<>,
                          Upsample, LogSoftmax, RotaryEmbedding<>, Einsum, Recurrent<>>;

inline void describe(const Gather* op, Specs<Dim> in, Layer& layer) {
  if (op->indexing == Indexing::tuples || op->batch_axes != 0) return;
  layer.axis = axis_index(op->axis, in[0].rank());
  if (op->indexing == Indexing::elements && in[0].shape.with(layer.axis, 1) != in[1].shape.with(layer.axis, 1)) return;
  layer.kind = LayerKind::gather;
  layer.options = op->indexing;
}

inline void describe(const Embedding<>* op, Specs<Dim> /*in*/, Layer& layer) {
  layer.kind = LayerKind::embedding;
  layer.sizes[0] = op->rows;
}

inline bool has_sign(ElementType type) { return !name_of(type).starts_with('u'); }

/// Every value is a float32 here, so most casts have nothing to do. A real number is taken to fit its integer type, and
/// an integer that may wrap is left to the reference kernel.
inline void describe(const Cast* op, Specs<Dim> in, Layer& layer) {
  const ElementType from = in[0].type, to = op->type;
  const bool widens = !is_float(from) && bit_size(to) > bit_size(from) && (!has_sign(from) || has_sign(to));
  if (from == to || from == ElementType::boolean || is_float(to) || (widens && to != ElementType::boolean)) {
    layer.kind = LayerKind::expand;
  } else if (to == ElementType::boolean || is_float(from)) {
    layer.kind = LayerKind::activation;
    layer.function = {to == ElementType::boolean ? Curve::is_set : Curve::truncate};
  }
}

inline void describe(const Expand<>* /*op*/, Specs<Dim> /*in*/, Layer& layer) { layer.kind = LayerKind::expand; }

/// The copy has an axis for each side and each repeat that is not 1.
inline void describe(const Tile* op, Specs<Dim> in, Layer& layer) {
  int axes = 0;
  for (int axis = 0; axis < in[0].rank(); ++axis) axes += (op->times[axis] > 1) + (in[0].shape[axis] > 1);
  if (axes <= max_rank) layer.kind = LayerKind::tile;
}

inline void describe(const Where* /*op*/, Specs<Dim> /*in*/, Layer& layer) { layer.kind = LayerKind::where; }

inline void describe(const PReLU* op, Specs<Dim> in, Layer& layer) {
  layer.kind = LayerKind::prelu;
  layer.axis = op->per_channel ? channel_axis(op->layout, in[0].rank()) : -1;
}

/// `function` holds the bounds of the type.
inline void describe(const Quantize* op, Specs<Dim> /*in*/, Layer& layer) {
  if (op->quantization.block > 0 || is_float(op->type)) return;
  const double values = std::ldexp(1.0, bit_size(op->type));
  const double lowest = has_sign(op->type) ? -values / 2 : 0;
  layer.kind = LayerKind::quantize;
  layer.options = op->quantization;
  layer.function = {.low = static_cast<float>(std::max(lowest, op->lowest)),
                    .high = static_cast<float>(std::min(lowest + values - 1, op->highest))};
}

inline void describe(const Dequantize* op, Specs<Dim> /*in*/, Layer& layer) {
  if (op->quantization.block > 0) return;
  layer.kind = LayerKind::dequantize;
  layer.options = op->quantization;
}

inline void describe_resize(const ResizeOptions& options, int rank, Layer& layer) {
  layer.kind = LayerKind::resize;
  layer.axis = channel_axis(options.layout, rank);
  layer.options = options;
}

inline void describe(const Resize<>* op, Specs<Dim> in, Layer& layer) {
  describe_resize(op->options, in[0].rank(), layer);
}

inline void describe(const Upsample* op, Specs<Dim> in, Layer& layer) {
  describe_resize(op->options, in[0].rank(), layer);
}

inline void describe(const LogSoftmax* op, Specs<Dim> in, Layer& layer) {
  layer.kind = LayerKind::log_softmax;
  layer.reduced = 1U << axis_index(op->axis, in[0].rank());
}

inline void describe(const RotaryEmbedding<>* op, Specs<Dim> in, Layer& layer) {
  if (op->rotated(in[0].shape) == 0) return;
  layer.kind = LayerKind::rotary;
  layer.options = *op;
}

/// All but diagonals, and products with more axes than a tensor can have.
inline void describe(const Einsum* op, Specs<Dim> in, Layer& layer) {
  const EinsumPlan<Dim> plan = op->plan(in);
  for (const auto& operand : plan.operands)
    for (std::size_t axis = 0; axis < operand.rank; ++axis)
      if (std::count(operand.axes.begin(), operand.axes.begin() + axis, operand.axes[axis]) > 0) return;
  for (const auto& step : plan.steps)
    if (std::popcount(step.left | step.right) > max_rank ||
        std::popcount(step.left & step.right & step.result) > max_rank - 2)
      return;
  layer.kind = LayerKind::einsum;
  layer.options = plan;
}

inline void describe(const Recurrent<>* op, Specs<Dim> in, Layer& layer) {
  const auto known = [](const std::optional<Pointwise>& function) { return !function || function_of(*function); };
  const RecurrentOptions<>& options = op->options;
  if (options.peepholes || options.clip > 0 || !known(options.activation) || !known(options.gate_activation)) return;
  layer.kind = LayerKind::recurrent;
  layer.options = RecurrentLayer{*op, op->sizes(in[0].shape),
                                 options.activation ? *function_of(*options.activation) : UnaryFunction{},
                                 options.gate_activation ? *function_of(*options.gate_activation) : UnaryFunction{}};
}

}  // namespace flopwise::detail::cpu
