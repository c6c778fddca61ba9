#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "flopwise/import/onnx.hpp"

namespace checks {

/// The message of the `Error` that `action` throws.
inline std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const flopwise::Error& error) {
    return error.message();
  }
  return "(not refused)";
}

inline flopwise::Graph imported(const std::string& file, const flopwise::ImportOptions& options = {}) {
  return flopwise::import_onnx(std::as_bytes(std::span(file)), options);
}

inline std::vector<flopwise::Dim> shape_of(const flopwise::Graph& graph, const flopwise::Port& port) {
  const flopwise::GraphTensor& tensor = graph.tensor(port.tensor);
  if (!tensor.known) return {-1};
  return {tensor.spec.shape.begin(), tensor.spec.shape.end()};
}

inline std::vector<std::vector<flopwise::Dim>> output_shapes(const flopwise::Graph& graph) {
  std::vector<std::vector<flopwise::Dim>> shapes;
  for (const flopwise::Port& port : graph.outputs()) shapes.push_back(shape_of(graph, port));
  return shapes;
}

inline std::vector<std::string> reasons(const flopwise::Graph& graph) {
  std::vector<std::string> list;
  for (const flopwise::Node* node : graph.uncounted()) list.push_back(node->uncounted);
  return list;
}

inline std::string scope_of(const flopwise::Graph& graph, std::size_t node) {
  return graph.scopes()[graph.nodes()[node].scope].path;
}

}  // namespace checks
