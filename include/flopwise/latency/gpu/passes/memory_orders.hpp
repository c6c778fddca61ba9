// How the tensors of a captured PyTorch graph lie in memory. An elementwise kernel is vectorised only if all its
// tensors lie alike, and takes two to three times as long otherwise.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "flopwise/latency/cpu/strided_view.hpp"
#include "flopwise/model/graph_edit.hpp"

namespace flopwise::detail::gpu {

// How a node's operands lie, against what its kernel wants.
enum class Access : std::uint8_t {
  dense,
  strided,     // with gaps or in another order, but with the same axis innermost
  transposed,  // with another axis innermost
  needless,    // a copy into the order that the tensor has on a GPU anyway
};

inline bool moves_bytes(const Node& node) { return node.cost.bytes_read != 0 || node.cost.bytes_written != 0; }

class MemoryOrders {
 public:
  explicit MemoryOrders(const Graph& graph) : graph_(graph) {
    views_.reserve(graph.tensors().size());
    for (const GraphTensor& tensor : graph.tensors()) views_.push_back(dense(tensor.spec.shape, {}));
  }

  // Nodes come in the graph's order.
  Access follow(const Node& node) {
    if (!node.op || node.inputs.empty() || node.outputs.empty() || !is_sized(node)) return Access::dense;
    const cpu::StridedView& x = views_[node.inputs[0]];
    cpu::StridedView& y = views_[node.outputs[0]];
    if (is_view(node) || (!moves_bytes(node) && is_one_of(MovementOps{}, node))) {
      for (const TensorId output : node.outputs) views_[output] = shown(node, x, views_[output]);
      return Access::dense;
    }
    if (node.as<flopwise::Attention<>>() != nullptr && y.rank() == 4) y = dense(y.shape, {{0, 2, 1, 3}});
    if (node.as<Conv<2>>() != nullptr || node.as<DepthwiseConv<2>>() != nullptr) {
      if (bit_size(graph_.tensor(node.outputs[0]).spec.type) > 16 && !x.dense_in(channels_last)) return Access::dense;
      y = dense(y.shape, channels_last);
      return graph_.tensor(node.inputs[0]).producer == no_id ? Access::dense : access(x, channels_last);
    }
    if (node.as<Linear<>>() != nullptr || node.as<LayerNorm>() != nullptr) return access(x, {});
    if (node.as<Permute>() != nullptr) {
      const Access found = access(shown(node, x, y), {});
      const bool only_if_needed = node.source_op == "aten.contiguous" || node.source_op == "aten.reshape";
      return found == Access::dense && only_if_needed ? Access::needless : found;
    }
    if (node.as<Concat>() != nullptr) {
      const auto all_in = [&](const cpu::AxisOrder& order) {
        return std::ranges::all_of(node.inputs, [&](TensorId id) { return views_[id].dense_in(order); });
      };
      if (all_in({})) return Access::dense;
      if (y.rank() != 4 || !all_in(channels_last)) return Access::strided;
      y = dense(y.shape, channels_last);
    }
    if (is_one_of(ElementwiseOps{} + OpList<BatchNorm, Pool<2>, AdaptivePool<2>>{}, node))
      return follow_operands(node, y);
    return Access::dense;
  }

 private:
  static constexpr cpu::AxisOrder channels_last{{0, 2, 3, 1}};

  static cpu::StridedView dense(const Shape<>& shape, const cpu::AxisOrder& order) {
    return cpu::dense_view(shape, order, 0);
  }

  [[nodiscard]] bool is_sized(const Node& node) const {
    const auto sized = [&](TensorId id) { return graph_.tensor(id).known && graph_.tensor(id).spec.elements() > 0; };
    return std::ranges::all_of(node.inputs, sized) && std::ranges::all_of(node.outputs, sized);
  }

  // The result of a view. `plain` is how it lies if nothing more is known.
  static cpu::StridedView shown(const Node& node, const cpu::StridedView& x, const cpu::StridedView& plain) {
    if (const auto* permute = node.as<Permute>()) {
      cpu::AxisOrder axes;
      for (int axis = 0; axis < x.rank(); ++axis)
        axes[axis] = static_cast<int>((permute->order[axis] + x.rank()) % x.rank());
      return cpu::permuted(x, axes);
    }
    if (node.as<Expand<>>() != nullptr) return cpu::broadcast(x, plain.shape);
    if (is_one_of(OpList<Slice<>, Split<>>{}, node) && x.rank() == plain.rank()) return {plain.shape, x.strides};
    return x.shape.elements() == plain.shape.elements() ? cpu::reshaped(x, plain.shape).value_or(plain) : plain;
  }

  static Access access(const cpu::StridedView& x, const cpu::AxisOrder& wanted) {
    if (x.dense_in(wanted)) return Access::dense;
    int place = x.rank() - 1;
    while (place > 0 && x.shape[wanted[place]] == 1) --place;
    return x.strides[wanted[place]] > 1 ? Access::transposed : Access::strided;
  }

  // The result lies as the first of the largest operands does.
  Access follow_operands(const Node& node, cpu::StridedView& y) const {
    const TensorId leader =
        *std::ranges::max_element(node.inputs, {}, [&](TensorId id) { return views_[id].shape.elements(); });
    const cpu::StridedView& first = views_[leader];
    if (first.rank() != y.rank()) return Access::dense;
    const cpu::AxisOrder order = first.dense_in({}) ? cpu::AxisOrder{} : first.order();
    Access worst = Access::dense;
    for (const TensorId id : node.inputs)
      if (views_[id].shape == first.shape) worst = std::max(worst, access(views_[id], order));
    y = dense(y.shape, order);
    return worst;
  }

  const Graph& graph_;
  std::vector<cpu::StridedView> views_;  // by tensor
};

}  // namespace flopwise::detail::gpu
