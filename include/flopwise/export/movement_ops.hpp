// Writes the ops that view, copy, index or fill.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "flopwise/export/call.hpp"
#include "flopwise/ops/block_permutation.hpp"
#include "flopwise/ops/data_dependent.hpp"
#include "flopwise/ops/embedding.hpp"
#include "flopwise/ops/indexing.hpp"
#include "flopwise/ops/join.hpp"
#include "flopwise/ops/rearrange.hpp"
#include "flopwise/ops/reshape.hpp"
#include "flopwise/ops/slice.hpp"
#include "flopwise/ops/source.hpp"

namespace flopwise::detail::onnx_export {

/// Gives a result of the first input's type.
inline void give_moved(Call& call, const Name& name) { call.give(name, call.in().type); }
inline void write_view(Call& call) { give_moved(call, call.file.reshape(call.in(), call.out())); }

inline void write(const Identity& /*op*/, Call& call) { write_view(call); }
inline void write(const Reshape<>& /*op*/, Call& call) { write_view(call); }
inline void write(const Flatten& /*op*/, Call& call) { write_view(call); }
inline void write(const Squeeze& /*op*/, Call& call) { write_view(call); }
inline void write(const Unsqueeze& /*op*/, Call& call) { write_view(call); }

inline void write(const Permute& op, Call& call) {
  give_moved(call, call.file.transpose(call.in().name, listed(op.order, call.in().rank())));
}

inline void write(const Expand<>& /*op*/, Call& call) { give_moved(call, call.file.expand(call.in(), call.out())); }

inline void write(const Tile& op, Call& call) {
  if (call.in().dims == call.out()) return write_view(call);
  give_moved(call, call.file.op("Tile", {call.in().name, call.file.integers(Dims(op.times.begin(), op.times.end()))}));
}

/// Joins the inputs that are not empty, each with the `added` axes.
inline void join(Call& call, int axis, const Dims& added) {
  const auto differs = [&](const Value& x) { return x.type != call.in().type; };
  const ElementType type = std::ranges::any_of(call.inputs, differs) ? call.arithmetic_type() : call.in().type;
  Names parts;
  for (const Value& x : call.inputs)
    if (product_of(x.dims) != 0) parts.push_back(call.file.unsqueeze(call.file.cast(x, type), added));
  call.give(call.file.concat(parts, axis), type);
}

inline void write(const Concat& op, Call& call) { join(call, op.axis, {}); }
inline void write(const Stack& op, Call& call) { join(call, op.axis, {op.axis}); }

inline void write(const Split<>& op, Call& call) {
  if (op.parts == 1) return write_view(call);
  Dims sizes;
  for (const Dims& part : call.result_dims) sizes.push_back(part[static_cast<std::size_t>(call.axis(op.axis))]);
  for (const Name& part : call.file.split(call.in().name, op.axis, sizes)) give_moved(call, part);
}

inline void write(const Slice<>& op, Call& call) {
  Dims starts, stops, axes, steps;
  for (int i = 0; i < op.axes.size(); ++i) {
    const auto& [start, stop, step] = op.cuts[static_cast<std::size_t>(i)];
    const Dim size = call.spec().shape[op.axes[i]];
    if (start == 0 && (stop == size || size == 1) && (step == 1 || size == 1)) continue;
    starts.push_back(start);
    // In ONNX a stop of -1 is the last position.
    stops.push_back(stop < 0 ? std::numeric_limits<Dim>::min() : stop);
    axes.push_back(op.axes[i]);
    steps.push_back(std::clamp(step, -size, size));
  }
  if (axes.empty()) return write_view(call);
  Builder& file = call.file;
  give_moved(call, file.op("Slice", {call.in().name, file.integers(starts), file.integers(stops), file.integers(axes),
                                     file.integers(steps)}));
}

/// Pads or crops one axis of that size by repeating its elements.
inline Name pad_from_itself(Builder& file, const Name& x, int rank, Dim axis, Dim size, Dim before, Dim after,
                            PadMode mode) {
  if (before == 0 && after == 0) return x;
  if (mode != PadMode::symmetric && std::min(before, after) >= 0 && std::max(before, after) < size) {
    const char* name = mode == PadMode::reflect ? "reflect" : mode == PadMode::edge ? "edge" : "wrap";
    return file.pad(x, rank, {axis}, {before, after}, "", {{"mode", name}});
  }
  const Dim period = mode == PadMode::wrap        ? size
                     : mode == PadMode::symmetric ? 2 * size
                                                  : std::max<Dim>(2 * size - 2, 1);
  Dims positions = counting(-before, size + after);
  for (Dim& position : positions) {
    const Dim phase = (position % period + period) % period;
    const Dim mirrored = period - phase - (mode == PadMode::symmetric ? 1 : 0);
    position = mode == PadMode::edge ? std::clamp<Dim>(position, 0, size - 1) : phase < size ? phase : mirrored;
  }
  return file.gather(x, axis, positions);
}

inline void write(const Pad<>& op, Call& call) {
  Builder& file = call.file;
  const ElementType type = call.arithmetic_type();
  const Dims axes = listed(op.axes, call.in().rank());
  Name y = file.cast(call.in(), type);
  if (op.mode == PadMode::constant) {
    Dims before, after;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      before.push_back(std::max<Dim>(op.margins[i].before, 0));
      after.push_back(std::max<Dim>(op.margins[i].after, 0));
    }
    y = file.pad(y, call.out_rank(), axes, before + after, op.value == 0 ? Name{} : file.number(op.value, type));
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto [before, after] = op.margins[i];
    if (op.mode != PadMode::constant) {
      y = pad_from_itself(file, y, call.out_rank(), axes[i], call.in().dim(axes[i]), before, after, op.mode);
    } else if (before < 0 || after < 0) {
      const Dim start = std::max<Dim>(-before, 0);
      y = file.slice(y, axes[i], start, start + call.in().dim(axes[i]) + before + after);
    }
  }
  call.give(y, type);
}

inline void write(const Triangle& op, Call& call) {
  const ElementType type = call.arithmetic_type();
  call.give(
      call.file.op("Trilu", {call.file.cast(call.in(), type), call.file.integer(op.diagonal)}, {{"upper", op.upper}}),
      type);
}

inline void write(const Roll<>& op, Call& call) {
  Name y = call.in().name;
  for (int i = 0; i < op.axes.size(); ++i) {
    const Dim axis = op.axes[i], size = call.spec().shape[axis];
    const Dim shift = (op.shifts[static_cast<std::size_t>(i)] % size + size) % size;
    if (shift == 0) continue;
    const Names parts = call.file.split(y, axis, {size - shift, shift});
    y = call.file.concat({parts[1], parts[0]}, axis);
  }
  give_moved(call, y);
}

inline void write(const BlockShuffle& op, Call& call) {
  Builder& file = call.file;
  const Value& x = call.in();
  const bool usual_order = op.options.order == BlockOrder::block_first;
  if (x.rank() == 4 && x.type == real_type && op.options.layout == Layout::channels_first &&
      (op.to_space || usual_order)) {
    Settings settings{{"blocksize", op.side}};
    if (!usual_order) settings.emplace_back("mode", "CRD");
    return call.give(file.op(op.to_space ? "DepthToSpace" : "SpaceToDepth", {x.name}, settings));
  }
  const auto [sizes, order] = as_permutation(op, call.spec().shape);
  const Dims blocks =
      with_size({sizes.values.begin(), sizes.values.end()}, 0, product_of(part_of(x.dims, 0, x.rank() - 3)));
  give_moved(call, file.reshape(file.transpose(file.reshape(x, blocks), {order.values.begin(), order.values.end()}),
                                call.out()));
}

inline void write(const Gather& op, Call& call) {
  Builder& file = call.file;
  const Value& data = call.in();
  const Name indices = call.indices(1);
  if (op.indexing == Indexing::tuples)
    return give_moved(call, file.op("GatherND", {data.name, indices}, {{"batch_dims", op.batch_axes}}));
  if (op.indexing == Indexing::elements || op.batch_axes == 0)
    return give_moved(call, file.op(op.indexing == Indexing::elements ? "GatherElements" : "Gather",
                                    {data.name, indices}, {{"axis", op.axis}}));
  // Only GatherND has batch axes, and it indexes the axis that follows them.
  const int shared = op.batch_axes, axis = call.axis(op.axis), picked = call.in(1).rank(),
            moved = picked + axis - shared;
  const Name y =
      file.op("GatherND", {file.move_axis(data.name, data.rank(), axis, shared), file.unsqueeze(indices, {-1})},
              {{"batch_dims", shared}});
  give_moved(call, file.transpose(y, counting(0, shared) + counting(picked, moved) + counting(shared, picked) +
                                         counting(moved, call.out_rank())));
}

inline const char* scatter_reduction(const Scatter& op) {
  if (!op.combine) return "none";
  switch (*op.combine) {
    case Binary::add:
    case Binary::subtract: return "add";
    case Binary::multiply:
    case Binary::divide: return "mul";
    case Binary::maximum: return "max";
    case Binary::minimum: return "min";
    default: throw Unwritable(std::string("ONNX cannot scatter with ") + facts(*op.combine).name);
  }
}

inline void write(const Scatter& op, Call& call) {
  Builder& file = call.file;
  const ElementType type = call.in(0).type == real_type ? real_type : call.arithmetic_type();
  const Setting reduction{"reduction", scatter_reduction(op)};
  const Name data = file.cast(call.in(0), type), indices = call.indices(1);
  Name updates = file.cast(call.in(2), type);
  if (op.combine == Binary::divide && type != real_type)
    throw Unwritable("ONNX cannot scatter with a division of integers");
  if (op.combine == Binary::divide) updates = file.op("Reciprocal", {updates});
  if (op.combine == Binary::subtract) updates = file.op("Neg", {updates});
  if (op.indexing == Indexing::elements)
    return call.give(file.op("ScatterElements", {data, indices, updates}, {{"axis", op.axis}, reduction}), type);
  if (op.indexing == Indexing::tuples)
    return call.give(file.op("ScatterND", {data, indices, updates}, {reduction}), type);
  const int rank = call.in().rank(), axis = call.axis(op.axis), last = axis + call.in(1).rank();
  const Name y =
      file.op("ScatterND",
              {file.move_axis(data, rank, axis, 0), file.unsqueeze(indices, {-1}),
               file.transpose(updates, counting(axis, last) + counting(0, axis) + counting(last, call.in(2).rank()))},
              {reduction});
  call.give(file.move_axis(y, rank, 0, axis), type);
}

inline void write(const OneHot& op, Call& call) {
  Builder& file = call.file;
  const Name values = file.concat({file.filled({1}, op.off), file.filled({1}, op.on)}, 0);
  const Name indices = file.unsqueeze(call.indices(0), {0});  // runtimes take no scalar
  const int axis = axis_index(op.axis, call.out_rank());
  call.give(file.squeeze(file.op("OneHot", {indices, file.integer(op.depth), values}, {{"axis", axis + 1}}), {0}));
}

inline void write(const NonZero& op, Call& call) {
  Builder& file = call.file;
  const Name found = file.pad(file.op("NonZero", {call.truths()}), 2, {1}, {0, op.count});
  call.give_exactly(file.slice(found, 1, 0, op.count), ElementType::int64);
}

inline void write(const Embedding<>& /*op*/, Call& call) {
  call.give(call.file.op("Gather", {call.weights[0].name, call.indices(0)}), call.weights[0].type);
}

inline void write(const Zeros<>& op, Call& call) {
  const ElementType type = op.value == std::floor(op.value) && std::isfinite(op.value) ? call.result_type() : real_type;
  call.give_exactly(call.file.filled(call.out(), op.value, type), type);
}

inline void write(const RandomFill& op, Call& call) {
  call.give(call.file.op(op.normal ? "RandomNormalLike" : "RandomUniformLike", {call.file.filled(call.out(), 0)}));
}

inline void write(const Parameter<>& /*op*/, Call& call) {
  call.give_exactly(call.weights[0].name, call.weights[0].type);
}
inline void write(const Buffer<>& /*op*/, Call& call) { call.give_exactly(call.weights[0].name, call.weights[0].type); }

}  // namespace flopwise::detail::onnx_export
