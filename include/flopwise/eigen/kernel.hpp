// What a kernel is, and how that of a node is found.
#pragma once

#include <cmath>
#include <deque>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/eigen/nd_array.hpp"
#include "flopwise/eigen/tracked.hpp"
#include "flopwise/eigen/values.hpp"
#include "flopwise/model/node.hpp"

namespace flopwise {

/// The tensors of one call of a kernel.
template <class S>
struct KernelCall {
  std::vector<NdArray<S>> inputs{};
  std::vector<NdArray<S>> weights{};  ///< As the op declares them. What a kernel writes to its state persists.
  std::vector<std::string_view> weight_names{};
  /// What an optional `prepare(op, call)` beside the kernel made of the weights. It runs at load, and is not counted.
  std::vector<NdArray<S>> prepared{};
  std::deque<NdArray<S>> outputs{};
  std::vector<ElementType> output_types{};
  detail::Noise noise{};
  bool wrap_indices = false;  ///< The indices come from seeded values, so any of them must do.

  [[nodiscard]] const NdArray<S>& input(std::size_t number = 0) const { return inputs.at(number); }

  /// The weight or state of that name, or null if the op declares none.
  NdArray<S>* find_weight(std::string_view name) {
    for (std::size_t i = 0; i < weight_names.size(); ++i)
      if (weight_names[i] == name) return &weights[i];
    return nullptr;
  }
  /// The weight or state of that name.
  NdArray<S>& weight(std::string_view name) {
    NdArray<S>* found = find_weight(name);
    if (found == nullptr) detail::fail("the op has no weight \"" + std::string(name) + "\"");
    return *found;
  }

  /// Adds the next output, filled with zeros. The reference stays valid.
  NdArray<S>& output(const Shape<>& shape) { return outputs.emplace_back(TensorSpec<>(shape, next_type())); }
  /// Adds an array as the next output.
  NdArray<S>& output(NdArray<S> values) {
    return outputs.emplace_back(values.view(TensorSpec<>(values.shape(), next_type())));
  }

  /// Reads an element as a position on an axis of that size; a negative one counts from the end.
  [[nodiscard]] Dim index(const S& element, Dim size) const {
    const double value = std::trunc(static_cast<double>(element));
    const auto length = static_cast<double>(size);
    if (value >= -length && value < length) return static_cast<Dim>(value < 0 ? value + length : value);
    if (!wrap_indices || size == 0)
      detail::fail("the index " + detail::whole_text(value) + " is outside an axis of size " + std::to_string(size));
    return std::isfinite(value) ? static_cast<Dim>(math::modulo(value, length)) : 0;
  }

  /// A seeded random number from 0 up to 1.
  S random() { return S(noise.next()); }

 private:
  [[nodiscard]] ElementType next_type() const {
    return outputs.size() < output_types.size() ? output_types[outputs.size()] : ElementType::float32;
  }
};

/// An op has a kernel for the scalar `S` if argument-dependent lookup finds this function:
///
///     template <class S> void kernel(const MyOp& op, KernelCall<S>& call);
///
/// It works out the shapes of its outputs itself, and does all arithmetic on data in `S`. The op may also have this
/// one:
///
///     template <class S> void prepare(const MyOp& op, KernelCall<S>& call);
///
/// That turns `call.weights` into `call.prepared` when they are loaded. It sees no inputs, and is not counted.
template <class T, class S>
concept HasKernel = requires(const T& op, KernelCall<S>& call) {
  kernel(op, call);
};

/// The steps of a node's kernel. Without `run`, there is none.
template <class S>
struct NodeKernel {
  std::function<void(const Node&, KernelCall<S>&)> run{};
  std::function<void(const Node&, KernelCall<S>&)> prepare{};
};

namespace detail {

template <class S, class T>
void run_kernel(const Node& node, KernelCall<S>& call) {
  kernel(*node.as<T>(), call);
}

template <class S, class T>
void prepare_kernel(const Node& node, KernelCall<S>& call) {
  prepare(*node.as<T>(), call);
}

template <class S, class T>
bool take_kernel(const Node& node, NodeKernel<S>& found) {
  if constexpr (HasKernel<T, S>) {
    if (node.as<T>() == nullptr) return false;
    found.run = &run_kernel<S, T>;
    if constexpr (requires(const T& op, KernelCall<S>& call) { prepare(op, call); })
      found.prepare = &prepare_kernel<S, T>;
  }
  return static_cast<bool>(found.run);
}

}  // namespace detail

/// The kernel of a node whose op is one of the listed types.
template <class S, class... Ops>
NodeKernel<S> find_kernel(OpList<Ops...> /*types*/, [[maybe_unused]] const Node& node) {
  NodeKernel<S> found;
  static_cast<void>((detail::take_kernel<S, Ops>(node, found) || ...));
  return found;
}

}  // namespace flopwise
