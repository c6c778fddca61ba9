// A keyword spotter that must fit a microcontroller. The compiler holds it to its budget: set `width` to 96 and
// the build stops.
#include <flopwise/flopwise.hpp>

#include <iostream>

using namespace flopwise;

constexpr int width = 64;

constexpr Sequential separable{Conv2D(width, 3, {.padding = same, .groups = width, .bias = false}),
                               BatchNorm{},
                               ReLU{},
                               Conv2D(width, 1, {.bias = false}),
                               BatchNorm{},
                               ReLU{}};

constexpr Sequential spotter{Conv2D(width, {10, 4}, {.stride = 2, .padding = same, .bias = false}),
                             BatchNorm{},
                             ReLU{},
                             repeat(4, separable),
                             GlobalAvgPool{},
                             Flatten{},
                             Linear(12)};

// One second of sound, as 49 frames of 10 coefficients.
constexpr Cost needs = cost(with_types({.weights = ElementType::int8}, spotter), Shape{1, 1, 49, 10});

static_assert(needs.macs <= 3'000'000, "too slow for ten runs a second");
static_assert(needs.weight_bytes <= 32 * 1024, "the weights do not fit in flash");

int main() { std::cout << needs.macs << " MACs, " << needs.weight_bytes << " bytes of weights\n"; }
