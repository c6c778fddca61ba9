// Says: not divisible by
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted = cost(Conv2D(8, 3, {.groups = 4}), Shape{1, 30, 56, 56});
#else
[[maybe_unused]] constexpr Cost counted = cost(Conv2D(8, 3, {.groups = 4}), Shape{1, 32, 56, 56});
#endif
