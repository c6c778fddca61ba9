// Says first: layers take no number of channels
// Or first: functional-style cast from 'int' to 'flopwise::BatchNorm'
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
const auto layer = BatchNorm(16);
#else
const auto layer = BatchNorm{};
#endif

Cost counted() { return cost(layer, Shape{1, 16, 8, 8}); }
