// The library's ops that move elements, as functions on an importer's tensors. On constants they fold.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "flopwise/import/lower/fold_indexing.hpp"
#include "flopwise/import/lower/lowering.hpp"
#include "flopwise/ops/indexing.hpp"
#include "flopwise/ops/join.hpp"
#include "flopwise/ops/reshape.hpp"
#include "flopwise/ops/slice.hpp"

namespace flopwise::detail::steps {

inline bool is_traced(const Value& x) { return x.lowering().dialect().traced; }

/// The folding of an op that repeats or picks elements. In a trace, real numbers that are so spread are never sizes.
inline Folder spreading(const Value& x, Folder fold) {
  return is_traced(x) && is_float(x.type()) ? Folder{} : std::move(fold);
}

inline int axis_of(const Value& x, Dim axis) { return static_cast<int>(normal_axis(axis, x.rank())); }
inline Axes axes_of(const Value& x, const Dims& list) {
  Axes axes;
  for (const Dim axis : list) axes.push_back(axis_of(x, axis));
  return axes;
}

inline Value identity(const Value& x) {
  return x.lowering().apply(Identity{}, {x}, [](const Arguments& in) { return *in[0]; });
}

inline Value reshape(const Value& x, const Dims& shape) {
  if (is_traced(x) && x.dims() == shape) return x;
  if (is_traced(x) && (x.facts().stored || x.has_values() || x.facts().foreseen)) return x.lowering().view(x, shape);
  return x.lowering().apply(Reshape<>(shape_from(shape)), {x},
                            [shape](const Arguments& in) { return fold::reshape(*in[0], shape); });
}
/// A reshape, if one is needed.
inline Value viewed(const Value& x, const Dims& shape) { return x.dims() == shape ? x : reshape(x, shape); }

inline Value flat(const Value& x) { return viewed(x, {x.elements()}); }

/// The axes before `axis` become the rows. It may be the rank.
inline Value as_matrix(const Value& x, Dim axis) {
  const std::size_t at = axis == std::ssize(x.dims()) ? x.rank() : normal_axis(axis, x.rank());
  return reshape(x, {element_count(std::span(x.dims()).first(at)), element_count(std::span(x.dims()).subspan(at))});
}

/// `axes` are positions in the result.
inline Value unsqueeze(const Value& x, const Dims& axes) {
  Dims shape(x.rank() + axes.size(), -1);
  for (const Dim axis : axes)
    if (std::exchange(shape[normal_axis(axis, shape.size())], 1) == 1) fail_import("an axis is named twice");
  auto size = x.dims().begin();
  for (Dim& entry : shape) entry = entry < 0 ? *size++ : 1;
  return reshape(x, shape);
}

inline Value squeeze(const Value& x, const Dims& axes) {
  Dims shape = x.dims();
  for (const Dim axis : axes) {
    if (x.dim(axis) != 1)
      fail_import("axis " + std::to_string(axis) + " of " + dims_text(x.dims()) + " is not of size 1");
    shape[normal_axis(axis, shape.size())] = -1;
  }
  std::erase(shape, -1);
  return reshape(x, shape);
}

/// A list as a tensor of that rank that lies along `axis`.
inline Value along_axis(const Value& list, Dim axis, std::size_t rank) {
  Dims shape(rank, 1);
  shape[normal_axis(axis, rank)] = list.elements();
  return viewed(list, shape);
}

inline Value permute(const Value& x, const Dims& order) {
  if (is_traced(x) && order == first_axes(x.rank())) return x;
  return x.lowering().apply(Permute(axes_of(x, order)), {x},
                            [order](const Arguments& in) { return fold::permute(*in[0], order); });
}

inline Value move_axis(const Value& x, Dim from, Dim to) {
  if (axis_of(x, from) == axis_of(x, to)) return x;
  Dims order = first_axes(x.rank());
  order.erase(order.begin() + axis_of(x, from));
  order.insert(order.begin() + axis_of(x, to), axis_of(x, from));
  return permute(x, order);
}

inline Value expand(const Value& x, const Dims& shape) {
  if (is_traced(x) && broadcast_dims(x.dims(), shape) == x.dims()) return x;
  return x.lowering().apply(Expand<>(shape_from(shape)), {x},
                            spreading(x, [shape](const Arguments& in) { return fold::expand(*in[0], shape); }));
}

inline Value tile(const Value& x, const Dims& repeats) {
  return x.lowering().apply(Tile(shape_from(repeats)), {x},
                            spreading(x, [repeats](const Arguments& in) { return fold::tile(*in[0], repeats); }));
}

/// The axes of size 1.
inline Dims unit_axes(const Value& x) {
  Dims axes = first_axes(x.rank());
  std::erase_if(axes, [&](Dim axis) { return x.dim(axis) != 1; });
  return axes;
}

inline std::vector<AxisRange> whole_ranges(const Value& x) {
  std::vector<AxisRange> ranges;
  for (const Dim size : x.dims()) ranges.push_back({0, size, 1});
  return ranges;
}

/// One range for each axis.
inline Value slice(const Value& x, const std::vector<AxisRange>& ranges) {
  Slice<> op;
  for (std::size_t axis = 0; axis < ranges.size(); ++axis) {
    const auto [start, count, step] = ranges[axis];
    if (count < 0) fail_import("a slice has a negative length");
    if (start == 0 && step == 1 && count == x.dims()[axis]) continue;
    const Dim stop = count == 0 ? start : (Count(start) + Count(count - 1) * step + (step > 0 ? 1 : -1)).to_int64();
    op = op.also(static_cast<int>(axis), start, stop, step);
  }
  if (is_traced(x) && op.axes.empty()) return x;
  return x.lowering().apply(op, {x}, [ranges](const Arguments& in) { return fold::slice(*in[0], ranges); });
}

inline Value narrow(const Value& x, Dim axis, Dim start, Dim count) {
  std::vector<AxisRange> ranges = whole_ranges(x);
  ranges[normal_axis(axis, x.rank())] = {start, count, 1};
  return slice(x, ranges);
}
/// One position of an axis, without that axis.
inline Value pick(const Value& x, Dim axis, Dim index) { return squeeze(narrow(x, axis, index, 1), {axis}); }

inline Value concat(const std::vector<Value>& parts, Dim axis) {
  if (parts.empty()) fail_import("there is nothing to concatenate");
  return parts[0].lowering().apply(Concat{axis_of(parts[0], axis)}, parts,
                                   [axis](const Arguments& in) { return fold::concat(in, axis); });
}
inline Value stack(std::vector<Value> parts, Dim axis) {
  for (Value& part : parts) part = unsqueeze(part, {axis});
  return concat(parts, axis);
}

/// One op with a result for each part, or else a slice for each: slices can be folded, or dropped.
inline Values split(const Value& x, Dim axis, const Dims& sizes) {
  Count covered = 0;
  for (const Dim size : sizes) covered += size;
  if (!(x.facts().foldable || is_traced(x)) || covered != x.dim(axis))
    return x.lowering().apply_all(Split<>(sizes, axis_of(x, axis)), {x});
  Values parts;
  for (Dim start = 0; const Dim size : sizes) {
    parts.push_back(narrow(x, axis, start, size));
    start += size;
  }
  return parts;
}

inline Dims equal_parts(const Value& x, Dim axis, Dim count) {
  const Dim size = exact_quotient(x.dim(axis), count);
  x.lowering().spend_step(static_cast<std::size_t>(count));
  return Dims(static_cast<std::size_t>(count), size);
}

/// Each position of an axis, without that axis.
inline Values unstack(const Value& x, Dim axis) {
  if (x.dim(axis) == 0) return {};
  Values parts = split(x, axis, equal_parts(x, axis, x.dim(axis)));
  for (Value& each : parts) each = squeeze(each, {axis});
  return parts;
}

inline Value reverse(const Value& x, const Dims& axes) {
  std::vector<AxisRange> ranges = whole_ranges(x);
  for (const Dim axis : axes)
    if (x.dim(axis) > 0) ranges[normal_axis(axis, x.rank())] = {x.dim(axis) - 1, x.dim(axis), -1};
  return slice(x, ranges);
}

/// The sizes that split an axis into parts of `size`, the last perhaps shorter.
inline Dims chunks(const Value& x, Dim axis, Dim size) {
  if (size < 1) fail_import("the size of the parts must be positive");
  x.lowering().spend_step(static_cast<std::size_t>(x.dim(axis) / size));
  Dims sizes(static_cast<std::size_t>(x.dim(axis) / size), size);
  if (x.dim(axis) % size != 0) sizes.push_back(x.dim(axis) % size);
  return sizes;
}

/// An amount for each axis. A negative one crops, before the other end is padded.
inline Value pad(const Value& x, const Dims& before, const Dims& after, PadMode mode, double value) {
  const auto outward = [](Dim amount) { return amount >= 0; };
  const bool crops = !std::ranges::all_of(before, outward) || !std::ranges::all_of(after, outward);
  if (crops && mode != PadMode::constant) {
    const auto part = [](Dims amounts, bool inward) {
      for (Dim& amount : amounts) amount = inward ? std::min<Dim>(amount, 0) : std::max<Dim>(amount, 0);
      return amounts;
    };
    return pad(pad(x, part(before, true), part(after, true), PadMode::constant, 0), part(before, false),
               part(after, false), mode, value);
  }
  Pad<> op;
  for (std::size_t axis = 0; axis < before.size(); ++axis)
    if (before[axis] != 0 || after[axis] != 0) op = op.also(static_cast<int>(axis), before[axis], after[axis]);
  if (is_traced(x) && op.axes.empty()) return x;
  op.mode = mode;
  op.value = value;
  if (mode != PadMode::constant || crops) return x.lowering().apply(op, {x});
  return x.lowering().apply(op, {x},
                            spreading(x, [=](const Arguments& in) { return fold::pad(*in[0], before, after, value); }));
}

inline Value gather(const Value& x, const Value& indices, Dim axis) {
  return x.lowering().apply(Gather{axis_of(x, axis)}, {x, indices},
                            spreading(x, [axis](const Arguments& in) { return fold::gather(*in[0], *in[1], axis); }));
}
inline Value gather_elements(const Value& x, const Value& indices, Dim axis) {
  return x.lowering().apply(Gather{axis_of(x, axis), Indexing::elements}, {x, indices}, [axis](const Arguments& in) {
    return fold::take(*in[0], fold::element_positions(in[0]->shape, *in[1], axis));
  });
}
inline Value gather_nd(const Value& x, const Value& indices, Dim batch_axes) {
  const Gather op{0, Indexing::tuples, axis_of(x, batch_axes)};
  if (batch_axes != 0) return x.lowering().apply(op, {x, indices});
  return x.lowering().apply(op, {x, indices}, [](const Arguments& in) {
    return fold::take(*in[0], fold::tuple_positions(in[0]->shape, *in[1]));
  });
}

/// Without `combine`, updates replace the old values.
inline Value scatter_elements(const Value& x, const Value& indices, const Value& updates, Dim axis,
                              std::optional<Binary> combine = {}) {
  const Folder replace = [axis](const Arguments& in) {
    return fold::put(*in[0], fold::element_positions(in[0]->shape, *in[1], axis), *in[2]);
  };
  return x.lowering().apply(Scatter{axis_of(x, axis), Indexing::elements, combine}, {x, indices, updates},
                            combine ? Folder{} : replace);
}
inline Value scatter_nd(const Value& x, const Value& indices, const Value& updates,
                        std::optional<Binary> combine = {}) {
  const Folder replace = [](const Arguments& in) {
    return fold::put(*in[0], fold::tuple_positions(in[0]->shape, *in[1]), *in[2]);
  };
  return x.lowering().apply(Scatter{0, Indexing::tuples, combine}, {x, indices, updates}, combine ? Folder{} : replace);
}

}  // namespace flopwise::detail::steps
