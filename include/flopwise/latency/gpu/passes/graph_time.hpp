// A graph's time on a GPU, node by node.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

#include "flopwise/latency/gpu/passes/forward.hpp"
#include "flopwise/latency/gpu/passes/memory_orders.hpp"
#include "flopwise/latency/gpu/passes/notes.hpp"
#include "flopwise/latency/gpu/passes/revision.hpp"
#include "flopwise/latency/graph_work.hpp"
#include "flopwise/latency/latency.hpp"

namespace flopwise::detail::gpu {

inline Run run_of(const Graph& graph, const Device& device) {
  Run run = run_on(device);
  run.as_captured = graph.facts().captured;
  run.spells_out_gelu = graph.facts().spells_out_gelu;
  return run;
}

// Of one element of the weight, cache or second input that a node multiplies by.
inline double other_bytes_of(const Graph& graph, const Node& node, ElementType type) {
  double packed = 0;
  node.for_each_source([&](TensorId id) {
    const Packing& packing = graph.tensor(graph.tensor(id).storage).packing;
    if (packing && packed == 0) packed = as_double(packing.bytes) / as_double(packing.elements);
  });
  return packed > 0 ? packed : element_bytes(type);
}

// Calls `visit` with the work of one run of a node.
template <class Visit>
void describe_node(const Graph& graph, const Node& node, Visit visit) {
  const std::vector<TensorSpec<>> in = graph.specs(node.inputs), out = graph.specs(node.outputs);
  const OperandTypes types = latency::operand_types_of(graph, node);
  const auto once = [&](const Count& count) { return count.to_double() / node.runs.to_double(); };
  const Cost& cost = node.cost;
  Call call{in,
            out,
            types,
            other_bytes_of(graph, node, types.other),
            once(cost.bytes_read),
            once(cost.bytes_written),
            once(cost.macs),
            once(cost.flops())};
  if (!has_elements(call) || node.op.aliases()) return;
  if (node.as<Scatter>() != nullptr) {
    // Without traffic it only records that a view was written to. In place, just the updates move.
    if (!moves_bytes(node)) return;
    if (graph.tensor(node.outputs[0]).host != no_id) call.read = call.written = bytes_in(in.back());
  }
  if (!visit_op(DescribedOps{}, node, [&](const auto& op) { describe(op, call, visit); })) visit(other_work(call));
}

// The seconds that a node added to a breakdown, and the part that most of them went to.
inline void book(NodeLatency& time, const Breakdown& own, Breakdown& all) {
  double most = 0;
  for (std::size_t part = 0; part < part_count; ++part) {
    if (time.seconds == 0 && own.of(part) > most) {
      most = own.of(part);
      time.kernel = part_names[part];
    }
    for (std::size_t evidence = 0; evidence < own.seconds.size(); ++evidence)
      all.seconds[evidence][part] += own.seconds[evidence][part];
  }
  for (std::size_t part = 0; part < part_count; ++part) time.seconds += own.of(part);
  all.launches += own.launches;
}

// The exchanges between devices that follow a node. Gathering sends half of what summing does.
inline void exchange(Launcher& launcher, const Graph& graph, const Node& node) {
  const auto run = [&](const char* calls_name, const char* bytes_name, double share) {
    const double calls = node.statistics.find(calls_name).value_or(0).to_double();
    if (calls == 0) return;
    const double bytes = share * node.statistics.find(bytes_name).value_or(0).to_double() / calls;
    const double each_run = calls / node.runs.to_double();
    launcher.launch(AllReduce{as_double(graph.facts().devices), bytes}, {each_run, each_run});
  };
  run("all_reduces", "all_reduce_bytes", 1);
  run("all_gathers", "all_gather_bytes", 0.5);
}

class ForwardPass {
 public:
  ForwardPass(const Graph& graph, const Run& run) : graph_(graph), run_(run), accesses_(graph.nodes().size()) {
    run_.state = &state_;
    if (!run.as_captured || run.engine != Execution::pytorch) return;
    MemoryOrders orders(graph);
    for (NodeId id = 0; id < accesses_.size(); ++id) accesses_[id] = orders.follow(graph.nodes()[id]);
  }
  ForwardPass(const ForwardPass&) = delete;
  ForwardPass& operator=(const ForwardPass&) = delete;
  ~ForwardPass() = default;

  [[nodiscard]] const PassState& state() const { return state_; }

  // Adds one more forward run of the node to its time, and to the breakdown.
  void price(NodeId id, NodeLatency& time, Breakdown& all) {
    const Node& node = graph_.nodes()[id];
    if (!latency::takes_time(node) || (run_.engine == Execution::fused && is_prepared(node))) return;
    if (!node.inputs.empty()) {
      state_.reading = node.inputs[0];
      state_.reads_input = graph_.tensor(node.inputs[0]).producer == no_id;
    }
    Breakdown own;
    Launcher launcher(run_, &own, node.runs.to_double());
    describe_node(graph_, node, [&]<class Work>(const Work& work) {
      if constexpr (std::is_same_v<Work, StreamWork>) {
        stream(launcher, node, work, accesses_[id]);
      } else {
        if (accesses_[id] != Access::dense) copy_input(launcher, node, accesses_[id]);
        forward(launcher, work);
      }
      if constexpr (requires { work.types; })
        time.peak_flops = launcher.peak_for(work.types, std::is_same_v<Work, ConvolutionWork>);
    });
    exchange(launcher, graph_, node);
    book(time, own, all);
    time.flops += node.cost.flops().to_double();
    if (time.seconds > 0) time.bytes += bytes_moved(node.cost);
    if (time.seconds == 0 && node.cost.flops() != 0) time.kernel = "fused";
  }

 private:
  [[nodiscard]] bool is_prepared(const Node& node) const {
    return !node.outputs.empty() && graph_.tensor(node.outputs[0]).prepared;
  }

  static StreamKind copying(Access access) {
    return access == Access::transposed ? StreamKind::transpose : StreamKind::broadcast;
  }

  void copy_input(Launcher& launcher, const Node& node, Access access) const {
    const TensorSpec<>& x = graph_.tensor(node.inputs[0]).spec;
    Passes(launcher, {{}, as_double(x.elements()) / last_size(x), last_size(x), element_bytes(x.type)})
        .run(copying(access), 2);
  }

  // One kernel of a framework may be several nodes, of which only the last writes. That node stands for the kernel,
  // unless a product came before it.
  void stream(Launcher& launcher, const Node& node, StreamWork work, Access access) const {
    if (access == Access::needless || node.cost.bytes_written == 0) return;
    for (const TensorId input : node.inputs) {
      const GraphTensor& tensor = graph_.tensor(input);
      if (!tensor.in_kernel || tensor.producer == no_id) continue;
      if (graph_.nodes()[tensor.producer].cost.macs != 0 && fuses(work)) return;
      work.stream.bytes += tensor.bytes().to_double();
    }
    // An engine writes the new positions into a cache, where a file or a module joins them to it.
    if (work.duty == Duty::concat && launcher.fused() && graph_.tensor(node.inputs[0]).role == Role::state) {
      const TensorSpec<>& y = graph_.tensor(node.outputs[0]).spec;
      const double added = std::max(1.0, as_double(y.elements()) * (1 - work.input_bytes / work.output_bytes));
      return Passes(launcher, {{}, added, 1, element_bytes(y.type)}).plain(2);
    }
    if (work.duty == Duty::concat && access != Access::dense) return Passes(launcher, work.stream).join_strided();
    const bool copies = node.as<Permute>() != nullptr && run_.as_captured && !launcher.fused();
    if (work.duty == Duty::layer_norm && access != Access::dense)
      copy_input(launcher, node, access);
    else if (copies || (access != Access::dense && work.stream.kind <= StreamKind::broadcast))
      work.stream.kind = access == Access::dense ? StreamKind::elementwise : copying(access);
    forward(launcher, work);
  }

  const Graph& graph_;
  Run run_;
  PassState state_;
  std::vector<Access> accesses_;  // by node
};

// Adds a phase's breakdown to the totals. `suffix` follows the names of its parts.
inline void add_breakdown(Latency& latency, const Breakdown& breakdown, const char* suffix) {
  for (std::size_t part = 0; part < part_count; ++part) {
    if (breakdown.of(part) == 0) continue;
    latency.by_kernel.emplace_back(std::string(part_names[part]) + suffix, breakdown.of(part));
    latency.seconds += breakdown.of(part);
    latency.guessed_seconds += breakdown.of(Evidence::none, part);
  }
  latency.launches += breakdown.launches;
}

inline Latency predict_on_gpu(const Graph& graph, const Device& device) {
  Run run = run_of(graph, device);
  const Total total = graph.total();
  Latency latency;
  Breakdown breakdown;
  settled_seconds(run, [&] {
    latency = {.nodes = std::vector<NodeLatency>(graph.nodes().size()), .complete = total.complete};
    breakdown = {};
    ForwardPass pass(graph, run);
    for (NodeId id = 0; id < latency.nodes.size(); ++id) pass.price(id, latency.nodes[id], breakdown);
    add_breakdown(latency, breakdown, "");
    return PricedPass{pass_time(latency.seconds, pass.state()), total};
  });
  add_notes(latency, graph, run, {breakdown});
  note_memory_of_pass(latency, run.device->gpu->sheet, graph);
  return latency;
}

}  // namespace flopwise::detail::gpu
