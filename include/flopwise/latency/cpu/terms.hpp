#pragma once
// The kinds of work that a calibrated device gives a price, in seconds each.

#include <array>
#include <cstddef>
#include <string>

namespace flopwise::detail::cpu {

/// Work of the fast kernels. Unless its name says otherwise, a term counts vector registers' worth.
enum class Term : std::size_t {
  call,
  // Contractions
  product,
  product_beyond_l1,
  step_of_one_vector,
  step_of_two_vectors,
  step_of_three_vectors,
  product_of_three_rows,
  product_of_one_row,
  step_of_few_rows,
  tile,
  tile_short,
  tile_tap,
  tile_tap_short,
  tile_store,
  tile_store_unaligned,
  tile_store_scattered,
  tile_residual,
  tile_row_narrow,
  contraction,
  // Depthwise convolution and pooling
  window_tap,
  window_product,
  window_pooled,
  window_unaligned,
  window_beyond_l1,
  window_store,
  window_narrow,
  // Rows
  light_curve,
  exponential_curve,
  error_curve,
  mapped,
  combined,
  affine,
  copied,
  transposed,
  copied_value,
  copied_row,
  row,
  row_narrow,
  averaged,
  normalized,
  normalized_row,
  softmax,
  softmax_row,
  ragged_row,
  // Reference kernels
  reference_call,
  reference_mac,
  reference_flop,
  reference_byte,
  first_of_memory,
  // Those that version 2 of the device file added follow the memory terms.
  first_of_version_2 = first_of_memory + 32,
  divided = first_of_version_2,
  ternary,
  resampled,
  resampled_row,
  gathered_value,
  gathered_index,
  recurrent_step,
  inner_call,  // of a kernel, by a step that loops over many
  product_beyond_l2,
  window_beyond_l2,
  end,
};

inline constexpr std::array work_term_names{"call",
                                            "product",
                                            "product_beyond_l1",
                                            "step_of_one_vector",
                                            "step_of_two_vectors",
                                            "step_of_three_vectors",
                                            "product_of_three_rows",
                                            "product_of_one_row",
                                            "step_of_few_rows",
                                            "tile",
                                            "tile_short",
                                            "tile_tap",
                                            "tile_tap_short",
                                            "tile_store",
                                            "tile_store_unaligned",
                                            "tile_store_scattered",
                                            "tile_residual",
                                            "tile_row_narrow",
                                            "contraction",
                                            "window_tap",
                                            "window_product",
                                            "window_pooled",
                                            "window_unaligned",
                                            "window_beyond_l1",
                                            "window_store",
                                            "window_narrow",
                                            "light_curve",
                                            "exponential_curve",
                                            "error_curve",
                                            "mapped",
                                            "combined",
                                            "affine",
                                            "copied",
                                            "transposed",
                                            "copied_value",
                                            "copied_row",
                                            "row",
                                            "row_narrow",
                                            "averaged",
                                            "normalized",
                                            "normalized_row",
                                            "softmax",
                                            "softmax_row",
                                            "ragged_row",
                                            "reference_call",
                                            "reference_mac",
                                            "reference_flop",
                                            "reference_byte"};
static_assert(work_term_names.size() == static_cast<std::size_t>(Term::first_of_memory));

/// Bytes are priced by who moves them, since arithmetic hides some, and by how far away they are.
/// So is a call, whose code and tables a large model evicts before the next pass.
enum class Flow : std::size_t {
  tile_read,
  tile_write,
  window_read,
  stream_read,
  stream_write,
  weights,
  weights_awaited,
  call
};

inline constexpr std::array flow_names{
    "tile_read_byte",    "tile_write_byte", "window_read_byte",    "stream_read_byte",
    "stream_write_byte", "weight_byte",     "awaited_weight_byte", "call"};

/// Distance is the bytes touched since the last use. Each level's price sets in gradually up to that many, from a
/// quarter of them, so no cache size has to be known.
inline constexpr std::array level_names{"1m", "4m", "16m", "64m"};
inline constexpr double first_level_bytes = 1024 * 1024;

constexpr Term memory_term(Flow flow, std::size_t level) {
  return Term{work_term_names.size() + static_cast<std::size_t>(flow) * level_names.size() + level};
}

/// A device file of version 1 has the rates of only this many, the first.
inline constexpr std::size_t version_1_kernel_terms = work_term_names.size() + flow_names.size() * level_names.size();
static_assert(version_1_kernel_terms == static_cast<std::size_t>(Term::first_of_version_2));

inline constexpr std::array version_2_term_names{
    "divided",        "ternary",        "resampled",  "resampled_row",     "gathered_value",
    "gathered_index", "recurrent_step", "inner_call", "product_beyond_l2", "window_beyond_l2"};

inline constexpr std::size_t kernel_terms = version_1_kernel_terms + version_2_term_names.size();
static_assert(kernel_terms == static_cast<std::size_t>(Term::end));

inline std::string kernel_term_name(std::size_t term) {
  if (term < work_term_names.size()) return work_term_names[term];
  if (term >= version_1_kernel_terms) return version_2_term_names[term - version_1_kernel_terms];
  term -= work_term_names.size();
  return std::string(flow_names[term / level_names.size()]) + '_' + level_names[term % level_names.size()];
}

}  // namespace flopwise::detail::cpu
