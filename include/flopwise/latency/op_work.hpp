#pragma once
// The work of one op on an engine whose kernels are unknown: its kind, and a few amounts that each have a price.

#include <algorithm>
#include <array>
#include <cstddef>
#include <type_traits>

#include "flopwise/model/any_op.hpp"
#include "flopwise/model/measured_op.hpp"
#include "flopwise/ops/conv.hpp"
#include "flopwise/ops/matmul.hpp"
#include "flopwise/ops/normalization.hpp"
#include "flopwise/ops/pointwise.hpp"
#include "flopwise/ops/pooling.hpp"
#include "flopwise/ops/reduction.hpp"

namespace flopwise::detail::latency {

// Ops that engines run on different kernels. A kind does not depend on how a layer is spelled: `Linear` and a 1x1
// convolution are both projections. The first four come again as ragged, for a width that does not fill whole vectors.
enum class OpKind : std::size_t {
  convolution,
  projection,
  grouped,
  depthwise,
  ragged_convolution,
  ragged_projection,
  ragged_grouped,
  ragged_depthwise,
  product,  // any other op with MACs
  batch_norm,
  clamp,       // an activation of one or two plain operations
  curve,       // any other activation
  arithmetic,  // any other op with FLOPs
  pool,
  norm,
  copy,  // any other op
};
inline constexpr std::array op_kind_names{"convolution",
                                          "projection",
                                          "grouped",
                                          "depthwise",
                                          "ragged_convolution",
                                          "ragged_projection",
                                          "ragged_grouped",
                                          "ragged_depthwise",
                                          "product",
                                          "batch_norm",
                                          "clamp",
                                          "curve",
                                          "arithmetic",
                                          "pool",
                                          "norm",
                                          "copy"};
static_assert(op_kind_names.size() == static_cast<std::size_t>(OpKind::copy) + 1);

inline constexpr auto ragged_offset = static_cast<std::size_t>(OpKind::ragged_convolution);
inline constexpr Dim vector_width = 16;

FLOPWISE_INLINE constexpr bool has_filters(OpKind kind) { return kind < OpKind::product; }

// An op's activations cost more once they outgrow a cache, or a GPU's time to launch a kernel. So the bytes beyond each
// of two sizes have a further price.
enum class OpAmount : std::size_t { call, flop, input_byte, output_byte, weight_byte, large_byte, huge_byte };
inline constexpr std::array op_amount_names{"call",        "flop",       "input_byte", "output_byte",
                                            "weight_byte", "large_byte", "huge_byte"};
static_assert(op_amount_names.size() == static_cast<std::size_t>(OpAmount::huge_byte) + 1);
inline constexpr double large_bytes = 1 << 18, huge_bytes = 1 << 20;

// Arithmetic in 32 bits or more, in 16, and in 8 or fewer.
inline constexpr std::array op_precision_names{"32-bit", "16-bit", "8-bit"};

// A term is an amount of a kind at a precision. The last one is the pass itself.
inline constexpr std::size_t op_amounts = op_amount_names.size(), op_kinds = op_kind_names.size();
inline constexpr std::size_t pass_term = op_precision_names.size() * op_kinds * op_amounts, op_terms = pass_term + 1;

// What a term below `pass_term` stands for.
struct OpTerm {
  std::size_t precision;
  OpKind kind;
  OpAmount amount;

  explicit constexpr OpTerm(std::size_t term)
      : precision(term / op_amounts / op_kinds),
        kind(static_cast<OpKind>(term / op_amounts % op_kinds)),
        amount(static_cast<OpAmount>(term % op_amounts)) {}
};

// Of one run of an op.
struct OpWork {
  OpKind kind = OpKind::copy;
  ElementType type = ElementType::float32;
  bool is_view = false;  // Nothing is called, though an activation that was fused keeps its FLOPs.
  double flops = 0, read = 0, written = 0;
  double weights = 0;  // The part of `read` that is filters.

  [[nodiscard]] FLOPWISE_INLINE constexpr bool is_idle() const { return is_view && flops == 0; }
  [[nodiscard]] FLOPWISE_INLINE constexpr double activation_bytes() const { return read - weights + written; }

  [[nodiscard]] FLOPWISE_INLINE constexpr std::size_t first_term() const {
    const std::size_t precision = bit_size(type) > 16 ? 0 : bit_size(type) > 8 ? 1 : 2;
    return (precision * op_kinds + static_cast<std::size_t>(kind)) * op_amounts;
  }

  [[nodiscard]] FLOPWISE_INLINE constexpr double amount(OpAmount which) const {
    switch (which) {
      case OpAmount::call: return is_view ? 0 : 1;
      case OpAmount::flop: return flops;
      case OpAmount::input_byte: return read - weights;
      case OpAmount::output_byte: return written;
      case OpAmount::weight_byte: return weights;
      case OpAmount::large_byte: return activation_bytes() > large_bytes ? activation_bytes() - large_bytes : 0;
      default: return activation_bytes() > huge_bytes ? activation_bytes() - huge_bytes : 0;
    }
  }
};

FLOPWISE_INLINE constexpr double as_real(const Count& count) {
  return count.fits_int64() ? static_cast<double>(count.to_int64()) : count.to_double();
}

// An op's work as its cost alone shows it.
FLOPWISE_INLINE constexpr OpWork plain_work(const Cost& cost, ElementType type, bool is_view) {
  OpWork work{
      .type = type, .is_view = is_view, .read = as_real(cost.bytes_read), .written = as_real(cost.bytes_written)};
  bool counted = false;
  const auto add = [&](const Count& count, double each) FLOPWISE_INLINE_LAMBDA {
    if (count == Count{}) return;
    work.flops += each * as_real(count);
    counted = true;
  };
  add(cost.macs, 2);
  add(cost.adds, 1);
  add(cost.multiplies, 1);
  add(cost.divides, 1);
  add(cost.compares, 1);
  add(cost.transcendentals, 1);
  work.kind = cost.macs != Count{} ? OpKind::product : counted ? OpKind::arithmetic : OpKind::copy;
  return work;
}

using FilterOps = OpList<Conv<2>, Linear<>, DepthwiseConv<2>, Conv<1>, Conv<3>, DepthwiseConv<1>, DepthwiseConv<3>,
                         ConvTranspose<1>, ConvTranspose<2>, ConvTranspose<3>>;
using PoolingOps =
    OpList<Pool<1>, Pool<2>, Pool<3>, AdaptivePool<1>, AdaptivePool<2>, AdaptivePool<3>, GlobalPool, Reduce>;
using NormalizingOps = OpList<LayerNorm, RMSNorm, GroupNorm<>, InstanceNorm, LocalResponseNorm, Softmax, LogSoftmax>;

// The ops whose kind their cost does not show.
using KindedOps = decltype(OpList<BatchNorm, Pointwise>{} + FilterOps{} + PoolingOps{} + NormalizingOps{});

template <class T, class... Ops>
constexpr bool is_listed_in(OpList<Ops...> /*list*/) {
  return (std::is_same_v<T, Ops> || ...);
}

template <int Rank>
FLOPWISE_INLINE constexpr bool is_one_tap(const PerAxis<Rank>& kernel) {
  Dim bits = 0;
  unrolled<Rank>([&](std::size_t axis) FLOPWISE_INLINE_LAMBDA { bits |= kernel.values[axis]; });
  return bits == 1;
}

FLOPWISE_INLINE constexpr void set_filters(OpWork& work, OpKind kind, Dim width, const TensorSpec<>& input) {
  work.kind = static_cast<OpKind>(static_cast<std::size_t>(kind) + (width % vector_width == 0 ? 0 : ragged_offset));
  const double weights = work.read - static_cast<double>(input.elements()) * (bit_size(input.type) / 8.0);
  work.weights = weights > 0 ? weights : 0;
}

// Gives plain work the kind of its op. It follows `Forwards` as `Node::as` does, so a model and its graph agree.
template <class T>
FLOPWISE_INLINE constexpr void set_kind(OpWork& work, const T& op, Specs<Dim> in) {
  if constexpr (requires { requires !std::is_same_v<typename T::Forwards, T>; }) {
    set_kind<typename T::Forwards>(work, op, in);
  } else if constexpr (std::is_same_v<T, Linear<>>) {
    set_filters(work, OpKind::projection, Dim(op.units), in[0]);
  } else if constexpr (is_listed_in<T>(FilterOps{})) {
    const ConvChannels<Dim> channels = op.connections(in[0]);
    const bool depthwise = channels.groups > 1 && channels.inputs_per_group == 1;
    const OpKind kind = depthwise               ? OpKind::depthwise
                        : channels.groups > 1   ? OpKind::grouped
                        : is_one_tap(op.kernel) ? OpKind::projection
                                                : OpKind::convolution;
    set_filters(work, kind, depthwise ? channels.filters : channels.filters_per_group, in[0]);
  } else if constexpr (std::is_same_v<T, Pointwise>) {
    const FunctionFacts each = facts(op.function);
    const bool plain = each.transcendentals == 0 && each.adds + each.multiplies + each.divides + each.compares <= 2;
    work.kind = plain ? OpKind::clamp : OpKind::curve;
  } else if constexpr (std::is_same_v<T, BatchNorm>) {
    work.kind = OpKind::batch_norm;
  } else if constexpr (is_listed_in<T>(PoolingOps{})) {
    work.kind = OpKind::pool;
  } else if constexpr (is_listed_in<T>(NormalizingOps{})) {
    work.kind = OpKind::norm;
  }
}

template <class T>
FLOPWISE_INLINE constexpr OpWork work_of(const MeasuredOp<T>& seen) {
  OpWork work = plain_work(seen.cost, seen.types.arithmetic(), aliases<T>);
  set_kind<typename Kept<T>::Type>(work, seen.op, seen.in);
  return work;
}

}  // namespace flopwise::detail::latency
