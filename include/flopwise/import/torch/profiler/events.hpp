// The ops of a PyTorch profiler trace, each inside its caller and with the time that is its own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "flopwise/import/torch/profiler/recorded_call.hpp"
#include "flopwise/model/node.hpp"
#include "flopwise/text/strings.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::aten::profiler {

/// Times are in microseconds, as in the file.
struct OpEvent {
  const RecordedCall* call = nullptr;
  std::size_t thread = 0;
  double start = 0, duration = 0;
  std::int64_t id = -1;
  std::size_t caller = no_id;  ///< It comes earlier in the list.
};

/// A kernel, a copy or a fill on a GPU.
struct GpuEvent {
  const std::string* name = nullptr;
  double duration = 0;
  std::int64_t op_id = -1;
  double blocks = 0;  ///< Along the first axis of its grid.

  [[nodiscard]] bool crosses_bus() const {
    return name->starts_with("Memcpy HtoD") || name->starts_with("Memcpy DtoH");
  }
  /// For a kernel of float32, by the names that cuDNN, cuBLAS and CUTLASS give theirs.
  [[nodiscard]] bool uses_tensor_cores() const {
    return name->find("tf32") != std::string::npos || name->find("tensorop") != std::string::npos;
  }
};

class TraceEvents {
 public:
  explicit TraceEvents(std::string_view text) {
    for_each_trace_event(text, [&](const nlohmann::json& event) { read(event); });
    nest();
  }
  TraceEvents(const TraceEvents&) = delete;
  TraceEvents& operator=(const TraceEvents&) = delete;
  ~TraceEvents() = default;

  /// In the order of their starts.
  [[nodiscard]] const std::vector<OpEvent>& ops() const { return ops_; }
  [[nodiscard]] const std::vector<GpuEvent>& gpu_events() const { return gpu_events_; }
  [[nodiscard]] bool has_shapes() const { return has_shapes_; }
  /// Whether the host's side shows that work went to a GPU.
  [[nodiscard]] bool launches() const { return launches_; }

  /// The marked steps in which an op began. A schedule that ends early leaves an empty one.
  [[nodiscard]] std::size_t steps() const {
    std::size_t count = 0;
    for (const auto& [name, span] : steps_) {
      const auto next = std::ranges::lower_bound(ops_, span.first, {}, &OpEvent::start);
      count += static_cast<std::size_t>(next != ops_.end() && next->start < span.second);
    }
    return count;
  }

 private:
  static std::int64_t external_id(const nlohmann::json& args) {
    const nlohmann::json& id = json_member(args, args.contains("external id") ? "external id" : "External id");
    return id.is_number_integer() ? id.get<std::int64_t>() : -1;
  }

  void read(const nlohmann::json& event) {
    const std::string category = in_lower_case(text_member(event, "cat"));
    const std::string_view name = text_member(event, "name");
    const nlohmann::json& args = json_member(event, "args");
    const bool op = category == "cpu_op" || category == "operator";
    if (name.starts_with("ProfilerStep#") && (op || category == "user_annotation")) {
      const double start = time_member(event, "ts");
      steps_.emplace(name, std::pair(start, start + time_member(event, "dur")));
    } else if (op) {
      const std::string thread = json_member(event, "pid").dump() + ' ' + json_member(event, "tid").dump();
      ops_.push_back({&*calls_.insert(recorded_call(name, args)).first,
                      threads_.try_emplace(thread, threads_.size()).first->second, time_member(event, "ts"),
                      time_member(event, "dur"), external_id(args)});
      has_shapes_ = has_shapes_ || args.contains("Input Dims");
      launches_ = launches_ || name.starts_with("aten::cudnn_conv") || name.starts_with("aten::miopen_") ||
                  name.ends_with("_attention_forward");
    } else if (has_word("kernel gpu_memcpy gpu_memset memcpy memset", category)) {
      const nlohmann::json& grid = json_member(args, "grid");
      const bool sized = grid.is_array() && !grid.empty() && grid[0].is_number();
      gpu_events_.push_back({&*kernel_names_.emplace(name).first, time_member(event, "dur"), external_id(args),
                             sized ? grid[0].get<double>() : 0});
    } else if (category.starts_with("cuda_")) {
      launches_ = launches_ || name.find("Launch") != std::string_view::npos;
    }
  }

  /// Stamps are rounded, so an op is inside another of its thread if its middle is.
  void nest() {
    std::ranges::stable_sort(ops_, {}, [](const OpEvent& op) { return std::tuple(op.start, -op.duration, op.id); });
    std::vector<std::size_t> innermost(threads_.size(), no_id);
    for (std::size_t i = 0; i < ops_.size(); ++i) {
      OpEvent& op = ops_[i];
      std::size_t open = std::exchange(innermost[op.thread], i);
      while (open != no_id && (op.start - ops_[open].start) + op.duration / 2 > ops_[open].duration)
        open = ops_[open].caller;
      op.caller = open;
    }
  }

  std::set<RecordedCall> calls_;
  std::set<std::string> kernel_names_;
  std::map<std::string, std::size_t> threads_;
  std::map<std::string, std::pair<double, double>> steps_;
  std::vector<OpEvent> ops_;
  std::vector<GpuEvent> gpu_events_;
  bool has_shapes_ = false, launches_ = false;
};

}  // namespace flopwise::detail::aten::profiler
