// The graph of one step of the model that a config describes.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/hub/reading.hpp"
#include "flopwise/import/lower/config_step.hpp"
#include "flopwise/import/options.hpp"
#include "flopwise/model/named_output.hpp"
#include "flopwise/model/trace.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::hub {

inline void note_step(Graph& graph, const HubModel& model, const ConfigStep<Dim>& step) {
  for (const ConfigInput<Dim>& input : step.inputs())
    if (!input.given && !input.axes.back().empty() && !(step.cached() && input.axes.back() == "T"))
      graph.add_note(in_quotes(input.name) + " is taken to be " + dims_text(input.shape) + "; --input sets it.");
  if (const auto cached = step.cached())
    graph.add_note("This step finds " + counted_noun(*cached, "position") + " in the cache.");
  if (model.type) graph.add_note("The element type is the config's " + std::string(name_of(*model.type)) + '.');
  for (std::string& note : step.notes()) graph.add_note(std::move(note));
}

inline Graph trace_model(const HubModel& model, const ImportOptions& options) {
  if (options.symbols != nullptr) throw FoundConfig{model};
  const ConfigStep<Dim> step(model, usual_inputs(model, options.dims.contains("cached")), options);
  for (const ConfigInput<Dim>& input : step.inputs())
    if (std::ranges::any_of(input.shape, [](Dim size) { return size < 1; }))
      fail_import("each size of " + in_quotes(input.name) + " must be at least 1");
  Graph graph = step.run([&](const auto& network, const auto&... inputs) {
    return trace(with_types({model.type, model.type, model.type}, network), inputs...);
  });
  for (std::size_t i = 0; i < step.inputs().size(); ++i) graph.rename_input(i, step.inputs()[i].name);
  graph.set_name(model.architecture);
  graph.set_facts(model.facts);
  note_step(graph, model, step);
  if (options.outputs.empty()) return graph;
  std::vector<Port> outputs;
  for (const std::string& name : options.outputs) {
    const std::optional<Port> output = named_output(graph, name);
    if (!output) fail_import("the model has no layer or scope " + in_quotes(name) + " (--view layer lists them)");
    outputs.push_back(*output);
  }
  return graph.pruned(std::move(outputs));
}

}  // namespace flopwise::detail::hub
