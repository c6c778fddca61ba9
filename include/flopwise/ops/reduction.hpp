// Ops along axes: reductions, softmax, running sums and selections.
//
// A reduction over n elements is n operations from its neutral element, as a dot product of length k is k MACs.
#pragma once

#include <cstdint>

#include "flopwise/ops/axes.hpp"
#include "flopwise/ops/functions.hpp"

namespace flopwise {

/// What `Reduce` computes.
enum class Reduction : std::uint8_t {
  sum,
  mean,
  max,
  min,
  product,
  sum_of_squares,
  l1,           ///< The sum of absolute values.
  l2,           ///< The root of the sum of squares.
  log_sum,      ///< log(sum(x))
  log_sum_exp,  ///< m + log(sum(exp(x - m))), with m the maximum.
  any,
  all,
};

/// Reduces over some axes, or over all if none is named: `Reduce{Reduction::mean, {2, 3}}`. The result lacks those
/// axes, unless `keep_dims` keeps them at size 1.
struct Reduce {
  using Forwards = Reduce;

  Reduction kind = Reduction::sum;
  Axes axes{};
  bool keep_dims = false;

  [[nodiscard]] constexpr const char* name() const {
    constexpr std::array names{"ReduceSum",     "ReduceMean",         "ReduceMax", "ReduceMin",
                               "ReduceProduct", "ReduceSumOfSquares", "ReduceL1",  "ReduceL2",
                               "ReduceLogSum",  "ReduceLogSumExp",    "ReduceAny", "ReduceAll"};
    return names[static_cast<std::size_t>(kind)];
  }

  /// Whether `axis` of an input of that rank is reduced.
  [[nodiscard]] constexpr bool reduces(int axis, int rank) const { return axes.empty() || axes.contains(axis, rank); }

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const int rank = in[0].rank();
    if (!axes.distinct(check, rank)) return {};
    Shape<D> sizes;
    for (int axis = 0; axis < rank; ++axis) {
      if (!reduces(axis, rank))
        sizes.push_back(in[0].shape[axis]);
      else if (keep_dims)
        sizes.push_back(D(1));
    }
    return in[0].with(sizes);
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    const N inputs(in[0].elements());
    const N outputs(out[0].elements());
    switch (kind) {
      case Reduction::sum:
      case Reduction::l1: work = {.adds = inputs}; break;
      case Reduction::mean: work = {.adds = inputs, .divides = outputs}; break;
      case Reduction::max:
      case Reduction::min: work = {.compares = inputs}; break;
      case Reduction::product: work = {.multiplies = inputs}; break;
      case Reduction::sum_of_squares: work = {.adds = inputs, .multiplies = inputs}; break;
      case Reduction::l2: work = {.adds = inputs, .multiplies = inputs, .transcendentals = outputs}; break;
      case Reduction::log_sum: work = {.adds = inputs, .transcendentals = outputs}; break;
      case Reduction::log_sum_exp:
        work = {.adds = inputs + inputs + outputs, .compares = inputs, .transcendentals = inputs + outputs};
        break;
      case Reduction::any:
      case Reduction::all: break;
    }
  }
};

/// Options of `ReduceSum` and its kin.
struct ReduceOptions {
  bool keep_dims = false;  ///< Keeps the reduced axes, at size 1.
};

namespace detail {

// A reduction whose kind is part of its type. `keep_dims` is never a plain argument, which would read
// `ReduceMean(2, 3)` as axis 2 and true.
template <Reduction Kind>
struct ReduceOfKind : Reduce {
  constexpr ReduceOfKind() : Reduce{Kind} {}
  constexpr explicit ReduceOfKind(const Axes& over, ReduceOptions chosen = {}) : Reduce{Kind, over, chosen.keep_dims} {}
  // Without this one, `{2}` could be the axes or a reduction to copy.
  constexpr explicit ReduceOfKind(const Dim (&over)[1]) : Reduce{Kind, over[0]} {}  // NOLINT(*-avoid-c-arrays)
};

}  // namespace detail

/// Each reduction has a name of its own: `ReduceSum{}` over all axes, `ReduceMax(-1)`,
/// `ReduceMean({2, 3}, {.keep_dims = true})`. See `Reduce`.
///@{
using ReduceSum = detail::ReduceOfKind<Reduction::sum>;
using ReduceMean = detail::ReduceOfKind<Reduction::mean>;
using ReduceMax = detail::ReduceOfKind<Reduction::max>;
using ReduceMin = detail::ReduceOfKind<Reduction::min>;
using ReduceProduct = detail::ReduceOfKind<Reduction::product>;
using ReduceSumOfSquares = detail::ReduceOfKind<Reduction::sum_of_squares>;
using ReduceL1 = detail::ReduceOfKind<Reduction::l1>;
using ReduceL2 = detail::ReduceOfKind<Reduction::l2>;
using ReduceLogSum = detail::ReduceOfKind<Reduction::log_sum>;
using ReduceLogSumExp = detail::ReduceOfKind<Reduction::log_sum_exp>;
using ReduceAny = detail::ReduceOfKind<Reduction::any>;
using ReduceAll = detail::ReduceOfKind<Reduction::all>;
///@}

/// Computes `exp(x - m) / sum(exp(x - m))` along an axis, with m the maximum.
struct Softmax {
  static constexpr const char* name = "Softmax";
  static constexpr bool in_place = true;

  int axis = -1;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.axis(axis, in[0].rank());
    return in[0];
  }

  // For each element: a compare for the maximum, a subtraction, an exp, an add for the sum, and a divide.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    const N n(in[0].elements());
    work = {.adds = n + n, .divides = n, .compares = n, .transcendentals = n};
  }
};

/// Computes `(x - m) - log(sum(exp(x - m)))` along an axis, with m the maximum.
struct LogSoftmax {
  static constexpr const char* name = "LogSoftmax";
  static constexpr bool in_place = true;

  int axis = -1;

  template <class D>
  FLOPWISE_INLINE constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    return Softmax{axis}.shape(check, in);
  }

  // As softmax, with a subtraction in place of the divide, and one log for each line.
  template <class N, class D>
  FLOPWISE_INLINE constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    const N n(in[0].elements());
    work = {.adds = n * N(3), .compares = n, .transcendentals = n + detail::lines_along<N>(in[0].shape, axis)};
  }
};

/// The int64 position of the largest, or smallest, element along an axis. The result lacks that axis, unless
/// `keep_dims` keeps it at size 1.
struct ArgMax {
  int axis = -1;
  bool keep_dims = false;
  bool smallest = false;
  bool last_of_equals = false;  ///< Gives the last position of a tie, not the first.

  [[nodiscard]] constexpr const char* name() const { return smallest ? "ArgMin" : "ArgMax"; }

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.axis(axis, in[0].rank())) return {};
    check.positive(in[0].shape[axis], "an axis of size {0} has no largest or smallest element");
    return {Reduce{Reduction::max, axis, keep_dims}.shape(check, in).shape, ElementType::int64};
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.compares = N(in[0].elements());
  }
};

/// The int64 position of the smallest element along an axis. A graph keeps it as an `ArgMax` with `smallest` set.
struct ArgMin {
  // It cannot derive from ArgMax, as a base's fields cannot be designated: `ArgMin{.axis = 1}`.
  using KeptAs = ArgMax;
  static constexpr const char* name = "ArgMin";

  int axis = -1;
  bool keep_dims = false;
  bool last_of_equals = false;

  constexpr operator ArgMax() const { return {axis, keep_dims, true, last_of_equals}; }

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    return operator ArgMax().shape(check, in);
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    operator ArgMax().cost(work, in, out);
  }
};

/// The running sum along an axis.
struct CumSum {
  static constexpr const char* name = "CumSum";

  int axis = -1;
  bool exclusive = false;  ///< Leaves each element out of its own sum.
  bool reverse = false;    ///< Runs from the end.

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.axis(axis, in[0].rank());
    return in[0];
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.adds = N(in[0].elements());
  }
};

/// Gives two tensors: the `k` largest, or smallest, elements along an axis in order, and their int64 positions.
struct TopK {
  static constexpr const char* name = "TopK";

  Size<Dim> k = 1;
  int axis = -1;
  bool smallest = false;

  template <class D>
  constexpr std::array<TensorSpec<D>, 2> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.axis(axis, in[0].rank())) return {};
    check.at_least(in[0].shape[axis], D(k), "an axis of size {0} has no {1} elements to select");
    const Shape<D> sizes = in[0].shape.with(axis, D(k));
    return {in[0].with(sizes), TensorSpec<D>(sizes, ElementType::int64)};
  }

  // k passes over the line, so that the count does not depend on the data.
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    work.compares = N(in[0].elements()) * N(k);
  }
};

}  // namespace flopwise
