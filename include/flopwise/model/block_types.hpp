// A model's weights in one of the tensor types of GGUF files. This header is not part of flopwise.hpp.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/model/ggml_types.hpp"
#include "flopwise/model/retype.hpp"

namespace flopwise {
namespace detail {

inline WeightFormat format_of(const BlockType& type) {
  return {type.nearest, type.elements > 1 ? Packing{type.name, type.bytes, type.elements} : Packing{}};
}

inline const BlockType& block_type_for_rows(const BlockType& wanted, Dim row) {
  if (row % wanted.elements == 0) return wanted;
  const BlockType* smaller = find_block_type(wanted.fallback);
  return smaller != nullptr && row % smaller->elements == 0 ? *smaller : *find_block_type("F16");
}

// llama.cpp leaves these matrices in float32: they are small, or sensitive to rounding. In the scope "embedding", the
// first table is that of the tokens, and the others are those of positions and token types.
inline bool is_never_quantized(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes()[id];
  const std::string& part = graph.scopes()[node.scope].name;
  const bool table = is_one_of(OpList<Embedding<>, Parameter<>, Buffer<>>{}, node);
  const bool later = id > 0 && graph.nodes()[id - 1].scope == node.scope;
  return is_one_of(OpList<CausalConv1D, SelectiveScan<>>{}, node) || part == "router" || part == "share" ||
         (table && ((part == "embedding" && later) || part.starts_with("position")));
}

// For each weight that can be quantized, the length of its rows: the axis that its first reader sums over. Otherwise 0.
inline std::vector<Dim> quantized_rows(const Graph& graph) {
  std::vector<Dim> rows(graph.tensors().size());
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    if (is_never_quantized(graph, id)) continue;
    const auto measure = [&](TensorId source, const Shape<>& shape, int axis) {
      const TensorId stored = graph.tensor(source).storage;
      const GraphTensor& weight = graph.tensor(stored);
      if (weight.is_weight() && weight.owner == id && !is_list(shape)) rows[stored] = shape[axis];
    };
    const auto* product = node.as<MatMul>();
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const bool by_columns = product != nullptr && i == 1 && !product->transpose_b;
      measure(node.inputs[i], graph.tensor(node.inputs[i]).spec.shape, by_columns ? -2 : -1);
    }
    for (const WeightSlot& slot : node.weights)
      if (!std::string_view(slot.name).ends_with("bias")) measure(slot.tensor, slot.shape, -1);
  }
  return rows;
}

}  // namespace detail

/// The model with its matrices in one of the `block_types`, such as "Q4_K", and a note that says so.
///
/// It follows `llama-quantize --pure`. Vectors, routers, position tables and the kernels and rates of state-space
/// layers are float32. A matrix whose rows the block does not divide gets the type's `fallback`, or else float16.
/// `biases` gives those another type than float32.
[[nodiscard]] inline Graph with_block_type(const Graph& graph, std::string_view name,
                                           std::optional<ElementType> biases = {}) {
  const BlockType* type = find_block_type(name);
  if (type == nullptr) detail::fail("there is no block type \"" + std::string(name) + '"');
  const std::vector<Dim> rows = detail::quantized_rows(graph);
  detail::WeightFormats formats(rows.size());
  std::size_t undivided = 0;
  std::string substitutes;
  for (TensorId id = 0; id < rows.size(); ++id) {
    if (rows[id] == 0) continue;
    const BlockType& chosen = detail::block_type_for_rows(*type, rows[id]);
    formats[id] = detail::format_of(chosen);
    if (&chosen == type) continue;
    ++undivided;
    if (substitutes.find(chosen.name) == std::string::npos)
      substitutes.append(substitutes.empty() ? "" : " or ").append(chosen.name);
  }
  Graph result = detail::Retyper(graph, {.weights = ElementType::float32, .biases = biases}, std::move(formats)).run();
  result.add_note(std::string("counted as if its matrices were ") + type->name +
                  "; vectors, routers and position tables are float32, as in llama.cpp");
  if (undivided > 0)
    result.add_note("blocks of " + std::to_string(type->elements) + " do not divide the rows of " +
                    std::to_string(undivided) + (undivided == 1 ? " weight, which is " : " weights, which are ") +
                    substitutes + " instead");
  return result;
}

}  // namespace flopwise
