// Finds the conversions around an op: where its operands come from integers, and where its results become integers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "flopwise/model/graph_edit.hpp"
#include "flopwise/model/rescaling.hpp"

namespace flopwise::detail {

// Whether the node only picks or rearranges elements of its first input, and so works on quantized ones as well.
inline bool carries_values(const Node& node) {
  if (node.outputs.size() != 1 || node.as<Rescaling>() != nullptr) return false;
  bool picks = false;
  visit_op(OpList<Pool<1>, Pool<2>, Pool<3>>{}, node, [&](const auto& pool) { picks = pool.kind == Pooling::max; });
  return picks || is_view(node) ||
         is_one_of(OpList<Permute, Slice<>, Gather, Expand<>, Tile, Roll<>, BlockShuffle>{}, node);
}

// Whether a conversion treats all elements alike.
inline bool is_per_tensor(const GraphEdit& edit, const Node& conversion) {
  const auto* quantize = conversion.as<Quantize>();
  const auto* dequantize = conversion.as<Dequantize>();
  if ((quantize != nullptr && quantize->quantization.block > 0) ||
      (dequantize != nullptr && dequantize->quantization.block > 0))
    return false;
  return std::all_of(conversion.inputs.begin() + 1, conversion.inputs.end(),
                     [&](TensorId id) { return edit.spec(id).elements() == 1; });
}

// The way from integers to an operand: a `Dequantize` or the subtraction of a zero point, then nodes that carry values.
struct Origin {
  NodeId conversion = no_id;
  std::vector<NodeId> carriers{};  // In the order in which they run.
  AnyOp op{};                      // The conversion as it would apply after them, to the operand in this shape.
  Shape<> shape{};
};

// Moves a conversion with a scale for each channel past the carriers. Views keep the order of the elements, and a
// permutation only moves the axis.
inline bool move_past_carriers(const GraphEdit& edit, Origin& origin) {
  for (const NodeId id : origin.carriers) {
    const Node& node = edit.nodes[id];
    if (is_view(node)) continue;
    const auto* permute = node.as<Permute>();
    const auto* dequantize = origin.op.as<Dequantize>();
    if (permute == nullptr || dequantize == nullptr || dequantize->quantization.block > 0 ||
        origin.shape != edit.spec(node.inputs[0]).shape)
      return false;
    Dequantize moved = *dequantize;
    const int rank = origin.shape.rank();
    for (int axis = 0; axis < rank; ++axis)
      if (axis_index(permute->order[axis], rank) == axis_index(dequantize->quantization.axis, rank))
        moved.quantization.axis = axis;
    origin.op = moved;
    origin.shape = edit.spec(node.outputs[0]).shape;
  }
  return true;
}

inline std::optional<Origin> origin_of(const GraphEdit& edit, TensorId operand) {
  Origin origin;
  TensorId x = operand;
  for (; edit.producer(x) != no_id && edit.is_read_once(x) && carries_values(edit.nodes[edit.producer(x)]);
       x = edit.nodes[edit.producer(x)].inputs[0])
    origin.carriers.push_back(edit.producer(x));
  std::ranges::reverse(origin.carriers);
  origin.conversion = edit.producer(x);
  if (origin.conversion == no_id) return std::nullopt;
  const Node& node = edit.nodes[origin.conversion];
  if (node.as<Dequantize>() == nullptr && !subtracts_zero_point(edit, node)) return std::nullopt;
  const bool uniform = is_per_tensor(edit, node);
  origin.op = node.op;
  origin.shape = edit.spec(uniform ? operand : x).shape;
  return uniform || move_past_carriers(edit, origin) ? std::optional(origin) : std::nullopt;
}

// The way from a result to integers: nodes that carry values, then a `Quantize`. Nothing else reads what is between.
struct Destination {
  std::vector<NodeId> carriers{};
  NodeId conversion = no_id;
};

// The node that alone reads a result of `head`, and runs as often; or null.
inline const Node* follower(const GraphEdit& edit, const Node& head, TensorId result) {
  const NodeId id = edit.sole_reader(result);
  if (id == no_id) return nullptr;
  const Node& node = edit.nodes[id];
  return node.runs == head.runs && node.outputs.size() == 1 && node.as<Rescaling>() == nullptr ? &node : nullptr;
}

inline std::optional<Destination> destination_of(const GraphEdit& edit, const Node& head, TensorId result) {
  Destination destination;
  for (TensorId x = result; const Node* node = follower(edit, head, x); x = node->outputs[0]) {
    if (node->inputs.empty() || node->inputs[0] != x) break;
    if (const auto* quantize = node->as<Quantize>()) {
      destination.conversion = edit.sole_reader(x);
      const bool fits = is_quantized_type(quantize->type) && (x == result || is_per_tensor(edit, *node));
      return fits ? std::optional(destination) : std::nullopt;
    }
    if (!carries_values(*node)) break;
    destination.carriers.push_back(edit.sole_reader(x));
  }
  return std::nullopt;
}

}  // namespace flopwise::detail
