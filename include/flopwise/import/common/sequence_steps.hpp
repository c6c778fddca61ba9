// Quantization, as functions on an importer's tensors.
#pragma once

#include "flopwise/import/common/math_steps.hpp"

namespace flopwise::detail::steps {

/// A scale or zero point in a shape that broadcasts against `x`. It is one value, a list along `axis`, or with a
/// `block` size one value for each block along it.
inline Value spread_over(const Value& x, const Value& parameter, Dim axis, Dim block) {
  if (parameter.elements() == 1) return viewed(parameter, {});
  if (block <= 0) return along_axis(parameter, axis, x.rank());
  const Value at = iota(x, x.dim(axis));
  return gather(parameter, at / whole(at, block), axis);
}

inline Value dequantize(const Value& x, const Value& scale, const Value& zero_point, Dim axis, Dim block,
                        ElementType type) {
  const Value centred = zero_point ? cast(x, type) - spread_over(x, zero_point, axis, block) : cast(x, type);
  return centred * spread_over(x, scale, axis, block);
}

inline Value quantize(const Value& x, const Value& scale, const Value& zero_point, Dim axis, Dim block,
                      ElementType type) {
  Value y = x / spread_over(x, scale, axis, block);
  if (is_float(type)) return cast(y, type);
  y = unary(Unary::round, y);
  if (zero_point) y = y + spread_over(x, zero_point, axis, block);
  const double levels = std::ldexp(1.0, bit_size(type)), low = name_of(type).starts_with("int") ? -levels / 2 : 0;
  return cast(unary(Unary::clip, y, low, low + levels - 1), type);
}

}  // namespace flopwise::detail::steps
