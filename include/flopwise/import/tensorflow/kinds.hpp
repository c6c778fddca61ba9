// The element types of a graph's tensors, among them complex numbers and text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/import/lower/value_kinds.hpp"
#include "flopwise/import/tensorflow/attributes.hpp"
#include "flopwise/import/tensorflow/tensors.hpp"

namespace flopwise::detail::tf {

using namespace steps;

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
