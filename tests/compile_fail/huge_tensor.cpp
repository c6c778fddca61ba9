// Says: 2^63 elements
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted = cost(ReLU{}, Shape{Dim{1} << 32, Dim{1} << 31});
#else
[[maybe_unused]] constexpr Cost counted = cost(ReLU{}, Shape{Dim{1} << 32, Dim{1} << 30});
#endif
