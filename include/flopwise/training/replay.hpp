// Replays a training step as autograd runs it, and notes when each block of memory is made and last read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "flopwise/training/ledger.hpp"
#include "flopwise/training/needs.hpp"
#include "flopwise/training/structure.hpp"

namespace flopwise::detail::training {

struct Schedule {
  std::vector<Needs> needs{};  // by node
  std::vector<NodeRange> checkpoints{};
  std::vector<NodeRange> blocks{};  // Sharded weights are gathered, and gradients scattered, a block at a time.
};

class Replay {
  using Block = Ledger::Block;

 public:
  Replay(const Graph& graph, const Schedule& schedule, const TrainingOptions& options)
      : graph_(graph),
        schedule_(schedule),
        options_(options),
        values_(graph.tensors().size(), Ledger::none),
        gradients_(values_),
        kept_(values_.size()),
        scattered_(values_.size()),
        units_(graph.nodes().size()),
        saved_(units_.size()) {
    for (const Needs& needs : schedule.needs)
      for (const TensorId id : needs.kept) kept_[graph.tensor(id).storage] = true;
    inner_.assign(units_.size(), Ledger::none);
    for (NodeId id = 0; id < units_.size(); ++id) units_[id] = {id, id};
    for (const NodeRange& block : schedule.blocks)
      for (NodeId id = block.first; id <= block.last; ++id) units_[id] = block;
  }

  // `resident` is what the step finds in memory. The inputs stay to its end, as a training loop holds them.
  [[nodiscard]] std::vector<StepMoment> run(const StepMemory& resident) {
    for (TensorId id = 0; id < values_.size(); ++id)
      if (const GraphTensor& tensor = graph_.tensor(id); tensor.role == Role::input && tensor.producer == no_id)
        lasting_.push_back(values_[id] = ledger_.allocate(tensor.bytes(), &StepMemory::activations));
    for (NodeId id = 0; id < units_.size(); ++id) run_forward(id, StepPhase::forward);
    for (const Block copy : cached_copies_) ledger_.held_so_far(copy);
    unclaimed_.assign(ledger_.next_block(), true);

    for (const Port& port : graph_.outputs()) give_gradient(port.tensor, Ledger::none);
    auto checkpoint = schedule_.checkpoints.rbegin();
    for (NodeId id = units_.size(); id-- > 0;) {
      if (checkpoint != schedule_.checkpoints.rend() && checkpoint->last == id) recompute(*checkpoint++);
      run_backward(id);
    }
    leave_unit();
    for (const Block block : lasting_) ledger_.use(block);
    ledger_.end_moment(StepPhase::update, no_id);
    return std::move(ledger_).close(resident);
  }

  // The bytes of activations from the forward pass that the node is the first to need again.
  [[nodiscard]] Count saved_bytes(NodeId id) const { return saved_[id]; }

 private:
  [[nodiscard]] bool shards(Sharding level) const { return options_.shards > 1 && options_.sharded >= level; }
  [[nodiscard]] bool is_stored(TensorId id) const { return graph_.tensor(graph_.tensor(id).storage).is_weight(); }
  [[nodiscard]] bool copies_weight(const Node& node) const {
    return node.as<Cast>() != nullptr && is_stored(node.inputs[0]);
  }
  [[nodiscard]] Count dense_bytes(TensorId id) const {
    const GraphTensor& tensor = graph_.tensor(id);
    return tensor.known ? bytes_of(Count(tensor.spec.elements()), tensor.spec.type) : 0;
  }

  // The tensor in whose memory a node's result lies, or `no_id`. A captured program's in-place results count as new,
  // since autograd copies an input that it needs before it is overwritten.
  [[nodiscard]] TensorId viewed_by(const Node& node, TensorId result) const {
    if (node.op.aliases()) return node.inputs.empty() ? node.weights[0].tensor : node.inputs[0];
    const GraphTensor& tensor = graph_.tensor(result);
    const bool moves = is_one_of(OpList<Permute, Slice<>, Split<>, Expand<>>{}, node);
    return moves && (tensor.host != no_id || tensor.prepared) ? node.inputs[0] : no_id;
  }

  void run_forward(NodeId id, StepPhase phase) {
    const Node& node = graph_.nodes()[id];
    if (!is_executed(node)) return;
    enter_unit(id);
    const Needs& needs = schedule_.needs[id];
    node.for_each_source([&](TensorId source) { read(values_[source], id); });
    for (const TensorId result : node.outputs) {
      const TensorId viewed = viewed_by(node, result);
      values_[result] = viewed != no_id ? values_[viewed] : allocate_result(node, needs, result);
    }
    if (needs.inner != 0) inner_[id] = ledger_.allocate(needs.inner, &StepMemory::activations);
    ledger_.allocate(needs.forward_scratch, &StepMemory::temporaries);
    ledger_.end_moment(phase, id);
  }

  // What follows from frozen weights alone was prepared beforehand. A loop keeps a tensor from each of its trips.
  Block allocate_result(const Node& node, const Needs& needs, TensorId id) {
    const GraphTensor& tensor = graph_.tensor(id);
    if (copies_weight(node)) {
      if (shards(Sharding::weights)) return Ledger::none;  // They are gathered in that type.
      const Block copy = ledger_.allocate(tensor.bytes(), &StepMemory::weights);
      // Autocast remembers its copies of trained weights until the forward pass ends.
      if (options_.engine == Execution::pytorch && needs.has_gradient) cached_copies_.push_back(copy);
      return copy;
    }
    if ((tensor.prepared && !needs.has_gradient) || (tensor.in_kernel && !kept_[id])) return Ledger::none;
    return ledger_.allocate(tensor.bytes() * (kept_[id] ? node.runs : 1), &StepMemory::activations);
  }

  // The scope runs again only as far as the last tensor that its gradients need.
  void recompute(const NodeRange& range) {
    NodeId end = range.first;
    for (NodeId id = range.first; id <= range.last; ++id) {
      const Needs& needs = schedule_.needs[id];
      if (needs.inner != 0) end = id + 1;
      for (const TensorId kept : needs.kept)
        if (const NodeId producer = graph_.tensor(kept).producer; producer != no_id) end = std::max(end, producer + 1);
    }
    for (NodeId id = range.first; id < end; ++id) run_forward(id, StepPhase::recompute);
  }

  void run_backward(NodeId id) {
    const Node& node = graph_.nodes()[id];
    const Needs& needs = schedule_.needs[id];
    if (!needs.has_gradient) return;
    enter_unit(id);
    for (const TensorId kept : needs.kept) read(values_[kept], id);
    read(inner_[id], id);
    for (const TensorId result : node.outputs) ledger_.use(gradients_[result]);
    ledger_.allocate(needs.backward_scratch, &StepMemory::temporaries);
    std::size_t position = 0;
    node.for_each_source([&](TensorId source) {
      if (needs.wanted[position++])
        give_gradient(source, hands_on(node, source) ? gradients_[node.outputs[0]] : Ledger::none);
    });
    ledger_.end_moment(StepPhase::backward, id);
  }

  // Whether the gradient of a source is that of the result, or a view of it.
  [[nodiscard]] bool hands_on(const Node& node, TensorId source) const {
    if (node.outputs.size() != 1 || dense_bytes(source) != dense_bytes(node.outputs[0])) return false;
    return node.op.aliases() || node.as<Permute>() != nullptr || (applies(node, Binary::add) && !is_stored(source));
  }

  // Gives a tensor one more gradient: an existing block, or else a new one. A weight adds it to the gradient that it
  // has. For an activation the sum goes into a block of its own, since another tensor may share the earlier one.
  void give_gradient(TensorId id, Block given) {
    Block& held = gradients_[id];
    if (held != Ledger::none && is_stored(id)) {
      if (given == Ledger::none) ledger_.allocate(dense_bytes(id), &StepMemory::temporaries);
      return ledger_.use(held);
    }
    ledger_.use(held);
    held = given != Ledger::none && held == Ledger::none ? given
                                                         : ledger_.allocate(dense_bytes(id), &StepMemory::temporaries);
    if (is_stored(id)) ledger_.rebook(held, &StepMemory::gradients);
    if (!graph_.tensor(id).is_weight()) return;
    if (shards(Sharding::gradients))
      unscattered_.push_back(id);
    else
      lasting_.push_back(held);
  }

  void read(Block block, NodeId reader) {
    ledger_.use(block);
    if (block >= unclaimed_.size() || !unclaimed_[block] || ledger_.part(block) != &StepMemory::activations) return;
    unclaimed_[block] = false;
    saved_[reader] += ledger_.bytes(block);
  }

  // A device holds the whole weights and gradients of the block that it works on, or else of one layer.
  void enter_unit(NodeId id) {
    const NodeRange unit = units_[id];
    if (unit.first == unit_ || !shards(Sharding::gradients)) return;
    leave_unit();
    unit_ = unit.first;
    if (!shards(Sharding::weights)) return;
    Count bytes;
    for (NodeId member = unit.first; member <= unit.last; ++member) {
      const Node& node = graph_.nodes()[member];
      if (!is_executed(node) || node.op.aliases() || copies_weight(node)) continue;
      node.for_each_source([&](TensorId source) {
        const NodeId producer = graph_.tensor(source).producer;
        if (is_stored(source) || (producer != no_id && copies_weight(graph_.nodes()[producer])))
          bytes += graph_.tensor(source).bytes();
      });
    }
    gathered_ = ledger_.allocate(bytes, &StepMemory::weights);
  }

  void leave_unit() {
    if (gathered_ != Ledger::none) ledger_.held_so_far(std::exchange(gathered_, Ledger::none));
    for (const TensorId id : std::exchange(unscattered_, {})) {
      ledger_.held_so_far(std::exchange(gradients_[id], Ledger::none));
      if (scattered_[id]) continue;
      scattered_[id] = true;
      lasting_.push_back(ledger_.allocate(ceil_div(dense_bytes(id), Count(options_.shards)), &StepMemory::gradients));
    }
  }

  const Graph& graph_;
  const Schedule& schedule_;
  const TrainingOptions& options_;
  Ledger ledger_;
  std::vector<Block> values_;  // by tensor, like the next three
  std::vector<Block> gradients_;
  std::vector<bool> kept_;
  std::vector<bool> scattered_;
  std::vector<NodeRange> units_;  // by node, like the next two
  std::vector<Count> saved_;
  std::vector<Block> inner_;
  std::vector<bool> unclaimed_;  // by block of the forward pass: not yet among any node's saved bytes
  std::vector<Block> lasting_;
  std::vector<Block> cached_copies_;
  std::vector<TensorId> unscattered_;
  NodeId unit_ = no_id;
  Block gathered_ = Ledger::none;
};

}  // namespace flopwise::detail::training
