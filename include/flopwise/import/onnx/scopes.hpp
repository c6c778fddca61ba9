#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "flopwise/import/onnx/file.hpp"

namespace flopwise::detail::onnx {

inline void append_scope(std::string& path, std::string_view part) {
  if (part.empty()) return;
  if (!path.empty()) path += '/';
  path += part;
}

/// The module that PyTorch names a weight after: `stem.0` for `stem.0.weight`. Exporters and quantizers add endings,
/// as in `stem.0.weight_quantized`. Empty for a name of another kind, or one too long to be a module's.
inline std::string_view module_of(std::string_view weight) {
  constexpr std::size_t longest_name = 256;
  constexpr std::ptrdiff_t deepest_module = 24;
  const std::size_t dot = weight.rfind('.');
  if (dot == std::string_view::npos || weight.size() > longest_name || std::ranges::count(weight, '.') > deepest_module)
    return {};
  const std::string_view module = weight.substr(0, dot), leaf = weight.substr(dot + 1);
  const bool plain = module.find_first_of("/:") == std::string_view::npos && !module.starts_with('.') &&
                     !module.ends_with('.') && module.find("..") == std::string_view::npos;
  return plain && (leaf.starts_with("weight") || leaf.starts_with("bias")) ? module : std::string_view{};
}

/// The modules around a node. PyTorch's dynamo exporter lists them, each with its full path and the node last:
/// `['', 'encoder', 'encoder.0', 'linear_3']` is `encoder/0`. Other exporters put them in the name: `/encoder/0/Gemm`.
inline std::string scope_of(const FileNode& node, std::string path) {
  if (node.name_scopes.empty()) {
    // tf2onnx joins the names of fused nodes with semicolons.
    std::string_view name = node.name.substr(0, node.name.find(';'));
    path.reserve(path.size() + name.size());
    for (std::size_t end = 0; (end = name.find('/')) != std::string_view::npos; name.remove_prefix(end + 1))
      append_scope(path, name.substr(0, end));
    return path;
  }
  std::string_view rest = node.name_scopes, outer, pending;
  for (std::size_t open = 0; (open = rest.find('\'')) != std::string_view::npos;) {
    const std::size_t close = rest.find('\'', open + 1);
    if (close == std::string_view::npos) break;
    const bool nested = !outer.empty() && pending.starts_with(outer) && pending.substr(outer.size()).starts_with('.');
    append_scope(path, nested ? pending.substr(outer.size() + 1) : pending);
    outer = pending;
    pending = rest.substr(open + 1, close - open - 1);
    rest.remove_prefix(close + 1);
  }
  return path;
}

}  // namespace flopwise::detail::onnx
