// The trunk that MobileNetV2 and EfficientNet share.
#pragma once

#include "flopwise/zoo/blocks.hpp"

namespace flopwise::zoo::detail {

struct InvertedStage {
  int expansion, window, stride;
  Dim width, depth;
};

// Each block widens, filters each channel alone, applies `gate(block's input width)` and narrows again. All but the
// first of a stage add their input back.
template <class Stages, class Options, class Activation, class Gate>
constexpr auto inverted_residuals(const Stages& stages, const Options& options, Activation activation, Gate gate) {
  return [=](auto x) {
    x = x | scope("stem", Sequential{conv_norm(scaled(32, options.width_percent), 3, 2), activation});
    int number = 0;
    for (const InvertedStage& stage : stages) {
      const auto block = [&](auto input, bool first) {
        const auto narrow = input.shape()[1];
        const auto wide = narrow * stage.expansion;
        auto y = input;
        if (stage.expansion > 1) y = y | scope("expand", Sequential{conv_norm(wide, 1), activation});
        y = y |
            scope("depthwise", Sequential{conv_norm(wide, stage.window, first ? stage.stride : 1, wide), activation});
        y = y | gate(narrow) | scope("project", conv_norm(scaled(stage.width, options.width_percent), 1));
        return first ? y : y + input;
      };
      x = x | scope("stage", ++number, blocks(ceil_div(stage.depth * options.depth_percent, 100), block));
    }
    return x;
  };
}

}  // namespace flopwise::zoo::detail
