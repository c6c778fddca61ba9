#include <flopwise/search.hpp>
#include <flopwise/zoo.hpp>
#include <iostream>

using namespace flopwise;

int main() {
  const Budget budget{
      .macs = 100'000'000, .params = 3'000'000, .peak_memory = 2 << 20, .memory = {.in_place = true}};
  ParetoFront<Dim> front;  // lower scores are better
  for (const Dim percent : {35, 50, 75, 100}) {
    const auto model = zoo::mobilenet_v2({.width_percent = percent});
    const auto side = largest_within({.low = 32, .high = 512, .step = 16},
                                     [&](Dim n) { return check_budget(budget, model, Shape{1, 3, n, n}); });
    if (side) front.insert({-static_cast<double>(percent), -static_cast<double>(*side)}, percent);
  }
  for (const auto& [scores, percent] : front) std::cout << percent << "% at side " << -scores[1] << '\n';
}
