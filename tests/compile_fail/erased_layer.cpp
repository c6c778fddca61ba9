// Says first: hold an activation in a Pointwise
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
const AnyOp layer = GELU{};
#else
const Pointwise layer = GELU{};
#endif

Cost counted() { return cost(layer, Shape{1, 16, 8, 8}); }
