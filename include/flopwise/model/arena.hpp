// Places tensors in one block of memory, so that those which are alive together do not overlap.
#pragma once

#include "flopwise/model/block_arena.hpp"
#include "flopwise/model/graph_arena.hpp"
