// Places tensors in one block of memory, so that those which are alive together do not overlap.
#pragma once

// The headers of many boards define these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "flopwise/model/block_arena.hpp"
#include "flopwise/model/graph_arena.hpp"
#include "flopwise/model/model_arena.hpp"

#pragma pop_macro("max")
#pragma pop_macro("min")
