// Networks with skips and branches, made from a seed, that also run in constant expressions.
#pragma once

#include <cstdint>

#include "flopwise/flopwise.hpp"

namespace arena_checks {
using namespace flopwise;

struct RandomNetwork {
  std::uint64_t seed = 0;
  int blocks = 8;

  constexpr auto operator()(auto x) const {
    std::uint64_t state = seed;
    const auto below = [&](Dim count) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      return static_cast<Dim>(state >> 33U) % count;
    };
    const auto conv = [&](auto y) { return y | Conv2D(1 + below(32), 1); };
    auto skip = x;
    for (int i = 0; i < blocks; ++i) {
      const Dim channels = x.shape()[1], side = x.shape()[2];
      switch (below(8)) {
        case 0: x = conv(x) | ReLU{}; break;
        case 1: x = x + (conv(conv(x)) | Conv2D(channels, 1)); break;
        case 2: {
          const auto left = conv(x), right = conv(conv(x));
          x = call(Concat{1}, left, right);
          break;
        }
        case 3: x = x * (conv(x | GlobalAvgPool{}) | Conv2D(channels, 1) | Sigmoid{}); break;
        case 4: x = conv(call(Concat{1}, x, skip)); break;
        case 5: x = conv(x | Flatten{} | Dropout{} | Reshape(1, channels, side, side)); break;
        case 6: skip = x; break;
        default: x = conv(x);
      }
    }
    return x;
  }
};

}  // namespace arena_checks
