// A graph's FLOPs as another tool would print them.
#pragma once

#include <vector>

#include "flopwise/conventions/fvcore.hpp"
#include "flopwise/conventions/pytorch.hpp"
#include "flopwise/conventions/tensorflow.hpp"
#include "flopwise/model/backward.hpp"
#include "flopwise/model/given_work.hpp"

namespace flopwise {

/// A graph counted under one convention.
struct ConventionCount {
  Count flops;                 ///< Of a step; under `tensorflow` with the setup nodes, as its profiler has it.
  bool complete = true;        ///< False if a node has no number; `flops` is then a lower bound.
  std::vector<Reading> nodes;  ///< By `NodeId`.
};

namespace detail {

inline Reading builtin_reading(Convention convention, const Graph& graph, const Node& node) {
  if (convention == Convention::tensorflow) return tensorflow_reading(graph, node);
  if (!node.counted()) return {};
  if (convention == Convention::executed || node.folded()) return {node.cost.flops()};
  if (const auto* op = node.as<GivenWork>())
    return {op->dense_macs * node.runs * (convention == Convention::pytorch ? 2 : 1),
            "counts only the matrix products"};
  if (!visit_op(BuiltinOps{}, node, [](const auto&) {})) return {};
  return convention == Convention::pytorch ? pytorch_reading(graph, node) : fvcore_reading(graph, node);
}

}  // namespace detail

/// Counts a graph under a convention. `Custom` lists the types of your own ops. Such an op has a number under another
/// tool's convention only if argument-dependent lookup finds
/// `Reading convention_rule(const MyOp&, Convention, const Graph&, const Node&)`.
template <class... Custom>
[[nodiscard]] ConventionCount count_as(Convention convention, const Graph& graph) {
  ConventionCount count;
  count.nodes.reserve(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    Reading reading = detail::builtin_reading(convention, graph, node);
    visit_op(OpList<Custom...>{}, node, [&](const auto& op) {
      if constexpr (requires { convention_rule(op, convention, graph, node); })
        if (convention != Convention::executed) reading = convention_rule(op, convention, graph, node);
    });
    if (reading.flops == node.cost.flops()) reading.why = "";
    count.nodes.push_back(reading);
    if (node.setup && convention != Convention::tensorflow) continue;
    count.flops += reading.flops.value_or(0);
    count.complete = count.complete && reading.flops.has_value();
  }
  return count;
}

/// A backward pass as one number. Under another tool's convention that is its contractions, in that tool's unit:
/// PyTorch counts nothing else, and fvcore and TensorFlow's profiler do not derive a backward pass. Under `executed` it
/// is all the arithmetic.
[[nodiscard]] constexpr Count backward_flops(Convention convention, const Backward& backward) {
  if (convention == Convention::executed) return backward.flops();
  return backward.dense_macs * (convention == Convention::fvcore ? 1 : 2);
}

}  // namespace flopwise
