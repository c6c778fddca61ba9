// Values that do not come from arithmetic: conversions, and seeded ones.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "flopwise/eigen/nd_array.hpp"
#include "flopwise/model/node.hpp"

namespace flopwise::detail {

// SplitMix64, so that a seed gives the same values with every standard library.
struct Noise {
  std::uint64_t state = 0;

  // From 0 up to 1, in steps that a float holds exactly.
  double next() {
    std::uint64_t z = state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return static_cast<double>((z ^ (z >> 31U)) >> 40U) * 0x1p-24;
  }
};

inline std::string whole_text(double value) {
  std::array<char, 32> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), "%.17g", value));
  return text.data();
}

inline bool is_unsigned(ElementType type) {
  return type == ElementType::uint4 || type == ElementType::uint8 || type == ElementType::uint16 ||
         type == ElementType::uint32 || type == ElementType::uint64;
}

// The two's complement bits of a value's whole part; 0 for one that is not finite.
inline std::uint64_t bits_of(double value) {
  if (!std::isfinite(value)) return 0;
  const auto size = static_cast<std::uint64_t>(std::fmod(std::abs(value), 0x1p64));
  return value < 0 ? 0 - size : size;
}

// The value of an integer type that has these low bits.
inline double from_bits(std::uint64_t bits, ElementType type) {
  const int spare = is_float(type) ? 0 : 64 - bit_size(type);
  if (is_unsigned(type)) return static_cast<double>(bits << spare >> spare);
  return static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare);
}

// Integers round toward zero and wrap, as in C.
inline double as_whole(double value, ElementType type) {
  if (type == ElementType::boolean) return value != 0 ? 1 : 0;
  return from_bits(bits_of(value), type);
}

// Weights shrink with the length of their rows, so that deep networks stay finite. Vectors of weights are positive,
// as a variance must be, and so are integers, which may be divisors.
template <class S>
void seed_values(NdArray<S>& values, Role role, Noise noise) {
  const bool weight = role == Role::parameter || role == Role::buffer;
  double low = -1;
  double range = 2;
  if (!is_float(values.type())) {
    low = values.type() == ElementType::boolean ? 0 : 1;
    range = values.type() == ElementType::boolean ? 2 : 7;
  } else if (weight && values.rank() < 2) {
    low = 0.25;
    range = 0.5;
  } else if (weight) {
    low = -std::sqrt(3 / static_cast<double>(maximum(values.shape().elements(1, values.rank()), 1)));
    range = -2 * low;
  }
  const bool whole = !is_float(values.type());
  for (S& value : values) {
    const double drawn = low + range * noise.next();
    value = static_cast<S>(whole ? std::floor(drawn) : drawn);
  }
}

// False if the values are not to be had.
template <class S>
bool read_values(NdArray<S>& values, const TensorData& data) {
  NdArray<double> exact(values.shape());
  if (!data.read({exact.begin(), exact.end()})) return false;
  for (Dim i = 0; i < values.size(); ++i) values[i] = static_cast<S>(exact[i]);
  return true;
}

}  // namespace flopwise::detail
