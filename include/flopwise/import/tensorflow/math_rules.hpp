// Products, reductions, normalization, losses, resizing and scattering, with their gradients.
#pragma once

#include <algorithm>
#include <optional>

#include "flopwise/import/lower/image_steps.hpp"
#include "flopwise/import/tensorflow/call.hpp"
#include "flopwise/ops/einsum.hpp"
#include "flopwise/ops/normalization.hpp"
#include "flopwise/ops/running.hpp"

namespace flopwise::detail::tf {

inline Values lower_matmul(const Call& c) {
  const bool transpose_a = c.def.flag("transpose_a") || c.def.flag("adj_x");
  const bool transpose_b = c.def.flag("transpose_b") || c.def.flag("adj_y");
  const auto type = element_type(c.def.data_type("Tout", 0));
  if (type == ElementType::int32 && !is_float(c[0].type()))
    return {widened_matmul(c[0], c[1], transpose_a, transpose_b)};
  const Value y = matmul(c[0], c[1], transpose_a, transpose_b);
  return {type ? cast(y, *type) : y};
}

inline std::size_t channel_position(const Call& c, const Value& x) {
  return normal_axis(c.channels_first() ? 1 : -1, x.rank());
}

/// A vector shaped to broadcast along the channels of `x`.
inline Value along_channels(const Call& c, const Value& x, const Value& vector) {
  return along_axis(vector, 0, x.rank() - channel_position(c, x));
}

inline Value sum_to_channels(const Call& c, const Value& x) {
  const std::size_t axis = channel_position(c, x);
  return reduce(Reduction::sum, x, joined({first_axes(axis), axes_from(axis + 1, x.rank())}), false);
}

/// The further outputs are the statistics, which the normalization has worked out anyway.
inline Values lower_batch_norm(const Call& c) {
  const bool training = c.def.flag("is_training", true);
  const double momentum = c.def.real("exponential_avg_factor", 1);
  const BatchNorm norm{.training = training,
                       .running_stats = !training || momentum != 1,
                       .layout = c.layout(),
                       .epsilon = c.def.real("epsilon", 1e-4),
                       .momentum = momentum};
  const Value y = c.apply(norm, {c[0]}, norm.running_stats ? Values{c[1], c[2], c[3], c[4]} : Values{c[1], c[2]});
  const Values statistics = training ? c.lowering.by_products({y}, {c[1], c[1]}) : Values{c[3], c[4]};
  return {y, statistics[0], statistics[1], statistics[0], statistics[1], statistics[0]};
}

inline Values lower_batch_norm_gradient(const Call& c) {
  const Value &gradient = c[0], &x = c[1], &scale = c[2], &mean = c[3], &variance = c[4];
  const Value centred = x - along_channels(c, x, mean);
  const Value inverse = inverse_root(variance + c.def.real("epsilon", 1e-4));
  const Value for_offset = sum_to_channels(c, gradient);
  const Value for_scale = sum_to_channels(c, gradient * centred) * inverse;
  Value for_x = gradient;
  if (c.def.flag("is_training", true)) {
    const double count =
        static_cast<double>(x.element_length().sample()) / static_cast<double>(std::max<Dim>(scale.elements(), 1));
    const Value shift = along_channels(c, x, for_offset / count);
    const Value slope = along_channels(c, x, for_scale * inverse / count);
    const Value rest = gradient - shift;
    for_x = rest - centred * slope;
  }
  return {for_x * along_channels(c, x, scale * inverse), for_scale, for_offset, mean, variance};
}

inline Dim depth_radius(const Call& c) { return c.def.integer("depth_radius", 5); }

inline Values lower_response_norm(const Call& c) {
  return {response_norm(c[0], depth_radius(c), c.def.real("bias", 1), c.def.real("alpha", 1), c.def.real("beta", 0.5))};
}

inline Values lower_response_norm_gradient(const Call& c) {
  const Value &gradient = c[0], &x = c[1], &y = c[2];
  const double alpha = c.def.real("alpha", 1), beta = c.def.real("beta", 0.5);
  const auto neighbour_sum = [&](const Value& each) {
    return reduce(Reduction::sum, picked(each, chained({each.lengths(), {channels_within(depth_radius(c))}})), {-1},
                  false);
  };
  const Value scale = neighbour_sum(squared(x)) * alpha + c.def.real("bias", 1);
  const Value spread = neighbour_sum(gradient * y / scale);
  const Value direct = gradient / binary(Binary::pow, scale, like(scale, beta));
  return {direct - spread * x * (2 * alpha * beta)};
}

/// Gives the losses and, as TensorFlow's kernel always does, their gradient.
inline Values lower_cross_entropy(const Call& c) {
  const Length rows = c.shape(0, 2, 2)[0];
  const Value logs = c.apply(LogSoftmax{}, {c[0]}), probabilities = unary(Unary::exp, logs);
  if (c.def.op.starts_with("Sparse"))
    return {-c.apply(Gather{1, Indexing::slices, 1}, {logs, c[1]}),
            add_at(probabilities, c[1], expand(like(logs, -1), {rows}))};
  return {-reduce(Reduction::sum, logs * c[1], {1}, false), probabilities - c[1]};
}

template <Interpolation Mode>
Values lower_resize(const Call& c) {
  // Only the nearest neighbour keeps its input's type.
  const ElementType type = Mode == Interpolation::nearest ? c[0].type() : ElementType::float32;
  return {
      resize_images(c[0], c.sizes(1, 2), Mode, c.def.flag("align_corners"), c.def.flag("half_pixel_centers"), type)};
}

/// Each element of the gradient is added, weighted, to the pixels that it was interpolated from.
inline Values lower_resize_gradient(const Call& c) {
  const Lengths shape = c.shape(0, 4, 4);
  if (c.def.op == "ResizeNearestNeighborGrad")
    return {spread_over(c[0], chained({{shape[0]}, c.sizes(1, 2), {shape[3]}}))};
  const Dim taps = c.def.op == "ResizeBilinearGrad" ? 4 : 16;
  return {spread_over(c[0] * unforeseen(c.lowering, {taps, 1, shape[1], shape[2], 1}, c[0].type()), c.shape(1))};
}

/// The word in an op's name that says how old and new values are joined. Subtracting costs what adding does.
inline std::optional<Binary> joining(std::string_view op) {
  if (op.ends_with("Update")) return std::nullopt;
  if (op.ends_with("Max") || op.ends_with("Min")) return op.ends_with("Max") ? Binary::maximum : Binary::minimum;
  return op.ends_with("Prod") ? Binary::multiply : Binary::add;
}

inline Value scatter(const Call& c, Indexing indexing, const Values& target_indices_updates) {
  return c.apply(Scatter{0, indexing, joining(c.def.op)}, target_indices_updates);
}

/// Inputs: the target, indices and updates. One update may stand for all.
inline Values lower_scatter(const Call& c) {
  if (c.def.op.starts_with("Tensor")) return {scatter(c, Indexing::tuples, {c[0], c[1], c[2]})};
  if (c.def.op.find("Nd") != std::string_view::npos)
    scatter(c, Indexing::tuples, {c[0], c[1], c[2]});
  else
    scatter(c, Indexing::slices, {c[0], c[1], expand(c[2], chained({c.shape(1), c.shape(0).part(1)}))});
  return {c[0]};
}

inline Values lower_scatter_into_zeros(const Call& c) {
  return {scatter(c, Indexing::tuples, {zeros(c.lowering, c.sizes(2), c[1].type()), c[0], c[1]})};
}

inline Values lower_segments(const Call& c) {
  return {reduce_segments(c[0], c[1], c.size(2), joining(c.def.op).value_or(Binary::add))};
}

/// The axes over which each of two shapes was broadcast.
inline Values lower_broadcast_axes(const Call& c) {
  const Lengths a = c.sizes(0), b = c.sizes(1);
  const Dims both = broadcast_dims(a.samples(), b.samples());
  Values results;
  for (const Lengths& own : {a, b}) {
    const Lengths padded = chained({Lengths(both.size() - own.size(), 1), own});
    Dims axes;
    for (std::size_t i = 0; a != b && i < both.size(); ++i)
      if (padded[i] == 1) axes.push_back(static_cast<Dim>(i));
    results.push_back(c.list(axes));
  }
  return results;
}

inline Values lower_concat_offsets(const Call& c) {
  Lengths offset(c.sizes(1).size(), 0);
  const std::size_t axis = normal_axis(c.integer(0), offset.size());
  Values results;
  for (std::size_t i = 1; i < c.in.size(); ++i) {
    results.push_back(c.lowering.folded({c[i]}, Constant::list_of(offset), c[i].type()));
    offset[axis] += c.sizes(i, offset.size())[axis];
  }
  return results;
}

/// The gradient of a reduction uses this on shapes, to put ones on the reduced axes.
inline Values lower_stitch(const Call& c) {
  const std::size_t parts = c.in.size() / 2;
  Dim length = 0;
  for (std::size_t i = 0; i < parts; ++i)
    for (const Dim index : c.integers(i)) length = std::max(length, plus(index, 1));
  Values data = c.tensors(parts);
  const Dims shape = joined({{length}, part(c.dims(parts), c[0].rank())});
  const auto told = [](const Value& each) { return each.has_values() && !is_float(each.type()); };
  if (shape.size() > 1 || !std::ranges::all_of(data, told) || !c.lowering.may_fold(spec_of(shape, data[0].type()))) {
    for (Value& each : data) each = flat(each);
    return {picked(concat(data, 0), shape)};
  }
  Lengths merged(static_cast<std::size_t>(length));
  for (std::size_t i = 0; i < parts; ++i) {
    const Dims indices = c.integers(i);
    const Lengths values = c.sizes(parts + i, indices.size());
    for (std::size_t k = 0; k < indices.size(); ++k) merged[normal_axis(indices[k], merged.size())] = values[k];
  }
  return {c.lowering.folded(c.in, Constant::list_of(merged), data[0].type())};
}

/// Old versions of tensordot find their free axes this way.
inline Values lower_list_difference(const Call& c) {
  Dims removed = c.integers(1), kept, places;
  std::ranges::sort(removed);
  for (Dim place = 0; const Dim value : c.integers(0)) {
    if (!std::ranges::binary_search(removed, value)) {
      kept.push_back(value);
      places.push_back(place);
    }
    ++place;
  }
  return {c.list(kept), c.lowering.folded(c.in, Constant::list(places), c.type("out_idx", dt_int32))};
}

template <Reduction Kind>
Values lower_reduce(const Call& c) {
  return {reduce(Kind, c[0], c.integers(1), c.def.flag("keep_dims"))};
}

inline Values lower_euclidean_norm(const Call& c) {
  return {root(reduce(Reduction::sum, squared(c[0]), c.integers(1), c.def.flag("keep_dims")))};
}

inline Values lower_l2_loss(const Call& c) {
  return {reduce(Reduction::sum, squared(c[0]), first_axes(c[0].rank()), false) / 2};
}

inline Values lower_arg(const Call& c) {
  const ArgMax op{axis_of(c[0], c.integer(1)), false, c.def.op == "ArgMin"};
  return c.lowering.apply_all(op, {c[0]}, {}, {}, c.type("output_type", dt_int64));
}

inline Values lower_top_k(const Call& c) {
  const Values both = c.lowering.apply_all(TopK{c.def.op == "TopK" ? c.def.integer("k") : c.integer(1)}, {c[0]});
  return {both[0], cast(both[1], c.type("index_type", dt_int32))};
}

/// Counts the scores above that of the target.
inline Values lower_in_top_k(const Call& c) {
  const Value target = gather_elements(c[0], reshape(c[1], {c.shape(0, 2, 2)[0], 1}), 1);
  return {reduce(Reduction::sum, cast(binary(Binary::greater, c[0], target), ElementType::int32), {1}, false) < 1};
}

template <class Running>
Values lower_running(const Call& c) {
  return {c.apply(Running{axis_of(c[0], c.integer(1)), c.def.flag("exclusive"), c.def.flag("reverse")}, {c[0]})};
}

inline constexpr Rule math_rules[] = {
    {"MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", lower_matmul},
    {"Einsum XlaEinsum", [](const Call& c) { return Values{c.apply(Einsum(c.def.text("equation")), c.tensors())}; }},
    {"BiasAdd BiasAddV1", [](const Call& c) { return Values{c[0] + along_channels(c, c[0], c[1])}; }},
    {"BiasAddGrad", [](const Call& c) { return Values{sum_to_channels(c, c[0])}; }},
    {"Sum", lower_reduce<Reduction::sum>},
    {"Mean", lower_reduce<Reduction::mean>},
    {"Prod", lower_reduce<Reduction::product>},
    {"Max", lower_reduce<Reduction::max>},
    {"Min", lower_reduce<Reduction::min>},
    {"Any", lower_reduce<Reduction::any>},
    {"All", lower_reduce<Reduction::all>},
    {"EuclideanNorm", lower_euclidean_norm},
    {"L2Loss", lower_l2_loss},
    {"ArgMax ArgMin", lower_arg},
    {"TopK TopKV2", lower_top_k},
    {"InTopK InTopKV2", lower_in_top_k},
    {"Cumsum", lower_running<CumSum>},
    {"Cumprod", lower_running<CumProd>},
    {"Softmax", [](const Call& c) { return Values{c.apply(Softmax{}, {c[0]})}; }},
    {"LogSoftmax", [](const Call& c) { return Values{c.apply(LogSoftmax{}, {c[0]})}; }},
    {"SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits", lower_cross_entropy},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", lower_batch_norm},
    {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", lower_batch_norm_gradient},
    {"LRN", lower_response_norm},
    {"LRNGrad", lower_response_norm_gradient},
    {"ResizeNearestNeighbor", lower_resize<Interpolation::nearest>},
    {"ResizeBilinear", lower_resize<Interpolation::linear>},
    {"ResizeBicubic", lower_resize<Interpolation::cubic>},
    {"ResizeNearestNeighborGrad ResizeBilinearGrad ResizeBicubicGrad", lower_resize_gradient},
    {"ScatterNd", lower_scatter_into_zeros},
    {"TensorScatterUpdate ScatterUpdate ScatterNdUpdate ResourceScatterUpdate ResourceScatterNdUpdate "
     "TensorScatterAdd TensorScatterSub ScatterAdd ScatterSub ScatterNdAdd ScatterNdSub ResourceScatterAdd "
     "ResourceScatterSub ResourceScatterNdAdd ResourceScatterNdSub TensorScatterMax ScatterMax ResourceScatterMax "
     "TensorScatterMin ScatterMin ResourceScatterMin",
     lower_scatter},
    {"UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin", lower_segments},
    {"BroadcastArgs", [](const Call& c) { return Values{c.list(broadcast_dims(c.integers(0), c.integers(1)))}; }},
    {"BroadcastGradientArgs", lower_broadcast_axes},
    {"ConcatOffset", lower_concat_offsets},
    {"DynamicStitch ParallelDynamicStitch", lower_stitch},
    {"ListDiff", lower_list_difference},
};

}  // namespace flopwise::detail::tf
