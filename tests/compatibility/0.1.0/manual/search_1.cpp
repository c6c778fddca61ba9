#include <flopwise/symbolic.hpp>
#include <iostream>

using namespace flopwise;

int main() {
  const Expr w = symbol("w"), s = symbol("s");
  const Sequential net{Conv2D(w, 3, {.stride = 2, .padding = 1}), ReLU{},
                       Conv2D(2 * w, 3, {.stride = 2, .padding = 1, .groups = 2})};
  const Expr macs = formula(net, Shape{1, 3, s, s}).macs;

  const Expr at_224 = substitute(macs, {{"s", 224}, {"w", 2 * symbol("k")}});
  std::cout << macs << '\n' << at_224 << '\n' << derivative(at_224, symbol("k")) << '\n';
  std::cout << evaluate(macs, {{"w", 32}, {"s", 224}}) << '\n';
  try {
    std::cout << evaluate(macs, {{"w", 33}, {"s", 224}}) << '\n';
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
}
