// A Siamese network: two images go through one encoder. Its weights count once, and its work twice.
#include <flopwise/flopwise.hpp>

#include <iostream>

using namespace flopwise;

constexpr Sequential encoder{Conv2D(32, 5), ReLU{}, MaxPool2D(2), Conv2D(64, 3), ReLU{}, GlobalAvgPool{}, Flatten{}};

// A model takes one handle for each input.
constexpr auto siamese = [](auto left, auto right) {
  const auto encode = share(left, encoder);
  const auto difference = (left | encode) - (right | encode);
  return (difference * difference) | Linear(1) | Sigmoid{};
};

constexpr Shape image{1, 1, 28, 28};
constexpr Cost one = cost(encoder, image);
constexpr Cost both = cost(siamese, image, image);

static_assert(both.params == one.params + (64 + 1));
static_assert(both.macs == 2 * one.macs + 64);

int main() {
  std::cout << "encoder: " << one.macs << " MACs, " << one.params << " parameters\n"
            << "siamese: " << both.macs << " MACs, " << both.params << " parameters\n";
}
