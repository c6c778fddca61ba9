// Says first: layers take no input size: give the hidden size
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
const auto layer = LSTM(784, 10);
#else
const auto layer = LSTM(10);
#endif

Cost counted() { return cost(layer, Shape{1, 16, 8, 8}); }
