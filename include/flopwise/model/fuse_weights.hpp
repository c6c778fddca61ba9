// The values of weights that a batch normalization is folded into. They are worked out only if they are read.
#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "flopwise/model/node.hpp"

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

// scale * (weight x + bias - mean) / sqrt(variance + epsilon) + shift, of which any but the statistics may be absent.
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
    std::vector<double> variance(filters);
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
