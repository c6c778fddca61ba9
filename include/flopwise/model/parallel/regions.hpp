// Follows a cut through a graph, to every tensor that has to be cut with it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/model/parallel/heads.hpp"
#include "flopwise/model/parallel/ties.hpp"
#include "flopwise/model/rescaling.hpp"

namespace flopwise::detail::parallel {

// What a cut makes of a node.
struct Share {
  bool touched = false;
  bool columns = false;     // A product that gives a part of its units.
  bool partial = false;     // It sums over a cut axis, so the devices have to add up their results.
  bool normalizes = false;  // A norm over a cut axis, whose statistics the devices have to add up.
  bool heads = false;       // It mixes positions within each head.
};

// What one cut reached. It ends at products: going back at those that give columns, and going on at those that sum.
struct Region {
  std::map<TensorId, Cuts> cuts;
  std::map<NodeId, Share> shares;
  std::string obstacle;  // The first reason that it cannot be cut at all.
  std::string uneven;    // The first size that the devices do not divide.
  bool has_unknown_op = false;
};

// The regions that were kept, and one that is on trial.
class Regions {
 public:
  Regions(const GraphEdit& edit, Dim devices) : edit_(edit), devices_(devices), readers_(edit.tensors.size()) {
    for (NodeId id = 0; id < edit.nodes.size(); ++id)
      if (is_executed(edit.nodes[id]))
        for (const TensorId input : edit.nodes[id].inputs) readers_[input].push_back(id);
  }

  [[nodiscard]] Cuts cuts(TensorId id) const { return latest(&Region::cuts, id); }
  [[nodiscard]] Share share(NodeId id) const { return latest(&Region::shares, id); }
  [[nodiscard]] bool is_read(TensorId id) const { return !readers_[id].empty(); }
  [[nodiscard]] const Region& kept() const { return kept_; }

  // Adds to the region on trial. `spread` then follows it.
  void cut(TensorId id, int axis, const Cut& wanted) {
    const GraphTensor& tensor = edit_.tensors[id];
    Cuts all = cuts(id);
    if (!wanted || wanted.size == all[axis].size) return;
    if (all[axis]) return block(tensor.name + " would be split in two ways");
    if (tensor.role == Role::input && axis == tensor.spec.rank() - 1)
      return block("it would split the input " + tensor.name);
    if (wanted.parts != 0 && !divides(wanted, tensor.spec.shape[axis]) && trial_.uneven.empty())
      trial_.uneven = tensor.name + ": a size of " + std::to_string(tensor.spec.shape[axis] / wanted.outer) +
                      " cannot be split evenly over " + std::to_string(devices_) + " devices";
    all[axis] = wanted;
    trial_.cuts[id] = all;
    waiting_.emplace_back(id, settled_);
  }
  void cut(TensorId id, const Cuts& wanted) {
    for (int axis = 0; axis < max_rank; ++axis) cut(id, axis, wanted[axis]);
  }
  Share& touch(NodeId id) {
    Share& entry = trial_.shares.try_emplace(id, share(id)).first->second;
    entry.touched = true;
    return entry;
  }

  // It goes on past obstacles, so that the caller can tell what kind of layer has them.
  const Region& spread() {
    while (!waiting_.empty() || !fused_.empty()) {
      if (waiting_.empty()) {
        const auto [id, axis] = fused_.extract(std::prev(fused_.end())).value();
        cut_as_its_pieces(id, axis);
        continue;
      }
      const auto [id, settled] = waiting_.back();
      waiting_.pop_back();
      const NodeId source = edit_.tensors[id].producer;
      if (source != no_id && source != settled && is_executed(edit_.nodes[source])) visit(source, id);
      for (const NodeId reader : readers_[id])
        if (reader != settled) visit(reader, id);
    }
    return trial_;
  }
  void keep() {
    for (const auto& [id, all] : trial_.cuts) kept_.cuts[id] = all;
    for (const auto& [id, entry] : trial_.shares) kept_.shares[id] = entry;
    drop();
  }
  void drop() {
    trial_ = {};
    joined_.clear();
  }

 private:
  template <class Value>
  [[nodiscard]] Value latest(std::map<std::size_t, Value> Region::*table, std::size_t id) const {
    for (const Region* region : {&trial_, &kept_})
      if (const auto found = (region->*table).find(id); found != (region->*table).end()) return found->second;
    return {};
  }
  [[nodiscard]] const Shape<>& shape(TensorId id) const { return edit_.spec(id).shape; }

  void block(std::string reason) {
    if (trial_.obstacle.empty()) trial_.obstacle = std::move(reason);
  }
  void block_at(const Node& node) { block(node.name + " needs the whole of an axis that would be split"); }

  void visit(NodeId id, TensorId from) {
    const Node& node = edit_.nodes[id];
    touch(id);
    if (node.as<Rescaling>() != nullptr) {
      trial_.has_unknown_op = true;
      return block(node.name + " is fused with its quantization");
    }
    if (has_heads(node)) return cross_heads(id, from);
    if (is_reshape(node)) {
      const TensorId to = from == node.inputs[0] ? node.outputs[0] : node.inputs[0];
      const std::optional<Cuts> moved = reshaped(cuts(from), shape(from), shape(to));
      return moved ? cut(to, *moved) : block_at(node);
    }
    const std::optional<Ties> ties = ties_of(edit_, node);
    if (!ties) {
      trial_.has_unknown_op = trial_.has_unknown_op || !visit_op(BuiltinOps{}, node, [](const auto& /*op*/) {});
      return block("there is no rule to split " + std::string(node.op_name()) + ", at " + node.name);
    }
    std::vector<TensorId> tensors = node.inputs;
    tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
    const Cuts all = cuts(from);
    // A node with many tensors treats them all alike, so they need not each come back to it.
    if (!is_product(node) && tensors.size() > 4) settled_ = id;
    for (std::size_t place = 0; place < tensors.size(); ++place)
      for (int axis = 0; tensors[place] == from && axis < max_rank; ++axis) {
        if (!all[axis]) continue;
        const std::optional<int> label = ties->tensors[place][axis];
        if (!label)
          cross_pieces(node, from, axis);
        else if (admits(id, *ties, *label))
          cut_tied(tensors, *ties, *label, all[axis], shape(from)[axis]);
      }
    settled_ = no_id;
  }

  // Notes what cutting the axes of a label makes of the node. False if it cannot be done.
  bool admits(NodeId id, const Ties& ties, int label) {
    const Node& node = edit_.nodes[id];
    Share& entry = touch(id);
    const bool in_result = ties.has(node.inputs.size(), label);
    entry.partial = entry.partial || !in_result;
    if (const auto* norm = node.as<LayerNorm>()) entry.normalizes = entry.normalizes || label < norm->axes;
    if (const auto* norm = node.as<RMSNorm>()) entry.normalizes = entry.normalizes || label < norm->axes;
    if (!is_product(node) || edit_.is_fixed(node.outputs[0])) return true;
    if (const std::optional<std::size_t> input = projected_input(edit_, node)) {
      entry.columns = entry.columns || !ties.has(*input, label);
      if (entry.columns && entry.partial) block(node.name + " would be split by both its rows and its columns");
      return !entry.columns || !entry.partial;
    }
    const bool by_head = in_result && node.inputs.size() == 2 &&
                         (ties.has(0, label) == ties.has(1, label) || (node.as<MatMul>() != nullptr && label > 1));
    entry.heads = entry.heads || by_head;
    if (!by_head) block(node.name + " would be split within a head, as there are fewer heads than devices");
    return by_head;
  }

  // An axis of size 1 is broadcast. One of another size holds a scale for each block of the first.
  void cut_tied(const std::vector<TensorId>& tensors, const Ties& ties, int label, const Cut& given, Dim size) {
    for (std::size_t place = 0; place < tensors.size(); ++place)
      for (int axis = 0; axis < shape(tensors[place]).rank(); ++axis) {
        const Dim own = shape(tensors[place])[axis];
        if (ties.tensors[place][axis] != label || own == 1) continue;
        if (own == size)
          cut(tensors[place], axis, given);
        else if (given.parts != 0)
          cut(tensors[place], axis, even_cut(own, given.parts, given.outer));
        else
          block(edit_.tensors[tensors[place]].name + " has blocks that would be split unevenly");
      }
  }

  void cross_heads(NodeId id, TensorId from) {
    touch(id).heads = true;
    const std::vector<HeadAxis> axes = HeadAxes(edit_, edit_.nodes[id], devices_).axes;
    Cuts others = cuts(from);
    Dim outer = 1;
    for (const HeadAxis& entry : axes)
      if (entry.tensor == from) outer = std::max(outer, std::exchange(others[entry.axis], {}).outer);
    if (cut_shape(shape(from), others) != shape(from)) return block_at(edit_.nodes[id]);
    for (const HeadAxis& entry : axes)
      cut(entry.tensor, entry.axis, even_cut(shape(entry.tensor)[entry.axis], entry.parts, outer));
  }

  // A fused projection is taken apart by a split or by slices. It waits until its pieces have their cuts.
  void cross_pieces(const Node& node, TensorId from, int axis) {
    if (!is_one_of(OpList<Split<>, Slice<>>{}, node)) return block_at(node);
    if (from != node.inputs[0])
      fused_.emplace(node.inputs[0], axis);
    else if (!joined_.contains({from, axis}))
      block_at(node);
  }

  void cut_as_its_pieces(TensorId id, int axis) {
    std::map<std::pair<Dim, Dim>, Cut> pieces;  // By their start and stop.
    for (const NodeId reader : readers_[id]) {
      const Node& node = edit_.nodes[reader];
      const auto* split = node.as<Split<>>();
      const auto* slice = node.as<Slice<>>();
      Dim start = 0;
      if (slice != nullptr && shortens(edit_, node, axis)) {
        int i = 0;
        while (axis_index(slice->axes[i], shape(id).rank()) != axis) ++i;
        if (slice->cuts.at(static_cast<std::size_t>(i)).step != 1) return block_at(node);
        start = slice->cuts.at(static_cast<std::size_t>(i)).start;
      } else if (split == nullptr || axis_index(split->axis, shape(id).rank()) != axis) {
        continue;
      }
      for (const TensorId piece : node.outputs) {
        const Cut own = cuts(piece)[axis];
        const Dim stop = start + shape(piece)[axis];
        if (pieces.try_emplace({start, stop}, own).first->second.size != own.size) return block_at(node);
        start = stop;
      }
    }
    const Cut first = pieces.begin()->second;
    const auto count = static_cast<Dim>(pieces.size());
    Cut whole{shape(id)[axis], first.outer * count, first.parts};
    Dim reached = 0;
    for (const auto& [span, own] : pieces) {
      if (span.first < reached) return block(edit_.tensors[id].name + " is read in slices that overlap");
      reached = span.second;
      const Dim size = span.second - span.first;
      if (own) whole.size -= size - own.size;
      if (own.size != first.size || size * count != shape(id)[axis]) whole = {whole.size};
    }
    joined_.emplace(id, axis);
    cut(id, axis, whole);
  }

  const GraphEdit& edit_;
  Dim devices_;
  std::vector<std::vector<NodeId>> readers_;
  Region kept_;
  Region trial_;
  std::vector<std::pair<TensorId, NodeId>> waiting_;  // Newly cut tensors, each with a node that need not see it.
  NodeId settled_ = no_id;
  std::set<std::pair<TensorId, int>> fused_;
  std::set<std::pair<TensorId, int>> joined_;
};

}  // namespace flopwise::detail::parallel
