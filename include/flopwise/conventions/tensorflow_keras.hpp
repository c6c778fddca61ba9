// The profiler's figure for the library's ops, as Keras 3.15 lowers them on TensorFlow 2.19. Each comment names the
// TensorFlow ops that have a statistic. A layer that Keras lacks is read as one would write it there.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "flopwise/conventions/reading.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail {

inline constexpr const char* no_statistic = "has no formula for this op";
inline constexpr const char* no_loops = "does not enter loops";

/// For each element.
constexpr int keras_flops(Unary function) {
  using enum Unary;
  switch (function) {
    case thresholded_relu:
    case shift:
    case subtract_from:
    case scale:
    case divide_by:
    case square:
    case reciprocal:
    case power:
    case negate:
    case log:
    case mish: return 1;
    case clip:
    case hard_sigmoid:
    case rsqrt:
    case silu: return 2;
    case hard_swish: return 3;
    case gelu:
    case shrink: return 4;
    case celu: return 5;
    case gelu_tanh: return 7;
    default: return 0;
  }
}

constexpr int keras_flops(Binary function) {
  using enum Binary;
  switch (function) {
    case add:
    case subtract:
    case multiply:
    case divide:
    case maximum:
    case minimum:
    case pow:
    case equal:
    case not_equal:
    case less:
    case less_equal:
    case greater:
    case greater_equal: return 1;
    case squared_difference: return 2;
    case leaky: return 3;
    default: return 0;
  }
}

/// Keras turns these einsums, whatever their letters, into matrix products. The rest stay Einsum nodes.
inline bool keras_multiplies_out(std::string_view equation) {
  constexpr auto products = std::to_array<std::string_view>(
      {"a,b->ab",         "ab,b->a",         "ab,bc->ac",       "ab,cb->ac",         "abc,cd->abd",
       "abc,dc->abd",     "abc,cde->abde",   "abc,dce->abde",   "abc,dec->abde",     "abcd,abde->abce",
       "abcd,abed->abce", "abcd,acbe->adbe", "abcd,adbe->acbe", "abcd,aecd->acbe",   "abcd,aecd->aceb",
       "abcd,cde->abe",   "abcd,ced->abe",   "abcd,ecd->abe",   "abcde,aebf->adbcf", "abcde,afce->acdbf"});
  std::string seen, renamed;
  for (const char c : equation) {
    const bool label = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (label && seen.find(c) == std::string::npos) seen += c;
    renamed += label ? static_cast<char>('a' + seen.find(c)) : c;
  }
  for (const std::string_view product : products)
    if (product == renamed) return true;
  return false;
}

class KerasLowering {
 public:
  KerasLowering(const Graph& graph, const Node& node)
      : graph_(graph),
        node_(node),
        specs_(graph.specs(node.inputs)),
        in_(specs_.empty() ? 0 : specs_[0].elements()),
        out_(node.outputs.empty() ? 0 : graph.tensor(node.outputs[0]).spec.elements()) {}

  /// Ops without arithmetic have none in TensorFlow either. For any other that is not below there is no rule.
  template <class T>
  [[nodiscard]] Reading read(const T& op) const {
    if constexpr (requires { op.connections(specs_[0]); }) return convolution(op);
    return node_.cost.flops() == 0 ? Reading{0} : Reading{};
  }

  [[nodiscard]] Reading read(const Pointwise& op) const { return spelled_out(in_ * keras_flops(op.function)); }

  [[nodiscard]] Reading read(const Elementwise& op) const {
    // PReLU also negates its slopes.
    const Count slopes = op.function == Binary::leaky ? specs_[1].elements() : 0;
    return spelled_out(out_ * keras_flops(op.function) * (static_cast<Dim>(specs_.size()) - 1) + slopes);
  }

  [[nodiscard]] Reading read(const PReLU& /*op*/) const {
    return spelled_out(in_ * 3 + node_.weights[0].shape.elements());
  }

  [[nodiscard]] Reading read(const MatMul& /*op*/) const { return plain(); }
  [[nodiscard]] Reading read(const Linear<>& /*op*/) const { return plain(); }
  [[nodiscard]] Reading read(const RotaryEmbedding<>& /*op*/) const { return plain(); }
  [[nodiscard]] Reading read(const TrainingDropout& /*op*/) const { return plain(); }
  [[nodiscard]] Reading read(const Quantize& /*op*/) const { return plain(); }
  [[nodiscard]] Reading read(const Dequantize& /*op*/) const { return plain(); }
  [[nodiscard]] Reading read(const GridSample& /*op*/) const { return plain(); }
  [[nodiscard]] Reading read(const RoIAlign& /*op*/) const { return plain(); }
  template <int Rank>
  [[nodiscard]] Reading read(const DeformConv<Rank>& /*op*/) const {
    return plain();
  }
  [[nodiscard]] Reading read(const Experts<>& /*op*/) const {
    return {node_.cost.macs * 2, "counts only the experts' products"};
  }

  [[nodiscard]] Reading read(const Einsum& op) const {
    if (!keras_multiplies_out(op.equation())) return {0, "skips einsums"};
    return {(node_.cost.macs == 0 ? out_ : node_.cost.macs) * 2, "counts an outer product as a matrix product"};
  }

  // Mul and Softmax on the scores. Both products are Einsum nodes.
  [[nodiscard]] Reading read(const Attention<>& op) const {
    const bool added_mask = specs_.size() > 3 && specs_[3].type != ElementType::boolean;
    const int each = 1 + 5 + (added_mask ? 1 : 0) + (op.options.softcap > 0 ? 2 : 0);
    return {op.sizes(Specs<Dim>(specs_)).all_pairs<Count>() * each, "skips attention's products, which are einsums"};
  }

  [[nodiscard]] static Reading read(const Recurrent<>& /*op*/) { return {0, no_loops}; }

  // Less and AddV2 wrap negative indices.
  [[nodiscard]] Reading read(const Embedding<>& /*op*/) const { return {in_ * 2, on_indices}; }
  [[nodiscard]] Reading read(const Gather& /*op*/) const { return {Count(specs_[1].elements()) * 2, on_indices}; }

  // AddV2, Rsqrt, Mul, Mul and Sub or Neg on the channels, then Mul and AddV2 on the elements.
  [[nodiscard]] Reading read(const BatchNorm& op) const {
    const Count channels = channels_of(specs_[0], op.layout);
    const Count statistics = op.uses_batch_statistics() ? moments() + (op.running_stats ? channels * 6 : 0) : 0;
    return normalization(statistics + channels * (op.scale ? 6 : 5) + in_ * 2);
  }

  [[nodiscard]] Reading read(const LayerNorm& op) const {
    const Count sets = specs_[0].shape.elements(0, specs_[0].rank() - op.axes);
    return standardised(sets, in_, op.scale, op.shift);
  }

  [[nodiscard]] Reading read(const GroupNorm<>& op) const {
    const Count batch = specs_[0].shape[0];
    return standardised(batch * Dim(op.groups), batch * channels_of(specs_[0], op.options.layout), op.options.scale,
                        op.options.shift);
  }

  [[nodiscard]] Reading read(const InstanceNorm& op) const {
    if (op.running_stats) return read(BatchNorm{.scale = op.scale, .shift = op.shift, .layout = op.layout});
    const Count sets = Count(specs_[0].shape[0]) * channels_of(specs_[0], op.layout);
    return standardised(sets, sets, op.scale, op.shift);
  }

  // Square, Mean, AddV2, Rsqrt, Mul and Mul.
  [[nodiscard]] Reading read(const RMSNorm& op) const {
    return normalization(in_ * (op.scale ? 4 : 3) + Count(specs_[0].shape.elements(0, specs_[0].rank() - op.axes)) * 3);
  }

  template <int Rank>
  [[nodiscard]] Reading read(const Pool<Rank>& op) const {
    if (Rank == 3) return {0, "skips 3-D pooling"};
    return {out_ * op.kernel.template product<Count>(), no_division};
  }

  // Along each axis in turn, two pools of stride 1 to choose from, and nine ops on the indices.
  template <int Rank>
  [[nodiscard]] Reading read(const AdaptivePool<Rank>& op) const {
    if (op.size == PerAxis<Rank>(1)) return read(GlobalPool{op.kind});
    Count flops = 0, elements = in_;
    for (int axis = 0; axis < Rank; ++axis) {
      const Dim side = specs_[0].shape[spatial_axis(op.options.layout, axis)], small = ceil_div(side, op.size[axis]);
      const Count lines = elements / side;
      if (Rank < 3) flops += lines * (Count(side - small + 1) * small + Count(side - small) * (small + 1));
      flops += Count(op.size[axis]) * 9;
      elements = lines * op.size[axis];
    }
    return spelled_out(flops);
  }

  [[nodiscard]] Reading read(const GlobalPool& op) const {
    return op.kind == Pooling::max ? Reading{0, no_statistic} : Reading{in_, no_division};
  }

  [[nodiscard]] Reading read(const Reduce& op) const {
    switch (op.kind) {
      case Reduction::mean: return {in_, no_division};
      case Reduction::sum:
      case Reduction::l1: return {sum(), one_fewer};
      case Reduction::sum_of_squares:
      case Reduction::l2: return {in_ + sum(), one_fewer};
      case Reduction::log_sum: return {sum() + out_, one_fewer};
      case Reduction::log_sum_exp: return spelled_out(in_ + sum() + out_ * 2);
      default: return {0, no_statistic};
    }
  }

  // Another axis than the last is moved there and back, with a Sub each way to find it.
  [[nodiscard]] Reading read(const Softmax& op) const {
    return {in_ * 5 + (axis_index(op.axis, specs_[0].rank()) == specs_[0].rank() - 1 ? 0 : 2), on_indices};
  }

  // Equal and Less look for negative zeros first.
  [[nodiscard]] Reading read(const ArgMax& /*op*/) const {
    return spelled_out(sum() + (is_float(specs_[0].type) ? in_ * 2 : 0));
  }

  // The loss itself is a fused op; Sum adds up its lines.
  [[nodiscard]] Reading read(const CrossEntropy& op) const {
    const Count lines = lines_along<Count>(specs_[0].shape, op.axis);
    return {op.reduction == LossReduction::none || lines == 0 ? 0 : lines - 1, "skips the fused cross-entropy"};
  }

  // Sub, Square, Mean along the last axis, and Sum.
  [[nodiscard]] Reading read(const SquaredError& op) const {
    if (op.reduction == LossReduction::none || in_ == 0) return spelled_out(in_ * 2);
    return spelled_out(in_ * 3 + specs_[0].shape.elements(0, specs_[0].rank() - 1) - 1);
  }

  // Nearest-neighbour upsampling is a repeat along each axis, which multiplies one size.
  [[nodiscard]] Reading read(const Upsample& op) const {
    return op.options.mode == Interpolation::nearest ? Reading{specs_[0].rank() - 2, on_indices}
                                                     : Reading{0, no_statistic};
  }

  // Mul by the window, and by the factor that normalizes. RFFT has no statistic.
  [[nodiscard]] Reading read(const STFT& op) const {
    const auto frames = op.frames_in<Count>(graph_.tensor(node_.outputs[0]).spec.shape);
    return spelled_out((specs_.size() > 1 ? frames * op.window_length() : 0) + (op.options.normalized ? out_ : 0));
  }

  // A scatter.
  template <int Rank>
  [[nodiscard]] Reading read(const Fold<Rank>& /*op*/) const {
    return {0, no_statistic};
  }

  template <class T>
  requires(std::is_same_v<T, LogSoftmax> || std::is_same_v<T, LocalResponseNorm> || std::is_same_v<T, CumSum> ||
           std::is_same_v<T, TopK> || std::is_same_v<T, Resize<>> || std::is_same_v<T, Scatter> ||
           std::is_same_v<T, Fourier>) [[nodiscard]] Reading read(const T& /*op*/) const {
    return {0, no_statistic};
  }

 private:
  static constexpr const char* on_indices = "counts arithmetic on indices";
  static constexpr const char* no_division = "leaves out an average's division";
  static constexpr const char* one_fewer = "counts n - 1 operations to reduce n elements";

  [[nodiscard]] Reading plain() const { return {node_.cost.flops()}; }
  [[nodiscard]] Count sum() const { return in_ > out_ ? in_ - out_ : 0; }
  // Mean, SquaredDifference and Mean.
  [[nodiscard]] Count moments() const { return in_ * 4; }

  static Reading spelled_out(Count flops) {
    return {flops, flops == 0 ? no_statistic : "counts some of the ops that Keras spells this one with"};
  }
  static Reading normalization(Count flops) { return {flops, "counts a normalization as Keras spells it out"}; }

  // AddV2, Rsqrt and Neg on each set. The scale and shift are joined with them at the size `joined`, and applied by Mul
  // and AddV2.
  [[nodiscard]] Reading standardised(Count sets, Count joined, bool scale, bool shift) const {
    return normalization(moments() + sets * 4 + (scale ? joined * 2 : sets) + (shift ? joined : 0) + in_ * 2);
  }

  template <class T>
  [[nodiscard]] Reading convolution(const T& op) const {
    const ConvChannels<Dim> channels = op.connections(specs_[0]);
    const Count bias = op.options.bias ? out_ : 0;
    const Count products = op.kernel.template product<Count>() * channels.inputs_per_group * 2;
    if constexpr (T::transposed) {
      if (T::spatial_rank == 3) return {bias, "skips 3-D transposed convolutions"};
      return {out_ * products / op.options.stride.template product<Count>() + bias,
              "sizes a transposed or gradient convolution by its larger side"};
    } else {
      // With one input channel a group, it is taken for DepthwiseConv, unless it comes from a Keras Conv layer.
      const bool keras_conv = node_.source_op.starts_with("Conv") && node_.source_op.ends_with('D');
      if (requires { op.options.groups; } && channels.groups > 1 && (channels.inputs_per_group > 1 || keras_conv))
        return {bias, "misses grouped convolutions, which Keras wraps in a call"};
      // A dilated one runs on SpaceToBatchND, which rounds each side up to a multiple of the dilation.
      Count outputs = Count(specs_[0].shape[0]) * channels.filters;
      for (int axis = 0; axis < T::spatial_rank; ++axis) {
        const Dim side = graph_.tensor(node_.outputs[0]).spec.shape[spatial_axis(op.options.layout, axis)];
        const Dim block = op.options.stride[axis] == 1 ? op.options.dilation[axis] : 1;
        outputs = outputs * ceil_div(side, block) * block;
      }
      return {outputs * products + bias, "counts the padding that TensorFlow adds to dilate"};
    }
  }

  const Graph& graph_;
  const Node& node_;
  std::vector<TensorSpec<>> specs_;
  Count in_, out_;  // Elements of the first input and output.
};

}  // namespace flopwise::detail
