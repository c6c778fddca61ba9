#pragma once
// The user's own times, each joined with its count, whichever tool took them.

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/latency/graph_work.hpp"

namespace flopwise::detail {

// A layer of a profile, a benchmark, or a whole model in a table.
struct CountedTime {
  std::string name{};
  std::string op{};                   // what colours it in a plot
  std::string inputs{};               // their shapes
  std::optional<ElementType> type{};  // of most of its arithmetic
  Count flops{}, bytes{};             // of one call
  double seconds = 0;                 // of one call
  double calls = 1;                   // in a pass
  latency::TermAmounts terms{};       // of one call, for fitting; empty if only the totals are known
  std::vector<NodeId> nodes{};        // in the profile of a model: those that the kernel runs, its main one first
  bool tf32 = false;  // Its float32 products ran on a GPU's tensor cores, which have a peak of their own.

  [[nodiscard]] double total_seconds() const { return calls * seconds; }
};

// Time that has no count.
struct UncountedTime {
  std::string name{};
  std::string reason{};
  double seconds = 0;  // of all its calls in a pass
};

// Such times, summed by name and reason.
class UncountedTimes {
 public:
  void add(const std::string& name, const std::string& reason, double seconds) {
    const auto [place, added] = places_.try_emplace({name, reason}, list_.size());
    if (added) list_.push_back({name, reason});
    list_[place->second].seconds += seconds;
    seconds_ += seconds;
  }

  [[nodiscard]] const std::vector<UncountedTime>& list() const { return list_; }
  [[nodiscard]] double seconds() const { return seconds_; }

 private:
  std::vector<UncountedTime> list_;
  std::map<std::pair<std::string, std::string>, std::size_t> places_;
  double seconds_ = 0;
};

enum class MeasuredBy { benchmark, table, onnxruntime, pytorch };

struct Measurements {
  MeasuredBy source = MeasuredBy::table;
  std::string basis{};     // what the times are, such as "GPU time in a PyTorch trace, the mean of 3 steps"
  std::size_t passes = 1;  // the runs or steps that they come from
  std::vector<CountedTime> counted{};
  UncountedTimes overhead{};   // known to be no work of the model, as a view or a change of layout is
  UncountedTimes unmatched{};  // work that has no count
  std::vector<std::string> notes{};
  std::optional<double> gpu_kernels{};  // in a pass, with copies and fills, if the times are a GPU's

  // Whether the rows are the parts of one pass.
  [[nodiscard]] bool is_profile() const { return source == MeasuredBy::onnxruntime || source == MeasuredBy::pytorch; }

  [[nodiscard]] double counted_seconds() const {
    double sum = 0;
    for (const CountedTime& row : counted) sum += row.total_seconds();
    return sum;
  }
  [[nodiscard]] double seconds() const { return counted_seconds() + overhead.seconds() + unmatched.seconds(); }
  [[nodiscard]] double unmatched_share() const { return unmatched.seconds() > 0 ? unmatched.seconds() / seconds() : 0; }
};

// The work of some nodes, without a name or a time.
inline CountedTime counted_work(const Graph& graph, std::span<const NodeId> nodes) {
  CountedTime row{.terms = latency::TermAmounts(latency::op_terms)};
  std::map<ElementType, std::pair<Count, Count>> work_in;
  for (const NodeId id : nodes) {
    const Node& node = graph.nodes()[id];
    if (!latency::takes_time(node)) continue;
    const latency::OpWork work = latency::work_of(graph, node);
    const Count bytes = node.cost.bytes_read + node.cost.bytes_written;
    latency::add_terms(row.terms, work, node.runs.to_double());
    row.flops += node.cost.flops();
    row.bytes += bytes;
    // A look-up computes on indices, but moves what it gives.
    const bool moves = node.cost.flops() == 0 && !node.outputs.empty();
    const ElementType type = moves ? graph.tensor(node.outputs[0]).spec.type : work.type;
    auto& [flops_in_type, bytes_in_type] = work_in[type];
    flops_in_type += node.cost.flops();
    bytes_in_type += bytes;
    if (!row.type || work_in[type] > work_in[*row.type]) row.type = type;
  }
  return row;
}

// The same of a whole graph.
inline CountedTime counted_work(const Graph& graph) {
  std::vector<NodeId> all;
  for (NodeId id = 0; id < graph.nodes().size(); ++id) all.push_back(id);
  return counted_work(graph, all);
}

}  // namespace flopwise::detail
