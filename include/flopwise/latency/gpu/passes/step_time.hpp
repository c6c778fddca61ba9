// A training step's time on a GPU: the forward pass, what is recomputed, the gradients and the update.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "flopwise/latency/gpu/passes/backward.hpp"
#include "flopwise/latency/gpu/passes/graph_time.hpp"
#include "flopwise/training/result.hpp"

namespace flopwise::detail::gpu {

// How many tensors of the trained weights' size an update reads or writes, by `Optimizer`. PyTorch takes momentum in
// three kernels. AdamW is its fused kernel, which updates in place.
inline constexpr std::array<double, 3> fused_update_passes{3, 5, 7}, pytorch_update_passes{3, 8, 7};

// An optimizer's kernel takes this many weights at once.
inline constexpr double weights_a_launch = 36;

class StepTime {
 public:
  StepTime(const TrainingStep& step, const Device& device)
      : step_(step),
        graph_(step.graph),
        run_(run_of(graph_, device)),
        latency_{.nodes = std::vector<NodeLatency>(graph_.nodes().size()), .complete = step.complete()},
        passed_(graph_.nodes().size()),
        has_gradient_(graph_.tensors().size()) {
    run_.engine = step.options.engine;
    run_.keep_scores = step.options.keep_scores;
    run_.autocast = step.options.autocast.has_value();
    for (const StepMoment& moment : step.moments)
      if (moment.phase == StepPhase::backward) passed_[moment.node] = true;
  }

  Latency predict() && {
    ForwardPass pass(graph_, run_);
    for (NodeId id = 0; id < passed_.size(); ++id) pass.price(id, latency_.nodes[id], forward_);
    for (const StepMoment& moment : step_.moments) {
      if (moment.phase == StepPhase::recompute) pass.price(moment.node, latency_.nodes[moment.node], forward_);
      if (moment.phase == StepPhase::backward) price_backward(moment.node);
    }
    price_update();
    add_breakdown(latency_, forward_, "");
    add_breakdown(latency_, backward_, " backward");
    add_notes(latency_, graph_, run_, {forward_, backward_});
    note_step();
    return std::move(latency_);
  }

 private:
  [[nodiscard]] bool wants(NodeId reader, TensorId id) const {
    const GraphTensor& tensor = graph_.tensor(id);
    if (tensor.producer != no_id) return passed_[tensor.producer] && is_float(tensor.spec.type);
    // A weight that several nodes read is among the `params` of only the last one.
    return tensor.role == Role::parameter && (has_gradient_[id] || step_.backward.nodes[reader].params != 0);
  }

  [[nodiscard]] Wanted wanted_of(NodeId id) const {
    const Node& node = graph_.nodes()[id];
    Wanted wanted{.bytes = bytes_moved(step_.backward.nodes[id]) / node.runs.to_double()};
    const auto size = [&](std::size_t i) { return graph_.tensor(node.inputs[i]).spec.elements(); };
    const std::size_t main = node.inputs.size() == 2 && node.cost.macs == 0 && size(1) > size(0) ? 1 : 0;
    std::size_t position = 0;
    node.for_each_source([&](TensorId source) {
      bool& flag = position++ == main && !node.inputs.empty() ? wanted.input : wanted.other;
      flag = flag || wants(id, source);
    });
    return wanted;
  }

  void price_backward(NodeId id) {
    const Node& node = graph_.nodes()[id];
    if (!latency::takes_time(node)) return;
    Breakdown own;
    Launcher launcher(run_, &own, node.runs.to_double());
    const Wanted wanted = wanted_of(id);
    describe_node(graph_, node, [&](const auto& work) { backward(launcher, work, wanted); });
    // A tensor with several readers gets the sum of their gradients.
    node.for_each_source([&](TensorId source) {
      if (!wants(id, source)) return;
      const TensorSpec<>& x = graph_.tensor(source).spec;
      if (has_gradient_[source] && x.elements() > 0)
        forward(launcher, StreamWork{Duty::sum,
                                     {StreamKind::elementwise, as_double(x.elements()), 1, element_bytes(x.type),
                                      3 * bytes_in(x)},
                                     bytes_in(x),
                                     bytes_in(x)});
      has_gradient_[source] = true;
    });
    // Each exchange on the way forward has one of its size on the way back.
    exchange(launcher, graph_, node);
    NodeLatency& time = latency_.nodes[id];
    book(time, own, backward_);
    time.flops += step_.backward.nodes[id].flops().to_double();
    time.bytes += bytes_moved(step_.backward.nodes[id]);
  }

  // Each layer's row takes the share of its own weights.
  void price_update() {
    std::vector<TensorId> trained;
    double elements = 0, bytes = 0;
    for (TensorId id = 0; id < has_gradient_.size(); ++id) {
      const GraphTensor& tensor = graph_.tensor(id);
      if (!has_gradient_[id] || !tensor.is_weight() || tensor.owner == no_id) continue;
      trained.push_back(id);
      elements += as_double(tensor.spec.elements());
      bytes += tensor.bytes().to_double();
    }
    if (elements == 0) return;
    const auto& passes = run_.engine == Execution::fused ? fused_update_passes : pytorch_update_passes;
    const double shards = as_double(step_.options.shards);
    const double moved = passes[static_cast<std::size_t>(step_.options.optimizer)] * bytes / shards;
    const double factor = step_.options.optimizer == Optimizer::adamw ? step_factors::update : 1;
    Launcher launcher(run_, &forward_);
    launcher.launch_as(Part::update, Stream{StreamKind::elementwise, elements / shards, 1, bytes / elements, moved},
                       {factor, whole_above(static_cast<double>(trained.size()) / weights_a_launch)});
    for (const TensorId id : trained)
      latency_.nodes[graph_.tensor(id).owner].seconds +=
          launcher.seconds() * graph_.tensor(id).bytes().to_double() / bytes;
  }

  void note_step() {
    std::vector<std::string>& notes = latency_.notes;
    notes.emplace_back("Each row holds its layer's forward pass, its gradients and the update of its weights.");
    if (run_.engine == Execution::fused)
      notes.emplace_back("No whole step was timed on a fused engine; those that were timed ran in PyTorch.");
    else if (step_.options.optimizer == Optimizer::adamw)
      notes.emplace_back("AdamW is PyTorch's fused kernel. Without fused=True the update takes about twice as long.");
    if (step_.options.shards > 1)
      notes.emplace_back("Exchanges between the shards are taken to be hidden behind the computing.");
    note_lack_of_memory(latency_, run_.device->gpu->sheet, "at its peak the step takes", step_.peak().total());
  }

  const TrainingStep& step_;
  const Graph& graph_;
  Run run_;
  Latency latency_;
  Breakdown forward_, backward_;
  std::vector<bool> passed_;        // by node: a gradient passes through it
  std::vector<bool> has_gradient_;  // by tensor: a later node has given it one
};

}  // namespace flopwise::detail::gpu
