// Einsum along its plan: the operands of each step are laid out as stacks of matrices, and multiplied.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <utility>
#include <vector>

#include "flopwise/eigen/kernels/common.hpp"
#include "flopwise/ops/einsum.hpp"

namespace flopwise {
namespace detail {

template <class S>
class EinsumRun {
  using Plan = EinsumPlan<Dim>;
  using Labels = Plan::Labels;
  using Order = std::vector<std::size_t>;

 public:
  explicit EinsumRun(Plan plan) : plan_(std::move(plan)) {}

  void run(KernelCall<S>& call) const {
    Labelled result = operand(call.input(0), plan_.operands[0]);
    for (std::size_t i = 0; i < plan_.steps.size(); ++i)
      result = product(result, operand(call.input(i + 1), plan_.operands[i + 1]), plan_.steps[i]);
    const Order order(plan_.output.axes.data(), plan_.output.axes.data() + plan_.output.rank);
    Shape<> shape;
    for (const std::size_t label : order) shape.push_back(plan_.sizes[label]);
    call.output(arranged(result, order).view(shape));
  }

 private:
  // Values addressed by labels, of which there may be more than a shape has axes.
  struct Labelled {
    NdArray<S> values;
    std::array<Dim, Plan::label_count> steps{};
  };

  [[nodiscard]] Dim count(Labels labels) const { return plan_.elements<Count>(labels).to_int64(); }

  static Order in_order(std::initializer_list<Labels> groups) {
    Order order;
    for (const Labels group : groups)
      for (std::size_t label = 0; label < Plan::label_count; ++label)
        if ((group & Plan::bit(label)) != 0) order.push_back(label);
    return order;
  }

  [[nodiscard]] Labelled zeros(const Order& order) const {
    Labelled x;
    Count step = 1;
    for (auto label = order.rbegin(); label != order.rend(); ++label) {
      x.steps[*label] = step.to_int64();
      step = step * plan_.sizes[*label];
    }
    x.values = NdArray<S>(Shape{step.to_int64()});
    return x;
  }

  // A row-major copy with the labels in that order.
  [[nodiscard]] NdArray<S> arranged(const Labelled& x, const Order& order) const {
    NdArray<S> y = zeros(order).values;
    for (Dim i = 0; i < y.size(); ++i) {
      Dim offset = 0;
      Dim rest = i;
      for (auto label = order.rbegin(); label != order.rend(); ++label) {
        offset += rest % plan_.sizes[*label] * x.steps[*label];
        rest /= plan_.sizes[*label];
      }
      y[i] = x.values[offset];
    }
    return y;
  }

  // The steps of a repeated label add up to that of the diagonal.
  [[nodiscard]] Labelled operand(const NdArray<S>& x, const Plan::Term& term) const {
    Labelled given{x.view(x.shape())};
    for (int axis = 0; axis < x.rank(); ++axis)
      given.steps[term.axes[static_cast<std::size_t>(axis)]] += x.shape().elements(axis + 1, x.rank());
    const Labels own = term.labels & ~term.kept;
    if (own == 0) return given;
    const NdArray<S> lines = arranged(given, in_order({term.kept, own})).view(Shape{count(term.kept), count(own)});
    Labelled sums = zeros(in_order({term.kept}));
    for (Dim i = 0; i < sums.values.size(); ++i) sums.values[i] = sum_of(lines.line(1, i));
    return sums;
  }

  [[nodiscard]] Labelled product(const Labelled& left, const Labelled& right, const Plan::Step& step) const {
    const Labels batch = step.left & step.right & step.result;
    const Labels rows = step.left & ~step.right;
    const Labels cols = step.right & ~step.left;
    const NdArray<S> a = arranged(left, in_order({batch, rows, step.contracted()}));
    const NdArray<S> b = arranged(right, in_order({batch, step.contracted(), cols}));
    Labelled c = zeros(in_order({batch, rows, cols}));
    const Dim m = count(rows);
    const Dim n = count(cols);
    const Dim k = count(step.contracted());
    if (step.contracted() == 0) {
      for (Dim i = 0; i < c.values.size(); ++i) c.values[i] = a[i / n] * b[i / (m * n) * n + i % n];
    } else {
      for (Dim i = 0, items = count(batch); i < items; ++i)
        contract(c.values.matrix(m, n, i), a.matrix(m, k, i), b.matrix(k, n, i));
    }
    return c;
  }

  Plan plan_;
};

}  // namespace detail

template <class S>
void kernel(const Einsum& op, KernelCall<S>& call) {
  std::vector<TensorSpec<>> in;
  in.reserve(call.inputs.size());
  for (const NdArray<S>& x : call.inputs) in.push_back(x.spec());
  detail::EinsumRun<S>(op.plan<Dim>(in)).run(call);
}

}  // namespace flopwise
