// Says: the window size is
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted = cost(MaxPool2D(0), Shape{1, 3, 8, 8});
#else
[[maybe_unused]] constexpr Cost counted = cost(MaxPool2D(2), Shape{1, 3, 8, 8});
#endif
