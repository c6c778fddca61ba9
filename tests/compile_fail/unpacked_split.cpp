// Says first: use_SplitInto
#include <flopwise/flopwise.hpp>

using namespace flopwise;

#ifdef MISTAKE
constexpr auto model = [](auto x) {
  auto [a, b] = x | Split(2);
  return a * b;
};
#else
constexpr auto model = [](auto x) {
  auto [a, b] = x | SplitInto<2>();
  return a * b;
};
#endif

Cost counted() { return cost(model, Shape{1, 8}); }
