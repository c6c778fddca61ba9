// Folds a node that pads into the window of the convolution or pool after it.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwise/model/graph_edit.hpp"
#include "flopwise/model/rescaling.hpp"

namespace flopwise::detail {

// A padding node, and the conversions between it and a window op, the last one first.
struct PaddingPath {
  NodeId pad = no_id;
  std::vector<NodeId> conversions{};
  double zero = 0;  // The value at the padding node that reaches the window as 0.
};

// The one zero point of a conversion, if it has no more and that is known.
inline std::optional<double> sole_zero_point(const GraphEdit& edit, const Node& node, const Quantization* q) {
  if (q != nullptr && (q->block > 0 || (node.inputs.size() > 1 && edit.spec(node.inputs[1]).elements() != 1)))
    return std::nullopt;
  if (q != nullptr && node.inputs.size() < 3) return node.inputs.size() == 1 ? q->zero_point : 0;
  if (edit.spec(node.inputs.back()).elements() != 1) return std::nullopt;
  const auto values = edit.values(node.inputs.back());
  return values ? std::optional(values->front()) : std::nullopt;
}

inline std::optional<PaddingPath> path_to_padding(const GraphEdit& edit, const Node& window) {
  constexpr std::size_t most_conversions = 4;  // Files have one or two. A bound keeps the whole pass linear.
  PaddingPath path;
  for (TensorId x = window.inputs[0]; edit.is_read_once(x) && edit.producer(x) != no_id;) {
    const Node& node = edit.nodes[edit.producer(x)];
    if (node.as<Rescaling>() != nullptr || node.runs != window.runs) break;
    if (node.as<Pad<>>() != nullptr) {
      path.pad = edit.producer(x);
      return edit.spec(node.inputs[0]).type == edit.spec(x).type ? std::optional(path) : std::nullopt;
    }
    std::optional<double> zero_point;
    if (const auto* quantize = node.as<Quantize>()) {
      if (sole_zero_point(edit, node, &quantize->quantization) == path.zero) zero_point = 0;
    } else if (const auto* dequantize = node.as<Dequantize>(); dequantize != nullptr && path.zero == 0) {
      zero_point = sole_zero_point(edit, node, &dequantize->quantization);
    } else if (path.zero == 0 && subtracts_zero_point(edit, node)) {
      zero_point = sole_zero_point(edit, node, nullptr);
    }
    if (!zero_point || path.conversions.size() == most_conversions) break;
    path.zero = *zero_point;
    path.conversions.push_back(edit.producer(x));
    x = node.inputs[0];
  }
  return std::nullopt;
}

// The op's own padding on the input `x` with that of `pad` added, if that only widens spatial axes.
template <class Op>
std::optional<Padding<Op::spatial_rank>> joined_padding(const Op& op, const TensorSpec<>& x, const Pad<>& pad) {
  Padding<Op::spatial_rank> padding;
  for (int axis = 0; axis < Op::spatial_rank; ++axis) {
    const WindowAxis<Dim> own = window_of(op, x, axis);
    padding.before[axis] = own.before;
    padding.after[axis] = own.after;
  }
  for (int i = 0; i < pad.axes.size(); ++i) {
    const auto& margin = pad.margins[static_cast<std::size_t>(i)];
    if (margin.before == 0 && margin.after == 0) continue;
    const int axis = axis_index(pad.axes[i], x.rank()) - spatial_axis(op.options.layout, 0);
    if (axis < 0 || axis >= Op::spatial_rank || margin.before < 0 || margin.after < 0 ||
        __builtin_add_overflow(padding.before[axis], margin.before, &padding.before[axis]) ||
        __builtin_add_overflow(padding.after[axis], margin.after, &padding.after[axis]))
      return std::nullopt;
  }
  return padding;
}

// Whether a pool with the joined padding gives what the pool gave after the padding node. An average must divide by
// all taps. A maximum ignores its own padding, so no window may lie wholly in it, and the padded value must never win.
template <int Rank>
bool pools_alike(const GraphEdit& edit, const Node& node, const PaddingPath& path, const Padding<Rank>& joined) {
  const Pool<Rank>& pool = *node.as<Pool<Rank>>();
  const Node& pad = edit.nodes[path.pad];
  const double value = pad.as<Pad<>>()->value;
  if (pool.options.ceil_mode) return false;
  bool padded_itself = false;
  bool always_overlaps = edit.spec(pad.inputs[0]).elements() > 0;
  for (int axis = 0; axis < Rank; ++axis) {
    const WindowAxis<Dim> own = window_of(pool, edit.spec(node.inputs[0]), axis);
    padded_itself = padded_itself || own.before > 0 || own.after > 0;
    always_overlaps =
        always_overlaps && own.dilation == 1 && joined.before[axis] < own.kernel && joined.after[axis] < own.kernel;
  }
  if (pool.kind == Pooling::average) return value == path.zero && (pool.options.count_include_pad || !padded_itself);
  const NodeId source = edit.producer(pad.inputs[0]);
  const auto* activation = source != no_id ? edit.nodes[source].as<Pointwise>() : nullptr;
  const bool rectified = activation != nullptr && is_float(edit.spec(pad.inputs[0]).type) &&
                         (activation->function == Unary::relu || activation->function == Unary::relu6);
  return always_overlaps && (value <= std::numeric_limits<float>::lowest() || (rectified && value <= 0));
}

// The node's op with the padding in it, or none.
inline AnyOp with_padding(const GraphEdit& edit, const Node& node, const PaddingPath& path) {
  using Windows = OpList<Conv<1>, Conv<2>, Conv<3>, DepthwiseConv<1>, DepthwiseConv<2>, DepthwiseConv<3>, Pool<1>,
                         Pool<2>, Pool<3>>;
  const Pad<>& pad = *edit.nodes[path.pad].as<Pad<>>();
  AnyOp result;
  if (pad.mode != PadMode::constant) return result;
  visit_op(Windows{}, node, [&]<class Op>(Op op) {
    const auto padding = joined_padding(op, edit.spec(node.inputs[0]), pad);
    if (!padding) return;
    if constexpr (std::is_same_v<Op, Pool<Op::spatial_rank>>) {
      if (!pools_alike(edit, node, path, *padding)) return;
      op.options.count_include_pad = true;
    } else if (pad.value != path.zero) {
      return;
    }
    op.options.padding = *padding;
    result = op;
  });
  return result;
}

inline bool fold_padding_into(GraphEdit& edit, NodeId id) {
  const Node& node = edit.nodes[id];
  if (!edit.is_live(id) || !is_one_of(ConvolutionOps{} + OpList<Pool<1>, Pool<2>, Pool<3>>{}, node) ||
      node.as<Rescaling>() != nullptr)
    return false;
  const auto path = path_to_padding(edit, node);
  const AnyOp op = path ? with_padding(edit, node, *path) : AnyOp{};
  if (!op) return false;

  const TensorId unpadded = edit.nodes[path->pad].inputs[0];
  const NodeId first = path->conversions.empty() ? id : path->conversions.back();
  Node reader = edit.nodes[first];
  reader.inputs[0] = unpadded;
  edit.replace(first, std::move(reader));
  for (const NodeId step : path->conversions)
    edit.tensors[edit.nodes[step].outputs[0]].spec.shape = edit.spec(unpadded).shape;
  for (const NodeId step : path->conversions) edit.recount(edit.nodes[step]);
  edit.nodes[id].op = op;
  edit.recount(edit.nodes[id]);
  return true;
}

// Gives the number of padding nodes that were folded.
inline std::size_t fold_padding(GraphEdit& edit) {
  std::size_t count = 0;
  for (NodeId id = 0; id < edit.nodes.size(); ++id)
    while (fold_padding_into(edit, id)) ++count;
  return count;
}

}  // namespace flopwise::detail
