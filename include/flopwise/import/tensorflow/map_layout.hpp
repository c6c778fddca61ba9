// Ops that move elements, or tell and build shapes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "flopwise/import/tensorflow/call.hpp"
#include "flopwise/import/tensorflow/strided_slice.hpp"

namespace flopwise::detail::tf {

inline Values lower_shape(Call& c) {
  Values shapes;
  for (const Value& x : c.tensors()) {
    Constant told = Constant::list(x.dims());
    if (c.def.op == "Size") told = Constant::scalar(x.spec.elements());
    if (c.def.op == "Rank") told = Constant::scalar(x.spec.rank());
    shapes.push_back(c.out.folded({}, std::move(told), c.type("out_type", dt_int32)));
  }
  return shapes;
}

inline Values lower_reshape(Call& c) {
  Dims shape = c.integers(1);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    const std::int64_t rest = element_count(shape);
    *open = rest == 0 ? 0 : exact_quotient(c[0].spec.elements(), rest);
  }
  return {c.reshape(c[0], shape)};
}

inline Value with_new_axis(Call& c, const Value& x, std::int64_t axis) {
  const Dims shape = x.dims();
  const std::size_t at = normal_axis(axis, shape.size() + 1);
  return c.reshape(x, joined({part(shape, 0, at), {1}, part(shape, at)}));
}

inline Values lower_squeeze(Call& c) {
  Dims shape = c.dims(0);
  const Dims axes = c.def.integers("squeeze_dims");
  for (const std::int64_t axis : axes) shape[normal_axis(axis, shape.size())] = -1;
  std::erase(shape, axes.empty() ? 1 : -1);
  return {c.reshape(c[0], shape)};
}

inline Values lower_pack(Call& c) {
  Values parts = c.tensors();
  for (Value& each : parts) each = with_new_axis(c, each, c.def.integer("axis"));
  return {c.concat(parts, c.def.integer("axis"))};
}

inline Values split_into(Call& c, const Value& x, std::size_t axis, const Dims& sizes) {
  Values parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    c.out.spend();
    parts.push_back(c.narrow(x, axis, start, size));
    start += size;
  }
  if (start != x.dims()[axis]) fail_import("the parts do not add up to the axis of " + std::to_string(x.dims()[axis]));
  return parts;
}

inline Dims equal_parts(Call& c, std::int64_t size, std::int64_t count) {
  const std::int64_t each = exact_quotient(size, count);
  c.out.spend(static_cast<std::size_t>(count));
  return Dims(static_cast<std::size_t>(count), each);
}

inline Values lower_split(Call& c) {
  const std::size_t axis = normal_axis(c.integer(0), c.dims(1).size());
  return split_into(c, c[1], axis, equal_parts(c, c.dims(1)[axis], c.def.integer("num_split")));
}

inline Values lower_split_v(Call& c) {
  const std::size_t axis = normal_axis(c.integer(2), c.dims(0).size());
  Dims sizes = c.integers(1);
  std::int64_t rest = c.dims(0)[axis];
  for (const std::int64_t size : sizes) rest = minus(rest, std::max<std::int64_t>(size, 0));
  std::ranges::replace(sizes, std::int64_t{-1}, rest);
  return split_into(c, c[0], axis, sizes);
}

inline Values lower_unpack(Call& c) {
  const Dims shape = c.dims(0);
  const std::size_t axis = normal_axis(c.def.integer("axis"), shape.size());
  if (shape[axis] == 0) return {};
  Values parts = split_into(c, c[0], axis, equal_parts(c, shape[axis], shape[axis]));
  for (Value& each : parts) each = c.reshape(each, joined({part(shape, 0, axis), part(shape, axis + 1)}));
  return parts;
}

/// Where a slice starts matters to its cost only if it runs to the end.
inline Values lower_slice(Call& c) {
  const Dims shape = c.dims(0), sizes = c.integers(2, shape.size());
  const bool placed = c[1].known || std::ranges::count(sizes, -1) > 0;
  const Dims begin = placed ? c.integers(1, shape.size()) : Dims(shape.size(), 0);
  std::vector<AxisRange> ranges;
  for (std::size_t i = 0; i < shape.size(); ++i)
    ranges.push_back({begin[i], sizes[i] == -1 ? minus(shape[i], begin[i]) : sizes[i], 1});
  return {c.slice(placed ? c[0] : Emitter::forget(c[0]), ranges)};
}

inline Values lower_strided_slice(Call& c) {
  const Dims begin = c[1].known ? c.integers(1) : Dims{}, end = c[2].known ? c.integers(2) : Dims{};
  const auto plan =
      plan_slice(c.def, c.dims(0), c[1].known ? &begin : nullptr, c[2].known ? &end : nullptr, c.integers(3));
  if (!plan) throw Uncountable{"its shape depends on the data in its bounds; give it with --input", true};
  return {c.reshape(c.slice(plan->exact ? c[0] : Emitter::forget(c[0]), plan->ranges), plan->shape)};
}

inline Values lower_reverse(Call& c) {
  std::vector<AxisRange> ranges = whole_ranges(c[0]);
  for (const std::int64_t axis : c.integers(1)) {
    AxisRange& range = ranges[normal_axis(axis, ranges.size())];
    if (range.count > 0) range = {range.count - 1, range.count, -1};
  }
  return {c.slice(c[0], ranges)};
}

inline Values lower_pad(Call& c) {
  const Dims pairs = c.integers(1, 2 * c.dims(0).size());
  PadMode mode = PadMode::constant;
  if (c.def.op == "MirrorPad") mode = c.def.text("mode") == "REFLECT" ? PadMode::reflect : PadMode::symmetric;
  const bool filled = c.in.size() > 2 && c[2].known && c[2].known->size() == 1;
  return {c.pad(c[0], every_other(pairs, 0), every_other(pairs, 1), mode, filled ? c[2].known->real_at(0) : 0)};
}

inline Values lower_space_to_batch(Call& c) {
  const Dims block = c.integers(1), pairs = c.integers(2, 2 * block.size());
  const Dims rest(c.dims(0, block.size() + 1).size() - block.size() - 1, 0);
  const Value padded =
      c.pad(c[0], joined({{0}, every_other(pairs, 0), rest}), joined({{0}, every_other(pairs, 1), rest}));
  const Dims shape = padded.dims();
  Dims split{shape[0]}, order, outer{0}, result{shape[0]};
  for (std::size_t i = 0; i < block.size(); ++i) {
    result.push_back(exact_quotient(shape[i + 1], block[i]));
    result[0] = times(result[0], block[i]);
    outer.push_back(std::ssize(split));
    order.push_back(std::ssize(split) + 1);
    split = joined({split, {result.back(), block[i]}});
  }
  const Dims tail = part(shape, block.size() + 1);
  const Value cut = c.reshape(padded, joined({split, {element_count(tail)}}));
  return {c.reshape(c.permute(cut, joined({order, outer, {std::ssize(split)}})), joined({result, tail}))};
}

inline Values lower_batch_to_space(Call& c) {
  const Dims block = c.integers(1), crops = c.integers(2, 2 * block.size()), shape = c.dims(0, block.size() + 1);
  const std::int64_t batch = exact_quotient(shape[0], element_count(block)), axes = std::ssize(block);
  const Dims tail = part(shape, block.size() + 1);
  const Value cut = c.reshape(c[0], joined({block, {batch}, part(shape, 1, block.size() + 1), {element_count(tail)}}));
  Dims order{axes}, whole{batch};
  for (std::size_t i = 0; i < block.size(); ++i) {
    order = joined({order, {axes + 1 + static_cast<std::int64_t>(i), static_cast<std::int64_t>(i)}});
    whole.push_back(times(shape[i + 1], block[i]));
  }
  const Value woven = c.reshape(c.permute(cut, joined({order, {2 * axes + 1}})), joined({whole, tail}));
  std::vector<AxisRange> ranges = whole_ranges(woven);
  for (std::size_t i = 0; i < block.size(); ++i)
    ranges[i + 1] = {crops[2 * i], minus(whole[i + 1], plus(crops[2 * i], crops[2 * i + 1])), 1};
  return {c.slice(woven, ranges)};
}

inline Values lower_depth_and_space(Call& c) {
  const Dims shape = c.dims(0, 4, 4);
  const bool first = c.channels_first();
  const std::int64_t block = c.def.integer("block_size"), n = shape[0], area = times(block, block);
  std::int64_t depth = shape[first ? 1 : 3], h = shape[first ? 2 : 1], w = shape[first ? 3 : 2];
  Value moved;
  if (c.def.op == "SpaceToDepth") {
    h = exact_quotient(h, block);
    w = exact_quotient(w, block);
    moved = first ? c.permute(c.reshape(c[0], {n, depth, h, block, w, block}), {0, 3, 5, 1, 2, 4})
                  : c.permute(c.reshape(c[0], {n, h, block, w, block, depth}), {0, 1, 3, 2, 4, 5});
    depth = times(depth, area);
  } else {
    depth = exact_quotient(depth, area);
    moved = first ? c.permute(c.reshape(c[0], {n, block, block, depth, h, w}), {0, 3, 4, 1, 5, 2})
                  : c.permute(c.reshape(c[0], {n, h, w, block, block, depth}), {0, 1, 3, 2, 4, 5});
    h = times(h, block);
    w = times(w, block);
  }
  return {c.reshape(moved, first ? Dims{n, depth, h, w} : Dims{n, h, w, depth})};
}

inline Values lower_gather(Call& c) {
  const Dims shape = c.dims(0, 1), indices = c.dims(1);
  const std::int64_t batch_dims = c.def.integer("batch_dims");
  const std::size_t batch = batch_dims == 0 ? 0 : normal_axis(batch_dims, indices.size() + (batch_dims > 0 ? 1 : 0));
  const std::size_t axis = c.def.op == "GatherV2" ? normal_axis(c.integer(2), shape.size()) : batch;
  if (batch == 0) return {c.gather(c[0], c[1], static_cast<int>(axis))};
  return {c.apply(Gather{static_cast<int>(axis), Indexing::slices, static_cast<int>(batch)}, {c[0], c[1]})};
}

inline Values lower_range(Call& c) {
  const std::int64_t length = fold::range_length(c.constant(0), c.constant(1), c.constant(2));
  if (!c.out.may_fold({length}, c[0].spec.type)) return {c.unforeseen({length}, c[0].spec.type)};
  return {c.out.folded(c.in, fold::range(c.constant(0), c.constant(1), c.constant(2)), c[0].spec.type)};
}

inline Values lower_one_hot(Call& c) {
  const Dims shape = c.dims(0);
  const std::size_t axis = normal_axis(c.def.integer("axis", -1), shape.size() + 1);
  const auto level = [&](std::size_t i) { return c[i].known && c[i].known->size() == 1 ? c[i].known->real_at(0) : 0; };
  return c.out.add(OneHot{c.integer(1), static_cast<int>(axis), level(2), level(3)}, {c[0]}, {}, c[2].spec.type);
}

inline Values lower_bitcast(Call& c) {
  Dims shape = c.dims(0);
  const int from = bit_size(c[0].spec.type), to = bit_size(c.type("type"));
  if (from > to) shape.push_back(from / to);
  if (from < to) shape = part(shape, 0, c.dims(0, 1).size() - 1);
  return {c.cast(shape == c.dims(0) ? Emitter::forget(c[0]) : c.picked(c[0], shape), c.type("type"))};
}

inline Values lower_invert_permutation(Call& c) {
  if (!c[0].known) return {c.picked(c[0], c.dims(0))};
  const Dims order = c.integers(0);
  Dims inverse(order.size());
  for (std::size_t i = 0; i < order.size(); ++i)
    inverse[normal_axis(order[i], order.size())] = static_cast<std::int64_t>(i);
  return {c.out.folded(c.in, Constant::list(inverse), c[0].spec.type)};
}

inline Values lower_diagonal(Call& c) {
  if (c.in.size() > 1 && c.integers(1) != Dims{0}) throw Uncountable{"only the main diagonal is supported"};
  const bool extracts = c.def.op.starts_with("MatrixDiagPart");
  Dims shape = c.dims(0, extracts ? 2 : 1);
  const std::int64_t last = shape.back();
  if (extracts) return {c.picked(c[0], joined({part(shape, 0, shape.size() - 2), {std::min(last, shape.end()[-2])}}))};
  const auto side = [&](std::size_t i) { return c.in.size() > i ? std::max(c.integer(i), last) : last; };
  shape.back() = side(2);
  return {c.picked(c[0], joined({shape, {side(3)}}))};
}

/// A negative width keeps that whole side of the diagonal.
inline Values lower_band(Call& c) {
  Value x = c[0];
  const auto width = [&](std::size_t i) { return c[i].known ? c.integer(i) : 0; };
  if (width(1) >= 0) x = c.apply(Triangle{true, -width(1)}, {x});
  if (width(2) >= 0) x = c.apply(Triangle{false, width(2)}, {x});
  return {x};
}

inline Values lower_random(Call& c) {
  const ElementType type = c.def.find("Tout") ? c.type("Tout") : c.type("dtype");
  return {c.unforeseen(c.integers(0), type)};
}

inline std::span<const Mapping> layout_mappings() {
  static constexpr Mapping mappings[] = {
      {"Shape ShapeN Size Rank VariableShape", lower_shape},
      {"Reshape", lower_reshape},
      {"ExpandDims", [](Call& c) -> Values { return {with_new_axis(c, c[0], c.integer(1))}; }},
      {"Squeeze", lower_squeeze},
      {"Transpose ConjugateTranspose", [](Call& c) -> Values { return {c.permute(c[0], c.integers(1))}; }},
      {"ConcatV2", [](Call& c) -> Values { return {c.concat(c.tensors(0, 1), c.integer(c.in.size() - 1))}; }},
      {"Concat", [](Call& c) -> Values { return {c.concat(c.tensors(1), c.integer(0))}; }},
      {"Pack", lower_pack},
      {"Unpack", lower_unpack},
      {"Split", lower_split},
      {"SplitV", lower_split_v},
      {"Slice", lower_slice},
      {"StridedSlice", lower_strided_slice},
      {"ReverseV2", lower_reverse},
      {"Pad PadV2 MirrorPad", lower_pad},
      {"Tile", [](Call& c) -> Values { return {c.tile(c[0], c.integers(1, c.dims(0).size()))}; }},
      {"BroadcastTo", [](Call& c) -> Values { return {c.expand(c[0], c.integers(1))}; }},
      {"Fill", [](Call& c) -> Values { return {c.expand(c[1], c.integers(0))}; }},
      {"OnesLike", [](Call& c) -> Values { return {c.expand(c.number(1, c[0].spec.type), c.dims(0))}; }},
      {"Empty", [](Call& c) -> Values { return {c.zeros(c.integers(0), c.type("dtype"))}; }},
      {"Range", lower_range},
      {"LinSpace", [](Call& c) -> Values { return {c.unforeseen({c.integer(2)}, c[0].spec.type)}; }},
      {"SpaceToBatchND", lower_space_to_batch},
      {"BatchToSpaceND", lower_batch_to_space},
      {"SpaceToDepth DepthToSpace", lower_depth_and_space},
      {"Gather GatherV2 ResourceGather", lower_gather},
      {"GatherNd ResourceGatherNd",
       [](Call& c) -> Values {
         return {c.apply(Gather{0, Indexing::tuples}, {c[0], c[1]})};
       }},
      {"OneHot", lower_one_hot},
      {"Cast", [](Call& c) -> Values { return {c.cast(c[0], c.type("DstT"))}; }},
      {"Bitcast", lower_bitcast},
      {"InvertPermutation", lower_invert_permutation},
      {"MatrixDiag MatrixDiagV2 MatrixDiagV3 MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", lower_diagonal},
      {"Roll ReverseSequence MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 RandomShuffle "
       "StatelessShuffle TensorStridedSliceUpdate StridedSliceAssign ResourceStridedSliceAssign InplaceUpdate",
       [](Call& c) -> Values { return {c.picked(c[0], c.dims(0))}; }},
      {"MatrixBandPart", lower_band},
      {"StridedSliceGrad", [](Call& c) -> Values { return {c.picked(c[4], c.integers(0))}; }},
      {"RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal StatelessRandomUniform "
       "StatelessRandomUniformV2 StatelessRandomUniformInt StatelessRandomUniformIntV2 StatelessRandomUniformFullIntV2 "
       "StatelessRandomNormal StatelessRandomNormalV2 StatelessTruncatedNormal StatelessTruncatedNormalV2",
       lower_random},
      {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg",
       [](Call& c) -> Values {
         return {c.unforeseen({1}, ElementType::uint64), c.unforeseen({2}, ElementType::uint64),
                 c.number(1, ElementType::int32)};
       }},
      {"StatelessRandomGetAlg", [](Call& c) -> Values { return {c.number(1, ElementType::int32)}; }},
      {"RngReadAndSkip", [](Call& c) -> Values { return {c.unforeseen({3}, ElementType::int64)}; }},
  };
  return mappings;
}

}  // namespace flopwise::detail::tf
