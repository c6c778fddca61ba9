// Mixed precision, by the rules of PyTorch's autocast on a GPU: products run in a narrow type on copies of their
// operands, ops that need range run in float32, and every other op gives the widest type that it takes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/training/options.hpp"
#include "flopwise/training/rewriter.hpp"

namespace flopwise::detail::training {

inline bool runs_narrow(const Node& node) {
  return is_contraction(node) || is_one_of(OpList<Attention<>, Experts<>, Recurrent<>, CausalConv1D, PReLU>{}, node);
}

inline bool runs_in_float32(const Node& node) {
  if (const auto* op = node.as<Pointwise>()) {
    for (const Unary function :
         {Unary::exp, Unary::expm1, Unary::log, Unary::log1p, Unary::power, Unary::square, Unary::rsqrt,
          Unary::reciprocal, Unary::softplus, Unary::acos, Unary::asin, Unary::cosh, Unary::sinh, Unary::tan})
      if (op->function == function) return true;
    return false;
  }
  if (const auto* op = node.as<Reduce>())
    return op->kind != Reduction::mean && op->kind != Reduction::max && op->kind != Reduction::min;
  return applies(node, Binary::pow) ||
         is_one_of(OpList<LayerNorm, GroupNorm<>, Softmax, LogSoftmax, CumSum, CumProd, SquaredError>{}, node);
}

class Autocast {
 public:
  Autocast(const Graph& graph, ElementType narrow, Execution engine)
      : graph_(graph), rewriter_(graph), narrow_(narrow), engine_(engine) {}

  [[nodiscard]] Graph apply(const std::vector<bool>& trained) && {
    for (TensorId id = 0; id < trained.size(); ++id)
      if (trained[id]) rewriter_.tensor(id).spec.type = ElementType::float32;
    for (Node node : graph_.nodes()) {
      if (!node.op || node.setup) {
        rewriter_.keep(std::move(node));
        continue;
      }
      const std::optional<ElementType> type = cast_sources(node);
      for (const TensorId id : node.outputs)
        if (type && is_real(id) && node.as<Cast>() == nullptr) rewriter_.tensor(id).spec.type = *type;
      rewriter_.keep_retyped(std::move(node));
    }
    return std::move(rewriter_).finish(graph_.outputs());
  }

 private:
  [[nodiscard]] bool is_real(TensorId id) {
    const GraphTensor& tensor = rewriter_.tensor(id);
    return tensor.known && is_float(tensor.spec.type) && tensor.role != Role::state;
  }
  [[nodiscard]] ElementType type_of(TensorId id) { return rewriter_.tensor(id).spec.type; }

  // Casts what the node needs in another type, and gives the type of its results.
  std::optional<ElementType> cast_sources(Node& node) {
    // A fused engine has its norms and softmaxes add up in float32 inside the kernel.
    const bool wide = engine_ == Execution::pytorch && runs_in_float32(node) && !node.op.aliases();
    if (!runs_narrow(node) && !wide) return widest(node);
    const ElementType type = wide ? ElementType::float32 : narrow_;
    for (TensorId& id : node.inputs) id = cast(node, id, type);
    for (WeightSlot& slot : node.weights) slot.tensor = cast(node, slot.tensor, type);
    return type;
  }

  // A lone number does not widen a result. Nor do an op's own weights, unless it has nothing else, or it is an RMS norm
  // that PyTorch spells out.
  [[nodiscard]] std::optional<ElementType> widest(const Node& node) {
    std::optional<ElementType> type;
    const auto consider = [&](TensorId id) {
      if (is_real(id) && (!type || bit_size(type_of(id)) > bit_size(*type))) type = type_of(id);
    };
    for (const TensorId id : node.inputs)
      if (!type || (!node.op.aliases() && rewriter_.tensor(id).spec.rank() > 0)) consider(id);
    if (!type || (engine_ == Execution::pytorch && node.as<RMSNorm>() != nullptr))
      for (const WeightSlot& slot : node.weights) consider(slot.tensor);
    return type;
  }

  // PyTorch casts an activation anew for each op that reads it, and a weight once. A weight that is narrower already,
  // such as a quantized one, is read as it is.
  TensorId cast(const Node& reader, TensorId id, ElementType type) {
    if (!is_real(id) || type_of(id) == type) return id;
    const GraphTensor& stored = rewriter_.tensor(rewriter_.tensor(id).storage);
    const bool weight = stored.is_weight();
    if (weight && stored.bytes() < bytes_of(Count(stored.spec.elements()), narrow_)) return id;
    const auto [copy, first] = copies_.try_emplace({id, type}, no_id);
    if (first || (engine_ == Execution::pytorch && !weight))
      copy->second =
          rewriter_.add(reader, reader.name + ".cast" + std::to_string(++casts_[reader.name]), Cast{type}, {id});
    return copy->second;
  }

  const Graph& graph_;
  Rewriter rewriter_;
  ElementType narrow_;
  Execution engine_;
  std::map<std::pair<TensorId, ElementType>, TensorId> copies_;
  std::map<std::string, int> casts_;  // by reader, to number them
};

}  // namespace flopwise::detail::training
