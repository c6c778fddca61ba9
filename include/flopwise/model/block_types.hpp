// The tensor types of GGUF files, and a model's weights in one of them. This header is not part of flopwise.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/model/retype.hpp"

namespace flopwise {

/// One of ggml's types. Each row of a matrix is cut into blocks of `elements`, which take `bytes` with their scales.
struct BlockType {
  const char* name;
  std::uint32_t id;  ///< Its number in a GGUF file.
  Dim elements;
  Dim bytes;
  ElementType nearest;        ///< The plain type that stands for it where only an element type can.
  const char* fallback = "";  ///< What llama.cpp takes instead for rows that the block does not divide.
};

/// The types that `with_block_type` takes and that GGUF files hold.
inline constexpr std::array<BlockType, 35> block_types{{
    {"F32", 0, 1, 4, ElementType::float32},
    {"F16", 1, 1, 2, ElementType::float16},
    {"BF16", 30, 1, 2, ElementType::bfloat16},
    {"F64", 28, 1, 8, ElementType::float64},
    {"I8", 24, 1, 1, ElementType::int8},
    {"I16", 25, 1, 2, ElementType::int16},
    {"I32", 26, 1, 4, ElementType::int32},
    {"I64", 27, 1, 8, ElementType::int64},
    {"Q1_0", 41, 128, 18, ElementType::int4},
    {"Q2_0", 42, 64, 18, ElementType::int4, "Q4_0"},
    {"Q4_0", 2, 32, 18, ElementType::int4},
    {"Q4_1", 3, 32, 20, ElementType::int4},
    {"Q5_0", 6, 32, 22, ElementType::int8},
    {"Q5_1", 7, 32, 24, ElementType::int8},
    {"Q8_0", 8, 32, 34, ElementType::int8},
    {"Q8_1", 9, 32, 36, ElementType::int8},
    {"Q2_K", 10, 256, 84, ElementType::int4, "Q4_0"},
    {"Q3_K", 11, 256, 110, ElementType::int4, "Q4_0"},
    {"Q4_K", 12, 256, 144, ElementType::int4, "Q5_0"},
    {"Q5_K", 13, 256, 176, ElementType::int8, "Q5_1"},
    {"Q6_K", 14, 256, 210, ElementType::int8, "Q8_0"},
    {"Q8_K", 15, 256, 292, ElementType::int8},
    {"IQ1_S", 19, 256, 50, ElementType::int4, "IQ4_NL"},
    {"IQ1_M", 29, 256, 56, ElementType::int4, "IQ4_NL"},
    {"IQ2_XXS", 16, 256, 66, ElementType::int4, "IQ4_NL"},
    {"IQ2_XS", 17, 256, 74, ElementType::int4, "IQ4_NL"},
    {"IQ2_S", 22, 256, 82, ElementType::int4, "IQ4_NL"},
    {"IQ3_XXS", 18, 256, 98, ElementType::int4, "IQ4_NL"},
    {"IQ3_S", 21, 256, 110, ElementType::int4, "IQ4_NL"},
    {"IQ4_NL", 20, 32, 18, ElementType::int4},
    {"IQ4_XS", 23, 256, 136, ElementType::int4, "IQ4_NL"},
    {"TQ1_0", 34, 256, 54, ElementType::int4, "Q4_0"},
    {"TQ2_0", 35, 256, 66, ElementType::int4, "Q4_0"},
    {"MXFP4", 39, 32, 17, ElementType::float4},
    {"NVFP4", 40, 64, 36, ElementType::float4},
}};

/// The type of that name, in either case, or null.
constexpr const BlockType* find_block_type(std::string_view name) {
  const auto matches = [](char given, char known) {
    return (given >= 'a' && given <= 'z' ? given - 'a' + 'A' : given) == known;
  };
  for (const BlockType& type : block_types)
    if (std::ranges::equal(name, std::string_view(type.name), matches)) return &type;
  return nullptr;
}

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
