// How attention and the scans are shared out: each device takes whole heads.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "flopwise/model/graph_edit.hpp"
#include "flopwise/model/parallel/cuts.hpp"

namespace flopwise::detail::parallel {

inline bool has_heads(const Node& node) {
  return is_one_of(OpList<Attention<>, SelectiveScan<>, LinearAttention<>>{}, node);
}

// An axis that holds heads, and the number of different parts that the devices have of it.
struct HeadAxis {
  TensorId tensor;
  int axis;
  Dim parts;
};

// Lists the head axes of a node that `has_heads`, and fails if the heads do not suit the devices.
class HeadAxes {
 public:
  HeadAxes(const GraphEdit& edit, const Node& node, Dim devices)
      : edit_(edit), node_(node), devices_(devices), in_(edit.specs(node.inputs)) {
    visit_op(OpList<Attention<>, SelectiveScan<>, LinearAttention<>>{}, node, [&](const auto& op) { list(op); });
  }

  std::vector<HeadAxis> axes;

 private:
  [[noreturn]] void refuse(Dim count, const char* what) const {
    fail(node_.name + ": " + std::to_string(count) + " " + what + " cannot be split evenly over " +
         std::to_string(devices_) + " devices");
  }
  [[nodiscard]] Dim split(Dim count, const char* what) const {
    if (count % devices_ != 0) refuse(count, what);
    return devices_;
  }
  // Where there are fewer than devices, each is copied to the devices whose heads it serves.
  [[nodiscard]] Dim split_or_copied(Dim count, const char* what) const {
    return devices_ % count == 0 ? count : split(count, what);
  }

  void add(TensorId id, int axis, Dim parts) {
    const Shape<>& shape = edit_.spec(id).shape;
    if (shape.rank() >= -axis && shape[axis] > 1) axes.push_back({id, axis_index(axis, shape.rank()), parts});
  }

  void list(const Attention<>& op) {
    const AttentionSizes<Dim> s = op.sizes(Specs<Dim>(in_));
    const Dim queries = split(s.heads, s.heads == 1 ? "head" : "heads");
    const Dim keys = split_or_copied(s.kv_heads, "key/value heads");
    const int axis = op.options.heads ? -1 : -3;
    add(node_.inputs[0], axis, queries);
    add(node_.inputs[1], axis, keys);
    add(node_.inputs[2], axis, keys);
    if (in_.size() > 3) add(node_.inputs[3], -3, queries);
    add(node_.outputs[0], axis, queries);
  }

  void list(const SelectiveScan<>& op) {
    const Dim heads = split(op.sizes(in_[0].shape).heads, op.options.heads ? "heads" : "channels");
    const Dim groups = split_or_copied(op.options.groups, "groups");
    for (std::size_t i = 0; i < in_.size(); ++i) add(node_.inputs[i], i < 4 ? 2 : 1, i == 2 || i == 3 ? groups : heads);
    for (std::size_t i = 0; i < node_.outputs.size(); ++i) add(node_.outputs[i], i == 0 ? 2 : 1, heads);
  }

  void list(const LinearAttention<>& op) {
    const LinearAttentionSizes<Dim> s = op.sizes(Specs<Dim>(in_));
    add(node_.outputs[0], 2, split(s.result_heads, s.result_heads == 1 ? "head" : "heads"));
    add(node_.inputs[0], 2, split_or_copied(s.query_heads, "query heads"));
    add(node_.inputs[1], 2, split_or_copied(s.key_heads, "key heads"));
    const Dim values = split_or_copied(s.value_heads, "value heads");
    for (std::size_t i = 2; i < in_.size(); ++i) add(node_.inputs[i], i < op.sequence_count() ? 2 : 1, values);
    for (std::size_t i = 1; i < node_.outputs.size(); ++i) add(node_.outputs[i], -3, values);
  }

  const GraphEdit& edit_;
  const Node& node_;
  Dim devices_;
  std::vector<TensorSpec<>> in_;
};

}  // namespace flopwise::detail::parallel
