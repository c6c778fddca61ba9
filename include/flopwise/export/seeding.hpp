// Values for the weights that have none.
//
// Stored statistics normalize nothing, so the usual initializations let a deep network's activations vanish or
// explode. Here the mean square of each tensor is estimated from the inputs on, and each matrix is scaled so that its
// results have a mean square of 1. After a ReLU that is He's rule. The last matrix of a residual branch gets less, so
// that an error of the estimate does not grow from block to block.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/export/messages.hpp"
#include "flopwise/model/graph.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail::onnx_export {

/// Uniform numbers from `low` up to `high`.
struct Distribution {
  double low = 0.9, high = 1.1;  ///< Near 1 suits whatever multiplies or divides, or has its root taken.
  bool whole = false;

  static Distribution centred(double mean_square) { return {-std::sqrt(3 * mean_square), std::sqrt(3 * mean_square)}; }
  [[nodiscard]] double mean_square() const { return (low * low + low * high + high * high) / 3; }
};

/// The values of one tensor. Each follows from the seed, the tensor and its position alone, on every platform.
class SeededValues final : public TensorData {
 public:
  struct Source {
    Distribution distribution{};
    std::uint64_t seed = 0;
    TensorId tensor = 0;
  };

  explicit SeededValues(const Source& source)
      : distribution_(source.distribution), start_(mixed(mixed(source.seed) + source.tensor)) {}

  void draw(std::uint64_t first, std::span<double> values) const {
    const auto [low, high, whole] = distribution_;
    std::uint64_t state = start_ + first * step;
    for (double *value = values.data(), *end = value + values.size(); value != end; ++value, state += step) {
      const double drawn = low + (high - low) * 0x1p-24 * static_cast<double>(mixed(state) >> 40U);
      *value = whole ? std::floor(drawn) : static_cast<float>(drawn);
    }
  }

  [[nodiscard]] bool read(std::span<double> values) const override {
    draw(0, values);
    return true;
  }

 private:
  static constexpr std::uint64_t step = 0x9e3779b97f4a7c15U;

  // SplitMix64.
  static std::uint64_t mixed(std::uint64_t z) {
    z += step;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }

  Distribution distribution_;
  std::uint64_t start_;
};

/// What a function makes of normal numbers with that mean square. The gates and their kin are taken as logistic curves.
inline double mean_square_after(const Pointwise& op, double before) {
  const auto logistic = [](double x) { return 1 / (1 + std::exp(-x)); };
  const auto curve = [&](double x) {
    switch (op.function) {
      case Unary::relu:
      case Unary::thresholded_relu: return std::max(x, 0.0);
      case Unary::relu6: return std::clamp(x, 0.0, 6.0);
      case Unary::clip: return std::min(std::max(x, op.a), op.b);
      case Unary::leaky_relu: return x < 0 ? op.a * x : x;
      case Unary::elu:
      case Unary::celu: return x < 0 ? op.a * std::expm1(x) : x;
      case Unary::gelu:
      case Unary::gelu_tanh:
      case Unary::mish: return x * logistic(1.7 * x);
      case Unary::silu:
      case Unary::hard_swish: return x * logistic(x);
      case Unary::sigmoid:
      case Unary::hard_sigmoid: return logistic(x);
      case Unary::tanh:
      case Unary::softsign: return std::tanh(x);
      case Unary::softplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
      case Unary::shift: return x + op.a;
      case Unary::scale: return x * op.a;
      case Unary::divide_by: return x / op.a;
      case Unary::square: return x * x;
      case Unary::sqrt: return std::sqrt(std::abs(x));
      case Unary::rsqrt: return std::pow(before, -0.25);
      default: return x;
    }
  };
  double sum = 0, weights = 0;
  for (int i = -16; i <= 16; ++i) {
    const double z = i / 4.0, weight = std::exp(-z * z / 2), y = curve(z * std::sqrt(before));
    sum += weight * y * y;
    weights += weight;
  }
  return sum / weights;
}

/// Chooses a distribution for each stored tensor, by what reads it.
class Seeding {
 public:
  explicit Seeding(const Graph& graph) : graph_(graph), tensors_(graph.tensors().size()) {
    for (TensorId id = 0; id < tensors_.size(); ++id) {
      const GraphTensor& tensor = graph.tensor(id);
      if (tensor.producer == no_id && tensor.is_weight()) tensors_[id].stored = id;
      if (tensor.known && tensor.spec.elements() == 1 && tensor.data) estimate_from_value(id);
    }
    for (const Port& port : graph.inputs()) tensors_[port.tensor].raw = true;
    for (const Node& node : graph.nodes()) {
      const auto is_known = [&](TensorId id) { return graph.tensor(id).known; };
      if (node.op && !node.setup && !node.outputs.empty() && std::ranges::all_of(node.inputs, is_known)) visit(node);
    }
  }

  /// Whether the tensor is indices, truth values or quantized codes. Any other is seeded with real numbers.
  [[nodiscard]] bool is_whole(TensorId id) const { return distribution(id).whole; }

  [[nodiscard]] Distribution distribution(TensorId id) const {
    if (graph_.tensor(id).spec.type == ElementType::boolean) return {0, 2, true};
    return tensors_[id].chosen.value_or(Distribution{});
  }

 private:
  struct Facts {
    double mean_square = 1;
    TensorId stored = no_id;  // of which this is a view, a copy or a part
    std::optional<Distribution> chosen{};
    bool multiplies = false;
    bool raw = false;         // an input, or a copy of one
    int depth = 0;            // the most products on a way to it
    TensorId factor = no_id;  // a matrix that it is in proportion to
    bool damped = false;
    double rectified = 0;  // the part of the mean square that has passed a ReLU, and so passes the next
  };

  static constexpr Distribution small{-0.1, 0.1};

  [[nodiscard]] const TensorSpec<>& spec(TensorId id) const { return graph_.tensor(id).spec; }
  [[nodiscard]] bool is_stored(TensorId id) const { return tensors_[id].stored != no_id; }

  [[nodiscard]] double mean_square(TensorId id) const {
    const Facts& facts = tensors_[id];
    return facts.stored != no_id && tensors_[facts.stored].chosen ? tensors_[facts.stored].chosen->mean_square()
                                                                  : facts.mean_square;
  }

  void estimate_from_value(TensorId id) {
    double value = 0;
    if (graph_.tensor(id).data->read({&value, 1}) && std::isfinite(value))
      tensors_[id] = {.mean_square = value * value};
  }

  // The first reader decides, but a table that is also multiplied with is scaled for that.
  void choose(TensorId id, const Distribution& distribution, bool multiplies = false) {
    if (!is_stored(id)) return;
    Facts& stored = tensors_[tensors_[id].stored];
    if (stored.chosen && (stored.multiplies || !multiplies)) return;
    stored.chosen = distribution;
    stored.multiplies = multiplies;
  }

  void choose_matrix(TensorId id, double terms, double operand) {
    choose(id, Distribution::centred(1 / (std::max(terms, 1.0) * operand)), true);
  }

  // The share of a convolution's taps that fall on the image and not on padding.
  static double coverage(const Node& node, const TensorSpec<>& x) {
    double share = 1;
    visit_op(ConvolutionOps{}, node, [&](const auto& op) {
      for (int i = 0; i < op.spatial_rank && !op.transposed; ++i) {
        const WindowAxis<Dim> axis = window_of(op, x, i);
        double inside = 0;
        for (Dim tap = 0; tap < axis.kernel; ++tap) {
          const Dim offset = tap * axis.dilation - axis.before;
          const Dim first = std::max<Dim>(-floor_div(offset, axis.stride), 0);
          const Dim last = std::min(floor_div(axis.input - 1 - offset, axis.stride), axis.output - 1);
          inside += static_cast<double>(std::max<Dim>(last - first + 1, 0));
        }
        if (inside > 0) share *= inside / (static_cast<double>(axis.kernel) * static_cast<double>(axis.output));
      }
    });
    return share;
  }

  // How many products each result sums.
  [[nodiscard]] double terms(const Node& node) const {
    return node.cost.macs.to_double() /
           std::max(node.runs.to_double() * static_cast<double>(spec(node.outputs[0]).elements()), 1.0);
  }

  void visit(const Node& node) {
    const double result = rescales_input(node) ? 1 : node.weights.empty() ? visit_plain(node) : visit_layer(node);
    const bool copies = node.inputs.size() == 1 && node.weights.empty() && node.cost.flops() == 0;
    const auto* norm = node.as<BatchNorm>();
    const bool passes = copies || (norm != nullptr && !norm->uses_batch_statistics());
    const bool projects =
        node.cost.macs != 0 && !node.weights.empty() && std::string_view(node.weights[0].name) == "weight";
    int depth = 0;
    for (const TensorId id : node.inputs) depth = std::max(depth, tensors_[id].depth);
    for (const TensorId id : node.outputs) {
      tensors_[id].depth = depth + (node.cost.macs != 0 ? 1 : 0);
      tensors_[id].factor = projects ? tensors_[node.weights[0].tensor].stored
                            : passes ? tensors_[node.inputs[0]].factor
                                     : no_id;
      tensors_[id].mean_square = std::isfinite(result) ? std::clamp(result, 1e-12, 1e12) : 1;
      tensors_[id].rectified = rectified(node, tensors_[id].mean_square);
      tensors_[id].raw = copies && tensors_[node.inputs[0]].raw;
    }
  }

  [[nodiscard]] double rectified(const Node& node, double result) const {
    if (const auto* op = node.as<Pointwise>()) return op->function == Unary::relu ? result : 0;
    if (node.op_name().starts_with("MaxPool")) return tensors_[node.inputs[0]].rectified > 0 ? result : 0;
    const auto* op = node.as<Elementwise>();
    if (op == nullptr || op->function != Binary::add) return 0;
    double sum = 0;
    for (const TensorId id : node.inputs) sum += tensors_[id].rectified;
    return std::min(sum, result);
  }

  // A model that begins with a factor such as 1/255 expects inputs that come out of it near 1.
  [[nodiscard]] bool rescales_input(const Node& node) const {
    if (node.inputs.empty() || !tensors_[node.inputs[0]].raw) return false;
    if (const auto* op = node.as<Pointwise>()) return op->function == Unary::scale || op->function == Unary::divide_by;
    const auto* op = node.as<Elementwise>();
    return op != nullptr && (op->function == Binary::multiply || op->function == Binary::divide) &&
           graph_.tensor(node.inputs.back()).role == Role::constant;
  }

  double visit_layer(const Node& node) {
    if (node.inputs.empty()) {
      tensors_[node.outputs[0]].stored = tensors_[node.weights[0].tensor].stored;
      return 1;
    }
    const double x = mean_square(node.inputs[0]);
    const bool is_prelu = node.as<PReLU>() != nullptr;
    for (const WeightSlot& slot : node.weights) {
      const std::string_view name = slot.name;
      const auto width = static_cast<double>(slot.shape.rank() > 0 ? slot.shape[-1] : 1);
      if (name == "bias" || name == "running_mean" || name == "peephole" || name == "sinks")
        choose(slot.tensor, small);
      else if (name == "a_log")
        choose(slot.tensor, {0, 2.5});
      else if (is_prelu)
        choose(slot.tensor, {0.2, 0.3});
      else if (node.as<Embedding<>>() != nullptr)
        choose(slot.tensor, Distribution::centred(1));
      else if (name == "weight" && node.cost.macs != 0)
        choose_matrix(slot.tensor, terms(node) * coverage(node, spec(node.inputs[0])), x);
      else if (name == "weight_ih" || name == "up" || name == "gate")
        choose_matrix(slot.tensor, width, x);
      else if (name == "down" || name.starts_with("weight_h"))
        choose_matrix(slot.tensor, width, 1);
    }
    if (node.as<Recurrent<>>() != nullptr) return 0.1;
    const auto* norm = node.as<BatchNorm>();
    const bool passes = (norm != nullptr && !norm->uses_batch_statistics()) || node.as<History>() != nullptr ||
                        node.as<SequenceCache<>>() != nullptr;
    return is_prelu ? x / 2 : passes ? x : 1;
  }

  double visit_plain(const Node& node) {
    if (node.inputs.empty()) return 0;
    const TensorId first = node.inputs[0];
    if (const auto* op = node.as<Pointwise>()) {
      const double kept = op->function == Unary::relu ? std::min(tensors_[first].rectified, mean_square(first)) : 0;
      return kept + mean_square_after(*op, mean_square(first) - kept);
    }
    if (const auto* op = node.as<Elementwise>()) return visit_arithmetic(node, op->function);
    if (node.as<MatMul>() != nullptr || node.as<Einsum>() != nullptr) return visit_product(node);
    if (node.as<Gather>() != nullptr) return visit_gather(node);
    if (node.as<Quantize>() != nullptr || node.as<Dequantize>() != nullptr) return visit_conversion(node);
    if (const auto* op = node.as<Softmax>()) return 1 / static_cast<double>(spec(first).shape[op->axis]);
    if (visit_op(OpList<LayerNorm, RMSNorm, GroupNorm<>, InstanceNorm, BatchNorm>{}, node, [](const auto&) {}))
      return 1;
    if (node.as<Concat>() != nullptr) return visit_join(node);
    if (node.inputs.size() == 1 && node.cost.flops() == 0)
      for (const TensorId id : node.outputs) tensors_[id].stored = tensors_[first].stored;
    // The largest of neighbours, which are much alike, is somewhat larger than each.
    const bool takes_largest = node.op_name().find("MaxPool") != std::string_view::npos;
    return mean_square(first) * (takes_largest ? 1.5 : 1);
  }

  // Of two terms that both come from products, the deeper is the branch.
  void damp_branch(TensorId first, TensorId second) {
    constexpr double share = 0.1;
    const bool first_is_deeper = tensors_[first].depth > tensors_[second].depth;
    Facts &branch = tensors_[first_is_deeper ? first : second], &trunk = tensors_[first_is_deeper ? second : first];
    if (trunk.depth == 0 || trunk.depth == branch.depth || branch.factor == no_id) return;
    Facts& matrix = tensors_[branch.factor];
    if (!matrix.chosen || std::exchange(matrix.damped, true)) return;
    matrix.chosen = Distribution::centred(share * matrix.chosen->mean_square());
    branch.mean_square *= share;
  }

  double visit_arithmetic(const Node& node, Binary function) {
    const bool sums = function == Binary::add || function == Binary::subtract;
    if (sums && node.inputs.size() == 2) damp_branch(node.inputs[0], node.inputs[1]);
    double result = sums ? 0 : 1;
    for (const TensorId id : node.inputs) {
      if (sums && id != node.inputs[0]) choose(id, small);
      if (sums && !is_stored(node.inputs[1]) && graph_.tensor(node.inputs[1]).role != Role::constant) choose(id, small);
      if (function == Binary::leaky && id != node.inputs[0]) choose(id, {0.2, 0.3});
      const double term = mean_square(id);
      result = sums                                                 ? result + term
               : function == Binary::divide && id != node.inputs[0] ? result / term
                                                                    : result * term;
    }
    return sums || function == Binary::multiply || function == Binary::divide ? result : mean_square(node.inputs[0]);
  }

  double visit_product(const Node& node) {
    double operands = 1;
    for (const TensorId id : node.inputs)
      if (!is_stored(id)) operands *= mean_square(id);
    for (const TensorId id : node.inputs) choose_matrix(id, terms(node), operands);
    if (std::ranges::any_of(node.inputs, [&](TensorId id) { return is_stored(id); })) return 1;
    return operands * std::max(terms(node), 1.0);
  }

  double visit_gather(const Node& node) {
    const Gather& op = *node.as<Gather>();
    const Shape<>& table = spec(node.inputs[0]).shape;
    const Dim rows = op.indexing == Indexing::tuples ? *std::min_element(table.begin(), table.end()) : table[op.axis];
    choose(node.inputs[1], {0, static_cast<double>(rows), true});
    choose(node.inputs[0], Distribution::centred(1));
    return mean_square(node.inputs[0]);
  }

  double visit_conversion(const Node& node) {
    const ElementType codes = spec(node.inputs[0]).type;
    if (node.as<Dequantize>() != nullptr && !is_float(codes))
      choose(node.inputs[0], {name_of(codes).starts_with('u') ? 0.0 : -7.0, 8, true});
    if (node.inputs.size() > 1) choose(node.inputs[1], {0.02, 0.03});
    if (node.inputs.size() > 2) choose(node.inputs[2], {0, 1, true});
    return mean_square(node.inputs[0]);
  }

  double visit_join(const Node& node) {
    double sum = 0;
    for (const TensorId id : node.inputs) {
      if (!std::ranges::all_of(node.inputs, [&](TensorId part) { return is_stored(part); })) choose(id, small);
      sum += mean_square(id) * static_cast<double>(spec(id).elements());
    }
    return sum / static_cast<double>(spec(node.outputs[0]).elements());
  }

  const Graph& graph_;
  std::vector<Facts> tensors_;
};

}  // namespace flopwise::detail::onnx_export
