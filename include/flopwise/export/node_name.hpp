// What a node is called in an exported file.
#pragma once

#include <string>

#include "flopwise/model/graph.hpp"

namespace flopwise::detail::onnx_export {

/// The name starts with the node's scopes, so that the file's report has the same tree.
inline std::string scoped_name(const Graph& graph, const Node& node) {
  const std::string& path = graph.scopes()[node.scope].path;
  if (path.empty() || node.name.starts_with(path + '/') || node.name.starts_with('/' + path + '/')) return node.name;
  return path + '/' + node.name.substr(node.name.rfind('/') + 1);
}

}  // namespace flopwise::detail::onnx_export
