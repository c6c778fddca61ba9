// Runs ops on the meta device. Many of PyTorch's shape rules are written in Python, so LibTorch alone lacks them.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "flopwise/import/torch/libtorch/tensors.hpp"

namespace flopwise::detail::aten::libtorch {

inline bool any_on_meta(c10::ArrayRef<c10::IValue> values) {
  return std::ranges::any_of(tensors_in(values), [](const at::Tensor& tensor) { return tensor.is_meta(); });
}

/// The same value, with `change` applied to each of its tensors.
template <class Change>
c10::IValue with_tensors_changed(const c10::IValue& value, const Change& change) {
  if (value.isTensor()) return value.toTensor().defined() ? c10::IValue(change(value.toTensor())) : value;
  if (!value.isList()) return value;
  c10::impl::GenericList list(value.toList().elementType());
  for (const c10::IValue& item : value.toListRef()) list.push_back(with_tensors_changed(item, change));
  return list;
}

/// Whether a run on zeros tells all that is asked of the op. It does not tell values, or make a graph for gradients.
inline bool may_run_on_zeros(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments) {
  const auto is_trained = [](const at::Tensor& tensor) { return tensor.requires_grad(); };
  const auto is_tensor = [](const c10::Argument& result) {
    return result.type()->isSubtypeOf(*c10::TensorType::get()) ||
           result.type()->isSubtypeOf(*c10::ListType::ofTensors());
  };
  const std::string& name = op.schema().name();
  return !op.hasTag(at::Tag::dynamic_output_shape) && !op.hasTag(at::Tag::data_dependent_output) &&
         name != "aten::_to_copy" && name != "aten::copy_" && std::ranges::all_of(op.schema().returns(), is_tensor) &&
         !(c10::GradMode::is_enabled() && std::ranges::any_of(tensors_in(arguments), is_trained));
}

/// Runs the op on the CPU, with zeros for the meta tensors, and puts its results on the meta device.
inline void run_on_zeros(const c10::OperatorHandle& op, ::torch::jit::Stack& stack) {
  std::vector<std::pair<at::Tensor, at::Tensor>> stand_ins;
  for (c10::IValue& argument : stack)
    argument = with_tensors_changed(argument, [&](const at::Tensor& tensor) {
      if (!tensor.is_meta()) return tensor;
      return stand_ins.emplace_back(at::zeros(tensor.sizes(), tensor.options().device(at::kCPU)), tensor).first;
    });
  op.callBoxed(stack);
  for (c10::IValue& result : stack)
    result = with_tensors_changed(result, [&](const at::Tensor& tensor) {
      for (const auto& [zeros, original] : stand_ins)
        if (zeros.is_same(tensor)) return original;
      return at::empty_strided(tensor.sizes(), tensor.strides(), tensor.options().device(at::kMeta));
    });
}

/// The arguments are on top of the stack, and give way to the results.
inline void run_on_meta(const c10::OperatorHandle& op, ::torch::jit::Stack& stack) {
  const std::size_t count = op.schema().arguments().size();
  const ::torch::jit::Stack arguments = ::torch::jit::pop(stack, count);
  ::torch::jit::Stack own = arguments;
  try {
    op.callBoxed(own);
  } catch (const c10::Error&) {
    if (!may_run_on_zeros(op, arguments)) throw;
    run_on_zeros(op, own = arguments);
  }
  stack.insert(stack.end(), own.begin(), own.end());
}

}  // namespace flopwise::detail::aten::libtorch
