// Which of onnxruntime's sweeping kernels runs an op that has no filters, and on how many elements and rows.
#pragma once

#include <algorithm>
#include <vector>

#include "flopwise/latency/onnxruntime/rewriting.hpp"

namespace flopwise::detail::onnxruntime {

struct SweepChoice {
  Kernel kernel;
  double elements;
  double rows = 0;
  bool guessed = false;  ///< The op has another kernel, which no calibration runs.
};

inline double size_of(const Shape<>& shape, int first_axis = 0) {
  double size = 1;
  for (int axis = std::max(first_axis, 0); axis < shape.rank(); ++axis) size *= static_cast<double>(shape[axis]);
  return size;
}

/// How many runs a tensor has, if each spans the axes from `first_axis` on.
inline double rows_of(const Shape<>& shape, int first_axis) {
  return size_of(shape) / std::max(1.0, size_of(shape, first_axis));
}

inline SweepChoice function_sweep(const Pointwise& op, double elements) {
  switch (op.function) {
    case Unary::relu:
    case Unary::relu6:
    case Unary::clip:
    case Unary::negate:
    case Unary::abs: return {Kernel::clamp, elements};
    case Unary::leaky_relu:
    case Unary::hard_sigmoid: return {Kernel::ramp, elements};
    case Unary::hard_swish: return {Kernel::ramp, 2 * elements};  // It is spelled out, with a product.
    case Unary::sigmoid:
    case Unary::tanh: return {Kernel::sigmoid, elements};
    case Unary::silu: return {Kernel::silu, elements};
    case Unary::erf:
    case Unary::gelu: return {Kernel::gelu, elements};
    case Unary::gelu_tanh: return {Kernel::gelu_tanh, elements};
    case Unary::sqrt:
    case Unary::reciprocal: return {Kernel::root, elements};
    default: return {Kernel::gelu, elements, 0, true};
  }
}

/// The inner loop covers the last axes along which the same operands are repeated.
inline SweepChoice arithmetic_sweep(Binary operation, const Shape<>& a, const Shape<>& b, const Shape<>& out) {
  const auto repeated = [](const Shape<>& shape, int back) { return back > shape.rank() || shape[-back] == 1; };
  int back = 1;
  for (int pattern = -1; back <= out.rank(); ++back) {
    if (out[-back] == 1) continue;
    const int here = (repeated(a, back) ? 1 : 0) + (repeated(b, back) ? 2 : 0);
    if (pattern >= 0 && here != pattern) break;
    pattern = here;
  }
  const double elements = size_of(out), rows = rows_of(out, out.rank() - back + 1);
  const Kernel plain = size_of(a) == size_of(b) ? Kernel::arithmetic : Kernel::broadcast;
  switch (operation) {
    case Binary::add:
    case Binary::subtract:
    case Binary::multiply: return {plain, elements, rows};
    case Binary::divide: return {Kernel::divide, elements, rows};
    case Binary::pow: return {Kernel::square, elements, 0, size_of(b) > 1};
    default: return {plain, elements, rows, true};
  }
}

/// Axes of size 1 do not count, and neighbours that stay neighbours move as one.
inline SweepChoice transposing_sweep(const Shape<>& shape, const std::vector<int>& order) {
  std::vector<int> moved;
  for (const int axis : order)
    if (shape[axis] != 1) moved.push_back(axis);
  std::vector<int> sorted = moved;
  std::sort(sorted.begin(), sorted.end());
  const auto place = [&](int axis) { return std::find(sorted.begin(), sorted.end(), axis) - sorted.begin(); };
  int pieces = 0, last_piece = 0;
  for (std::size_t i = 0; i < moved.size(); ++i) {
    if (i > 0 && place(moved[i]) == place(moved[i - 1]) + 1) continue;
    ++pieces;
    last_piece = moved[i];
  }
  const double elements = size_of(shape);
  if (pieces <= 1) return {Kernel::copy, elements};
  if (moved.back() == sorted.back()) return {Kernel::transpose_rows, elements, rows_of(shape, last_piece)};
  const bool matrices = pieces == 2 || (pieces == 3 && moved[0] == sorted[0]);
  return {matrices ? Kernel::transpose_matrices : Kernel::transpose_elements, elements};
}

inline SweepChoice reducing_sweep(const Reduce& op, const Shape<>& in, const Shape<>& out) {
  int last = in.rank() - 1;
  while (last > 0 && in[last] == 1) --last;
  const bool plain = op.kind <= Reduction::min, along_rows = last < 0 || op.reduces(last, in.rank());
  if (!plain)
    return {along_rows ? Kernel::row_lengths : Kernel::column_lengths, size_of(in), size_of(out),
            op.kind != Reduction::l2};
  return {along_rows ? Kernel::reduce_rows : Kernel::reduce_columns, size_of(in), size_of(out)};
}

/// A copy goes in runs that end where the two shapes last differ.
inline double copied_rows(const Shape<>& whole, const Shape<>& part) {
  int back = 1;
  while (back < std::min(whole.rank(), part.rank()) && whole[-back] == part[-back]) ++back;
  return rows_of(part, part.rank() - back);
}

/// Of a node that is no convolution, pool, product, permutation or resizing.
inline SweepChoice sweep_of(const Graph& graph, const Node& node) {
  const auto shape = [&](TensorId id) -> const Shape<>& { return graph.tensor(id).spec.shape; };
  const Shape<> none{};
  const Shape<>& out = node.outputs.empty() ? none : shape(node.outputs[0]);
  const Shape<>& in = node.inputs.empty() ? out : shape(node.inputs[0]);
  const double elements = size_of(out);
  if (const std::optional<Binary> operation = operation_of(node)) {
    SweepChoice choice = arithmetic_sweep(*operation, in, node.inputs.size() > 1 ? shape(node.inputs[1]) : none, out);
    choice.elements *= std::max(1.0, static_cast<double>(node.inputs.size()) - 1);
    return choice;
  }
  if (const auto* op = node.as<Pointwise>()) return function_sweep(*op, elements);
  if (const auto* op = node.as<Reduce>()) return reducing_sweep(*op, in, out);
  if (const auto* op = node.as<LayerNorm>()) return {Kernel::layer_norm, elements, rows_of(in, in.rank() - op->axes)};
  if (const auto* op = node.as<Softmax>())
    return {Kernel::softmax, elements, rows_of(in, in.rank() - 1), axis_index(op->axis, in.rank()) + 1 != in.rank()};
  if (is_one_of(OpList<LogSoftmax>{}, node)) return {Kernel::softmax, elements, rows_of(in, in.rank() - 1), true};
  if (is_one_of(OpList<RMSNorm>{}, node)) return {Kernel::rms_norm, elements, rows_of(in, in.rank() - 1)};
  if (is_one_of(OpList<InstanceNorm>{}, node)) return {Kernel::instance_norm, elements, rows_of(in, 2)};
  if (is_one_of(OpList<GroupNorm<>>{}, node)) return {Kernel::instance_norm, 3 * elements, rows_of(in, 2), true};
  if (is_one_of(OpList<BatchNorm>{}, node)) return {Kernel::batch_norm, elements, rows_of(in, 2)};
  if (is_one_of(OpList<GlobalPool, AdaptivePool<1>, AdaptivePool<2>, AdaptivePool<3>>{}, node))
    return {Kernel::global_pool, size_of(in), elements, size_of(out, 2) > 1 && node.as<GlobalPool>() == nullptr};
  if (is_one_of(OpList<Where>{}, node)) return {Kernel::select, elements};
  if (is_one_of(OpList<Quantize>{}, node)) return {Kernel::quantize, elements};
  if (is_one_of(OpList<Dequantize, Cast>{}, node)) return {Kernel::dequantize, elements};
  if (const auto* op = node.as<Pad<>>())
    return {Kernel::pad, elements, copied_rows(out, in), op->mode != PadMode::constant};
  if (is_one_of(OpList<Concat, Stack, Expand<>, Tile>{}, node)) {
    const double rows = copied_rows(out, in) * static_cast<double>(node.inputs.size());
    return {Kernel::copy, elements, node.inputs.size() == 1 ? rows * elements / std::max(1.0, size_of(in)) : rows};
  }
  if (const auto* op = node.as<Gather>(); op != nullptr && op->indexing == Indexing::slices)
    return {Kernel::copy, elements, elements / std::max(1.0, size_of(in, axis_index(op->axis, in.rank()) + 1))};
  if (is_one_of(OpList<Embedding<>>{}, node)) return {Kernel::copy, elements, size_of(in)};
  if (is_one_of(OpList<Split<>, Slice<>>{}, node)) {
    SweepChoice choice{Kernel::copy, 0};
    for (const TensorId part : node.outputs) {
      choice.elements += size_of(shape(part));
      choice.rows += copied_rows(in, shape(part));
    }
    return choice;
  }
  // Any other op is taken for a pass of plain arithmetic for each of its FLOPs, and at least one.
  const double flops = node.cost.flops().to_double() / node.runs.to_double();
  return {Kernel::arithmetic, std::max(flops, 2 * elements), 0, true};
}

}  // namespace flopwise::detail::onnxruntime
