// Counts TensorFlow graphs, MetaGraphs and SavedModels, without TensorFlow.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <system_error>

#include "flopwise/flopwise.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/options.hpp"

namespace flopwise {
namespace detail::tf {

template <class = void>
Graph graph_of(std::string_view bytes, const std::shared_ptr<const MappedFile>& file, const ImportOptions& options);

}  // namespace detail::tf

/// Reads a GraphDef, MetaGraph or SavedModel, binary or text, or a SavedModel's folder. Throws `Error`, with one line
/// that names the cause, if it is none of these or is damaged. Weights are not read.
///
/// The executor reproduces TensorFlow's values only for plain inference. Loops, random ops, Mfcc, the gradients of
/// pools and a few layout ops are imported for their counts alone.
inline Graph import_tensorflow(const std::filesystem::path& path, const ImportOptions& options = {}) {
  std::filesystem::path file = path;
  if (std::error_code error; std::filesystem::is_directory(path, error)) {
    file = path / (std::filesystem::exists(path / "saved_model.pb", error) ? "saved_model.pb" : "saved_model.pbtxt");
    if (!std::filesystem::exists(file, error))
      detail::fail_import("the folder " + detail::in_quotes(path.string()) + " holds no saved_model.pb");
  }
  const auto mapped = std::make_shared<const detail::MappedFile>(file);
  Graph graph = detail::tf::graph_of(mapped->bytes(), mapped, options);
  const std::filesystem::path named = file.stem() == "saved_model" ? file.parent_path().filename() : file.stem();
  graph.set_name(named.empty() || named == "." ? "saved_model" : named.string());
  return graph;
}

/// The same from memory, such as a graph that a training job has serialized. The bytes must outlive the graph only if
/// it is to be executed.
inline Graph import_tensorflow(std::span<const std::byte> bytes, const ImportOptions& options = {}) {
  return detail::tf::graph_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, nullptr, options);
}

/// `import_tensorflow` for a job that must go on whatever the graph holds: the error is returned, not thrown.
template <class PathOrBytes>
Result<Graph, Error> try_import_tensorflow(const PathOrBytes& source, const ImportOptions& options = {}) {
  try {
    return import_tensorflow(source, options);
  } catch (const std::exception& error) {
    return Error(error.what());
  }
}

}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/import/tensorflow_inl.hpp"
#endif
