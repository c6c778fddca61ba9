// The rules of a measure, and a set of measures that run together.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "flopwise/model/liveness.hpp"
#include "flopwise/model/measured_op.hpp"
#include "flopwise/ops/pointwise.hpp"

namespace flopwise {

/// A block that `keyed` marks, as a measure's `block` rule sees it. It is valid only during the call.
struct MeasuredBlock {
  std::string_view name;
  std::span<const Dim> numbers;  ///< The rest of its key.
  Specs<Dim> in;
};

namespace detail {

// A measure of the library whose terms alone mean nothing has `term` in place of a call, so that none can wrap it.
template <class M, class T>
FLOPWISE_INLINE constexpr auto term_of(const M& measure, const MeasuredOp<T>& op) -> decltype(measure(op)) {
  static_assert(std::is_same_v<std::unwrap_reference_t<M>, M>, "give a measure itself: std::ref would hide its rules");
  return measure(op);
}
template <class M, class T>
requires(!std::is_invocable_v<const M&, const MeasuredOp<T>&>)
    FLOPWISE_INLINE constexpr auto term_of(const M& measure, const MeasuredOp<T>& op) -> decltype(measure.term(op)) {
  return measure.term(op);
}

}  // namespace detail

/// A measure is a const callable that takes any `MeasuredOp` and gives that op's term of a sum:
///
///     [](const auto& op) { return op.cost.macs * bit_size(op.types.other); }
///
/// Integers add up in a `Count`, floating-point numbers in a `double`, and anything else in its own type, from `{}`
/// with `+=`. A term may depend on nothing but the op and the measure's own settings. Where they apply, it also has:
///
///     Sum                   another type to add up in, which takes `+= term` and `+= Sum`
///     block(block, sum)     the Sum of a `MeasuredBlock`, given that of the ops in it
///     result(sum)           what to report in place of the sum
///
/// To read an option that only some ops have, write `if constexpr (requires { op.op.kernel; })`. `TimeOn` and
/// `BlockTimes` are more than a term for each op, so they cannot be called or wrapped. Scale their results instead.
template <class M>
concept Measure = requires(const M& measure, const MeasuredOp<Pointwise>& op) {
  detail::term_of(measure, op);
};

/// Measures that run together in one pass, with cost and peak memory: `Measures{BitOperations{}, TimeOn(device)}`.
template <Measure... Ms>
struct Measures {
  std::tuple<Ms...> list;
  MemoryOptions memory{};

  constexpr explicit Measures(Ms... measures) : list(std::move(measures)...) {}

  /// The same measures, with other options for peak memory.
  [[nodiscard]] constexpr Measures with(const MemoryOptions& options) const {
    Measures copy = *this;
    copy.memory = options;
    return copy;
  }
};

namespace detail {

template <class Term>
using Widened = std::conditional_t<std::is_integral_v<Term>, Count,
                                   std::conditional_t<std::is_floating_point_v<Term>, double, Term>>;

template <class M, class T>
using TermOf = std::remove_cvref_t<decltype(term_of(std::declval<const M&>(), std::declval<const MeasuredOp<T>&>()))>;

template <class M>
struct SumType {
  using Type = Widened<TermOf<M, Pointwise>>;
};
template <class M>
requires requires { typename M::Sum; }
struct SumType<M> {
  using Type = typename M::Sum;
};
template <class M>
using SumOf = typename SumType<M>::Type;

// These hold for a rule that is not const too, so that it stops the compiler and is not passed over.
template <class M>
concept SeesBlocks = requires {
  &M::block;
}
|| requires(M& measure, const MeasuredBlock& block, SumOf<M>& sum) { measure.block(block, sum); };
template <class M>
concept HasResult = requires {
  &M::result;
}
|| requires(M& measure, SumOf<M>& sum) { measure.result(sum); };

// A measure of the library that also charges each op's `CompulsoryWork`, by its member `compulsory`, if its
// `charges_compulsory()` says so.
template <class M>
concept SeesCompulsoryWork = requires(const M& measure, const CompulsoryWork& work) {
  measure.compulsory(work);
};

template <class M, class T>
FLOPWISE_INLINE constexpr void add_term(SumOf<M>& sum, const M& measure, const MeasuredOp<T>& op) {
  static_assert(std::is_same_v<Widened<TermOf<M, T>>, Widened<TermOf<M, Pointwise>>>,
                "a measure gives the same type for every op: state it, as in [](const auto& op) -> double");
  sum += term_of(measure, op);
}

// A measure of the library may need the whole model again, and has `whole(sum, model, inputs...)` for that.
template <class M, class Model, class... Inputs>
FLOPWISE_INLINE constexpr auto result_of(const M& measure, const SumOf<M>& sum, Model& model, const Inputs&... inputs) {
  if constexpr (requires { measure.whole(sum, model, inputs...); })
    return measure.whole(sum, model, inputs...);
  else if constexpr (HasResult<M>)
    return measure.result(sum);
  else
    return sum;
}

template <class M>
struct ResultType {
  using Type = SumOf<M>;
};
template <HasResult M>
struct ResultType<M> {
  using Type = decltype(std::declval<const M&>().result(std::declval<const SumOf<M>&>()));
};
template <class M>
using ResultOf = typename ResultType<M>::Type;

// Calls `visit` with the first element of each tuple, then with the second of each, and so on.
template <class Visit, class First, class... Rest>
FLOPWISE_INLINE constexpr void for_each_in_tuples(Visit&& visit, First& first, Rest&... rest) {
  [[maybe_unused]] const auto at = [&]<std::size_t Index>(std::integral_constant<std::size_t, Index>)
                                       FLOPWISE_INLINE_LAMBDA { visit(get<Index>(first), get<Index>(rest)...); };
  [&]<std::size_t... Index>(std::index_sequence<Index...>) FLOPWISE_INLINE_LAMBDA {
    (at(std::integral_constant<std::size_t, Index>{}), ...);
  }
  (std::make_index_sequence<std::tuple_size_v<First>>{});
}

}  // namespace detail
}  // namespace flopwise
