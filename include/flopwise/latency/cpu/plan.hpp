#pragma once
// The kernel calls of one forward pass. The runner executes a plan and the predictor prices the same one.

#include <algorithm>
#include <string_view>

#include "flopwise/latency/cpu/outline.hpp"

namespace flopwise::detail::cpu {

inline constexpr std::size_t none = ~std::size_t{0};

enum class Kernel : std::uint8_t {
  convolution,  // through a table of taps
  projection,   // Linear, 1x1 convolution, and MatMul by a weight
  transposed,
  matmul,
  attention,
  depthwise,
  pool,
  mean,
  affine,
  normalize,
  group_norm,
  softmax,
  map,
  combine,
  copy,
  recurrent,
  resample,  // along one axis, through a table that is made beforehand
  gather,    // likewise, through indices
  reduce,
  ternary,
  reference,
};

constexpr std::string_view name_of(Kernel kernel) {
  constexpr std::array names{"convolution", "projection", "transposed", "matmul",    "attention",  "depthwise",
                             "pool",        "mean",       "affine",     "normalize", "group_norm", "softmax",
                             "map",         "combine",    "copy",       "recurrent", "resample",   "gather",
                             "reduce",      "ternary",    "reference"};
  return names[static_cast<std::size_t>(kernel)];
}

/// One kernel call. Tensors are indices into `Plan::views`.
struct Step {
  Kernel kernel = Kernel::reference;
  std::size_t layer = 0;
  SmallVector<std::size_t, 4> in, out;
  /// As the kernel sees its input: `outer` matrices of `rows` by `columns`. A contraction writes `width` columns, and
  /// it and a window have `taps` for each of their `rows` of output.
  Dim outer = 1, rows = 1, columns = 1, width = 1, taps = 1;
  Arithmetic arithmetic = Arithmetic::add;  // of `combine` and `reduce`
  Ternary ternary = Ternary::select;
  int axis = 0;  // of `resample`

  // What later layers were folded in, in the order applied.
  std::size_t matrix = none;  // the weight of a MatMul
  std::size_t bias = none;
  std::size_t norm_layer = none;
  std::size_t residual = none;
  UnaryFunction then{};
  bool activated = false;
};

/// What a buffer holds from the start, if it is fixed and stands for no value.
enum class Filling : std::uint8_t { number, weight, cosines, sines };

struct Buffer {
  Dim size = 0;
  bool fixed = false;
  std::size_t value = none;  // the input or weight that fills it, if any
  Filling filling = Filling::number;
  float number = 0;
  std::size_t layer = none;  // whose weight or angles it holds
};

struct Plan {
  Outline outline;
  std::vector<Step> steps;
  std::vector<StridedView> views;
  std::vector<Buffer> buffers;
  std::vector<std::size_t> view_of;  // for each value
  std::vector<std::size_t> step_of;  // for each layer, the step that does its arithmetic, or `none`

  [[nodiscard]] const Layer& layer(const Step& step) const { return outline.layers[step.layer]; }
  [[nodiscard]] const StridedView& in(const Step& step, std::size_t index = 0) const { return views[step.in[index]]; }
  [[nodiscard]] const StridedView& out(const Step& step) const { return views[step.out[0]]; }

  template <class Visit>
  void for_each_read(const Step& step, Visit visit) const {
    for (const std::size_t view : step.in) visit(views[view]);
    if (step.residual != none) visit(views[step.residual]);
  }

  /// A gather reads no more than it writes.
  [[nodiscard]] double bytes_read(const Step& step, const StridedView& view) const {
    return step.kernel == Kernel::gather ? std::min(view.bytes(), out(step).bytes()) : view.bytes();
  }

  /// The bytes that a step reads and writes, without its weights.
  [[nodiscard]] double footprint(const Step& step) const {
    double total = 0;
    for_each_read(step, [&](const StridedView& view) { total += bytes_read(step, view); });
    for (const std::size_t view : step.out) total += views[view].bytes();
    return total;
  }

  /// The same with its weights. The kernels that are left out have none, or get them as an input.
  [[nodiscard]] double bytes_moved(const Step& step) const {
    if (step.kernel == Kernel::reference) return layer(step).bytes;
    const bool own = step.kernel != Kernel::copy && step.kernel != Kernel::gather && step.kernel != Kernel::combine;
    const double matrix = step.matrix == none ? 0 : static_cast<double>(views[step.matrix].shape.elements());
    return sizeof(float) * ((own ? layer(step).weight_values : 0) + matrix) + footprint(step);
  }
};

/// Keeps the books while a plan is made.
class PlanWriter {
 public:
  Plan plan;
  std::size_t layer = 0;  // the one being planned

  std::size_t add(const StridedView& view) {
    plan.views.push_back(view);
    return plan.views.size() - 1;
  }

  std::size_t allocate(const Shape<>& shape, const AxisOrder& order) {
    plan.buffers.push_back({.size = shape.elements()});
    return add(dense_view(shape, order, plan.buffers.size() - 1));
  }

  /// A value that no layer writes gets its buffer when it is first needed.
  std::size_t view_of(std::size_t value) {
    if (plan.view_of[value] == none) {
      plan.view_of[value] = allocate(plan.outline.values[value].shape, {});
      plan.buffers.back().fixed = plan.outline.values[value].fixed;
      plan.buffers.back().value = value;
    }
    return plan.view_of[value];
  }

  Step& emit(Kernel kernel, std::initializer_list<std::size_t> in, std::size_t out) {
    Step& step = plan.steps.emplace_back();
    step.kernel = kernel;
    step.layer = layer;
    for (const std::size_t view : in) step.in.push_back(view);
    if (out != none) step.out.push_back(out);
    plan.step_of[layer] = plan.steps.size() - 1;
    return step;
  }

  /// The view itself if it lies densely in that order, or else a copy that does.
  std::size_t arranged(std::size_t view, const AxisOrder& order) {
    if (plan.views[view].dense_in(order)) return view;
    const std::size_t copy = allocate(Shape<>(plan.views[view].shape), order);
    emit(Kernel::copy, {view}, copy);
    return copy;
  }

  /// The view, or a copy, with its last axis contiguous.
  std::size_t with_contiguous_rows(std::size_t view) {
    const int last = plan.views[view].rank() - 1;
    return plan.views[view].strides[last] == 1 || plan.views[view].shape[last] == 1 ? view : arranged(view, {});
  }
};

}  // namespace flopwise::detail::cpu
