// The kernels of onnxruntime's CPU provider that a calibration prices, and the amounts of work in each.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace flopwise::detail::onnxruntime {

/// "Blocked" kernels work on images whose channels are interleaved in blocks of one vector (NCHWc).
enum class Kernel : std::uint8_t {
  session,
  traffic,
  streamed_weights,
  product_weights,
  convolution_weights,
  product,
  blocked_convolution,
  blocked_projection,
  blocked_stem,
  blocked_depthwise,
  plain_convolution,
  plain_depthwise,
  recurrent,
  integer_product,
  integer_convolution,
  integer_depthwise,
  // Each of the rest sweeps over its tensors, and has the same three amounts.
  reorder_input,
  reorder_output,
  clamp,
  fused_clamp,
  ramp,
  fused_ramp,
  sigmoid,
  silu,
  gelu,
  gelu_tanh,
  root,
  square,
  arithmetic,
  broadcast,
  divide,
  select,
  softmax,
  layer_norm,
  skip_layer_norm,
  rms_norm,
  instance_norm,
  batch_norm,
  reduce_rows,
  reduce_columns,
  row_lengths,
  column_lengths,
  blocked_pool,
  max_pool,
  average_pool,
  global_pool,
  blocked_global_pool,
  copy,
  pad,
  transpose_rows,
  transpose_matrices,
  transpose_elements,
  blocked_resize,
  nearest_resize,
  linear_resize,
  quantize,
  dynamic_quantize,
  dequantize,
  integer_transpose,
  integer_arithmetic,
  integer_global_pool,
  integer_pool,
};

inline constexpr std::size_t most_amounts = 12;
using Amounts = std::array<double, most_amounts>;

struct KernelTerms {
  const char* name;
  /// Unless a kernel names its own: each element, each run of elements that is started anew, and each of the first
  /// elements, which are too few to share among threads.
  std::array<const char*, most_amounts> amounts{"element", "row", "unshared"};
};

inline constexpr std::array<const char*, most_amounts> weight_amounts{"beyond_1m", "beyond_8m", "beyond_24m",
                                                                      "beyond_64m"};
inline constexpr std::array<const char*, most_amounts> blocked_amounts{"call", "fma",   "step",   "idle",
                                                                       "edge", "store", "reread", "aliased"};

inline constexpr auto kernel_terms = std::to_array<KernelTerms>(
    {{"session", {"pass", "node", "view", "fork"}},
     {"traffic", {"beyond_256k", "beyond_2m", "beyond_16m", "product_beyond_256k", "product_beyond_2m"}},
     {"streamed_weights", weight_amounts},
     {"product_weights", weight_amounts},
     {"convolution_weights", weight_amounts},
     {"product", {"call", "fma", "step", "idle", "store", "input", "packed", "aliased"}},
     {"blocked_convolution", blocked_amounts},
     {"blocked_projection", blocked_amounts},
     {"blocked_stem", blocked_amounts},
     {"blocked_depthwise", {"call", "tap", "edge", "store", "input"}},
     {"plain_convolution", {"unfolded", "strided", "row", "output"}},
     {"plain_depthwise", {"channel", "tap", "strided", "wide"}},
     {"recurrent", {"step", "lstm_cell", "gru_cell", "weight", "beyond_l2", "fma"}},
     {"integer_product", {"call", "mac", "input", "output", "weight"}},
     {"integer_convolution", {"call", "mac", "projection_mac", "output", "unfolded", "weight"}},
     {"integer_depthwise", {"tap", "ragged", "output", "pixel"}},
     {"reorder_input"},
     {"reorder_output"},
     {"clamp"},
     {"fused_clamp"},
     {"ramp"},
     {"fused_ramp"},
     {"sigmoid"},
     {"silu"},
     {"gelu"},
     {"gelu_tanh"},
     {"root"},
     {"square"},
     {"arithmetic"},
     {"broadcast"},
     {"divide"},
     {"select"},
     {"softmax"},
     {"layer_norm"},
     {"skip_layer_norm"},
     {"rms_norm"},
     {"instance_norm"},
     {"batch_norm"},
     {"reduce_rows"},
     {"reduce_columns"},
     {"row_lengths"},
     {"column_lengths"},
     {"blocked_pool"},
     {"max_pool"},
     {"average_pool"},
     {"global_pool"},
     {"blocked_global_pool"},
     {"copy"},
     {"pad"},
     {"transpose_rows"},
     {"transpose_matrices"},
     {"transpose_elements"},
     {"blocked_resize"},
     {"nearest_resize"},
     {"linear_resize"},
     {"quantize"},
     {"dynamic_quantize"},
     {"dequantize"},
     {"integer_transpose"},
     {"integer_arithmetic"},
     {"integer_global_pool"},
     {"integer_pool"}});
static_assert(kernel_terms.size() == static_cast<std::size_t>(Kernel::integer_pool) + 1);

constexpr std::string_view name_of(Kernel kernel) { return kernel_terms[static_cast<std::size_t>(kernel)].name; }

// Where each kernel's amounts begin among a device's rates. The last entry is their number.
inline constexpr auto first_terms = [] {
  std::array<std::size_t, kernel_terms.size() + 1> first{};
  for (std::size_t kernel = 0; kernel < kernel_terms.size(); ++kernel) {
    first[kernel + 1] = first[kernel];
    for (const char* amount : kernel_terms[kernel].amounts) first[kernel + 1] += amount != nullptr ? 1 : 0;
  }
  return first;
}();
inline constexpr std::size_t term_count = first_terms.back();

/// The keys of `rates` in a device file, such as "product fma".
inline std::vector<std::string> term_names() {
  std::vector<std::string> names;
  for (const KernelTerms& kernel : kernel_terms)
    for (const char* amount : kernel.amounts)
      if (amount != nullptr) names.push_back(std::string(kernel.name) + ' ' + amount);
  return names;
}

}  // namespace flopwise::detail::onnxruntime
