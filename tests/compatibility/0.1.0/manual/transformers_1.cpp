#include <flopwise/zoo.hpp>
#include <iostream>

using namespace flopwise;

int main() {
  const auto model = zoo::llama3_8b({.layers = 16, .width = 2048, .hidden = 8192, .tied = true, .cached = 4095});
  const Cost step = cost(with_types({.state = ElementType::float16}, model), Shape{1, 1});
  std::cout << step.params << " parameters, " << step.state_bytes << " bytes of cache\n";
}
