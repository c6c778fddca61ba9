#pragma once
// An Einsum as products of matrices: the labels of a pair of operands are sorted into batch, rows, depth and columns.

#include <algorithm>
#include <vector>

#include "flopwise/latency/cpu/view_steps.hpp"
#include "flopwise/ops/einsum.hpp"

namespace flopwise::detail::cpu {

class EinsumLowering {
 public:
  EinsumLowering(ViewSteps& steps, const Layer& layer)
      : steps_(steps), layer_(layer), einsum_(layer.options_as<EinsumPlan<Dim>>()) {}

  void lower() {
    Operand result = operand(0);
    for (std::size_t i = 0; i < einsum_.steps.size(); ++i) result = multiply(result, operand(i + 1), einsum_.steps[i]);
    const auto& output = einsum_.output;
    steps_.define(layer_, ordered(result, {output.axes.begin(), output.axes.begin() + output.rank}));
  }

 private:
  using Labels = EinsumPlan<Dim>::Labels;
  using List = std::vector<std::size_t>;

  /// An axis that is broadcast, or was summed away, has size 1 and takes no part.
  struct Operand {
    std::size_t view = 0;
    List labels;
  };

  static bool has(Labels set, std::size_t label) { return (set & EinsumPlan<Dim>::bit(label)) != 0; }

  static List joined(List first, const List& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  Operand operand(std::size_t index) {
    const auto& term = einsum_.operands[index];
    Operand x{steps_.input(layer_, index), {term.axes.begin(), term.axes.begin() + term.rank}};
    unsigned summed = 0;
    for (std::size_t axis = 0; axis < term.rank; ++axis)
      if (has(term.labels & ~term.kept, term.axes[axis])) summed |= 1U << axis;
    if (summed != 0) x.view = steps_.reduced(Kernel::reduce, x.view, summed);
    return x;
  }

  /// Those of the operand's labels that are in the set, as they lie in memory, so that they merge without a copy.
  [[nodiscard]] List among(const Operand& x, Labels set) const {
    const AxisOrder order = steps_.at(x.view).order();
    List found;
    for (int place = 0; place < std::ssize(x.labels); ++place)
      if (const std::size_t label = x.labels[static_cast<std::size_t>(order[place])]; has(set, label))
        found.push_back(label);
    return found;
  }

  [[nodiscard]] Shape<> shape_of(const List& labels) const {
    Shape<> shape;
    for (const std::size_t label : labels) shape.push_back(einsum_.sizes[label]);
    return shape;
  }

  /// The operand with an axis for each of these labels, of size 1 where it lacks one.
  std::size_t ordered(const Operand& x, const List& labels) {
    const StridedView from = steps_.at(x.view);
    StridedView view{.shape = {}, .offset = from.offset, .buffer = from.buffer};
    for (const std::size_t label : labels) {
      const auto axis = static_cast<int>(std::find(x.labels.begin(), x.labels.end(), label) - x.labels.begin());
      view.strides[view.rank()] = axis < from.rank() ? from.strides[axis] : 0;
      view.shape.push_back(axis < from.rank() ? from.shape[axis] : 1);
    }
    return steps_.add(view);
  }

  [[nodiscard]] Shape<> matrices(const List& batch, const List& rows, const List& columns) const {
    Shape<> shape = shape_of(batch);
    shape.push_back(shape_of(rows).elements());
    shape.push_back(shape_of(columns).elements());
    return shape;
  }

  std::size_t as_matrices(const Operand& x, const List& batch, const List& rows, const List& columns) {
    return steps_.reshape(ordered(x, joined(joined(batch, rows), columns)), matrices(batch, rows, columns));
  }

  Operand multiply(const Operand& left, const Operand& right, const EinsumPlan<Dim>::Step& step) {
    const List batch = among(left, step.left & step.right & step.result), depth = among(left, step.contracted());
    const List rows = among(left, step.left & ~step.right), columns = among(right, step.right & ~step.left);
    const List labels = joined(joined(batch, rows), columns);
    if (depth.empty()) {
      const std::size_t a = ordered(left, labels), b = ordered(right, labels);
      return {steps_.combined(Arithmetic::multiply, a, b, steps_.allocate(shape_of(labels), {}), {}), labels};
    }
    const std::size_t a = as_matrices(left, batch, rows, depth), b = as_matrices(right, batch, depth, columns);
    return {steps_.reshape(steps_.product(a, b, matrices(batch, rows, columns)), shape_of(labels)), labels};
  }

  ViewSteps& steps_;
  const Layer& layer_;
  const EinsumPlan<Dim>& einsum_;
};

}  // namespace flopwise::detail::cpu
