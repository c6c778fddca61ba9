// The kernels that the model of a GPU can price. Sizes are whole numbers of at least one, held as doubles.
#pragma once

#include <cstdint>

namespace flopwise::detail::gpu {

/// The units that multiply. `half` is float16 or bfloat16, and `byte` is float8 or int8.
enum class Math : std::uint8_t { float32, tf32, half, byte };

/// Whose kernels run: those of a serving engine such as vLLM, or PyTorch's own choice.
enum class Library : std::uint8_t { serving, pytorch };

/// `batch` products of an `m` x `k` input by a `k` x `n` operand.
struct Product {
  double batch = 1, m = 1, n = 1, k = 1;
  Math math = Math::half;
  double input_bytes = 2, other_bytes = 2, output_bytes = 2;  ///< of one element
  bool linear = true;                                         ///< the other operand is a weight, not an activation
  bool bias = false;
  bool resident = false;  ///< the weight is still in L2 from the last pass: see `weights_stay_in_l2`
};

/// Channels come last in 16 bits or fewer, and otherwise first.
struct Convolution {
  double batch = 1, channels = 1, filters = 1, groups = 1;
  double taps = 1;                                   ///< 9 for a 3 x 3 window
  double input_positions = 1, output_positions = 1;  ///< of one image
  double stride = 1;                                 ///< along one axis
  Math math = Math::half;
  double element_bytes = 2;
};

/// Fused attention, with its scores never stored.
struct Attention {
  double batch = 1, heads = 1, kv_heads = 1;
  double queries = 1, keys = 1;  ///< the keys include the new positions
  double head_size = 64;
  bool causal = false;
  double window = 0;  ///< the most keys that a query sees, or zero for all
  Math math = Math::half;
  double cache_bytes = 2;  ///< of one element of a key or value
  bool flash2 = false;     ///< FlashAttention 2, whatever the library would choose
  bool resident = false;   ///< the keys and values are still in L2 from the last pass
};

/// A whole layer of experts: sorting the tokens, the products, the activation and the weighted sum.
struct Experts {
  double tokens = 1, width = 1, hidden = 1, experts = 1, active = 1;
  bool gated = true;
  Math math = Math::half;
  double weight_bytes = 2;
  bool even = false;  ///< every expert gets as many tokens; a trained router has favourites
};

/// Beside each kind is what its `rows` and `columns` mean where they are not those of any flat view.
enum class StreamKind : std::uint8_t {
  elementwise,   ///< operands of one shape and layout: add, ReLU, a plain copy
  activation,    ///< the same with a dear function: GELU, SiLU
  broadcast,     ///< an operand is broadcast or strided: a bias, a scale, a copy that keeps the last axis
  softmax,       ///< over the columns
  layer_norm,    ///< over the columns
  rms_norm,      ///< over the columns
  reduction,     ///< of the input; a row becomes one value
  transpose,     ///< a copy that changes the last axis
  concat,        ///< of the output
  cast,          ///< `element_bytes` is the input's
  batch_norm,    ///< positions of all images, by channels
  max_pool,      ///< output positions of all images, by channels
  average_pool,  ///< output positions of all images, by channels
  global_pool,   ///< images times channels, by the positions of one image
};

/// A kernel that is bound by memory, or by the few instructions that it spends on each element.
struct Stream {
  StreamKind kind = StreamKind::elementwise;
  double rows = 1, columns = 1;
  double element_bytes = 2;
  double bytes = 0;   ///< all that is read and written
  double taps = 0;    ///< of a pooling window; zero for the usual 9 of a maximum and 4 of an average
  double images = 1;  ///< that the rows of a batch norm or a pooling window are of
};

/// A sum over several GPUs, which each of them receives.
struct AllReduce {
  double devices = 2;
  double bytes = 0;  ///< of the tensor, on one device
};

}  // namespace flopwise::detail::gpu
