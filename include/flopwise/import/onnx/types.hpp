#pragma once

#include <optional>

#include "flopwise/core/element_type.hpp"
#include "flopwise/import/onnx/file.hpp"

namespace flopwise::detail::onnx {

/// The library's type for one of ONNX's. Strings, complex numbers and the 2- and 6-bit types have none.
inline std::optional<ElementType> element_type(DataType type) {
  switch (type) {
    case DataType::float64: return ElementType::float64;
    case DataType::float32: return ElementType::float32;
    case DataType::float16: return ElementType::float16;
    case DataType::bfloat16: return ElementType::bfloat16;
    case DataType::float8_e4m3fn:
    case DataType::float8_e4m3fnuz:
    case DataType::float8_e5m2:
    case DataType::float8_e5m2fnuz:
    case DataType::float8_e8m0: return ElementType::float8;
    case DataType::float4_e2m1: return ElementType::float4;
    case DataType::int64: return ElementType::int64;
    case DataType::int32: return ElementType::int32;
    case DataType::int16: return ElementType::int16;
    case DataType::int8: return ElementType::int8;
    case DataType::int4: return ElementType::int4;
    case DataType::uint64: return ElementType::uint64;
    case DataType::uint32: return ElementType::uint32;
    case DataType::uint16: return ElementType::uint16;
    case DataType::uint8: return ElementType::uint8;
    case DataType::uint4: return ElementType::uint4;
    case DataType::boolean: return ElementType::boolean;
    default: return std::nullopt;
  }
}

/// Why a tensor of a type without an `element_type` cannot be counted.
inline const char* unsupported_type(DataType type) {
  if (type == DataType::string) return "strings are not counted";
  if (type == DataType::complex64 || type == DataType::complex128) return "complex numbers are not counted";
  return "its element type is not supported";
}

}  // namespace flopwise::detail::onnx
