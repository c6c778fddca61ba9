// Says first: a model must return its output
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
constexpr auto layer = [](auto x) { x | ReLU{}; };
#else
constexpr auto layer = [](auto x) { return x | ReLU{}; };
#endif

static_assert(cost(layer, Shape{1, 8}).compares == 8);
