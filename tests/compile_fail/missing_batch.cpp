// Says: axes but needs
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted = cost(Conv2D(8, 3), Shape{3, 32, 32});
#else
[[maybe_unused]] constexpr Cost counted = cost(Conv2D(8, 3), Shape{1, 3, 32, 32});
#endif
