// What a measure is shown of each op.
#pragma once

#include <string_view>
#include <type_traits>

#include "flopwise/core/op.hpp"

namespace flopwise {

/// The element types of the two factors in an op's products.
struct OperandTypes {
  ElementType input = ElementType::float32;  ///< Of its first input.
  ElementType other = ElementType::float32;  ///< Of its weights; without any, of its state or else its second input.

  /// The type that the arithmetic runs in: the wider one, or of two as wide the floating-point one. So int4 weights on
  /// float16 activations are multiplied in float16.
  [[nodiscard]] FLOPWISE_INLINE constexpr ElementType arithmetic() const {
    const auto rank = [](ElementType type) FLOPWISE_INLINE_LAMBDA { return 2 * bit_size(type) + is_float(type); };
    return rank(other) > rank(input) ? other : input;
  }

  friend constexpr bool operator==(const OperandTypes&, const OperandTypes&) = default;
};

/// One op of a model, as a measure sees it. It is valid only during the call.
template <class T>
struct MeasuredOp {
  const T& op;     ///< The descriptor, with its options.
  Specs<Dim> in;   ///< Shapes and element types.
  Specs<Dim> out;  ///< The same of the results.
  Cost cost;       ///< What the op adds to the model's cost: a shared layer has weights only at its first use.
  OperandTypes types;

  /// The op's name, as in reports.
  [[nodiscard]] constexpr std::string_view name() const { return detail::op_name(op); }

  /// Whether the op only shows a tensor or a weight in some shape, so that nothing runs.
  [[nodiscard]] static constexpr bool is_view() { return detail::aliases<T>; }
};

namespace detail {

// `weights` and `state` are the types in force, and count only if the op owns some.
FLOPWISE_INLINE constexpr OperandTypes operand_types(Specs<Dim> in, const Precision& types, bool has_weights,
                                                     bool has_state) {
  const ElementType input = in.empty() ? types.activations : in[0].type;
  const ElementType second = in.size() > 1 ? in[1].type : input;
  return {input, has_weights ? types.weights : has_state ? types.state : second};
}

// What no engine can spare an op: its FLOPs, and the bytes of its weights, its state, and the model's inputs and
// outputs. Other activations may be fused away or stay in a cache. `bytes` is negative if the op reads only a part of
// such an activation; that means none.
struct CompulsoryWork {
  double flops = 0;
  double bytes = 0;
  ElementType type = ElementType::float32;

  friend constexpr bool operator==(const CompulsoryWork&, const CompulsoryWork&) = default;
};

}  // namespace detail
}  // namespace flopwise
