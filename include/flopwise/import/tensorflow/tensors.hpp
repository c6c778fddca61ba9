// TensorProto: element types, and values that are decoded only when someone needs them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include "flopwise/import/io/proto.hpp"
#include "flopwise/import/lower/lazy_constant.hpp"
#include "flopwise/import/tensorflow/messages.hpp"
#include "flopwise/import/tensorflow/text_schema.hpp"

namespace flopwise::detail::tf {

inline constexpr std::int64_t dt_float = 1, dt_int32 = 3, dt_uint8 = 4, dt_string = 7, dt_complex64 = 8, dt_int64 = 9,
                              dt_bool = 10, dt_complex128 = 18, dt_resource = 20, dt_variant = 21;

/// Nothing for strings, complex numbers, resources and variants.
inline std::optional<ElementType> element_type(std::int64_t data_type) {
  using enum ElementType;
  static constexpr std::pair<std::int64_t, ElementType> types[] = {
      {1, float32},  {2, float64},  {3, int32},   {4, uint8},   {5, int16},     {6, int8},    {9, int64},
      {10, boolean}, {11, int8},    {12, uint8},  {13, int32},  {14, bfloat16}, {15, int16},  {16, uint16},
      {17, uint16},  {19, float16}, {22, uint32}, {23, uint64}, {24, float8},   {25, float8}, {26, float8},
      {27, float8},  {28, float8},  {29, int4},   {30, uint4},  {33, float4}};
  for (const auto& [number, type] : types)
    if (number == data_type || number + reference_type_offset == data_type) return type;
  return std::nullopt;
}

/// The type of each part of a complex number; nothing for any other type.
inline std::optional<ElementType> complex_part_type(std::int64_t data_type) {
  if (data_type % reference_type_offset == dt_complex64) return ElementType::float32;
  return data_type % reference_type_offset == dt_complex128 ? std::optional(ElementType::float64) : std::nullopt;
}

inline bool is_text_type(std::int64_t data_type) { return data_type % reference_type_offset == dt_string; }

/// Whether it is text, or stands for something that is no tensor, so that no op does arithmetic on it.
inline bool is_handle_type(std::int64_t data_type) {
  const std::int64_t plain = data_type % reference_type_offset;
  return plain == dt_string || plain == dt_resource || plain == dt_variant;
}

inline double half_value(std::uint64_t bits) {
  const auto exponent = static_cast<int>(bits >> 10U & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31)
    size = fraction == 0 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  return (bits & 0x8000U) != 0 ? -size : size;
}

inline void push_bits(Constant& values, ElementType type, std::uint64_t bits) {
  switch (type) {
    case ElementType::float64: return values.push(std::bit_cast<double>(bits));
    case ElementType::float16: return values.push(half_value(bits));
    case ElementType::bfloat16: return push_bits(values, ElementType::float32, bits << 16U);
    case ElementType::float32:
      return values.push(static_cast<double>(std::bit_cast<float>(static_cast<std::uint32_t>(bits))));
    case ElementType::int8: return values.push(std::int64_t{static_cast<std::int8_t>(bits)});
    case ElementType::int16: return values.push(std::int64_t{static_cast<std::int16_t>(bits)});
    case ElementType::int32: return values.push(std::int64_t{static_cast<std::int32_t>(bits)});
    default: return values.push(static_cast<std::int64_t>(bits));
  }
}

inline bool can_decode(ElementType type) { return bit_size(type) >= 8 && type != ElementType::float8; }

/// The values of a TensorProto. A list may be short: its last value repeats, and an empty one means zeros.
inline Constant decode_tensor(std::string_view tensor, ElementType type, const Dims& shape) {
  Constant values = blank_constant(kind_of(type), shape);
  const auto count = static_cast<std::size_t>(element_count(shape)),
             width = static_cast<std::size_t>(bit_size(type) / 8);
  if (const std::string_view content = last_bytes(tensor, 4); !content.empty()) {
    if (content.size() != count * width) fail_import("a constant's content does not fit its shape " + dims_text(shape));
    for (std::size_t i = 0; i < count; ++i) push_bits(values, type, little_endian(content.substr(i * width, width)));
    return values;
  }
  if (type == ElementType::float32 || type == ElementType::float64) {
    for (const double value : all_reals(tensor, width == 8 ? 6 : 5, width == 8)) values.push(value);
  } else {
    for (const std::uint32_t field : {7U, 10U, 11U, 13U, 16U, 17U})
      for (const std::int64_t bits : all_ints(tensor, field)) push_bits(values, type, static_cast<std::uint64_t>(bits));
  }
  if (values.size() > count) fail_import("a constant has more values than its shape " + dims_text(shape));
  if (values.size() == 0 && count > 0) values.push(std::int64_t{0});
  while (values.size() < count) values.push(values, values.size() - 1);
  return values;
}

/// The real (0) or imaginary (1) parts of a complex TensorProto, which alternate in it.
inline Constant decode_part(std::string_view tensor, ElementType type, const Dims& shape, std::size_t part) {
  Constant both;
  if (last_bytes(tensor, 4).empty())
    both.reals = type == ElementType::float64 ? all_reals(tensor, 12, true) : all_reals(tensor, 9, false);
  else
    both = decode_tensor(tensor, type, {element_count(shape), 2});
  Constant values = blank_constant(kind_of(type), shape);
  const std::size_t pairs = both.reals.size() / 2;
  for (std::size_t i = 0; i < static_cast<std::size_t>(element_count(shape)); ++i)
    values.push(pairs == 0 ? 0.0 : both.reals[2 * std::min(i, pairs - 1) + part]);
  return values;
}

}  // namespace flopwise::detail::tf
