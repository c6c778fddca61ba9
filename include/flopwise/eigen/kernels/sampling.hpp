// Kernels that read an image between its elements. Positions and weights are arithmetic on data; the whole numbers that
// address the neighbours are not.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "flopwise/eigen/kernels/movement.hpp"
#include "flopwise/ops/sampling.hpp"

namespace flopwise {
namespace detail {

// An element that a sample reads, and its weight. At a negative offset it reads zero.
template <class S>
struct WeightedTap {
  Dim offset = 0;
  S weight{};
};

// The elements that a coordinate reads along an axis of that size.
template <class S>
struct AxisTaps {
  Dim size = 0;
  std::size_t count = 0;
  std::array<WeightedTap<S>, 4> taps{};
};

// A whole position as an index. One that is absurd, or no number, lies far outside any image.
inline Dim as_index(double position) {
  constexpr double limit = 0x1p60;
  return static_cast<Dim>(std::isnan(position) ? limit : std::clamp(position, -limit, limit));
}

// The cubic is Keys's, with the -0.75 of PyTorch and ONNX.
template <class S>
AxisTaps<S> taps_around(const S& position, Dim size, Interpolation mode, PadMode outside) {
  const S below = math::floor(position), t = position - below, u = S(1) - t;
  const Dim index = as_index(static_cast<double>(below));
  const auto at = [&](Dim step) { return padded_from(outside, index + step, size); };
  if (mode == Interpolation::linear) return {size, 2, {{{at(0), u}, {at(1), t}}}};
  const auto inner = [](const S& d) { return (S(1.25) * d - S(2.25)) * d * d + S(1); };
  const auto outer = [](const S& d, const S& rest) { return S(-0.75) * d * rest * rest; };
  return {size, 4, {{{at(-1), outer(t, u)}, {at(0), inner(t)}, {at(1), inner(u)}, {at(2), outer(u, t)}}}};
}

// The neighbours of one point in a channel: each choice of one tap from each axis.
template <class S>
class Neighbourhood {
 public:
  void place(std::span<const AxisTaps<S>> axes) {
    std::size_t count = 1;
    for (const AxisTaps<S>& axis : axes) count *= axis.count;
    neighbours_.resize(count);
    for (std::size_t number = 0; number < count; ++number) {
      WeightedTap<S>& neighbour = neighbours_[number];
      neighbour = axes[0].taps[number % axes[0].count];
      std::size_t rest = number / axes[0].count;
      for (const AxisTaps<S>& axis : axes.subspan(1)) {
        const WeightedTap<S>& tap = axis.taps[rest % axis.count];
        rest /= axis.count;
        neighbour.offset = neighbour.offset < 0 || tap.offset < 0 ? -1 : neighbour.offset * axis.size + tap.offset;
        neighbour.weight *= tap.weight;
      }
    }
  }

  // Adds the value of a channel at the point to `sum`.
  void add_to(S& sum, const S* channel) const {
    for (const auto& [offset, weight] : neighbours_) sum += weight * (offset < 0 ? S(0) : channel[offset]);
  }

 private:
  std::vector<WeightedTap<S>> neighbours_;
};

// Interpolating among mirrored or repeated elements is the same as mirroring or clamping the position.
inline PadMode outside_of(const GridSample& op) {
  if (op.padding == GridPadding::reflection) return op.align_corners ? PadMode::reflect : PadMode::symmetric;
  return op.padding == GridPadding::border ? PadMode::edge : PadMode::constant;
}

// A tie goes to the even element, so here the position is mirrored before it is rounded.
inline Dim nearest_element(const GridSample& op, double position, Dim size) {
  const double low = op.align_corners ? 0 : -0.5, span = static_cast<double>(size - 1) - 2 * low;
  if (op.padding == GridPadding::reflection && span > 0)
    position = low + span - std::abs(math::modulo(position - low, 2 * span) - span);
  return padded_from(op.padding == GridPadding::zeros ? PadMode::constant : PadMode::edge,
                     as_index(std::rint(position)), size);
}

// The taps of each row, or each column, of the samples of a box. A sample over a pixel outside the image reads zero.
template <class S>
std::vector<AxisTaps<S>> box_taps(const RoIAlign& op, S start, S stop, Dim count, Dim size) {
  for (S* corner : {&start, &stop}) {
    *corner *= static_cast<S>(op.options.spatial_scale);
    if (op.options.aligned) *corner -= S(0.5);
  }
  const S extent = stop - start;
  const S step = (op.options.aligned ? extent : std::max(extent, S(1))) / static_cast<S>(count);
  std::vector<AxisTaps<S>> lines;
  lines.reserve(static_cast<std::size_t>(count));
  for (Dim i = 0; i < count; ++i) {
    const S position = start + static_cast<S>(static_cast<double>(i) + 0.5) * step;
    const auto place = static_cast<double>(position);
    const bool close = place >= -1 && place <= static_cast<double>(size);
    lines.push_back(taps_around(position, size, Interpolation::linear, close ? PadMode::edge : PadMode::constant));
  }
  return lines;
}

}  // namespace detail

template <class S>
void kernel(const GridSample& op, KernelCall<S>& call) {
  const NdArray<S>&x = call.input(0), &grid = call.input(1);
  const int rank = x.rank() - 2;
  const Shape<> sides = detail::axes_between(grid.shape(), 1, rank + 1);
  const Dim channels = x.size(1), pixels = x.shape().elements(2, x.rank());
  NdArray<S>& y = call.output(detail::joined({x.size(0), channels}, sides));
  std::vector<detail::AxisTaps<S>> axes;
  detail::Neighbourhood<S> neighbours;
  for (Cursor at(Shape<>(x.size(0), sides.elements())); at; ++at) {
    Dim nearest = 0;
    axes.clear();
    for (int axis = 0; axis < rank; ++axis) {
      const Dim size = x.size(axis + 2);
      const double middle = static_cast<double>(size - 1) / 2, scale = middle + (op.align_corners ? 0 : 0.5);
      const S position = grid[(at.flat() + 1) * rank - 1 - axis] * static_cast<S>(scale) + static_cast<S>(middle);
      if (op.mode != Interpolation::nearest) {
        axes.push_back(detail::taps_around(position, size, op.mode, detail::outside_of(op)));
      } else if (nearest >= 0) {
        const Dim element = detail::nearest_element(op, static_cast<double>(position), size);
        nearest = element < 0 ? element : nearest * size + element;
      }
    }
    if (!axes.empty()) neighbours.place(axes);
    for (Dim plane = at[0] * channels; plane < (at[0] + 1) * channels; ++plane) {
      S& sample = y[plane * sides.elements() + at[1]];
      if (!axes.empty())
        neighbours.add_to(sample, x.data() + plane * pixels);
      else if (nearest >= 0)
        sample = x[plane * pixels + nearest];
    }
  }
}

template <class S>
void kernel(const RoIAlign& op, KernelCall<S>& call) {
  const NdArray<S>&x = call.input(0), &boxes = call.input(1);
  const Dim channels = x.size(1), pixels = x.size(2) * x.size(3), ratio = op.sampling_ratio;
  NdArray<S>& y = call.output(Shape<>(boxes.size(0), channels, op.size[0], op.size[1]));
  if (boxes.size(0) == 0) return;
  const detail::Lease scratch(detail::Metering::current(),
                              (Count(op.size[0]) + op.size[1]) * ratio * sizeof(detail::AxisTaps<S>));
  detail::Neighbourhood<S> neighbours;
  for (Dim box = 0; box < boxes.size(0); ++box) {
    const S* corners = boxes.data() + (box + 1) * boxes.size(1) - 4;
    const Dim image = call.index(call.inputs.size() > 2 ? call.input(2)[box] : corners[-1], x.size(0));
    const auto rows = detail::box_taps(op, corners[1], corners[3], op.size[0] * ratio, x.size(2));
    const auto columns = detail::box_taps(op, corners[0], corners[2], op.size[1] * ratio, x.size(3));
    const MatrixView<S> bins = y.matrix(channels, op.size[0] * op.size[1], box);
    for (Cursor at(Shape<>(rows.size(), columns.size())); at; ++at) {
      neighbours.place(std::array{rows[static_cast<std::size_t>(at[0])], columns[static_cast<std::size_t>(at[1])]});
      for (Dim channel = 0; channel < channels; ++channel)
        neighbours.add_to(bins(channel, at[0] / ratio * op.size[1] + at[1] / ratio),
                          x.data() + (image * channels + channel) * pixels);
    }
  }
  for (S& sum : y) sum /= static_cast<S>(static_cast<double>(ratio) * static_cast<double>(ratio));
}

}  // namespace flopwise
