// Puts back what a run changes in the tensors that were there before it.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/GradMode.h>

#include <set>
#include <utility>
#include <vector>

#include "flopwise/import/torch/libtorch/tensors.hpp"

namespace flopwise::detail::aten::libtorch {

class Undo {
 public:
  /// To be called before an op writes to the tensor, or changes its shape.
  void keep_values(const at::Tensor& tensor) {
    if (!kept_.emplace(tensor).second) return;
    const at::Tensor view = tensor.variable_data();
    written_.push_back({tensor, view, view.is_meta() ? at::Tensor() : view.clone()});
  }
  /// The run starts without a gradient, so that nothing is added to the one that there is.
  void set_gradient_aside(const at::Tensor& tensor) {
    if (tensor.requires_grad() && tensor.is_leaf())
      gradients_.emplace_back(tensor, std::exchange(tensor.mutable_grad(), {}));
  }

  /// The last write is undone first, as tensors may overlap.
  void restore() {
    const c10::AutoGradMode no_gradients(false);
    for (; !gradients_.empty(); gradients_.pop_back())
      gradients_.back().first.mutable_grad() = gradients_.back().second;
    for (; !written_.empty(); written_.pop_back()) {
      const auto& [tensor, view, values] = written_.back();
      if (values.defined()) view.copy_(values);
      if (Place(tensor) != Place(view)) tensor.set_data(view);
    }
  }

 private:
  struct Written {
    at::Tensor tensor, view, values;
  };
  std::set<Place> kept_;
  std::vector<Written> written_;
  std::vector<std::pair<at::Tensor, at::Tensor>> gradients_;
};

}  // namespace flopwise::detail::aten::libtorch
