// Losses. Each takes a prediction and a target.
#pragma once

#include <cstdint>

#include "flopwise/ops/axes.hpp"

namespace flopwise {

/// What becomes of a loss's terms.
enum class LossReduction : std::uint8_t { mean, sum, none };

namespace detail {

template <class N>
constexpr void charge_reduction(Work<N>& work, LossReduction reduction, const N& terms) {
  if (reduction != LossReduction::none) work.adds += terms;
  if (reduction == LossReduction::mean) work.divides += N(1);
}

template <class D>
constexpr void require_target(Checker<D>& check, const Shape<D>& target, const Shape<D>& wanted) {
  if (!check.that(target.rank() == wanted.rank(), "the target has {0} axes but needs {1}", target.rank(),
                  wanted.rank()))
    return;
  for (int axis = 0; axis < wanted.rank(); ++axis)
    check.equal(target[axis], wanted[axis], "the target has size {0} where the prediction has {1}");
}

}  // namespace detail

/// The cross-entropy of logits along `axis`. The target holds class indices and lacks that axis, or holds probabilities
/// and has the logits' shape. The result is a scalar, or without a reduction one loss for each prediction.
struct CrossEntropy {
  static constexpr const char* name = "CrossEntropy";
  static constexpr Arity arity{2};

  int axis = -1;
  LossReduction reduction = LossReduction::mean;

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const Shape<D>& x = in[0].shape;
    if (!check.axis(axis, x.rank())) return {};
    check.positive(x[axis], "there are {0} classes, but must be at least one");
    const int at = axis_index(axis, x.rank());
    const auto lines = Shape<D>::generate(x.rank() - 1, [&](int i) { return x[i < at ? i : i + 1]; });
    detail::require_target(check, in[1].shape, in[1].rank() == x.rank() ? x : lines);
    return in[0].with(reduction == LossReduction::none ? lines : Shape<D>{});
  }

  // Each logit takes a compare, a subtraction, an exp and an add, and each line a log. Then one subtraction gives
  // the loss of a class: of the target's, or of every class, weighted and summed.
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    const N n(in[0].elements());
    const N lines = detail::lines_along<N>(in[0].shape, axis);
    const bool probabilities = in[1].rank() == in[0].rank();
    work = {.adds = n + n + (probabilities ? n + n : lines),
            .multiplies = probabilities ? n : N(0),
            .compares = n,
            .transcendentals = n + lines};
    detail::charge_reduction(work, reduction, lines);
  }
};

/// Computes `(prediction - target)^2` on two tensors of one shape. The result is a scalar, or without a reduction has
/// that shape.
struct SquaredError {
  static constexpr const char* name = "SquaredError";
  static constexpr Arity arity{2};

  LossReduction reduction = LossReduction::mean;

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    detail::require_target(check, in[1].shape, in[0].shape);
    return reduction == LossReduction::none ? in[0] : in[0].with(Shape<D>{});
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    const N n(in[0].elements());
    work = {.adds = n, .multiplies = n};
    detail::charge_reduction(work, reduction, n);
  }
};

}  // namespace flopwise
