// Finds a key/value cache that a model takes as inputs and gives back as outputs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "flopwise/import/lower/data_flow.hpp"
#include "flopwise/import/lower/graph_revision.hpp"
#include "flopwise/ops/attention.hpp"
#include "flopwise/ops/matmul.hpp"

namespace flopwise::detail {

/// A cache is an input that is joined with new entries, where the result is both attended to and returned. That
/// result is the state; the input and the rearranged copies on the way are the same memory to an engine.
/// Keys and values that are only taken, or only returned, look like any other tensor, so there the names decide.
class CacheFinder {
 public:
  CacheFinder(Graph& graph, const DataFlow& flow)
      : graph_(graph), revision_{graph}, flow_(flow), marks_(graph.tensors().size()) {}

  void mark_caches() {
    if (std::ranges::none_of(graph_.outputs(), [&](const Port& port) { return may_be_cache(port.tensor); })) return;
    for (const Port& port : graph_.outputs()) marks_[port.tensor].returned = true;
    for (NodeId id = graph_.nodes().size(); id-- > 0;) look_back(id);
    for (const Port& port : graph_.inputs()) {
      const Marks& marks = marks_[port.tensor];
      if (!may_be_cache(port.tensor)) continue;
      if (marks.joined || (marks.attended && port.name.starts_with("past"))) make_state(port.tensor, !marks.joined);
    }
    for (NodeId id = 0; id < graph_.nodes().size(); ++id) look_ahead(id);
    for (const Port& port : graph_.outputs())
      if (port.name.starts_with("present") && may_be_cache(port.tensor) && is_attended_in_some_order(port.tensor))
        make_state(port.tensor, true);
  }

 private:
  struct Marks {
    bool attended = false;  ///< Its elements become the keys or values of an attention.
    bool returned = false;  ///< Its elements are part of an output.
    bool joined = false;    ///< It is the earlier part of a tensor that is attended to and returned.
  };

  [[nodiscard]] bool may_be_cache(TensorId id) const {
    return graph_.tensor(id).known && graph_.tensor(id).spec.rank() >= 3;
  }
  [[nodiscard]] bool is_state(TensorId id) const {
    return graph_.tensor(graph_.tensor(id).storage).role == Role::state;
  }
  [[nodiscard]] bool rearranges(NodeId id) const {
    const Node& node = graph_.nodes()[id];
    return flow_.action(id) == DataFlow::Action::moves ||
           (flow_.action(id) == DataFlow::Action::picks && !flow_[node.inputs[1]].varies);
  }
  [[nodiscard]] bool extends_cache(const Node& node) const {
    if (node.outputs.size() != 1 || !marks_[node.outputs[0]].attended || !marks_[node.outputs[0]].returned)
      return false;
    return (node.as<Concat>() != nullptr && node.inputs.size() > 1) || node.as<Scatter>() != nullptr;
  }

  void make_state(TensorId id, bool charged) {
    GraphTensor& tensor = revision_.tensor(graph_.tensor(id).storage);
    if (!tensor.is_activation()) return;
    tensor.role = Role::state;
    if (!charged) tensor.logical_elements = 0;
  }

  void look_back(NodeId id) {
    const Node& node = graph_.nodes()[id];
    if (node.cost.macs != 0) {
      const auto is_data = [&](TensorId input) { return !flow_[input].stored; };
      const bool product = node.as<MatMul>() != nullptr && std::ranges::all_of(node.inputs, is_data);
      if (product || node.as<Attention<>>() != nullptr)
        for (std::size_t i = 1; i < std::min<std::size_t>(node.inputs.size(), 3); ++i)
          marks_[node.inputs[i]].attended = true;
      return;
    }
    if (extends_cache(node)) {
      marks_[node.inputs[0]].joined = true;
      return;
    }
    // Some exporters scale the keys, and not the scores.
    const bool scales = DataFlow::binary_of(&node) == Binary::multiply && !flow_[node.inputs[1]].varies;
    if (!scales && !rearranges(id)) return;
    for (const TensorId output : node.outputs) {
      const Marks later = marks_[output];
      for (const TensorId input : node.inputs) {
        Marks& marks = marks_[input];
        marks.attended = marks.attended || later.attended;
        marks.returned = marks.returned || (later.returned && !scales);
        marks.joined = marks.joined || (later.joined && !scales);
      }
    }
  }

  void look_ahead(NodeId id) {
    const Node& node = graph_.nodes()[id];
    if (!node.op || node.inputs.empty()) return;
    if (extends_cache(node) && is_state(node.inputs[0])) return make_state(node.outputs[0], true);
    const auto is_held = [&](TensorId input) { return is_state(input) || !flow_[input].varies; };
    const bool copies = rearranges(id) && is_state(node.inputs[0]) && std::ranges::all_of(node.inputs, is_held);
    for (const TensorId output : node.outputs) {
      const Marks& marks = marks_[output];
      if (copies && (marks.joined || marks.returned || node.as<Slice<>>() != nullptr)) make_state(output, false);
    }
  }

  /// Exporters transpose new keys twice from the same tensor: once for the product, and once for the output.
  [[nodiscard]] bool is_attended_in_some_order(TensorId id) const {
    const Node* node = flow_.writer(id);
    return marks_[id].attended ||
           (node != nullptr && node->as<Permute>() != nullptr && marks_[node->inputs[0]].attended);
  }

  const Graph& graph_;
  GraphRevision revision_;
  const DataFlow& flow_;
  std::vector<Marks> marks_;
};

}  // namespace flopwise::detail
