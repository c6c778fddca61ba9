// Says: either handles or one range
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
constexpr auto model = [](auto x) { return call(Concat{}, std::array{x, x}, x); };
#else
constexpr auto model = [](auto x) { return call(Concat{}, std::array{x, x, x}); };
#endif

[[maybe_unused]] constexpr Cost counted = cost(model, Shape{1, 8});
