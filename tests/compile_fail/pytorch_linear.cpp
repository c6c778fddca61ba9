// Says first: layers take no input size: write Linear(units)
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
const auto layer = Linear(784, 10);
#else
const auto layer = Linear(10);
#endif

Cost counted() { return cost(layer, Shape{1, 16, 8, 8}); }
