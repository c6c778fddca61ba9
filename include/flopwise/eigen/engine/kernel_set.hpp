#pragma once
// The fast kernels as a table of plain functions. Nothing here depends on the instruction set, so one program can
// hold tables compiled for several and pick one at run time.

#include <cstdint>

#include "flopwise/latency/cpu/tiling.hpp"
#include "flopwise/latency/cpu/unary_function.hpp"

namespace flopwise {
namespace detail::cpu::engine {

/// Where a window reads: for each output pixel and tap, the index of an input pixel, or -1 on padding.
/// It stands in for im2col, for any rank, stride and dilation, without copying the input.
struct Taps {
  const std::int32_t* pixels = nullptr;
  const float* padding = nullptr;  // one pixel's worth of the padding value
};

/// Reads weight (column, channel, tap) at the sum of index times stride.
struct PackCall {
  Tiling tiling;
  const float* from = nullptr;
  Dim column_stride = 0, channel_stride = 0, tap_stride = 0;
  float* to = nullptr;
};

/// out = then(in x weights + bias + residual). Without `taps`, row r reads input row r.
struct GemmCall {
  Tiling tiling;
  Dim rows = 0;
  const float* in = nullptr;
  Dim in_stride = 0;
  Taps taps{};
  const float* weights = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;  // laid out as `out`
  float* out = nullptr;
  Dim out_stride = 0;
  UnaryFunction then{};
};

enum class WindowKind : std::uint8_t { weighted, maximum, sum };

/// A window over each channel by itself, channels last: depthwise convolution and pooling.
struct WindowCall {
  WindowKind kind = WindowKind::weighted;
  Dim pixels = 0, channels = 0, tap_count = 0;
  const float* in = nullptr;
  Taps taps{};
  const float* weights = nullptr;   // weighted: [tap][channel]; sum: a factor for each output pixel
  const float* bias = nullptr;      // weighted only
  const float** scratch = nullptr;  // room for tap_count x window_pixels
  float* out = nullptr;
  UnaryFunction then{};
};

/// A matrix whose rows or columns may repeat (stride 0).
struct Strided {
  const float* data = nullptr;
  Dim row_stride = 0, column_stride = 1;
};

/// Rows of `columns` values, read from `in` and written to `out`.
struct RowsCall {
  Dim rows = 0, columns = 0;
  const float* in = nullptr;
  float* out = nullptr;
  const float* scale = nullptr;  // by column
  const float* shift = nullptr;
};

/// A function of three matrices whose column strides are 0 or 1. `out` is dense.
struct TernaryCall {
  Ternary how = Ternary::select;
  Dim rows = 0, columns = 0;
  Strided a{}, b{}, c{};
  float* out = nullptr;
  float low = -unbounded, high = unbounded;  // of `quantize`
};

/// Each row of `out` is a weighted sum of `taps` rows of `in`, or with one tap a copy.
struct ResampleCall {
  Dim rows = 0, columns = 0, taps = 1;
  const float* in = nullptr;
  const std::int32_t* sources = nullptr;  // [row][tap]
  const float* weights = nullptr;         // likewise
  float* out = nullptr;
};

}  // namespace detail::cpu::engine

/// The float kernels for one instruction set. Get one from `fast_kernels()`.
struct FastKernels {
  const char* name;  ///< "avx512", "avx2", "sse2", "neon", ...
  VectorUnit unit;   ///< the registers that they tile for

  // The entries are an implementation detail. An output overlaps no input, except that `map`, `combine`, `ternary`
  // and `softmax` may work in place.
  void (*pack)(const detail::cpu::engine::PackCall&);
  void (*gemm)(const detail::cpu::engine::GemmCall&);
  void (*window)(const detail::cpu::engine::WindowCall&);
  void (*map)(const detail::cpu::UnaryFunction&, const float* in, float* out, Dim count);
  void (*combine)(detail::cpu::Arithmetic, Dim rows, Dim columns, detail::cpu::engine::Strided,
                  detail::cpu::engine::Strided, float* out);
  void (*copy)(Dim rows, Dim columns, detail::cpu::engine::Strided, float* out, Dim out_stride);
  void (*affine)(const detail::cpu::engine::RowsCall&, const detail::cpu::UnaryFunction&);
  void (*normalize)(const detail::cpu::engine::RowsCall&, float epsilon, bool centre);
  void (*softmax)(const detail::cpu::engine::RowsCall&, float factor);
  void (*column_means)(const detail::cpu::engine::RowsCall&, const float* squared_distance_from);
  void (*reduce_columns)(detail::cpu::Arithmetic, const detail::cpu::engine::RowsCall&);
  void (*ternary)(const detail::cpu::engine::TernaryCall&);
  void (*resample)(const detail::cpu::engine::ResampleCall&);
};

}  // namespace flopwise
