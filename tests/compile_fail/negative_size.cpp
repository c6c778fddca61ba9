// Says: negative size
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted = cost(ReLU{}, Shape{-1, 8});
#else
[[maybe_unused]] constexpr Cost counted = cost(ReLU{}, Shape{1, 8});
#endif
