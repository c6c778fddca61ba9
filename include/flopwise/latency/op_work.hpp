#pragma once
// The work of one op on an engine whose kernels are unknown: its kind, and a few amounts that each have a price.

#include <array>
#include <cstddef>
#include <type_traits>

#include "flopwise/model/measured_op.hpp"
#include "flopwise/ops/conv.hpp"

namespace flopwise::detail::latency {

enum class OpKind : std::size_t { convolution, pointwise, depthwise, other };
inline constexpr std::size_t op_kinds = 4, op_amounts = 4;

// The rates are those of each kind's amounts, and then that of a pass.
inline constexpr std::size_t op_rates = op_kinds * op_amounts + 1;

struct OpWork {
  OpKind kind = OpKind::other;
  std::array<double, op_amounts> amounts{};
};

template <class T>
FLOPWISE_INLINE constexpr OpWork work_of(const MeasuredOp<T>& seen) {
  const Cost& cost = seen.cost;
  OpKind kind = OpKind::other;
  if constexpr (requires { seen.op.connections(seen.in[0]); })
    kind = seen.op.connections(seen.in[0]).inputs_per_group == 1 ? OpKind::depthwise : OpKind::convolution;
  return {
      kind,
      {aliases<T> ? 0.0 : 1.0, cost.flops().to_double(), cost.bytes_read.to_double(), cost.bytes_written.to_double()}};
}

}  // namespace flopwise::detail::latency
