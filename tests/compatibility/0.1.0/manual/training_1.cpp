#include <flopwise/flopwise.hpp>
#include <iostream>

int main() {
  using namespace flopwise;
  const Shape batch{32, 784};
  const Backward all = backward_cost(Sequential{Linear(128), ReLU{}, Linear(10)}, batch);
  const Backward head = backward_cost(Sequential{frozen(Linear(128)), ReLU{}, Linear(10)}, batch);
  std::cout << all.macs << " MACs, " << all.saved_bytes << " bytes kept\n";
  std::cout << head.macs << " MACs, " << head.saved_bytes << " bytes kept\n";
}
