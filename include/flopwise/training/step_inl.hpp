// The definition of `plan_step`.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/training/autocast.hpp"
#include "flopwise/training/entry.hpp"
#include "flopwise/training/forward_pass.hpp"
#include "flopwise/training/replay.hpp"

namespace flopwise::detail {
namespace training {

struct OptimizerFacts {
  int averages;  // for each weight
  int flops;     // for each weight
};

// The plain step is a multiply and an add, and momentum's average two more. AdamW has the decay (1), the two averages
// (3 and 4), the root with its correction and epsilon (3), the quotient (1) and the step (2).
inline constexpr std::array<OptimizerFacts, 3> optimizer_facts{{{0, 2}, {1, 4}, {2, 14}}};

inline void check_options(const Graph& graph, const TrainingOptions& options) {
  if (options.shards < 1) fail("the number of shards must be at least 1, not " + std::to_string(options.shards));
  if (options.autocast && (!is_float(*options.autocast) || bit_size(*options.autocast) != 16))
    fail("autocast takes float16 or bfloat16, not " + std::string(name_of(*options.autocast)));
  if (graph.facts().holds_gradients)
    fail(graph.name() + " has a backward pass of its own; count it as it is, or name its logits with --output");
  for (const Node& node : graph.nodes()) {
    if (node.cost.macs != 0 && !node.setup && !is_float(graph.tensor(node.outputs.at(0)).spec.type))
      fail(node.name + " gives integers, which have no gradient; train the model with activations of a float type");
    if (node.op.aliases() && !node.inputs.empty() && !is_view(node))
      fail(node.name + " is fused for inference, and overwrites what its gradient needs; train the graph unfused");
  }
}

// The stored tensors that the chosen nodes read. A file's layer may read its weight through a transpose or a cast that
// is named otherwise.
inline std::vector<bool> weights_of(const Graph& graph, const std::vector<bool>& chosen) {
  const std::vector<bool> follows = follows_inputs(graph);
  std::vector<bool> read(follows.size());
  for (NodeId id = chosen.size(); id-- > 0;) {
    const Node& node = graph.nodes()[id];
    if (chosen[id] || std::ranges::any_of(node.outputs, [&](TensorId result) { return read[result]; }))
      node.for_each_source([&](TensorId source) { read[source] = !follows[source]; });
  }
  return read;
}

// The parameters that are trained, by tensor. `model` lacks the adapters that `graph` has.
inline std::vector<bool> trained_weights(const Graph& model, const Graph& graph, const TrainingOptions& options) {
  std::vector<bool> trainable(graph.tensors().size());
  for (TensorId id = options.lora ? model.tensors().size() : 0; id < trainable.size(); ++id)
    trainable[id] = graph.tensor(id).role == Role::parameter && graph.tensor(id).owner != no_id;
  if (const Node* node = graph.facts().untrained.empty() ? nullptr : graph.find(graph.facts().untrained))
    for (const WeightSlot& slot : node->weights) trainable[slot.tensor] = false;
  std::vector<bool> trained = trainable;
  for (const std::string& text : options.frozen) {
    const NamePattern pattern(text);
    const std::vector<bool> read = weights_of(graph, nodes_matching(graph, pattern));
    bool any = false;
    for (TensorId id = 0; id < trained.size(); ++id) {
      if (!trainable[id] || !(read[id] || pattern.found_in(graph.tensor(id).name))) continue;
      trained[id] = false;
      any = true;
    }
    if (!any)
      fail("no trained weight of " + graph.name() + " matches \"" + abridged(text) + "\"; --view layer has the names");
  }
  return trained;
}

inline void require_trainable(const Graph& graph, const std::vector<bool>& trained) {
  for (TensorId id = 0; id < trained.size(); ++id) {
    const GraphTensor& weight = graph.tensor(id);
    if (!trained[id] || !weight.known) continue;
    if (weight.packing || !is_float(weight.spec.type) || bit_size(weight.spec.type) < 16)
      fail(weight.name +
           " is quantized, so it cannot be trained; give a --weight-type such as bfloat16, or use --lora");
  }
}

inline std::vector<NodeRange> checkpoints_of(const Graph& graph, const std::string& pattern) {
  std::vector<NodeRange> ranges =
      ranges_of(graph, pattern.empty() ? repeated_blocks(graph) : scopes_matching(graph, NamePattern(pattern)));
  if (ranges.empty())
    fail(pattern.empty() ? graph.name() + " has no numbered blocks to checkpoint; name the scopes with a pattern"
                         : "no scope of " + graph.name() + " matches \"" + abridged(pattern) + '"');
  return ranges;
}

// Fills in the step's backward pass, and gives what each node needs for it.
inline std::vector<Needs> run_backward_rules(TrainingStep& step, const std::vector<bool>& trained,
                                             const TrainingOptions& options, RuleRunner run_rule) {
  const Graph& graph = step.graph;
  GradientFlow<void> flow(graph, {}, &trained);
  std::vector<Needs> needs(graph.nodes().size());
  step.backward = flow.run([&](NodeId id, BackwardStep& one) {
    const bool found = run_rule(graph.nodes()[id], one);
    needs[id] = needs_of(graph, graph.nodes()[id], one, options);
    step.recomputed += needs[id].recomputed;
    return found;
  });
  if (step.backward.total.params == 0 && step.complete())
    fail(graph.name() + " has no weight to train: no gradient reaches one that is not frozen");
  return needs;
}

// The weights and the optimizer's state. That has state only for the weights that get a gradient.
inline StepMemory resident_memory(const Graph& graph, const std::vector<Needs>& needs, const TrainingOptions& options) {
  std::vector<bool> seen(graph.tensors().size());
  Count trained_bytes;
  for (NodeId id = 0; id < needs.size(); ++id) {
    std::size_t position = 0;
    graph.nodes()[id].for_each_source([&](TensorId source) {
      if (!needs[id].has_gradient || !needs[id].wanted[position++] || seen[source]) return;
      seen[source] = true;
      trained_bytes += only_if(graph.tensor(source).is_weight(), graph.tensor(source).bytes());
    });
  }
  const Count shards = options.shards;
  return {.weights = ceil_div(graph.total().weight_bytes, options.sharded == Sharding::weights ? shards : 1),
          .optimizer_state =
              ceil_div(trained_bytes, shards) * optimizer_facts[static_cast<std::size_t>(options.optimizer)].averages};
}

inline void add_notes(Graph& graph, const Schedule& schedule, const TrainingOptions& options) {
  const auto has = [&](auto ops) {
    return std::ranges::any_of(graph.nodes(), [&](const Node& node) { return is_one_of(ops, node); });
  };
  graph.add_note("This is a step of " + std::string(name_of(options.optimizer)) +
                 (options.engine == Execution::fused ? " on a fused engine" : " as PyTorch runs it") +
                 ", with the update in place. Its memory leaves out the allocator's slack and libraries' workspace.");
  if (options.autocast)
    graph.add_note("Products run in " + std::string(name_of(*options.autocast)) +
                   ", on copies of float32 master weights.");
  if (std::ranges::any_of(graph.nodes(), [](const Node& node) { return !node.source_op.empty(); }))
    graph.add_note(
        "The step has the layers that were exported or captured. It lacks any batch norm that was folded, "
        "any dropout that was off, and the model's own checkpointing.");
  for (const Node& node : graph.nodes()) {
    const auto* attention = node.as<Attention<>>();
    if (attention == nullptr || options.keep_scores) continue;
    graph.add_note(keeps_scores(*attention, options)
                       ? "Attention with sinks keeps its scores, as PyTorch has no fused kernel for it."
                       : "Attention is fused: it keeps no scores, and forms them again in the backward pass.");
  }
  const std::vector<bool> follows = follows_inputs(graph);
  if (has(OpList<Softmax>{}) && std::ranges::any_of(graph.nodes(), [&](const Node& node) {
        return node.as<Attention<>>() == nullptr && attends(node, follows);
      }))
    graph.add_note("The model spells attention out as products and a softmax, so it keeps its scores.");
  if (has(OpList<SelectiveScan<>, LinearAttention<>>{}))
    graph.add_note("Scans are taken to be fused kernels, which keep only their inputs and run again.");
  if (!schedule.checkpoints.empty()) {
    const Node& first = graph.nodes()[schedule.checkpoints[0].first];
    graph.add_note("Checkpointing recomputes " + counted_noun(schedule.checkpoints.size(), "scope") +
                   ", the first from " + first.name + '.');
  }
  if (options.shards > 1) {
    constexpr std::array what{"the optimizer's state", "the optimizer's state and the gradients",
                              "the optimizer's state, the gradients and the weights"};
    graph.add_note("The figures are those of one of " + std::to_string(options.shards) + " devices, which each take " +
                   "this input and share " + what[static_cast<std::size_t>(options.sharded)] + '.');
  }
}

inline TrainingStep replayed_step(const Graph& graph, const TrainingOptions& options, RuleRunner run_rule) {
  check_options(graph, options);
  TrainingStep step{.graph = forward_pass(graph, options), .backward = {}, .options = options};
  std::vector<bool> trained = trained_weights(graph, step.graph, options);
  require_trainable(step.graph, trained);
  if (options.autocast) step.graph = Autocast(step.graph, *options.autocast, options.engine).apply(trained);
  trained.resize(step.graph.tensors().size());

  Schedule schedule{.needs = run_backward_rules(step, trained, options, run_rule)};
  if (options.checkpoint) schedule.checkpoints = checkpoints_of(step.graph, *options.checkpoint);
  if (options.shards > 1) schedule.blocks = ranges_of(step.graph, repeated_blocks(step.graph));
  Replay replay(step.graph, schedule, options);
  step.moments = replay.run(resident_memory(step.graph, schedule.needs, options));
  const auto peak = std::ranges::max_element(step.moments, {}, [](const StepMoment& at) { return at.memory.total(); });
  step.peak_moment = static_cast<std::size_t>(peak - step.moments.begin());

  step.backward.total.saved_bytes = 0;
  for (NodeId id = 0; id < step.backward.nodes.size(); ++id)
    step.backward.total.saved_bytes += step.backward.nodes[id].saved_bytes = replay.saved_bytes(id);
  step.update_flops = ceil_div(step.backward.total.params, Count(options.shards)) *
                      optimizer_facts[static_cast<std::size_t>(options.optimizer)].flops;
  add_notes(step.graph, schedule, options);
  return step;
}

}  // namespace training

template <class>
TrainingStep plan_step(const Graph& graph, const TrainingOptions& options, RuleRunner run_rule) {
  return training::replayed_step(graph, options, run_rule);
}

}  // namespace flopwise::detail
