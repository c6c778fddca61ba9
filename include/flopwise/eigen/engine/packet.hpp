#pragma once
// Eigen's packet math, for the instruction set of this translation unit.
//
// The kernels live in a namespace named after that set, and use no template of the standard library, so that the
// linker cannot take an AVX-512 copy of a function for a portable one. A program that compiles them for more than one
// set must keep Eigen's own functions apart too, by defining the macro `Eigen` to a new name in those files.

#if defined(__GNUC__) && !defined(__clang__)
// GCC 12 warns of the deliberately undefined operands in its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#include <Eigen/Core>
#pragma GCC diagnostic pop
#else
#include <Eigen/Core>
#endif

#include "flopwise/eigen/engine/kernel_set.hpp"

#if defined(EIGEN_VECTORIZE_AVX512)
#define FLOPWISE_ISA avx512
#elif defined(EIGEN_VECTORIZE_AVX2) && defined(EIGEN_VECTORIZE_FMA)
#define FLOPWISE_ISA avx2
#elif defined(EIGEN_VECTORIZE_AVX)
#define FLOPWISE_ISA avx
#elif defined(EIGEN_VECTORIZE_SSE2)
#define FLOPWISE_ISA sse
#elif defined(EIGEN_VECTORIZE_NEON)
#define FLOPWISE_ISA neon
#else
#define FLOPWISE_ISA generic
#endif

namespace flopwise::detail::cpu::engine::FLOPWISE_ISA {

using Packet = Eigen::internal::packet_traits<float>::type;
inline constexpr Dim lanes = Eigen::internal::packet_traits<float>::size;
#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
inline constexpr int panel_vectors = 4;  // 32 registers
#else
inline constexpr int panel_vectors = 2;  // 16 registers
#endif

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"  // of the vector type, as a template argument
using SquareBlock = Eigen::internal::PacketBlock<Packet>;
#pragma GCC diagnostic pop

using Eigen::internal::pabs;
using Eigen::internal::padd;
using Eigen::internal::pcmp_eq;
using Eigen::internal::pcmp_le;
using Eigen::internal::pcmp_lt;
using Eigen::internal::pdiv;
using Eigen::internal::pexp;
using Eigen::internal::pfloor;
using Eigen::internal::plog;
using Eigen::internal::pmadd;
using Eigen::internal::pmax;
using Eigen::internal::pmin;
using Eigen::internal::pmul;
using Eigen::internal::pnegate;
using Eigen::internal::predux;
using Eigen::internal::predux_max;
using Eigen::internal::predux_min;
using Eigen::internal::print;
using Eigen::internal::pselect;
using Eigen::internal::psqrt;
using Eigen::internal::psub;
using Eigen::internal::ptanh;

[[gnu::always_inline]] inline Packet splat(float value) { return Eigen::internal::pset1<Packet>(value); }
[[gnu::always_inline]] inline Packet load(const float* from) { return Eigen::internal::ploadu<Packet>(from); }
[[gnu::always_inline]] inline void store(float* to, Packet value) { Eigen::internal::pstoreu(to, value); }
[[gnu::always_inline]] inline Dim least(Dim a, Dim b) { return a < b ? a : b; }
[[gnu::always_inline]] inline Packet clamp(Packet x, Packet low, Packet high) { return pmin(pmax(x, low), high); }

// For `count` values, fewer than a register holds. A load fills the other lanes.
#if defined(EIGEN_VECTORIZE_AVX512)
[[gnu::always_inline]] inline __mmask16 first_lanes(Dim count) { return static_cast<__mmask16>((1U << count) - 1); }

[[gnu::always_inline]] inline Packet load_few(const float* from, Dim count, float fill = 0) {
  return _mm512_mask_loadu_ps(splat(fill), first_lanes(count), from);
}

[[gnu::always_inline]] inline void store_few(float* to, Packet value, Dim count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), value);
}
#else
inline Packet load_few(const float* from, Dim count, float fill = 0) {
  float values[lanes];
  for (Dim i = 0; i < lanes; ++i) values[i] = i < count ? from[i] : fill;
  return load(values);
}

inline void store_few(float* to, Packet value, Dim count) {
  float values[lanes];
  store(values, value);
  for (Dim i = 0; i < lanes; ++i)
    if (i < count) to[i] = values[i];
}
#endif

/// Sets out[i] = value(read, i) for `count` values, where `read(pointer)` loads a packet.
/// A ragged end is covered by a last packet that overlaps its neighbour. It is computed first, so `out` may be an
/// input.
template <class Value>
[[gnu::always_inline]] inline void fill(float* out, Dim count, Value value) {
  if (count < lanes) {
    store_few(out, value([count](const float* from) { return load_few(from, count); }, Dim{0}), count);
    return;
  }
  const auto whole = [](const float* from) { return load(from); };
  const Packet last = value(whole, count - lanes);
  for (Dim i = 0; i < count - lanes; i += lanes) store(out + i, value(whole, i));
  store(out + count - lanes, last);
}

}  // namespace flopwise::detail::cpu::engine::FLOPWISE_ISA
