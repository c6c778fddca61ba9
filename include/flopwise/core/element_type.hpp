#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "flopwise/core/inlining.hpp"

namespace flopwise {

/// What a tensor's elements are. The low byte of each value is its width in bits.
enum class ElementType : std::uint16_t {
  float64 = 64,
  float32 = 32,
  float16 = 16,
  float8 = 8,
  float4 = 4,
  bfloat16 = 0x100 + 16,
  int64 = 0x200 + 64,
  int32 = 0x200 + 32,
  int16 = 0x200 + 16,
  int8 = 0x200 + 8,
  int4 = 0x200 + 4,
  uint64 = 0x300 + 64,
  uint32 = 0x300 + 32,
  uint16 = 0x300 + 16,
  uint8 = 0x300 + 8,
  uint4 = 0x300 + 4,
  boolean = 0x400 + 8,
};

/// The width of one element.
FLOPWISE_INLINE constexpr int bit_size(ElementType type) { return static_cast<int>(type) & 0xff; }

/// Whether the type is one of the floating-point ones.
FLOPWISE_INLINE constexpr bool is_float(ElementType type) { return static_cast<int>(type) < 0x200; }

namespace detail {

struct NamedType {
  ElementType type;
  const char* name;
};

inline constexpr std::array<NamedType, 17> element_type_names{{
    {ElementType::float64, "float64"},
    {ElementType::float32, "float32"},
    {ElementType::float16, "float16"},
    {ElementType::float8, "float8"},
    {ElementType::float4, "float4"},
    {ElementType::bfloat16, "bfloat16"},
    {ElementType::int64, "int64"},
    {ElementType::int32, "int32"},
    {ElementType::int16, "int16"},
    {ElementType::int8, "int8"},
    {ElementType::int4, "int4"},
    {ElementType::uint64, "uint64"},
    {ElementType::uint32, "uint32"},
    {ElementType::uint16, "uint16"},
    {ElementType::uint8, "uint8"},
    {ElementType::uint4, "uint4"},
    {ElementType::boolean, "bool"},
}};

// A table by element type has so many slots: five families, by the high byte, of five widths from 4 to 64 bits.
inline constexpr std::size_t type_slots = 25;
FLOPWISE_INLINE constexpr std::size_t type_slot(ElementType type) {
  const auto code = static_cast<unsigned>(type);
  return (code >> 8U) * 5 + static_cast<unsigned>(std::countr_zero(code)) - 2;
}

// The types in force at some point of a model.
struct Precision {
  ElementType weights = ElementType::float32;
  ElementType activations = ElementType::float32;
  ElementType state = ElementType::float32;
  ElementType biases = ElementType::float32;
  bool biases_given = false;  // If not, they follow the weights.
};

// A tensor takes whole bytes: an odd number of 4-bit elements rounds up.
template <class N>
FLOPWISE_INLINE constexpr N bytes_of(const N& elements, ElementType type) {
  if constexpr (requires { elements.bytes(8); })
    return elements.bytes(bit_size(type));
  else
    return bit_size(type) < 8 ? ceil_div(elements, 2) : elements * N(bit_size(type) / 8);
}

}  // namespace detail

/// The type's name, such as "bfloat16".
constexpr std::string_view name_of(ElementType type) {
  for (const auto& entry : detail::element_type_names)
    if (entry.type == type) return entry.name;
  return "unknown";
}

/// The type of that name, if there is one.
constexpr std::optional<ElementType> parse_element_type(std::string_view name) {
  for (const auto& entry : detail::element_type_names)
    if (entry.name == name) return entry.type;
  return std::nullopt;
}

/// Element types for a model or a part of it. One that is not set stays as it is outside: float32 at the top.
struct ElementTypes {
  std::optional<ElementType> weights{};
  std::optional<ElementType> activations{};
  std::optional<ElementType> state{};
  /// Of the weights that are only added: the bias of a convolution, linear or recurrent layer, and the shift of a
  /// normalization. If it is set neither here nor outside, they are as the other weights.
  std::optional<ElementType> biases{};
};

namespace detail {

FLOPWISE_INLINE constexpr Precision overridden(const Precision& outer, const ElementTypes& inner) {
  const ElementType weights = inner.weights.value_or(outer.weights);
  return {weights, inner.activations.value_or(outer.activations), inner.state.value_or(outer.state),
          inner.biases.value_or(outer.biases_given ? outer.biases : weights),
          outer.biases_given || inner.biases.has_value()};
}

}  // namespace detail
}  // namespace flopwise
