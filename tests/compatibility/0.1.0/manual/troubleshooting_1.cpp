#include <flopwise/flopwise.hpp>
#include <iostream>

using namespace flopwise;

int main() {
  const auto counted = try_cost(scope("stage2", Conv2D(8, 3, {.groups = 4})), Shape{1, 30, 56, 56});
  if (!counted) std::cout << counted.error().message() << '\n';
}
