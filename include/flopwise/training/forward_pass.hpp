// Turns the graph of inference into the forward pass of training: layers in their training mode, adapters and a loss.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/text/units.hpp"
#include "flopwise/training/options.hpp"
#include "flopwise/training/rewriter.hpp"
#include "flopwise/training/structure.hpp"

namespace flopwise::detail::training {

// The op that stands for the node's in training, or none if it is the same. Nothing is cached between steps.
inline AnyOp op_in_training(const Node& node) {
  const auto refuse_cache = [&](Dim cached) {
    if (cached > 0)
      fail("a training step has no cache, but " + node.name + " has " + to_string(Count(cached)) + " cached");
  };
  AnyOp changed;
  if (const auto* dropout = node.as<Dropout>(); dropout != nullptr && dropout->rate > 0)
    changed = TrainingDropout{dropout->rate};
  if (const auto* norm = node.as<BatchNorm>(); norm != nullptr && !norm->training) {
    BatchNorm op = *norm;
    op.training = true;
    changed = op;
  }
  if (const auto* attention = node.as<Attention<>>(); attention != nullptr && attention->options.cached) {
    Attention<> op = *attention;
    refuse_cache(*std::exchange(op.options.cached, std::nullopt));
    changed = op;
  }
  if (const auto* cache = node.as<SequenceCache<>>()) {
    refuse_cache(cache->cached);
    changed = Identity{};
  }
  visit_op(OpList<SelectiveScan<>, LinearAttention<>, CausalConv1D, Recurrent<>>{}, node, [&](auto op) {
    if (std::exchange(op.options.streaming, false)) changed = op;
  });
  return changed;
}

inline std::vector<bool> adapted_nodes(const Graph& graph, const TrainingOptions& options) {
  if (!options.lora) {
    if (!options.lora_layers.empty()) fail("layers for LoRA are named, but it has no rank");
    return std::vector<bool>(graph.nodes().size());
  }
  if (*options.lora < 1) fail("the rank of LoRA must be at least 1, not " + std::to_string(*options.lora));
  const bool named = !options.lora_layers.empty();
  std::vector<bool> chosen =
      named ? nodes_matching(graph, NamePattern(options.lora_layers)) : attention_projections(graph);
  const std::vector<bool> follows = follows_inputs(graph);
  for (NodeId id = 0; id < chosen.size(); ++id)
    chosen[id] = chosen[id] && takes_adapter(graph, graph.nodes()[id], follows);
  if (std::ranges::count(chosen, true) == 0)
    fail(named
             ? "no linear layer of " + graph.name() + " matches \"" + abridged(options.lora_layers) +
                   "\"; --view layer has the names"
             : graph.name() + " has no linear layer beside attention; name those that get adapters with --lora-layers");
  return chosen;
}

// y + scale * B(A(x)), beside a projection from x to y. The adapters have the type of x.
inline void add_adapter(Rewriter& rewriter, Node node, Dim rank) {
  const TensorId result = node.outputs[0];
  const TensorSpec<> spec = rewriter.tensor(result).spec;
  const ElementType type = rewriter.tensor(node.inputs[0]).spec.type;
  node.outputs[0] = rewriter.add_tensor(node.name + ".base", spec);
  rewriter.keep(node);
  const std::string name = node.name + ".lora_";
  TensorId y = rewriter.add(node, name + 'A', Linear<>(rank, {.bias = false}), {node.inputs[0]}, type);
  y = rewriter.add(node, name + 'B', Linear<>(spec.shape[-1], {.bias = false}), {y}, type);
  y = rewriter.add(node, name + "scale", Pointwise{Unary::scale, 1}, {y});
  rewriter.add(node, name + "sum", Elementwise{Binary::add}, {node.outputs[0], y}, type, result);
}

// The outputs that are losses already: single numbers, and what a loss op gives.
inline std::vector<Port> own_losses(const Graph& graph) {
  std::vector<Port> losses;
  for (const Port& port : graph.outputs()) {
    const GraphTensor& tensor = graph.tensor(port.tensor);
    if (tensor.producer == no_id || !tensor.known || !is_float(tensor.spec.type)) continue;
    if (tensor.spec.rank() == 0 || is_one_of(LossOps{}, graph.nodes()[tensor.producer])) losses.push_back(port);
  }
  return losses;
}

// A cross-entropy on each final output that is made of floats. Classes lie along the channels of an image, and
// otherwise along the last axis. An output of unknown shape stays, so that the gradient still reaches what comes before
// it.
inline std::vector<Port> add_losses(Rewriter& rewriter, const Graph& graph, bool in_float32) {
  const std::vector<bool> follows = follows_inputs(graph);
  std::vector<Port> losses;
  for (const Port& port : final_outputs(graph)) {
    const GraphTensor& output = graph.tensor(port.tensor);
    if (!output.known) losses.push_back(port);
    if (!output.known || !follows[port.tensor] || !output.is_activation() || !is_float(output.spec.type)) continue;
    const std::string name = losses.empty() ? "loss" : "loss_" + std::to_string(losses.size() + 1);
    const Shape<>& shape = output.spec.shape;
    const int axis = shape.rank() > 3 ? 1 : shape.rank() - 1;
    const auto lines = Shape<>::generate(shape.rank() - 1, [&](int i) { return shape[i < axis ? i : i + 1]; });
    const TensorId labels = rewriter.add_tensor(name + ".labels", {lines, ElementType::int64}, Role::input);
    const TensorId logits =
        in_float32 ? rewriter.add({}, name + ".float32", Cast{ElementType::float32}, {port.tensor}) : port.tensor;
    losses.push_back({name, rewriter.add({}, name, CrossEntropy{axis}, {logits, labels})});
  }
  if (losses.empty()) fail(graph.name() + " has no output of floats that a loss could be taken of");
  return losses;
}

inline bool has_narrow_logits(const Graph& graph, const TrainingOptions& options) {
  return options.autocast || std::ranges::any_of(graph.outputs(), [&](const Port& port) {
           return bit_size(graph.tensor(port.tensor).spec.type) < 32;
         });
}

inline void note_unadapted(Graph& result, const Graph& graph, const std::vector<bool>& adapted,
                           const NamePattern& pattern) {
  const std::vector<bool> matching = nodes_matching(graph, pattern);
  const std::vector<bool> follows = follows_inputs(graph);
  for (NodeId id = 0; id < matching.size(); ++id) {
    const Node& node = graph.nodes()[id];
    if (matching[id] && !adapted[id] && node.cost.macs != 0 && !attends(node, follows))
      result.add_note("The pattern also matches " + std::string(node.op_name()) + " layers, which get no adapters.");
  }
}

inline Graph forward_pass(const Graph& graph, const TrainingOptions& options) {
  const std::vector<bool> adapted = adapted_nodes(graph, options);
  Rewriter rewriter(graph);
  for (NodeId id = 0; id < adapted.size(); ++id) {
    const Node& node = graph.nodes()[id];
    if (adapted[id])
      add_adapter(rewriter, node, options.lora.value_or(0));
    else if (const AnyOp op = op_in_training(node))
      rewriter.keep_as(node, op);
    else
      rewriter.keep(node);
  }
  std::vector<Port> losses = own_losses(graph);
  const bool adds_loss = losses.empty();
  // Of transformers' losses, only that of the causal models takes the logits to float32.
  const bool in_float32 =
      options.engine == Execution::pytorch && is_causal_language_model(graph) && has_narrow_logits(graph, options);
  if (adds_loss) losses = add_losses(rewriter, graph, in_float32);
  Graph result = std::move(rewriter).finish(losses);
  if (adds_loss)
    result.add_note("The loss is a cross-entropy on " +
                    (graph.outputs().size() == 1
                         ? "the output"
                         : std::to_string(losses.size()) + " of " + counted_noun(graph.outputs().size(), "output")) +
                    (in_float32 ? ", in float32." : "."));
  if (options.lora)
    result.add_note("LoRA of rank " + std::to_string(*options.lora) + " adapts " +
                    counted_noun(std::ranges::count(adapted, true), "linear layer") + "; all else is frozen.");
  if (!options.lora_layers.empty()) note_unadapted(result, graph, adapted, NamePattern(options.lora_layers));
  return result;
}

}  // namespace flopwise::detail::training
