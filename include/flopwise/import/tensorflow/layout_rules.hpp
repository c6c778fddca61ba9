// Ops that move elements, or tell and build shapes.
#pragma once

#include <algorithm>
#include <vector>

#include "flopwise/import/lower/image_steps.hpp"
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

inline Values lower_strided_slice(const Call& c) {
  const SliceMasks masks{c.def.integer("begin_mask"), c.def.integer("end_mask"), c.def.integer("ellipsis_mask"),
                         c.def.integer("new_axis_mask"), c.def.integer("shrink_axis_mask")};
  return {masked_slice(c[0], c[1], c[2], c.integers(3), masks)};
}

inline Values lower_pad(const Call& c) {
  const Lengths pairs = c.sizes(1, 2 * c[0].rank());
  PadMode mode = PadMode::constant;
  if (c.def.op == "MirrorPad") mode = c.def.text("mode") == "REFLECT" ? PadMode::reflect : PadMode::symmetric;
  return {pad_by_pairs(c[0], pairs, mode, c.in.size() > 2 ? c[2] : Value{})};
}

inline Values lower_space_and_batch(const Call& c) {
  const Dims block = c.integers(1);
  return {(c.def.op == "SpaceToBatchND" ? space_to_batch : batch_to_space)(c[0], block, c.sizes(2, 2 * block.size()))};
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
  const int batch = shared_axes(c[1], c.def.integer("batch_dims"));
  return {batched_gather(c[0], c[1], c.def.op == "GatherV2" ? c.integer(2) : batch, batch)};
}

inline Values lower_one_hot(const Call& c) {
  const auto axis = static_cast<int>(normal_axis(c.def.integer("axis", -1), c[0].rank() + 1));
  return c.lowering.apply_all(OneHot{c.integer(1), axis, c.level(2), c.level(3)}, {c[0]}, {}, {}, c[2].type());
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
    {"SplitV", [](const Call& c) { return split_with_rest(c[0], c.integer(2), c.sizes(1)); }},
    {"Slice", [](const Call& c) { return Values{slice_from(c[0], c[1], c.sizes(2, c[0].rank()))}; }},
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
    {"SpaceToBatchND BatchToSpaceND", lower_space_and_batch},
    {"SpaceToDepth DepthToSpace", lower_depth_and_space},
    {"Gather GatherV2 ResourceGather", lower_gather},
    {"GatherNd ResourceGatherNd", [](const Call& c) { return Values{gather_nd(c[0], c[1], 0)}; }},
    {"OneHot", lower_one_hot},
    {"Cast", [](const Call& c) { return Values{cast(c[0], c.type("DstT"))}; }},
    {"Bitcast", [](const Call& c) { return Values{reinterpreted(c[0], c.type("type"))}; }},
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
