// Says: do not broadcast
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted = cost([](auto x) { return x + (x | Conv2D(32, 1)); }, Shape{1, 16, 8, 8});
#else
[[maybe_unused]] constexpr Cost counted = cost([](auto x) { return x + (x | Conv2D(16, 1)); }, Shape{1, 16, 8, 8});
#endif
