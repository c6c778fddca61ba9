// Gradients of einsum: its plan's steps from last to first, each as a loop over the values of its labels.
#pragma once

#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "flopwise/eigen/gradients/call.hpp"
#include "flopwise/eigen/kernels/einsum.hpp"

namespace flopwise::detail {

template <class S>
class EinsumGradients {
  using Plan = EinsumPlan<Dim>;
  using Labels = Plan::Labels;
  using Position = std::array<Dim, Plan::label_count>;

 public:
  EinsumGradients(const Einsum& op, GradientCall<S>& call) : call_(&call) {
    std::vector<TensorSpec<>> in;
    in.reserve(call.forward.inputs.size());
    for (const NdArray<S>& x : call.forward.inputs) in.push_back(x.spec());
    plan_ = op.plan<Dim>(in);
  }

  // The left and the right side of each step.
  void keep() {
    NdArray<S> left = operand(0);
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      const Plan::Step& step = plan_.steps[i];
      NdArray<S> right = operand(i + 1);
      NdArray<S> result = product(step, step.result, left, step.left, right, step.right);
      call_->kept.push_back(std::exchange(left, std::move(result)));
      call_->kept.push_back(std::move(right));
    }
  }

  void run() {
    const Labels last = plan_.steps.size() == 0 ? plan_.operands[0].kept : plan_.steps[plan_.steps.size() - 1].result;
    NdArray<S> g = zeros(last);
    for_each(last,
             [&](const Position& at) { g[offset(last, at)] = element(call_->output_gradient, plan_.output, at); });
    std::size_t first_wanted = 0;
    while (first_wanted < call_->wanted.size() && !call_->wants(first_wanted)) ++first_wanted;
    for (std::size_t i = plan_.steps.size(); i-- > 0;) {
      const Plan::Step& step = plan_.steps[i];
      if (call_->wants(i + 1)) spread(i + 1, product(step, step.right, g, step.result, call_->kept[2 * i], step.left));
      if (first_wanted > i) return;
      g = product(step, step.left, g, step.result, call_->kept[2 * i + 1], step.right);
    }
    if (call_->wants(0)) spread(0, g);
  }

 private:
  [[nodiscard]] Dim count(Labels labels) const { return plan_.elements<Count>(labels).to_int64(); }
  [[nodiscard]] NdArray<S> zeros(Labels labels) const { return NdArray<S>(Shape{count(labels)}); }

  // The other labels stay at 0.
  template <class Visit>
  void for_each(Labels labels, const Visit& visit) const {
    Position at{};
    for (Dim left = count(labels); left > 0; --left) {
      visit(at);
      for (std::size_t label = 0; label < Plan::label_count; ++label) {
        if ((labels & Plan::bit(label)) == 0) continue;
        if (++at[label] < plan_.sizes[label]) break;
        at[label] = 0;
      }
    }
  }

  // In an array that has an axis for each of the labels, in their order.
  [[nodiscard]] Dim offset(Labels labels, const Position& at) const {
    Dim result = 0;
    for (std::size_t label = 0; label < Plan::label_count; ++label)
      if ((labels & Plan::bit(label)) != 0) result = result * plan_.sizes[label] + at[label];
    return result;
  }

  static S& element(NdArray<S>& x, const Plan::Term& term, const Position& at) {
    return x[offset_in(x.shape(), [&](int axis) { return at[term.axes[static_cast<std::size_t>(axis)]]; })];
  }

  // An input's diagonals, summed over the labels that nothing else has.
  [[nodiscard]] NdArray<S> operand(std::size_t index) const {
    const Plan::Term& term = plan_.operands[index];
    NdArray<S> sums = zeros(term.kept);
    for_each(term.labels,
             [&](const Position& at) { sums[offset(term.kept, at)] += element(call_->source(index), term, at); });
    return sums;
  }

  // The gradient of `operand`, which only copies.
  void spread(std::size_t index, const NdArray<S>& g) {
    const Plan::Term& term = plan_.operands[index];
    NdArray<S>& gradient = call_->gradient(index);
    for_each(term.labels, [&](const Position& at) { element(gradient, term, at) = g[offset(term.kept, at)]; });
  }

  // One of a step's three tensors from the other two.
  [[nodiscard]] NdArray<S> product(const Plan::Step& step, Labels labels, const NdArray<S>& a, Labels of_a,
                                   const NdArray<S>& b, Labels of_b) const {
    const Labels all = step.left | step.right;
    const bool sums = step.contracted() != 0 || labels != all;
    NdArray<S> c = zeros(labels);
    for_each(all, [&](const Position& at) {
      const S term = a[offset(of_a, at)] * b[offset(of_b, at)];
      S& entry = c[offset(labels, at)];
      entry = sums ? entry + term : term;
    });
    return c;
  }

  GradientCall<S>* call_;
  Plan plan_;
};

template <class S>
void keep_for_gradients(const Einsum& op, GradientCall<S>& call) {
  EinsumGradients<S>(op, call).keep();
}

template <class S>
void gradient_kernel(const Einsum& op, GradientCall<S>& call) {
  EinsumGradients<S>(op, call).run();
}

}  // namespace flopwise::detail
