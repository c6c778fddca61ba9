// Quantization, as functions on an importer's tensors.
#pragma once

#include <vector>

#include "flopwise/import/lower/math_steps.hpp"
#include "flopwise/ops/quantize.hpp"

namespace flopwise::detail::steps {

/// A scale, and a zero point if there is one, is one value, a list along `axis`, or with a `block` size one value for
/// each block along it. `type` is the result's.
template <class Convert>
Value convert(Convert op, const Value& x, const Value& scale, const Value& zero_point, Dim axis, Dim block,
              ElementType type) {
  op.quantization = {.axis = block > 0 || scale.element_length() != 1 ? axis_of(x, axis) : 0, .block = block};
  std::vector<Value> inputs{x, scale};
  if (zero_point) inputs.push_back(zero_point);
  return x.lowering().apply_all(op, inputs, {}, {}, type)[0];
}

inline Value dequantize(const Value& x, const Value& scale, const Value& zero_point, Dim axis, Dim block,
                        ElementType type) {
  return convert(Dequantize{}, x, scale, zero_point, axis, block, type);
}

inline Value quantize(const Value& x, const Value& scale, const Value& zero_point, Dim axis, Dim block,
                      ElementType type) {
  return convert(Quantize{type}, x, scale, zero_point, axis, block, type);
}

/// `x` rounded to the nearest of 256 levels from `low` to `high`.
inline Value fake_quantize(const Value& x, const Value& low, const Value& high) {
  const Value step = (high - low) / 255;
  const Value within = binary(Binary::maximum, binary(Binary::minimum, x, high), low);
  return unary(Unary::round, (within - low) / step) * step + low;
}

}  // namespace flopwise::detail::steps
