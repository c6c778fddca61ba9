// A model as one of several devices runs it.
#pragma once

#include "flopwise/model/graph.hpp"

namespace flopwise {

/// The graph of one device among `devices` that share each layer's weights.
inline Graph tensor_parallel(const Graph& graph, Dim devices) {
  if (devices != 1) detail::fail(graph.name() + " has no layer that can be split over devices");
  return graph;
}

}  // namespace flopwise
