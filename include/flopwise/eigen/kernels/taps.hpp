// Where the windows of convolutions and pools fall. They are placed one by one here, apart from the shape rules'
// closed formulas, so that each checks the other.
#pragma once

#include <utility>
#include <vector>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/window.hpp"

namespace flopwise::detail {

inline Dim reach_of(const Window& window) { return (window.kernel - 1) * window.dilation + 1; }

inline void share_padding(Dim total, PaddingRule rule, WindowAxis<Dim>& axis) {
  axis.after = rule == PaddingRule::same_lower ? total / 2 : total - total / 2;
  axis.before = total - axis.after;
}

inline WindowAxis<Dim> place_windows(Dim input, const Window& window, bool ceil_mode = false) {
  WindowAxis<Dim> axis{input, 0, window.kernel, window.stride, window.dilation, window.before, window.after};
  const Dim reach = reach_of(window);
  const auto last_start = [&] { return (axis.output - 1) * axis.stride; };
  if (window.rule == PaddingRule::same || window.rule == PaddingRule::same_lower) {
    while (axis.output * axis.stride < input) ++axis.output;
    share_padding(maximum(last_start() + reach - input, 0), window.rule, axis);
    return axis;
  }
  if (window.rule == PaddingRule::causal) axis.before = reach - 1;
  const Dim padded = axis.before + input + axis.after;
  while (axis.output * axis.stride <= padded - reach) ++axis.output;
  if (ceil_mode && last_start() + reach < padded) ++axis.output;
  if (ceil_mode && last_start() >= axis.before + input) --axis.output;
  return axis;
}

// For a transposed convolution, whose padding crops the output.
inline WindowAxis<Dim> spread_windows(Dim input, const Window& window, Dim extra) {
  WindowAxis<Dim> axis{input, 0, window.kernel, window.stride, window.dilation, window.before, window.after};
  const Dim overlap = reach_of(window) - window.stride;
  if (window.rule == PaddingRule::causal)
    axis.after = maximum(overlap, 0);
  else if (window.rule != PaddingRule::given)
    share_padding(maximum(overlap, 0), window.rule, axis);
  const Dim uncropped = input * window.stride + (window.rule == PaddingRule::given ? overlap : maximum(overlap, 0));
  axis.output = uncropped - axis.before - axis.after + extra;
  return axis;
}

// The windows over one channel, numbered in row-major order, as are the taps of each. There is a window for each
// output position, whose taps fall on the input; transposed, it is the other way round.
class Taps {
 public:
  static constexpr Dim on_padding = -1;
  static constexpr Dim past_padding = -2;  // only in the last, partial window of ceil mode

  explicit Taps(std::vector<WindowAxis<Dim>> axes, bool transposed = false) : axes_(std::move(axes)) {
    for (const WindowAxis<Dim>& axis : axes_) {
      windowed_.push_back(transposed ? axis.input : axis.output);
      tapped_.push_back(transposed ? axis.output : axis.input);
      kernel_.push_back(axis.kernel);
    }
  }

  [[nodiscard]] const Shape<>& windowed_sides() const { return windowed_; }
  [[nodiscard]] const Shape<>& tapped_sides() const { return tapped_; }
  [[nodiscard]] Dim windows() const { return windowed_.elements(); }
  [[nodiscard]] Dim per_window() const { return kernel_.elements(); }

  // Where a tap falls in its channel; negative outside.
  [[nodiscard]] Dim offset(Dim window, Dim tap) const {
    Dim inside = 0;
    Dim outside = 0;
    Dim step = 1;
    for (std::size_t i = axes_.size(); i-- > 0;) {
      const WindowAxis<Dim>& axis = axes_[i];
      const Dim count = windowed_.begin()[i];
      const Dim side = tapped_.begin()[i];
      const Dim at = window % count * axis.stride + tap % axis.kernel * axis.dilation - axis.before;
      if (at < 0 || at >= side) outside = minimum(outside, at < side + axis.after ? on_padding : past_padding);
      inside += at * step;
      step *= side;
      window /= count;
      tap /= axis.kernel;
    }
    return outside < 0 ? outside : inside;
  }

  // Holds the offsets of `count` windows against the memory limit. With padding, a window can dwarf its tensors.
  [[nodiscard]] Lease lease_offsets(Dim count) const {
    Count bytes = Count(count) * sizeof(Dim);
    for (const Dim side : kernel_) bytes *= side;
    return {Metering::current(), bytes};
  }

  // The offsets of all taps of `count` windows from `first` on.
  [[nodiscard]] std::vector<Dim> offsets(Dim first, Dim count) const {
    std::vector<Dim> all;
    all.reserve(static_cast<std::size_t>(count * per_window()));
    for (Dim window = first; window < first + count; ++window)
      for (Dim tap = 0; tap < per_window(); ++tap) all.push_back(offset(window, tap));
    return all;
  }

 private:
  std::vector<WindowAxis<Dim>> axes_;
  Shape<> windowed_;
  Shape<> tapped_;
  Shape<> kernel_;
};

}  // namespace flopwise::detail
