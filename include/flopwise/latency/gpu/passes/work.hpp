// What an op asks of a GPU, whichever engine runs it. Models and graphs both come through `describe`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "flopwise/latency/gpu/kernel_shapes.hpp"
#include "flopwise/latency/op_work.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail::gpu {

// One use of an op.
struct Call {
  Specs<Dim> in, out;
  OperandTypes types;
  double other_bytes = 0;  // of one element of `types.other`, with its share of scales if it is packed
  double read = 0, written = 0, macs = 0, flops = 0;
};

// A kernel's `math` is left open in these four, as it depends on the device.
struct ProductWork {
  Product kernel;
  OperandTypes types;
};

struct ConvolutionWork {
  Convolution kernel;
  OperandTypes types;
  bool bias = false, transposed = false;
};

struct AttentionWork {
  Attention kernel;
  ElementType type = ElementType::float32;
  bool masked = false;     // It has a mask tensor.
  bool sink = false;       // PyTorch has no fused kernel for that.
  bool appends = false;    // It adds to a cache that holds earlier positions.
  double latent_size = 0;  // Of the one vector that the cache holds for a position, if it is such a cache.
};

struct ExpertsWork {
  Experts kernel;
  OperandTypes types;
};

struct RecurrentWork {
  ProductWork inputs, step;  // all steps' inputs at once, and one step's state
  double steps = 1, directions = 1;
};

// What an op without products does, as far as engines treat it differently.
enum class Duty : std::uint8_t {
  function,       // of one tensor, in a few instructions
  dear_function,  // with an exponential or the like
  tanh_gelu,
  sum,    // of tensors of one shape; also a difference, a comparison or a choice
  gate,   // a product or quotient of tensors of one shape
  shift,  // a sum with an operand that is broadcast
  scale,  // a product with one
  cast,
  dropout,  // in training
  batch_norm,
  batch_statistics,  // a batch norm that works them out
  layer_norm,
  rms_norm,
  rotation,
  softmax,
  loss,
  pool,       // `Stream::kind` says which
  reduction,  // likewise
  concat,
  lookup,
  part,          // a slice or a split
  expansion,     // a broadcast
  permutation,   // `Stream::kind` says whether the last axis changes
  image_layout,  // from channels first to channels last, or back
  copy,
};

struct StreamWork {
  Duty duty = Duty::copy;
  Stream stream;
  double input_bytes = 0, output_bytes = 0;  // of the first of each
};

// An op that no timed kernel is like.
struct OtherWork {
  Stream stream;
  double flops = 0;
};

// A view, or an op on an empty tensor.
struct NoWork {};

FLOPWISE_INLINE constexpr double as_double(Dim size) { return static_cast<double>(size); }
FLOPWISE_INLINE constexpr double element_bytes(ElementType type) { return bit_size(type) / 8.0; }
FLOPWISE_INLINE constexpr double bytes_in(const TensorSpec<>& x) {
  return as_double(x.elements()) * element_bytes(x.type);
}
FLOPWISE_INLINE constexpr double last_size(const TensorSpec<>& x) { return x.rank() > 0 ? as_double(x.shape[-1]) : 1; }

FLOPWISE_INLINE constexpr Stream stream_over(const TensorSpec<>& x, StreamKind kind, double columns, const Call& call) {
  return {kind, as_double(x.elements()) / columns, columns, element_bytes(x.type), call.read + call.written};
}

FLOPWISE_INLINE constexpr StreamWork stream_work(Duty duty, const Stream& stream, const Call& call) {
  return {duty, stream, call.in.empty() ? 0 : bytes_in(call.in[0]), bytes_in(call.out[0])};
}

// Over the rows of the result.
FLOPWISE_INLINE constexpr StreamWork plain_stream(Duty duty, StreamKind kind, const Call& call) {
  return stream_work(duty, stream_over(call.out[0], kind, last_size(call.out[0]), call), call);
}

FLOPWISE_INLINE constexpr ProductWork product_work(double batch, double m, double n, double k, const Call& call) {
  return {{.batch = batch,
           .m = m,
           .n = n,
           .k = k,
           .input_bytes = element_bytes(call.types.input),
           .other_bytes = call.other_bytes,
           .output_bytes = element_bytes(call.out[0].type),
           .linear = batch == 1},
          call.types};
}

// The ops that `describe` has a rule for. Any other is `OtherWork`.
using DescribedOps = decltype(ElementwiseOps{} + ConvolutionOps{} + ProductOps{} + NormalizationOps{} + MovementOps{} +
                              latency::PoolingOps{} + RearrangingOps{} + SourceOps{} +
                              OpList<flopwise::Attention<>, RotaryEmbedding<>, Recurrent<>, Embedding<>, Gather,
                                     Softmax, LogSoftmax, ArgMax, CrossEntropy>{});

template <class T, class... Ops>
inline constexpr bool is_among = (std::is_same_v<T, Ops> || ...);

template <class T>
FLOPWISE_INLINE constexpr ConvolutionWork convolution_work(const T& op, const Call& call) {
  const TensorSpec<>&x = call.in[0], &y = call.out[0];
  const ConvChannels<Dim> connected = op.connections(x);
  const double batch = as_double(x.shape[0]), channels = as_double(connected.groups * connected.inputs_per_group);
  const double filters = as_double(connected.filters), taps = as_double(op.kernel.template product<Dim>());
  const double before = as_double(x.elements()) / (batch * channels),
               after = as_double(y.elements()) / (batch * filters);
  const double groups = as_double(connected.groups), stride = as_double(op.options.stride[0]),
               size = element_bytes(x.type);
  // A transposed convolution runs as the gradient of the one that goes the other way.
  return {T::transposed ? Convolution{batch, filters, channels, groups, taps, after, before, stride, {}, size}
                        : Convolution{batch, channels, filters, groups, taps, before, after, stride, {}, size},
          call.types, op.options.bias, T::transposed};
}

// A right operand without batch axes serves all rows at once, as a weight does.
FLOPWISE_INLINE constexpr ProductWork matmul_work(const MatMul& op, const Call& call) {
  const Shape<>&a = call.in[0].shape, &b = call.in[1].shape;
  const double k = as_double(op.depth(a)), n = b.rank() < 2 ? 1 : as_double(op.transpose_b ? b[-2] : b[-1]);
  const double rows = as_double(call.out[0].elements()) / n;
  const double m = as_double(b.elements()) == n * k ? rows
                   : a.rank() < 2                   ? 1
                                                    : as_double(op.transpose_a ? a[-1] : a[-2]);
  return product_work(rows / m, m, n, k, call);
}

FLOPWISE_INLINE constexpr AttentionWork attention_work(const flopwise::Attention<>& op, const Call& call) {
  const AttentionSizes<Dim> sizes = op.sizes(call.in);
  const AttentionOptions<>& options = op.options;
  // A query sees half of its chunk, on average. A latent cache is one head that all queries share.
  const double window = options.window ? as_double(*options.window) : options.chunk ? as_double(*options.chunk) / 2 : 0;
  // Positions beyond it have left the cache.
  const Dim reach = options.window  ? Dim(*options.window)
                    : options.chunk ? Dim(*options.chunk)
                                    : sizes.keys + 1 - sizes.new_keys;
  const double head_size = as_double(sizes.key_size + sizes.value_size) / 2;
  const double stored = options.latent_size      ? as_double(*options.latent_size) / (2 * head_size)
                        : options.values_in_keys ? as_double(sizes.key_size) / (2 * head_size)
                                                 : 1;
  return {{.batch = as_double(sizes.batch.elements()),
           .heads = as_double(sizes.heads),
           .kv_heads = options.latent_size ? 1 : as_double(sizes.kv_heads),
           .queries = as_double(sizes.queries),
           .keys = as_double(options.cached ? std::min(sizes.keys, reach - 1 + sizes.new_keys) : sizes.keys),
           .head_size = head_size,
           .causal = options.causal != Causal::none,
           .window = window,
           .cache_bytes = stored * element_bytes(options.cached ? call.types.other : call.in[1].type)},
          call.in[0].type,
          call.in.size() > 3,
          options.sink != AttentionSink::none,
          sizes.keys > sizes.new_keys,
          options.latent_size ? as_double(*options.latent_size) : 0};
}

constexpr RecurrentWork recurrent_work(const Recurrent<>& op, const Call& call) {
  const RecurrentSizes<Dim> sizes = op.sizes(call.in[0].shape);
  const double gates = sizes.gates * as_double(sizes.hidden), batch = as_double(sizes.batch);
  // A projection is as many more units of the step's product.
  return {
      product_work(1, as_double(sizes.steps) * batch, gates, as_double(sizes.inputs), call),
      product_work(1, batch, gates + (sizes.projected ? as_double(sizes.hidden) : 0), as_double(sizes.outputs), call),
      as_double(sizes.steps), static_cast<double>(sizes.directions)};
}

// Each pairwise contraction is a batched product.
template <class Visit>
void describe_einsum(const Einsum& op, const Call& call, Visit& visit) {
  const EinsumPlan<Dim> plan = op.plan(call.in);
  for (const auto& step : plan.steps) {
    const auto size = [&](auto labels) { return plan.elements<Count>(labels).to_double(); };
    visit(product_work(size(step.left & step.right & step.result), size(step.left & ~step.right),
                       size(step.right & ~step.left), size(step.contracted() & step.left & step.right), call));
  }
}

FLOPWISE_INLINE constexpr StreamWork function_work(const Pointwise& op, const Call& call) {
  const bool dear = facts(op.function).transcendentals > 0;
  const Duty duty = op.function == Unary::gelu_tanh ? Duty::tanh_gelu : dear ? Duty::dear_function : Duty::function;
  return plain_stream(duty, dear ? StreamKind::activation : StreamKind::elementwise, call);
}

FLOPWISE_INLINE constexpr StreamWork combining_work(bool multiplies, const Call& call) {
  const Dim all = call.out[0].elements();
  bool broadcasts = false, reads_two = true;
  for (const TensorSpec<>& x : call.in) {
    broadcasts = broadcasts || (x.elements() != all && x.elements() != 1);
    reads_two = reads_two && x.elements() == all;
  }
  const Duty duty = reads_two ? (multiplies ? Duty::gate : Duty::sum) : (multiplies ? Duty::scale : Duty::shift);
  return plain_stream(duty, broadcasts ? StreamKind::broadcast : StreamKind::elementwise, call);
}

FLOPWISE_INLINE constexpr StreamWork permuting_work(const Permute& op, const Call& call) {
  const int rank = call.in[0].rank();
  const auto source = [&](int axis) FLOPWISE_INLINE_LAMBDA { return (op.order[axis] + rank) % rank; };
  const bool keeps_last = rank == 0 || source(rank - 1) == rank - 1;
  const bool image =
      rank == 4 && source(0) == 0 && ((source(1) == 2 && source(2) == 3) || (source(1) == 3 && source(2) == 1));
  return plain_stream(image ? Duty::image_layout : Duty::permutation,
                      keeps_last ? StreamKind::broadcast : StreamKind::transpose, call);
}

// A row is what lies together in the result, from the joined axis in. In 16 bits an image's channels come last.
FLOPWISE_INLINE constexpr StreamWork joining_work(int axis, const Call& call) {
  const TensorSpec<>& y = call.out[0];
  const int from = axis < 0 ? axis + y.rank() : axis;
  const bool by_pixel = y.rank() == 4 && from == 1 && bit_size(y.type) <= 16;
  const double columns = as_double(by_pixel ? y.shape[1] : y.shape.elements(from, y.rank()));
  return stream_work(Duty::concat, stream_over(y, StreamKind::concat, columns, call), call);
}

template <class T>
FLOPWISE_INLINE constexpr StreamWork pooling_work(const T& op, const Call& call) {
  const TensorSpec<>&x = call.in[0], &y = call.out[0];
  const double area = std::max(1.0, as_double(x.elements()) / as_double(y.elements()));
  if constexpr (is_among<T, Reduce, ArgMax>) {
    const StreamKind kind = x.rank() == 4 && area > last_size(x) ? StreamKind::global_pool : StreamKind::reduction;
    return stream_work(Duty::reduction, stream_over(x, kind, area, call), call);
  } else {
    const double channels = as_double(channels_of(y, op.options.layout));
    if (as_double(y.elements()) == as_double(y.shape[0]) * channels)
      return stream_work(Duty::reduction, stream_over(x, StreamKind::global_pool, area, call), call);
    Stream stream =
        stream_over(y, op.kind == Pooling::max ? StreamKind::max_pool : StreamKind::average_pool, channels, call);
    stream.images = as_double(y.shape[0]);
    stream.taps = area;
    if constexpr (requires { op.kernel; }) stream.taps = as_double(op.kernel.template product<Dim>());
    return stream_work(Duty::pool, stream, call);
  }
}

template <class T>
FLOPWISE_INLINE constexpr StreamWork normalizing_work(const T& op, const Call& call) {
  const TensorSpec<>& x = call.in[0];
  const auto over = [&](Duty duty, StreamKind kind, double columns)
                        FLOPWISE_INLINE_LAMBDA { return stream_work(duty, stream_over(x, kind, columns, call), call); };
  if constexpr (std::is_same_v<T, BatchNorm>) {
    StreamWork work = over(op.uses_batch_statistics() ? Duty::batch_statistics : Duty::batch_norm,
                           StreamKind::batch_norm, as_double(channels_of(x, op.layout)));
    work.stream.images = as_double(x.shape[0]);
    return work;
  } else if constexpr (std::is_same_v<T, LayerNorm>) {
    return over(Duty::layer_norm, StreamKind::layer_norm, as_double(x.shape.elements(x.rank() - op.axes, x.rank())));
  } else if constexpr (std::is_same_v<T, RMSNorm>) {
    return over(Duty::rms_norm, StreamKind::rms_norm, as_double(x.shape.elements(x.rank() - op.axes, x.rank())));
  } else {
    return over(std::is_same_v<T, CrossEntropy> ? Duty::loss : Duty::softmax, StreamKind::softmax,
                x.rank() > 0 ? as_double(x.shape[op.axis]) : 1);
  }
}

// An op that writes into a part of its result touches only that part.
FLOPWISE_INLINE constexpr OtherWork other_work(const Call& call) {
  Stream stream = stream_over(call.out[0], StreamKind::broadcast, last_size(call.out[0]), call);
  const double written = std::max(1.0, call.written / stream.element_bytes);
  stream.columns = std::min(stream.columns, written);
  stream.rows = std::min(stream.rows, written / stream.columns);
  return {stream, call.flops};
}

// Whether there is anything to compute. The other rules divide by sizes, and so rely on it.
FLOPWISE_INLINE constexpr bool has_elements(const Call& call) {
  return !call.out.empty() && call.out[0].elements() != 0;
}

// Calls `visit` with the op's work, or for an einsum with that of each step. The call has elements. It follows
// `Forwards` as `Node::as` does, so a model and its graph agree.
template <class T, class Visit>
FLOPWISE_INLINE constexpr void describe(const T& op, const Call& call, Visit&& visit) {
  using latency::is_listed_in;
  if constexpr (requires { requires !std::is_same_v<typename T::Forwards, T>; }) {
    describe<typename T::Forwards>(op, call, visit);
  } else if constexpr (is_listed_in<T>(ConvolutionOps{} + ProductOps{} +
                                       OpList<flopwise::Attention<>, Recurrent<>>{})) {
    if (call.macs == 0) {
      visit(plain_stream(Duty::copy, StreamKind::broadcast, call));
    } else if constexpr (std::is_same_v<T, Linear<>>) {
      const double units = as_double(op.units);
      ProductWork work = product_work(1, as_double(call.out[0].elements()) / units, units, last_size(call.in[0]), call);
      work.kernel.bias = op.options.bias;
      visit(work);
    } else if constexpr (std::is_same_v<T, MatMul>) {
      visit(matmul_work(op, call));
    } else if constexpr (std::is_same_v<T, Einsum>) {
      describe_einsum(op, call, visit);
    } else if constexpr (std::is_same_v<T, flopwise::Attention<>>) {
      visit(attention_work(op, call));
    } else if constexpr (std::is_same_v<T, flopwise::Experts<>>) {
      const double width = last_size(call.in[0]);
      visit(ExpertsWork{{as_double(call.in[0].elements()) / width,
                         width,
                         as_double(op.hidden),
                         as_double(op.options.experts),
                         as_double(op.options.active),
                         op.options.gated,
                         {},
                         call.other_bytes},
                        call.types});
    } else if constexpr (std::is_same_v<T, Recurrent<>>) {
      visit(recurrent_work(op, call));
    } else {
      visit(convolution_work(op, call));
    }
  } else if constexpr (std::is_same_v<T, Pointwise>) {
    visit(function_work(op, call));
  } else if constexpr (std::is_same_v<T, Elementwise>) {
    visit(combining_work(op.function == Binary::multiply || op.function == Binary::divide, call));
  } else if constexpr (std::is_same_v<T, Where>) {
    visit(combining_work(false, call));
  } else if constexpr (is_among<T, PReLU, Quantize, Dequantize>) {
    visit(plain_stream(Duty::scale, StreamKind::broadcast, call));
  } else if constexpr (std::is_same_v<T, Cast>) {
    // PyTorch has a vectorised kernel only for narrowing.
    const bool widens = bit_size(call.out[0].type) > bit_size(call.in[0].type);
    const StreamKind kind = widens ? StreamKind::cast : StreamKind::elementwise;
    visit(stream_work(Duty::cast, stream_over(call.in[0], kind, last_size(call.in[0]), call), call));
  } else if constexpr (std::is_same_v<T, TrainingDropout>) {
    visit(plain_stream(Duty::dropout, StreamKind::activation, call));
  } else if constexpr (is_among<T, BatchNorm, LayerNorm, RMSNorm, Softmax, LogSoftmax, CrossEntropy>) {
    visit(normalizing_work(op, call));
  } else if constexpr (is_listed_in<T>(latency::PoolingOps{} + OpList<ArgMax>{})) {
    if (call.in[0].elements() != 0) visit(pooling_work(op, call));
  } else if constexpr (std::is_same_v<T, RotaryEmbedding<>>) {
    visit(plain_stream(Duty::rotation, StreamKind::broadcast, call));
  } else if constexpr (is_among<T, Concat, Stack>) {
    visit(joining_work(op.axis, call));
  } else if constexpr (is_among<T, Embedding<>, Gather>) {
    visit(plain_stream(Duty::lookup, StreamKind::elementwise, call));
  } else if constexpr (is_among<T, Slice<>, Split<>>) {
    visit(plain_stream(Duty::part, StreamKind::broadcast, call));
  } else if constexpr (std::is_same_v<T, Expand<>>) {
    visit(plain_stream(Duty::expansion, StreamKind::broadcast, call));
  } else if constexpr (std::is_same_v<T, Permute>) {
    visit(permuting_work(op, call));
  } else if constexpr (aliases<T>) {
    visit(NoWork{});
  } else if constexpr (is_listed_in<T>(MovementOps{} + RearrangingOps{} + SourceOps{})) {
    visit(plain_stream(Duty::copy, StreamKind::broadcast, call));
  } else {
    visit(other_work(call));
  }
}

}  // namespace flopwise::detail::gpu
