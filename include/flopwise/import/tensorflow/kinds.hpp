// The tensors that the library has no element type for. A complex tensor is a sequence of its two parts. Text is a
// handle, with a tensor of numbers beside it that stands in for its shape.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "flopwise/import/lower/fourier_steps.hpp"
#include "flopwise/import/tensorflow/attributes.hpp"
#include "flopwise/import/tensorflow/tensors.hpp"

namespace flopwise::detail::tf {

inline bool is_complex(const Value& value) { return value && value.is_sequence(); }
inline Value complex_value(const steps::Complex& z) { return z.real.lowering().sequence({z.real, z.imaginary}); }
/// The real part of a complex tensor, or any other value itself.
inline const Value& real_part(const Value& value) { return is_complex(value) ? value.items().at(0) : value; }

/// Keeps a second value beside one that has no room for it. Holding the first keeps its address its own.
inline Value with_companion(Value value, Value companion) {
  Lowering& lowering = value.lowering();
  lowering.remembered(&value.facts()) = lowering.sequence({value, std::move(companion)});
  return value;
}
/// No tensor if there is none.
inline Value companion_of(const Value& value) {
  const Value& pair = value.lowering().remembered(&value.facts());
  return pair ? pair.items()[1] : Value{};
}

inline Value text_value(Lowering& lowering, const Dims& shape) {
  return with_companion(lowering.handle(), lowering.stored({}, shape, ElementType::int64, Role::constant));
}

/// A tensor of numbers with the shape of a value of any kind; no tensor if that is not known.
inline Value shaped_like(const Value& value) {
  Value numbers = is_opaque_handle(value) ? companion_of(value) : real_part(value);
  return is_tensor(numbers) ? numbers : Value{};
}

/// A tensor of a file's `data_type`. `make` is given the element type and, for each part of a complex one, 0 or 1.
Value of_data_type(Lowering& lowering, std::int64_t data_type, const Dims& shape, const auto& make) {
  if (const auto type = element_type(data_type)) return make(*type, std::optional<std::size_t>{});
  if (const auto type = complex_part_type(data_type))
    return complex_value({make(*type, std::optional<std::size_t>{0}), make(*type, std::optional<std::size_t>{1})});
  return is_text_type(data_type) ? text_value(lowering, shape) : lowering.handle();
}

/// What the name of a tensor gains for a part of it.
inline const char* part_suffix(std::optional<std::size_t> part) { return !part ? "" : *part == 0 ? ".real" : ".imag"; }

inline Value new_input(Lowering& lowering, const std::string& name, std::int64_t data_type, const Dims& shape) {
  return of_data_type(lowering, data_type, shape, [&](ElementType type, std::optional<std::size_t> part) {
    return lowering.input(name + part_suffix(part), spec_of(shape, type));
  });
}

/// The DataType of a node's output. It is float32 where nothing tells, as for most custom ops.
inline std::int64_t output_data_type(const NodeDef& def, std::size_t port) {
  struct Usual {
    std::string_view ops;
    std::int64_t first, others;  ///< Zero stands for the attribute T.
  };
  static constexpr Usual usual[] = {
      {"Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr LogicalNot IsNan IsInf IsFinite Any "
       "All "
       "InTopK InTopKV2 RegexFullMatch",
       dt_bool, 0},
      {"Shape ShapeN Size Rank Bucketize StringLength LowerBound UpperBound NonMaxSuppression NonMaxSuppressionV2 "
       "NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionWithOverlaps",
       dt_int32, dt_int32},
      {"NonMaxSuppressionV5", dt_int32, 0},
      {"Where ArgMax ArgMin Multinomial StatelessMultinomial StringToHashBucket StringToHashBucketFast "
       "StringToHashBucketStrong LookupTableSizeV2",
       dt_int64, dt_int64},
      {"TopK TopKV2 Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 DecodeWav", 0, dt_int32},
      {"DecodeJpeg DecodePng DecodeGif DecodeBmp DecodeImage DecodeAndCropJpeg", dt_uint8, 0},
      {"StringSplit StringSplitV2", dt_int64, dt_int64},
      {"ResizeBilinear ResizeBicubic ResizeArea ScaleAndTranslate CropAndResize Dequantize ComplexAbs Real Imag Angle",
       dt_float, 0},
      {"Complex FFT FFT2D FFT3D FFTND IFFT IFFT2D IFFT3D IFFTND RFFT RFFT2D RFFT3D RFFTND", dt_complex64, 0},
  };
  for (const std::string_view key : {"output_types", "component_types", "Tout"})
    if (const Dims types = all_ints(def.list(key), 6); port < types.size()) return types[port];
  if (def.op.starts_with("StringSplit") && port == 1) return dt_string;
  if (def.op == "CombinedNonMaxSuppression" && port == 3) return dt_int32;
  if (def.op == "NonMaxSuppressionV5" && port == 2) return dt_int32;
  std::int64_t type = def.data_type(def.find("Tparams") ? "Tparams" : "T", dt_float);
  for (const Usual& row : usual)
    if (const std::int64_t fixed = port == 0 ? row.first : row.others; fixed != 0 && has_word(row.ops, def.op))
      type = fixed;
  for (const std::string_view key : {"Tout", "out_type", "output_type", "output_dtype", "DstT", "dtype"})
    if (const std::int64_t stated = def.data_type(key, 0); stated != 0 && port == 0) type = stated;
  return type;
}

}  // namespace flopwise::detail::tf
