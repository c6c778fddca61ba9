// Says: at most 8 axes
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted = cost(ReLU{}, Shape{1, 1, 1, 1, 1, 1, 1, 1, 2});
#else
[[maybe_unused]] constexpr Cost counted = cost(ReLU{}, Shape{1, 1, 1, 1, 1, 1, 1, 2});
#endif
