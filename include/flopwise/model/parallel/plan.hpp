// Chooses what is split: the vocabulary, heads, and the hidden units of MLPs and experts.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "flopwise/model/parallel/regions.hpp"

namespace flopwise::detail::parallel {

class Plan {
 public:
  Plan(const GraphEdit& edit, Dim devices) : regions(edit, devices), edit_(edit), devices_(devices) {
    for (NodeId id = 0; id < edit.nodes.size(); ++id)
      if (const auto found = edit.is_live(id) ? as_projection(edit, edit.nodes[id]) : std::nullopt)
        projections_.emplace(id, *found);
    split_vocabulary();
    for (NodeId id = 0; id < edit.nodes.size(); ++id) {
      if (!edit.is_live(id)) continue;
      if (const auto* op = edit.nodes[id].as<Experts<>>()) split_experts(id, *op);
      if (projections_.contains(id) && !projections_.at(id).batched) split_before(id);
    }
    // A batched product that belongs to no heads may be the last of a stack of experts.
    for (const auto& [id, projection] : projections_)
      if (projection.batched && !regions.share(id).touched) split_before(id);
    for (NodeId id = 0; id < edit.nodes.size(); ++id)
      if (edit.is_live(id)) require_heads_split(id);
  }

  Regions regions;
  std::map<NodeId, AnyOp> ops;  // Those with a size that none of their inputs and outputs shows.
  std::vector<NodeId> logits;
  bool splits_vocabulary = false;
  bool splits_heads = false;
  bool splits_mlps = false;
  bool splits_experts = false;
  std::string unknown_op;  // Why a layer stays whole that might have been split.

  [[noreturn]] void refuse(const std::string& what, const std::string& reason) const {
    fail("cannot split " + what + " over " + std::to_string(devices_) + " devices: " + reason);
  }

 private:
  // Whether the tensor is an input of the model, perhaps in another shape or type.
  [[nodiscard]] bool is_given(TensorId id) const {
    for (NodeId source = edit_.producer(id); source != no_id; source = edit_.producer(id)) {
      const Node& node = edit_.nodes[source];
      if (!is_view(node) && !is_one_of(OpList<Cast, Slice<>, Permute>{}, node)) return false;
      id = node.inputs[0];
    }
    return edit_.tensors[id].role == Role::input;
  }

  // The rows of the table in which the node looks up an input of the model, or 0.
  [[nodiscard]] Dim rows_looked_up(NodeId id) const {
    if (!edit_.is_live(id)) return 0;
    const Node& node = edit_.nodes[id];
    if (const auto* op = node.as<Embedding<>>()) return is_given(node.inputs[0]) ? Dim(op->rows) : 0;
    const auto* op = node.as<Gather>();
    if (op == nullptr || op->axis != 0 || op->indexing != Indexing::slices || !is_given(node.inputs[1])) return 0;
    const Shape<>& table = edit_.spec(node.inputs[0]).shape;
    const Role role = edit_.tensors[edit_.tensors[node.inputs[0]].storage].role;
    const bool learned = node.source_op.empty() || (role != Role::buffer && role != Role::constant);
    return edit_.is_fixed(node.inputs[0]) && table.rank() == 2 && learned ? table[0] : 0;
  }

  // The products with so many units that neither another product follows, nor a sum with another branch.
  [[nodiscard]] std::vector<NodeId> last_products(Dim units) const {
    std::vector<NodeId> found;
    std::vector<bool> feeds_product(edit_.tensors.size());
    for (NodeId id = edit_.nodes.size(); id-- > 0;) {
      const Node& node = edit_.nodes[id];
      if (!is_executed(node)) continue;
      const bool feeds = std::ranges::any_of(node.outputs, [&](TensorId output) { return feeds_product[output]; });
      const auto projection = projections_.find(id);
      if (!feeds && projection != projections_.end() && projection->second.units == units) found.push_back(id);
      const bool joins = std::ranges::count_if(node.inputs, [&](TensorId input) { return !edit_.is_fixed(input); }) > 1;
      if (feeds || node.cost.macs != 0 || (joins && applies(node, Binary::add)))
        node.for_each_source([&](TensorId source) { feeds_product[source] = true; });
    }
    return found;
  }

  // The vocabulary is the longest table of an input. Those of positions and token types stay whole.
  void split_vocabulary() {
    Dim size = 0;
    for (NodeId id = 0; id < edit_.nodes.size(); ++id) size = std::max(size, rows_looked_up(id));
    if (size < 2) return;
    const Cut part{ceil_div(size, devices_)};
    for (NodeId id = 0; id < edit_.nodes.size(); ++id) {
      if (rows_looked_up(id) != size) continue;
      regions.touch(id).partial = true;
      if (const auto* op = edit_.nodes[id].as<Embedding<>>())
        ops[id] = Embedding<>(part.size, op->width);
      else
        regions.cut(edit_.nodes[id].inputs[0], 0, part);
    }
    logits = last_products(size);
    for (const NodeId id : logits) regions.cut(edit_.nodes[id].outputs[0], projections_.at(id).output_axis, part);
    if (const Region& region = regions.spread(); !region.obstacle.empty()) refuse("the vocabulary", region.obstacle);
    regions.keep();
    splits_vocabulary = true;
  }

  void split_experts(NodeId id, Experts<> op) {
    if (Dim(op.hidden) % devices_ != 0)
      fail(edit_.nodes[id].name + ": a hidden size of " + std::to_string(Dim(op.hidden)) +
           " cannot be split evenly over " + std::to_string(devices_) + " devices");
    op.hidden = Dim(op.hidden) / devices_;
    ops[id] = op;
    regions.touch(id).partial = true;
    regions.keep();
    splits_experts = true;
  }

  // Products that leave a width, a function of their units, and one product that returns to that width.
  [[nodiscard]] bool is_mlp(const Region& region, const Projection& last) const {
    bool begins = false;
    bool activates = false;
    for (const auto& [id, share] : region.shares) {
      const Node& node = edit_.nodes[id];
      const auto projection = projections_.find(id);
      const bool projects = projection != projections_.end();
      if (share.normalizes || (share.partial && (!projects || projection->second.units != last.units))) return false;
      if (share.columns && (!projects || projection->second.inputs != last.units)) return false;
      begins = begins || share.columns;
      activates = activates || node.as<Pointwise>() != nullptr || applies(node, Binary::multiply) ||
                  applies(node, Binary::maximum);
    }
    return begins && activates;
  }

  // Tries a product as the last of a layer: it sums over the part of its input that the device has.
  void split_before(NodeId last) {
    const Projection& projection = projections_.at(last);
    const Dim size = edit_.spec(projection.input).shape[projection.input_axis];
    if (size < 2 || tried_.contains(last)) return;
    regions.cut(projection.input, projection.input_axis, even_cut(size, devices_));
    const Region& region = regions.spread();
    NodeId mixer = no_id;
    for (const auto& [id, share] : region.shares) {
      if (share.partial) tried_.insert(id);
      if (share.heads && mixer == no_id) mixer = id;
    }
    if (mixer == no_id && (!region.obstacle.empty() || !is_mlp(region, projection))) {
      if (region.has_unknown_op && unknown_op.empty()) unknown_op = region.obstacle;
      return regions.drop();
    }
    if (!region.uneven.empty()) fail(region.uneven);
    if (!region.obstacle.empty()) refuse(edit_.nodes[mixer].name, region.obstacle);
    (mixer == no_id ? splits_mlps : splits_heads) = true;
    regions.keep();
  }

  // Leaving these whole would give figures that look like one device's, and are not.
  void require_heads_split(NodeId id) const {
    const Node& node = edit_.nodes[id];
    const bool multiplies_activations =
        is_product(node) && node.cost.macs != 0 && !edit_.is_fixed(node.outputs[0]) && !projected_input(edit_, node);
    if ((!has_heads(node) && !multiplies_activations) || regions.share(id).heads) return;
    refuse(node.name, unknown_op.empty() ? "it has no heads that lead to an output projection" : unknown_op);
  }

  const GraphEdit& edit_;
  Dim devices_;
  std::map<NodeId, Projection> projections_;
  std::set<NodeId> tried_;
};

}  // namespace flopwise::detail::parallel
