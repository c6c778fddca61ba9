#pragma once
// A graph's least time on a data sheet.

#include <map>
#include <string>

#include "flopwise/latency/cpu/outlining.hpp"
#include "flopwise/latency/graph_work.hpp"
#include "flopwise/latency/latency.hpp"
#include "flopwise/latency/pricing.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::latency {

inline std::string peak_note(const Device& device, ElementType type, double share) {
  const std::string name(name_of(type));
  return (share < 0.0005 ? "Under 0.1" : with_decimals(100 * share, 1)) + "% of the FLOPs are in " + name + ", at " +
         with_prefix(peak_flops_of(device, type), "FLOP/s") +
         (own_peak(device, type) ? "." : ": the general peak, as " + name + " has none of its own.");
}

inline Latency predict_on_sheet(const Graph& graph, const Device& device) {
  const SheetPrices prices(device);
  const cpu::Outline outline = cpu::outline_of(graph);
  Latency latency{.complete = outline.complete};
  std::map<ElementType, double> flops_in;
  double flops = 0;
  for_each_compulsory_traffic(outline, [&](const cpu::Layer& layer, double bytes) {
    const ElementType type = layer.flops > 0 ? arithmetic_type(graph, graph.nodes()[layer.node]) : ElementType::float32;
    latency.nodes.push_back({.seconds = layer.runs * prices({layer.flops, bytes, type}),
                             .flops = layer.runs * layer.flops,
                             .bytes = layer.runs * bytes,
                             .peak_flops = peak_flops_of(device, type)});
    latency.seconds += latency.nodes.back().seconds;
    flops_in[type] += latency.nodes.back().flops;
    flops += latency.nodes.back().flops;
  });
  for (const auto& [type, part] : flops_in)
    if (part > 0 && !device.peaks.empty()) latency.notes.push_back(peak_note(device, type, part / flops));
  return latency;
}

}  // namespace flopwise::detail::latency
