// How a framework that runs op by op uses memory, where that differs from the library's ops: its strided views copy
// nothing, its in-place ops allocate nothing, and one of its kernels may be several of our nodes.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

#include "flopwise/import/lower/graph_revision.hpp"
#include "flopwise/import/lower/lowering.hpp"
#include "flopwise/ops/indexing.hpp"

namespace flopwise::detail {

/// Gathers what is said of runs of nodes, and then writes it into the finished graph. Of two statements about a node,
/// the first holds. Nodes of a trial are not in the graph, so statements about them do nothing.
class Placement {
 public:
  /// A point in the writing of a graph.
  struct Mark {
    NodeId node = 0;
    TensorId tensor = 0;
  };

  explicit Placement(const Lowering& lowering) : graph_(lowering.graph()) {}

  [[nodiscard]] Mark mark() const { return {graph_.nodes().size(), graph_.tensors().size()}; }

  /// Whether a node since `from` has written the value's elements into memory of their own.
  [[nodiscard]] bool is_new(Mark from, const Value& value) const {
    const TensorId id = storage_of(value);
    return id != no_id && id >= from.tensor && graph_.tensor(id).producer != no_id && !is_placed(id);
  }

  /// The nodes since `from` move no bytes.
  void move_nothing(Mark from) {
    moved_.resize(graph_.nodes().size());
    for (NodeId id = from.node; id < moved_.size(); ++id)
      if (!moved_[id]) moved_[id] = Moved{};
  }

  /// The nodes since `from` are one kernel, which reads what it is given once and writes only its `results`.
  void fuse(Mark from, std::span<const Value> results) {
    if (graph_.nodes().size() - from.node < 2) return;
    moved_.resize(graph_.nodes().size());
    std::unordered_set<TensorId> kept, read;
    for (const Value& result : results)
      if (result) kept.insert(storage_of(result));
    for (NodeId id = from.node; id < moved_.size(); ++id) {
      const Node& node = graph_.nodes()[id];
      if (moved_[id] || !node.op || node.op.aliases()) continue;
      Moved moved;
      node.for_each_source([&](TensorId source) {
        const TensorId storage = graph_.tensor(source).storage;
        if (is_operand(from, storage) && read.insert(storage).second) moved.read += graph_.tensor(source).bytes();
      });
      if (node.as<Gather>() != nullptr) moved.read = std::min(moved.read, node.cost.bytes_read);
      for (const TensorId output : node.outputs)
        if (kept.contains(output)) moved.written += graph_.tensor(output).bytes();
      moved_[id] = moved;
    }
  }

  /// The value lies in the memory of `host`, if a node since `from` made it.
  void put(Mark from, const Value& value, const Value& host) {
    if (is_new(from, value)) place(storage_of(value), host);
  }
  /// So does everything else that the nodes since `from` made.
  void put_all(Mark from, const Value& host) {
    for (TensorId id = from.tensor; id < graph_.tensors().size(); ++id)
      if (const GraphTensor& tensor = graph_.tensor(id); tensor.producer != no_id && tensor.storage == id)
        place(id, host);
  }
  /// An input that is a view of another tensor.
  void put_input(const Value& input, const Value& host) { place(storage_of(input), host); }

  /// The value's memory was not freed before this `point`.
  void hold(const Value& value, Mark point) {
    if (point.node > 0) held_.emplace_back(value, point.node - 1);
  }

  void apply(Graph& graph) const {
    const GraphRevision revision{graph};
    const auto storage = [&](const Value& value) {
      const TensorId id = GraphWriter::entered(value);
      return id == no_id ? id : graph.tensor(id).storage;
    };
    for (TensorId id = 0; id < hosts_.size(); ++id)
      if (hosts_[id]) revision.tensor(id).host = storage(hosts_[id]);
    for (NodeId id = 0; id < moved_.size(); ++id)
      if (moved_[id]) revision.set_traffic(id, moved_[id]->read, moved_[id]->written);
    std::vector<TensorId> last_made;  // by each node or one before it
    for (const Node& node : graph.nodes())
      last_made.push_back(!node.outputs.empty() ? node.outputs.back() : last_made.empty() ? no_id : last_made.back());
    for (const auto& [value, node] : held_)
      if (const TensorId id = storage(value); id != no_id) revision.tensor(id).held_until = last_made[node];
  }

 private:
  struct Moved {
    Count read, written;
  };

  [[nodiscard]] TensorId storage_of(const Value& value) const {
    const TensorId id = GraphWriter::entered(value);
    return id == no_id ? id : graph_.tensor(id).storage;
  }
  [[nodiscard]] bool is_placed(TensorId id) const { return id < hosts_.size() && hosts_[id]; }

  /// The constants that a mapping makes up are none, but a view that is made where it is read is one.
  [[nodiscard]] bool is_operand(Mark from, TensorId id) const {
    const GraphTensor& tensor = graph_.tensor(id);
    return id < from.tensor || is_placed(id) || (tensor.producer == no_id && tensor.role != Role::constant);
  }

  void place(TensorId id, const Value& host) {
    if (id == no_id || is_placed(id)) return;
    hosts_.resize(std::max(hosts_.size(), id + 1));
    hosts_[id] = host;
  }

  const Graph& graph_;
  std::vector<Value> hosts_;                 // by tensor
  std::vector<std::optional<Moved>> moved_;  // by node
  std::vector<std::pair<Value, NodeId>> held_;
};

}  // namespace flopwise::detail
