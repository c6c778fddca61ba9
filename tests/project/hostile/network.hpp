#pragma once
#include <flopwise/flopwise.hpp>

constexpr auto network(auto width) {
  return flopwise::Sequential{flopwise::Conv2D(width, 5), flopwise::BatchNorm{}, flopwise::ReLU{},
                              flopwise::MaxPool2D(2),     flopwise::Flatten{},   flopwise::Linear(10)};
}

/// Of one 32x32 image with one channel.
constexpr long long network_macs(long long width) { return 28 * 28 * width * 5 * 5 + 14 * 14 * width * 10; }

/// Whether the network of this width is valid and needs at most `limit` MACs.
bool fits(int width, long long limit);
