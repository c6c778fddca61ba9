#include <flopwise/flopwise.hpp>
#include <flopwise/report.hpp>

#include <iostream>

using namespace flopwise;

// A U-Net of two levels.
constexpr auto unet(Dim width) {
  return [=](auto x) {
    const auto block = [](Dim filters) {
      return repeat(2, Sequential{Conv2D(filters, 3, {.padding = same}), BatchNorm{}, ReLU{}});
    };
    const auto skip = x | scope("down", block(width));
    x = skip | MaxPool2D(2) | scope("middle", block(2 * width)) | ConvTranspose2D(width, 2, {.stride = 2});
    return concat(std::array{skip, x}) | scope("up", block(width)) | Conv2D(2, 1);
  };
}

constexpr Shape image{1, 3, 64, 64};
static_assert(cost(unet(8), image).macs < 20'000'000);  // The compiler holds the budget.

int main() {
  Dim width = 8;  // A search counts at run time, without allocating.
  while (peak_memory(unet(width + 1), image) <= 1 << 20) ++width;
  std::cout << "width " << width << " fits in 1 MiB\n";

  const auto odd = try_cost(unet(8), Shape{1, 3, 63, 64});  // An invalid candidate is a value.
  std::cout << odd.error().message() << '\n';

  const Graph graph = trace(unet(8), image);  // A graph keeps every node.
  std::cout << graph.total("middle").macs << " MACs in the middle\n";
  std::cerr << report(graph, {.view = View::scope});
}
