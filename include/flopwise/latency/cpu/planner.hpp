#pragma once
// Chooses a kernel and a memory order for each layer. Images lie channels-last, whatever their shape says.

#include <algorithm>

#include "flopwise/latency/cpu/einsum_lowering.hpp"
#include "flopwise/latency/cpu/fusion.hpp"
#include "flopwise/latency/cpu/lowering.hpp"

namespace flopwise::detail::cpu {

class Planner : Lowering {
 public:
  static Plan make(Outline outline) {
    for (Layer& layer : outline.layers) {
      if (layer.prepared) layer = {.kind = LayerKind::constant, .node = layer.node, .in = {}, .out = layer.out};
      for (const std::size_t value : layer.in) ++outline.values[value].uses;
    }
    for (const std::size_t value : outline.outputs) ++outline.values[value].uses;
    Planner planner;
    Plan& plan = planner.plan;
    plan.view_of.assign(outline.values.size(), none);
    plan.step_of.assign(outline.layers.size(), none);
    plan.steps.reserve(outline.layers.size());
    plan.views.reserve(outline.layers.size());
    plan.outline = std::move(outline);
    planner.plan_layers();
    return std::move(plan);
  }

 private:
  void plan_layers() {
    Fusion fusion(*this);
    for (layer = 0; layer < plan.outline.layers.size(); ++layer) {
      const Layer& next = plan.outline.layers[layer];
      if (next.kind == LayerKind::constant) {
        for (const std::size_t value : next.out) plan.outline.values[value].fixed = true;
      } else if (plan.outline.touches_empty(next)) {
        with_empty_tensors(next);
      } else if (!fusion.absorb(next)) {
        dispatch(next);
        if (plan.step_of[layer] != none && next.out.size() == 1 &&
            plan.steps.back().out[0] == plan.view_of[next.out[0]])
          fusion.produced(next.out[0]);
      }
    }
    for (const std::size_t value : plan.outline.outputs) view_of(value);
  }

  void dispatch(const Layer& l) {
    switch (l.kind) {
      case LayerKind::constant:
      case LayerKind::other: return reference(l);
      case LayerKind::reshape: return define(l, reshape(input(l), shape_out(l)));
      case LayerKind::permute: return define(l, add(permuted(at(input(l)), l.permutation)));
      case LayerKind::slice: return slice(l);
      case LayerKind::concat: return concat(l);
      case LayerKind::stack: return stack(l);
      case LayerKind::pad: return pad(l);
      case LayerKind::roll: return roll(l);
      case LayerKind::blocks: return blocks(l);
      case LayerKind::unfold: return unfold(l);
      case LayerKind::convolution:
      case LayerKind::transposed_convolution:
      case LayerKind::max_pool:
      case LayerKind::average_pool: return windowed(l);
      case LayerKind::linear: static_cast<void>(by_rows(l, Kernel::projection, input(l), l.axis)); return;
      case LayerKind::matmul: return matmul(l);
      case LayerKind::attention: return attention(l);
      case LayerKind::mean: return define(l, reshape(reduced(Kernel::mean, input(l), l.reduced), shape_out(l)));
      case LayerKind::batch_norm: static_cast<void>(by_rows(l, Kernel::affine, input(l), l.axis)); return;
      case LayerKind::softmax: static_cast<void>(by_rows(l, Kernel::softmax, input(l), l.axis)); return;
      case LayerKind::layer_norm:
      case LayerKind::rms_norm: return normalize(l);
      case LayerKind::batch_statistics:
      case LayerKind::group_norm: return group_norm(l);
      case LayerKind::activation:
      case LayerKind::power: return define(l, mapped(input(l), l.function));
      case LayerKind::arithmetic: return arithmetic(l);
      case LayerKind::expand: return expand(l);
      case LayerKind::tile: return repeat(l);
      case LayerKind::pick: return pick(l);
      case LayerKind::gather: return gather(l);
      case LayerKind::embedding: return embedding(l);
      case LayerKind::resize: return resize(l);
      case LayerKind::mirror: return mirror(l);
      case LayerKind::reduce: return reduce(l);
      case LayerKind::log_softmax: return log_softmax(l);
      case LayerKind::where: return where(l);
      case LayerKind::prelu: return prelu(l);
      case LayerKind::quantize: return convert(l, Ternary::quantize);
      case LayerKind::dequantize: return convert(l, Ternary::dequantize);
      case LayerKind::rotary: return rotary(l);
      case LayerKind::einsum: return EinsumLowering(*this, l).lower();
      case LayerKind::recurrent: return recurrent(l);
    }
  }

  /// An empty result takes no step, and a join leaves out an empty part, such as a cache before the first token.
  void with_empty_tensors(const Layer& l) {
    if (l.kind != LayerKind::other && l.out.size() == 1 && plan.outline.is_empty(l.out[0])) return;
    return l.kind == LayerKind::concat ? concat(l) : reference(l);
  }

  /// One input and one output, both dense in that order.
  Step& simple(const Layer& l, Kernel kernel, std::size_t in, const AxisOrder& order) {
    const std::size_t source = arranged(in, order);
    return emit(kernel, {source}, output(l, order));
  }

  Step& by_rows(const Layer& l, Kernel kernel, std::size_t in, int axis) {
    Step& step = simple(l, kernel, in, at(in).order().with_innermost(axis, at(in).rank()));
    step.columns = plan.in(step).shape[axis];
    step.width = shape_out(l)[axis];
    step.rows = shape_out(l).elements() / step.width;
    return step;
  }

  void reference(const Layer& l) {
    SmallVector<std::size_t, 4> in;
    for (const std::size_t value : l.in) in.push_back(arranged(view_of(value), {}));
    Step& step = emit(Kernel::reference, {}, none);
    step.in = in;
    for (const std::size_t value : l.out)
      step.out.push_back(plan.view_of[value] = allocate(plan.outline.values[value].shape, {}));
  }

  void slice(const Layer& l) {
    StridedView part = at(input(l));
    for (int axis = 0; axis < part.rank(); ++axis) {
      part.offset += l.start[axis] * part.strides[axis];
      part.strides[axis] *= l.step[axis];
    }
    for (const std::size_t value : l.out) {
      part.shape = plan.outline.values[value].shape;
      plan.view_of[value] = add(part);
      part.offset += part.shape[l.axis] * part.strides[l.axis];
    }
  }

  void concat(const Layer& l) {
    StridedView part = at(output(l, leading_order(l)));
    for (const std::size_t value : l.in) {
      if (plan.outline.is_empty(value)) continue;
      part.shape = plan.outline.values[value].shape;
      emit(Kernel::copy, {view_of(value)}, add(part));
      part.offset += part.shape[l.axis] * part.strides[l.axis];
    }
  }

  /// The result lies as its first part does, so each copy keeps its order.
  void stack(const Layer& l) {
    const Shape<> each = shape_out(l).with(l.axis, 1);
    StridedView part = at(output(l, at(reshape(input(l), each)).order()));
    part.shape = each;
    for (const std::size_t value : l.in) {
      const std::size_t source = reshape(view_of(value), each);
      emit(Kernel::copy, {source}, add(part));
      part.offset += part.strides[l.axis];
    }
  }

  /// Fills `whole`, as a copy without an input does, and puts the layer's input in it at `start`.
  void place_in(std::size_t whole, const Layer& l, const AxisValues& start) {
    emit(Kernel::copy, {}, whole);
    StridedView inside = at(whole);
    inside.shape = shape_in(l);
    for (int axis = 0; axis < inside.rank(); ++axis) inside.offset += start[axis] * inside.strides[axis];
    emit(Kernel::copy, {input(l)}, add(inside));
  }

  void pad(const Layer& l) { place_in(output(l, leading_order(l)), l, l.start); }

  void roll(const Layer& l) {
    const StridedView from = at(input(l)), to = at(output(l, from.order()));
    swap_parts(l, from, to, 0);
  }

  /// Each rolled axis from `axis` on cuts the tensor in two parts, which change places.
  void swap_parts(const Layer& l, const StridedView& from, const StridedView& to, int axis) {
    while (axis < from.rank() && l.start[axis] == 0) ++axis;
    if (axis == from.rank()) return static_cast<void>(emit(Kernel::copy, {add(from)}, add(to)));
    const Dim moved = l.start[axis], kept = from.shape[axis] - moved;
    swap_parts(l, narrowed(from, axis, 0, kept), narrowed(to, axis, moved, kept), axis + 1);
    swap_parts(l, narrowed(from, axis, kept, moved), narrowed(to, axis, 0, moved), axis + 1);
  }

  void blocks(const Layer& l) {
    const std::size_t apart = reshape(input(l), Shape<>(l.sizes.values));
    define(l, reshape(add(permuted(at(apart), l.permutation)), shape_out(l)));
  }

  /// The patches are a view of the padded image with an axis for the taps and one for the windows along each side.
  void unfold(const Layer& l) {
    const int sides = shape_in(l).rank() - 2, first = l.axis == 1 ? 2 : 1;
    const auto sweep = [&](int side) -> const Sweep& { return l.window[static_cast<std::size_t>(side)]; };
    Shape<> padded = shape_in(l);
    AxisValues start{};
    for (int side = 0; side < sides; ++side) {
      start[first + side] = sweep(side).before;
      padded = padded.with(first + side, sweep(side).before + padded[first + side] + sweep(side).after);
    }
    const std::size_t source = padded == shape_in(l) ? input(l) : allocate(padded, {});
    if (source != input(l)) place_in(source, l, start);
    const StridedView image = at(source);
    StridedView patches{.shape = {}, .offset = image.offset, .buffer = image.buffer};
    const auto append = [&](Dim size, int axis, Dim step) {
      patches.strides[patches.rank()] = size == 1 ? 0 : image.strides[axis] * step;
      patches.shape.push_back(size);
    };
    append(padded[0], 0, 1);
    if (l.axis == 1) append(padded[1], 1, 1);
    for (const bool taps : {l.axis == 1, l.axis != 1})
      for (int side = 0; side < sides; ++side)
        append(taps ? sweep(side).size : l.sizes[side], first + side, taps ? sweep(side).dilation : sweep(side).stride);
    if (l.axis != 1) append(padded[l.axis], l.axis, 1);
    const std::size_t target = reshape(output(l, {}), patches.shape);
    emit(Kernel::copy, {add(patches)}, target);
  }

  void windowed(const Layer& l) {
    const Dim channels = shape_in(l)[l.axis], width = shape_out(l)[l.axis];
    Dim taps = 1;
    bool in_place = true;
    for (const Sweep& axis : l.window) {
      taps *= axis.size;
      in_place = in_place && axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
    }
    Kernel kernel = l.kind == LayerKind::transposed_convolution ? Kernel::transposed : Kernel::pool;
    if (l.kind == LayerKind::convolution)
      kernel = l.groups > 1 && l.groups == channels && width == channels ? Kernel::depthwise
               : in_place                                                ? Kernel::projection
                                                                         : Kernel::convolution;
    Step& step = simple(l, kernel, input(l), AxisOrder{}.with_innermost(l.axis, shape_in(l).rank()));
    step.columns = channels;
    step.width = width;
    step.taps = taps;
    step.rows = kernel == Kernel::transposed ? shape_in(l).elements() / channels : shape_out(l).elements() / width;
  }

  std::size_t matrices(std::size_t view, bool transposed) {
    return transposed ? add(permuted(at(view), AxisOrder{}.with_innermost(at(view).rank() - 2, at(view).rank())))
                      : view;
  }

  void matmul(const Layer& l) {
    const std::size_t a = matrices(input(l, 0), l.transpose_a), b = matrices(input(l, 1), l.transpose_b);
    define(l, product(a, b, shape_out(l)));
  }

  /// The mask as terms of the scores.
  std::size_t added_mask(const Layer& l) {
    if (!l.heads.boolean_mask) return with_contiguous_rows(input(l, 3));
    const std::array in{input(l, 3), constant(0), constant(-unbounded)};
    return ternary(Ternary::select, in, Shape<>(at(in[0]).shape), {}).out[0];
  }

  /// As [batch, heads, tokens, size].
  std::size_t by_head(const Layer& l, std::size_t view, Dim heads) {
    if (!l.heads.packed) return view;
    const Shape<> shape = at(view).shape;
    return add(permuted(at(reshape(view, Shape{shape[0], shape[1], heads, shape[2] / heads})), {{0, 2, 1, 3}}));
  }

  /// Appends the new keys or values to their cache, and gives the whole of it.
  std::size_t with_cache(const Layer& l, std::size_t fresh) {
    if (l.heads.cached < 0) return fresh;
    const Shape<> shape = at(fresh).shape;
    const std::size_t cache = allocate(shape.with(2, l.heads.cached + shape[2]), {});
    plan.buffers.back().fixed = true;
    StridedView end = at(cache);
    end.shape = shape;
    end.offset = l.heads.cached * end.strides[2];
    emit(Kernel::copy, {fresh}, add(end));
    return cache;
  }

  /// The output has its heads inside its tokens, ready to be merged.
  void attention(const Layer& l) {
    const std::size_t query = with_contiguous_rows(by_head(l, input(l, 0), l.heads.queries));
    const std::size_t keys = with_cache(l, by_head(l, input(l, 1), l.heads.keys));
    const std::size_t values = with_cache(l, by_head(l, input(l, 2), l.heads.keys));
    const std::size_t mask = l.in.size() > 3 ? added_mask(l) : none;
    const std::size_t out =
        by_head(l, output(l, l.heads.packed ? AxisOrder{} : AxisOrder{{0, 2, 1, 3}}), l.heads.queries);
    Step& step = emit(Kernel::attention, {query, keys, values}, out);
    if (mask != none) step.in.push_back(mask);
    step.outer = at(out).shape.elements(0, 2);
    step.rows = at(out).shape[2];
    step.columns = at(query).shape[3];
    step.taps = at(keys).shape[2];
    step.width = at(out).shape[3];
  }

  void normalize(const Layer& l) {
    const int rank = shape_in(l).rank();
    AxisOrder order = at(input(l)).order();
    for (int axis = l.axis; axis < rank; ++axis) order = order.with_innermost(axis, rank);
    Step& step = simple(l, Kernel::normalize, input(l), order);
    step.rows = shape_in(l).elements(0, l.axis);
    step.columns = shape_in(l).elements(l.axis, rank);
  }

  void group_norm(const Layer& l) {
    Step& step = simple(l, Kernel::group_norm, input(l), AxisOrder{}.with_innermost(l.axis, shape_in(l).rank()));
    step.outer = l.kind == LayerKind::group_norm ? shape_in(l)[0] : 1;
    step.columns = shape_in(l)[l.axis];
    step.rows = shape_in(l).elements() / (step.outer * step.columns);
  }
};

}  // namespace flopwise::detail::cpu
