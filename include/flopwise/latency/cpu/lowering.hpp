#pragma once
// Layers that are put together from steps on views.

#include <array>

#include "flopwise/latency/cpu/view_steps.hpp"
#include "flopwise/ops/embedding.hpp"
#include "flopwise/ops/indexing.hpp"
#include "flopwise/ops/quantize.hpp"
#include "flopwise/ops/reduction.hpp"
#include "flopwise/ops/resize.hpp"

namespace flopwise::detail::cpu {

/// Each function plans one kind of layer, and defines its outputs.
class Lowering : public ViewSteps {
 public:
  void expand(const Layer& l) {
    if (shape_in(l).elements() == shape_out(l).elements()) return define(l, reshape(input(l), shape_out(l)));
    const std::size_t source = add(broadcast(at(input(l)), shape_out(l)));
    emit(Kernel::copy, {source}, output(l, {}));
  }

  /// Outside each axis comes one of repeats, along which the source stands still.
  void repeat(const Layer& l) {
    const StridedView from = at(input(l));
    StridedView source{.shape = {}, .offset = from.offset, .buffer = from.buffer};
    const auto append = [&](Dim size, Dim stride) {
      if (size == 1) return;
      source.strides[source.rank()] = stride;
      source.shape.push_back(size);
    };
    for (int axis = 0; axis < from.rank(); ++axis) {
      append(shape_out(l)[axis] / from.shape[axis], 0);
      append(from.shape[axis], from.strides[axis]);
    }
    const std::size_t target = reshape(output(l, {}), source.shape);
    emit(Kernel::copy, {add(source)}, target);
  }

  void pick(const Layer& l) {
    define(l, reshape(add(narrowed(at(input(l)), l.axis, l.start[l.axis], 1)), shape_out(l)));
  }

  /// A list of slices keeps the order of the data.
  void gather(const Layer& l) {
    const bool elements = l.options_as<Indexing>() == Indexing::elements;
    const Shape<> listed = at(input(l, 1)).shape;
    const AxisOrder order = elements || listed.rank() > 1 ? AxisOrder{} : at(input(l)).order();
    const std::size_t indices = arranged(input(l, 1), {});
    Step& step = along_axis(Kernel::gather, input(l), order, l.axis, elements ? listed[l.axis] : listed.elements());
    step.in.push_back(indices);
    define(l, reshape(step.out[0], shape_out(l)));
  }

  void embedding(const Layer& l) {
    const std::size_t indices = arranged(input(l), {});
    const std::size_t table = filled(Shape{l.sizes[0], shape_out(l)[-1]}, Filling::weight);
    Step& step = along_axis(Kernel::gather, table, {}, 0, shape_in(l).elements());
    step.in.push_back(indices);
    define(l, reshape(step.out[0], shape_out(l)));
  }

  void resize(const Layer& l) {
    const Interpolation mode = l.options_as<ResizeOptions>().mode;
    const Dim taps = mode == Interpolation::nearest ? 1 : mode == Interpolation::linear ? 2 : 4;
    resample(l, AxisOrder{}.with_innermost(l.axis, shape_in(l).rank()), taps);
  }

  void mirror(const Layer& l) { resample(l, at(input(l)).order(), 1); }

  void reduce(const Layer& l) {
    using enum Reduction;
    const Reduction kind = l.options_as<Reduction>();
    std::size_t x = input(l);
    if (kind == l1) x = mapped(x, {.curve = Curve::leaky, .alpha = -1});
    if (kind == l2 || kind == sum_of_squares) x = mapped(x, {Curve::square});
    if (kind == any || kind == all) x = mapped(x, {Curve::is_set});
    x = reduced(Kernel::reduce, x, l.reduced,
                kind == max || kind == any   ? Arithmetic::maximum
                : kind == min || kind == all ? Arithmetic::minimum
                                             : Arithmetic::add);
    if (kind == l2 || kind == log_sum) x = mapped(x, {kind == l2 ? Curve::sqrt : Curve::log});
    define(l, reshape(x, shape_out(l)));
  }

  void log_softmax(const Layer& l) {
    const std::size_t largest = reduced(Kernel::reduce, input(l), l.reduced, Arithmetic::maximum);
    const std::size_t shifted = combined(Arithmetic::subtract, input(l), largest);
    const std::size_t sums = reduced(Kernel::reduce, mapped(shifted, {Curve::exp}), l.reduced);
    define(l, combined(Arithmetic::subtract, shifted, mapped(sums, {Curve::log})));
  }

  void arithmetic(const Layer& l) {
    const AxisOrder order = leading_order(l);
    const std::size_t out = output(l, order), a = input(l, l.swapped ? 1 : 0), b = input(l, l.swapped ? 0 : 1);
    combined(l.arithmetic, a, b, out, order);
  }

  void where(const Layer& l) {
    define(l, ternary(Ternary::select, {input(l, 0), input(l, 1), input(l, 2)}, shape_out(l), leading_order(l)).out[0]);
  }

  void prelu(const Layer& l) {
    const Shape<> slopes = l.axis < 0 ? Shape<>{} : along(shape_in(l), l.axis);
    define(l, combined(Arithmetic::leaky, input(l), filled(slopes, Filling::weight)));
  }

  void convert(const Layer& l, Ternary how) {
    const auto& given = l.options_as<Quantization>();
    const auto term = [&](std::size_t index, double absent) {
      if (index >= l.in.size()) return constant(static_cast<float>(absent));
      const bool single = at(input(l, index)).shape.elements() == 1;
      return reshape(input(l, index), single ? Shape<>{} : along(shape_in(l), given.axis));
    };
    const std::array in{input(l), term(1, given.scale), term(2, l.in.size() == 1 ? given.zero_point : 0)};
    Step& step = ternary(how, in, shape_out(l), at(in[0]).order());
    step.then = l.function;
    define(l, step.out[0]);
  }

  /// Works on [batch, other axes, positions, heads, head size], in which each pair is two slices.
  void rotary(const Layer& l) {
    const auto& op = l.options_as<RotaryEmbedding<>>();
    const Shape<> shape = shape_in(l);
    const Dim batch = shape.rank() > 2 ? shape[0] : 1, positions = shape[-2], heads = op.packed_heads<Dim>();
    const Dim size = shape[-1] / heads, pairs = op.rotated(shape) / 2;
    const Shape apart{batch, shape.elements() / (batch * positions * shape[-1]), positions, heads, size};
    const StridedView from = at(reshape(input(l), apart)), to = at(reshape(output(l, {}), apart));
    const auto half = [&](const StridedView& whole, Dim which) {
      StridedView part = narrowed(whole, 4, op.options.interleaved ? which : which * pairs, pairs);
      part.strides[4] *= op.options.interleaved ? 2 : 1;
      return add(part);
    };
    const auto table = [&](std::size_t index, Filling filling) {
      const std::size_t given = l.in.size() > 1 ? input(l, index) : filled(Shape{positions, pairs}, filling);
      return reshape(given, Shape{at(given).shape.elements() / (positions * pairs), 1, positions, 1, pairs});
    };
    const std::size_t cosines = table(1, Filling::cosines), sines = table(2, Filling::sines);
    const std::size_t a = with_contiguous_rows(half(from, 0)), b = with_contiguous_rows(half(from, 1));
    const std::size_t a_cos = combined(Arithmetic::multiply, a, cosines);
    const std::size_t first = combined(Arithmetic::subtract, a_cos, combined(Arithmetic::multiply, b, sines));
    emit(Kernel::copy, {first}, half(to, 0));
    const std::size_t a_sin = combined(Arithmetic::multiply, a, sines);
    const std::size_t second =
        ternary(Ternary::multiply_add, {b, cosines, a_sin}, apart.with(4, pairs), at(a).order()).out[0];
    emit(Kernel::copy, {second}, half(to, 1));
    if (const Dim rest = size - 2 * pairs; rest > 0)
      emit(Kernel::copy, {add(narrowed(from, 4, 2 * pairs, rest))}, add(narrowed(to, 4, 2 * pairs, rest)));
  }

  /// Sequences lie step by step. The step writes the sequence, the inputs' share of every gate, and the states.
  void recurrent(const Layer& l) {
    const auto& [op, s, activation, gate_activation] = l.options_as<RecurrentLayer>();
    const AxisOrder order = shape_in(l).rank() > 2 && op.options.batch_first ? AxisOrder{{1, 0, 2}} : AxisOrder{};
    SmallVector<std::size_t, 4> in;
    for (std::size_t i = 0; i < l.in.size(); ++i) in.push_back(arranged(input(l, i), i == 0 ? order : AxisOrder{}));
    Step& step = emit(Kernel::recurrent, {}, output(l, order));
    step.in = in;
    step.out.push_back(allocate(Shape{s.gates, s.steps, s.batch, s.hidden}, {}));
    for (std::size_t i = 1; i <= op.state_count(); ++i) {
      const bool wanted = i < l.out.size();
      step.out.push_back(allocate(
          wanted ? plan.outline.values[l.out[i]].shape : Shape{s.directions, s.batch, i == 1 ? s.outputs : s.hidden},
          {}));
      if (wanted) plan.view_of[l.out[i]] = step.out[i + 1];
    }
  }

 private:
  /// The shape of a value for each position along one axis.
  static Shape<> along(const Shape<>& shape, int axis) {
    return Shape<>::generate(shape.rank(), [](int) { return Dim{1}; }).with(axis, shape[axis]);
  }

  /// One axis at a time from the innermost, so that the largest result is written in the longest rows.
  void resample(const Layer& l, const AxisOrder& order, Dim taps) {
    std::size_t x = input(l);
    for (int place = shape_in(l).rank() - 1; place >= 0; --place) {
      const int axis = order[place];
      if (shape_in(l)[axis] == shape_out(l)[axis]) continue;
      Step& step = along_axis(Kernel::resample, x, order, axis, shape_out(l)[axis]);
      step.taps = taps;
      x = step.out[0];
    }
    define(l, x);
  }
};

}  // namespace flopwise::detail::cpu
