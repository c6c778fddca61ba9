// Kernels that resize. Positions and weights depend on the sizes alone, so they are worked out in plain doubles.
#pragma once

#include <cmath>
#include <vector>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/resize.hpp"

namespace flopwise {
namespace detail {

// Where output i of m lies among n inputs. There is one division, so that a tie is exact.
inline double source_position(Alignment alignment, Dim i, Dim n, Dim m) {
  const auto ratio = [](Dim a, Dim b) { return static_cast<double>(a) / static_cast<double>(b); };
  if (alignment == Alignment::half_pixel) return ratio((2 * i + 1) * n - m, 2 * m);
  if (alignment == Alignment::asymmetric) return ratio(i * n, m);
  return m == 1 ? 0 : ratio(i * (n - 1), m - 1);
}

inline double nearest_position(NearestRounding rounding, double position) {
  if (rounding == NearestRounding::half_up) return std::floor(position + 0.5);
  if (rounding == NearestRounding::half_down) return std::ceil(position - 0.5);
  return rounding == NearestRounding::down ? std::floor(position) : std::ceil(position);
}

// The cubic is Keys's, with the -0.75 of PyTorch and ONNX.
inline double neighbour_weight(Interpolation mode, double distance) {
  constexpr double a = -0.75;
  if (mode == Interpolation::linear) return 1 - distance;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

struct Neighbour {
  Dim offset = 0;
  double weight = 1;
};

// The inputs that make one output. Past an edge, the edge repeats.
inline std::vector<Neighbour> neighbours_of(const Cursor& at, const Shape<>& input, const Shape<>& output,
                                            const ResizeOptions& options) {
  const Dim count = options.mode == Interpolation::nearest ? 1 : options.mode == Interpolation::linear ? 2 : 4;
  std::vector<Neighbour> all{{}};
  for (int axis = 0; axis < input.rank(); ++axis) {
    const double position = source_position(options.alignment, at[axis], input[axis], output[axis]);
    const Dim first = count == 1 ? static_cast<Dim>(nearest_position(options.rounding, position))
                                 : static_cast<Dim>(std::floor(position)) + 1 - count / 2;
    std::vector<Neighbour> wider;
    for (const Neighbour& known : all)
      for (Dim i = first; i < first + count; ++i)
        wider.push_back({known.offset * input[axis] + std::clamp<Dim>(i, 0, input[axis] - 1),
                         known.weight * neighbour_weight(options.mode, std::abs(position - static_cast<double>(i)))});
    all = std::move(wider);
  }
  return all;
}

template <class S>
void resize_to(const Shape<>& sides, const ResizeOptions& options, KernelCall<S>& call) {
  const NdArray<S> x = to_channels_first(call.input(), options.layout);
  const Shape<> input = axes_between(x.shape(), 2, x.rank());
  const Dim planes = x.size(0) * x.size(1);
  NdArray<S> y(joined({x.size(0), x.size(1)}, sides));
  const auto from = x.matrix(planes, input.elements());
  const auto to = y.matrix(planes, sides.elements());
  for (Cursor at(sides); at && planes > 0; ++at)
    for (const auto& [offset, weight] : neighbours_of(at, input, sides, options))
      for (Dim plane = 0; plane < planes; ++plane) {
        S& output = to(plane, at.flat());
        output = options.mode == Interpolation::nearest ? from(plane, offset)
                                                        : output + static_cast<S>(weight) * from(plane, offset);
      }
  call.output(from_channels_first(y, options.layout));
}

}  // namespace detail

template <class S>
void kernel(const Resize<>& op, KernelCall<S>& call) {
  detail::resize_to(op.sides, op.options, call);
}

template <class S>
void kernel(const Upsample& op, KernelCall<S>& call) {
  const auto side = [&](int i) {
    return call.input().size(spatial_axis(op.options.layout, i)) * op.factors[i].numerator / op.factors[i].denominator;
  };
  detail::resize_to(Shape<>::generate(call.input().rank() - 2, side), op.options, call);
}

}  // namespace flopwise
