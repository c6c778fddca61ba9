// Normalization layers, as functions on an importer's tensors. A bias may be absent.
#pragma once

#include <algorithm>

#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/ops/normalization.hpp"

namespace flopwise::detail::steps {

/// Whether a weight holds one value for each position of the axes of `x` from `first` on.
inline bool spans_last_axes(const Value& weight, const Value& x, std::size_t first) {
  const auto trimmed = [](Lengths shape) {
    shape.erase(shape.begin(), std::ranges::find_if(shape, [](Length size) { return size != 1; }));
    return shape;
  };
  return !weight || trimmed(weight.lengths()) == trimmed(x.lengths().part(first));
}

/// Over the axes from `axis` on. A scale or bias that only broadcasts to them is applied apart.
inline Value layer_norm(const Value& x, const Value& scale, const Value& bias, Dim axis, double epsilon) {
  const std::size_t first = normal_axis(axis, x.rank());
  const int axes = static_cast<int>(x.rank() - first);
  if (spans_last_axes(scale, x, first) && spans_last_axes(bias, x, first))
    return apply_layer(LayerNorm{axes, true, static_cast<bool>(bias), epsilon}, x, {scale, bias});
  const Value y = apply_layer(LayerNorm{axes, false, false, epsilon}, x, {}) * scale;
  return bias ? y + bias : y;
}

inline Value rms_norm(const Value& x, const Value& scale, Dim axis, double epsilon) {
  const std::size_t first = normal_axis(axis, x.rank());
  const int axes = static_cast<int>(x.rank() - first);
  if (spans_last_axes(scale, x, first)) return apply_layer(RMSNorm{axes, true, epsilon}, x, {scale});
  return apply_layer(RMSNorm{axes, false, epsilon}, x, {}) * scale;
}

}  // namespace flopwise::detail::steps
