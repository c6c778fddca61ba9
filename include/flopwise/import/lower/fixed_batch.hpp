// A file that was exported at one batch may have that number built into its nodes. At another batch it then fails, or
// worse, mixes the samples and gives a wrong count. Comparing with the count at its own batch shows both.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/lower/binding.hpp"
#include "flopwise/import/lower/constant.hpp"
#include "flopwise/model/graph.hpp"

namespace flopwise::detail {

/// Compares a graph at the batch that its file declares with the graph at another.
class BatchComparison {
 public:
  BatchComparison(const Graph& declared, BatchChange change) : declared_(declared), change_(std::move(change)) {
    for (const FileStep& step : steps_of(declared)) steps_[step.name].push_back(step);
  }

  /// Whether the work and the leading axis of every output have grown as the batch has.
  [[nodiscard]] bool scales(const Graph& graph) const {
    const Total before = declared_.total(), after = graph.total();
    if (!(before.macs != 0 ? has_grown(before.macs, after.macs) : has_grown(before.flops(), after.flops())))
      return false;
    return std::ranges::equal(declared_.outputs(), graph.outputs(), [&](const Port& was, const Port& is) {
      const auto shape = shape_of(declared_, was.tensor);
      return !shape || !graph.tensor(is.tensor).known || grown_axis(shape, shape_of(graph, is.tensor)) == 0;
    });
  }

  /// The node that has the declared batch built in, or null. It is a slice or a resize that drops samples, or a reshape
  /// that moves them to an inner axis, where a later node mixes them. Mixing alone is no fault: a loss does that.
  [[nodiscard]] const Node* fixing_node(const Graph& graph) const {
    std::vector<Flow> flows(graph.tensors().size());
    for (std::size_t i = 0; i < std::min(graph.inputs().size(), declared_.inputs().size()); ++i) {
      const auto before = shape_of(declared_, declared_.inputs()[i].tensor);
      if (const auto axis = grown_axis(before, shape_of(graph, graph.inputs()[i].tensor)))
        flows[graph.inputs()[i].tensor] = {true, before, axis};
    }
    std::unordered_map<std::string_view, std::size_t> seen;
    for (const FileStep& step : steps_of(graph)) {
      const Flow flow = follow(graph, step, find(step.name, seen[step.name]++), flows);
      if (flow.is_fault) return flow.mover;
      for (const Node* node = step.first; node <= step.last; ++node)
        for (const TensorId id : node->outputs) flows[id] = flow;
    }
    for (const Port& port : graph.outputs())
      if (const Flow& flow = flows[port.tensor]; flow.mover != nullptr && flow.before && flow.axis &&
                                                 flow.before->front() == change_.declared &&
                                                 (*flow.before)[*flow.axis] != change_.declared)
        return flow.mover;
    return nullptr;
  }

  /// What the reshape of that name gives at the new batch, if the batch leads its `input`.
  [[nodiscard]] std::optional<Lengths> reshape_target(std::string_view name, const Lengths& input) const {
    const FileStep* step = find(name, 0);
    if (step == nullptr || step->first->inputs.empty()) return std::nullopt;
    const std::optional<Dims> from = shape_of(declared_, step->first->inputs[0]),
                              to = shape_of(declared_, step->result());
    if (!from || grown_axis(from, input.samples()) != 0 || !to || to->empty() || to->front() % change_.declared != 0)
      return std::nullopt;
    static_cast<void>(input.part(1).fixed());
    Lengths target = *to;
    target.front() = divide_down(input.front() * to->front(), from->front());
    return target;
  }

 private:
  /// The run of nodes that one node of the file became. Their number may differ with the batch.
  struct FileStep {
    std::string_view name;
    const Node *first, *last;
    [[nodiscard]] TensorId result() const { return last->outputs[0]; }
  };

  /// What is known of the samples in a tensor.
  struct Flow {
    bool has_samples = false;
    std::optional<Dims> before{};       ///< Its shape at the declared batch.
    std::optional<std::size_t> axis{};  ///< The one that holds them.
    const Node* mover = nullptr;        ///< The reshape that took them to an inner axis, or the node at fault.
    bool is_fault = false;
  };

  static std::vector<FileStep> steps_of(const Graph& graph) {
    std::vector<FileStep> steps;
    for (const Node& node : graph.nodes()) {
      if (!is_executed(node) || node.outputs.empty()) continue;
      const std::string_view name = std::string_view(node.name).substr(0, node.name.rfind('#'));
      if (steps.empty() || steps.back().name != name || steps.back().last->source_op != node.source_op)
        steps.push_back({name, &node, &node});
      steps.back().last = &node;
    }
    return steps;
  }

  static std::optional<Dims> shape_of(const Graph& graph, TensorId id) {
    const GraphTensor& tensor = graph.tensor(id);
    if (!tensor.known) return std::nullopt;
    return Dims(tensor.spec.shape.begin(), tensor.spec.shape.end());
  }

  [[nodiscard]] const FileStep* find(std::string_view name, std::size_t occurrence) const {
    const auto found = steps_.find(name);
    return found == steps_.end() || occurrence >= found->second.size() ? nullptr : &found->second[occurrence];
  }

  [[nodiscard]] bool has_grown(Count before, Count after) const {
    return before * change_.counted == after * change_.declared;
  }

  /// The axis that has grown as the batch has, if all others are as they were.
  [[nodiscard]] std::optional<std::size_t> grown_axis(const std::optional<Dims>& before,
                                                      const std::optional<Dims>& after) const {
    if (!before || !after || before->size() != after->size()) return std::nullopt;
    std::optional<std::size_t> axis;
    for (std::size_t i = 0; i < before->size(); ++i) {
      if ((*before)[i] == (*after)[i]) continue;
      if (axis || !has_grown((*before)[i], (*after)[i])) return std::nullopt;
      axis = i;
    }
    return axis;
  }

  /// The samples in the result of a `step`, which was the step `before` at the declared batch.
  Flow follow(const Graph& graph, const FileStep& step, const FileStep* before, const std::vector<Flow>& flows) const {
    Flow source;
    bool picks = false;
    for (const Node* node = step.first; node <= step.last; ++node) {
      for (const TensorId id : node->inputs)
        if (flows[id].has_samples && (!source.has_samples || flows[id].mover != nullptr)) source = flows[id];
      const std::string_view op = node->op_name();
      picks = picks || ((op == "Slice" || op == "Gather" || op == "Resize") && !node->inputs.empty() &&
                        flows[node->inputs[0]].has_samples);
    }
    if (!source.has_samples) return {};
    const bool reshapes = step.last->source_op == "Reshape" || step.last->source_op == "RESHAPE";
    Flow flow{.has_samples = true, .mover = source.mover};
    // A trace has no node for a reshape that changes nothing.
    if (before != nullptr || reshapes)
      flow.before = before != nullptr ? shape_of(declared_, before->result()) : source.before;
    const std::optional<Dims> after = shape_of(graph, step.result());
    if (!flow.before || !after || !step.last->counted() || element_count(*after) == 0) return flow;
    flow.axis = grown_axis(flow.before, after);
    if (flow.axis && reshapes && flow.axis != source.axis) flow.mover = flow.axis == 0 ? nullptr : step.last;
    if (flow.axis) return flow;
    if (source.mover != nullptr) return {.mover = source.mover, .is_fault = true};
    if (picks && change_.is_surely_batch && flow.before == after) return {.mover = step.last, .is_fault = true};
    return {};
  }

  const Graph& declared_;
  BatchChange change_;
  std::unordered_map<std::string_view, std::vector<FileStep>> steps_;
};

/// What a front end and `with_batch_checked` tell each other during one import.
struct BatchCheck {
  std::optional<BatchChange> change{};  ///< The front end copies it from its `BoundInputs`.
  /// If it is set, the front end should give each reshape its `reshape_target`. The result is checked all the same.
  const BatchComparison* repair = nullptr;
};

using CheckedImport = std::function<Graph(const ImportOptions&, BatchCheck&)>;

/// A graph, or the message of the error that says that the model does not fit its inputs.
struct ImportAttempt {
  ImportAttempt(const CheckedImport& import, const ImportOptions& options, BatchCheck& check) {
    try {
      graph = import(options, check);
    } catch (const Refusal&) {
      throw;
    } catch (const Error& misfit) {
      if (!check.change) throw;
      error = misfit.message();
    }
  }
  std::optional<Graph> graph;
  std::string error;
};

/// Imports a file. If its batch was changed, the result is that of the same model at the new batch, or else an error
/// that names the fixed batch as the cause.
inline Graph with_batch_checked(const ImportOptions& options, const CheckedImport& import) {
  BatchCheck check;
  ImportAttempt asked(import, options, check);
  const BatchChange change = check.change.value_or(BatchChange{});
  if (asked.graph && !change.is_fixed) return std::move(*asked.graph);

  std::optional<Graph> declared;
  try {
    BatchCheck unused;
    ImportOptions own_batch = change.undone(options);
    own_batch.symbols = nullptr;
    declared = import(own_batch, unused);
  } catch (const Error&) {
    // A model that does not run at its declared batch has no such batch built in.
    if (asked.graph) return std::move(*asked.graph);
    fail_import(asked.error);
  }
  const std::string own = std::to_string(change.declared), wanted = std::to_string(change.counted);
  if (!change.is_fixed) fail_import(asked.error + "; the model fits a batch of 1, which the file may have built in");

  const BatchComparison comparison(*declared, change);
  std::string cause = asked.error;
  if (asked.graph) {
    const Node* node = comparison.scales(*asked.graph) ? nullptr : comparison.fixing_node(*asked.graph);
    if (node == nullptr) return std::move(*asked.graph);
    cause = "node " + in_quotes(node->name) + " (" + node->source_op + ") would not keep the samples apart";
  }
  check.repair = &comparison;
  if (change.is_surely_batch)
    if (ImportAttempt repaired(import, options, check); repaired.graph && comparison.scales(*repaired.graph)) {
      repaired.graph->add_note("the file's reshapes have a batch of " + own + " built in, which was replaced by " +
                               wanted);
      return std::move(*repaired.graph);
    }
  fail_import("the file has a fixed batch of " + own + " built in, and cannot be counted at " + wanted + ": " + cause +
              "; count it at " + own + ", or export it with a dynamic batch");
}

}  // namespace flopwise::detail
