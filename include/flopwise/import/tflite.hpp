// Counts TensorFlow Lite files. Needs the headers of FlatBuffers; without them it compiles, and refuses each file.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "flopwise/flopwise.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/options.hpp"
#include "flopwise/import/tflite/planned.hpp"

namespace flopwise {
namespace detail::tflite {

// The graph holds on to `owner`, if there is one, which keeps the bytes alive.
template <class = void>
Graph graph_of(std::string_view bytes, std::shared_ptr<const void> owner, const ImportOptions& options);
template <class = void>
PlannedTflite planned_copy(std::string_view bytes, const ArenaOptions& options);

}  // namespace detail::tflite

/// The graph of a `.tflite` file, or of source text that holds one as a C array, made of the library's ops. Weights are
/// not read; the graph keeps the file mapped, so that the executor can read them. Throws `Error` for a bad file or
/// options. Nodes that cannot be counted are no error: the graph lists them.
inline Graph import_tflite(const std::filesystem::path& path, const ImportOptions& options = {}) {
  const auto file = std::make_shared<const detail::MappedFile>(path);
  Graph graph = detail::tflite::graph_of(file->bytes(), file, options);
  graph.set_name(path.stem().string());
  return graph;
}

/// The same for a model in memory, such as `std::as_bytes(std::span(model_array))`. The bytes must outlive any reading
/// of the graph's weights and constants.
inline Graph import_tflite(std::span<const std::byte> bytes, const ImportOptions& options = {}) {
  return detail::tflite::graph_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, {}, options);
}

/// Plans a file's arena, and gives a copy of the file with that as its offline plan, which TensorFlow Lite Micro
/// follows. Throws `Error` if the plan would not hold on a board. The plan is the metadata `OfflineMemoryAllocation`.
/// It holds only for the file's order of ops, so write it after any other tool has changed the model.
[[nodiscard]] inline PlannedTflite with_offline_plan(const std::filesystem::path& path,
                                                     const ArenaOptions& options = {}) {
  return detail::tflite::planned_copy(detail::MappedFile(path).bytes(), options);
}

/// The same for a model in memory.
[[nodiscard]] inline PlannedTflite with_offline_plan(std::span<const std::byte> bytes,
                                                     const ArenaOptions& options = {}) {
  return detail::tflite::planned_copy({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, options);
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/import/tflite_inl.hpp"
#endif
