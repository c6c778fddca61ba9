// Quantization. Rounding is to the nearest with ties to even, and is not arithmetic.
#pragma once

#include <algorithm>
#include <cmath>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/quantize.hpp"

namespace flopwise {
namespace detail {

// The values that a type can hold. float8 is taken as E4M3 and float4 as E2M1; wider floats keep every value.
struct QuantizedGrid {
  double lowest = -infinity<double>;
  double highest = infinity<double>;
  int fraction_bits = 0;
  int least_exponent = 0;

  explicit QuantizedGrid(ElementType type) {
    if (!is_float(type)) {
      const double values = std::ldexp(1.0, bit_size(type));
      lowest = name_of(type).starts_with('u') ? 0 : -values / 2;
      highest = lowest + values - 1;
    } else if (bit_size(type) <= 8) {
      const bool eight = type == ElementType::float8;
      highest = eight ? 448 : 6;
      lowest = -highest;
      fraction_bits = eight ? 3 : 1;
      least_exponent = eight ? -6 : 0;
    }
  }

  [[nodiscard]] double nearest(double x) const {
    if (!std::isfinite(highest) || !std::isfinite(x) || x == 0) return x;
    const int spacing = fraction_bits == 0 ? 0 : std::max(std::ilogb(x), least_exponent) - fraction_bits;
    return std::ldexp(std::nearbyint(std::ldexp(x, -spacing)), spacing);
  }
};

// Gives each element `convert(x, scale, zero point)`, the last being null if there is none.
template <class S, class Convert>
void convert_elements(const Quantization& q, KernelCall<S>& call, Convert convert) {
  const NdArray<S>& x = call.input();
  NdArray<S>& y = call.output(x.shape());
  if (call.inputs.size() == 1) {
    const auto zero_point = static_cast<S>(q.zero_point);
    for (Dim i = 0; i < x.size(); ++i)
      y[i] = convert(x[i], static_cast<S>(q.scale), q.zero_point != 0 ? &zero_point : nullptr);
    return;
  }
  const NdArray<S>& scales = call.input(1);
  const int along = axis_index(q.axis, x.rank());
  for (Cursor at(x.shape()); at; ++at) {
    Dim entry = scales.size() == 1 ? 0 : at[along];
    if (q.block > 0)
      entry = offset_in(scales.shape(), [&](int axis) { return at[axis] / (axis == along ? q.block : 1); });
    y[at.flat()] = convert(x[at.flat()], scales[entry], call.inputs.size() > 2 ? &call.input(2)[entry] : nullptr);
  }
}

}  // namespace detail

template <class S>
void kernel(const Quantize& op, KernelCall<S>& call) {
  const detail::QuantizedGrid grid(op.type);
  const auto lowest = static_cast<S>(std::max(grid.lowest, op.lowest));
  const auto highest = static_cast<S>(std::min(grid.highest, op.highest));
  detail::convert_elements(op.quantization, call, [&](const S& x, const S& scale, const S* zero_point) {
    auto value = static_cast<S>(grid.nearest(static_cast<double>(x / scale)));
    if (zero_point != nullptr) value += *zero_point;
    return S{std::min(std::max(value, lowest), highest)};
  });
}

template <class S>
void kernel(const Dequantize& op, KernelCall<S>& call) {
  detail::convert_elements(op.quantization, call, [](const S& x, const S& scale, const S* zero_point) {
    return (zero_point != nullptr ? x - *zero_point : x) * scale;
  });
}

}  // namespace flopwise
