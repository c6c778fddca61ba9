// Where does ResNet-50 spend its arithmetic? Trace it once, then look at it by op and by scope.
#include <flopwise/report.hpp>
#include <flopwise/zoo/resnet.hpp>

#include <iostream>

using namespace flopwise;

int main() {
  const Graph graph = trace(zoo::resnet50(), Shape{1, 3, 224, 224});
  std::cout << report(graph, {.view = View::op}) << '\n' << report(graph, {.view = View::scope, .depth = 1});
}
