// PyTorch programs, as the ATen ops that they call. Needs nlohmann-json, and .pt2 files also libzip.
#pragma once

#include <filesystem>
#include <string_view>

#include "flopwise/import/options.hpp"
#include "flopwise/model/graph.hpp"

namespace flopwise {
namespace detail::aten {

struct Trace;

/// The graph of a run that was captured. Its sizes are those of that run, so the options may not set any.
template <class = void>
Graph graph_of_trace(const Trace& trace, const ImportOptions& options);

/// Whether an op such as "aten.linear" has a mapping. A capture takes the composite ops that have none apart.
template <class = void>
bool has_mapping(std::string_view op);

template <class = void>
Graph graph_of_file(const std::filesystem::path& path, const ImportOptions& options);

}  // namespace detail::aten

/// The graph of a `.pt2` file of `torch.export.save`, or of the JSON program inside one. No weights are read. Throws
/// `Error` for a bad file or options. Ops that cannot be counted are no error: the graph lists them.
inline Graph import_torch(const std::filesystem::path& path, const ImportOptions& options = {}) {
  return detail::aten::graph_of_file(path, options);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/import/torch_inl.hpp"
#endif
