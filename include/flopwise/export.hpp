// Writes a graph as an ONNX model. Needs protozero.
#pragma once

#include <cstdint>
#include <filesystem>

#include "flopwise/export/destinations.hpp"
#include "flopwise/export/options.hpp"
#include "flopwise/flopwise.hpp"

namespace flopwise {
namespace detail::onnx_export {

template <class = void>
ExportSummary write_model(const Graph& graph, const ExportOptions& options, const Destinations& to);
template <class = void>
ExportSummary write_files(const Graph& graph, const std::filesystem::path& path, const ExportOptions& options);
template <class = void>
ExportedBytes write_bytes(const Graph& graph, const ExportOptions& options);
template <class = void>
Graph seeded_graph(const Graph& graph, std::uint64_t seed);

}  // namespace detail::onnx_export

/// Writes the graph to an ONNX file, and any external data to the same path with ".data" added. Throws `Error`, which
/// names each node that cannot be written. A failure leaves no new file, and older ones as they were. A weight that
/// was imported is held as doubles while it is written, so it takes twice its size in float32.
inline ExportSummary export_onnx(const Graph& graph, const std::filesystem::path& path,
                                 const ExportOptions& options = {}) {
  return detail::onnx_export::write_files(graph, path, options);
}

/// The same in memory. A model that needs external data is refused.
inline ExportedBytes export_onnx_bytes(const Graph& graph, const ExportOptions& options = {}) {
  return detail::onnx_export::write_bytes(graph, options);
}

/// The graph with the values that an export with this seed gives to the weights that have none, so that an `Executor`
/// computes what the file does. They are drawn when they are read.
inline Graph with_seeded_weights(const Graph& graph, std::uint64_t seed = 0) {
  return detail::onnx_export::seeded_graph(graph, seed);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/export/export_inl.hpp"
#endif
