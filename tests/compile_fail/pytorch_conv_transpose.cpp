// Says first: layers take no input size: give filters and kernel, as in ConvTranspose2D(16
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
const auto layer = ConvTranspose2D{16, 8, 4, 2, 1};
#else
const auto layer = ConvTranspose2D(8, 4, {.stride = 2, .padding = 1});
#endif

Cost counted() { return cost(layer, Shape{1, 16, 8, 8}); }
