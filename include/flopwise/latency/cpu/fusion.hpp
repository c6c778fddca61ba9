#pragma once
// What a kernel can do on its way out, in this order: add a bias, apply BatchNorm, add a residual, activate.

#include "flopwise/latency/cpu/plan.hpp"

namespace flopwise::detail::cpu {

class Fusion {
 public:
  explicit Fusion(PlanWriter& writer) : writer_(writer), producer_(writer.plan.outline.values.size(), none) {}

  /// Notes that the last step wrote the whole of this value.
  void produced(std::size_t value) { producer_[value] = writer_.plan.steps.size() - 1; }

  /// Folds the layer into the step that makes its input, if it can be.
  bool absorb(const Layer& layer) {
    if (layer.kind == LayerKind::activation) return activation(layer);
    if (layer.kind == LayerKind::batch_norm) return batch_norm(layer);
    if (layer.kind != LayerKind::arithmetic || layer.arithmetic != Arithmetic::add) return false;
    return addend(layer, layer.in[0], layer.in[1]) || addend(layer, layer.in[1], layer.in[0]);
  }

 private:
  static bool contracts(const Step& step) {
    return step.kernel == Kernel::convolution || step.kernel == Kernel::projection;
  }

  /// The step whose output this is, if nothing else reads it.
  Step* open_step(std::size_t value) {
    if (producer_[value] == none || writer_.plan.outline.values[value].uses != 1) return nullptr;
    Step& step = writer_.plan.steps[producer_[value]];
    return step.activated ? nullptr : &step;
  }

  bool take_over(const Layer& layer, std::size_t value) {
    writer_.plan.view_of[layer.out[0]] = writer_.plan.view_of[value];
    writer_.plan.step_of[writer_.layer] = producer_[layer.out[0]] = producer_[value];
    return true;
  }

  [[nodiscard]] bool along_columns(const Step& step, int axis) const {
    const StridedView& out = writer_.plan.out(step);
    return out.strides[axis] == 1 && out.shape[axis] == step.width;
  }

  bool activation(const Layer& layer) {
    Step* step = open_step(layer.in[0]);
    if (step == nullptr || !(contracts(*step) || step->kernel == Kernel::depthwise || step->kernel == Kernel::affine))
      return false;
    step->then = layer.function;
    step->activated = true;
    return take_over(layer, layer.in[0]);
  }

  bool batch_norm(const Layer& layer) {
    Step* step = open_step(layer.in[0]);
    if (step == nullptr || !(contracts(*step) || step->kernel == Kernel::depthwise) || step->norm_layer != none ||
        step->residual != none || !along_columns(*step, layer.axis))
      return false;
    step->norm_layer = writer_.layer;
    return take_over(layer, layer.in[0]);
  }

  bool addend(const Layer& layer, std::size_t sum, std::size_t term) {
    Plan& plan = writer_.plan;
    Step* step = open_step(sum);
    if (step == nullptr || step->residual != none ||
        plan.outline.values[layer.out[0]].shape != plan.outline.values[sum].shape)
      return false;
    const StridedView other = broadcast(plan.views[writer_.view_of(term)], plan.outline.values[sum].shape);
    const Dim size = plan.outline.values[term].shape.elements();
    if (plan.buffers[other.buffer].fixed && size == step->width && step->bias == none && step->norm_layer == none &&
        (contracts(*step) || step->kernel == Kernel::depthwise)) {
      for (int axis = 0; axis < other.rank(); ++axis) {
        if (other.strides[axis] != 1 || !along_columns(*step, axis)) continue;
        step->bias = plan.view_of[term];
        return take_over(layer, sum);
      }
    }
    if (!contracts(*step) || !other.dense_in(plan.out(*step).order()) || written_since(other.buffer, producer_[sum]))
      return false;
    step->residual = plan.view_of[term];
    return take_over(layer, sum);
  }

  [[nodiscard]] bool written_since(std::size_t buffer, std::size_t first_step) const {
    const Plan& plan = writer_.plan;
    for (std::size_t i = first_step; i < plan.steps.size(); ++i)
      for (const std::size_t view : plan.steps[i].out)
        if (plan.views[view].buffer == buffer) return true;
    return false;
  }

  PlanWriter& writer_;
  std::vector<std::size_t> producer_;
};

}  // namespace flopwise::detail::cpu
