#pragma once
// The time of a forward pass, node by node, whether measured or predicted.

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/latency/cpu/plan.hpp"

namespace flopwise {

/// The time of one node of a graph. A node that was fused into another takes none, and its work is that one's.
struct NodeLatency {
  double seconds = 0;
  double flops = 0;  ///< its own, and those of the nodes fused into it
  double bytes = 0;  ///< read and written, which is less than counted when nodes are fused
  /// The kernel that runs it, "reference" if it has no fast one, "fused", or empty if nothing has to run.
  /// On a fitted device it is the kind of work that the node is priced as.
  std::string_view kernel{};
  double peak_flops = 0;  ///< on a data sheet or a GPU, the peak of its element type
};

/// The times between which the true one should be, nine times in ten.
struct ErrorBand {
  double low = 0, high = 0;  ///< seconds

  [[nodiscard]] constexpr bool holds(double seconds) const { return low <= seconds && seconds <= high; }
};

/// The time of a forward pass.
struct Latency {
  double seconds = 0;
  std::vector<NodeLatency> nodes{};  ///< in the graph's order
  bool complete = true;              ///< false if some nodes could not be counted, and so have no time here
  std::optional<ErrorBand> band{};   ///< of `seconds`, if it is complete and from a device that `DeviceFit` made
  std::vector<std::string> notes{};  ///< which peaks were used, or what had to be guessed
  double guessed_seconds = 0;        ///< the part of a predicted time that is of work which no timing showed
  double launches = 0;               ///< on a GPU, the kernels that the host must launch
  /// On a GPU, the seconds in each kind of kernel, such as "attention", "attention backward" or "exchange".
  std::vector<std::pair<std::string, double>> by_kernel{};
  double unplaced_seconds = 0;  ///< the part of a measured time that could be given to no node
};

namespace detail::cpu {

/// Everything but the seconds.
inline Latency blank_latency(const Plan& plan) {
  Latency latency{.nodes = std::vector<NodeLatency>(plan.outline.layers.size()), .complete = plan.outline.complete};
  for (const Step& step : plan.steps) {
    const Layer& layer = plan.layer(step);
    latency.nodes[step.layer].bytes += layer.runs * plan.bytes_moved(step);
    latency.nodes[step.layer].kernel = name_of(step.kernel);
  }
  for (const Layer& layer : plan.outline.layers) {
    const std::size_t step = plan.step_of[layer.node], host = step == none ? layer.node : plan.steps[step].layer;
    latency.nodes[host].flops += layer.runs * layer.flops;
    if (host != layer.node) latency.nodes[layer.node].kernel = "fused";
  }
  return latency;
}

}  // namespace detail::cpu
}  // namespace flopwise
