// Says: the inner sizes
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
[[maybe_unused]] constexpr Cost counted = cost(MatMul{}, Shape{25, 16}, Shape{15, 9});
#else
[[maybe_unused]] constexpr Cost counted = cost(MatMul{}, Shape{25, 16}, Shape{16, 9});
#endif
