// A graph's nodes and tensors while a transformation changes them.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/model/graph_builder.hpp"
#include "flopwise/model/packed_reads.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail {

template <class... Ops>
bool is_one_of(OpList<Ops...> /*types*/, const Node& node) {
  return ((node.as<Ops>() != nullptr) || ...);
}

// Whether the op only shows its first input in another shape. A fused activation shares its memory too, but computes.
inline bool is_view(const Node& node) {
  return node.op.aliases() && !node.inputs.empty() && !is_one_of(OpList<Pointwise, Elementwise>{}, node);
}

inline bool is_contraction(const Node& node) {
  return is_one_of(ConvolutionOps{} + OpList<Linear<>, MatMul, Einsum>{}, node);
}

inline bool applies(const Node& node, Binary function) {
  const auto* op = node.as<Elementwise>();
  return op != nullptr && op->function == function && node.inputs.size() == 2;
}

// Whether at most one axis is longer than 1.
inline bool is_list(const Shape<>& shape) {
  int long_axes = 0;
  for (const Dim size : shape) long_axes += size != 1 ? 1 : 0;
  return long_axes <= 1;
}

inline bool is_quantized_type(ElementType type) {
  return !is_float(type) && type != ElementType::boolean && bit_size(type) <= 16;
}

// A node's `cost` by its op's rules, without the bytes of the tensors that stay within a kernel.
inline Cost outside_kernel(Cost cost, const Node& node, const std::vector<GraphTensor>& tensors) {
  const auto leave_out = [&](Count& moved, TensorId id) {
    if (tensors[tensors[id].storage].in_kernel) moved -= std::min(moved, tensors[id].bytes() * node.runs);
  };
  node.for_each_source([&](TensorId id) { leave_out(cost.bytes_read, id); });
  for (const TensorId id : node.outputs) leave_out(cost.bytes_written, id);
  return cost;
}

class GraphEdit {
 public:
  explicit GraphEdit(const Graph& graph)
      : nodes(graph.nodes()),
        tensors(graph.tensors()),
        graph_(graph),
        gone_(nodes.size()),
        uses_(tensors.size()),
        readers_(tensors.size()),
        fixed_(tensors.size()),
        orphaned_(tensors.size()) {
    for (TensorId id = 0; id < tensors.size(); ++id)
      fixed_[id] = tensors[id].is_weight() || tensors[id].role == Role::constant;
    for (NodeId id = 0; id < nodes.size(); ++id) {
      hold_sources(id);
      const Node& node = nodes[id];
      bool fixed = node.op && (!node.inputs.empty() || node.op.aliases());
      node.for_each_source([&](TensorId source) { fixed = fixed && fixed_[source]; });
      for (const TensorId output : node.outputs) fixed_[output] = fixed_[output] || fixed;
    }
    for (const Port& port : graph.outputs()) uses_[port.tensor] += 2;
  }

  // Each node keeps its position, and each tensor its id.
  std::vector<Node> nodes;
  std::vector<GraphTensor> tensors;

  [[nodiscard]] const TensorSpec<>& spec(TensorId id) const { return tensors[id].spec; }
  // Whether the tensor is stored, or computed from stored ones alone.
  [[nodiscard]] bool is_fixed(TensorId id) const { return fixed_[id]; }
  // Whether the node is still there, has an op and is part of a step.
  [[nodiscard]] bool is_live(NodeId id) const { return id != no_id && !gone_[id] && nodes[id].op && !nodes[id].setup; }
  [[nodiscard]] bool is_read_once(TensorId id) const { return uses_[id] == 1; }

  // The live node that gives a tensor, or `no_id`.
  [[nodiscard]] NodeId producer(TensorId id) const {
    return is_live(tensors[id].producer) ? tensors[id].producer : no_id;
  }
  // The live node that alone needs a tensor, or `no_id`. Asking for its shape is no use.
  [[nodiscard]] NodeId sole_reader(TensorId id) const {
    return uses_[id] == 1 && is_live(readers_[id]) ? readers_[id] : no_id;
  }

  // The values of a stored tensor, if they are to be had.
  [[nodiscard]] std::optional<std::vector<double>> values(TensorId id) const {
    const GraphTensor& tensor = tensors[id].data ? tensors[id] : tensors[tensors[id].storage];
    if (!tensor.known || !tensor.data) return std::nullopt;
    std::vector<double> list(static_cast<std::size_t>(tensor.spec.elements()));
    return tensor.data->read(list) ? std::optional(std::move(list)) : std::nullopt;
  }

  // Puts a node at a position. What only the node before it there needed goes too.
  void replace(NodeId id, Node node) {
    const Node old = std::exchange(nodes[id], std::move(node));
    hold_sources(id);
    for (const TensorId output : old.outputs) orphaned_[output] = true;
    for (const TensorId output : nodes[id].outputs) {
      tensors[output].producer = id;
      orphaned_[output] = false;
    }
    release_sources(old, id);
  }
  // Removes a node whose results another gives now.
  void remove(NodeId id) {
    gone_[id] = true;
    release_sources(nodes[id], id);
  }

  // Runs a node's rules again, for the bytes that it moves and its statistics. Its arithmetic stays.
  void recount_bytes(Node& node) const {
    const Cost cost = measured(node);
    node.cost.bytes_read = cost.bytes_read;
    node.cost.bytes_written = cost.bytes_written;
    node.statistics = statistics_of(node, tensors, specs(node.inputs), specs(node.outputs));
  }
  void recount(Node& node) const {
    node.cost = measured(node);
    node.statistics = statistics_of(node, tensors, specs(node.inputs), specs(node.outputs));
  }

  [[nodiscard]] std::vector<TensorSpec<>> specs(std::span<const TensorId> ids) const {
    std::vector<TensorSpec<>> list;
    list.reserve(ids.size());
    for (const TensorId id : ids) list.push_back(spec(id));
    return list;
  }

  [[nodiscard]] Graph finish() && {
    std::vector<Node> kept;
    for (NodeId id = 0; id < nodes.size(); ++id) {
      if (gone_[id]) continue;
      if (nodes[id].folded()) drop_absent(nodes[id].inputs, id);
      kept.push_back(std::move(nodes[id]));
    }
    return graph_.rewritten(std::move(kept), std::move(tensors), graph_.outputs());
  }

 private:
  [[nodiscard]] Cost measured(const Node& node) const {
    const std::vector<TensorSpec<>> in = specs(node.inputs);
    WeightList declared;
    node.op.rules().weights(declared, in);
    const auto own =
        typed_totals(declared.list, {}, [&](std::size_t i) { return spec(node.weights.at(i).tensor).type; });
    Checker<Dim> check;
    Cost cost =
        settle(node.op.rules().measure(in, specs(node.outputs), own).repeated({node.runs, false}), own.possible, check);
    if (!check.ok()) fail(node.name + ": a count does not fit in 128 bits");
    if (const auto bytes = packed_bytes_read(node, tensors)) cost.bytes_read = *bytes;
    return outside_kernel(cost, node, tensors);
  }

  void hold_sources(NodeId id) {
    if (nodes[id].folded()) return;
    nodes[id].for_each_source([&](TensorId source) {
      ++uses_[source];
      readers_[source] += id;
    });
  }

  void release_sources(const Node& first, NodeId position) {
    std::vector<std::pair<TensorId, NodeId>> pending;
    first.for_each_source([&](TensorId source) { pending.emplace_back(source, position); });
    while (!pending.empty()) {
      const auto [id, reader] = pending.back();
      pending.pop_back();
      readers_[id] -= reader;
      const NodeId source = producer(id);
      if (--uses_[id] != 0 || source == no_id || orphaned_[id] || nodes[source].outputs.size() != 1) continue;
      gone_[source] = true;
      nodes[source].for_each_source([&](TensorId earlier) { pending.emplace_back(earlier, source); });
    }
  }

  // A folded node has its results already, so it only has to name no tensor that is not there before it.
  void drop_absent(std::vector<TensorId>& inputs, NodeId position) const {
    const auto absent = [&](TensorId id) {
      const NodeId source = tensors[id].producer;
      return source != no_id && (gone_[source] || source > position || orphaned_[id]);
    };
    std::erase_if(inputs, absent);
  }

  const Graph& graph_;
  std::vector<bool> gone_;
  std::vector<std::size_t> uses_;
  std::vector<NodeId> readers_;  // The sum of their positions, which for one reader is its position.
  std::vector<bool> fixed_;
  std::vector<bool> orphaned_;  // Its producer was replaced by a node that does not give it.
};

// Whether the node takes a zero point from 8-bit integers, as files do before an integer contraction. The difference
// needs a wider type.
inline bool subtracts_zero_point(const GraphEdit& edit, const Node& node) {
  if (!applies(node, Binary::subtract)) return false;
  const TensorSpec<>& x = edit.spec(node.inputs[0]);
  return is_quantized_type(x.type) && bit_size(x.type) <= 8 &&
         edit.spec(node.outputs[0]) == TensorSpec<>(x.shape, ElementType::int16);
}

}  // namespace flopwise::detail
