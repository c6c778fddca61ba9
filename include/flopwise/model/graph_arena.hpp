// The arena of a graph.
#pragma once

#include "flopwise/model/arena_needs.hpp"
#include "flopwise/model/graph.hpp"

namespace flopwise {

/// Gives each activation of a graph an offset in one block of memory.
GraphArena plan_arena(const Graph& graph, const ArenaOptions& options = {});

}  // namespace flopwise
