// A model as one of several devices runs it. This header is not part of flopwise.hpp, which it would slow down.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/core/commas.hpp"
#include "flopwise/model/parallel/collectives.hpp"
#include "flopwise/model/parallel/idle_weights.hpp"
#include "flopwise/model/parallel/plan.hpp"
#include "flopwise/model/parallel/resize.hpp"

namespace flopwise {
namespace detail::parallel {

// Carries out a plan. Every op that it changes runs its own rules again, and has to arrive at the planned shapes.
class Splitter {
 public:
  Splitter(const Graph& graph, Dim devices)
      : edit_(graph), plan_(edit_, devices), devices_(devices), scopes_(graph.scopes()) {
    if (!plan_.splits_heads && !plan_.splits_mlps && !plan_.splits_experts)
      plan_.refuse(graph.name(),
                   plan_.unknown_op.empty() ? "it has no attention, scan, MLP or experts" : plan_.unknown_op);
  }

  Graph run() && {
    resize_ops();
    if (cut_idle_weights(edit_, scopes_, plan_)) resize_ops();
    const Region& split = plan_.regions.kept();
    for (const auto& [id, cuts] : split.cuts) shrink(edit_.tensors[id], cuts);
    for (NodeId id = 0; id < edit_.nodes.size(); ++id) {
      Node& node = edit_.nodes[id];
      bool changed = split.shares.contains(id);
      if (changed) node.op = ops_.at(id);
      node.for_each_source([&](TensorId source) { changed = changed || split.cuts.contains(source); });
      if (changed && is_executed(node)) apply_again(node);
    }
    record_collectives(edit_, split, plan_.logits, devices_);
    const std::string note = summary();
    Graph result = std::move(edit_).finish();
    ModelFacts facts = result.facts();
    facts.devices = static_cast<int>(std::min<Dim>(devices_, 1 << 30));
    result.set_facts(facts);
    result.add_note(note);
    if (!plan_.unknown_op.empty())
      result.add_note("A layer may be whole on each device, because " + plan_.unknown_op + ".");
    return result;
  }

 private:
  [[nodiscard]] std::vector<TensorSpec<>> parts_of(const std::vector<TensorId>& ids) const {
    std::vector<TensorSpec<>> list = edit_.specs(ids);
    for (std::size_t i = 0; i < ids.size(); ++i) list[i].shape = cut_shape(list[i].shape, plan_.regions.cuts(ids[i]));
    return list;
  }

  // The shapes of the weights and states that an op declares, once it has accepted its inputs.
  [[nodiscard]] std::vector<DeclaredWeight> declared_by(const Node& node, const AnyOp& op, Specs<Dim> in,
                                                        Specs<Dim> out) const {
    Violation violation;
    Checker<Dim> check(violation, false);
    const std::vector<TensorSpec<>> inferred = op ? op.rules().infer(check, in, {}) : std::vector<TensorSpec<>>{};
    if (!check.ok()) plan_.refuse(node.name, Fault(violation, in).reason());
    if (!op || !std::ranges::equal(inferred, out, {}, &TensorSpec<>::shape, &TensorSpec<>::shape))
      plan_.refuse(node.name, "its result does not follow from a part of its inputs");
    WeightList declared;
    op.rules().weights(declared, in);
    return declared.list;
  }

  // A weight from a file may be computed, by nodes that then have to be resized in their turn.
  void resize_ops() {
    for (bool grew = true; grew;) {
      const std::size_t before = plan_.regions.kept().cuts.size();
      for (const auto& [id, share] : plan_.regions.kept().shares) {
        const Node& node = edit_.nodes[id];
        const std::vector<TensorSpec<>> in = parts_of(node.inputs);
        const std::vector<TensorSpec<>> out = parts_of(node.outputs);
        const auto planned = plan_.ops.find(id);
        ops_[id] = planned != plan_.ops.end() ? planned->second : Resizer(edit_, node, in, out).op();
        const std::vector<DeclaredWeight> declared = declared_by(node, ops_[id], in, out);
        for (std::size_t i = 0; i < declared.size(); ++i) cut_slot(node, node.weights.at(i), declared[i].shape);
      }
      const Region& region = plan_.regions.spread();
      if (!region.uneven.empty()) fail(region.uneven);
      if (!region.obstacle.empty()) plan_.refuse("a weight", region.obstacle);
      const bool reached_nodes = !region.shares.empty();
      plan_.regions.keep();
      grew = reached_nodes && plan_.regions.kept().cuts.size() > before;
    }
  }

  void cut_slot(const Node& node, const WeightSlot& slot, const Shape<>& part) {
    const Shape<>& stored = edit_.spec(slot.tensor).shape;
    if (cut_shape(stored, plan_.regions.cuts(slot.tensor)).elements() == part.elements()) return;
    Cuts cuts;
    for (int axis = 0; axis < part.rank(); ++axis)
      if (part[axis] != slot.shape[axis])
        cuts[axis] = {part[axis], 1, slot.shape[axis] % part[axis] == 0 ? slot.shape[axis] / part[axis] : 0};
    const bool transposed = part.rank() == 2 && stored != slot.shape && stored == Shape<>(slot.shape[1], slot.shape[0]);
    if (transposed) std::swap(cuts[0], cuts[1]);
    const std::optional<Cuts> moved = transposed ? cuts : reshaped(cuts, slot.shape, stored);
    if (!moved) plan_.refuse(node.name, "its " + std::string(slot.name) + " is stored in a shape that hides its axes");
    plan_.regions.cut(slot.tensor, *moved);
  }

  static void shrink(GraphTensor& tensor, const Cuts& cuts) {
    const Dim whole = tensor.spec.elements();
    tensor.spec.shape = cut_shape(tensor.spec.shape, cuts);
    tensor.data = {};
    if (tensor.logical_elements && whole != 0)
      tensor.logical_elements = (Count(*tensor.logical_elements) * tensor.spec.elements() / whole).to_int64();
  }

  void apply_again(Node& node) const {
    const std::vector<DeclaredWeight> declared =
        declared_by(node, node.op, edit_.specs(node.inputs), edit_.specs(node.outputs));
    for (std::size_t i = 0; i < declared.size(); ++i) {
      WeightSlot& slot = node.weights.at(i);
      slot.shape = declared[i].shape;
      if (slot.shape.elements() != edit_.spec(slot.tensor).elements())
        plan_.refuse(node.name, "its " + std::string(slot.name) + " also serves a layer that is split in another way");
    }
    // What an importer found to be free, such as a view or work that is done at load, stays so.
    const Cost before = node.cost;
    edit_.recount(node);
    Cost::for_each_field([](const char* /*name*/, Count& now, const Count& was) { now = was == 0 ? 0 : now; },
                         node.cost, before);
  }

  [[nodiscard]] std::string summary() const {
    std::string split;
    for (const auto& [is_split, what] : {std::pair{plan_.splits_heads, "the heads with their caches and states"},
                                         std::pair{plan_.splits_mlps, "the hidden units of MLPs"},
                                         std::pair{plan_.splits_experts, "the hidden units of experts"},
                                         std::pair{plan_.splits_vocabulary, "the vocabulary"}})
      if (is_split) split.append(split.empty() ? "" : ", ").append(what);
    Count whole = 0;
    const GraphTensor* largest = nullptr;
    for (TensorId id = 0; id < edit_.tensors.size(); ++id) {
      const GraphTensor& tensor = edit_.tensors[id];
      if (!tensor.is_weight() || tensor.owner == no_id || plan_.regions.kept().cuts.contains(id)) continue;
      whole += tensor.charged_elements();
      if (largest == nullptr || tensor.charged_elements() > largest->charged_elements()) largest = &tensor;
    }
    std::string text = "This is one of " + with_commas(devices_) + " devices. Split among them: " + split + ".";
    if (largest != nullptr)
      text += " Each has a copy of " + with_commas(whole) + " other weights, whose largest tensor is " + largest->name +
              ".";
    return text + " Exchanges between devices add no FLOPs or memory to these figures.";
  }

  GraphEdit edit_;
  Plan plan_;
  Dim devices_;
  const std::vector<Scope>& scopes_;
  std::map<NodeId, AnyOp> ops_;
};

}  // namespace detail::parallel

/// The graph of one device among `devices` that share each layer's weights, as in Megatron-LM and vLLM, with a note
/// that says what was split. Its ops have the smaller sizes, so every count of it is one device's. The statistics
/// "all_reduces", "all_reduce_bytes", "all_gathers" and "all_gather_bytes" are on the nodes that an exchange follows.
///
/// An MLP with an op of your own inside stays whole, and a note names the op. Unlike vLLM, this does not pad the
/// vocabulary to a multiple of 64, and a norm across heads exchanges its sums instead of gathering its input.
///
/// Throws `Error` if heads or hidden units do not divide, if attention or a scan cannot be split, or if nothing can.
[[nodiscard]] inline Graph tensor_parallel(const Graph& graph, Dim devices) {
  if (devices < 1) detail::fail("the number of devices is " + std::to_string(devices) + ", but must be positive");
  return devices == 1 ? graph : detail::parallel::Splitter(graph, devices).run();
}

}  // namespace flopwise
