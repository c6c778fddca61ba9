// A graph as an inference engine runs it. This header is not part of flopwise.hpp, which it would slow down.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "flopwise/model/fuse_padding.hpp"
#include "flopwise/model/fuse_quantized.hpp"
#include "flopwise/model/fuse_weights.hpp"
#include "flopwise/model/graph_builder.hpp"

namespace flopwise {

/// A step of an activation that the layer before it applies to each result before storing it. Its arithmetic is that
/// of `Step`, which is what `node.as<Step>()` gives; it moves no bytes and takes no memory.
template <class Step>
struct Fused : Step {
  static constexpr bool aliases = true;
  static constexpr bool in_place = false;
};

namespace detail {

class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : graph_(graph), nodes_(graph.nodes()), tensors_(graph.tensors()), gone_(nodes_.size()), uses_(tensors_.size()) {
    for (const Node& node : nodes_) {
      node.for_each_source([&](TensorId id) { ++uses_[id]; });
      fixed_.push_back(reads_only_weights(node));
    }
    for (const Port& port : graph.outputs()) ++uses_[port.tensor];
  }

  // Gives the graph, and the note that says what was done.
  std::pair<Graph, std::string> run() && {
    std::size_t norms = 0;
    std::size_t left = 0;
    std::size_t steps = 0;
    std::size_t activations = 0;
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (nodes_[id].setup || gone_[id]) continue;
      if (nodes_[id].as<BatchNorm>() != nullptr) ++(fold_norm(id) ? norms : left);
      if (fold_step(id)) ++steps;
      if (fuse_activation(nodes_[id]) || fuse_gate(nodes_[id])) ++activations;
    }
    std::vector<Node> kept;
    for (NodeId id = 0; id < nodes_.size(); ++id)
      if (!gone_[id]) kept.push_back(std::move(nodes_[id]));
    return {graph_.rewritten(std::move(kept), std::move(tensors_), graph_.outputs()),
            "fused: " + std::to_string(norms) + " of " + std::to_string(norms + left) + " batch norms, " +
                std::to_string(steps) + " other scales and biases, " + std::to_string(activations) + " activations"};
  }

 private:
  // The node that gives `id`, which has no more than these uses, at the reader's type and as often; or null.
  Node* sole_source(const Node& reader, TensorId id, std::size_t uses = 1) {
    const GraphTensor& tensor = tensors_[id];
    if (tensor.producer == no_id || uses_[id] != uses || reader.outputs.size() != 1) return nullptr;
    Node& source = nodes_[tensor.producer];
    const bool alike = source.runs == reader.runs && tensor.spec == tensors_[reader.outputs[0]].spec;
    if (source.as<Rescaling>() != nullptr || reader.as<Rescaling>() != nullptr) return nullptr;
    return alike && source.op && !source.op.aliases() && !source.setup ? &source : nullptr;
  }

  [[nodiscard]] bool is_stored(TensorId id) const {
    const GraphTensor& tensor = tensors_[tensors_[id].storage];
    return tensor.is_weight() || tensor.role == Role::constant;
  }

  // Whether the values can be worked out when the model is loaded, as a batch norm's factors in plain ops can.
  [[nodiscard]] bool is_fixed(TensorId id) const {
    return is_stored(id) || (tensors_[id].producer < fixed_.size() && fixed_[tensors_[id].producer]);
  }

  [[nodiscard]] bool reads_only_weights(const Node& node) const {
    bool fixed = node.op.aliases() || node.as<Pointwise>() != nullptr || node.as<Elementwise>() != nullptr;
    node.for_each_source([&](TensorId id) { fixed = fixed && is_fixed(id); });
    return fixed;
  }

  [[nodiscard]] bool takes_activation(const Node* layer) const {
    return layer != nullptr && (fold_target(*layer, graph_) || layer->as<MatMul>() != nullptr ||
                                layer->as<Elementwise>() != nullptr || layer->as<BatchNorm>() != nullptr);
  }

  static bool is_activation(const Node& node) {
    const auto* op = node.as<Pointwise>();
    return op != nullptr && op->function <= Unary::hard_swish && !node.op.aliases() && node.inputs.size() == 1;
  }

  template <class Step>
  static void make_fused(Node& node) {
    node.op = Fused<Step>{*node.as<Step>()};
    node.cost.bytes_read = node.cost.bytes_written = 0;
  }

  bool fuse_activation(Node& node) {
    Node* layer = is_activation(node) ? sole_source(node, node.inputs[0]) : nullptr;
    if (!takes_activation(layer)) return false;
    // Where the two were one kernel of a file already, the activation was the one to write the result.
    if (GraphTensor& sums = tensors_[node.inputs[0]]; sums.in_kernel) {
      layer->cost.bytes_written += node.cost.bytes_written;
      sums.in_kernel = tensors_[node.outputs[0]].in_kernel;
    }
    make_fused<Pointwise>(node);
    return true;
  }

  // x * sigmoid(x) and its kin, for which some formats have no op.
  bool fuse_gate(Node& node) {
    const auto* product = node.as<Elementwise>();
    if (product == nullptr || product->function != Binary::multiply || node.inputs.size() != 2) return false;
    for (const std::size_t side : {0U, 1U}) {
      const TensorId x = node.inputs[side];
      Node* gate = sole_source(node, node.inputs[1 - side]);
      if (gate == nullptr || !is_activation(*gate) || gate->inputs[0] != x) continue;
      if (!takes_activation(sole_source(node, x, 2))) continue;
      make_fused<Pointwise>(*gate);
      make_fused<Elementwise>(node);
      return true;
    }
    return false;
  }

  bool fold_norm(NodeId id) {
    const Node& node = nodes_[id];
    const BatchNorm& norm = *node.as<BatchNorm>();
    if (norm.uses_batch_statistics()) return false;
    const auto slot = [&](std::string_view name) {
      for (const WeightSlot& weight : node.weights)
        if (name == weight.name) return weight.tensor;
      return no_id;
    };
    return fold(id, node.inputs[0], channel_axis(norm.layout, tensors_[node.inputs[0]].spec.rank()),
                {slot("weight"), slot("bias"), slot("running_mean"), slot("running_var")}, norm.epsilon);
  }

  // A bias in a node of its own, or one step of a batch norm that a file spells in plain ops.
  bool fold_step(NodeId id) {
    const Node& node = nodes_[id];
    const auto* op = node.as<Elementwise>();
    if (op == nullptr || op->function > Binary::multiply || node.inputs.size() != 2) return false;
    const std::size_t side = op->function != Binary::subtract && is_fixed(node.inputs[0]) ? 1 : 0;
    const TensorId operand = node.inputs[1 - side];
    const Shape<>& sizes = tensors_[operand].spec.shape;
    const auto only = [&](Binary function) { return op->function == function ? operand : no_id; };
    for (int axis = 0; axis < sizes.rank(); ++axis) {
      const Shape<>& output = tensors_[node.outputs[0]].spec.shape;
      const int aligned = axis + output.rank() - sizes.rank();
      if (sizes[axis] == sizes.elements() && sizes[axis] == output[aligned] &&
          fold(id, node.inputs[side], aligned,
               {only(Binary::multiply), only(Binary::add), only(Binary::subtract), no_id}, 0))
        return true;
    }
    return false;
  }

  // The scale, shift, mean and variance of NormFolding.
  using Factors = std::array<TensorId, 4>;

  // Folds node `id`, which applies the factors along an axis of `input`, into the layer that gives that input.
  bool fold(NodeId id, TensorId input, int axis, const Factors& factors, double epsilon) {
    Node* layer = sole_source(nodes_[id], input);
    const auto target = layer != nullptr ? fold_target(*layer, graph_) : std::nullopt;
    if (!target || target->axis != axis) return false;
    for (const WeightSlot& slot : layer->weights)
      if (!is_stored(slot.tensor)) return false;
    for (const TensorId factor : factors)
      if (factor != no_id && !is_fixed(factor)) return false;

    const std::vector<WeightSlot> before = layer->weights;
    const std::vector<TensorId> after = folded_weights(*layer, *target, factors, epsilon);
    recount(*layer, after.size() == 2 ? target->with_bias : layer->op, after);
    gone_[id] = true;
    tensors_[nodes_[id].outputs[0]].producer = tensors_[input].producer;
    layer->outputs = nodes_[id].outputs;
    layer->cost = outside_kernel(layer->cost, *layer, tensors_);
    for (const WeightSlot& slot : before)
      if (slot.tensor != after[0]) release(slot.tensor);
    for (const TensorId factor : factors)
      if (factor != no_id) release(factor);
    return true;
  }

  // The layer's new weight, and its bias if it needs one. Uses of one shared layer and norm share them too.
  std::vector<TensorId> folded_weights(const Node& layer, const FoldTarget& target, const Factors& factors,
                                       double epsilon) {
    const TensorId weight = layer.weights[0].tensor;
    const TensorId bias = target.had_bias ? layer.weights[1].tensor : no_id;
    std::vector<TensorId>& made = folded_[{weight, bias, factors, epsilon}];
    if (!made.empty()) return made;
    const auto part = [&](TensorId id) {
      std::optional<GraphTensor> tensor;
      if (id != no_id) tensor = tensors_[id];
      if (tensor && !tensor->data) tensor->data = tensors_[tensor->storage].data;
      return tensor;
    };
    const NormFolding folding{part(weight),     part(bias),       part(factors[0]), part(factors[1]),
                              part(factors[2]), part(factors[3]), epsilon,          target.order};
    const Role role = tensors_[tensors_[weight].storage].role == Role::parameter ? Role::parameter : Role::buffer;
    const auto add = [&](const char* suffix, const TensorSpec<>& spec, bool is_bias) {
      tensors_.push_back({.name = layer.name + suffix, .spec = spec, .role = role, .storage = tensors_.size()});
      if (folding.has_values()) tensors_.back().data = std::make_shared<FoldedValues>(folding, is_bias);
      return tensors_.size() - 1;
    };
    const bool scaled = folding.scale || folding.variance;
    made.push_back(scaled ? add(".weight", folding.weight->spec.with(layer.weights[0].shape), false) : weight);
    if (const auto& term = folding.bias ? folding.bias : folding.shift ? folding.shift : folding.mean)
      made.push_back(add(".bias", {Shape<>(static_cast<Dim>(target.order.filters)), term->spec.type}, true));
    return made;
  }

  // Gives the layer another op and weights, and runs that op's rules.
  void recount(Node& layer, const AnyOp& op, const std::vector<TensorId>& weights) const {
    GraphBuilder scratch;
    const auto copy = [&](TensorId id) { return scratch.add_tensor("", tensors_[id].spec, Role::buffer); };
    std::vector<TensorId> inputs, copies;
    for (const TensorId id : layer.inputs) inputs.push_back(copy(id));
    for (const TensorId id : weights) copies.push_back(copy(id));
    const NodeInfo info{.runs = layer.runs, .output_type = tensors_[layer.outputs[0]].spec.type};
    const NodeId id = *scratch.add(op, inputs, info, copies);
    const Node& counted = scratch.graph().nodes()[id];
    layer.op = counted.op;
    layer.cost = counted.cost;
    layer.weights = counted.weights;
    for (std::size_t i = 0; i < weights.size(); ++i) layer.weights[i].tensor = weights[i];
  }

  // Ends one use of a fixed tensor. Nodes that only prepared it would keep old weights in the count, so they go.
  void release(TensorId id) {
    const NodeId producer = tensors_[id].producer;
    if (producer == no_id || --uses_[id] != 0 || nodes_[producer].outputs.size() != 1) return;
    gone_[producer] = true;
    nodes_[producer].for_each_source([&](TensorId source) {
      if (is_fixed(source)) release(source);
    });
  }

  const Graph& graph_;
  std::vector<Node> nodes_;
  std::vector<GraphTensor> tensors_;
  std::vector<bool> gone_;
  std::vector<bool> fixed_;  // by node
  std::vector<std::size_t> uses_;
  std::map<std::tuple<TensorId, TensorId, Factors, double>, std::vector<TensorId>> folded_;
};

}  // namespace detail

/// The graph as an inference engine runs it, with a note that says what was done.
///
/// A batch normalization with stored statistics, or a scale or bias for each channel, goes into the weights of the
/// convolution or linear layer before it. An activation after such a layer, a matrix product, an elementwise op or a
/// remaining batch normalization becomes `Fused`. Neither happens if something else reads the tensor in between.
///
/// Zero padding goes into the convolution or pool that follows it. An op between `Dequantize` and `Quantize` becomes
/// one op on the integer tensors, and a matrix product reads quantized weights as they are stored.
///
/// A batch normalization stays if the layer's weights are computed in the graph, as dequantized ones are. A shared
/// layer gets a copy of its weights for each batch normalization that follows it.
///
/// - A batch normalization stays if it is in training mode, follows any other op, or follows a layer whose weights are
///   computed in the graph.
/// - A shared layer gets one copy of its weights for each batch normalization that follows it.
/// - Folded weights have their values only if the file stores every factor. Otherwise an `Executor` seeds them.
/// - On a TensorFlow file, the `tensorflow` convention counts a folded layer without its bias.
/// - Fusing needs a graph. In a search loop, write the fused form instead: a bias in place of each batch normalization,
///   and `MemoryOptions::in_place`.
[[nodiscard]] inline Graph fuse(const Graph& graph) {
  auto [layers, note] = detail::Fuser(graph).run();
  detail::GraphEdit edit(layers);
  if (const std::size_t pads = detail::fold_padding(edit); pads > 0) note += ", " + std::to_string(pads) + " paddings";
  note += detail::QuantizedFuser(edit).run();
  Graph fused = std::move(edit).finish();
  fused.add_note(std::move(note));
  // TensorFlow Lite Micro runs a file as it is, whatever an engine could fuse.
  fused.set_arena_needs(graph.arena_needs());
  return fused;
}

}  // namespace flopwise
