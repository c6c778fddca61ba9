#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "flopwise/model/graph.hpp"

namespace flopwise {

/// What an op's backward rule sees and fills in, for one run of one node. The rule is a free function, found by
/// argument-dependent lookup: `void backward_rule(const MyOp& op, BackwardStep& step)`. It is given the gradients of
/// the outputs, and charges only the gradients that are wanted. Name the type of the op where the pass is counted:
/// `backward_cost<MyOp>(model, shape)`.
template <class Deferred = void>
class BasicBackwardStep {
  using Flags = detail::Later<std::vector<bool>, Deferred>;

 public:
  /// `wanted` has a flag for each input of the node, then for each weight.
  BasicBackwardStep(const BasicGraph<Deferred>& graph, const Node& node, Flags wanted)
      : in(graph.specs(node.inputs)), out(graph.specs(node.outputs)), node_(&node), wanted_(std::move(wanted)) {}

  std::vector<TensorSpec<>> in;   ///< The shapes and types of the inputs.
  std::vector<TensorSpec<>> out;  ///< Those of the outputs.
  Work<Count> work{};             ///< The arithmetic of the wanted gradients.
  Count skipped_macs{};           ///< MACs that a mask saves, and that other tools count all the same.

  /// The MACs of one forward run.
  [[nodiscard]] Count forward_macs() const { return node_->cost.macs / node_->runs; }

  /// Whether the gradient of that input is needed.
  [[nodiscard]] bool wants(std::size_t input) const { return input < in.size() && wanted_[input]; }
  /// Whether the op has a weight of that name whose gradient is needed.
  [[nodiscard]] bool wants_weight(std::string_view name) const {
    for (std::size_t slot = 0; slot < node_->weights.size(); ++slot)
      if (node_->weights[slot].name == name) return wanted_[in.size() + slot];
    return false;
  }
  /// Says that the outputs have no gradient with respect to an input, such as indices.
  void ignore(std::size_t input) {
    if (input < in.size()) wanted_[input] = false;
  }

  /// The gradients need that input, which is kept from the forward pass.
  void keep_input(std::size_t input) { kept_.push_back(node_->inputs.at(input)); }
  /// The gradients need that output.
  void keep_output(std::size_t output = 0) { kept_.push_back(node_->outputs.at(output)); }
  /// The gradients need values from inside the op, of the first output's type unless another is given.
  void keep(Count elements) { keep(elements, out.at(0).type); }
  void keep(Count elements, ElementType type) { inner_bytes_ += detail::bytes_of(elements, type); }

  [[nodiscard]] const Flags& wanted() const { return wanted_; }
  [[nodiscard]] const std::vector<TensorId>& kept() const { return kept_; }
  [[nodiscard]] Count inner_bytes() const { return inner_bytes_; }

 private:
  const Node* node_;
  Flags wanted_;
  std::vector<TensorId> kept_;
  Count inner_bytes_;
};

/// See `BasicBackwardStep`.
using BackwardStep = BasicBackwardStep<>;

namespace detail {

// The library's rules take the step as a template parameter, so that only a program that uses them compiles them.
template <class T>
concept Step = std::is_same_v<T, BackwardStep>;

template <class T, class... Ops>
concept OneOf = (std::is_same_v<T, Ops> || ...);

// A count for a gradient that may not be wanted.
constexpr Count only_if(bool wanted, Count count) { return wanted ? count : 0; }

}  // namespace detail
}  // namespace flopwise
