// The arena of a graph.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/model/arena_needs.hpp"
#include "flopwise/model/arena_steps.hpp"
#include "flopwise/model/memory_profile.hpp"
#include "flopwise/model/micro_scratch.hpp"

namespace flopwise {
namespace detail::arena {

struct NodeUse {
  const Graph& graph;
  const Node& node;

  template <class T>
  [[nodiscard]] const T* as() const {
    return node.as<T>();
  }
  [[nodiscard]] std::optional<TensorSpec<>> weight(std::size_t slot) const {
    if (slot >= node.weights.size()) return std::nullopt;
    return graph.tensor(node.weights[slot].tensor).spec;
  }
};

// Micro gives each result memory of its own, for as long as it is read.
struct MicroRules {
  const Graph& graph;

  [[nodiscard]] bool allocates(const Node& node) const {
    return !node.op.aliases() || !vanishes_in_micro(NodeUse{graph, node});
  }
  [[nodiscard]] static TensorId host(TensorId id) { return id; }
  [[nodiscard]] static TensorId held_until(TensorId /*id*/) { return no_id; }
  [[nodiscard]] Count bytes(TensorId id) const {
    const GraphTensor& tensor = graph.tensor(id);
    return tensor.known && graph.tensor(tensor.storage).is_activation() ? micro_bytes(tensor.spec) : 0;
  }
};

inline void add_scratch(const Graph& graph, const Node& node, Steps& steps, std::vector<ArenaLabel>& labels) {
  if (node.inputs.empty() || !graph.tensor(node.outputs[0]).is_activation()) return;
  const GraphTensor &x = graph.tensor(node.inputs[0]), &y = graph.tensor(node.outputs[0]);
  if (!x.known || !y.known) return;
  for_each_scratch(NodeUse{graph, node}, node.inputs.size(), x.spec, y.spec, [&](Count bytes) {
    steps.add_scratch(bytes);
    labels.push_back({node.name});
  });
}

inline GraphArena plan_nodes(const Graph& graph, const ArenaOptions& options) {
  const bool micro = options.planner == ArenaPlanner::tflite_micro;
  GraphLives<> replay;
  if (micro)
    replay.run(graph, MicroRules{graph}, {});
  else
    replay.run(graph, SharingRules<>{graph}, {.in_place = options.in_place});

  GraphArena arena;
  Steps steps;
  steps.end_step(graph.inputs().size());
  arena.moments.emplace_back("inputs");
  std::vector<ArenaLabel> labels;
  for (const TensorId id : replay.tensors) labels.push_back({graph.tensor(id).name, id});
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    if (!steps.end_step(replay.moments[id])) continue;
    arena.moments.push_back(graph.nodes()[id].name);
    if (micro) add_scratch(graph, graph.nodes()[id], steps, labels);
  }

  // The graph of a model that is written in C++ gets the plan that a constant expression can find for it.
  const auto from_file = [](const Node& node) { return !node.source_op.empty(); };
  const bool imported = std::any_of(graph.nodes().begin(), graph.nodes().end(), from_file);
  const ArenaPlan plan = steps.plan(replay.lives, options, imported ? Effort::full : Effort::constant);
  arena.bytes = plan.bytes;
  arena.lower_bound = plan.lower_bound;
  for (const auto id : replay.ids)
    arena.offsets.push_back(id != replay.lives.none && plan.blocks[id].bytes > 0 ? plan.blocks[id].offset : unplaced);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (plan.blocks[i].bytes == 0) continue;
    arena.blocks.push_back(plan.blocks[i]);
    arena.labels.push_back(std::move(labels[i]));
  }
  return arena;
}

inline GraphArena derived_arena(const Graph& graph, const ArenaOptions& options) {
  GraphArena arena = plan_nodes(graph, {ArenaPlanner::tflite_micro, options.alignment});
  const Dim micro = arena.bytes;
  if (options.planner == ArenaPlanner::tflite_micro) {
    arena.notes.emplace_back(
        "TensorFlow Lite Micro's rules are applied to the model's own ops. The converter may fuse or replace them, so "
        "the arena of the converted file is the one that counts.");
  } else if (GraphArena own = plan_nodes(graph, options); own.bytes <= micro) {
    arena = std::move(own);
  } else {
    arena.notes.emplace_back("This is TensorFlow Lite Micro's plan, in which no view shares memory, as it is smaller.");
  }
  arena.tflite_micro_bytes = micro;

  bool loops = false;
  for (const Port& port : graph.inputs()) arena.complete = arena.complete && graph.tensor(port.tensor).known;
  for (const Node& node : graph.nodes()) {
    if (!is_executed(node)) continue;
    arena.complete = arena.complete && node.counted();
    for (const TensorId id : node.outputs) arena.complete = arena.complete && graph.tensor(id).known;
    loops = loops || node.runs > 1;
  }
  if (!arena.complete)
    arena.notes.emplace_back("The arena lacks the memory of uncounted nodes, and of tensors whose shape is unknown.");
  if (loops) {
    arena.complete = false;
    arena.notes.emplace_back("The arena holds one trip of each loop, and lacks what must be kept for later trips.");
  }
  if (graph.omits_branches()) {
    arena.complete = false;
    arena.notes.emplace_back("The arena holds only the branches that were counted. Another may need more.");
  }
  if (graph.lost_arena_needs())
    arena.notes.emplace_back(
        "The model is cut or has other types than its file, so these are not the blocks that Micro gives the file.");
  return arena;
}

inline bool shares_memory(const ArenaPlan& plan) {
  const Timeline timeline(plan.blocks);
  return !is_sound(timeline, micro_offsets(timeline, plan.blocks));
}

inline GraphArena file_arena(const ArenaNeeds& needs, const ArenaOptions& options) {
  GraphArena arena;
  ArenaPlan& plan = arena;
  plan = plan_arena(needs.blocks, {ArenaPlanner::tflite_micro});
  arena.tflite_micro_bytes = plan.bytes;
  arena.labels = needs.labels;
  arena.moments = needs.moments;
  arena.notes = needs.notes;
  arena.complete = needs.complete;
  arena.too_small = needs.too_small;
  const bool offline =
      std::ranges::any_of(needs.blocks, [](const ArenaBlock& each) { return each.offset != unplaced; });
  if (offline && needs.offsets_bind) {
    arena.notes.emplace_back("The file was compiled for the offsets of its offline plan, so they are kept.");
    return arena;
  }
  if (offline && shares_memory(plan))
    arena.notes.emplace_back(
        "The file's offline plan overlaps tensors that are alive together. Unless its author meant that, Micro "
        "computes "
        "wrong results with it.");
  if (options.planner == ArenaPlanner::best || options.alignment != micro_alignment)
    plan = plan_arena(needs.blocks, options);
  return arena;
}

}  // namespace detail::arena

/// Gives each activation of a graph an offset in one block of memory. A graph from a TensorFlow Lite file has the
/// blocks that Micro gives the file. In any other, `best` follows the rules of `memory_profile`.
[[nodiscard]] inline GraphArena plan_arena(const Graph& graph, const ArenaOptions& options = {}) {
  const auto& needs = graph.arena_needs();
  GraphArena arena = needs ? detail::arena::file_arena(*needs, options) : detail::arena::derived_arena(graph, options);
  arena.options = options;
  if (options.planner == ArenaPlanner::tflite_micro && options.alignment != detail::micro_alignment)
    arena.notes.emplace_back(
        "Micro itself aligns to 16 bytes. This is its rule at another alignment, which does not move a file's "
        "offsets.");
  return arena;
}

}  // namespace flopwise
