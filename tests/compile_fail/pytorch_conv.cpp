// Says first: layers take no input size: give filters and kernel, as in Conv2D(16
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
const auto layer = Conv2D(3, 16, 3);
#else
const auto layer = Conv2D(16, 3);
#endif

Cost counted() { return cost(layer, Shape{1, 16, 8, 8}); }
