// What reports call `state_bytes`.
#pragma once

#include <vector>

#include "flopwise/model/graph.hpp"

namespace flopwise::detail {

// Whether some state is a stored variable, as an optimizer's is. A cache is declared by an op, or comes in as an input.
inline bool reads_variables(const Graph& graph) {
  std::vector<bool> is_input(graph.tensors().size());
  for (const Port& port : graph.inputs()) is_input[port.tensor] = true;
  for (const Node& node : graph.nodes())
    for (const TensorId id : node.inputs)
      if (id != no_id && !is_input[id] && graph.tensor(id).role == Role::state && graph.tensor(id).producer == no_id)
        return true;
  return false;
}

constexpr const char* state_label(bool has_variables) { return has_variables ? "State" : "Cache"; }

}  // namespace flopwise::detail
