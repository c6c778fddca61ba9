// Kernels that the libraries run by the same code form a family, and each family has its own fitted numbers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace flopwise::detail::gpu {

// clang-format off
enum class Family : std::uint8_t {
  linear_float32, linear_tf32, linear_tf32_ragged, linear_half, linear_half_ragged, linear_byte,
  serving_linear_half, serving_linear_byte,
  batched_float32, batched_half, batched_half_ragged,
  convolution_float32, convolution_tf32, convolution_half, pointwise_tf32, pointwise_half, stem_tf32, stem_half,
  grouped_tf32, grouped_half, grouped_tf32_ragged, grouped_half_ragged, depthwise_float32, depthwise_half,
  attention_float32, attention_half, decoding_half, flash2_attention, flash2_decoding,
  serving_attention, serving_decoding,
  experts, all_reduce,
  // Two for each `StreamKind`, in its order.
  elementwise_float32, elementwise_half, activation_float32, activation_half, broadcast_float32, broadcast_half,
  softmax_float32, softmax_half, layer_norm_float32, layer_norm_half, rms_norm_float32, rms_norm_half,
  reduction_float32, reduction_half, transpose_float32, transpose_half, concat_float32, concat_half,
  cast_float32, cast_half, batch_norm_float32, batch_norm_half, max_pool_float32, max_pool_half,
  average_pool_float32, average_pool_half, global_pool_float32, global_pool_half,
};

inline constexpr std::size_t family_count = static_cast<std::size_t>(Family::global_pool_half) + 1;

inline constexpr std::array<std::string_view, family_count> family_names{
  "linear_float32", "linear_tf32", "linear_tf32_ragged", "linear_half", "linear_half_ragged", "linear_byte",
  "serving_linear_half", "serving_linear_byte",
  "batched_float32", "batched_half", "batched_half_ragged",
  "convolution_float32", "convolution_tf32", "convolution_half", "pointwise_tf32", "pointwise_half", "stem_tf32",
  "stem_half", "grouped_tf32", "grouped_half", "grouped_tf32_ragged", "grouped_half_ragged",
  "depthwise_float32", "depthwise_half",
  "attention_float32", "attention_half", "decoding_half", "flash2_attention", "flash2_decoding",
  "serving_attention", "serving_decoding",
  "experts", "all_reduce",
  "elementwise_float32", "elementwise_half", "activation_float32", "activation_half", "broadcast_float32",
  "broadcast_half", "softmax_float32", "softmax_half", "layer_norm_float32", "layer_norm_half", "rms_norm_float32",
  "rms_norm_half", "reduction_float32", "reduction_half", "transpose_float32", "transpose_half", "concat_float32",
  "concat_half", "cast_float32", "cast_half", "batch_norm_float32", "batch_norm_half", "max_pool_float32",
  "max_pool_half", "average_pool_float32", "average_pool_half", "global_pool_float32", "global_pool_half",
};
// clang-format on

constexpr std::size_t index_of(Family family) { return static_cast<std::size_t>(family); }
constexpr std::string_view name_of(Family family) { return family_names[index_of(family)]; }

/// A correction table has this many knots along each of its two axes, and holds 64ths of a doubling.
inline constexpr std::size_t knots = 9, table_size = knots * knots, most_tables = 6;
inline constexpr double table_unit = 1.0 / 64;

/// An elementwise kernel sees one flat array, however its caller divides that into rows.
constexpr bool is_flat(Family family) {
  return (family >= Family::elementwise_float32 && family <= Family::broadcast_half) ||
         family == Family::cast_float32 || family == Family::cast_half;
}

/// A flat kernel's formula needs no correction. Other streams and all-reduces have two sizes, and so one table.
constexpr std::size_t tables_of(Family family) {
  return is_flat(family) ? 0 : family >= Family::all_reduce ? 1 : most_tables;
}

/// The constants of a family's formula, all above zero, in the order of that formula's struct; then zeros. The first
/// is always the launch time.
using Constants = std::array<double, 22>;

struct FamilyFit {
  Constants constants{};
  std::vector<std::int8_t> tables{};  ///< `tables_of` the family, or none
  int timings = 0;                    ///< taken on this very device; zero if the fit is carried over from others

  friend bool operator==(const FamilyFit&, const FamilyFit&) = default;
};

/// A fit as the generated headers hold it. The tables of a header's fits follow each other in one array.
struct StoredFit {
  Family family;
  int timings;
  Constants constants;
};

}  // namespace flopwise::detail::gpu
