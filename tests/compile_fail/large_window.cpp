// Says: larger than the padded input
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted = cost(Conv2D(8, 9), Shape{1, 3, 8, 8});
#else
[[maybe_unused]] constexpr Cost counted = cost(Conv2D(8, 8), Shape{1, 3, 8, 8});
#endif
