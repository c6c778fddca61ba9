#pragma once

#include <array>
#include <type_traits>

#include "flopwise/core/tensor_spec.hpp"

namespace flopwise {
namespace detail {

// A broken requirement. The rule is a string literal in which {0}, {1} and {2} stand for the values.
struct Violation {
  const char* rule = nullptr;
  std::array<Dim, 3> values{};
};

// Importers tell this rule from the others by its address: a model that breaks it is sound, but cannot be counted.
inline constexpr const char rank_rule[] = "a tensor has more than 8 axes";

// Not constexpr on purpose. The compiler's notes on this call lead to the line that states the rule.
inline void this_model_breaks_a_rule() {}

// The requirements on what is never symbolic: ranks, axes, options.
class StructureChecker {
 public:
  // Notes only whether all requirements held, which is all that a model without errors pays for.
  constexpr StructureChecker() = default;
  // Also keeps the first violation, and may stop constant evaluation on it.
  constexpr StructureChecker(Violation& first, bool stop_compiler) : first_(&first), stop_compiler_(stop_compiler) {}

  /// Whether every requirement so far has held.
  [[nodiscard]] FLOPWISE_INLINE constexpr bool ok() const { return ok_; }

  /// Requires a condition on ranks, axes or options. `rule` is a string literal that says what is wrong, in which
  /// `{0}`, `{1}` and `{2}` stand for the values. Like every requirement, it returns whether it held.
  FLOPWISE_INLINE constexpr bool that(bool holds, const char* rule, Dim a = 0, Dim b = 0, Dim c = 0) {
    if (holds) [[likely]]
      return true;
    if (first_ != nullptr && ok_) *first_ = {rule, {a, b, c}};
    if (std::is_constant_evaluated() && stop_compiler_) this_model_breaks_a_rule();
    ok_ = false;
    return false;
  }

  /// Requires exactly `wanted` axes.
  template <class D>
  FLOPWISE_INLINE constexpr bool rank(const TensorSpec<D>& x, int wanted) {
    return that(x.rank() == wanted, "the input has {0} axes but needs {1}", x.rank(), wanted);
  }

  /// Requires `wanted` axes or more.
  template <class D>
  FLOPWISE_INLINE constexpr bool rank_at_least(const TensorSpec<D>& x, int wanted) {
    return that(x.rank() >= wanted, "the input has {0} axes but needs at least {1}", x.rank(), wanted);
  }

  /// Requires that a tensor of rank `axes` has the axis `index`, which may count from the end.
  FLOPWISE_INLINE constexpr bool axis(Dim index, int axes) {
    return that(index >= -axes && index < axes, "axis {0} is out of range for {1} axes", index, axes);
  }

 private:
  Violation* first_ = nullptr;
  bool stop_compiler_ = false;
  bool ok_ = true;
};

}  // namespace detail

/// How a shape rule states its requirements. On symbolic sizes, one that cannot be decided counts as holding and
/// stays with the formula. A rule may go on after a broken one, but must return before it reads a missing axis.
template <class D>
class Checker;

template <>
class Checker<Dim> : public detail::StructureChecker {
 public:
  using StructureChecker::StructureChecker;

  /// Requires `a == b`; they are `{0}` and `{1}` in the rule's text.
  FLOPWISE_INLINE constexpr bool equal(Dim a, Dim b, const char* rule) { return that(a == b, rule, a, b); }
  /// Requires `a >= b`.
  FLOPWISE_INLINE constexpr bool at_least(Dim a, Dim b, const char* rule) { return that(a >= b, rule, a, b); }
  /// Requires `a > 0`.
  FLOPWISE_INLINE constexpr bool positive(Dim a, const char* rule) { return that(a > 0, rule, a); }
  /// Requires that `b` is positive and divides `a`.
  FLOPWISE_INLINE constexpr bool divisible(Dim a, Dim b, const char* rule) {
    return that(b > 0 && (a == b || a % b == 0), rule, a, b);
  }

  /// `a + b`, required to fit in a size.
  FLOPWISE_INLINE constexpr Dim sum(Dim a, Dim b) {
    Dim result = 0;
    return that(!detail::sum_overflows(a, b, result), "the size {0} + {1} is past 2^63", a, b) ? result : 1;
  }
  /// `a * b`, required to fit in a size.
  FLOPWISE_INLINE constexpr Dim product(Dim a, Dim b) {
    Dim result = 0;
    return that(!detail::product_overflows(a, b, result), "the size {0} * {1} is past 2^63", a, b) ? result : 1;
  }
  /// The size that two axes broadcast to. They are required to be equal, or one of them 1.
  FLOPWISE_INLINE constexpr Dim broadcast(Dim a, Dim b) {
    if (a == b || b == 1) return a;
    that(a == 1, "sizes {0} and {1} do not broadcast", a, b);
    return b;
  }

  /// Requires that a tensor can have this shape.
  FLOPWISE_INLINE constexpr bool possible(const Shape<>& shape) {
    if (shape.possible()) [[likely]]
      return true;
    that(!shape.overfull(), detail::rank_rule);
    that(shape.elements() != detail::negative_size, "a tensor has a negative size");
    return that(false, "a tensor has 2^63 elements or more");
  }
};

/// The position of an axis that may count from the end.
FLOPWISE_INLINE constexpr int axis_index(Dim axis, int rank) { return static_cast<int>(axis < 0 ? axis + rank : axis); }

}  // namespace flopwise
