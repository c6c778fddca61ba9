// The shapes inside a graph that only the user can tell: those that `--input` gave, and those that are still missing.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/lower/missing_sizes.hpp"
#include "flopwise/import/tensorflow/activation.hpp"

namespace flopwise::detail::tf {

class OpenShapes {
 public:
  /// Takes a shape that does not cut the graph.
  void supply(const std::string& node, std::size_t port, Dims shape) { given_[node].shapes[port] = std::move(shape); }

  /// The supplied shape of a node's first output, or null.
  [[nodiscard]] const Dims* first_of(const std::string& node) const {
    const auto found = given_.find(node);
    return found == given_.end() || !found->second.shapes.contains(0) ? nullptr : &found->second.shapes.at(0);
  }

  /// Where an output of the site has not come out as it was supplied, the graph goes on from a new input.
  void apply(Lowering& lowering, const NodeDef& def, Outcome& outcome) {
    const auto found = given_.find(lowering.site().name);
    if (found == given_.end()) return;
    found->second.met = true;
    for (const auto& [port, shape] : found->second.shapes) {
      if (port >= outcome.values.size() && !outcome.each)
        fail_import("--input " + in_quotes(with_port(found->first, port)) + " names no output of that node");
      if (port >= outcome.values.size()) outcome.values.resize(port + 1, outcome.each);
      if (const Value had = shaped_like(outcome.values[port]); had && had.dims() == shape) continue;
      outcome.values[port] = new_input(lowering, with_port(found->first, port), output_data_type(def, port), shape);
    }
  }

  /// The nodes that were given a shape and never ran.
  [[nodiscard]] std::vector<std::string> unmet() const {
    std::vector<std::string> names;
    for (const auto& [name, node] : given_)
      if (!node.met) names.push_back(name);
    return names;
  }

  /// The site reads a tensor of unknown shape. If the trouble starts there, the report is to name it.
  void record_missing(Lowering& lowering, const Activation& now, Port port) {
    const std::optional<OutputShapes>& shapes = now.states[port.step].missing;
    if (!shapes || lowering.trial() != nullptr || lowering.site().runs == 0 || lowering.site().setup) return;
    const std::string name = with_port(now.name_of(port.step), port.index);
    const std::optional<Dims> shape = port.index < shapes->size() ? (*shapes)[port.index] : std::nullopt;
    if (missed_.insert(name).second) missing_.push_back({name, shape.has_value(), shape.value_or(Dims{})});
  }
  [[nodiscard]] const std::vector<MissingShape>& missing() const { return missing_; }

 private:
  struct GivenNode {
    std::map<std::size_t, Dims> shapes;  // By port.
    bool met = false;
  };

  std::map<std::string, GivenNode> given_;
  std::set<std::string> missed_;
  std::vector<MissingShape> missing_;
};

}  // namespace flopwise::detail::tf
