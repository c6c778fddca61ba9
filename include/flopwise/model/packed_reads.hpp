// What a node reads of weights that are stored in blocks, which the ops' own rules know only by element type.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "flopwise/model/graph_builder.hpp"

namespace flopwise::detail {

// The bytes that all runs of a node with an op read, if any of its sources has a `Packing`. An op that reads a part of
// its weights, as a lookup or a mixture of experts does, reads that part of their stored bytes.
inline std::optional<Count> packed_bytes_read(const Node& node, const std::vector<GraphTensor>& tensors) {
  bool packed = false;
  node.for_each_source([&](TensorId id) { packed = packed || tensors[id].packing; });
  if (!packed) return std::nullopt;

  std::vector<TensorSpec<>> out;
  out.reserve(node.outputs.size());
  for (const TensorId id : node.outputs) out.push_back(tensors[id].spec);
  const auto is_stored = [&](TensorId id) { return tensors[id].is_weight() || tensors[id].packing; };
  const auto read_as = [&](ElementType type) {
    std::vector<TensorSpec<>> in;
    for (const TensorId id : node.inputs) {
      in.push_back(tensors[id].spec);
      if (is_stored(id)) in.back().type = type;
    }
    WeightList declared;
    node.op.rules().weights(declared, in);
    const auto own = typed_totals(declared.list, {}, [&](std::size_t i) {
      const TensorId id = node.weights.at(i).tensor;
      return is_stored(id) ? type : tensors[id].spec.type;
    });
    Checker<Dim> check;
    return settle(node.op.rules().measure(in, out, own), own.possible, check).bytes_read;
  };
  // One more byte for each element shows how many elements the rule reads.
  const Count at_one_byte = read_as(ElementType::int8);
  const Count elements_read = read_as(ElementType::int16) - at_one_byte;
  Count elements = 0, bytes = 0;
  node.for_each_source([&](TensorId id) {
    if (!is_stored(id)) return;
    elements += tensors[id].spec.elements();
    bytes += tensors[id].bytes();
  });
  return (at_one_byte - elements_read + ceil_div(elements_read * bytes, elements)) * node.runs;
}

}  // namespace flopwise::detail
