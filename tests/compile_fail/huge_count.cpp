// Says: 128 bits
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted =
    cost(repeat(16, Conv1D(1, Dim{1} << 61, {.padding = same})), Shape{1, 1, Dim{1} << 62});
#else
[[maybe_unused]] constexpr Cost counted =
    cost(repeat(2, Conv1D(1, Dim{1} << 61, {.padding = same})), Shape{1, 1, Dim{1} << 62});
#endif
