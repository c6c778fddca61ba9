// Counts a LibTorch module or function by running it. Needs LibTorch, so import.hpp does not include it.
#pragma once

#include <torch/csrc/jit/python/update_graph_executor_opt.h>

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwise/import/torch.hpp"
#include "flopwise/import/torch/libtorch/fallback.hpp"

namespace flopwise {
namespace detail::aten::libtorch {

/// Appends the tensors in a value, which may be a container of them.
template <class T>
void collect_tensors(const T& value, std::vector<at::Tensor>& to) {
  if constexpr (std::is_same_v<T, at::Tensor>) {
    if (value.defined()) to.push_back(value);
  } else if constexpr (std::is_same_v<T, c10::IValue>) {
    append_tensors(value, to);
  } else if constexpr (std::is_convertible_v<const T&, at::Tensor>) {
    collect_tensors<at::Tensor>(value, to);
  } else if constexpr (requires { value.has_value(), *value; }) {
    if (value.has_value()) collect_tensors(*value, to);
  } else if constexpr (requires { value.begin() != value.end(); }) {
    for (const auto& item : value) collect_tensors(item, to);
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::apply([&](const auto&... items) { (collect_tensors(items, to), ...); }, value);
  } else if constexpr (requires { value.key(), value.value(); }) {
    collect_tensors(value.value(), to);
  }
}

template <class T>
concept ScriptModule = requires(const T& model) {
  model._ivalue(), model.clone(true);
};

/// The module behind a holder or a pointer.
template <class Model>
auto& module_of(Model& model) {
  if constexpr (requires { model->named_parameters(); })
    return *model;
  else
    return model;
}

template <class Model>
void declare_weights(Recorder& recorder, const Model& model) {
  const auto declare = [&](const auto& weights, Origin origin) {
    for (const auto& weight : weights) {
      if constexpr (ScriptModule<Model>)
        recorder.declare(weight.value, origin, weight.name);
      else
        recorder.declare(weight.value(), origin, weight.key());
    }
  };
  if constexpr (requires { model.named_parameters(); }) {
    declare(model.named_parameters(), Origin::parameter);
    declare(model.named_buffers(), Origin::buffer);
  } else if constexpr (requires { model.ptr()->named_parameters(); }) {
    declare_weights(recorder, *model.ptr());
  }
}

/// TorchScript's fusers would hide ops. The setting belongs to the thread.
class UnoptimizedScripts {
 public:
  UnoptimizedScripts() { ::torch::jit::setGraphExecutorOptimize(false); }
  UnoptimizedScripts(const UnoptimizedScripts&) = delete;
  UnoptimizedScripts& operator=(const UnoptimizedScripts&) = delete;
  ~UnoptimizedScripts() { ::torch::jit::setGraphExecutorOptimize(before_); }

 private:
  bool before_ = ::torch::jit::getGraphExecutorOptimize();
};

/// Runs `function`, which uses the weights of `model`.
template <class Model, class Function, class... Inputs>
Graph trace_function(const Model& model, Function&& function, Inputs&&... inputs) {
  const auto recorder = std::make_shared<Recorder>();
  std::vector<at::Tensor> given, returned;
  (collect_tensors(inputs, given), ...);
  declare_weights(*recorder, model);
  for (std::size_t i = 0; i < given.size(); ++i)
    recorder->declare(given[i], Origin::input, numbered("input", i, given.size()));
  {
    const UnoptimizedScripts unoptimized;
    const Recording recording(recorder);
    if constexpr (std::is_void_v<std::invoke_result_t<Function, Inputs...>>)
      std::invoke(function, std::forward<Inputs>(inputs)...);
    else
      collect_tensors(std::invoke(function, std::forward<Inputs>(inputs)...), returned);
  }
  return graph_of_trace(recorder->finish(returned), {});
}

template <class Module, class... Inputs>
Graph trace_forward(Module& module, Inputs&&... inputs) {
  using Stack = std::vector<c10::IValue>;
  if constexpr (ScriptModule<Module>) {
    Stack stack;
    if constexpr (sizeof...(Inputs) == 1 && (std::is_same_v<std::decay_t<Inputs>, Stack> && ...))
      stack = Stack(inputs...);
    else
      (stack.emplace_back(inputs), ...);
    // The clone shares the tensors. Its attributes are its own, and so is the plan that a first run leaves.
    auto clone = module.clone(true);
    return trace_function(
        clone, [&](const Stack& all) { return clone.forward(all); }, stack);
  } else if constexpr (std::is_invocable_v<Module&, Inputs...>) {
    return trace_function(module, module, std::forward<Inputs>(inputs)...);
  } else {
    const auto forward = [&](auto&&... each) { return module.forward(std::forward<decltype(each)>(each)...); };
    return trace_function(module, forward, std::forward<Inputs>(inputs)...);
  }
}

}  // namespace detail::aten::libtorch

/// The graph of what a model runs on some inputs. The model may be a `torch::nn` module, a holder of one or a pointer
/// to one, a `torch::jit::Module`, or any function. Tensors that the run writes to get their values back. An exception
/// of the model passes through. Ops that cannot be counted are no error: the graph lists them.
///
/// Inputs and results may be tensors, or standard containers, tuples and `IValue`s of them. The tensors that a function
/// finds by itself are parameters if they require a gradient. Gradients are off unless the model turns them on, and a
/// backward pass is then counted too. A member that the model assigns anew stays so, and random generators move on.
///
/// Tensors may be made on the meta device. An op that has no meta kernel then runs on zeros on the CPU, and one that
/// needs values throws. Nested tensors are refused. Several threads may trace at once, but two shared libraries with
/// hidden symbols cannot both call this.
template <class Model, class... Inputs>
Graph trace_torch(Model&& model, Inputs&&... inputs) {
  namespace libtorch = detail::aten::libtorch;
  return libtorch::trace_forward(libtorch::module_of(model), std::forward<Inputs>(inputs)...);
}

/// The same for a `function` that uses a module in another way than by its `forward`. The module tells the names of the
/// weights, and which of them are buffers.
template <class Model, class Function, class... Inputs>
Graph trace_torch_call(const Model& model, Function&& function, Inputs&&... inputs) {
  namespace libtorch = detail::aten::libtorch;
  return libtorch::trace_function(libtorch::module_of(model), function, std::forward<Inputs>(inputs)...);
}

}  // namespace flopwise
