// Products, reductions, normalization, losses, resizing and scattering, with their gradients.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "flopwise/import/tensorflow/recipes.hpp"
#include "flopwise/ops/einsum.hpp"

namespace flopwise::detail::tf {

inline Values lower_matmul(Call& c) {
  const auto swapped = [&](std::string_view plain, std::string_view batched) {
    return c.def.flag(plain) || c.def.flag(batched);
  };
  const Value product = c.apply(MatMul{swapped("transpose_a", "adj_x"), swapped("transpose_b", "adj_y")}, {c[0], c[1]});
  return {c.def.find("Tout") ? c.cast(product, c.type("Tout")) : product};
}

/// Evaluates a recipe on the given values, as `$0`, `$1` and so on.
inline Value compute(Call& c, std::string_view recipe, Values operands) {
  Call inner(c.out, c.def, std::move(operands));
  return follow_recipe(inner, recipe).back();
}

inline std::size_t channels_at(const Call& c) { return c.channels_first() ? 1 : c.dims(0, 1).size() - 1; }

/// A vector shaped to broadcast along the channels of the first input.
inline Value along_channels(Call& c, const Value& vector) {
  Dims shape(c.dims(0, c.channels_first() ? 2 : 1).size() - channels_at(c), 1);
  shape[0] = vector.spec.elements();
  return c.reshape(vector, shape);
}

inline Value reduce_to_channels(Call& c, std::string_view function, const Value& x) {
  const std::size_t axis = channels_at(c);
  return c.reduce(function, x, joined({axes_from(0, axis), axes_from(axis + 1, x.dims().size())}), false);
}

/// The further outputs are the statistics, which the normalization has worked out anyway.
inline Values lower_batch_norm(Call& c) {
  const bool training = c.def.flag("is_training", true);
  const double momentum = c.def.real("exponential_avg_factor", 1);
  const BatchNorm norm{.training = training,
                       .running_stats = !training || momentum != 1,
                       .layout = c.layout(),
                       .epsilon = c.def.real("epsilon", 1e-4),
                       .momentum = momentum};
  const Value y = c.apply(norm, {c[0]}, norm.running_stats ? Values{c[1], c[2], c[3], c[4]} : Values{c[1], c[2]});
  const Values statistics = training ? c.out.free_node({y}, {c[1].spec, c[1].spec}) : Values{c[3], c[4]};
  return {y, statistics[0], statistics[1], statistics[0], statistics[1], statistics[0]};
}

/// Inputs: the incoming gradient, x, the scale, and the mean and variance that were used.
inline Values lower_batch_norm_gradient(Call& c) {
  const Value centred = compute(c, "$0 $1 -", {c[1], along_channels(c, c[3])});
  const Value inverse = compute(c, "$0 0.001 + rsqrt", {c[4]});
  const Value for_offset = reduce_to_channels(c, "sum", c[0]);
  const Value for_scale =
      compute(c, "$0 $1 *", {reduce_to_channels(c, "sum", compute(c, "$0 $1 *", {c[0], centred})), inverse});
  Value for_x = c[0];
  if (c.def.flag("is_training", true)) {
    const Value count = c.number(
        static_cast<double>(c[0].spec.elements()) / static_cast<double>(std::max<Dim>(c[2].spec.elements(), 1)),
        inverse.spec.type);
    const Value shift = along_channels(c, compute(c, "$0 $1 /", {for_offset, count}));
    const Value slope = along_channels(c, compute(c, "$0 $1 * $2 /", {for_scale, inverse, count}));
    for_x = compute(c, "$0 $1 - $2 $3 * -", {c[0], shift, centred, slope});
  }
  for_x = compute(c, "$0 $1 *", {for_x, along_channels(c, compute(c, "$0 $1 *", {c[2], inverse}))});
  return {for_x, for_scale, for_offset, c[3], c[4]};
}

/// The sum over each channel's neighbours.
inline Value neighbour_sum(Call& c, const Value& x) {
  const std::int64_t size = plus(times(c.def.integer("depth_radius", 5), 2), 1);
  return c.reduce("sum", c.picked(x, joined({x.dims(), {size}})), {-1}, false);
}

inline Value response_scale(Call& c, const Value& x) {
  const auto setting = [&](std::string_view name) { return c.number(c.def.real(name, 1), x.spec.type); };
  return compute(c, "$0 $1 * $2 +",
                 {neighbour_sum(c, compute(c, "$0 square", {x})), setting("alpha"), setting("bias")});
}

/// Inputs: the incoming gradient, x and y.
inline Values lower_response_norm_gradient(Call& c) {
  const double beta = c.def.real("beta", 0.5);
  const Value scale = response_scale(c, c[1]),
              spread = neighbour_sum(c, compute(c, "$0 $1 * $2 /", {c[0], c[2], scale}));
  return {compute(c, "$0 $1 $2 power / $3 $4 * $5 * -",
                  {c[0], scale, c.number(beta, scale.spec.type), spread, c[1],
                   c.number(2 * beta * c.def.real("alpha", 1), scale.spec.type)})};
}

/// Gives the losses and, as TensorFlow's kernel always does, their gradient.
inline Values lower_cross_entropy(Call& c) {
  const Dims shape = c.dims(0, 2, 2);
  const Value logs = c.apply(LogSoftmax{}, {c[0]}), probabilities = compute(c, "$0 exp", {logs});
  if (c.def.op.starts_with("Sparse"))
    return {compute(c, "$0 negate", {c.apply(Gather{1, Indexing::slices, 1}, {logs, c[1]})}),
            c.add_at(probabilities, c[1], c.expand(c.number(-1, logs.spec.type), {shape[0]}))};
  return {compute(c, "$0 negate", {c.reduce("sum", compute(c, "$0 $1 *", {logs, c[1]}), {1}, false)}),
          compute(c, "$0 $1 -", {probabilities, c[1]})};
}

inline Values lower_resize(Call& c) {
  ResizeOptions options{.alignment = Alignment::asymmetric, .layout = Layout::channels_last};
  if (c.def.flag("half_pixel_centers")) options.alignment = Alignment::half_pixel;
  if (c.def.flag("align_corners")) options.alignment = Alignment::align_corners;
  if (options.alignment == Alignment::asymmetric) options.rounding = NearestRounding::down;
  if (c.detail != "nearest") options.mode = c.detail == "linear" ? Interpolation::linear : Interpolation::cubic;
  // Only the nearest neighbour keeps its input's type.
  const ElementType type = c.detail == "nearest" ? c[0].spec.type : ElementType::float32;
  return c.out.add(Resize<>(checked_shape(c.integers(1, 2)), options), {c[0]}, {}, type);
}

/// Each element of the gradient is added, weighted, to the pixels that it was interpolated from.
inline Values lower_resize_gradient(Call& c) {
  const Dims shape = c.dims(0, 4, 4);
  const ElementType type = c[0].spec.type;
  if (c.def.op == "ResizeNearestNeighborGrad")
    return {c.add_at(c.zeros(joined({{shape[0]}, c.integers(1, 2), {shape[3]}}), type), c.positions(shape), c[0])};
  const Value weights = c.unforeseen({c.def.op == "ResizeBilinearGrad" ? 4 : 16, 1, shape[1], shape[2], 1}, type);
  const Value shares = compute(c, "$0 $1 *", {c[0], weights});
  return {c.add_at(c.zeros(c.dims(1), type), c.positions(shares.dims()), shares)};
}

/// The table row names the function that joins old and new values, if any.
inline Value scatter(Call& c, Indexing indexing, const Values& target_indices_updates) {
  const auto* const word = binary_word(c.detail);
  return c.apply(Scatter{0, indexing, word != nullptr ? std::optional(word->function) : std::nullopt},
                 target_indices_updates);
}

/// Inputs: the target, indices and updates. One update may stand for all.
inline Values lower_scatter(Call& c) {
  if (c.def.op.starts_with("Tensor")) return {scatter(c, Indexing::tuples, {c[0], c[1], c[2]})};
  if (c.def.op.find("Nd") != std::string_view::npos)
    scatter(c, Indexing::tuples, {c[0], c[1], c[2]});
  else
    scatter(c, Indexing::slices, {c[0], c[1], c.expand(c[2], joined({c.dims(1), part(c.dims(0), 1)}))});
  return {c[0]};
}

inline Values lower_segments(Call& c) {
  const Dims shape = joined({{c.integer(2)}, part(c.dims(0), c.dims(1).size())});
  return {scatter(c, Indexing::slices, {c.zeros(shape, c[0].spec.type), c[1], c[0]})};
}

/// The axes over which each of two shapes was broadcast.
inline Values lower_broadcast_axes(Call& c) {
  const Dims a = c.integers(0), b = c.integers(1), both = broadcast_dims(a, b);
  Values results;
  for (const Dims& own : {a, b}) {
    const Dims padded = joined({Dims(both.size() - own.size(), 1), own});
    Dims axes;
    for (std::size_t i = 0; a != b && i < both.size(); ++i)
      if (padded[i] == 1) axes.push_back(static_cast<std::int64_t>(i));
    results.push_back(c.out.folded(c.in, Constant::list(axes), c[0].spec.type));
  }
  return results;
}

inline Values lower_concat_offsets(Call& c) {
  Dims offset(c.integers(1).size(), 0);
  const std::size_t axis = normal_axis(c.integer(0), offset.size());
  Values results;
  for (std::size_t i = 1; i < c.in.size(); ++i) {
    results.push_back(c.out.folded({c[i]}, Constant::list(offset), c[i].spec.type));
    offset[axis] = plus(offset[axis], c.integers(i, offset.size())[axis]);
  }
  return results;
}

inline Values flat_all(Call& c, Values parts) {
  for (Value& each : parts) each = c.reshape(each, {each.spec.elements()});
  return parts;
}

/// The gradient of a reduction uses this on shapes, to put ones on the reduced axes.
inline Values lower_stitch(Call& c) {
  const std::size_t parts = c.in.size() / 2;
  std::int64_t length = 0;
  for (std::size_t i = 0; i < parts; ++i)
    for (const std::int64_t index : c.integers(i)) length = std::max(length, plus(index, 1));
  const Values data = c.tensors(parts);
  const Dims shape = joined({{length}, part(c.dims(parts), c.dims(0).size())});
  const auto told = [](const Value& each) { return each.known && !each.known->is_real(); };
  if (shape.size() > 1 || !std::ranges::all_of(data, told) || !c.out.may_fold(shape, data[0].spec.type))
    return {c.picked(c.concat(flat_all(c, data), 0), shape)};
  Dims merged(static_cast<std::size_t>(length));
  for (std::size_t i = 0; i < parts; ++i) {
    const Dims indices = c.integers(i), values = c.integers(parts + i, indices.size());
    for (std::size_t k = 0; k < indices.size(); ++k) merged[normal_axis(indices[k], merged.size())] = values[k];
  }
  return {c.out.folded(c.in, Constant::list(merged), data[0].spec.type)};
}

/// Old versions of tensordot find their free axes this way.
inline Values lower_list_difference(Call& c) {
  Dims removed = c.integers(1), kept, positions;
  std::ranges::sort(removed);
  std::int64_t position = 0;
  for (const std::int64_t value : c.integers(0)) {
    if (!std::ranges::binary_search(removed, value)) {
      kept.push_back(value);
      positions.push_back(position);
    }
    ++position;
  }
  return {c.out.folded(c.in, Constant::list(kept), c[0].spec.type),
          c.out.folded(c.in, Constant::list(positions), ElementType::int32)};
}

inline Values lower_reduce(Call& c) { return {c.reduce(c.detail, c[0], c.integers(1), c.def.flag("keep_dims"))}; }

inline Values lower_arg(Call& c) {
  return c.out.add(ArgMax{checked_axis(c.integer(1), c[0]), false, c.def.op == "ArgMin"}, {c[0]}, {},
                   c.type("output_type", dt_int64));
}

inline Values lower_top_k(Call& c) {
  const Values both = c.out.add(TopK{c.def.op == "TopK" ? c.def.integer("k") : c.integer(1)}, {c[0]});
  return {both[0], c.cast(both[1], c.type("index_type", dt_int32))};
}

inline std::span<const Mapping> math_mappings() {
  static constexpr Mapping mappings[] = {
      {"MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", lower_matmul},
      {"Einsum XlaEinsum", [](Call& c) -> Values { return {c.apply(Einsum(c.def.text("equation")), c.tensors())}; }},
      {"BiasAdd BiasAddV1",
       [](Call& c) -> Values {
         return {compute(c, "$0 $1 +", {c[0], along_channels(c, c[1])})};
       }},
      {"BiasAddGrad", [](Call& c) -> Values { return {reduce_to_channels(c, "sum", c[0])}; }},
      {"Sum", lower_reduce, "sum"},
      {"Mean", lower_reduce, "mean"},
      {"Prod", lower_reduce, "product"},
      {"Max Any", lower_reduce, "max"},
      {"Min All", lower_reduce, "min"},
      {"EuclideanNorm",
       [](Call& c) -> Values {
         const Value squares = compute(c, "$0 square", {c[0]});
         return {compute(c, "$0 sqrt", {c.reduce("sum", squares, c.integers(1), c.def.flag("keep_dims"))})};
       }},
      {"L2Loss",
       [](Call& c) -> Values {
         const Value sum = c.reduce("sum", compute(c, "$0 square", {c[0]}), axes_from(0, c.dims(0).size()), false);
         return {compute(c, "$0 2 /", {sum})};
       }},
      {"ArgMax ArgMin", lower_arg},
      {"TopK TopKV2", lower_top_k},
      {"InTopK InTopKV2",
       [](Call& c) -> Values {
         const Value above =
             compute(c, "$0 $1 >",
                     {c[0], c.apply(Gather{1, Indexing::elements}, {c[0], c.reshape(c[1], {c.dims(0, 2, 2)[0], 1})})});
         return {compute(c, "$0 1 <", {c.reduce("sum", c.cast(above, ElementType::int32), {1}, false)})};
       }},
      {"Cumsum",
       [](Call& c) -> Values {
         return {
             c.apply(CumSum{checked_axis(c.integer(1), c[0]), c.def.flag("exclusive"), c.def.flag("reverse")}, {c[0]})};
       }},
      {"Softmax", [](Call& c) -> Values { return {c.apply(Softmax{}, {c[0]})}; }},
      {"LogSoftmax", [](Call& c) -> Values { return {c.apply(LogSoftmax{}, {c[0]})}; }},
      {"SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits", lower_cross_entropy},
      {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", lower_batch_norm},
      {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", lower_batch_norm_gradient},
      {"LRN",
       [](Call& c) -> Values {
         const std::int64_t size = plus(times(c.def.integer("depth_radius", 5), 2), 1);
         const double alpha = c.def.real("alpha", 1) * static_cast<double>(size);
         return {c.apply(
             LocalResponseNorm{size, alpha, c.def.real("beta", 0.5), c.def.real("bias", 1), Layout::channels_last},
             {c[0]})};
       }},
      {"LRNGrad", lower_response_norm_gradient},
      {"ResizeNearestNeighbor", lower_resize, "nearest"},
      {"ResizeBilinear", lower_resize, "linear"},
      {"ResizeBicubic", lower_resize, "cubic"},
      {"ResizeNearestNeighborGrad ResizeBilinearGrad ResizeBicubicGrad", lower_resize_gradient},
      {"ScatterNd",
       [](Call& c) -> Values {
         return {scatter(c, Indexing::tuples, {c.zeros(c.integers(2), c[1].spec.type), c[0], c[1]})};
       },
       "+"},
      {"TensorScatterUpdate ScatterUpdate ScatterNdUpdate ResourceScatterUpdate ResourceScatterNdUpdate",
       lower_scatter},
      {"TensorScatterAdd TensorScatterSub ScatterAdd ScatterSub ScatterNdAdd ScatterNdSub ResourceScatterAdd "
       "ResourceScatterSub ResourceScatterNdAdd ResourceScatterNdSub",
       lower_scatter, "+"},
      {"TensorScatterMax ScatterMax ResourceScatterMax", lower_scatter, "max"},
      {"TensorScatterMin ScatterMin ResourceScatterMin", lower_scatter, "min"},
      {"UnsortedSegmentSum", lower_segments, "+"},
      {"UnsortedSegmentProd", lower_segments, "*"},
      {"UnsortedSegmentMax", lower_segments, "max"},
      {"UnsortedSegmentMin", lower_segments, "min"},
      {"BroadcastArgs",
       [](Call& c) -> Values {
         return {c.out.folded(c.in, Constant::list(broadcast_dims(c.integers(0), c.integers(1))), c[0].spec.type)};
       }},
      {"BroadcastGradientArgs", lower_broadcast_axes},
      {"ConcatOffset", lower_concat_offsets},
      {"DynamicStitch ParallelDynamicStitch", lower_stitch},
      {"ListDiff", lower_list_difference},
  };
  return mappings;
}

}  // namespace flopwise::detail::tf
