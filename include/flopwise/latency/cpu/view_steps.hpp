#pragma once
// Steps from views to a view. A layer is one of them, or is put together from several.

#include <algorithm>

#include "flopwise/latency/cpu/plan.hpp"

namespace flopwise::detail::cpu {

class ViewSteps : public PlanWriter {
 public:
  std::size_t input(const Layer& l, std::size_t index = 0) { return view_of(l.in[index]); }
  [[nodiscard]] const StridedView& at(std::size_t view) const { return plan.views[view]; }
  [[nodiscard]] const Shape<>& shape_in(const Layer& l) const { return plan.outline.values[l.in[0]].shape; }
  [[nodiscard]] const Shape<>& shape_out(const Layer& l) const { return plan.outline.values[l.out[0]].shape; }
  void define(const Layer& l, std::size_t view) { plan.view_of[l.out[0]] = view; }
  std::size_t output(const Layer& l, const AxisOrder& order) {
    return plan.view_of[l.out[0]] = allocate(shape_out(l), order);
  }

  std::size_t reshape(std::size_t view, const Shape<>& shape) {
    if (const auto result = reshaped(at(view), shape)) return add(*result);
    const StridedView dense = at(arranged(view, {}));
    StridedView result = dense_view(shape, {}, dense.buffer);
    result.offset = dense.offset;
    return add(result);
  }

  /// Joins and sums follow their largest input that is not a weight.
  AxisOrder leading_order(const Layer& l) {
    AxisOrder order;
    Dim largest = 0;
    for (const std::size_t value : l.in) {
      const StridedView& view = at(view_of(value));
      if (view.rank() != shape_out(l).rank() || plan.buffers[view.buffer].fixed || view.shape.elements() <= largest)
        continue;
      largest = view.shape.elements();
      order = view.order();
    }
    return order;
  }

  /// A buffer that is filled at load.
  std::size_t filled(const Shape<>& shape, Filling filling, float number = 0) {
    const std::size_t view = allocate(shape, {});
    plan.buffers.back() = {shape.elements(), true, none, filling, number, layer};
    return view;
  }

  std::size_t constant(float number) { return filled({}, Filling::number, number); }

  std::size_t mapped(std::size_t view, const UnaryFunction& function) {
    const AxisOrder order = at(view).order();
    const std::size_t source = arranged(view, order), out = allocate(Shape<>(at(view).shape), order);
    emit(Kernel::map, {source}, out).then = function;
    return out;
  }

  /// Writes the dense view `out`, to whose shape the operands are broadcast.
  std::size_t combined(Arithmetic how, std::size_t a, std::size_t b, std::size_t out, const AxisOrder& order) {
    a = operand(a, out, order);
    b = operand(b, out, order);
    emit(Kernel::combine, {a, b}, out).arithmetic = how;
    return out;
  }

  /// The result has the shape and order of `a`.
  std::size_t combined(Arithmetic how, std::size_t a, std::size_t b) {
    const StridedView like = at(a);
    return combined(how, a, b, allocate(like.shape, like.order()), like.order());
  }

  Step& ternary(Ternary how, std::array<std::size_t, 3> in, const Shape<>& shape, const AxisOrder& order) {
    const std::size_t out = allocate(shape, order);
    for (std::size_t& view : in) view = operand(view, out, order);
    Step& step = emit(Kernel::ternary, {in[0], in[1], in[2]}, out);
    step.ternary = how;
    return step;
  }

  /// A mean or a reduction over the axes whose bits are set, which stay with size 1.
  std::size_t reduced(Kernel kernel, std::size_t view, unsigned axes, Arithmetic how = Arithmetic::add) {
    const Shape<> shape = at(view).shape;
    const auto gone = [&](int axis) { return (axes >> static_cast<unsigned>(axis) & 1U) != 0; };
    // The reduced axes must lie together: gather them where the outermost one is.
    AxisOrder order = at(view).order();
    const auto end = order.axes.begin() + shape.rank();
    const auto first = std::find_if(order.axes.begin(), end, [&](int axis) { return gone(axis) && shape[axis] > 1; });
    const auto last = std::stable_partition(first, end, gone);
    const std::size_t source = arranged(view, order);
    const auto kept = Shape<>::generate(shape.rank(), [&](int axis) { return gone(axis) ? 1 : shape[axis]; });
    Step& step = emit(kernel, {source}, allocate(kept, order));
    step.arithmetic = how;
    for (auto place = order.axes.begin(); place != end; ++place)
      (place < first ? step.outer : place < last ? step.rows : step.columns) *= shape[*place];
    return step.out[0];
  }

  /// Each matrix of `a` times one of `b`, which is packed at load if it is a single weight.
  std::size_t product(std::size_t a, std::size_t b, const Shape<>& shape) {
    const bool by_weight = at(b).rank() == 2 && plan.buffers[at(b).buffer].fixed;
    const AxisOrder order = by_weight ? at(a).order().with_innermost(at(a).rank() - 1, at(a).rank()) : AxisOrder{};
    a = by_weight ? arranged(a, order) : with_contiguous_rows(a);
    Step& step = emit(by_weight ? Kernel::projection : Kernel::matmul, {a}, allocate(shape, order));
    if (by_weight)
      step.matrix = b;
    else
      step.in.push_back(b);
    step.columns = at(a).shape[-1];
    step.width = shape[-1];
    step.rows = by_weight ? shape.elements() / step.width : shape[-2];
    step.outer = shape.elements() / (step.rows * step.width);
    return step.out[0];
  }

  /// Makes `axis` that long. The step sees `outer` matrices of `width` rows, from which it makes `rows` rows.
  Step& along_axis(Kernel kernel, std::size_t view, const AxisOrder& order, int axis, Dim length) {
    const Shape<> shape = at(view).shape;
    const std::size_t source = arranged(view, order);
    Step& step = emit(kernel, {source}, allocate(shape.with(axis, length), order));
    step.axis = axis;
    step.width = shape[axis];
    step.rows = length;
    for (int place = 0; order[place] != axis; ++place) step.outer *= shape[order[place]];
    step.columns = shape.elements() / (step.outer * step.width);
    return step;
  }

 private:
  /// Along the innermost loop, an operand must be contiguous or stand still.
  std::size_t operand(std::size_t view, std::size_t out, const AxisOrder& order) {
    const std::size_t spread = add(broadcast(at(view), at(out).shape));
    const Dim stride = LoopsOver<2>(at(out), at(spread)).loops[0].strides[1];
    return stride == 0 || stride == 1 ? spread : arranged(spread, order);
  }
};

}  // namespace flopwise::detail::cpu
