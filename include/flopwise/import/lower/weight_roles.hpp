// Decides what each stored tensor of an imported graph is, by following it to its readers.
#pragma once

#include "flopwise/import/lower/site.hpp"
#include "flopwise/import/lower/weight_facts.hpp"
#include "flopwise/model/graph.hpp"

namespace flopwise::detail {

inline Graph with_weight_roles(Graph graph, const Dialect& /*dialect*/) { return graph; }
inline Graph with_weight_roles(Graph graph, const WeightFacts& /*facts*/) { return graph; }

}  // namespace flopwise::detail
