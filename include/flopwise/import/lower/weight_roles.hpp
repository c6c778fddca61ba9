// Decides what each stored tensor of an imported graph is, by following it to its readers.
// docs/reference/formats/README.md states the main rules.
#pragma once

#include <algorithm>
#include <cstdint>
#include <unordered_set>
#include <vector>

#include "flopwise/import/lower/caches.hpp"
#include "flopwise/import/lower/data_flow.hpp"
#include "flopwise/import/lower/graph_revision.hpp"
#include "flopwise/import/lower/graph_writer.hpp"
#include "flopwise/import/lower/tensor_uses.hpp"
#include "flopwise/import/lower/weight_facts.hpp"
#include "flopwise/import/lower/weight_scopes.hpp"

namespace flopwise::detail {

/// Where a file keeps an undecided tensor.
enum class Keeping : std::uint8_t {
  among_weights,
  among_literals,      ///< In a file that keeps its layers' weights there too, as a frozen export does.
  apart_from_weights,  ///< Among literals, while the layers' weights are elsewhere.
};

/// The first rule that fits decides. Among the file's weights, one that is only compared, overwritten, returned or a
/// first state is still a parameter. Any other there is a buffer, unless it is short enough to be a list of sizes.
inline Role role_by_use(const GraphTensor& tensor, Uses uses, Keeping keeping) {
  constexpr Dim longest_list_of_sizes = max_rank;
  const bool among_weights = keeping == Keeping::among_weights;
  const bool literal = tensor.spec.elements() == 1 && (tensor.spec.rank() == 0 || !among_weights);
  const bool holds_numbers = is_float(tensor.spec.type) || bit_size(tensor.spec.type) <= 8;
  if (!holds_numbers && (uses & use::quantized) == 0 && (uses & use::layer) == 0) return Role::constant;
  if ((uses & use::layer) != 0) return Role::parameter;
  if (literal) return (uses & use::auxiliary) != 0 && (uses & use::quantized) != 0 ? Role::buffer : Role::constant;
  // A matrix that is kept apart from the weights and belongs to no layer is a mask, a grid or a position table.
  if ((uses & (use::operand | use::angle)) != 0)
    return keeping == Keeping::apart_from_weights && long_axes(tensor) > 1 ? Role::buffer : Role::parameter;
  if ((uses & use::auxiliary) != 0) return Role::buffer;
  if (!among_weights || tensor.spec.type == ElementType::boolean) return Role::constant;
  if (uses == use::passive) return Role::parameter;
  return uses != 0 || tensor.spec.elements() > longest_list_of_sizes ? Role::buffer : Role::constant;
}

inline void decide_roles(Graph& graph, const DataFlow& flow, const WeightFacts& facts) {
  const TensorUses uses(graph, flow, facts);
  Count in_weights, in_literals;  // the elements of the layers' weights that are kept in each way
  for (const auto& [stored, among_weights] : facts.undecided)
    if (stored->id != no_id && (uses[stored->id] & use::layer) != 0)
      (among_weights ? in_weights : in_literals) += graph.tensor(stored->id).spec.elements();
  const Keeping literals = in_weights > in_literals ? Keeping::apart_from_weights : Keeping::among_literals;

  const std::unordered_set<const TensorData*> unpacked(facts.unpacked.begin(), facts.unpacked.end());
  for (const auto& [stored, among_weights] : facts.undecided) {
    if (stored->id == no_id) continue;
    GraphTensor& tensor = GraphRevision{graph}.tensor(stored->id);
    tensor.role = unpacked.contains(tensor.data.get())
                      ? Role::constant
                      : role_by_use(tensor, uses[stored->id], among_weights ? Keeping::among_weights : literals);
    // An uncounted reader may make it a parameter, or unpack it. Only its bytes are sure.
    if (tensor.role == Role::buffer && (uses[stored->id] & use::unknown) != 0) tensor.logical_elements = 0;
  }
}

inline void leave_out_padding(Graph& graph, const WeightFacts& facts) {
  for (const auto& [value, elements] : facts.padded) {
    const TensorId id = GraphWriter::entered(value);
    if (id == no_id) continue;
    GraphTensor& tensor = GraphRevision{graph}.tensor(viewed_tensor(graph, id));
    tensor.logical_elements = std::min(tensor.charged_elements(), elements);
  }
}

/// What is computed from weights alone, on its way to the activations, is prepared at load. So are the constants that
/// this work reads. In a graph without inputs nothing is, since that work is all that the graph does.
inline void mark_prepared(Graph& graph, const DataFlow& flow) {
  std::vector<bool> meets_data(graph.tensors().size()), read_at_load(meets_data.size());
  for (NodeId id = graph.nodes().size(); id-- > 0;) {
    const Node& node = graph.nodes()[id];
    bool goes_on = false, at_load = false;
    for (const TensorId output : node.outputs) {
      const bool prepared =
          !flow[output].varies && meets_data[output] && (flow[output].from_weights || read_at_load[output]);
      GraphRevision{graph}.tensor(output).prepared = prepared && !node.folded();
      goes_on = goes_on || flow[output].varies || meets_data[output];
      at_load = at_load || prepared;
    }
    node.for_each_source([&](TensorId source) {
      if (goes_on) meets_data[source] = true;
      if (at_load) read_at_load[source] = true;
    });
  }
}

/// The graph with the roles of its stored tensors, its cache, what is prepared at load, and lost scopes worked out.
inline Graph with_weight_roles(Graph graph, const WeightFacts& facts) {
  if (!facts.undecided.empty()) decide_roles(graph, DataFlow(graph), facts);
  leave_out_padding(graph, facts);
  for (const auto& [stored, packing] : facts.packed)
    if (stored->id != no_id) GraphRevision{graph}.tensor(stored->id).packing = packing;
  const DataFlow flow(graph);
  if (!facts.weights_change) mark_prepared(graph, flow);
  recover_scopes(graph, flow, facts);
  CacheFinder(graph, flow).mark_caches();
  GraphRevision{graph}.charge_again();
  return graph;
}

}  // namespace flopwise::detail
