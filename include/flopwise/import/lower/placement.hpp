// How a framework that runs op by op uses memory, where that differs from the library's ops: its strided views copy
// nothing, its in-place ops allocate nothing, and one of its kernels may be several of our nodes.
#pragma once

#include <algorithm>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

#include "flopwise/import/lower/graph_revision.hpp"
#include "flopwise/import/lower/lowering.hpp"
#include "flopwise/model/graph_edit.hpp"

namespace flopwise::detail {

/// Gathers what is said of runs of nodes, and then writes it into the finished graph. Of two hosts for a tensor,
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
    for (NodeId id = from.node; id < graph_.nodes().size(); ++id) idle_.push_back(id);
  }

  /// The nodes since `from` are one kernel, which writes only its `results`. The constants that a mapping makes up are
  /// not read from memory either.
  void fuse(Mark from, std::span<const Value> results) {
    std::unordered_set<TensorId> kept;
    for (const Value& result : results)
      if (result) kept.insert(storage_of(result));
    for (TensorId id = from.tensor; id < graph_.tensors().size(); ++id) {
      const GraphTensor& tensor = graph_.tensor(id);
      const bool made = tensor.producer != no_id || (tensor.role == Role::constant && is_made_up(tensor));
      if (made && tensor.storage == id && !is_placed(id) && !kept.contains(id)) in_kernel_.push_back(id);
    }
  }

  /// The same for a kernel that needs no memory but that of its `results`: all else lies in the first that is new.
  void write_only(Mark from, std::span<const Value> results) {
    if (graph_.nodes().size() < from.node + 2) return;
    const std::size_t known = in_kernel_.size();
    fuse(from, results);
    const auto host = std::ranges::find_if(results, [&](const Value& result) { return is_new(from, result); });
    for (std::size_t i = known; host != results.end() && i < in_kernel_.size(); ++i)
      if (graph_.tensor(in_kernel_[i]).role == Role::activation) place(in_kernel_[i], *host);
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
    for (const TensorId id : in_kernel_) revision.tensor(id).in_kernel = true;
    for (TensorId id = 0; id < hosts_.size(); ++id)
      if (hosts_[id]) revision.tensor(id).host = storage(hosts_[id]);
    for (NodeId id = 0; id < graph.nodes().size(); ++id)
      revision.set_traffic(id, outside_kernel(graph.nodes()[id].cost, graph.nodes()[id], graph.tensors()));
    for (const NodeId id : idle_) revision.set_traffic(id, {});
    std::vector<TensorId> last_made;  // by each node or one before it
    for (const Node& node : graph.nodes())
      last_made.push_back(!node.outputs.empty() ? node.outputs.back() : last_made.empty() ? no_id : last_made.back());
    for (const auto& [value, node] : held_)
      if (const TensorId id = storage(value); id != no_id) revision.tensor(id).held_until = last_made[node];
  }

 private:
  [[nodiscard]] TensorId storage_of(const Value& value) const {
    const TensorId id = GraphWriter::entered(value);
    return id == no_id ? id : graph_.tensor(id).storage;
  }
  [[nodiscard]] bool is_placed(TensorId id) const { return id < hosts_.size() && hosts_[id]; }

  static bool is_made_up(const GraphTensor& tensor) {
    return tensor.name.empty() || tensor.name.ends_with("/positions");
  }

  void place(TensorId id, const Value& host) {
    if (id == no_id || is_placed(id)) return;
    hosts_.resize(std::max(hosts_.size(), id + 1));
    hosts_[id] = host;
  }

  const Graph& graph_;
  std::vector<Value> hosts_;  // by tensor
  std::vector<TensorId> in_kernel_;
  std::vector<NodeId> idle_;
  std::vector<std::pair<Value, NodeId>> held_;
};

}  // namespace flopwise::detail
