// Says first: layers take no input size: give filters and kernel, as in Conv2D(16
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
const auto layer = Conv1D(3, 16, 3, {.padding = 1});
#else
const auto layer = Conv1D(16, 3, {.padding = 1});
#endif

Cost counted() { return cost(layer, Shape{1, 3, 8}); }
