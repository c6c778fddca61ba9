#pragma once
// What turning a step into a job draws on: memory, the kernels, and the values of weights.

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <string_view>

#include "flopwise/eigen/engine/kernel_set.hpp"
#include "flopwise/eigen/engine/storage.hpp"
#include "flopwise/eigen/engine/tap_table.hpp"
#include "flopwise/latency/cpu/plan.hpp"
#include "flopwise/ops/embedding.hpp"

namespace flopwise::detail::cpu::engine {

/// A prepared step. Running it allocates nothing, unless it falls back on a reference kernel.
using Job = std::function<void()>;

struct ReferenceInput {
  const float* data = nullptr;
  bool fixed = false;  // it is the same in every pass
};

/// The link from a plan back to its graph.
struct Sources {
  /// An input, weight or constant.
  std::function<std::vector<float>(std::size_t value)> value;
  /// One of a node's own weights; empty if it has none of that name.
  std::function<std::vector<float>(std::size_t node, std::string_view slot)> weight;
  /// A node's reference kernel, between dense tensors.
  std::function<Job(std::size_t node, std::vector<ReferenceInput> in, std::vector<float*> out)> reference;
};

/// y = x * scale + shift, for each channel.
struct ChannelMap {
  std::vector<float> scale, shift;
};

class JobContext {
 public:
  const Plan& plan;
  const FastKernels& kernels;
  const Sources& sources;
  FloatPool& pool;
  std::vector<float*>& buffers;
  std::deque<TapTable>& tables;

  /// Inputs and weights are loaded when a step first reads them in place. A cache starts as zeros.
  [[nodiscard]] float* data(const StridedView& view) const {
    if (const Buffer& buffer = plan.buffers[view.buffer]; buffers[view.buffer] == nullptr)
      buffers[view.buffer] = buffer.value == none ? filled(buffer) : pool.keep(sources.value(buffer.value));
    return buffers[view.buffer] + view.offset;
  }

  [[nodiscard]] float* filled(const Buffer& buffer) const {
    if (buffer.filling == Filling::weight) return pool.keep(sources.weight(buffer.layer, "weight"));
    float* const values = pool.take(buffer.size);
    if (buffer.filling == Filling::number) {
      std::fill_n(values, buffer.size, buffer.number);
      return values;
    }
    const Layer& layer = plan.outline.layers[buffer.layer];
    const RotaryOptions<>& options = layer.options_as<RotaryEmbedding<>>().options;
    const Dim pairs = buffer.size / plan.outline.values[layer.in[0]].shape[-2];
    for (Dim i = 0; i < buffer.size; ++i) {
      const Dim position = options.first_position + i / pairs;
      const double angle = static_cast<double>(position) *
                           std::pow(options.base, -static_cast<double>(i % pairs) / static_cast<double>(pairs));
      values[i] = static_cast<float>(buffer.filling == Filling::sines ? std::sin(angle) : std::cos(angle));
    }
    return values;
  }

  [[nodiscard]] const float* in(const Step& step, std::size_t index = 0) const { return data(plan.in(step, index)); }
  [[nodiscard]] float* out(const Step& step) const { return data(plan.out(step)); }

  [[nodiscard]] std::vector<float> weight_or(const Layer& layer, std::string_view slot, Dim size, float absent) const {
    std::vector<float> values = sources.weight(layer.node, slot);
    values.resize(static_cast<std::size_t>(size), absent);
    return values;
  }

  [[nodiscard]] ChannelMap own_map(const Layer& layer, Dim size) const {
    return {weight_or(layer, "weight", size, 1), weight_or(layer, "bias", size, 0)};
  }

  [[nodiscard]] ChannelMap batch_norm(const Layer& layer, Dim channels) const {
    ChannelMap map = own_map(layer, channels);
    const std::vector<float> mean = weight_or(layer, "running_mean", channels, 0);
    const std::vector<float> variance = weight_or(layer, "running_var", channels, 1);
    for (std::size_t i = 0; i < mean.size(); ++i) {
      map.scale[i] /= std::sqrt(variance[i] + layer.number);
      map.shift[i] -= mean[i] * map.scale[i];
    }
    return map;
  }

  /// A contraction's own bias and the layers folded into it, as one map of its sums.
  [[nodiscard]] ChannelMap folded(const Step& step) const {
    const auto width = static_cast<std::size_t>(step.width);
    std::vector<float> bias = weight_or(plan.layer(step), "bias", step.width, 0);
    if (step.bias != none) {
      const float* added = data(plan.views[step.bias]);
      for (std::size_t i = 0; i < width; ++i) bias[i] += added[i];
    }
    if (step.norm_layer == none) return {std::vector<float>(width, 1), bias};
    ChannelMap map = batch_norm(plan.outline.layers[step.norm_layer], step.width);
    for (std::size_t i = 0; i < width; ++i) map.shift[i] += bias[i] * map.scale[i];
    return map;
  }

  [[nodiscard]] const TapTable& table(const Step& step, const StridedView& image, const StridedView& stops) const {
    return tables.emplace_back(make_tap_table(plan.layer(step), image.shape, stops.shape));
  }
};

}  // namespace flopwise::detail::cpu::engine
