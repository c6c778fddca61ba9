// Says first: layers take no input size: write GroupNorm(groups
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
const auto layer = GroupNorm(4, 16);
#else
const auto layer = GroupNorm(4);
#endif

Cost counted() { return cost(layer, Shape{1, 16, 8, 8}); }
