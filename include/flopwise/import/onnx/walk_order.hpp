// What is worked out from a file's graph before its nodes are lowered: who feeds whom.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "flopwise/core/element_type.hpp"
#include "flopwise/core/name_map.hpp"
#include "flopwise/import/lower/order.hpp"
#include "flopwise/import/onnx/reader.hpp"

namespace flopwise::detail::onnx {

using Producers = NameMap<std::size_t>;

/// The interior tensors that become inputs, with their types.
using Cuts = std::map<std::string_view, ElementType>;

/// The node that writes each name.
inline Producers producers_of(const FileGraph& graph) {
  Producers producers;
  producers.reserve(graph.nodes.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i)
    for (const std::string_view name : graph.nodes[i].outputs)
      if (!name.empty() && !producers.add(name, i)) refuse_file("tensor " + in_quotes(name) + " is written twice");
  return producers;
}

/// Nothing depends on the producer of a tensor in `cuts`.
inline Dependencies dependencies_of(const FileGraph& graph, const Producers& producers, const Cuts& cuts = {}) {
  Dependencies dependencies;
  for (const FileNode& node : graph.nodes) {
    dependencies.add_node();
    for_each_read(node, [&](std::string_view name) {
      if (const auto* found = producers.find(name); found != nullptr && !cuts.contains(name))
        dependencies.add_producer(*found);
    });
  }
  return dependencies;
}

inline NodeNamer namer_of(const FileGraph& graph) {
  return [&graph](std::size_t node) { return std::string(graph.nodes[node].label()); };
}

/// Whether a node in one of the graph's subgraphs writes that name.
inline bool is_written_inside(const FileGraph& graph, std::string_view name) {
  const auto writes = [&](const FileNode& node) { return std::ranges::count(node.outputs, name) > 0; };
  for (const FileNode& node : graph.nodes)
    for (const Attribute& attribute : node.attributes)
      if (attribute.graph &&
          (std::ranges::any_of(attribute.graph->nodes, writes) || is_written_inside(*attribute.graph, name)))
        return true;
  return false;
}

}  // namespace flopwise::detail::onnx
