// Says first: a model must return its output
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
constexpr auto layer = [](auto x) { x | ReLU{}; };
#else
constexpr auto layer = [](auto x) { return x | ReLU{}; };
#endif

constexpr auto model = repeat(3, layer);
Cost counted() { return cost(model, Shape{1, 8}); }
