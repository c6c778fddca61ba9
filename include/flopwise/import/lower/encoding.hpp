// Turns the bits of a stored element into its value.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include "flopwise/core/element_type.hpp"
#include "flopwise/import/lower/constant.hpp"

namespace flopwise::detail {

/// How a data type is laid out. `bits` is 0 for the types whose values are never decoded.
struct Encoding {
  enum class Family : std::uint8_t {
    none,
    boolean,
    unsigned_integer,
    signed_integer,
    ieee,
    finite,
    unsigned_zero,
    no_nan,
    power
  };
  Family family = Family::none;
  int bits = 0, mantissa = 0, bias = 0;

  [[nodiscard]] bool is_real() const { return family >= Family::ieee; }
  [[nodiscard]] Constant::Kind kind() const {
    if (is_real()) return bits == 64 ? Constant::Kind::float64 : Constant::Kind::float32;
    return family == Family::boolean ? Constant::Kind::boolean : Constant::Kind::integer;
  }
};

inline double decode_real(std::uint64_t code, const Encoding& type) {
  using enum Encoding::Family;
  if (type.bits == 64) return std::bit_cast<double>(code);
  if (type.bits == 32) return static_cast<double>(std::bit_cast<float>(static_cast<std::uint32_t>(code)));
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  if (type.family == power) return code == 255 ? nan : std::ldexp(1.0, static_cast<int>(code) - type.bias);
  const int sign_bit = 1 << (type.bits - 1), one = 1 << type.mantissa, value = static_cast<int>(code);
  const int magnitude = value & (sign_bit - 1), exponent = magnitude >> type.mantissa, fraction = magnitude & (one - 1);
  const double sign = (value & sign_bit) != 0 ? -1 : 1;
  if ((type.family == finite && magnitude == sign_bit - 1) || (type.family == unsigned_zero && value == sign_bit))
    return nan;
  if (type.family == ieee && magnitude >= sign_bit - one) return fraction == 0 ? sign * HUGE_VAL : nan;
  return sign *
         std::ldexp(exponent == 0 ? fraction : one + fraction, std::max(exponent, 1) - type.bias - type.mantissa);
}

/// Appends the value in the low bits of `code`.
inline void push_decoded(Constant& to, std::uint64_t code, const Encoding& type) {
  const int spare = 64 - type.bits;
  code = code << spare >> spare;
  if (type.is_real()) return to.push(decode_real(code, type));
  const bool is_signed = type.family == Encoding::Family::signed_integer;
  to.push(is_signed ? static_cast<std::int64_t>(code << spare) >> spare : static_cast<std::int64_t>(code));
}

/// That of any type but float8, which stands for several.
inline Encoding plain_encoding(ElementType type) {
  using enum Encoding::Family;
  switch (type) {
    case ElementType::boolean: return {boolean, 8};
    case ElementType::float16: return {ieee, 16, 10, 15};
    case ElementType::bfloat16: return {ieee, 16, 7, 127};
    default:
      return {is_float(type)                     ? ieee
              : name_of(type).starts_with("int") ? signed_integer
                                                 : unsigned_integer,
              bit_size(type)};
  }
}

/// The values in little-endian `bytes`, of which there must be enough. Of two in a byte, the first is in the low half.
inline Constant decoded(std::string_view bytes, const Dims& shape, ElementType type) {
  const Encoding encoding = plain_encoding(type);
  Constant values = blank_constant(encoding.kind(), shape);
  const auto bits = static_cast<std::size_t>(encoding.bits), count = static_cast<std::size_t>(element_count(shape));
  for (std::size_t at = 0; at < count * bits; at += bits) {
    std::uint64_t code = 0;
    for (std::size_t i = (bits + 7) / 8; i-- > 0;) code = code << 8U | static_cast<unsigned char>(bytes[at / 8 + i]);
    push_decoded(values, code >> at % 8, encoding);
  }
  return values;
}

}  // namespace flopwise::detail
