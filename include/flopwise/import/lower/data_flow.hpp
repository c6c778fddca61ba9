// Where each tensor of an imported graph comes from.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "flopwise/model/graph.hpp"
#include "flopwise/ops/elementwise.hpp"
#include "flopwise/ops/indexing.hpp"
#include "flopwise/ops/join.hpp"
#include "flopwise/ops/patches.hpp"
#include "flopwise/ops/pointwise.hpp"
#include "flopwise/ops/rearrange.hpp"
#include "flopwise/ops/reshape.hpp"
#include "flopwise/ops/slice.hpp"

namespace flopwise::detail {

inline bool is_whole_number(const GraphTensor& tensor) {
  return tensor.known && !is_float(tensor.spec.type) && tensor.spec.type != ElementType::boolean;
}
inline bool is_narrow_integer(const GraphTensor& tensor) {
  return is_whole_number(tensor) && bit_size(tensor.spec.type) <= 16;
}
/// The number of axes longer than 1.
inline auto long_axes(const GraphTensor& tensor) {
  return std::count_if(tensor.spec.shape.begin(), tensor.spec.shape.end(), [](Dim size) { return size > 1; });
}

/// The tensor that this one is a view of, or itself. A view of a constant is a folded node.
inline TensorId viewed_tensor(const Graph& graph, TensorId id) {
  constexpr int longest_chain = 64;  // so that many readers of a long chain take linear time
  for (int step = 0; step < longest_chain; ++step) {
    id = graph.tensor(id).storage;
    const GraphTensor& tensor = graph.tensor(id);
    const Node* node = tensor.producer == no_id ? nullptr : &graph.nodes()[tensor.producer];
    if (node == nullptr || !node->folded() || node->inputs.size() != 1) return id;
    const TensorSpec<>& source = graph.tensor(node->inputs[0]).spec;
    if (source.type != tensor.spec.type || source.elements() != tensor.spec.elements()) return id;
    id = node->inputs[0];
  }
  return id;
}

/// One pass over a graph, from its inputs on.
class DataFlow {
 public:
  /// What a node does to the elements that it reads.
  enum class Action : std::uint8_t {
    computes,
    moves,  ///< Its results are elements of its inputs: views, slices, joins and casts.
    picks,  ///< A gather: it moves elements of its first input.
    folded,
    uncounted,
  };

  struct Origin {
    bool varies = false;        ///< It depends on an input of the model, or on chance.
    bool from_weights = false;  ///< It is, or is computed from, a tensor that may be a weight.
    bool stored = false;        ///< Its elements are those of fixed tensors, even if an input picks which.
    bool counts = false;        ///< It holds whole numbers, such as positions, whatever its type.
    bool codes = false;         ///< It holds quantized weights that no scale has been applied to.
    bool sums = false;          ///< It holds the sums of an integer contraction that no scale has been applied to.
  };

  explicit DataFlow(const Graph& graph) : graph_(graph), origins_(graph.tensors().size()) {
    for (TensorId id = 0; id < origins_.size(); ++id) {
      const GraphTensor& tensor = graph.tensor(id);
      if (tensor.producer != no_id) continue;
      const bool varies = !tensor.known || tensor.role == Role::input || tensor.role == Role::state;
      origins_[id] = {varies, tensor.is_weight(), !varies, is_whole_number(tensor),
                      !varies && is_narrow_integer(tensor)};
    }
    actions_.reserve(graph.nodes().size());
    for (const Node& node : graph.nodes()) follow(node, actions_.emplace_back(action_of(node)));
  }

  [[nodiscard]] const Origin& operator[](TensorId id) const { return origins_[id]; }
  [[nodiscard]] Action action(NodeId id) const { return actions_[id]; }

  /// The node that computes the memory of a tensor, or null.
  [[nodiscard]] const Node* writer(TensorId id) const {
    const NodeId producer = graph_.tensor(graph_.tensor(id).storage).producer;
    return producer == no_id ? nullptr : &graph_.nodes()[producer];
  }

  /// The function of a node that combines two tensors element by element.
  static std::optional<Binary> binary_of(const Node* node) {
    const auto* op = node != nullptr && node->inputs.size() == 2 ? node->as<Elementwise>() : nullptr;
    return op != nullptr ? std::optional(op->function) : std::nullopt;
  }
  static std::optional<Unary> unary_of(const Node* node) {
    const auto* op = node != nullptr ? node->as<Pointwise>() : nullptr;
    return op != nullptr ? std::optional(op->function) : std::nullopt;
  }

 private:
  static Action action_of(const Node& node) {
    if (!node.op) return node.counted() ? Action::folded : Action::uncounted;
    if (node.cost.flops() != 0 || !node.weights.empty() || node.inputs.empty()) return Action::computes;
    using Moves = OpList<Permute, Concat, Slice<>, Cast, Expand<>, Split<>, Tile, Pad<>, Triangle, Where, Stack, Roll<>,
                         BlockShuffle, Unfold<1>, Unfold<2>, Unfold<3>>;
    if (node.op.aliases() || visit_op(Moves{}, node, [](const auto&) {})) return Action::moves;
    return node.as<Gather>() != nullptr ? Action::picks : Action::computes;
  }

  void follow(const Node& node, Action action) {
    Origin result;
    node.for_each_source([&](TensorId id) {
      result.varies = result.varies || origins_[id].varies;
      result.from_weights = result.from_weights || origins_[id].from_weights;
    });
    // A source op stands for values that are not followed. In a loop's body, a stored first value stands for all the
    // later ones too, so a product of it is no fixed value.
    const bool source = node.inputs.empty() && node.weights.empty() && action != Action::folded;
    result.varies = result.varies || source || (node.runs > 1 && node.cost.macs != 0);
    const Origin first = node.inputs.empty() ? Origin{} : origins_[node.inputs[0]];
    const bool moves = action == Action::moves || action == Action::picks || action == Action::folded;
    const auto function = moves ? std::nullopt : binary_of(&node);
    result.stored = (action == Action::picks || (moves && node.inputs.size() == 1)) && first.stored;
    result.counts = moves && first.counts;
    result.codes = (moves || function == Binary::subtract) && first.codes;
    result.sums = moves && first.sums;
    // Codes that are merely cast to floats give such sums too.
    const auto is_cast_code = [&](TensorId id) { return origins_[id].codes && is_float(graph_.tensor(id).spec.type); };
    if (node.cost.macs != 0) node.for_each_source([&](TensorId id) { result.sums = result.sums || is_cast_code(id); });

    for (const TensorId id : node.outputs) {
      const GraphTensor& tensor = graph_.tensor(id);
      Origin& origin = origins_[id] = result;
      // A folded result with values is known from the file, as the shape of an activation is.
      if (action == Action::folded && tensor.data) origin.varies = false;
      const bool is_size = is_whole_number(tensor) && !is_narrow_integer(tensor);
      if (action == Action::folded && is_size) origin.from_weights = origin.codes = origin.sums = false;
      if (action == Action::uncounted && !result.from_weights) origin.varies = true;
      origin.stored = origin.stored || !origin.varies;
      origin.counts = origin.counts || is_whole_number(tensor);
      if (tensor.spec.type == ElementType::boolean) origin.codes = false;
      if (tensor.known && tensor.spec.type == ElementType::int32)
        origin.sums = origin.sums || first.sums || node.cost.macs != 0 || action == Action::uncounted;
    }
  }

  const Graph& graph_;
  std::vector<Origin> origins_;
  std::vector<Action> actions_;
};

}  // namespace flopwise::detail
