// What TensorFlow's profiler prints, omissions and all.
//
// A node from a TensorFlow graph is read by its source op. Any other is read as Keras 3.15 lowers that op on
// TensorFlow 2.19, traced at a fixed batch.
#pragma once

#include <string_view>

#include "flopwise/conventions/reading.hpp"
#include "flopwise/conventions/tensorflow_keras.hpp"
#include "flopwise/conventions/tensorflow_statistics.hpp"

namespace flopwise::detail {

/// Why the profiler's figure for a TensorFlow op differs from what is executed.
inline const char* tensorflow_difference(const Node& node, const ProfiledNode& seen) {
  if (node.runs == 0) return "counts a branch that is not taken";
  if (node.runs != 1) return "counts a loop body once";
  if (node.folded()) return "counts arithmetic on shapes and constants";
  switch (tensorflow_statistic(node.source_op).kind) {
    case Statistic::matmul: return "takes the wrong axis of a transposed batched product";
    case Statistic::input_gradient:
    case Statistic::filter_gradient:
      return seen.channels_first ? "skips this op in NCHW"
                                 : "sizes a transposed or gradient convolution by its larger side";
    case Statistic::pool: return seen.channels_first ? "skips this op in NCHW" : "leaves out an average's division";
    case Statistic::max_pool_gradient:
    case Statistic::average_pool_gradient:
      return seen.channels_first ? "skips this op in NCHW" : "has its own formula for a pool's gradient";
    case Statistic::reduction:
    case Statistic::dilation: return "counts n - 1 operations to reduce n elements";
    case Statistic::l2_loss: return "counts three operations an element";
    default: break;
  }
  if (node.source_op == "Mean") return "leaves out an average's division";
  return node.source_op == "Neg" ? "counts a change of sign" : "";
}

inline Reading tensorflow_graph_reading(const Node& node, bool profiled) {
  if (!profiled) return {0, "does not enter function calls, If or While"};
  if (!has_tensorflow_statistic(node.source_op)) {
    if (node.cost.flops() == 0) return {0};
    if (node.source_op == "Einsum") return {0, "skips einsums"};
    if (node.source_op.starts_with("FusedBatchNorm")) return {0, "skips fused batch normalization"};
    if (node.source_op.find("Apply") != std::string_view::npos) return {0, "skips weight updates"};
    return {0, no_statistic};
  }
  // Another of the nodes that the TensorFlow node became has its figure.
  if (node.attribute("tensorflow.output") == nullptr) return {0};
  const ProfiledNode seen = ProfiledNode::of(node);
  const Count flops = tensorflow_node_flops(node.source_op, seen);
  if (node.setup) return {flops, "counts initializers"};
  return {flops, flops == node.cost.flops() ? "" : tensorflow_difference(node, seen)};
}

/// The profiler's figure for one node, with the reason for any difference from what is executed.
inline Reading tensorflow_reading(const Graph& graph, const Node& node) {
  if (!node.counted()) return {};
  if (const Attribute* mark = node.attribute("tensorflow.profiled"))
    return tensorflow_graph_reading(node, mark->ints != std::vector<Dim>{0});
  if (node.folded()) return {0};
  // A view that PyTorch made may be spelled as a gather, but has no indices to compute with.
  if (node.source_op.starts_with("aten.") && node.cost.flops() + node.cost.bytes_written == 0) return {0};
  Reading reading;
  visit_op(BuiltinOps{}, node, [&](const auto& op) { reading = KerasLowering(graph, node).read(op); });
  if (reading.flops && node.runs != 1) return {0, node.cost.flops() == 0 ? "" : no_loops};
  if (reading.flops == node.cost.flops()) reading.why = "";
  return reading;
}

}  // namespace flopwise::detail
