// The kernels in a profile of onnxruntime, with their times once warm.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/io/trace_events.hpp"
#include "flopwise/latency/agreement.hpp"
#include "flopwise/text/units.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::onnx::profile {

struct Operand {
  std::string type{};  ///< Such as "float" or "int64".
  Dims shape{};

  friend bool operator==(const Operand&, const Operand&) = default;
};

/// A node of the graph that the engine ran, which it may have fused and renamed.
struct Kernel {
  std::string name{}, op{};
  std::string index{};                       ///< Tells nodes of one name apart.
  std::vector<Operand> inputs{}, outputs{};  ///< Weights that the engine has packed are not among the inputs.
  double seconds = 0;                        ///< Of all its calls in a run, without the subgraphs that it runs.
  double calls = 1;
  bool varies = false;  ///< Its calls have different shapes.
};

struct Profile {
  std::vector<Kernel> kernels{};  ///< In the order that they ran.
  std::size_t runs = 0;           ///< That the times are the medians of.
  std::vector<std::string> notes{};
};

class ProfileReader {
 public:
  explicit ProfileReader(std::string_view text) {
    for_each_trace_event(text, [&](const nlohmann::json& event) { read(event); });
  }

  /// Only the runs with the shapes of the last one count, and of those not the first, which is cold.
  Profile finish() && {
    std::vector<std::vector<Kernel>> runs = whole_runs();
    if (runs.empty()) fail_import("this JSON list has no run of onnxruntime; end its profiling after a run");
    Profile profile{runs.back()};
    const auto same = [](const Kernel& a, const Kernel& b) {
      return a.name == b.name && a.outputs == b.outputs && a.calls == b.calls;
    };
    const std::size_t others =
        std::erase_if(runs, [&](const auto& run) { return !std::ranges::equal(run, profile.kernels, same); });
    if (others > 0) profile.notes.push_back("Left out: " + counted_noun(others, "run") + " unlike the last in shapes.");
    if (runs.size() > 1)
      runs.erase(runs.begin());
    else
      profile.notes.emplace_back("There is only one run, which is cold and so too slow. Profile several.");
    profile.runs = runs.size();
    for (std::size_t i = 0; i < profile.kernels.size(); ++i) {
      std::vector<double> seconds;
      seconds.reserve(runs.size());
      for (const std::vector<Kernel>& run : runs) seconds.push_back(run[i].seconds);
      profile.kernels[i].seconds = quantile_of(std::move(seconds), 0.5);
    }
    // The runs were compared in the order of their names.
    std::vector<Kernel> ordered;
    ordered.reserve(last_order_.size());
    for (const std::size_t place : last_order_) ordered.push_back(std::move(profile.kernels[place]));
    profile.kernels = std::move(ordered);
    return profile;
  }

 private:
  /// A kernel, or the end of a run. The file has them in the order that they ended.
  struct Event {
    std::string thread;
    double start = 0, duration = 0;
    bool ends_run = false;
    Kernel kernel{};
  };

  static std::vector<Operand> operands_in(const nlohmann::json& list) {
    std::vector<Operand> operands;
    for (const nlohmann::json& item : list)
      if (item.is_object() && item.size() == 1) operands.push_back({item.begin().key(), sizes_in(item.front())});
    return operands;
  }

  void read(const nlohmann::json& event) {
    constexpr std::string_view ending = "_kernel_time";
    const std::string_view name = text_member(event, "name");
    const bool ends_run = name == "model_run";
    if (!ends_run && (text_member(event, "cat") != "Node" || !name.ends_with(ending))) return;
    Event& own = events_.emplace_back(
        Event{json_member(event, "tid").dump(), time_member(event, "ts"), time_member(event, "dur"), ends_run});
    if (ends_run) return static_cast<void>(callers_.insert(own.thread));
    const nlohmann::json& args = json_member(event, "args");
    if (!args.contains("output_type_shape")) fail_import("the profile has no shapes; use a newer onnxruntime");
    const std::string_view provider = text_member(args, "provider");
    if (has_word("CUDA ROCM Dml WebGpu Js CANN", provider.substr(0, provider.find("ExecutionProvider"))))
      fail_import("its times are those of launching kernels on " + in_quotes(provider) + ", not of running them");
    own.kernel = {std::string(name.substr(0, name.size() - ending.size())),
                  std::string(text_member(args, "op_name")),
                  std::string(text_member(args, "node_index")),
                  operands_in(json_member(args, "input_type_shape")),
                  operands_in(json_member(args, "output_type_shape")),
                  own.duration * 1e-6};
  }

  /// Runs on several threads overlap in the file. The threads of a parallel executor end no run of their own.
  std::vector<std::vector<Kernel>> whole_runs() {
    std::vector<std::vector<Kernel>> runs;
    std::map<std::string, std::vector<Event*>> pending;
    for (Event& event : events_) {
      std::vector<Event*>& own = pending[callers_.size() > 1 ? event.thread : ""];
      if (!event.ends_run) {
        own.push_back(&event);
      } else if (!own.empty()) {
        runs.push_back(kernels_of(own));
        own.clear();
      }
    }
    return runs;
  }

  /// Each kernel once, in the order of their names, since a parallel executor keeps no order.
  std::vector<Kernel> kernels_of(const std::vector<Event*>& events) {
    std::vector<const Event*> outermost;
    std::map<std::pair<std::string, std::string>, std::pair<std::size_t, Kernel>> by_name;
    for (Event* event : events) {
      Kernel& kernel = event->kernel;
      for (; has_word("If Loop Scan", kernel.op) && !outermost.empty() && outermost.back()->start >= event->start;
           outermost.pop_back())
        kernel.seconds = std::max(0.0, kernel.seconds - outermost.back()->duration * 1e-6);
      outermost.push_back(event);
      const auto [place, added] = by_name.try_emplace({kernel.name, kernel.index}, by_name.size(), kernel);
      if (added) continue;
      Kernel& sum = place->second.second;
      sum.seconds += kernel.seconds;
      sum.calls += 1;
      sum.varies = sum.varies || sum.inputs != kernel.inputs || sum.outputs != kernel.outputs;
    }
    std::vector<Kernel> kernels;
    last_order_.resize(by_name.size());
    for (auto& [key, entry] : by_name) {
      last_order_[entry.first] = kernels.size();
      kernels.push_back(std::move(entry.second));
    }
    return kernels;
  }

  std::vector<Event> events_;
  std::set<std::string> callers_;        // the threads that end runs
  std::vector<std::size_t> last_order_;  // in which the kernels of the last run first ended
};

/// `text` is the file that `end_profiling` names.
inline Profile read_profile(std::string_view text) { return ProfileReader(text).finish(); }

}  // namespace flopwise::detail::onnx::profile
