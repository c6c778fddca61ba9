#pragma once

#include <array>

#include "flopwise/zoo/blocks.hpp"

namespace flopwise::zoo {

/// The sizes of `googlenet`.
template <class D = Dim>
struct GoogLeNetOptions {
  Size<D> width_percent = 100;  ///< Scales every layer's filters, to a multiple of 8.
  Size<D> classes = 1000;
};

namespace detail {

struct Inception {
  const char* name;
  Dim direct, narrow_in, narrow_out, wide_in, wide_out, pooled;  // The filters of the four branches.
  int pool_after = 0;                                            // The window of the pool that follows, if any.
};

inline constexpr std::array<Inception, 9> inceptions{{
    {"inception3a", 64, 96, 128, 16, 32, 32},
    {"inception3b", 128, 128, 192, 32, 96, 64, 3},
    {"inception4a", 192, 96, 208, 16, 48, 64},
    {"inception4b", 160, 112, 224, 24, 64, 64},
    {"inception4c", 128, 128, 256, 24, 64, 64},
    {"inception4d", 112, 144, 288, 32, 64, 64},
    {"inception4e", 256, 160, 320, 32, 128, 128, 2},
    {"inception5a", 256, 160, 320, 32, 128, 128},
    {"inception5b", 384, 192, 384, 48, 128, 128},
}};

}  // namespace detail

/// GoogLeNet in torchvision's form: with batch normalisation, without the auxiliary heads, and with a 3x3 window
/// where the paper's third branch has 5x5.
template <class D = Dim>
constexpr auto googlenet(const GoogLeNetOptions<D>& options = {}) {
  return [options](auto x) {
    if (!detail::in_range(x, options.width_percent)) return x;
    const auto conv = [&](Dim width, int window, int stride = 1) {
      return Sequential{detail::conv_norm(detail::scaled(width, options.width_percent), window, stride), ReLU{}};
    };
    const auto halve = [](int window) { return MaxPool2D(window, {.stride = 2, .ceil_mode = true}); };

    x = x | scope("stem", Sequential{conv(64, 7, 2), halve(3), conv(64, 1), conv(192, 3), halve(3)});
    for (const detail::Inception& module : detail::inceptions) {
      x = x | scope(module.name, [&](auto y) {
            y = concat(std::array{
                y | scope("branch1", conv(module.direct, 1)),
                y | scope("branch2", Sequential{conv(module.narrow_in, 1), conv(module.narrow_out, 3)}),
                y | scope("branch3", Sequential{conv(module.wide_in, 1), conv(module.wide_out, 3)}),
                y | scope("branch4", Sequential{MaxPool2D(3, {.stride = 1, .padding = 1}), conv(module.pooled, 1)})});
            return module.pool_after == 0 ? y : y | halve(module.pool_after);
          });
    }
    return x | scope("head", Sequential{GlobalAvgPool{}, Flatten{}, Dropout{}, Linear(options.classes)});
  };
}

}  // namespace flopwise::zoo
