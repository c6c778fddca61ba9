// Says: the stride is
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted = cost(Conv2D(8, 3, {.stride = 0}), Shape{1, 3, 8, 8});
#else
[[maybe_unused]] constexpr Cost counted = cost(Conv2D(8, 3, {.stride = 1}), Shape{1, 3, 8, 8});
#endif
