#include <flopwise/zoo.hpp>
#include <iostream>

using namespace flopwise;

static_assert(cost(zoo::resnet50(), Shape{1, 3, 224, 224}).params == 25'557'032);

int main() {
  const auto resnet101 = zoo::resnet50({.depths = {3, 4, 23, 3}});
  std::cout << cost(resnet101, Shape{1, 3, 224, 224}).params << '\n';
}
