// The layers that a batch normalization can be folded into, and their new weights, which are worked out only if read.
#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "flopwise/model/graph.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail {

// Which filter each element of a weight belongs to. The weight is `groups` blocks; a block is repeated rows of its
// group's filters, `run` elements each. Only a transposed convolution has more than one block or row.
struct FilterOrder {
  std::size_t filters = 1;
  std::size_t groups = 1;
  std::size_t run = 1;

  [[nodiscard]] std::size_t filter_of(std::size_t index, std::size_t elements) const {
    const std::size_t each = filters / groups;
    return index / (elements / groups) * each + index / run % each;
  }
};

// A layer that can take in a factor and a term for each output channel.
struct FoldTarget {
  AnyOp with_bias;
  bool had_bias = false;
  int axis = 0;  // of the channels in its output
  FilterOrder order{};
};

inline std::optional<FoldTarget> fold_target(const Node& node, const Graph& graph) {
  using Layers =
      OpList<Conv<1>, Conv<2>, Conv<3>, DepthwiseConv<1>, DepthwiseConv<2>, DepthwiseConv<3>, ConvTranspose<1>,
             ConvTranspose<2>, ConvTranspose<3>, Linear<>, DeformConv<1>, DeformConv<2>, DeformConv<3>>;
  if (node.outputs.size() != 1 || node.weights.empty()) return std::nullopt;
  const Shape<>& weight = node.weights[0].shape;
  const Shape<>& output = graph.tensor(node.outputs[0]).spec.shape;
  std::optional<FoldTarget> target;
  visit_op(Layers{}, node, [&]<class Layer>(Layer op) {
    if (node.inputs.size() > arity_of<Layer>.most) return;
    const bool had_bias = std::exchange(op.options.bias, true);
    int axis = std::is_same_v<Layer, Linear<>> ? output.rank() - 1 : 1;
    Dim groups = 1;
    Dim run = weight.elements(1, weight.rank());
    if constexpr (requires { Layer::transposed; }) {
      axis = channel_axis(op.options.layout, output.rank());
      if constexpr (Layer::transposed) {
        groups = op.options.groups;
        run = weight.elements(2, weight.rank());
      }
    }
    const auto size = [](Dim n) { return static_cast<std::size_t>(n); };
    if (node.weights.size() == (had_bias ? 2U : 1U))
      target = FoldTarget{op, had_bias, axis, {size(output[axis]), size(groups), size(run)}};
  });
  return target;
}

// scale * (weight x + bias - mean) / sqrt(variance + epsilon) + shift, of which all but the weight may be absent.
struct NormFolding {
  std::optional<GraphTensor> weight{}, bias{}, scale{}, shift{}, mean{}, variance{};
  double epsilon = 0;
  FilterOrder order{};

  [[nodiscard]] bool has_values() const {
    for (const auto* part : {&weight, &bias, &scale, &shift, &mean, &variance})
      if (part->has_value() && !(*part)->data) return false;
    return true;
  }
};

class FoldedValues final : public TensorData {
 public:
  FoldedValues(NormFolding parts, bool is_bias) : parts_(std::move(parts)), is_bias_(is_bias) {}

  [[nodiscard]] bool read(std::span<double> values) const override {
    const std::size_t filters = parts_.order.filters;
    std::vector<double> factors(filters, 1.0);
    std::vector<double> variance(filters, 1.0);
    if (!load(parts_.scale, factors) || !load(parts_.variance, variance)) return false;
    for (std::size_t i = 0; i < filters; ++i) factors[i] /= std::sqrt(variance[i] + parts_.epsilon);
    if (is_bias_) return read_bias(factors, values);
    if (!load(parts_.weight, values)) return false;
    for (std::size_t i = 0; i < values.size(); ++i) values[i] *= factors[parts_.order.filter_of(i, values.size())];
    return true;
  }

 private:
  static bool load(const std::optional<GraphTensor>& part, std::span<double> values) {
    return !part || part->data->read(values);
  }

  [[nodiscard]] bool read_bias(const std::vector<double>& factors, std::span<double> values) const {
    std::vector<double> bias(factors.size());
    std::vector<double> mean(factors.size());
    std::vector<double> shift(factors.size());
    if (!load(parts_.bias, bias) || !load(parts_.mean, mean) || !load(parts_.shift, shift)) return false;
    for (std::size_t i = 0; i < factors.size(); ++i) values[i] = (bias[i] - mean[i]) * factors[i] + shift[i];
    return true;
  }

  NormFolding parts_;
  bool is_bias_;
};

}  // namespace flopwise::detail
