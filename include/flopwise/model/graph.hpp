#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/core/name_map.hpp"
#include "flopwise/model/node.hpp"

namespace flopwise {
namespace detail {
struct ArenaNeeds;
struct GraphRevision;
}  // namespace detail

/// A sum over nodes of a graph. If some could not be counted, it lacks their share and says so.
struct Total : Cost {
  bool complete = true;

  void add(const Node& node) {
    *this += node.cost;
    complete = complete && node.counted();
  }
};

/// An input or output of a graph.
struct Port {
  std::string name{};
  TensorId tensor = no_id;
};

/// What a published model says of itself beyond its layers.
struct ModelFacts {
  std::optional<Dim> context{};  ///< The longest sequence that it was made for.
  /// These four describe its code in transformers, and matter only to a training step on that engine.
  bool spells_out_gelu = false;   ///< Its tanh form of GELU is written as elementary ops, which each keep a tensor.
  bool residual_dropout = false;  ///< Each branch passes through dropout before it is added.
  bool norms_scale_in_float32 = false;  ///< Its RMS norms apply their weight before they return to the narrow type.
  bool attention_dropout = false;       ///< Attention's probabilities pass through dropout.
  std::string untrained{};              ///< The name of a node whose parameter is never trained.
  bool holds_gradients = false;         ///< The graph has a backward pass of its own.
  bool captured = false;  ///< Its nodes are the very ops that PyTorch ran, as from a live module or a `.pt2` file.
  int devices = 1;        ///< The graph is one device's part of a model that so many share.
};

namespace detail {

// A value that a loop hands from trip to trip, where one trip of the graph stands for all.
struct CarriedValue {
  TensorId first = no_id;  // What the trip reads.
  TensorId next = no_id;   // What later trips read in its place.
};

}  // namespace detail

/// Every node of a model with its op, shapes, scope and cost, in an order in which they can run.
/// `trace` and the importers make one. Write `Graph`: like the classes that make one, this is a template only so that
/// a file which keeps no graph compiles none of it.
template <class Deferred = void>
class BasicGraph {
  template <class T>
  using List = std::vector<detail::Later<T, Deferred>>;

 public:
  /// The model's name, for reports.
  [[nodiscard]] const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<GraphTensor>& tensors() const { return tensors_; }
  /// Parents come before their children.
  [[nodiscard]] const std::vector<Scope>& scopes() const { return scopes_; }
  [[nodiscard]] const std::vector<Port>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Port>& outputs() const { return outputs_; }
  void rename_input(std::size_t index, const std::string& name) {
    tensors_[inputs_.at(index).tensor].name = inputs_[index].name = name;
  }

  /// What a reader of the counts should know, such as a batch size that was assumed.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  void add_note(std::string note) {
    if (noted_.add(note, true)) notes_.push_back(std::move(note));
  }

  /// Whether a size, a branch or a number of trips that depends on data was taken at its dearest. Real data may then
  /// cost less, so an incomplete total is no lower bound.
  [[nodiscard]] bool assumes_worst_case() const { return worst_case_; }
  void assume_worst_case() { worst_case_ = true; }

  /// Whether the graph has only the dearer of some branches, of which data may take another.
  [[nodiscard]] bool omits_branches() const { return omits_branches_; }
  void omit_branches() { omits_branches_ = true; }

  [[nodiscard]] const ModelFacts& facts() const { return facts_; }
  void set_facts(const ModelFacts& facts) { facts_ = facts; }

  /// The blocks that a TensorFlow Lite file asks of its runtime, or null. A cut or rewritten graph is no longer that
  /// file, so it has lost them. Not part of the interface.
  [[nodiscard]] const SharedRef<detail::ArenaNeeds>& arena_needs() const { return arena_needs_; }
  void set_arena_needs(SharedRef<detail::ArenaNeeds> needs) { arena_needs_ = std::move(needs); }
  [[nodiscard]] bool lost_arena_needs() const { return lost_arena_needs_ && !arena_needs_; }
  void lose_arena_needs() { lost_arena_needs_ = true; }

  /// What the loops of an imported graph carry. A gradient flows back through these. Not part of the interface.
  [[nodiscard]] const std::vector<detail::CarriedValue>& carried() const { return carried_; }
  void add_carried(const detail::CarriedValue& value) { carried_.push_back(value); }

  [[nodiscard]] const GraphTensor& tensor(TensorId id) const { return tensors_.at(id); }

  /// The shapes and types of some tensors, such as a node's inputs.
  [[nodiscard]] std::vector<TensorSpec<>> specs(std::span<const TensorId> ids) const {
    List<TensorSpec<>> list;
    list.reserve(ids.size());
    for (const TensorId id : ids) list.push_back(tensor(id).spec);
    return list;
  }

  /// The first node of that name, or null.
  [[nodiscard]] const Node* find(std::string_view node_name) const {
    for (const Node& node : nodes_)
      if (node.name == node_name) return &node;
    return nullptr;
  }

  /// The cost of one step: all nodes but the setup ones.
  [[nodiscard]] Total total() const {
    return sum([](const Node& node) { return !node.setup; });
  }

  /// The cost of a scope, such as "stage1/block0", with those inside it. A path that is no scope is an error.
  [[nodiscard]] Total total(std::string_view scope_path) const {
    List<char> inside(scopes_.size());
    bool found = false;
    for (ScopeId id = 0; id < scopes_.size(); ++id) {
      const bool named = scopes_[id].path == scope_path;
      inside[id] = static_cast<char>(named || (id > 0 && inside[scopes_[id].parent] != 0));
      found = found || named;
    }
    if (!found) detail::fail("the graph has no scope \"" + std::string(scope_path) + "\"");
    return sum([&](const Node& node) { return !node.setup && inside[node.scope] != 0; });
  }

  /// The cost of what an imported graph does not do at every step: initializers, savers and trial steps.
  [[nodiscard]] Total setup_total() const {
    return sum([](const Node& node) { return node.setup; });
  }

  /// The sum of a named statistic over the nodes that have it; absent if none has.
  [[nodiscard]] std::optional<Count> statistic(std::string_view statistic_name) const {
    std::optional<Count> result;
    for (const Node& node : nodes_)
      if (const auto value = node.statistics.find(statistic_name); value && !node.setup)
        result = result.value_or(0) + *value;
    return result;
  }

  /// The nodes of a step that could not be counted.
  [[nodiscard]] std::vector<const Node*> uncounted() const {
    List<const Node*> list;
    for (const Node& node : nodes_)
      if (!node.counted() && !node.setup) list.push_back(&node);
    return list;
  }

  /// Only the nodes that feed the outputs.
  [[nodiscard]] BasicGraph pruned() const { return pruned(outputs_); }

  /// Only the nodes that feed the given tensors, which become the outputs.
  [[nodiscard]] BasicGraph pruned(List<Port> wanted) const {
    List<char> needed(nodes_.size());
    const auto need = [&](TensorId id) {
      if (const NodeId producer = tensor(id).producer; producer != no_id) needed[producer] = 1;
    };
    for (const Port& port : wanted) need(port.tensor);
    for (NodeId id = nodes_.size(); id-- > 0;)
      if (needed[id] != 0) nodes_[id].for_each_source(need);
    List<Node> kept;
    for (NodeId id = 0; id < nodes_.size(); ++id)
      if (needed[id] != 0) kept.push_back(nodes_[id]);
    return rewritten(std::move(kept), tensors_, std::move(wanted));
  }

  /// This graph with other nodes, tensors and outputs, for transformations. The inputs keep their tensor ids.
  /// Producers and storage are worked out again, and each weight is charged to its first user.
  [[nodiscard]] BasicGraph rewritten(List<Node> new_nodes, List<GraphTensor> new_tensors,
                                     List<Port> new_outputs) const {
    BasicGraph graph;
    graph.name_ = name_;
    graph.scopes_ = scopes_;
    graph.inputs_ = inputs_;
    graph.notes_ = notes_;
    graph.noted_ = noted_;
    graph.worst_case_ = worst_case_;
    graph.omits_branches_ = omits_branches_;
    graph.lost_arena_needs_ = lost_arena_needs_ || arena_needs_;
    graph.facts_ = facts_;
    graph.carried_ = carried_;
    graph.outputs_ = std::move(new_outputs);
    for (GraphTensor& entry : new_tensors) graph.append(std::move(entry));
    for (Node& node : new_nodes) graph.append(std::move(node));
    return graph;
  }

 private:
  template <class>
  friend class BasicGraphBuilder;
  friend struct detail::GraphRevision;

  template <class Chosen>
  [[nodiscard]] Total sum(Chosen chosen) const {
    Total result;
    for (const Node& node : nodes_)
      if (chosen(node)) result.add(node);
    return result;
  }

  TensorId append(GraphTensor entry) {
    entry.producer = entry.owner = no_id;
    entry.storage = tensors_.size();
    tensors_.push_back(std::move(entry));
    return tensors_.size() - 1;
  }

  NodeId append(Node node) {
    const NodeId id = nodes_.size();
    charge_sources(node, id);
    for (const TensorId output : node.outputs) {
      tensors_.at(output).producer = id;
      if (node.op.aliases())
        tensors_[output].storage = tensor(node.inputs.empty() ? node.weights.at(0).tensor : node.inputs[0]).storage;
    }
    nodes_.push_back(std::move(node));
    return id;
  }

  void charge_sources(Node& node, NodeId id) {
    node.cost.params = node.cost.buffers = node.cost.weight_bytes = node.cost.state_bytes = 0;
    if (node.setup) return;
    node.for_each_source([&](TensorId source) { charge(tensor(source).storage, id, node.cost); });
    // A cache that is only returned has no reader.
    for (const TensorId output : node.outputs)
      if (tensor(output).role == Role::state) charge(tensor(output).storage, id, node.cost);
  }

  void charge(TensorId id, NodeId user, Cost& cost) {
    GraphTensor& entry = tensors_[id];
    if (entry.owner != no_id || !entry.known || (!entry.is_weight() && entry.role != Role::state)) return;
    entry.owner = user;
    if (entry.is_weight()) {
      cost.weight_bytes += entry.bytes();
      (entry.role == Role::parameter ? cost.params : cost.buffers) += entry.charged_elements();
    } else {
      cost.state_bytes += detail::bytes_of(Count(entry.charged_elements()), entry.spec.type);
    }
  }

  std::string name_ = "model";
  List<Node> nodes_;
  List<GraphTensor> tensors_;
  List<Scope> scopes_{Scope{}};
  List<Port> inputs_;
  List<Port> outputs_;
  List<std::string> notes_;
  detail::NameMap<detail::Later<bool, Deferred>, std::string> noted_;
  bool worst_case_ = false, omits_branches_ = false, lost_arena_needs_ = false;
  ModelFacts facts_;
  List<detail::CarriedValue> carried_;
  SharedRef<detail::ArenaNeeds> arena_needs_;
};

/// See `BasicGraph`.
using Graph = BasicGraph<>;

}  // namespace flopwise
