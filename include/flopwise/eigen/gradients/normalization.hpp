// Gradients of normalization layers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include "flopwise/eigen/gradients/call.hpp"
#include "flopwise/eigen/kernels/normalization.hpp"

namespace flopwise::detail {

// The layers differ only in which elements share their statistics, and which share their weights.
struct NormSets {
  struct Member {
    Dim offset;
    Dim weight;
  };
  std::vector<std::vector<Member>> sets{};
  double epsilon = 0;
  bool centred = true;
  bool stored = false;  // The statistics are weights, one for each set.
};

// A set is a group of channels, of each sample or of all together.
inline NormSets channel_sets(const Shape<>& shape, Layout layout, Dim groups, bool by_sample, NormSets kind) {
  const int axis = channel_axis(layout, shape.rank());
  kind.sets.resize(static_cast<std::size_t>(by_sample ? shape[0] * groups : groups));
  for (Cursor at(shape); at; ++at) {
    const Dim set = (by_sample ? at[0] * groups : 0) + at[axis] / (shape[axis] / groups);
    kind.sets[static_cast<std::size_t>(set)].push_back({at.flat(), at[axis]});
  }
  return kind;
}

inline NormSets row_sets(const Shape<>& shape, int axes, NormSets kind) {
  const Dim length = shape.elements(shape.rank() - axes, shape.rank());
  kind.sets.resize(static_cast<std::size_t>(shape.elements(0, shape.rank() - axes)));
  for (Dim i = 0; i < shape.elements(); ++i) kind.sets[static_cast<std::size_t>(i / length)].push_back({i, i % length});
  return kind;
}

inline NormSets sets_of(const BatchNorm& op, const Shape<>& x) {
  return channel_sets(x, op.layout, x[channel_axis(op.layout, x.rank())], false,
                      {.epsilon = op.epsilon, .stored = !op.uses_batch_statistics()});
}
inline NormSets sets_of(const InstanceNorm& op, const Shape<>& x) {
  return channel_sets(x, op.layout, x[channel_axis(op.layout, x.rank())], !op.running_stats,
                      {.epsilon = op.epsilon, .stored = op.running_stats});
}
inline NormSets sets_of(const GroupNorm<>& op, const Shape<>& x) {
  return channel_sets(x, op.options.layout, op.groups, true, {.epsilon = op.options.epsilon});
}
inline NormSets sets_of(const LayerNorm& op, const Shape<>& x) { return row_sets(x, op.axes, {.epsilon = op.epsilon}); }
inline NormSets sets_of(const RMSNorm& op, const Shape<>& x) {
  return row_sets(x, op.axes, {.epsilon = op.epsilon, .centred = false});
}

template <class T>
concept Standardises = requires(const T& op, const Shape<>& x) {
  sets_of(op, x);
};

// Keeps the mean of each set, and the reciprocal of its deviation.
template <Standardises T, class S>
void keep_for_gradients(const T& op, GradientCall<S>& call) {
  const NdArray<S>& x = call.source(0);
  const NormSets norm = sets_of(op, x.shape());
  call.kept.assign(2, NdArray<S>(Shape<>(std::ssize(norm.sets))));
  Dim index = 0;
  for (const auto& set : norm.sets) {
    const auto count = static_cast<S>(static_cast<double>(set.size()));
    S mean(0);
    S variance(0);
    if (norm.stored) {
      mean = call.forward.weight("running_mean")[index];
      variance = call.forward.weight("running_var")[index];
    } else {
      for (const NormSets::Member& at : set) mean += norm.centred ? x[at.offset] / count : S(0);
      for (const NormSets::Member& at : set) variance += (x[at.offset] - mean) * (x[at.offset] - mean) / count;
    }
    call.kept[0][index] = mean;
    call.kept[1][index++] = S(1) / math::sqrt(variance + static_cast<S>(norm.epsilon));
  }
}

// The gradient of the weight of that name, or null if there is none or it is not wanted.
template <class S>
NdArray<S>* wanted_gradient(GradientCall<S>& call, std::string_view name) {
  const auto& names = call.forward.weight_names;
  const auto slot = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
  return slot < names.size() && call.wants(1 + slot) ? &call.gradient(1 + slot) : nullptr;
}

// Every element moves the mean and the deviation of its set. z is the standardised input.
template <class S>
void through_statistics(const std::vector<NormSets::Member>& set, const std::vector<S>& z, const S& inverse_deviation,
                        bool centred, GradientCall<S>& call) {
  const NdArray<S>* scale = call.forward.find_weight("weight");
  const auto count = static_cast<S>(static_cast<double>(set.size()));
  NdArray<S>& result = call.gradient(0);
  S along_ones(0);
  S along_z(0);
  for (std::size_t i = 0; i < set.size(); ++i) {
    S& h = result[set[i].offset] = call.output_gradient[set[i].offset];
    if (scale != nullptr) h *= (*scale)[set[i].weight];
    if (centred) along_ones += h;
    along_z += h * z[i];
  }
  if (centred) along_ones /= count;
  along_z /= count;
  for (std::size_t i = 0; i < set.size(); ++i) {
    S& h = result[set[i].offset];
    if (centred) h -= along_ones;
    h = inverse_deviation * (h - z[i] * along_z);
  }
}

template <class S>
void norm_gradients(const NormSets& norm, GradientCall<S>& call) {
  const NdArray<S>& x = call.source(0);
  const NdArray<S>& g = call.output_gradient;
  NdArray<S>* of_scale = wanted_gradient(call, "weight");
  NdArray<S>* of_shift = wanted_gradient(call, "bias");
  const bool moves_statistics = call.wants(0) && !norm.stored;
  Dim index = 0;
  for (const auto& set : norm.sets) {
    const S mean = call.kept[0][index];
    const S inverse_deviation = call.kept[1][index++];
    std::vector<S> z;
    for (const auto& [offset, weight] : set) {
      if (of_scale != nullptr || moves_statistics)
        z.push_back((norm.centred ? x[offset] - mean : x[offset]) * inverse_deviation);
      if (of_scale != nullptr) (*of_scale)[weight] += g[offset] * z.back();
      if (of_shift != nullptr) (*of_shift)[weight] += g[offset];
      if (call.wants(0) && norm.stored) call.gradient(0)[offset] = g[offset] * call.forward.prepared.at(0)[weight];
    }
    if (moves_statistics) through_statistics(set, z, inverse_deviation, norm.centred, call);
  }
}

template <Standardises T, class S>
void gradient_kernel(const T& op, GradientCall<S>& call) {
  norm_gradients(sets_of(op, call.source(0).shape()), call);
}

// Keeps the base of each power.
template <class S>
void keep_for_gradients(const LocalResponseNorm& op, GradientCall<S>& call) {
  const NdArray<S>& x = call.source(0);
  NdArray<S>& bases = call.kept.emplace_back(x.shape());
  const int axis = channel_axis(op.layout, x.rank());
  const auto factor = static_cast<S>(op.alpha / static_cast<double>(op.size.value));
  for (Dim line = 0; line < x.lines(axis); ++line)
    for (Dim c = 0; c < x.size(axis); ++c) {
      const Dim first = std::max<Dim>(c - (op.size - 1) / 2, 0);
      const Dim stop = std::min(c + op.size / 2 + 1, x.size(axis));
      bases.line(axis, line)[c] =
          static_cast<S>(op.k) + factor * sum_of(x.line(axis, line).segment(first, stop - first).square());
    }
}

// The windows that hold a channel lie around it in mirror image.
template <class S>
void gradient_kernel(const LocalResponseNorm& op, GradientCall<S>& call) {
  const int axis = channel_axis(op.layout, call.source(0).rank());
  const Dim channels = call.source(0).size(axis);
  const auto factor = static_cast<S>(2 * op.alpha * op.beta / static_cast<double>(op.size.value));
  NdArray<S> terms(Shape<>(channels + op.size - 1));  // with zeros past both edges
  for (Dim line = 0; line < call.source(0).lines(axis); ++line) {
    const auto x = call.source(0).line(axis, line);
    const auto y = call.forward.outputs.at(0).line(axis, line);
    const auto g = call.output_gradient.line(axis, line);
    const auto base = call.kept[0].line(axis, line);
    for (Dim c = 0; c < channels; ++c) terms[c + op.size / 2] = g[c] * y[c] / base[c];
    for (Dim c = 0; c < channels; ++c)
      call.gradient(0).line(axis, line)[c] = g[c] * math::pow(base[c], static_cast<S>(-op.beta)) -
                                             factor * x[c] * sum_of(terms.array().segment(c, op.size.value));
  }
}

}  // namespace flopwise::detail
