// Says: the number of filters is
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted = cost_v<typed::Conv2D<0, 3>, Extents<1, 3, 8, 8>>;
#else
[[maybe_unused]] constexpr Cost counted = cost_v<typed::Conv2D<8, 3>, Extents<1, 3, 8, 8>>;
#endif
