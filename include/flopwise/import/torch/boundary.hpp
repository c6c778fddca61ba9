// What a traced program finds when it starts, and what it leaves: weights, inputs, outputs, and the memory it holds.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/torch/tensors.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::aten {

class Boundary {
 public:
  Boundary(const Trace& trace, Lowering& lowering, TensorTable& tensors, Placement& placement)
      : trace_(trace), lowering_(lowering), tensors_(tensors), placement_(placement) {}

  /// Weights and constants enter the graph where they are first read.
  void declare_stored() {
    for (TensorIndex index = 0; index < trace_.tensors.size(); ++index) {
      const TracedTensor& tensor = trace_.tensors[index];
      if (tensor.origin == Origin::made || tensor.origin == Origin::input) continue;
      const bool plain = tensor.origin == Origin::constant;
      const Role role = tensor.origin == Origin::parameter                            ? Role::parameter
                        : plain && tensor.shape.elements().sample() <= small_constant ? Role::constant
                                                                                      : Role::buffer;
      // Counters, positions, masks and plain tensors take bytes, but are no weights of the model.
      const bool weighs = !plain && (tensor.origin != Origin::buffer || holds_weights(tensor.type));
      const Value value = store(index, role);
      if (!weighs) lowering_.weight_facts().padded.push_back({value, 0});
      if (role != Role::constant && (weighs || trace_.releases)) weights_.push_back({value, &tensor, weighs});
    }
  }

  void declare_inputs() {
    const std::vector<bool> persists = persistent_memories();
    for (TensorIndex index = 0; index < trace_.tensors.size(); ++index) {
      const TracedTensor& tensor = trace_.tensors[index];
      if (tensor.origin != Origin::input) continue;
      if (persists[tensor.memory] && tensors_.owns_memory(index)) {
        weights_.push_back({store(index, Role::state), &tensor, false});
        continue;
      }
      const Value input = lowering_.input(tensor.name, graph_spec(tensor));
      if (const Value& host = tensors_.host(tensor.memory); host && trace_.releases) placement_.put_input(input, host);
      tensors_.set(index, input);
    }
  }

  /// `ends` has the point after each call.
  Graph finish(const ImportOptions& options, const std::vector<Placement::Mark>& ends) {
    lowering_.site() = {.name = "output", .source_op = "output"};
    for (const TracedOutput& output : trace_.outputs) lowering_.mark_output(tensors_.value(output.tensor), output.name);
    for (const std::string& note : trace_.notes) lowering_.note(note);
    note_frozen();
    if (trace_.releases) hold_memories(ends);
    charge_unread_weights();
    // PyTorch prepares nothing at load: what follows from weights alone is computed, and stored, at every call.
    lowering_.weight_facts().weights_change = true;
    Graph graph = std::move(lowering_).finish();
    placement_.apply(graph);
    graph.set_name(trace_.name);
    graph.set_facts({.captured = true});
    if (options.outputs.empty()) return graph;
    std::vector<Port> wanted;
    for (const std::string& name : options.outputs) wanted.push_back(port_named(graph, name));
    return graph.pruned(std::move(wanted));
  }

 private:
  struct Weight {
    Value value;
    const TracedTensor* traced;
    bool weighs;
  };

  Value store(TensorIndex index, Role role) {
    const TracedTensor& tensor = trace_.tensors[index];
    Value value = lowering_.stored(tensor.name, graph_shape(tensor).samples(), tensor.type, role, tensor.load, false);
    tensors_.set(index, value);
    return value;
  }

  /// What a real run finds, writes to and leaves allocated is state, as an optimizer's is.
  [[nodiscard]] std::vector<bool> persistent_memories() const {
    std::vector<bool> persists(trace_.tensors.size());
    if (!trace_.releases) return persists;
    for (const TracedCall& call : trace_.calls)
      for (const auto& result : call.results)
        if (result && call.op.ends_with('_')) persists[tensors_[*result].memory] = true;
    for (const Release& release : *trace_.releases) persists.at(release.memory) = false;
    return persists;
  }

  void hold_memories(const std::vector<Placement::Mark>& ends) {
    std::vector<Placement::Mark> freed(trace_.tensors.size(), placement_.mark());
    for (const Release& release : *trace_.releases)
      freed.at(release.memory) = release.calls == 0 ? Placement::Mark{} : ends.at(release.calls - 1);
    for (std::size_t memory = 0; memory < freed.size(); ++memory)
      if (const Value& host = tensors_.host(memory)) placement_.hold(host, freed[memory]);
  }

  static std::string listed(const std::vector<const TracedTensor*>& tensors) {
    Count elements;
    for (const TracedTensor* tensor : tensors) elements += graph_spec(*tensor).elements();
    return with_commas(elements) + " elements in " + in_quotes(tensors[0]->name) +
           (tensors.size() > 1 ? " and " + std::to_string(tensors.size() - 1) + " more" : "");
  }

  void note_frozen() {
    std::vector<const TracedTensor*> frozen;
    for (const Weight& weight : weights_)
      if (weight.traced->origin == Origin::frozen) frozen.push_back(weight.traced);
    if (!frozen.empty()) lowering_.note("parameters that need no gradient are counted as buffers: " + listed(frozen));
  }

  /// They take memory all the same, and `model.parameters()` has them.
  void charge_unread_weights() {
    Values unread;
    std::vector<const TracedTensor*> named;
    for (const Weight& weight : weights_) {
      if (Lowering::entered(weight.value) != no_id) continue;
      unread.push_back(weight.value);
      if (weight.weighs) named.push_back(weight.traced);
    }
    if (unread.empty()) return;
    lowering_.site() = {.name = "unused weights", .source_op = "Unused"};
    lowering_.by_products(unread, {});
    if (!named.empty()) lowering_.note("the totals include weights that this run does not read: " + listed(named));
  }

  /// An output, a node, or a module, which stands for its last node.
  static Port port_named(const Graph& graph, const std::string& name) {
    for (const Port& port : graph.outputs())
      if (port.name == name) return port;
    for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
      const std::string_view rest = std::string_view(node->name).substr(std::min(name.size(), node->name.size()));
      const bool named = node->name.starts_with(name) && (rest.empty() || rest[0] == '/' || rest[0] == '#');
      if (named && !node->outputs.empty()) return {name, node->outputs[0]};
    }
    fail_import("the model has no output, layer or scope " + in_quotes(name) + " (--view layer lists them)");
  }

  const Trace& trace_;
  Lowering& lowering_;
  TensorTable& tensors_;
  Placement& placement_;
  std::vector<Weight> weights_;
};

}  // namespace flopwise::detail::aten
