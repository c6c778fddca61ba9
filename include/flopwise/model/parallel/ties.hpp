// Which axes of a node's tensors are one and the same, and so have to be cut together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "flopwise/model/graph_edit.hpp"
#include "flopwise/model/parallel/cuts.hpp"

namespace flopwise::detail::parallel {

// Axes of one label are tied, as in an einsum. An axis without a label cannot be cut.
using Labels = ByAxis<std::optional<int>>;

struct Ties {
  std::vector<Labels> tensors;  // Of the inputs, then the outputs.

  [[nodiscard]] bool has(std::size_t tensor, int label) const {
    return std::ranges::count(tensors[tensor].values, label) != 0;
  }
};

// Labels that follow the axes from the last one back, as broadcasting does.
inline Labels from_the_end(int rank) {
  Labels labels;
  for (int axis = 0; axis < rank; ++axis) labels[axis] = rank - 1 - axis;
  return labels;
}

inline bool is_reshape(const Node& node) { return is_one_of(OpList<Reshape<>, Flatten, Squeeze, Unsqueeze>{}, node); }

inline bool is_product(const Node& node) { return is_one_of(OpList<Linear<>, MatMul, Einsum>{}, node); }

// Whether a slice leaves out some of an axis.
inline bool shortens(const GraphEdit& edit, const Node& node, int axis) {
  return edit.spec(node.inputs[0]).shape[axis] != edit.spec(node.outputs[0]).shape[axis];
}

class TieFinder {
 public:
  TieFinder(const GraphEdit& edit, const Node& node) : edit_(edit), node_(node) {
    for (const TensorId id : node.inputs) ties_.tensors.push_back(from_the_end(edit.spec(id).rank()));
    for (const TensorId id : node.outputs) ties_.tensors.push_back(from_the_end(edit.spec(id).rank()));
  }

  // Nothing for an op that is not known to work on a part of its tensors.
  std::optional<Ties> find() && {
    using ByElement = OpList<Pointwise, Elementwise, Where, Dropout, TrainingDropout, Cast, Identity, Expand<>, Zeros<>,
                             Parameter<>, Buffer<>, LayerNorm, RMSNorm>;
    using Others = OpList<Linear<>, MatMul, Einsum, Permute, Concat, Split<>, Slice<>, Pad<>, Roll<>, Tile, Stack,
                          Triangle, Softmax, LogSoftmax, CumSum, Reduce, Gather, Scatter, Embedding<>, Quantize,
                          Dequantize, RotaryEmbedding<>, CausalConv1D, SequenceCache<>>;
    if (is_one_of(ByElement{}, node_) || visit_op(Others{}, node_, [&](const auto& op) { tie(op); })) return ties_;
    return std::nullopt;
  }

 private:
  static constexpr int spare = max_rank;  // A label that `from_the_end` never gives.

  [[nodiscard]] int rank(std::size_t input = 0) const { return edit_.spec(node_.inputs[input]).rank(); }
  [[nodiscard]] int result_rank() const { return edit_.spec(node_.outputs[0]).rank(); }
  Labels& input(std::size_t i = 0) { return ties_.tensors[i]; }
  Labels& result() { return ties_.tensors[node_.inputs.size()]; }

  void keep_all_whole() { std::ranges::fill(ties_.tensors, Labels{}); }
  void keep_whole(Dim axis) {
    for (Labels& labels : ties_.tensors) labels[axis_index(axis, rank())].reset();
  }
  void keep_whole(const Axes& axes) {
    for (int i = 0; i < axes.size(); ++i) keep_whole(axes[i]);
  }

  void tie(const Linear<>& /*op*/) { input()[rank() - 1] = spare; }
  void tie(const MatMul& op) {
    if (rank(0) < 2 || rank(1) < 2) return keep_all_whole();
    input(0)[rank(0) - 1] = op.transpose_a ? 1 : spare;
    input(0)[rank(0) - 2] = op.transpose_a ? spare : 1;
    input(1)[rank(1) - 1] = op.transpose_b ? spare : 0;
    input(1)[rank(1) - 2] = op.transpose_b ? 0 : spare;
  }
  void tie(const Einsum& op) {
    const std::vector<TensorSpec<>> in = edit_.specs(node_.inputs);
    const EinsumPlan<Dim> plan = op.plan(Specs<Dim>(in));
    for (std::size_t i = 0; i <= in.size(); ++i) {
      const auto& term = i < in.size() ? plan.operands[i] : plan.output;
      for (std::size_t axis = 0; axis < term.rank; ++axis)
        ties_.tensors[i].values.at(axis) = static_cast<int>(term.axes.at(axis));
    }
  }

  void tie(const Permute& op) {
    for (int axis = 0; axis < rank(); ++axis) result()[axis] = input()[axis_index(op.order[axis], rank())];
  }
  void tie(const Concat& op) {
    if (node_.inputs.size() > 1) keep_whole(op.axis);
  }
  void tie(const Split<>& op) { keep_whole(op.axis); }
  void tie(const Slice<>& /*op*/) {
    for (int axis = 0; axis < rank(); ++axis)
      if (shortens(edit_, node_, axis)) keep_whole(axis);
  }
  void tie(const Pad<>& op) {
    for (int i = 0; i < op.axes.size(); ++i)
      if (const auto& margin = op.margins.at(static_cast<std::size_t>(i)); margin.before != 0 || margin.after != 0)
        keep_whole(op.axes[i]);
  }
  void tie(const Roll<>& op) { keep_whole(op.axes); }
  void tie(const Tile& op) {
    for (int axis = 0; axis < rank(); ++axis)
      if (op.times[axis] != 1) keep_whole(axis);
  }
  void tie(const Stack& op) {
    const int at = axis_index(op.axis, result_rank());
    result()[at].reset();
    for (int axis = 0; axis < rank(); ++axis) result()[axis < at ? axis : axis + 1] = input()[axis];
  }
  void tie(const Triangle& /*op*/) { keep_whole(Axes(-2, -1)); }
  void tie(const Softmax& op) { keep_whole(op.axis); }
  void tie(const LogSoftmax& op) { keep_whole(op.axis); }
  void tie(const CumSum& op) { keep_whole(op.axis); }
  void tie(const CausalConv1D& /*op*/) { keep_whole(1); }
  void tie(const SequenceCache<>& /*op*/) { keep_whole(-2); }

  // Devices can add up their sums, so a summed axis keeps a label, which the result lacks.
  void tie(const Reduce& op) {
    result() = {};
    int next = 0;
    for (int axis = 0; axis < rank(); ++axis) {
      const bool reduced = op.axes.empty() || op.axes.contains(axis, rank());
      if (!reduced) result()[next] = input()[axis];
      if (!reduced || op.keep_dims) ++next;
      if (reduced && op.kind != Reduction::sum && op.kind != Reduction::mean) input()[axis].reset();
    }
  }

  // Likewise the rows of a table: each device finds those that it holds, and gives zeros for the others.
  void tie(const Gather& op) {
    if (op.indexing != Indexing::slices || op.batch_axes != 0) return keep_all_whole();
    const int at = axis_index(op.axis, rank());
    for (int axis = 0; axis < rank(); ++axis)
      input(0)[axis] = axis == at ? spare : result()[axis < at ? axis : axis + rank(1) - 1];
    for (int axis = 0; axis < rank(1); ++axis) input(1)[axis] = result()[at + axis];
  }
  // A cache of a fixed length is written in this way.
  void tie(const Scatter& op) {
    if (op.indexing == Indexing::tuples || rank(2) != rank(0)) return keep_all_whole();
    keep_whole(op.axis);
    if (op.indexing == Indexing::slices) input(1) = {};
  }
  void tie(const Embedding<>& /*op*/) {
    for (int axis = 0; axis < rank(); ++axis) input()[axis] = result()[axis];
  }

  void tie_scales(const Quantization& quantization) {
    for (std::size_t i = 1; i < node_.inputs.size(); ++i)
      if (rank(i) == 1 && rank() > 1 && edit_.spec(node_.inputs[i]).elements() > 1)
        input(i)[0] = input()[axis_index(quantization.axis, rank())];
  }
  void tie(const Quantize& op) { tie_scales(op.quantization); }
  void tie(const Dequantize& op) { tie_scales(op.quantization); }

  void tie(const RotaryEmbedding<>& op) {
    for (std::size_t i = 1; i < node_.inputs.size(); ++i) input(i) = {};
    keep_whole(-2);
    if (!op.options.heads) keep_whole(-1);
  }

  const GraphEdit& edit_;
  const Node& node_;
  Ties ties_;
};

inline std::optional<Ties> ties_of(const GraphEdit& edit, const Node& node) { return TieFinder(edit, node).find(); }

// The place among a product's inputs of the one activation that it multiplies by weights, if that is what it does.
inline std::optional<std::size_t> projected_input(const GraphEdit& edit, const Node& node) {
  if (node.as<Linear<>>() != nullptr) return edit.is_fixed(node.weights[0].tensor) ? std::optional(0U) : std::nullopt;
  if (!is_product(node) || node.inputs.size() != 2 || edit.is_fixed(node.inputs[0]) == edit.is_fixed(node.inputs[1]))
    return std::nullopt;
  return edit.is_fixed(node.inputs[0]) ? 1 : 0;
}

// A product of an activation with weights.
struct Projection {
  TensorId input = no_id;
  int input_axis = -1;   // The first that it sums over.
  int output_axis = -1;  // The first that the weights bring.
  Dim inputs = 1;
  Dim units = 1;
  bool batched = false;  // It has a matrix for each head or expert.
};

inline std::optional<Projection> as_projection(const GraphEdit& edit, const Node& node) {
  const std::optional<std::size_t> at = projected_input(edit, node);
  const std::optional<Ties> ties = at ? ties_of(edit, node) : std::nullopt;
  if (!at || !ties) return std::nullopt;
  const std::size_t last = node.inputs.size();
  const Shape<>& x = edit.spec(node.inputs[*at]).shape;
  const Shape<>& y = edit.spec(node.outputs[0]).shape;
  Projection found{node.inputs[*at]};
  for (int axis = x.rank(); axis-- > 0;) {
    const std::optional<int> label = ties->tensors[*at][axis];
    if (!label) return std::nullopt;
    if (!ties->has(last, *label)) {
      found.input_axis = axis;
      found.inputs *= x[axis];
    } else if (last == 2 && x[axis] > 1 && ties->has(1 - *at, *label)) {
      found.batched = true;
    }
  }
  for (int axis = y.rank(); axis-- > 0;)
    if (const std::optional<int> label = ties->tensors[last][axis]; label && !ties->has(*at, *label)) {
      found.output_axis = axis;
      found.units *= y[axis];
    }
  return found.input_axis < 0 || found.output_axis < 0 ? std::nullopt : std::optional(found);
}

}  // namespace flopwise::detail::parallel
