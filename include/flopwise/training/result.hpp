// What is known of a training step.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "flopwise/model/backward.hpp"
#include "flopwise/training/options.hpp"

namespace flopwise {

/// The bytes that are alive at one moment of a training step.
struct StepMemory {
  Count weights{};  ///< Parameters and buffers, with their copies in another type and those gathered from shards.
  Count optimizer_state{};
  Count gradients{};    ///< Of the weights.
  Count activations{};  ///< The inputs, and what the forward pass has made and not yet freed.
  Count temporaries{};  ///< Gradients of activations, and what ops need only while they run.

  [[nodiscard]] constexpr Count total() const {
    return weights + optimizer_state + gradients + activations + temporaries;
  }
};

/// The parts of a training step. `recompute` is the second run of a checkpointed scope.
enum class StepPhase : std::uint8_t { forward, recompute, backward, update };

/// One node's turn in a training step.
struct StepMoment {
  StepPhase phase = StepPhase::forward;
  NodeId node = no_id;  ///< None for the update.
  StepMemory memory{};
};

/// What `training_step` returns.
struct TrainingStep {
  Graph graph;            ///< The forward pass as it is trained: with its loss, and any adapters and casts.
  BackwardPass backward;  ///< Of that graph. Its `params` are those that are trained.
  Backward recomputed{};  ///< The work that fused attention and scans do again in the backward pass.
  Count update_flops{};
  std::vector<StepMoment> moments{};
  std::size_t peak_moment = 0;  ///< The first of the moments at which the most is alive.
  TrainingOptions options{};

  [[nodiscard]] const StepMemory& peak() const { return moments.at(peak_moment).memory; }

  /// The FLOPs that are spent a second time to save memory: by checkpointed scopes, fused attention and scans.
  [[nodiscard]] Count recomputed_flops() const {
    Count sum = recomputed.flops();
    for (const StepMoment& moment : moments)
      if (moment.phase == StepPhase::recompute) sum += graph.nodes()[moment.node].cost.flops();
    return sum;
  }

  /// All FLOPs of the step: forward, recomputed, backward and the update.
  [[nodiscard]] Count flops() const {
    return graph.total().flops() + recomputed_flops() + backward.total.flops() + update_flops;
  }

  /// False if a node lacks a count or a backward rule. The figures then lack its share.
  [[nodiscard]] bool complete() const { return graph.total().complete && backward.complete(); }
};

namespace detail {

struct MemoryPart {
  Count StepMemory::*bytes;
  const char* key;
  const char* label;
};

// From the most lasting to the most fleeting.
inline constexpr std::array<MemoryPart, 5> memory_parts{{
    {&StepMemory::weights, "weights", "Weights"},
    {&StepMemory::optimizer_state, "optimizer_state", "Optimizer state"},
    {&StepMemory::gradients, "gradients", "Gradients"},
    {&StepMemory::activations, "activations", "Activations"},
    {&StepMemory::temporaries, "temporaries", "Temporaries"},
}};

inline constexpr std::array phase_names{"forward", "recompute", "backward", "update"};

}  // namespace detail
}  // namespace flopwise
