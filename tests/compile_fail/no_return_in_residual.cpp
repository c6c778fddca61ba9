// Says first: a model must return its output
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
constexpr auto layer = [](auto x) { x | ReLU{}; };
#else
constexpr auto layer = [](auto x) { return x | ReLU{}; };
#endif

constexpr auto model = [](auto x) { return (x + (x | layer)) | ReLU{}; };
Cost counted() { return cost(model, Shape{1, 8}); }
