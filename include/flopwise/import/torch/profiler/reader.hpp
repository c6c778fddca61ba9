// Joins the times of a PyTorch profiler trace with the counts of its ops.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/torch/profiler/events.hpp"
#include "flopwise/import/torch/profiler/single_call.hpp"
#include "flopwise/latency/measurements.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::aten::profiler {

/// Each instant of a thread, and each kernel, goes to one op: the outermost around it that has a count, or else the
/// innermost.
class TraceReader {
 public:
  explicit TraceReader(std::string_view text)
      : events_(text), ops_(events_.ops()), on_gpu_(!events_.gpu_events().empty()), times_(ops_.size()) {
    if (ops_.empty()) fail_import("the trace has no ops; profile with ProfilerActivity.CPU among the activities");
    if (!events_.has_shapes()) fail_import("the trace has no shapes; profile with record_shapes=True");
    if (!on_gpu_ && events_.launches())
      fail_import("the model ran on a GPU, but the trace has no kernels; add ProfilerActivity.CUDA to the activities");
    found_.passes = std::max<std::size_t>(events_.steps(), 1);
    to_seconds_ = 1e-6 / static_cast<double>(found_.passes);
    found_.basis = std::string(on_gpu_ ? "GPU" : "CPU") + " time in a PyTorch trace" +
                   (found_.passes > 1 ? ", the mean of " + std::to_string(found_.passes) + " steps" : "");
  }

  Measurements read() && {
    on_gpu_ ? time_on_gpu() : time_on_cpu();
    for (std::size_t i = ops_.size(); i-- > 0;) {
      times_[i].whole += times_[i].own;
      if (ops_[i].caller == no_id) continue;
      Times& caller = times_[ops_[i].caller];
      caller.whole += times_[i].whole;
      caller.blocks += times_[i].blocks;
      caller.tensor_cores = caller.tensor_cores || times_[i].tensor_cores;
      const RecordedCall &outer = *ops_[ops_[i].caller].call, &inner = *ops_[i].call;
      caller.calls_itself = caller.calls_itself || outer.op == inner.op;
      caller.recasts = caller.recasts || (outer.op == inner.op && is_recast(outer, inner));
    }
    std::vector<char> covered(ops_.size());
    for (std::size_t i = 0; i < ops_.size(); ++i) {
      covered[i] = static_cast<char>((ops_[i].caller != no_id && covered[ops_[i].caller] != 0) || place(i));
      remember(*ops_[i].call);
    }
    for (CountedTime& row : found_.counted) {
      row.seconds /= row.calls;
      row.calls /= static_cast<double>(found_.passes);
    }
    found_.notes.assign(notes_.begin(), notes_.end());
    return std::move(found_);
  }

 private:
  struct Times {
    double own = 0, whole = 0;  // without and with the ops inside it
    double blocks = 0;
    bool tensor_cores = false, calls_itself = false, recasts = false;
    const RecordedCall* refused = nullptr;  // itself or an op around it, which has a signature but no count
  };
  struct Verdict {
    std::size_t row = no_id;
    std::string reason{};  // why it has none, if it has a signature
  };

  void time_on_cpu() {
    for (std::size_t i = 0; i < ops_.size(); ++i) {
      times_[i].own += ops_[i].duration;
      if (ops_[i].caller != no_id) times_[ops_[i].caller].own -= ops_[i].duration;
    }
    for (Times& times : times_) times.own = std::max(times.own, 0.0);
  }

  void time_on_gpu() {
    found_.gpu_kernels = static_cast<double>(events_.gpu_events().size()) / static_cast<double>(found_.passes);
    std::unordered_map<std::int64_t, std::size_t> by_id;
    for (std::size_t i = 0; i < ops_.size(); ++i)
      if (ops_[i].id > 0) by_id.emplace(ops_[i].id, i);
    for (const GpuEvent& event : events_.gpu_events()) {
      const auto op = by_id.find(event.op_id);
      if (event.crosses_bus()) {
        found_.overhead.add(*event.name, "copies between host and GPU", event.duration * to_seconds_);
      } else if (op == by_id.end()) {
        found_.unmatched.add(abridged(*event.name), "no op launched it", event.duration * to_seconds_);
      } else {
        times_[op->second].own += event.duration;
        times_[op->second].blocks += event.blocks;
        times_[op->second].tensor_cores = times_[op->second].tensor_cores || event.uses_tensor_cores();
      }
    }
  }

  /// Under autocast an op is recorded twice: as it was called, and inside that with the types that it ran in.
  static bool is_recast(const RecordedCall& outer, const RecordedCall& inner) {
    if (outer.arguments.size() != inner.arguments.size()) return false;
    bool recast = false;
    for (std::size_t i = 0; i < outer.arguments.size(); ++i) {
      const RecordedArgument &before = outer.arguments[i], &after = inner.arguments[i];
      if (before.is_tensor() && after.is_tensor()) {
        if (before.tensors[0].shape != after.tensors[0].shape) return false;
        recast = recast || before.type != after.type;
      }
    }
    return recast;
  }

  /// Puts an op's time where it belongs. True if that includes the ops inside it.
  bool place(std::size_t i) {
    Times& times = times_[i];
    if (on_gpu_ && times.whole == 0) return true;
    const RecordedCall& call = times.recasts ? *ops_[i].call : completed(i);
    const Verdict verdict = times.recasts ? Verdict{} : verdict_on(call);
    if (verdict.row != no_id) {
      CountedTime& row = found_.counted[verdict.row];
      row.seconds += times.whole * 1e-6;
      row.calls += 1;
      row.tf32 = row.tf32 || (times.tensor_cores && row.type == ElementType::float32);
      return true;
    }
    if (ops_[i].caller != no_id) times.refused = times_[ops_[i].caller].refused;
    if (!verdict.reason.empty()) times.refused = &call;
    if (times.own == 0) return false;
    // A CPU runs `_foreach_add_` as a loop over `add_`.
    const bool loop = listed_name(call.op).starts_with(foreach_prefix) && times.whole > times.own;
    if (!on_gpu_ && (times.calls_itself || loop || is_bookkeeping(call.op)))
      found_.overhead.add(call.op, "views, allocation and dispatch", times.own * to_seconds_);
    else if (times.refused != nullptr)
      found_.unmatched.add(times.refused->op, verdict_on(*times.refused).reason, times.own * to_seconds_);
    else
      found_.unmatched.add(call.op, "flopwise cannot count this op from a trace", times.own * to_seconds_);
    return false;
  }

  /// Keeps what later lists may need: the last real type, and the gradients of the last backward pass.
  void remember(const RecordedCall& call) {
    if (call.arguments.empty() || !call.arguments[0].is_tensor()) return;
    const RecordedTensor& first = call.arguments[0].tensors[0];
    if (is_float(first.type) && !first.shape.empty()) last_type_ = first.type;
    if (call.op != "torch::autograd::AccumulateGrad") return;
    if (std::exchange(gradients_used_, false)) {
      gradients_.clear();
      gradient_blocks_ = 0;
    }
    constexpr double elements_of_a_block = 65536;
    double elements = 1;
    for (const Dim size : first.shape) elements *= static_cast<double>(size);
    gradients_.push_back(first);
    gradient_blocks_ += std::ceil(elements / elements_of_a_block);
  }

  /// The call with what the profiler left out of its lists. An optimizer's kernels have a block for every 65,536
  /// elements of each tensor, which shows whether its lists are like the gradients.
  const RecordedCall& completed(std::size_t i) {
    const RecordedCall& recorded = *ops_[i].call;
    if (std::ranges::none_of(recorded.arguments, &RecordedArgument::is_list)) return recorded;
    const Signature* signature = signature_of(recorded);
    if (signature == nullptr || (!on_gpu_ && listed_name(recorded.op).starts_with(foreach_prefix))) return recorded;
    RecordedCall call = recorded;
    for (RecordedArgument& argument : call.arguments)
      for (RecordedTensor& tensor : argument.tensors)
        if (argument.is_list()) tensor.type = call.has_list() ? last_type_ : type_of_first(call);
    if (recorded.has_list() && !recorded.lacks_list())
      notes_.insert("A trace has no type for a list, as in cat. It is taken to be that of the op before.");
    const bool optimizes = signature->gives == Gives::its_lists || listed_name(call.op).starts_with(foreach_prefix);
    gradients_used_ = gradients_used_ || optimizes;
    if (optimizes && recorded.lacks_list() && times_[i].blocks == gradient_blocks_ &&
        gradient_blocks_ > static_cast<double>(gradients_.size()))
      fill_lists(call, words_of(signature->arguments));
    return *completed_.insert(std::move(call)).first;
  }

  [[nodiscard]] ElementType type_of_first(const RecordedCall& call) const {
    return call.arguments[0].is_tensor() ? call.arguments[0].tensors[0].type : last_type_;
  }

  void fill_lists(RecordedCall& call, const std::vector<std::string_view>& names) {
    const auto is_off = [&](std::string_view name) {
      const auto place = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
      return place == names.size() || has_word("False 0 0.", call.arguments[place].value);
    };
    for (std::size_t i = 0; i < names.size(); ++i) {
      const bool unused = (names[i] == "max_exp_avg_sqs" && is_off("amsgrad")) ||
                          (names[i] == "momentum_buffer_list" && is_off("momentum"));
      if (call.arguments[i].is_list() && !unused) call.arguments[i].tensors = gradients_;
    }
    notes_.insert("The optimizer's lists are taken to be like the gradients, as the sizes of its kernels confirm.");
  }

  const Verdict& verdict_on(const RecordedCall& call) {
    const auto [known, added] = verdicts_.try_emplace(&call);
    Verdict& verdict = known->second;
    if (!added) return verdict;
    const Signature* signature = signature_of(call);
    if (signature == nullptr || (!on_gpu_ && listed_name(call.op).starts_with(foreach_prefix))) return verdict;
    try {
      return verdict = {row_of(call, counted_work(SingleCall::graph_of(call, *signature)))};
    } catch (const Error& obstacle) {
      return verdict = {no_id, obstacle.what()};
    }
  }

  /// Calls that differ only in values, such as a learning rate, share a row.
  std::size_t row_of(const RecordedCall& call, CountedTime row) {
    row.name = row.op = call.op;
    row.inputs = inputs_text(call);
    row.calls = 0;
    if (listed_name(call.op).starts_with("gelu"))
      notes_.insert("A trace does not say which form of GELU ran. The exact one is counted.");
    const auto [place, added] = rows_.try_emplace({row.op, row.inputs, row.type, row.flops, row.bytes}, rows_.size());
    if (added) found_.counted.push_back(std::move(row));
    return place->second;
  }

  TraceEvents events_;
  const std::vector<OpEvent>& ops_;
  bool on_gpu_;
  std::vector<Times> times_;
  double to_seconds_ = 0;  // of a step, from microseconds of the trace
  Measurements found_{MeasuredBy::pytorch};
  std::set<std::string> notes_;
  std::set<RecordedCall> completed_;
  std::unordered_map<const RecordedCall*, Verdict> verdicts_;
  std::map<std::tuple<std::string, std::string, std::optional<ElementType>, Count, Count>, std::size_t> rows_;
  ElementType last_type_ = ElementType::float32;
  std::vector<RecordedTensor> gradients_;
  double gradient_blocks_ = 0;
  bool gradients_used_ = false;
};

/// `text` is what `export_chrome_trace` writes.
inline Measurements read_trace(std::string_view text) { return TraceReader(text).read(); }

}  // namespace flopwise::detail::aten::profiler
