// A graph as an inference engine runs it. This header is not part of flopwise.hpp, which it would slow down.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/model/fuse_weights.hpp"
#include "flopwise/model/graph_builder.hpp"
#include "flopwise/ops/basic_ops.hpp"

namespace flopwise {

/// An activation that the layer before it applies to each result before storing it. Its arithmetic is that of the
/// `Pointwise` op, which is what `node.as<Pointwise>()` gives; it moves no bytes and takes no memory.
struct FusedActivation : Pointwise {
  static constexpr bool aliases = true;
  static constexpr bool in_place = false;
};

namespace detail {

// A layer that can take in a factor and a term for each output channel.
struct FoldTarget {
  AnyOp with_bias;
  bool had_bias = false;
  int axis = 0;  // of the channels in its output
  FilterOrder order{};
};

inline std::optional<FoldTarget> fold_target(const Node& node, const Graph& graph) {
  using Layers = OpList<Conv<1>, Conv<2>, Conv<3>, DepthwiseConv<1>, DepthwiseConv<2>, DepthwiseConv<3>,
                        ConvTranspose<1>, ConvTranspose<2>, ConvTranspose<3>, Linear<>>;
  if (node.inputs.size() != 1 || node.outputs.size() != 1 || node.weights.empty()) return std::nullopt;
  const Shape<>& weight = node.weights[0].shape;
  const Shape<>& output = graph.tensor(node.outputs[0]).spec.shape;
  std::optional<FoldTarget> target;
  visit_op(Layers{}, node, [&]<class Layer>(Layer op) {
    const bool had_bias = std::exchange(op.options.bias, true);
    int axis = output.rank() - 1;
    Dim groups = 1;
    Dim run = weight.elements(1, weight.rank());
    if constexpr (requires { Layer::transposed; }) {
      axis = channel_axis(op.options.layout, output.rank());
      if constexpr (Layer::transposed) {
        groups = op.options.groups;
        run = weight.elements(2, weight.rank());
      }
    }
    const auto size = [](Dim n) { return static_cast<std::size_t>(n); };
    if (node.weights.size() == (had_bias ? 2U : 1U))
      target = FoldTarget{op, had_bias, axis, {size(output[axis]), size(groups), size(run)}};
  });
  return target;
}

class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : graph_(graph), nodes_(graph.nodes()), tensors_(graph.tensors()), gone_(nodes_.size()), uses_(tensors_.size()) {
    for (const Node& node : nodes_) node.for_each_source([&](TensorId id) { ++uses_[id]; });
    for (const Port& port : graph.outputs()) ++uses_[port.tensor];
  }

  Graph run() && {
    std::size_t folded = 0;
    std::size_t left = 0;
    std::size_t fused = 0;
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (nodes_[id].setup) continue;
      if (nodes_[id].as<BatchNorm>() != nullptr) ++(fold_norm(id) ? folded : left);
      if (fuse_activation(nodes_[id])) ++fused;
    }
    std::vector<Node> kept;
    for (NodeId id = 0; id < nodes_.size(); ++id)
      if (!gone_[id]) kept.push_back(std::move(nodes_[id]));
    Graph graph = graph_.rewritten(std::move(kept), std::move(tensors_), graph_.outputs());
    graph.add_note("fused as deployed: " + std::to_string(folded) + " of " + std::to_string(folded + left) +
                   " batch norms folded, activations fused: " + std::to_string(fused));
    return graph;
  }

 private:
  // The node that gives `id` to `reader` and to nothing else, at the same type and as often; or null.
  Node* sole_source(const Node& reader, TensorId id) {
    const GraphTensor& tensor = tensors_[id];
    if (tensor.producer == no_id || uses_[id] != 1 || reader.outputs.size() != 1) return nullptr;
    Node& source = nodes_[tensor.producer];
    const bool alike = source.runs == reader.runs && tensor.spec == tensors_[reader.outputs[0]].spec;
    return alike && source.op && !source.op.aliases() && !source.setup ? &source : nullptr;
  }

  // Whether the values are there before the model runs.
  [[nodiscard]] bool is_stored(TensorId id) const {
    const GraphTensor& tensor = tensors_[tensors_[id].storage];
    return tensor.is_weight() || tensor.role == Role::constant;
  }

  bool fuse_activation(Node& node) {
    const auto* activation = node.as<Pointwise>();
    if (activation == nullptr || activation->function > Unary::hard_swish || node.op.aliases() ||
        node.inputs.size() != 1)
      return false;
    const Node* layer = sole_source(node, node.inputs[0]);
    if (layer == nullptr || (!fold_target(*layer, graph_) && layer->as<MatMul>() == nullptr &&
                             layer->as<Elementwise>() == nullptr && layer->as<BatchNorm>() == nullptr))
      return false;
    node.op = FusedActivation{*activation};
    node.cost.bytes_read = node.cost.bytes_written = 0;
    return true;
  }

  // Some formats add a bias in a node of its own. This is that bias, if `node` adds one along `axis`.
  [[nodiscard]] std::optional<TensorId> added_bias(const Node& node, int axis) const {
    const auto* sum = node.as<Elementwise>();
    if (sum == nullptr || sum->function != Binary::add || node.inputs.size() != 2 || !is_stored(node.inputs[1]))
      return std::nullopt;
    const Shape<>& output = tensors_[node.outputs[0]].spec.shape;
    const Shape<>& bias = tensors_[node.inputs[1]].spec.shape;
    const int back = axis - output.rank();
    if (-back > bias.rank() || bias[back] != output[axis] || bias.elements() != output[axis]) return std::nullopt;
    return node.inputs[1];
  }

  bool fold_norm(NodeId id) {
    const Node& node = nodes_[id];
    const BatchNorm& norm = *node.as<BatchNorm>();
    if (norm.uses_batch_statistics()) return false;
    const int axis = channel_axis(norm.layout, tensors_[node.inputs[0]].spec.rank());
    Node* layer = sole_source(node, node.inputs[0]);
    const std::optional<TensorId> separate_bias = layer != nullptr ? added_bias(*layer, axis) : std::nullopt;
    if (separate_bias) layer = sole_source(*layer, layer->inputs[0]);
    const auto target = layer != nullptr ? fold_target(*layer, graph_) : std::nullopt;
    if (!target || target->axis != axis || (separate_bias && target->had_bias)) return false;

    // In the order of NormFolding.
    std::vector<TensorId> parts{layer->weights[0].tensor,
                                target->had_bias ? layer->weights[1].tensor : separate_bias.value_or(no_id)};
    for (const std::string_view name : {"weight", "bias", "running_mean", "running_var"}) {
      parts.push_back(no_id);
      for (const WeightSlot& slot : node.weights)
        if (name == slot.name) parts.back() = slot.tensor;
    }
    for (const TensorId part : parts)
      if (part != no_id && !is_stored(part)) return false;

    rewrite(*layer, *target, folded_weight(*layer, parts, norm.epsilon, target->order));
    gone_[id] = true;
    if (separate_bias) gone_[tensors_[node.inputs[0]].producer] = true;
    tensors_[node.outputs[0]].producer = tensors_[layer->outputs[0]].producer;
    layer->outputs = node.outputs;
    for (const TensorId part : parts)
      if (part != no_id) release(part);
    return true;
  }

  // Makes the new weight, with the new bias right after it. Uses of one shared layer and norm share them too.
  TensorId folded_weight(const Node& layer, const std::vector<TensorId>& parts, double epsilon,
                         const FilterOrder& order) {
    const auto [entry, is_new] = folded_.try_emplace({parts, epsilon}, tensors_.size());
    if (!is_new) return entry->second;
    const auto part = [&](std::size_t at) {
      std::optional<GraphTensor> tensor;
      if (parts[at] != no_id) tensor = tensors_[parts[at]];
      if (tensor && !tensor->data) tensor->data = tensors_[tensor->storage].data;
      return tensor;
    };
    const NormFolding folding{part(0), part(1), part(2), part(3), part(4), part(5), epsilon, order};
    const Role role = tensors_[folding.weight->storage].role == Role::parameter ? Role::parameter : Role::buffer;
    const auto add = [&](const char* suffix, const TensorSpec<>& spec, bool is_bias) {
      tensors_.push_back({.name = layer.name + suffix, .spec = spec, .role = role, .storage = tensors_.size()});
      if (folding.has_values()) tensors_.back().data = std::make_shared<FoldedValues>(folding, is_bias);
    };
    add(".weight", folding.weight->spec.with(layer.weights[0].shape), false);
    add(".bias", {Shape<>(static_cast<Dim>(order.filters)), (folding.bias ? folding.bias : folding.mean)->spec.type},
        true);
    return entry->second;
  }

  // Runs the rules of the layer with a bias.
  void rewrite(Node& layer, const FoldTarget& target, TensorId weight) const {
    GraphBuilder scratch;
    const auto copy = [&](TensorId id) { return scratch.add_tensor("", tensors_[id].spec, Role::buffer); };
    const NodeInfo info{.runs = layer.runs, .output_type = tensors_[layer.outputs[0]].spec.type};
    const NodeId id = *scratch.add(target.with_bias, {copy(layer.inputs[0])}, info, {copy(weight), copy(weight + 1)});
    const Node& counted = scratch.graph().nodes()[id];
    layer.op = counted.op;
    layer.cost = counted.cost;
    layer.weights = counted.weights;
    layer.weights[0].tensor = weight;
    layer.weights[1].tensor = weight + 1;
  }

  // Ends one use of a stored tensor. Views of it that nothing reads any more would keep it in the count, so they go.
  void release(TensorId id) {
    const NodeId producer = tensors_[id].producer;
    if (producer == no_id || --uses_[id] != 0 || nodes_[producer].outputs.size() != 1) return;
    gone_[producer] = true;
    nodes_[producer].for_each_source([&](TensorId source) {
      if (is_stored(source)) release(source);
    });
  }

  const Graph& graph_;
  std::vector<Node> nodes_;
  std::vector<GraphTensor> tensors_;
  std::vector<bool> gone_;
  std::vector<std::size_t> uses_;
  std::map<std::pair<std::vector<TensorId>, double>, TensorId> folded_;
};

}  // namespace detail

/// The graph as an inference engine runs it, with a note that says what was done.
///
/// A batch normalization with stored statistics goes into the convolution or linear layer before it, which gains a
/// bias. An activation after such a layer, a matrix product, an elementwise op or a remaining batch normalization
/// becomes a `FusedActivation`. Neither happens if something else reads the tensor in between.
[[nodiscard]] inline Graph fuse(const Graph& graph) { return detail::Fuser(graph).run(); }

}  // namespace flopwise
