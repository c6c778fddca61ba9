// The library's ops that move elements, as functions on an importer's tensors. On constants they fold.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "flopwise/import/lower/fold_indexing.hpp"
#include "flopwise/import/lower/lowering.hpp"
#include "flopwise/ops/indexing.hpp"
#include "flopwise/ops/join.hpp"
#include "flopwise/ops/rearrange.hpp"
#include "flopwise/ops/reshape.hpp"
#include "flopwise/ops/slice.hpp"
#include "flopwise/text/units.hpp"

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

/// Applies a `view` whose result has that shape.
inline Value apply_view(const AnyOp& view, const Value& x, const Lengths& shape) {
  if (is_traced(x) && identical(x.lengths(), shape)) return x;
  if (is_traced(x) && (x.facts().stored || x.has_values() || x.facts().foreseen)) return x.lowering().view(x, shape);
  const Dims dims = shape.samples();
  const auto result = [&] {
    require_equal(x.element_length(), shape.elements());
    return shape;
  };
  return x.lowering().apply_sized(view, {x}, result,
                                  [dims](const Arguments& in) { return fold::reshape(*in[0], dims); })[0];
}

inline Value reshape(const Value& x, const Lengths& shape) {
  return apply_view(Reshape<>(shape_from(shape.samples())), x, shape);
}
/// A reshape, if one is needed.
inline Value viewed(const Value& x, const Lengths& shape) {
  return identical(x.lengths(), shape) ? x : reshape(x, shape);
}

inline Value flat(const Value& x) { return viewed(x, {x.element_length()}); }

/// The axes before `axis` become the rows. It may be the rank.
inline Value as_matrix(const Value& x, Dim axis) {
  const Lengths shape = x.lengths();
  const std::size_t at = axis == std::ssize(shape) ? x.rank() : normal_axis(axis, x.rank());
  return reshape(x, {shape.part(0, at).elements(), shape.part(at).elements()});
}

/// `axes` are positions in the result.
inline Value unsqueeze(const Value& x, const Dims& axes) {
  Lengths shape(x.rank() + axes.size(), -1);
  Axes added;
  for (const Dim axis : axes) {
    if (std::exchange(shape[normal_axis(axis, shape.size())], 1) == 1) fail_import("an axis is named twice");
    added.push_back(axis);
  }
  Dim next = 0;
  for (Length& entry : shape) entry = entry < 0 ? x.length(next++) : 1;
  return apply_view(Unsqueeze(added), x, shape);
}

inline Value squeeze(const Value& x, const Dims& axes) {
  Lengths shape = x.lengths();
  Axes removed;
  for (const Dim axis : axes) {
    if (!require_equal(x.length(axis), 1))
      fail_import("axis " + std::to_string(axis) + " of " + shape_text(x) + " is not of size 1");
    if (std::exchange(shape[normal_axis(axis, shape.size())], -1).sample() > 0) removed.push_back(axis);
  }
  std::erase_if(shape, [](Length size) { return size.sample() < 0; });
  return removed.empty() ? reshape(x, shape) : apply_view(Squeeze(removed), x, shape);
}

/// A list as a tensor of that rank that lies along `axis`.
inline Value along_axis(const Value& list, Dim axis, std::size_t rank) {
  Lengths shape(rank, 1);
  shape[normal_axis(axis, rank)] = list.element_length();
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

/// NumPy's broadcasting of two shapes that fit.
inline Lengths broadcast_lengths(Lengths a, Lengths b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (std::size_t i = 0, lead = a.size() - b.size(); i < b.size(); ++i)
    a[lead + i] = broadcast_length(a[lead + i], b[i]);
  return a;
}

/// Whether an op that gives `x` that shape is left out of a trace. For a constant that decides what is folded after it.
inline bool changes_nothing(const Value& x, const Lengths& shape) {
  return is_traced(x) && (is_predictable(x) ? x.lengths() == shape : identical(x.lengths(), shape));
}

inline Value expand(const Value& x, const Lengths& shape) {
  const Dims dims = shape.samples();
  const auto result = [&] { return broadcast_lengths(x.lengths(), shape); };
  if (is_traced(x) && changes_nothing(x, result()) && broadcast_dims(x.facts().dims, dims) == x.facts().dims) return x;
  return x.lowering().apply_sized(Expand<>(shape_from(dims)), {x}, result,
                                  spreading(x, [dims](const Arguments& in) { return fold::expand(*in[0], dims); }))[0];
}

inline Value tile(const Value& x, const Lengths& repeats) {
  const Dims counts = repeats.samples();
  const auto result = [&] {
    Lengths shape = x.lengths();
    for (std::size_t i = 0; i < std::min(shape.size(), repeats.size()); ++i) shape[i] *= repeats[i];
    return shape;
  };
  return x.lowering().apply_sized(Tile(shape_from(counts)), {x}, result, spreading(x, [counts](const Arguments& in) {
                                    return fold::tile(*in[0], counts);
                                  }))[0];
}

/// The axes of size 1.
inline Dims unit_axes(const Value& x) {
  Dims axes = first_axes(x.rank());
  std::erase_if(axes, [&](Dim axis) { return x.length(axis) != 1; });
  return axes;
}

inline std::vector<AxisRange> whole_ranges(const Value& x) {
  std::vector<AxisRange> ranges;
  for (const Length size : x.lengths()) ranges.push_back({0, size, 1});
  return ranges;
}

/// One range for each axis. One with another step than 1 must come from `clamped_range` if it is to vary.
inline Value slice(const Value& x, const std::vector<AxisRange>& ranges) {
  Slice<> op;
  Lengths shape = x.lengths();
  for (std::size_t axis = 0; axis < ranges.size(); ++axis) {
    const AxisRange& range = ranges[axis];
    const Dim start = range.start.sample(), count = range.count.sample(), step = range.step;
    if (!require_at_least(range.count, 0)) fail_import("a slice has a negative length");
    const Length size = std::exchange(shape.at(axis), range.count);
    if (identical(range.start, 0) && step == 1 && identical(range.count, size)) continue;
    if (step == 1 && x.lowering().symbols() != nullptr && require_at_least(range.start, 0))
      require_at_least(size, range.start + range.count);
    const Dim stop = count == 0 ? start : (Count(start) + Count(count - 1) * step + (step > 0 ? 1 : -1)).to_int64();
    op = op.also(static_cast<int>(axis), start, stop, step);
  }
  if (is_traced(x) && op.axes.empty()) return x;
  return x.lowering().apply_sized(
      op, {x}, [&] { return shape; }, [ranges](const Arguments& in) { return fold::slice(*in[0], ranges); })[0];
}

inline Value narrow(const Value& x, Dim axis, Length start, Length count) {
  std::vector<AxisRange> ranges = whole_ranges(x);
  ranges[normal_axis(axis, x.rank())] = {start, count, 1};
  return slice(x, ranges);
}
/// One position of an axis, without that axis.
inline Value pick(const Value& x, Dim axis, Length index) { return squeeze(narrow(x, axis, index, 1), {axis}); }

inline Value concat(const std::vector<Value>& parts, Dim axis) {
  if (parts.empty()) fail_import("there is nothing to concatenate");
  return parts[0].lowering().apply(Concat{axis_of(parts[0], axis)}, parts,
                                   [axis](const Arguments& in) { return fold::concat(in, axis); });
}
inline Value stack(const std::vector<Value>& parts, Dim axis) {
  if (parts.empty()) fail_import("there is nothing to stack");
  const std::size_t at = normal_axis(axis, parts[0].rank() + 1);
  return parts[0].lowering().apply(Stack{static_cast<int>(at)}, parts,
                                   [at](const Arguments& in) { return fold::stack(in, at); });
}

/// One op with a result for each part, or else a slice for each: slices can be folded, or dropped.
inline Values split(const Value& x, Dim axis, const Lengths& sizes) {
  Length covered = 0;
  for (const Length size : sizes) covered += size;
  const auto results = [&] {
    std::vector<Lengths> shapes(sizes.size(), x.lengths());
    for (std::size_t i = 0; i < sizes.size(); ++i) shapes[i][normal_axis(axis, x.rank())] = sizes[i];
    return shapes;
  };
  if (!require_equal(covered, x.length(axis)) || !(x.facts().foldable || is_traced(x)))
    return x.lowering().apply_sized(Split<>(sizes.samples(), axis_of(x, axis)), {x}, results);
  Values parts;
  for (Length start = 0; const Length size : sizes) {
    parts.push_back(narrow(x, axis, start, size));
    start += size;
  }
  return parts;
}

inline Lengths equal_parts(const Value& x, Dim axis, Dim count) {
  const Length size = divide_exactly(x.length(axis), count);
  x.lowering().spend_step(static_cast<std::size_t>(count));
  return Lengths(static_cast<std::size_t>(count), size);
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
    if (const Length size = x.length(axis); size > 0) ranges[normal_axis(axis, x.rank())] = {size - 1, size, -1};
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
inline Value pad(const Value& x, const Lengths& before, const Lengths& after, PadMode mode, double value) {
  // Whether it crops matters only to the values, and to a constant, which is then not folded.
  const auto outward = [&](Length amount) { return is_predictable(x) ? amount >= 0 : amount.sample() >= 0; };
  const bool crops = !std::ranges::all_of(before, outward) || !std::ranges::all_of(after, outward);
  if (crops && mode != PadMode::constant) {
    const auto part = [](Lengths amounts, bool inward) {
      for (Length& amount : amounts) amount = (amount >= 0) == inward ? 0 : amount;
      return amounts;
    };
    return pad(pad(x, part(before, true), part(after, true), PadMode::constant, 0), part(before, false),
               part(after, false), mode, value);
  }
  Pad<> op;
  for (std::size_t axis = 0; axis < before.size(); ++axis)
    if (!identical(before[axis], 0) || !identical(after[axis], 0))
      op = op.also(static_cast<int>(axis), before[axis].sample(), after[axis].sample());
  if (is_traced(x) && op.axes.empty()) return x;
  op.mode = mode;
  op.value = value;
  const auto result = [&] {
    Lengths shape = x.lengths();
    for (std::size_t axis = 0; axis < before.size(); ++axis) shape.at(axis) += before[axis] + after[axis];
    return shape;
  };
  const Folder fold = [=](const Arguments& in) { return fold::pad(*in[0], before.fixed(), after.fixed(), value); };
  return x.lowering().apply_sized(op, {x}, result,
                                  mode != PadMode::constant || crops ? Folder{} : spreading(x, fold))[0];
}

/// Notes a stored table whose indices are known, and lie past its end. Positions do so in a sequence that is longer
/// than the model was made for. Working out the indices would tie a formula to their size, so an import for one does
/// not.
inline void note_overrun(const Value& table, const Value& indices, Dim axis) {
  Lowering& lowering = table.lowering();
  if (!table.facts().stored || table.facts().stored->name.empty() || !indices.has_values()) return;
  if (lowering.symbols() != nullptr || lowering.trial() != nullptr) return;
  const Dim size = table.dim(axis);
  try {
    if (std::ranges::none_of(indices.facts().values->peek().integers, [&](Dim index) { return index >= size; })) return;
  } catch (const Error&) {
    return;  // The count does not need these values.
  }
  lowering.note("The model cannot run at these sizes: it reads past the " + with_commas(size) + " entries of " +
                lowering.quoted_name(table) + ". The counts are as if it could.");
}

inline Value gather(const Value& x, const Value& indices, Dim axis) {
  note_overrun(x, indices, axis);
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
