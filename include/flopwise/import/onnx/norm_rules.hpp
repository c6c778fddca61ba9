// Normalizations.
#pragma once

#include "flopwise/import/lower/norm_steps.hpp"
#include "flopwise/import/onnx/node.hpp"

namespace flopwise::detail::onnx {

inline Value mean_square(const Value& x, const Dims& axes) { return reduce(Reduction::mean, x * x, axes, true); }

/// The optional mean and inverse deviation of a layer norm, which only training reads.
inline void output_moments(const OnnxNode& node, const Value& x, Dim axis, double epsilon, bool centre,
                           std::size_t mean_at, std::size_t inverse_at) {
  if (!node.wants(mean_at) && !node.wants(inverse_at)) return;
  const Dims axes = axes_from(normal_axis(axis, x.rank()), x.rank());
  const Value mean = centre ? reduce(Reduction::mean, x, axes, true) : Value{};
  node.output(mean_at, mean);
  node.output(inverse_at, like(x, 1) / unary(Unary::sqrt, shifted(mean_square(centre ? x - mean : x, axes), epsilon)));
}

inline void lower_layer_norm(OnnxNode& node) {
  const Dim axis = node.integer("axis", -1);
  const double epsilon = node.real("epsilon", 1e-5);
  const bool centre = node.op() == "LayerNormalization";
  const Value y = centre ? layer_norm(node.input(0), node.input(1), node.optional_input(2), axis, epsilon)
                         : rms_norm(node.input(0), node.input(1), axis, epsilon);
  output_moments(node, node.input(0), axis, epsilon, centre, 1, centre ? 2 : 1);
  node.output(y);
}

inline void lower_batch_norm(OnnxNode& node) {
  const Value& given = node.input(0);
  // Up to opset 8, `spatial = 0` gave each position statistics of its own.
  const bool flat = !node.flag("spatial", true) || given.rank() == 1;
  const Value x = flat ? as_matrix(given, 1) : given;
  const auto weight = [&](std::size_t index) { return viewed(node.input(index), {x.dim(1)}); };
  Value mean = weight(3), variance = weight(4);
  if (node.opset() >= 14 ? node.flag("training_mode") : node.wants(1)) {
    Dims axes = first_axes(x.rank());
    axes.erase(axes.begin() + 1);
    const Value centre = reduce(Reduction::mean, x, axes, true);
    const double momentum = node.real("momentum", 0.9);
    mean = reshape(centre, {x.dim(1)});
    variance = reshape(mean_square(x - centre, axes), {x.dim(1)});
    node.output(1, scaled(weight(3), momentum) + scaled(mean, 1 - momentum));
    node.output(2, scaled(weight(4), momentum) + scaled(variance, 1 - momentum));
    node.output(3, mean);
    node.output(4, variance);
  }
  node.output(
      viewed(node.apply(BatchNorm{.epsilon = node.real("epsilon", 1e-5)}, {x}, {weight(1), weight(2), mean, variance}),
             given.lengths()));
}

inline void lower_group_norm(OnnxNode& node) {
  const Value& x = node.input(0);
  const Dim groups = node.integer("num_groups"), channels = x.dim(1);
  // Before opset 21 the scale and bias were given for each group.
  const auto by_channel = [&](const Value& weight) {
    if (weight.elements() == channels) return weight;
    return reshape(expand(reshape(weight, {groups, 1}), {groups, floor_div(channels, groups)}), {channels});
  };
  const Value scale = by_channel(node.input(1));
  node.output(node.apply(GroupNorm<>(groups, {.epsilon = node.real("epsilon", 1e-5)}), {x},
                         {scale, by_channel(node.input(2))}));
}

inline void lower_mean_variance_norm(OnnxNode& node) {
  const Dims axes = node.integers("axes", {0, 2, 3});
  const Value deviation = node.input(0) - reduce(Reduction::mean, node.input(0), axes, true);
  node.output(deviation / shifted(unary(Unary::sqrt, mean_square(deviation, axes)), node.real("epsilon", 1e-9)));
}

inline void lower_lp_norm(OnnxNode& node) {
  const Value& x = node.input(0);
  const Dims axes{node.integer("axis", -1)};
  const Value norm = node.integer("p", 2) == 1 ? reduce(Reduction::sum, unary(Unary::abs, x), axes, true)
                                               : unary(Unary::sqrt, reduce(Reduction::sum, x * x, axes, true));
  node.output(x / where(binary(Binary::equal, norm, like(x, 0)), like(x, 1), norm));
}

inline void lower_local_response_norm(OnnxNode& node) {
  const LocalResponseNorm op{node.integer("size"), node.real("alpha", 1e-4), node.real("beta", 0.75),
                             node.real("bias", 1)};
  node.output(node.apply(op, {node.input(0)}));
}

inline void lower_instance_norm(OnnxNode& node) {
  const InstanceNorm op{.scale = true, .shift = true, .epsilon = node.real("epsilon", 1e-5)};
  node.output(node.apply(op, {node.input(0)}, {node.input(1), node.input(2)}));
}

inline constexpr Rule norm_rules[] = {
    {"LayerNormalization", lower_layer_norm},
    {"RMSNormalization", lower_layer_norm},
    {"SimplifiedLayerNormalization", lower_layer_norm},
    {"BatchNormalization", lower_batch_norm},
    {"GroupNormalization", lower_group_norm},
    {"InstanceNormalization", lower_instance_norm},
    {"MeanVarianceNormalization", lower_mean_variance_norm},
    {"LpNormalization", lower_lp_norm},
    {"LRN", lower_local_response_norm},
};

}  // namespace flopwise::detail::onnx
