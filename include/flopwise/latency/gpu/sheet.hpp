// A GPU's data sheet, and the defaults for what it leaves out.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "flopwise/core/error.hpp"

namespace flopwise {

/// What a GPU's maker publishes. Only `bandwidth` and one peak are required. Peaks are dense FLOP/s, and zero for a
/// type that the GPU lacks.
struct GpuSheet {
  double multiprocessors = 0;  ///< by default as many as reach `float32` with 128 lanes each
  double hertz = 0;            ///< the boost clock; by default from `float32` and `multiprocessors`, or else 1.7 GHz
  double float32 = 0;          ///< without tensor cores; by default a sixteenth of the 16-bit peak
  double tf32 = 0;
  double half = 0;  ///< float16 and bfloat16
  double float8 = 0;
  double int8 = 0;
  double bandwidth = 0;       ///< bytes/s
  double l2_bytes = 0;        ///< by default 256 KiB a multiprocessor
  double memory_bytes = 0;    ///< zero if it is not known
  double link_bandwidth = 0;  ///< bytes/s to another GPU, one way; by default 32 GB/s, as over PCIe 4
  double watts = 0;           ///< the board's limit; by default one for each 4.3 GB/s of bandwidth

  friend constexpr bool operator==(const GpuSheet&, const GpuSheet&) = default;
};

namespace detail::gpu {

struct SheetField {
  std::string_view name;
  double GpuSheet::*member;
};

inline constexpr std::array<SheetField, 12> sheet_fields{{{"multiprocessors", &GpuSheet::multiprocessors},
                                                          {"hertz", &GpuSheet::hertz},
                                                          {"float32", &GpuSheet::float32},
                                                          {"tf32", &GpuSheet::tf32},
                                                          {"half", &GpuSheet::half},
                                                          {"float8", &GpuSheet::float8},
                                                          {"int8", &GpuSheet::int8},
                                                          {"bandwidth", &GpuSheet::bandwidth},
                                                          {"l2_bytes", &GpuSheet::l2_bytes},
                                                          {"memory_bytes", &GpuSheet::memory_bytes},
                                                          {"link_bandwidth", &GpuSheet::link_bandwidth},
                                                          {"watts", &GpuSheet::watts}}};

/// The sheet with its defaults filled in. Throws an `Error` for one that cannot describe a GPU.
inline GpuSheet completed(GpuSheet sheet) {
  for (const SheetField& field : sheet_fields) {
    const double value = sheet.*field.member;
    if (!(value >= 0 && value < 1e30)) fail("a GPU's '" + std::string(field.name) + "' is negative or out of range");
    // Data sheets print TFLOP/s, GB/s and MB, and such a figure copied as it stands would give absurd times.
    if (value > 0 && value < 1e5 && field.member != &GpuSheet::multiprocessors && field.member != &GpuSheet::watts)
      fail("a GPU's '" + std::string(field.name) + "' is too small: write the whole figure, such as 989e12 or 50e6");
  }
  if (sheet.bandwidth == 0) fail("a GPU's data sheet needs its 'bandwidth', in bytes/s");
  if (sheet.float32 == 0)
    sheet.float32 = std::max({sheet.tf32 / 8, sheet.half / 16, sheet.float8 / 32, sheet.int8 / 32});
  if (sheet.float32 == 0)
    fail("a GPU's data sheet needs a peak in FLOP/s: 'float32', 'tf32', 'half', 'float8' or 'int8'");
  constexpr double flops_a_cycle = 2 * 128;
  if (sheet.hertz == 0 && sheet.multiprocessors >= 1) {
    // A clock that comes out this low shows multiprocessors of 64 lanes.
    const double hertz = sheet.float32 / (flops_a_cycle * sheet.multiprocessors);
    sheet.hertz = hertz < 1e9 ? 2 * hertz : hertz;
  }
  if (sheet.hertz == 0) sheet.hertz = 1.7e9;
  if (sheet.multiprocessors == 0) sheet.multiprocessors = sheet.float32 / (flops_a_cycle * sheet.hertz);
  sheet.multiprocessors = std::max(1.0, sheet.multiprocessors);
  if (sheet.l2_bytes == 0) sheet.l2_bytes = 256 * 1024 * sheet.multiprocessors;
  if (sheet.link_bandwidth == 0) sheet.link_bandwidth = 32e9;
  if (sheet.watts == 0) sheet.watts = sheet.bandwidth / 4.3e9;
  return sheet;
}

struct NamedSheet {
  std::string_view name;
  GpuSheet sheet;
};

inline constexpr double mebibyte = 1024 * 1024, gibibyte = 1024 * mebibyte;

inline constexpr std::array<NamedSheet, 6> builtin_sheets{{
    {"a100", {108, 1.41e9, 19.5e12, 156e12, 312e12, 0, 624e12, 2039e9, 40 * mebibyte, 80 * gibibyte, 300e9, 400}},
    {"h100", {132, 1.98e9, 67e12, 494e12, 989e12, 1978e12, 1978e12, 3350e9, 50 * mebibyte, 80 * gibibyte, 450e9, 700}},
    {"h200", {132, 1.98e9, 67e12, 494e12, 989e12, 1978e12, 1978e12, 4800e9, 50 * mebibyte, 141 * gibibyte, 450e9, 700}},
    {"b200",
     {148, 1.965e9, 75e12, 1125e12, 2250e12, 4500e12, 4500e12, 7700e9, 126 * mebibyte, 180 * gibibyte, 900e9, 1000}},
    {"l40s", {142, 2.52e9, 91.6e12, 183e12, 362e12, 733e12, 733e12, 864e9, 96 * mebibyte, 45 * gibibyte, 32e9, 350}},
    {"rtx_pro_6000",
     {188, 2.43e9, 117e12, 234e12, 468e12, 936e12, 936e12, 1792e9, 128 * mebibyte, 96 * gibibyte, 64e9, 600}},
}};

}  // namespace detail::gpu
}  // namespace flopwise
