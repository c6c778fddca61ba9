// Running a graph on the reference kernels.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/eigen/kernels.hpp"
#include "flopwise/eigen/kernels/rescaling.hpp"
#include "flopwise/eigen/schedule.hpp"

namespace flopwise {

/// The memory that a run may take unless told otherwise: 2 GiB.
inline constexpr Count default_memory_limit = Dim{1} << 31;

/// Options of an `Executor`.
struct ExecutorOptions {
  std::uint64_t seed = 0;                     ///< For the inputs and weights that have no values.
  Count memory_limit = default_memory_limit;  ///< In bytes, for all tensors and the kernels' scratch arrays.
  bool keep_weights = true;                   ///< If not, each run loads them anew and frees them after their last use.
  bool keep_going = false;  ///< A node that cannot be run gets seeded outputs instead of ending the run.
};

/// What came of one node.
struct NodeRun {
  NodeId node = no_id;
  bool has_kernel = false;
  Operations operations{};        ///< Of all its runs; zero unless the scalar is `Counted`.
  std::vector<Shape<>> shapes{};  ///< Of the outputs, as the kernel made them.
  std::string problem{};          ///< Why its outputs could not be used; empty if they were.
};

/// Runs a graph on the scalar `S`, freeing each activation after its last use. Weights and constants have the values
/// that were `set`, else those in the graph, else seeded ones. State starts at zero and persists between runs.
///
/// Every element is held as an `S`, so integers are exact up to 2^24 on `float` and 2^53 otherwise. Only `Cast` rounds
/// to a 16-bit float. A weight is read in the layout that its op declares, which is PyTorch's.
template <class S>
class Executor {
 public:
  /// `Custom` lists the graph's op types that are not the library's: `Executor<float>(graph, {}, OpList<MyOp>{})`.
  /// A graph whose tensors would pass the memory limit is refused here, before any is allocated.
  template <class... Custom>
  explicit Executor(Graph graph, const ExecutorOptions& options = {}, OpList<Custom...> custom = {})
      : graph_(std::move(graph)), options_(options) {
    plan();
    for (NodeId id = 0; id < nodes_.size(); ++id)
      if (NodeKernel<S> own = find_kernel<S>(custom, graph_.nodes()[id]); own.run) set_kernel(id, std::move(own));
  }

  [[nodiscard]] const Graph& graph() const { return graph_; }

  /// Gives a weight, constant or state its values.
  void set(TensorId id, NdArray<S> values) {
    if (detail::is_transient(graph_, id))
      detail::fail("\"" + graph_.tensor(id).name + "\" is no weight, constant or state; inputs are given to run()");
    tensors_[id] = {fitted(id, values), false, true};
    for (Step& step : nodes_) step.prepared.clear();
  }
  void set(std::string_view name, NdArray<S> values) { set(id_of(name), std::move(values)); }

  /// The present values of a weight, constant or state.
  const NdArray<S>& get(TensorId id) {
    if (detail::is_transient(graph_, id))
      detail::fail("\"" + graph_.tensor(id).name + "\" is no weight, constant or state");
    return load(id);
  }
  const NdArray<S>& get(std::string_view name) { return get(id_of(name)); }

  /// Puts all state back to what it was before the first run or `set`.
  void reset_state() {
    for (TensorId id = 0; id < tensors_.size(); ++id)
      if (graph_.tensor(id).role == Role::state) tensors_[id] = {};
  }

  /// Replaces the kernel of one node.
  void set_kernel(NodeId id, NodeKernel<S> replacement) { nodes_.at(id) = {std::move(replacement), {}}; }

  /// Runs one step and gives the graph's outputs. Inputs are in the graph's order; those left out are seeded.
  /// `observe` is called after each node but the folded and setup ones.
  std::vector<NdArray<S>> run(std::vector<NdArray<S>> inputs = {},
                              const std::function<void(const NodeRun&)>& observe = {}) {
    const detail::Metering metering(memory_);
    for (TensorId id = 0; id < tensors_.size(); ++id)
      if (detail::is_transient(graph_, id)) tensors_[id] = {};
    activations_ = std::make_shared<detail::Meter>();
    take_inputs(std::move(inputs));
    release(0);
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (!detail::is_executed(graph_.nodes()[id])) continue;
      const NodeRun outcome = step(id);
      release(id + 1);
      if (observe) observe(outcome);
    }
    ++runs_;
    return take_outputs();
  }

  /// The most bytes of activations that were alive at once in the last run, each at the size of its element type.
  [[nodiscard]] Count peak_activation_bytes() const { return activations_->peak; }

 private:
  struct Slot {
    NdArray<S> values{};
    bool seeded = false;  // or computed from seeded values
    bool given = false;
  };
  struct Step {
    NodeKernel<S> kernel{};
    std::vector<NdArray<S>> prepared{};
  };

  void plan() {
    auto [released, needed] = detail::schedule_of(graph_, options_.keep_weights, sizeof(S));
    released_ = std::move(released);
    if (needed > options_.memory_limit)
      detail::refuse_memory("running " + graph_.name(), needed, options_.memory_limit);
    detail::refuse_vast_empty_tensors(graph_, sizeof(S), options_.memory_limit.to_double());
    memory_->limit = options_.memory_limit;
    tensors_.resize(graph_.tensors().size());
    for (const Node& node : graph_.nodes())
      nodes_.push_back({detail::with_rescaling(find_kernel<S>(BuiltinOps{}, node), node), {}});
  }

  [[nodiscard]] TensorId id_of(std::string_view name) const {
    for (TensorId id = 0; id < tensors_.size(); ++id)
      if (graph_.tensor(id).name == name) return id;
    detail::fail("the graph has no tensor \"" + std::string(name) + "\"");
  }

  [[nodiscard]] NdArray<S> fitted(TensorId id, const NdArray<S>& values) const {
    const GraphTensor& tensor = graph_.tensor(id);
    if (values.shape() != tensor.spec.shape)
      detail::fail("\"" + tensor.name + "\" has the shape " + to_string(tensor.spec.shape) + ", but is given " +
                   to_string(values.shape()));
    return values.view(tensor.spec);
  }

  [[nodiscard]] detail::Noise noise(std::uint64_t stream) const {
    return {options_.seed * 0xd1342543de82ef95U + stream * 0xda942042e4dd58b5U};
  }

  NdArray<S>& load(TensorId id) {
    Slot& slot = tensors_[id];
    if (slot.values) return slot.values;
    const GraphTensor& tensor = graph_.tensor(id);
    if (!tensor.known) detail::fail("the shape of \"" + tensor.name + "\" is not known");
    NdArray<S> values(tensor.spec);
    slot.seeded = !(tensor.data && detail::read_values(values, *tensor.data)) && tensor.role != Role::state;
    if (slot.seeded) detail::seed_values(values, tensor.role, noise(id));
    return slot.values = std::move(values);
  }

  void release(std::size_t moment) {
    for (const TensorId id : released_[moment])
      if (!tensors_[id].given) tensors_[id].values = {};
  }

  void take_inputs(std::vector<NdArray<S>> inputs) {
    const std::vector<Port>& ports = graph_.inputs();
    if (inputs.size() > ports.size())
      detail::fail(std::to_string(inputs.size()) + " inputs are given, but the graph has " +
                   std::to_string(ports.size()));
    for (std::size_t i = 0; i < ports.size(); ++i) {
      const TensorId id = ports[i].tensor;
      if (i < inputs.size() && inputs[i]) tensors_[id].values = fitted(id, inputs[i]);
      const GraphTensor& input = graph_.tensor(id);
      load(id).hold(activations_, input.is_activation() ? input.bytes() : Count(0));
    }
  }

  // An output that is a view of a weight is copied, so that the caller cannot change the model through it.
  std::vector<NdArray<S>> take_outputs() {
    std::vector<NdArray<S>> outputs;
    for (const Port& port : graph_.outputs()) {
      const GraphTensor& tensor = graph_.tensor(port.tensor);
      if (!tensor.known && options_.keep_going)
        outputs.emplace_back();
      else if (detail::is_transient(graph_, tensor.storage))
        outputs.push_back(load(port.tensor).view(tensor.spec));
      else
        outputs.push_back(load(port.tensor));
    }
    for (const Port& port : graph_.outputs())
      if (detail::is_transient(graph_, port.tensor)) tensors_[port.tensor] = {};
    return outputs;
  }

  NodeRun step(NodeId id) {
    const Node& node = graph_.nodes()[id];
    NodeRun outcome{.node = id, .has_kernel = node.counted() && nodes_[id].kernel.run};
    if (!outcome.has_kernel) {
      outcome.problem = node.counted() ? std::string(node.op_name()) + " has no kernel" : node.uncounted;
    } else {
      try {
        execute(node, outcome);
      } catch (const MemoryLimitError& error) {
        throw MemoryLimitError(node.name + ": " + error.message());
      } catch (const Error& error) {
        outcome.problem = error.what();
      }
    }
    if (!outcome.problem.empty() && !options_.keep_going) detail::fail(node.name + ": " + outcome.problem);
    for (const TensorId output : node.outputs) {
      const GraphTensor& tensor = graph_.tensor(output);
      if (!tensor.known) continue;
      NdArray<S>& values = load(output);
      if (tensor.storage == output && tensor.is_activation()) values.hold(activations_, tensor.bytes());
    }
    return outcome;
  }

  void execute(const Node& node, NodeRun& outcome) {
    Step& own = nodes_[outcome.node];
    KernelCall<S> call;
    bool fixed_weights = options_.keep_weights;
    for (const WeightSlot& slot : node.weights) {
      call.weights.push_back(load(slot.tensor).view(slot.shape));
      call.weight_names.emplace_back(slot.name);
      fixed_weights = fixed_weights && graph_.tensor(slot.tensor).is_weight();
    }
    call.prepared = std::exchange(own.prepared, {});
    if (own.kernel.prepare && call.prepared.empty()) own.kernel.prepare(node, call);

    for (const TensorId id : node.inputs) call.inputs.push_back(load(id).view(graph_.tensor(id).spec));
    for (const TensorId id : node.outputs) call.output_types.push_back(graph_.tensor(id).spec.type);
    call.wrap_indices = has_seeded_indices(node);
    call.noise = noise(tensors_.size() + runs_ * nodes_.size() + outcome.node);
    if (node.runs == 0)
      for (const TensorId id : node.outputs) call.output(idle_output(node, call, graph_.tensor(id).spec));
    outcome.operations = count_operations([&] {
      for (Count turn = 0; turn < node.runs; turn += 1) {
        call.outputs.clear();
        own.kernel.run(node, call);
      }
    });
    if (fixed_weights) own.prepared = std::move(call.prepared);
    for (const NdArray<S>& output : call.outputs) outcome.shapes.push_back(output.shape());
    keep_outputs(node, call);
  }

  // The body of a loop that never turns still has outputs: zeros, or what a view shows.
  static NdArray<S> idle_output(const Node& node, const KernelCall<S>& call, const TensorSpec<>& spec) {
    return node.op.aliases() && !call.inputs.empty() ? call.input().view(spec) : NdArray<S>(spec);
  }

  // Indices are the integer inputs, if the node has any.
  [[nodiscard]] bool has_seeded_indices(const Node& node) const {
    bool integers = false;
    for (const TensorId id : node.inputs) integers = integers || !is_float(graph_.tensor(id).spec.type);
    for (const TensorId id : node.inputs)
      if (tensors_[id].seeded && !(integers && is_float(graph_.tensor(id).spec.type))) return true;
    return false;
  }

  void keep_outputs(const Node& node, KernelCall<S>& call) {
    if (call.outputs.size() != node.outputs.size())
      detail::fail("outputs: predicted " + std::to_string(node.outputs.size()) + ", executed " +
                   std::to_string(call.outputs.size()));
    bool seeded = false;
    node.for_each_source([&](TensorId id) { seeded = seeded || tensors_[id].seeded; });
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const TensorSpec<>& spec = graph_.tensor(node.outputs[i]).spec;
      NdArray<S>& values = call.outputs[i];
      if (values.shape() != spec.shape)
        detail::fail("output shape: predicted " + to_string(spec.shape) + ", executed " + to_string(values.shape()));
      if (!is_float(spec.type) && !node.op.aliases())
        for (S& value : values) value = static_cast<S>(detail::as_whole(static_cast<double>(value), spec.type));
      // An op that is its input's memory and yet computes, such as a fused activation, overwrites that input.
      if (node.op.aliases() && !call.inputs.empty() && values.data() != call.inputs[0].data()) {
        NdArray<S> host = call.inputs[0].view(spec);
        std::copy(values.begin(), values.end(), host.begin());
        values = std::move(host);
      }
      tensors_[node.outputs[i]] = {values.view(spec), seeded, false};
    }
  }

  Graph graph_;
  ExecutorOptions options_;
  std::vector<std::vector<TensorId>> released_;
  std::vector<Slot> tensors_;
  std::vector<Step> nodes_;
  std::shared_ptr<detail::Meter> memory_ = std::make_shared<detail::Meter>();
  std::shared_ptr<detail::Meter> activations_ = std::make_shared<detail::Meter>();
  std::uint64_t runs_ = 0;
};

#ifdef FLOPWISE_COMPILED
extern template class Executor<float>;
extern template class Executor<double>;
extern template class Executor<Counted>;
#endif

}  // namespace flopwise
