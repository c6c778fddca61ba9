// The time of a graph on a device that `flopwise calibrate --engine onnxruntime` measured.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/latency/device.hpp"
#include "flopwise/latency/latency.hpp"
#include "flopwise/latency/onnxruntime/planner.hpp"

namespace flopwise::detail::onnxruntime {

/// Calls `visit(term, amount)` for the work of one run of a step.
template <class Visit>
void for_each_term(const Step& step, Visit&& visit) {
  for (const KernelWork::Entry& entry : step.work) {
    const auto kernel = static_cast<std::size_t>(entry.kernel);
    for (std::size_t term = first_terms[kernel]; term < first_terms[kernel + 1]; ++term)
      visit(term, entry.amounts[term - first_terms[kernel]]);
  }
}

/// The term of the call that starts a pass.
inline constexpr std::size_t pass_term = 0;

/// How much a pass has of each term.
inline std::vector<double> terms_of(const Graph& graph, Machine machine) {
  std::vector<double> amounts(term_count);
  amounts[pass_term] = 1;
  const std::vector<Step> steps = Planner::plan(graph, machine);
  for (NodeId id = 0; id < steps.size(); ++id)
    for_each_term(steps[id], [&](std::size_t term, double amount) {
      amounts[term] += graph.nodes()[id].runs.to_double() * amount;
    });
  return amounts;
}

inline Latency predict_graph(const Graph& graph, const Device& device) {
  if (device.rates.size() != term_count || device.threads < 1 || device.unit.lanes < 1)
    throw Error("the device's rates do not belong to its method");
  const std::vector<Step> steps = Planner::plan(graph, {device.unit.lanes, device.threads});
  Latency latency{.nodes = std::vector<NodeLatency>(steps.size()), .complete = graph.uncounted().empty()};
  std::set<std::string_view> guessed;
  double once = device.rates[pass_term];
  for (NodeId id = 0; id < steps.size(); ++id) {
    const Node& node = graph.nodes()[id];
    const Step& step = steps[id];
    NodeId host = id;
    while (steps[host].host != no_id) host = steps[host].host;
    double seconds = 0;
    for_each_term(step, [&](std::size_t term, double amount) { seconds += amount * device.rates[term]; });
    seconds *= node.runs.to_double();
    if (!step.work.empty()) seconds += std::exchange(once, 0);
    latency.seconds += seconds;
    latency.nodes[host].seconds += seconds;
    if (!node.setup) latency.nodes[host].flops += node.cost.flops().to_double();
    if (step.kernel) latency.nodes[id].bytes = bytes_moved(node.cost);
    latency.nodes[id].kernel = host != id ? "fused" : step.kernel ? name_of(*step.kernel) : "";
    if (!steps[host].guessed) continue;
    latency.guessed_seconds += seconds;
    guessed.insert(graph.nodes()[host].op_name());
  }
  latency.notes.push_back("The device is onnxruntime " + device.engine_version + " on " +
                          std::to_string(device.threads) + (device.threads == 1 ? " thread" : " threads") +
                          ", with all graph optimisations.");
  if (latency.guessed_seconds > 0.01 * latency.seconds) {
    std::string ops;
    for (const std::string_view op : guessed) ops += (ops.empty() ? "" : ", ") + std::string(op);
    latency.notes.push_back(
        "The calibration did not run these ops in this form or element type, so their time is a "
        "guess from similar ones in float32: " +
        ops + '.');
  }
  return latency;
}

}  // namespace flopwise::detail::onnxruntime
