// Ops that move elements, or tell and build shapes.
#pragma once

#include <algorithm>
#include <vector>

#include "flopwise/import/lower/array_steps.hpp"
#include "flopwise/import/tensorflow/call.hpp"

namespace flopwise::detail::tf {

inline Values lower_shape(const Call& c) {
  Values shapes;
  for (const Value& x : c.tensors()) {
    Constant told = Constant::list_of(x.lengths());
    if (c.def.op == "Size") told = Constant::scalar_of(x.element_length());
    if (c.def.op == "Rank") told = Constant::scalar(static_cast<Dim>(x.rank()));
    shapes.push_back(c.lowering.folded({}, std::move(told), c.type("out_type", dt_int32)));
  }
  return shapes;
}

inline Values lower_squeeze(const Call& c) {
  const Dims axes = c.def.integers("squeeze_dims");
  return {squeeze(c[0], axes.empty() ? unit_axes(c[0]) : axes)};
}

inline Values lower_split(const Call& c) {
  return split(c[1], c.integer(0), equal_parts(c[1], c.integer(0), c.def.integer("num_split")));
}

inline Values lower_split_v(const Call& c) {
  Lengths sizes = c.sizes(1);
  Length rest = c[0].length(c.integer(2));
  for (const Length size : sizes) rest -= size >= 0 ? size : 0;
  for (Length& size : sizes) size = size == -1 ? rest : size;
  return split(c[0], c.integer(2), sizes);
}

/// Where a slice starts matters to its cost only if it runs to the end.
inline Values lower_slice(const Call& c) {
  const Lengths shape = c.shape(0), sizes = c.sizes(2, shape.size());
  const bool placed = c[1].has_values() || std::ranges::count(sizes, -1) > 0;
  const Lengths begin = placed ? c.sizes(1, shape.size()) : Lengths(shape.size(), 0);
  std::vector<AxisRange> ranges;
  for (std::size_t i = 0; i < shape.size(); ++i)
    ranges.push_back({begin[i], sizes[i] == -1 ? shape[i] - begin[i] : sizes[i], 1});
  return {slice(placed ? c[0] : read_anywhere(c[0], c[1]), ranges)};
}

/// Bit i of each mask says what kind of subscript entry i is. An index need not be known, for any costs the same.
inline Values lower_strided_slice(const Call& c) {
  const Dims strides = c.integers(3);
  if (strides.size() > 32) fail_import("it has more entries than its masks have bits");
  const auto bounds = [&](std::size_t input) { return c.sizes(input, strides.size()); };
  std::vector<Subscript> entries(strides.size());
  bool placed = true;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto is = [&](std::string_view mask) { return (c.def.integer(mask) >> i & 1) != 0; };
    if (is("ellipsis_mask") || is("new_axis_mask")) {
      entries[i] = {is("ellipsis_mask") ? Subscript::Kind::ellipsis : Subscript::Kind::new_axis};
    } else if (is("shrink_axis_mask")) {
      placed = c[1].has_values();
      entries[i] = {Subscript::Kind::index, placed ? bounds(1)[i] : 0};
    } else {
      if (!is("begin_mask")) entries[i].start = bounds(1)[i];
      if (!is("end_mask")) entries[i].stop = bounds(2)[i];
      entries[i].step = strides[i];
    }
  }
  return {subscript(placed ? c[0] : read_anywhere(c[0], c[1]), entries)};
}

inline Values lower_pad(const Call& c) {
  const Lengths pairs = c.sizes(1, 2 * c[0].rank());
  PadMode mode = PadMode::constant;
  if (c.def.op == "MirrorPad") mode = c.def.text("mode") == "REFLECT" ? PadMode::reflect : PadMode::symmetric;
  const Value x = c.in.size() > 2 && !c[2].has_values() ? opaque(stand_in(c[0])) : c[0];
  return {pad(x, every_other(pairs, 0), every_other(pairs, 1), mode, c.level(2))};
}

inline Values lower_space_to_batch(const Call& c) {
  const Dims block = c.integers(1);
  const Lengths pairs = c.sizes(2, 2 * block.size()), rest(c.shape(0, block.size() + 1).size() - block.size() - 1, 0);
  const Value padded = pad(c[0], chained({{0}, every_other(pairs, 0), rest}),
                           chained({{0}, every_other(pairs, 1), rest}), PadMode::constant, 0);
  const Lengths shape = padded.lengths();
  Lengths apart{shape[0]}, result{shape[0]};
  Dims order, outer{0};
  for (std::size_t i = 0; i < block.size(); ++i) {
    result.push_back(divide_exactly(shape[i + 1], block[i]));
    result[0] *= block[i];
    outer.push_back(std::ssize(apart));
    order.push_back(std::ssize(apart) + 1);
    apart = chained({apart, {result.back(), block[i]}});
  }
  const Lengths tail = shape.part(block.size() + 1);
  const Value cut = reshape(padded, chained({apart, {tail.elements()}}));
  return {reshape(permute(cut, joined({order, outer, {std::ssize(apart)}})), chained({result, tail}))};
}

inline Values lower_batch_to_space(const Call& c) {
  const Dims block = c.integers(1);
  const Lengths crops = c.sizes(2, 2 * block.size()), shape = c.shape(0, block.size() + 1);
  const Length batch = divide_exactly(shape[0], element_count(block));
  const Dim axes = std::ssize(block);
  const Lengths tail = shape.part(block.size() + 1);
  const Value cut = reshape(c[0], chained({block, {batch}, shape.part(1, block.size() + 1), {tail.elements()}}));
  Dims order{axes};
  Lengths sides{batch};
  for (std::size_t i = 0; i < block.size(); ++i) {
    order = joined({order, {axes + 1 + static_cast<Dim>(i), static_cast<Dim>(i)}});
    sides.push_back(shape[i + 1] * block[i]);
  }
  const Value woven = reshape(permute(cut, joined({order, {2 * axes + 1}})), chained({sides, tail}));
  std::vector<AxisRange> ranges = whole_ranges(woven);
  for (std::size_t i = 0; i < block.size(); ++i)
    ranges[i + 1] = {crops[2 * i], sides[i + 1] - crops[2 * i] - crops[2 * i + 1], 1};
  return {slice(woven, ranges)};
}

inline Values lower_depth_and_space(const Call& c) {
  return {move_blocks(c[0], {c.def.integer("block_size"), c.def.op == "DepthToSpace", {.layout = c.layout()}})};
}

/// The shifts need not be known, for any cost the same.
inline Values lower_roll(const Call& c) {
  if (!c[2].has_values()) return {picked(c[0], c.shape(0))};
  const Dims axes = c.integers(2);
  if (!c[1].has_values()) return {roll(read_anywhere(c[0], c[1]), axes, Lengths(axes.size(), 1))};
  return {roll(c[0], axes, c.sizes(1, axes.size()))};
}

inline Values lower_gather(const Call& c) {
  const Dim given = c.def.integer("batch_dims");
  const auto batch = given == 0 ? 0 : static_cast<int>(normal_axis(given, c[1].rank() + (given > 0 ? 1 : 0)));
  const int axis = axis_of(c[0], c.def.op == "GatherV2" ? c.integer(2) : batch);
  return {batch == 0 ? gather(c[0], c[1], axis) : c.apply(Gather{axis, Indexing::slices, batch}, {c[0], c[1]})};
}

inline Values lower_one_hot(const Call& c) {
  const auto axis = static_cast<int>(normal_axis(c.def.integer("axis", -1), c[0].rank() + 1));
  return c.lowering.apply_all(OneHot{c.integer(1), axis, c.level(2), c.level(3)}, {c[0]}, {}, {}, c[2].type());
}

inline Values lower_bitcast(const Call& c) {
  Lengths shape = c.shape(0);
  const int from = bit_size(c[0].type()), to = bit_size(c.type("type"));
  if (from > to) shape.push_back(from / to);
  if (from < to) shape = shape.part(0, c.shape(0, 1).size() - 1);
  return {cast(from == to ? opaque(stand_in(c[0])) : picked(c[0], shape), c.type("type"))};
}

inline Values lower_invert_permutation(const Call& c) {
  if (!c[0].has_values()) return {picked(c[0], c.shape(0))};
  const Dims order = c.integers(0);
  Dims inverse(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) inverse[normal_axis(order[i], order.size())] = static_cast<Dim>(i);
  return {c.list(inverse)};
}

inline Values lower_diagonal(const Call& c) {
  if (c.in.size() > 1 && c.integers(1) != Dims{0}) throw Uncountable("only the main diagonal is supported");
  const bool extracts = c.def.op.starts_with("MatrixDiagPart");
  Lengths shape = c.shape(0, extracts ? 2 : 1);
  const Length last = shape.back();
  if (extracts) return {picked(c[0], chained({shape.part(0, shape.size() - 2), {smaller(last, shape.end()[-2])}}))};
  const auto side = [&](std::size_t i) { return c.in.size() > i ? larger(c.size(i), last) : last; };
  shape.back() = side(2);
  return {picked(c[0], chained({shape, {side(3)}}))};
}

/// A negative width keeps that whole side of the diagonal.
inline Values lower_band(const Call& c) {
  Value x = c[0];
  const Length below = c.size_if_known(1).value_or(0), above = c.size_if_known(2).value_or(0);
  if (below >= 0) x = c.apply(Triangle{true, -below.sample()}, {x});
  if (above >= 0) x = c.apply(Triangle{false, above.sample()}, {x});
  return {x};
}

inline Values lower_random(const Call& c) {
  return {unforeseen(c.lowering, c.sizes(0), c.type(c.def.find("Tout") ? "Tout" : "dtype"))};
}

inline Values lower_random_algorithm(const Call& c) {
  return {c.lowering.constant(Constant::scalar(1), ElementType::int32)};
}

inline Values lower_random_key(const Call& c) {
  return {unforeseen(c.lowering, {1}, ElementType::uint64), unforeseen(c.lowering, {2}, ElementType::uint64),
          lower_random_algorithm(c)[0]};
}

inline constexpr Rule layout_rules[] = {
    {"Shape ShapeN Size Rank VariableShape", lower_shape},
    {"Reshape", [](const Call& c) { return Values{reshape(c[0], completed(c.sizes(1), c[0].element_length()))}; }},
    {"ExpandDims", [](const Call& c) { return Values{unsqueeze(c[0], c.integers(1, 1))}; }},
    {"Squeeze", lower_squeeze},
    {"Transpose ConjugateTranspose", [](const Call& c) { return Values{permute(c[0], c.integers(1))}; }},
    {"ConcatV2", [](const Call& c) { return Values{concat(c.tensors(0, 1), c.integer(c.in.size() - 1))}; }},
    {"Concat", [](const Call& c) { return Values{concat(c.tensors(1), c.integer(0))}; }},
    {"Pack", [](const Call& c) { return Values{stack(c.tensors(), c.def.integer("axis"))}; }},
    {"Unpack", [](const Call& c) { return unstack(c[0], c.def.integer("axis")); }},
    {"Split", lower_split},
    {"SplitV", lower_split_v},
    {"Slice", lower_slice},
    {"StridedSlice", lower_strided_slice},
    {"ReverseV2", [](const Call& c) { return Values{reverse(c[0], c.integers(1))}; }},
    {"Pad PadV2 MirrorPad", lower_pad},
    {"Tile", [](const Call& c) { return Values{tile(c[0], c.sizes(1, c[0].rank()))}; }},
    {"BroadcastTo", [](const Call& c) { return Values{expand(c[0], c.sizes(1))}; }},
    {"Fill", [](const Call& c) { return Values{expand(c[1], c.sizes(0))}; }},
    {"OnesLike", [](const Call& c) { return Values{expand(like(c[0], 1), c.shape(0))}; }},
    {"Empty", [](const Call& c) { return Values{zeros(c.lowering, c.sizes(0), c.type("dtype"))}; }},
    {"Range", [](const Call& c) { return Values{range(c[0], c[1], c[2])}; }},
    {"LinSpace", [](const Call& c) { return Values{unforeseen(c.lowering, {c.size(2)}, c[0].type())}; }},
    {"SpaceToBatchND", lower_space_to_batch},
    {"BatchToSpaceND", lower_batch_to_space},
    {"SpaceToDepth DepthToSpace", lower_depth_and_space},
    {"Gather GatherV2 ResourceGather", lower_gather},
    {"GatherNd ResourceGatherNd", [](const Call& c) { return Values{gather_nd(c[0], c[1], 0)}; }},
    {"OneHot", lower_one_hot},
    {"Cast", [](const Call& c) { return Values{cast(c[0], c.type("DstT"))}; }},
    {"Bitcast", lower_bitcast},
    {"InvertPermutation", lower_invert_permutation},
    {"MatrixDiag MatrixDiagV2 MatrixDiagV3 MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", lower_diagonal},
    {"Roll", lower_roll},
    {"ReverseSequence MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 RandomShuffle "
     "StatelessShuffle TensorStridedSliceUpdate StridedSliceAssign ResourceStridedSliceAssign InplaceUpdate",
     [](const Call& c) { return Values{picked(c[0], c.shape(0))}; }},
    {"MatrixBandPart", lower_band},
    {"StridedSliceGrad", [](const Call& c) { return Values{picked(c[4], c.sizes(0))}; }},
    {"RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal StatelessRandomUniform "
     "StatelessRandomUniformV2 StatelessRandomUniformInt StatelessRandomUniformIntV2 StatelessRandomUniformFullIntV2 "
     "StatelessRandomNormal StatelessRandomNormalV2 StatelessTruncatedNormal StatelessTruncatedNormalV2",
     lower_random},
    {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", lower_random_key},
    {"StatelessRandomGetAlg", lower_random_algorithm},
    {"RngReadAndSkip", [](const Call& c) { return Values{unforeseen(c.lowering, {3}, ElementType::int64)}; }},
};

}  // namespace flopwise::detail::tf
