// Parts that several vision networks have in common.
#pragma once

#include <type_traits>

#include "flopwise/flopwise.hpp"

namespace flopwise::zoo::detail {

// A convolution that keeps the size at stride 1, and the batch norm that makes a bias needless.
template <class Width, class Groups = Dim>
constexpr auto conv_norm(const Width& width, int window, int stride = 1, const Groups& groups = 1) {
  using D = DimOf<Width, Groups>;
  const Conv2D<D> conv(width, window, {.stride = stride, .padding = window / 2, .groups = groups, .bias = false});
  return Sequential{conv, BatchNorm{}};
}

// Refuses, as an op would, settings that describe no network. The upper limit lets a model multiply them freely.
// A symbol may stand for any value, so it passes.
template <class Setting>
constexpr bool in_range(const TensorHandle auto& x, const Setting& setting) {
  if constexpr (std::is_convertible_v<Setting, Dim> && std::is_same_v<DimOf<Setting>, Dim>) {
    const Dim value = setting;
    return require(x, value > 0 && value < (Dim{1} << 31), "a width or depth must be from 1 to 2^31 - 1, not {0}",
                   value);
  } else if constexpr (requires { setting.begin(); }) {
    for (const auto& item : setting) in_range(x, item);
  }
  return x.ok();
}

// `percent` of a width, rounded to a multiple of 8 as torchvision does. It rounds in hundredths, so no fraction is
// lost.
template <class Percent>
constexpr DimOf<Percent> scaled(Dim width, const Percent& percent) {
  return floor_div(make_divisible(percent * width, 8 * 100), 100);
}

// `depth` blocks in a row, in scopes "block1", "block2", ... `block(x, first)` is told which one is the first, as
// only that one changes the width or the resolution. It goes through `call`, which Clang needs in order to inline it.
template <class Block>
constexpr auto blocks(Dim depth, Block block) {
  return [=](auto x) {
    for (Dim index = 0; index < depth && x.ok(); ++index)
      x = x | scope("block", index + 1, [&](auto y) { return call(block, y, index == 0); });
    return x;
  };
}

}  // namespace flopwise::zoo::detail
