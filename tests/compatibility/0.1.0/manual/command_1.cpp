#include <flopwise/report.hpp>
#include <iostream>

int main() {
  using namespace flopwise;
  const Sequential model{scope("hidden", Sequential{Linear(64), ReLU{}}), scope("head", Linear(10))};
  std::cout << report(trace(model, Shape{1, 100}), {.view = View::scope});
}
