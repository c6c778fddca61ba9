// What a description executes, by the same measure as users' code: each node's kernel is run on `Tracked`.
#pragma once

#include <string>
#include <vector>

#include "flopwise/eigen/regions.hpp"
#include "flopwise/eigen/validate.hpp"

namespace flopwise::detail {

// The own work of a scope.
struct DescribedPart : ObservedPart {
  Count macs{};          // by the cost rules
  std::string fault{};   // why its counts cannot be trusted
  std::string remark{};  // what may explain a difference
};

using KernelFinder = NodeKernel<Tracked> (*)(const Node&);

// Traces a model and notes the kernel of each op, so that no other kernel is compiled and a user's own needs no list.
template <class Deferred>
class KernelRecorder : public GraphRecorder<Deferred> {
 public:
  std::vector<KernelFinder> finders;  // by node

  template <class T, class... Tensors>
  void record(const T& op, Tensors&&... tensors) {
    GraphRecorder<Deferred>::record(op, tensors...);
    finders.push_back([](const Node& node) { return find_kernel<Tracked>(OpList<typename Kept<T>::Type>{}, node); });
  }
};

inline std::uint64_t as_tally(Count count) { return static_cast<std::uint64_t>(count.to_int64()); }

inline Observed times_over(const Observed& once, Count times) {
  return once.combined({}, [&](std::uint64_t count, std::uint64_t /*none*/) { return as_tally(times * count); });
}

// No count depends on the data, so a node runs by itself, once, on seeded values. `run` gets all that it executed.
inline Observed observe_kernel(const Graph& graph, const NodeKernel<Tracked>& kernel, const ValidateOptions& options,
                               NodeRun& run) {
  const Node& node = graph.nodes()[run.node];
  const Metering metering(std::make_shared<Meter>(Meter{.limit = options.memory_limit}));
  const auto seeded = [&](TensorId id) {
    NdArray<Tracked> values(graph.tensor(id).spec);
    seed_values(values, graph.tensor(id).role, Noise{options.seed + id});
    return values;
  };
  KernelCall<Tracked> call{.wrap_indices = true};
  Tracker uncounted;  // or a check in another thread would take this work for its own code's
  for (const WeightSlot& slot : node.weights) {
    call.weights.push_back(seeded(slot.tensor).view(slot.shape));
    call.weight_names.emplace_back(slot.name);
  }
  if (kernel.prepare) kernel.prepare(node, call);
  for (const TensorId id : node.inputs) call.inputs.push_back(seeded(id));
  for (const TensorId id : node.outputs) call.output_types.push_back(graph.tensor(id).spec.type);

  Tracker tracker;
  run.operations = times_over({count_operations([&] { kernel.run(node, call); })}, node.runs).operations;
  return times_over(tracker.take(0), node.runs);
}

// For an op without a kernel.
inline Observed as_its_rule_states(const Cost& cost) {
  return {{as_tally(cost.macs + cost.adds), as_tally(cost.macs + cost.multiplies), as_tally(cost.divides),
           as_tally(cost.compares), as_tally(cost.transcendentals)},
          as_tally(cost.macs)};
}

// One entry for each scope. `kernel_of(id)` gives a node's kernel.
template <class KernelOf>
std::vector<DescribedPart> observe_description(const Graph& graph, const ValidateOptions& options, KernelOf kernel_of) {
  std::vector<DescribedPart> parts;
  for (const Scope& scope : graph.scopes()) parts.push_back({{scope.path}});
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    if (!is_executed(node) || node.runs == 0) continue;
    DescribedPart& part = parts[node.scope];
    const NodeKernel<Tracked> kernel = node.counted() ? kernel_of(id) : NodeKernel<Tracked>{};
    NodeRun run{.node = id, .has_kernel = static_cast<bool>(kernel.run)};
    if (!run.has_kernel) run.problem = node.counted() ? std::string(node.op_name()) + " has no kernel" : node.uncounted;
    try {
      part.work += run.has_kernel ? observe_kernel(graph, kernel, options, run) : as_its_rule_states(node.cost);
    } catch (const MemoryLimitError& error) {
      throw MemoryLimitError(node.name + ": " + error.message());
    }
    part.macs += node.cost.macs;
    const NodeCheck check = judge(node, run);
    if (!node.counted())
      part.fault = node.name + " is not counted: " + check.problem;
    else if (check.verdict == Verdict::differs)
      part.fault = "the kernel of " + node.name + " differs from its cost rule: " + check.problem;
    else if (!run.has_kernel)
      part.remark = check.problem + ", so each of its MACs is taken to have an addition";
    if (options.progress) options.progress(check);
  }
  return parts;
}

}  // namespace flopwise::detail
