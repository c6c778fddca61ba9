#include <flopwise/flopwise.hpp>
#include <iostream>
using namespace flopwise;

constexpr Sequential net{Conv2D(8, 5), ReLU{}, MaxPool2D(2), Flatten{}, Linear(10)};
static_assert(cost(net, Shape{1, 1, 32, 32}).macs < 200'000);

int main() {
  const Cost c = cost(net, Shape{64, 1, 32, 32});
  std::cout << c.macs << " MACs, " << c.flops() << " FLOPs, " << c.params << " parameters\n";
}
